"""Write errors and Ctrl-C, through the installed commands."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.released_workspace import ReleasedWorkspace
from tests.support.workspace import BIN

#: One for each way of writing: bytes, CSV, `print`, Rich, a template and Click; large and small outputs.
WRITING_COMMANDS = [
    "export pages",
    "export skipped --format csv",
    "stats --json",
    "findings",
    "report",
    "--help",
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return ReleasedWorkspace(tmp_path_factory.mktemp("workspace")).root


def run_campus(root, arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([BIN / "campus", *arguments.split()], cwd=root, text=True, **options)


@pytest.mark.parametrize("arguments", WRITING_COMMANDS)
def test_full_disk_gives_a_one_line_error_and_closed_pipe_gives_none(root, arguments):
    with Path("/dev/full").open("w") as full_device:
        result = run_campus(root, arguments, stdout=full_device)
    assert result.stderr == "Standard output cannot be written: No space left on device.\n"
    assert result.returncode == 2

    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe:
        result = run_campus(root, arguments, stdout=pipe)
    assert (result.returncode, result.stderr) == (141, "")


def test_closed_standard_output_is_an_error(root):
    result = run_campus(root, "export pages", preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr) == (
        2,
        "Standard output cannot be written: Bad file descriptor.\n",
    )


def test_unwritable_standard_error_does_not_change_the_status(root, tmp_path):
    with Path("/dev/full").open("w") as full_device:
        assert run_campus(root, f"report -o {tmp_path}/report.html", stderr=full_device).returncode == 0
        assert run_campus(root, "findings accept unknown", stderr=full_device).returncode == 2


@pytest.mark.parametrize("command", ["report", "graph --format html"])
def test_output_file_is_replaced_only_when_complete(root, tmp_path, command):
    target, link = tmp_path / "earlier.html", tmp_path / "link.html"
    target.write_text("earlier")
    target.chmod(0o640)
    link.symlink_to(target)
    # The limit is set when the output file is opened, since SQLite writes files before that.
    hook_directory = tmp_path / "hook"
    hook_directory.mkdir()
    (hook_directory / "sitecustomize.py").write_text(
        "import resource, sys\n"
        "def limit_file_size(event, arguments):\n"
        f"    if event == 'open' and arguments[1] == 'w' and {str(tmp_path)!r} in str(arguments[0]):\n"
        f"        resource.setrlimit({resource.RLIMIT_FSIZE}, (1000, 1000))\n"
        "sys.addaudithook(limit_file_size)\n"
    )
    result = run_campus(root, f"{command} -o {link}", env={**os.environ, "PYTHONPATH": str(hook_directory)})
    assert (result.returncode, result.stderr) == (2, f"{link} cannot be written: File too large.\n")
    assert target.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {target, link, hook_directory}

    result = run_campus(root, f"{command} -o {tmp_path}/missing/a.html")
    assert result.returncode == 2
    assert result.stderr.endswith("a.html cannot be written: No such file or directory.\n")

    assert run_campus(root, f"{command} -o {link}").returncode == 0
    assert link.is_symlink()
    assert "</html>" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o640
    assert "</html>" in run_campus(root, f"{command} -o /dev/stdout").stdout


@pytest.mark.parametrize(
    ("command", "module"),
    [
        ("campus stats", "typer"),
        ("campus stats", "campuscrawl.cli.commands.stats"),
        ("campus export pages", "campuscrawl.store"),
        ("scrapy crawl campus", "campuscrawl.engine"),
        ("scrapy crawl campus", "campuscrawl.spiders.campus"),
        ("scrapy crawl campus", "uvloop"),
        ("scrapy crawl campus", "campuscrawl.engine.downloader"),
    ],
)
def test_interrupt_at_startup_prints_no_traceback(start_site, make_workspace, tmp_path, command, module):
    (tmp_path / "sitecustomize.py").write_text(
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "class Finder:\n"
        "    def find_spec(name, path, target=None):\n"
        f"        if name == {module!r}:\n"
        "            print('interrupted', flush=True)\n"
        "            signal.raise_signal(signal.SIGINT)\n"
        "sys.meta_path.insert(0, Finder)\n"
    )
    program, *arguments = command.split()
    result = subprocess.run(
        [BIN / program, *arguments],
        cwd=make_workspace(start_site({"/": "Home"}).url).root,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.stdout == "interrupted\n"
    assert "Traceback" not in result.stderr
    # Once the reactor runs, Scrapy stops the crawl gracefully.
    assert result.returncode == (0 if module == "campuscrawl.engine.downloader" else -signal.SIGINT)
