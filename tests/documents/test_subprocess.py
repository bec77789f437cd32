import contextlib
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.reading import Reader
from campuscrawl.reading.document import UnreadPart
from campuscrawl.reading.html import read_html
from campuscrawl.urls import parse_url
from tests.support import files

SMALL_DOCX = files.build_docx("small")


def build_slow_zip(member_count):
    """Return a zip that takes about 0.1 seconds per member to read."""
    heavy = files.build_docx(xml="<w:p/>" * 200_000)
    return files.build_zip({"first.txt": "first", **{f"{n}.docx": heavy for n in range(member_count)}})


def read_process_stat(pid):
    """Return the fields of /proc/`pid`/stat after the command name, or [] if the process has exited."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return [] if fields[0] == "Z" else fields
    return []


def list_children(parent):
    return {
        int(p.name) for p in Path("/proc").glob("[0-9]*") if read_process_stat(p.name)[1:2] == [str(parent)]
    }


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_until_busy(pid):
    idle_ticks = int(read_process_stat(pid)[11])
    wait_until(lambda: int(read_process_stat(pid)[11]) > idle_ticks + 3)


@pytest.fixture
def list_new_children():
    existing_children = list_children(os.getpid())
    return lambda: list_children(os.getpid()) - existing_children


def test_subprocess_starts_lazily_outlives_threads_and_is_replaced(tmp_path, list_new_children):
    with Reader(Config(tmp_path)) as reader:
        reader.read(b"<p>page</p>")
        assert not list_new_children()
        with ThreadPoolExecutor(4) as pool:
            texts = pool.map(lambda n: reader.read(files.build_docx(str(n))).text, range(20))
            assert list(texts) == [str(n) for n in range(20)]
        (child,) = list_new_children()
        assert (reader.read(SMALL_DOCX).text, list_new_children()) == ("small", {child})
        os.kill(child, signal.SIGKILL)
        document = reader.read(SMALL_DOCX)
        assert (document.text, document.unread) == ("small", [])
    assert not list_new_children()


def test_timeout_keeps_partial_results(tmp_path):
    with Reader(Config(tmp_path, {"CAMPUS_DOCUMENT_SECONDS": 1.5})) as reader:
        document = reader.read(build_slow_zip(1000))
        assert (document.text, document.unread) == ("first", [UnreadPart("too_slow")])
        assert reader.read(SMALL_DOCX).text == "small"


def test_memory_limit_applies_to_python_and_native_code(tmp_path, capfd):
    sparse_rows = '<row r="1"><c r="A1"><v>1</v></c></row><row r="999999"><c r="T999999"><v>1</v></c></row>'
    sparse = files.build_xlsx(
        members={"xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{sparse_rows}</sheetData></worksheet>"}
    )
    with Reader(Config(tmp_path, {"CAMPUS_DOCUMENT_MEMORY": 20 << 20})) as reader:
        for body in (files.build_zip({"a.txt": b"a" * (30 << 20)}), b"a" * (30 << 20), sparse):
            assert [unread.reason for unread in reader.read(body).unread] == ["too_large"]
            assert reader.read(SMALL_DOCX).text == "small"
    assert capfd.readouterr() == ("", "")


def test_crash_and_close_during_a_read(tmp_path, list_new_children):
    body = build_slow_zip(1000)
    with ThreadPoolExecutor() as pool, Reader(Config(tmp_path)) as reader:

        def start_read():
            reader.read(SMALL_DOCX)
            (child,) = list_new_children()
            future = pool.submit(reader.read, body)
            wait_until_busy(child)
            return child, future

        child, future = start_read()
        os.kill(child, signal.SIGSEGV)
        assert future.result().unread == [UnreadPart("corrupt")]
        _, future = start_read()
        reader.close()
        with pytest.raises(CampusError, match="closed"):
            future.result()


@contextlib.contextmanager
def start_reading_parent(tmp_path, body):
    """Start a process whose reader subprocess is reading `body`. Yield the process and the child's pid."""
    (tmp_path / "small").write_bytes(SMALL_DOCX)
    (tmp_path / "body").write_bytes(body)
    program = """if True:
        import pathlib, signal, sys
        from campuscrawl.config import Config
        from campuscrawl.reading import Reader
        signal.signal(signal.SIGINT, lambda *_: None)
        with Reader(Config(pathlib.Path())) as reader:
            reader.read(pathlib.Path("small").read_bytes())
            print({"pypdfium2", "python_calamine", "olefile", "scrapy"} & set(sys.modules), flush=True)
            input()
            print(reader.read(pathlib.Path("body").read_bytes()).unread)
    """
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=tmp_path, text=True, start_new_session=True, **pipes
    ) as parent:
        try:
            assert parent.stdout.readline() == "set()\n"
            (child,) = list_children(parent.pid)
            idle_ticks = int(read_process_stat(child)[11])
            print(file=parent.stdin, flush=True)
            wait_until(lambda: int(read_process_stat(child)[11]) > idle_ticks + 3)
            yield parent, child
        finally:
            parent.kill()


def test_busy_subprocess_exits_with_its_parent(tmp_path):
    # Nested tables take long and send no events, so no broken pipe reveals the parent's exit.
    nested_tables = files.build_docx(xml=f"<w:tr><w:tc><w:t>{'text' * 50}</w:t>" * 100_000)
    with start_reading_parent(tmp_path, nested_tables) as (parent, child):
        parent.kill()
        wait_until(lambda: not read_process_stat(child))


def test_sigint_and_sigterm_do_not_interrupt_a_read(tmp_path):
    with start_reading_parent(tmp_path, build_slow_zip(8)) as (parent, child):
        os.killpg(parent.pid, signal.SIGINT)
        os.kill(child, signal.SIGTERM)
        assert parent.stdout.read() == "[]\n"


def test_large_page_is_identical_when_read_in_the_subprocess(reader):
    url = parse_url("http://www.example.edu/list/")
    head = '<title>名单</title><meta name=robots content=noarchive><link rel=canonical href="/c">'
    links = '<a href="a.pdf" rel=nofollow>附件</a><a hidden href="http://other.example/">x</a>'
    body = f"<html>{head}<script>1</script><input type=password>{links}{'<p>' + '文' * 400_000}".encode()
    assert not reader.is_light(body)
    document = reader.read(body, url)
    assert document == read_html(body, url, "", "campuscrawl")
    assert document.hidden_links[0].url.host == "other.example"
