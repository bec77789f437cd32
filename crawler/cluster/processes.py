"""Running workers on this machine: several at once, or one after another by a schedule."""

import fcntl
import logging
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.timestamps import format_timestamp

logger = logging.getLogger(__name__)

WORKER_COMMAND = (sys.executable, "-m", "scrapy", "crawl", "campus")


def run_workers(config: Config, count: int, arguments: Sequence[str] = ()) -> tuple[int, bool]:
    """Run `count` workers. Return the highest exit status, and whether a signal interrupted them."""
    # Separate sessions, so that each worker receives one signal for a Ctrl-C, from this process.
    workers = [
        subprocess.Popen([*WORKER_COMMAND, *arguments], cwd=config.root, start_new_session=True)
        for _ in range(count)
    ]
    interrupted = False

    def forward_signal(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        for worker in workers:
            worker.terminate()

    handlers = {
        number: signal.signal(number, forward_signal)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        return max(abs(worker.wait()) for worker in workers), interrupted
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def run_patrol(
    config: Config, first_start: float, get_next_start: Callable[[float], float], workers: int
) -> None:
    """Run a crawl at `first_start`, and each later one at `get_next_start(previous start)`.

    Crawls never overlap: the next waits for the current one, and a patrol elsewhere joins it.
    """
    with config.get_data_path("patrol.lock").open("w") as lock, suppress(KeyboardInterrupt):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CampusError("A patrol is already running in this workspace.") from None
        next_start = first_start
        while True:
            logger.info("The next crawl starts at %s.", format_timestamp(next_start))
            # Short intervals, because the machine may be suspended or its clock adjusted.
            while (remaining := next_start - time.time()) > 0:
                time.sleep(min(remaining, 30))
            started_at = time.time()
            status, interrupted = run_workers(config, workers)
            if interrupted:
                return
            if status:
                logger.warning("The crawl ended with status %d.", status)
            next_start = get_next_start(started_at)
