"""Background tasks, blocking calls and the worker's failure state."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro

from campuscrawl.engine import scrapy_compat, signals
from campuscrawl.errors import BackendUnavailableError, CampusError

T = TypeVar("T")

logger = logging.getLogger(__name__)

RETRY_INTERVAL = 0.25
#: Seconds for which a closing worker waits for an unavailable backend.
SHUTDOWN_TIMEOUT = 3


class ShutdownTimeoutError(CampusError):
    """A backend stayed unavailable for `SHUTDOWN_TIMEOUT` while the worker was closing."""


class TaskSupervisor:
    """Run the worker's background tasks, and close the spider when one of them fails."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._tasks: set[asyncio.Task[None]] = set()
        self._shutdown_deadline: float | None = None
        self.has_failed = False

    @property
    def is_closing(self) -> bool:
        return self.has_failed or scrapy_compat.is_engine_closing(self._crawler)

    def spawn_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    async def cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def run_blocking(self, function: Callable[[], T], executor: ThreadPoolExecutor | None = None) -> T:
        """Call `function` in a thread of `executor`, repeating it while its backend is unavailable."""
        failure_count = 0
        while True:
            try:
                future = asyncio.get_running_loop().run_in_executor(executor, function)
            except RuntimeError:
                # `scrapy shell` lets the interpreter shut down while the event loop is running.
                raise asyncio.CancelledError from None
            try:
                result = await future
            except BackendUnavailableError as error:
                if failure_count % 240 == 0:
                    logger.warning("%s Retrying until it is available.", error)
                failure_count += 1
                self._crawler.signals.send_catch_log(signals.backend_unavailable)
                self._check_shutdown_timeout()
                await asyncio.sleep(RETRY_INTERVAL)
            else:
                if failure_count:
                    logger.info("The server is available again.")
                return result

    def fail_worker(self, message: str) -> None:
        """Log `message`, and close the spider with a non-zero exit status."""
        if not self.has_failed:
            self.has_failed = True
            logger.error("%s", message)
            self._crawler.signals.send_catch_log(signals.worker_failed)
            self.close_spider("failed")

    def close_spider(self, reason: str) -> None:
        if not scrapy_compat.is_engine_closing(self._crawler):
            deferred_from_coro(self._crawler.engine.close_spider_async(reason=reason, error=self.has_failed))

    def _check_shutdown_timeout(self) -> None:
        if self.is_closing:
            self._shutdown_deadline = self._shutdown_deadline or time.monotonic() + SHUTDOWN_TIMEOUT
            if time.monotonic() > self._shutdown_deadline:
                raise ShutdownTimeoutError(
                    f"A server did not answer within {SHUTDOWN_TIMEOUT} s of shutdown. "
                    "Pages that were not stored will be fetched again."
                )

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if error := not task.cancelled() and task.exception():
            if not isinstance(error, CampusError):
                logger.error("A background task failed.", exc_info=error)
            self.fail_worker(str(error) or type(error).__name__)
