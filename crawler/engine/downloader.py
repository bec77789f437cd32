"""Scrapy's downloader without slots or delays: the frontier leases a request only when it may be sent."""

import asyncio
import time
from functools import partial
from typing import Any

from scrapy import Request, signals
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import build_from_crawler
from twisted.internet.defer import Deferred

from campuscrawl.download.handler import has_receivers
from campuscrawl.download.models import TransferOptions, current_transfer_options, to_transfer_error
from campuscrawl.engine import scrapy_compat
from campuscrawl.engine.active_lease import ActiveLease, Defer, LeaseInterruptedError, Retry, SkipRequest
from campuscrawl.engine.addon import get_addon
from campuscrawl.engine.scheduler import DISCARDED_REQUEST
from campuscrawl.engine.services import get_engine_services
from campuscrawl.lists.url_filter import SkipReason


class LeaseDownloader:
    """Pass each request through the downloader middlewares and its handler, under a lease."""

    DOWNLOAD_SLOT = "download_slot"

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._settings, self._leases = services.settings, services.leases
        self._dispatcher, self._local_requests = services.dispatcher, services.local_requests
        self._frontier, self._is_dry_run = services.frontier, get_addon(crawler).is_dry_run
        self.crawler = crawler
        self.active: set[Request] = set()
        self.slots: dict[str, object] = {}
        self.handlers = DownloadHandlers(crawler)
        self.middleware = build_from_crawler(scrapy_compat.LeanMiddlewareManager, crawler)

    def fetch(self, request: Request) -> Deferred[Response | Request]:
        self.active.add(request)
        return Deferred.fromFuture(asyncio.create_task(self._fetch_request(request)))

    def needs_backout(self) -> bool:
        return False

    def get_slot_key(self, request: Request) -> str:
        return urlparse_cached(request).hostname or ""

    async def stop(self) -> int:
        return self._leases.interrupt_transfers()

    def close(self) -> None:
        """The engine calls `_close_async` instead."""

    async def _close_async(self) -> None:
        await scrapy_compat.close_download_handlers(self.handlers)

    async def _fetch_request(self, request: Request) -> Response | Request:
        lease = self._leases.find_lease(request)
        try:
            if lease is None:
                return await self._download_unscheduled(request)
            result = await self._run_middlewares(lease, request)
            if not lease.is_in_engine:
                if lease.outcome is not None:
                    raise IgnoreRequest("Its task was requeued.")
                return result
            if isinstance(result, Request) and lease.outcome is None:
                self._dispatcher.replace_request(lease, result)
            if isinstance(lease.outcome, Retry | Defer):
                # A retry is scheduled anew, whereas a request that was never sent is as good as still queued.
                name, count = ("enqueued", 1) if lease.sent_at else ("dequeued", -1)
                self.crawler.stats.inc_value(f"scheduler/{name}", count)
            return result if lease.outcome is None else DISCARDED_REQUEST
        except Exception as error:
            if lease and lease.is_in_engine and lease.is_interrupted:
                return DISCARDED_REQUEST
            if lease and not lease.skip_reason:
                lease.skip_reason = _get_skip_reason(error)
            if lease and lease.is_in_engine and isinstance(error, SkipRequest):
                raise IgnoreRequest(str(error)) from None
            raise
        finally:
            self.active.discard(request)

    async def _download_unscheduled(self, request: Request) -> Response | Request:
        """`await Request(...)` and media pipelines bypass the scheduler, but not the frontier."""
        try:
            return await self._local_requests.download_request(request, self._run_middlewares)
        finally:
            if self._is_dry_run:
                # `scrapy shell` exits without closing the spider, so the slot is released first.
                await self._frontier.wait_for_sync()

    async def _run_middlewares(self, lease: ActiveLease[Any], request: Request) -> Response | Request:
        # A reason may be known before the download, or may follow from the response.
        if lease.skip_reason:
            raise SkipRequest(lease.skip_reason)
        result = await self.middleware.download_async(partial(self._call_handler, lease), request)
        if lease.is_interrupted:
            raise LeaseInterruptedError
        if lease.skip_reason:
            raise SkipRequest(lease.skip_reason)
        if isinstance(result, Response):
            lease.response_size = len(result.body)
        elif lease.outcome is None:
            # The replacement needs a lease of its own, perhaps for the same host.
            self._leases.release_unused_slot(lease)
        return result

    async def _call_handler(self, lease: ActiveLease[Any], request: Request) -> Response:
        current_transfer_options.set(
            TransferOptions(
                lease.url,
                lease.host_metadata.addresses,
                self._settings.config,
                self._settings.site_limits.get_limits(lease.url).verify_tls,
                partial(self._leases.mark_request_sent, lease),
            )
        )
        lease.transfer, lease.sent_at = asyncio.current_task(), time.monotonic()
        self._send_signal(signals.request_reached_downloader, request=request)
        try:
            if not lease.is_active:
                raise asyncio.CancelledError
            response = await self.handlers.download_request_async(request)
        except asyncio.CancelledError:
            # Scrapy hides a cancellation from the middlewares, which must still release the slot.
            lease.is_interrupted = True
            raise LeaseInterruptedError from None
        else:
            request.meta["download_latency"] = time.monotonic() - lease.sent_at
            self._send_signal(signals.response_downloaded, response=response, request=request)
            return response
        finally:
            lease.transfer = None
            self._send_signal(signals.request_left_downloader, request=request)

    def _send_signal(self, signal: object, **arguments: Any) -> None:
        if has_receivers(self.crawler, signal):
            self.crawler.signals.send_catch_log(signal, spider=self.crawler.spider, **arguments)


def _get_skip_reason(error: Exception) -> SkipReason:
    if isinstance(error, SkipRequest):
        return error.reason
    transfer_error = to_transfer_error(error)
    return SkipReason(transfer_error.reason, transfer_error.detail)
