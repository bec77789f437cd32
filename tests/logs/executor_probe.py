"""A detector that Spark's executors load. It masks a made-up value, and can kill its executor."""

import os
import re
import signal
from pathlib import Path

from campuscrawl.sensitive import Hit
from tests.support.spark import list_executor_pids


class ProbeDetector:
    """Masks `/badge-x`. On `/kill/PID/FILE`, kills its executor under the test process PID if FILE exists."""

    def find(self, text):
        if request := re.search(r"/kill/(\d+)(/\S+)", text.plain):
            kill_own_executor(int(request[1]), Path(request[2]))
        for match in re.finditer(r"badge-[a-z]+", text.plain):
            yield Hit("badge", match.start(), match.end(), match[0])


def kill_own_executor(test_pid, trigger_file):
    executor_pids, pid = list_executor_pids(test_pid), os.getpid()
    while pid > 1 and pid not in executor_pids:
        pid = int(re.search(r"PPid:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    if pid in executor_pids and trigger_file.exists():
        trigger_file.unlink()
        os.kill(pid, signal.SIGKILL)
