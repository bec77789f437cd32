import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.search import search
from campuscrawl.store import WriteOperation, open_store
from campuscrawl.store.sqlite import database
from campuscrawl.store.tables import PAGES
from tests.store.pages import make_page, put_pages

OPEN = """
import pathlib, resource, signal, sys
from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError
from campuscrawl.store import WriteOperation, open_store
from campuscrawl.store.tables import PAGES
store = open_store(Config(pathlib.Path()))
def put(name, text):
    store.write([WriteOperation("put", PAGES, {"id": name, "status": 200, "text": text})])
"""


@pytest.fixture
def store_settings():
    return {}


def test_only_the_owner_can_read_it(store, tmp_path):
    put_pages(store, make_page("a"))
    modes = {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "data").iterdir()}
    assert modes == {f"store.sqlite{suffix}": 0o600 for suffix in ("", "-wal", "-shm")}


def test_processes_start_and_write_together(tmp_path):
    script = OPEN + "for n in range(20): put(sys.argv[1] + str(n), 'word')"
    workers = [subprocess.Popen([sys.executable, "-c", script, name], cwd=tmp_path) for name in "abcd"]
    assert [worker.wait() for worker in workers] == [0] * 4
    with closing(open_store(Config(tmp_path))) as store:
        assert search(store, "word").total == 80


def test_a_full_disk_is_unavailable_and_keeps_nothing_of_the_batch(tmp_path):
    script = f"""{OPEN}
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))
try:
    put("large", "word " * 2**20)
except BackendUnavailableError:
    put("small", "word")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    with closing(open_store(Config(tmp_path))) as store:
        assert [doc["id"] for doc in store.scan_records(PAGES)] == ["small"]


def test_a_held_lock_is_unavailable(config, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    with (
        closing(open_store(config)) as store,
        closing(sqlite3.connect(config.get_data_path("store.sqlite"))) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(BackendUnavailableError, match="locked"):
            put_pages(store, make_page("a"))
        other.rollback()
        put_pages(store, make_page("a"))


def test_newer_or_corrupt_database_is_rejected_unmodified(config):
    path = config.get_data_path("store.sqlite")
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    for content, cause in (path.read_bytes(), "newer campuscrawl"), (b"not a database" * 100, "damaged"):
        path.write_bytes(content)
        with pytest.raises(CampusError, match=cause):
            open_store(config)
        assert path.read_bytes() == content


def test_deleted_file_is_not_written_to(tmp_path):
    store = open_store(Config(tmp_path))
    (tmp_path / "data/store.sqlite").unlink()
    with pytest.raises(CampusError, match="deleted or replaced"):
        store.write([WriteOperation("put", PAGES, {"id": "a"})])
    store.close()
