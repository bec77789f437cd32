"""Starting a crawl or the watch in a process that outlives its caller."""

import fcntl
import subprocess
import sys
import threading
import time
from typing import Literal

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.processes import WORKER_COMMAND
from campuscrawl.cluster.status import read_status
from campuscrawl.lists.files import LIST_FILES
from campuscrawl.localization import LocalizedError

Mode = Literal["crawl", "watch"]

COMMANDS = {"crawl": WORKER_COMMAND, "watch": (sys.executable, "-m", "campuscrawl", "watch")}
#: The seconds to wait for the new process to join a crawl.
START_TIMEOUT = 60


def start_process(workspace: WorkspaceContext, mode: Mode) -> None:
    """Start `mode`, with its output in data/MODE.log, and return when its worker is live or has finished.

    Raise CampusError if a worker is already live, or if the process fails.
    """
    config = workspace.local_config
    log_path = config.get_data_path(f"{mode}.log")
    with config.get_data_path("start.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if read_status(workspace.frontier)["workers"]:
            raise LocalizedError("already_running")
        workspace.sync_lists(required=LIST_FILES)
        if not workspace.url_filter.scope.seeds:
            raise LocalizedError("no_seed")
        with log_path.open("wb") as log:
            process = subprocess.Popen(
                COMMANDS[mode],
                cwd=config.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()
        deadline = time.monotonic() + START_TIMEOUT
        while process.returncode is None and not read_status(workspace.frontier)["workers"]:
            if time.monotonic() > deadline:
                raise LocalizedError("start_timeout", seconds=START_TIMEOUT, log=log_path)
            time.sleep(0.2)
    if process.returncode:
        lines = log_path.read_text("utf-8", errors="replace").strip().splitlines() or [""]
        cause = next((line.partition("ERROR: ")[2] for line in lines if "ERROR: " in line), lines[-1])
        raise LocalizedError("start_failed", status=process.returncode, cause=cause, log=log_path)
