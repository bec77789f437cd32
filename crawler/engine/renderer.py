"""Renders responses for any spider, in the worker's one browser."""

import asyncio
from collections import defaultdict
from typing import NamedTuple

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.download.browser import BrowserResponse, DomSnapshot, HeadlessBrowser, RenderError
from campuscrawl.download.headers import get_header
from campuscrawl.engine.active_lease import LeaseInterruptedError
from campuscrawl.engine.addon import get_addon
from campuscrawl.engine.services import get_engine_services
from campuscrawl.engine.subresources import Failure, IsInScope, PageLoader, SubresourceClient
from campuscrawl.urls import NormalizedUrl

#: The `Request.meta` key by which a spider asks for a rendered response.
RENDER_KEY = "render"
MAX_TABS = 4
#: A slow or paused host must not occupy every tab.
MAX_HOST_TABS = 1


class RenderedPage(NamedTuple):
    """A page's DOM, and the requests that its scripts made."""

    dom: DomSnapshot
    data_responses: list[Response]
    failures: list[Failure]


class Renderer:
    """Run a response's scripts, and download what they request through the engine."""

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._stats, self._supervisor = crawler.stats, services.supervisor
        self._browser = HeadlessBrowser(services.settings.config)
        self._tabs = asyncio.Semaphore(MAX_TABS)
        self._host_tabs = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(MAX_HOST_TABS))
        self.client = SubresourceClient(crawler)
        crawler.signals.connect(self._browser.close, signals.spider_closed)

    async def render_response(
        self, response: Response, url: NormalizedUrl, is_in_scope: IsInScope, *, runs_handlers: bool = False
    ) -> RenderedPage:
        """Raise `RenderError` if the page cannot be rendered, or `LeaseInterruptedError` on shutdown."""
        parameters = get_header(response.headers, "Content-Type").partition(";")[2]
        document = BrowserResponse(200, {"content-type": f"text/html;{parameters}"}, response.body)
        loader = PageLoader(self.client, url, is_in_scope)
        async with self._host_tabs[url.host], self._tabs:
            if self._supervisor.is_closing:
                raise LeaseInterruptedError
            try:
                dom = await self._browser.render_document(
                    url.href, document, loader.load_resource, runs_handlers=runs_handlers
                )
            except RenderError as error:
                if self._supervisor.is_closing:
                    raise LeaseInterruptedError from None
                self._stats.inc_value(f"render/failed/{error.reason}")
                raise
        if any(failure.reason.reason == "interrupted" for failure in loader.failures):
            raise LeaseInterruptedError
        self._stats.inc_value("render/page_count")
        return RenderedPage(dom, list(loader.data_responses.values()), loader.failures)


def get_renderer(crawler: Crawler) -> Renderer:
    return get_addon(crawler).get_instance(Renderer)
