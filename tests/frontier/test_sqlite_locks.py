"""A process that is frozen inside a SQLite transaction is named."""

import signal
import subprocess
import sys
from contextlib import closing

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError
from campuscrawl.frontier import open_frontier
from campuscrawl.frontier.sqlite.locks import describe_lock_holder

FROZEN_WORKER = """
import pathlib, signal, sqlite3
from campuscrawl.cluster.membership import WorkerLock
from campuscrawl.config import Config
lock = WorkerLock(Config(pathlib.Path.cwd()), "campus")
db = sqlite3.connect("data/frontier-campus.sqlite")
db.execute("BEGIN IMMEDIATE")
print(lock.name, flush=True)
signal.raise_signal(signal.SIGSTOP)
"""


def test_the_error_names_the_frozen_worker(tmp_path):
    with closing(open_frontier(Config(tmp_path))) as frontier:
        command = [sys.executable, "-c", FROZEN_WORKER]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as worker:
            try:
                name = worker.stdout.readline().strip()
                with pytest.raises(BackendUnavailableError, match=rf"Worker {name} \(pid {worker.pid}\)"):
                    frontier.compare_and_set("name", "", "value")
            finally:
                worker.send_signal(signal.SIGKILL)
        assert describe_lock_holder(tmp_path / "data/frontier-campus.sqlite") == ""
        assert frontier.compare_and_set("name", "", "value")
