"""The reader subprocess. The kernel enforces its limits, so they also apply to native code."""

import contextlib
import fcntl
import json
import os
import resource
import signal
import sys
from pathlib import Path

from campuscrawl.reading.documents import ipc
from campuscrawl.reading.documents.dispatch import FileDispatcher
from campuscrawl.urls import NormalizedUrl


def main() -> None:
    liveness_fd, options = int(sys.argv[1]), ipc.ReaderOptions(*json.loads(sys.argv[2]))
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keep libraries' output out of the reply stream.
    _configure_signals()
    _bind_to_parent(liveness_fd)
    _limit_memory(options.memory_limit)
    while True:
        replies.write(ipc.READY)
        replies.flush()
        if not (request := requests.readline()):
            return
        size, url, content_type, name = json.loads(request)
        try:
            body = requests.read(size)
            signal.setitimer(signal.ITIMER_REAL, options.timeout)
            for event in FileDispatcher(options, url and NormalizedUrl(*url)).read(body, content_type, name):
                replies.write(ipc.encode_event(event))
                replies.flush()
        except MemoryError:
            os.abort()
        signal.setitimer(signal.ITIMER_REAL, 0)


def _configure_signals() -> None:
    # A service manager signals every process, but the parent may need the current file to be finished.
    for ignored_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored_signal, signal.SIG_IGN)
    for fatal_signal in (signal.SIGALRM, signal.SIGIO):
        signal.signal(fatal_signal, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def _bind_to_parent(liveness_fd: int) -> None:
    """Exit on SIGIO when the parent's end of `liveness_fd` closes, however the parent terminates.

    PR_SET_PDEATHSIG is unsuitable: it fires when the thread that started this process exits.
    """
    fcntl.fcntl(liveness_fd, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(liveness_fd, fcntl.F_SETFL, os.O_ASYNC)


def _limit_memory(memory_limit: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would contain the file.
    # This fails without /proc, or if the existing limit is lower.
    with contextlib.suppress(OSError, ValueError):
        baseline = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (baseline + memory_limit, baseline + memory_limit))


if __name__ == "__main__":
    main()
