"""The requests and store lookups by which a response is verified. Each request takes a lease of its own."""

import asyncio
import time
from functools import partial

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK

from campuscrawl.crawl.rendering import get_page_renderer
from campuscrawl.crawl.responses import is_framed
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.download.headers import get_referer
from campuscrawl.engine.active_lease import LeaseInterruptedError, SkipRequest
from campuscrawl.engine.services import get_engine_services
from campuscrawl.engine.subresources import download_interruptibly
from campuscrawl.findings.controls import ControlCandidates, ControlIndex
from campuscrawl.findings.snapshot import ResponseSnapshot, create_snapshot
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.store import Record
from campuscrawl.store.tables import PAGES
from campuscrawl.urls import NormalizedUrl

#: Seconds for which a host's index of control pages is reused.
INDEX_LIFETIME = 600.0
_META = dict.fromkeys(("verbatim_url", "dont_retry", "dont_cache", "download_skip_media"), True)


class ControlClient:
    """What `FixVerifier` needs of the crawl."""

    def __init__(self, crawler: Crawler) -> None:
        services = get_crawl_services(crawler)
        self._crawler, self._supervisor = crawler, get_engine_services(crawler).supervisor
        self._workspace, self._policy = services.workspace, services.policy
        self._renderer = get_page_renderer(crawler)
        self._indexes: dict[str, asyncio.Task[ControlIndex]] = {}
        self._indexes_expiry = 0.0

    async def get_page(self, page_id: str) -> Record | None:
        fields = ["status", "title", "text", "signature", "source", "first_seen"]
        return (
            await self._supervisor.run_blocking(partial(self._workspace.store.get, PAGES, [page_id], fields))
        ).get(page_id)

    async def find_candidates(
        self, url: NormalizedUrl, referrer: str, last_crawl: int | None
    ) -> ControlCandidates:
        host, run_blocking = self._policy.mask_host(url), self._supervisor.run_blocking
        if time.monotonic() > self._indexes_expiry:
            self._indexes, self._indexes_expiry = {}, time.monotonic() + INDEX_LIFETIME
        if host not in self._indexes:
            self._indexes[host] = asyncio.create_task(
                run_blocking(partial(ControlIndex, self._workspace.store, host))
            )
        return await run_blocking(
            partial((await self._indexes[host]).find_candidates, url, referrer, last_crawl)
        )

    async def fetch_snapshot(self, url: NormalizedUrl, referrer: str) -> ResponseSnapshot | None:
        """Request `url` unconditionally. Return None if a list, robots.txt or a limit forbids it."""
        if self._policy.url_filter.get_skip_reason(url, referrer=referrer, is_redirect=True):
            return None
        headers = {"Referer": referer} if (referer := get_referer(referrer, url.href)) else {}
        try:
            response = await download_interruptibly(
                self._crawler, Request(url.href, NO_CALLBACK, headers=headers, meta=_META)
            )
        except LeaseInterruptedError:
            raise
        except Exception as error:
            is_forbidden = isinstance(error, SkipRequest) and error.reason.reason in (
                "robots",
                "page_limit",
                "blacklisted",
            )
            return None if is_forbidden else ResponseSnapshot(url, 0)
        document, body, _ = await self._renderer.read_page(
            response, url, PageTask(url.href), is_sampled=False
        )
        scan = await asyncio.to_thread(self._policy.scanner.scan_document, document, url.href)
        return create_snapshot(
            url,
            response.status,
            body,
            document,
            title=scan.title,
            text=scan.text,
            detections=scan.detections,
            is_framed=is_framed(response),
        )
