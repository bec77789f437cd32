"""Renders the response to a request with `meta={"render": True}`."""

from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.utils.url import url_is_from_any_domain

from campuscrawl.download.browser import RenderError
from campuscrawl.engine.active_lease import LeaseInterruptedError, SkipRequest
from campuscrawl.engine.renderer import RENDER_KEY, get_renderer
from campuscrawl.engine.services import get_engine_services
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.urls import NormalizedUrl


class RenderMiddleware(CrawlerComponent):
    """Replace an HTML body with its DOM. Data requests may go to the page's host and `allowed_domains`."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler, self._leases = crawler, get_engine_services(crawler).leases

    def process_response(self, request: Request, response: Response) -> Any:
        if (
            not request.meta.get(RENDER_KEY)
            or response.status != 200
            or not isinstance(response, HtmlResponse)
        ):
            return response
        # The campus spider renders the pages of its own callback, since it also scans their data.
        if request.callback is None and getattr(self._crawler.spider, "renders_pages", False):
            return response
        return self._render_response(request, response)

    async def _render_response(self, request: Request, response: HtmlResponse) -> Response:
        lease = self._leases.get_lease(request)
        if lease.outcome is not None or lease.skip_reason:
            return response
        domains = getattr(self._crawler.spider, "allowed_domains", None) or ()

        def is_in_scope(url: NormalizedUrl) -> bool:
            return url.host == lease.url.host or url_is_from_any_domain(f"http://{url.host}/", domains)

        try:
            page = await get_renderer(self._crawler).render_response(response, lease.url, is_in_scope)
        except LeaseInterruptedError:
            lease.is_interrupted = True
            raise
        except RenderError as error:
            raise SkipRequest(SkipReason(error.reason, error.detail)) from None
        return response.replace(body=page.dom.html, encoding="utf-8", flags=[*response.flags, "rendered"])
