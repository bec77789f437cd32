"""A workspace driven through the installed commands, as an operator would."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from campuscrawl.config import Config
from campuscrawl.workspace import create_workspace

BIN = Path(sys.executable).parent
NO_DELAYS = {"DOWNLOAD_DELAY": 0, "CAMPUS_DELAY_FACTOR": 0, "CAMPUS_IP_DELAY": 0}


class WorkspaceDriver:
    """Create a workspace in `root`, run commands in it, and kill its workers on exit."""

    #: A `ForkServerPool`, which the test session sets. Without one, each command starts a new interpreter.
    fork_servers = None

    def __init__(self, root, seeds, settings):
        self.root = root
        self.settings = {}
        self.workers = []
        create_workspace(root, seeds)
        self.set_settings(**{**NO_DELAYS, **settings})

    @property
    def config(self):
        return Config(self.root, self.settings)

    def set_settings(self, **settings):
        self.settings.update(settings)
        self.append_lines("settings.py", *(f"{name} = {value!r}" for name, value in settings.items()))

    def append_lines(self, name, *lines):
        with (self.root / name).open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)

    def run_campus(self, *arguments, status=0, **options):
        command = [BIN / "campus", *map(str, arguments)]
        if self.fork_servers and not options:
            result = self.run_forked(command)
        else:
            result = subprocess.run(command, cwd=self.root, capture_output=True, encoding="utf-8", **options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def run_forked(self, command, timeout=None):
        """Run `command` through `fork_servers`, and return its `CompletedProcess` with text output."""
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8") as stdout,
            tempfile.TemporaryFile("w+", encoding="utf-8") as stderr,
        ):
            process = self.fork_servers.start_process(command, cwd=self.root, stdout=stdout, stderr=stderr)
            try:
                process.wait(timeout)
            finally:
                process.kill()
                process.wait()
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(command, process.returncode, stdout.read(), stderr.read())

    def run_json(self, *arguments, status=0):
        return json.loads(self.run_campus(*arguments, "--json", status=status).stdout)

    def export_records(self, record_type):
        return [
            json.loads(line) for line in self.run_campus("export", record_type).stdout.split("\n") if line
        ]

    def start_worker(self, *arguments, spider="campus", prefix=()):
        """Start `scrapy crawl` with `arguments`, under the command `prefix`, and return its process."""
        log = self.root / f"worker-{len(self.workers)}.log"
        with log.open("wb") as output:
            command = [*prefix, BIN / "scrapy", "crawl", spider, *arguments]
            options = {"cwd": self.root, "stdout": output, "stderr": output}
            if self.fork_servers and not prefix:
                # Consecutive workers get different hash seeds, as they would on different machines.
                worker = self.fork_servers.start_process(
                    command, server_index=len(self.workers) % 2, **options
                )
            else:
                worker = subprocess.Popen(command, **options)
        worker.log = log
        self.workers.append(worker)
        return worker

    def wait_for_worker(self, worker, status=0, timeout=180):
        """Assert that `worker` exits with `status` and without a traceback, and return its output."""
        try:
            worker.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(
                f"the worker did not exit within {timeout} s:\n{worker.log.read_text()}"
            ) from None
        output = worker.log.read_text()
        assert worker.returncode == status, output
        assert "Traceback" not in output, output
        return output

    def run_crawl(self, *arguments, workers=1, status=0, spider="campus"):
        started = [self.start_worker(*arguments, spider=spider) for _ in range(workers)]
        return "".join(self.wait_for_worker(worker, status) for worker in started)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.wait()
