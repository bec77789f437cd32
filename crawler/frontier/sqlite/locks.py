"""Finds the process that holds the write lock of a SQLite file in WAL mode."""

import subprocess
import sys
from pathlib import Path

#: Prints the pid that has locked byte 120 of the -shm file, which is the WAL write lock. It runs in a
#: subprocess, because closing a descriptor of that file would release all of this process's locks on it.
_QUERY_SCRIPT = """
import fcntl, struct, sys
layout, request, pid_index = (
    ("hhqqi4x", (fcntl.F_WRLCK, 0, 120, 1, 0), 4) if sys.platform == "linux"
    else ("qqihh8x", (120, 1, 0, fcntl.F_WRLCK, 0), 2)
)
with open(sys.argv[1], "rb") as file:
    print(struct.unpack(layout, fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, *request)))[pid_index])
"""


def describe_lock_holder(path: Path) -> str:
    """Return a sentence, with a leading space, that names the writer of `path`, or "" if it is unknown."""
    command = [sys.executable, "-I", "-S", "-c", _QUERY_SCRIPT, f"{path.resolve()}-shm"]
    pid = int(subprocess.run(command, capture_output=True).stdout or 0)
    if pid <= 0:
        return ""
    # `WorkerLock` names each worker's file MACHINE-PID-SUFFIX.lock.
    worker_file = next(path.parent.glob(f"workers-*/*-{pid}-????.lock"), None)
    holder = f"Worker {worker_file.stem} (pid {pid})" if worker_file else f"Process {pid}"
    return f" {holder} holds its write lock; if it is frozen, run `kill -CONT {pid}` or `kill -KILL {pid}`."
