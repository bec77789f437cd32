"""Every use of Scrapy's private API. It is the reason for pinning Scrapy to one minor version."""

import traceback
from collections.abc import Callable, Coroutine, Set
from typing import Any

from scrapy import Request
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable

_CLOSING_STATES = (EngineState.SPIDER_CLOSING, EngineState.STOPPING, EngineState.STOPPED)


class LeanMiddlewareManager(DownloaderMiddlewareManager):
    """Scrapy's manager, which here awaits a middleware only if it returns a result.

    Most of a dozen middlewares return None for most requests, and Scrapy creates a coroutine for each.
    """

    async def _process_request(
        self, request: Request, download_func: Callable[[Request], Coroutine[Any, Any, Response]]
    ) -> Response | Request:
        for method in self.methods["process_request"]:
            assert method is not None
            result = self._handle_mw_method(method, request=request)
            if result is not None and (result := await ensure_awaitable(result)) is not None:
                if isinstance(result, Response | Request):
                    return result
                raise TypeError(
                    f"{method.__qualname__} must return None, Response or Request, got {result!r}"
                )
        return await download_func(request)

    def _count_response_size(self, response: Response, request: Request) -> None:
        """`WorkerLoop` limits the size of the responses in memory."""


def get_requests_in_progress(crawler: Crawler) -> Set[Request]:
    """Return the requests whose download, callback or items are unfinished. No signal marks their end."""
    slot = crawler.engine._slot
    return slot.inprogress if slot else frozenset()


def wake_engine(crawler: Crawler) -> None:
    """Make the engine poll the scheduler now. An idle engine polls only every five seconds."""
    if slot := crawler.engine._slot:
        slot.nextcall.schedule()


def schedule_request(crawler: Crawler, request: Request) -> None:
    """Like `engine.crawl`, but also while the engine is closing, when a finishing task may still add one."""
    crawler.engine._schedule_request(request)


def is_reading_start(crawler: Crawler) -> bool:
    """Return whether the spider's `start()` may yield further requests."""
    return crawler.engine._start is not None


def is_engine_closing(crawler: Crawler) -> bool:
    return crawler.engine.state in _CLOSING_STATES


async def close_download_handlers(handlers: DownloadHandlers) -> None:
    await handlers._close()


def get_command_modules() -> set[str]:
    """Return the modules of the running Scrapy command's class and its bases. Scrapy does not expose it."""
    owners = (
        frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "run"
    )
    return {base.__module__ for owner in owners for base in type(owner).__mro__}
