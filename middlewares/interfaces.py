"""Reaches the content behind the interface pages that are skipped, such as the revisions of a diff."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.serialization import TASK_KEY, build_request
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.middlewares.scope import LINK_SKIP_KEY
from campuscrawl.urls import from_href, resolve_url
from campuscrawl.urls.interfaces import classify_interface_page


class InterfaceLinkMiddleware(CrawlerComponent):
    """A spider middleware that adds a request for each of an interface page's `content_hrefs`."""

    def __init__(self, crawler: Crawler) -> None:
        self._policy = get_crawl_services(crawler).policy

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        async for output in result:
            # Scheduling `output` removes its LINK_SKIP_KEY, which the added requests inherit.
            if isinstance(output, Request) and isinstance(task := output.meta.get(TASK_KEY), PageTask):
                for request in self._iter_content_requests(output, task):
                    yield request
            yield output

    def _iter_content_requests(self, link_request: Request, task: PageTask) -> Iterator[Request]:
        url = from_href(task.url)
        page = url and classify_interface_page(url)
        if not url or not page or not page.content_hrefs or task.is_recheck:
            return
        reason = self._policy.get_skip_reason(url, task)
        if not reason or reason.reason != "interface":
            return
        for href in page.content_hrefs:
            # A reference that is only "?" keeps the path and has no query.
            if target := resolve_url(url.href, href.removesuffix("?") or url.href.partition("?")[0]):
                content_task = replace(task, url=target.href, masked_urls=_get_masked_urls(task, target.href))
                request = build_request(content_task, target.id, link_request.priority)
                if link_reason := link_request.meta.get(LINK_SKIP_KEY):
                    request.meta[LINK_SKIP_KEY] = link_reason
                yield request


def _get_masked_urls(task: PageTask, href: str) -> tuple[str, ...]:
    """Return the `masked_urls` for `href`. If the link was masked, `href` may contain the same value."""
    if not task.masked_urls:
        return ()
    masked_url, masked_referrer = task.masked_urls
    return href if masked_url == task.url else masked_url, masked_referrer
