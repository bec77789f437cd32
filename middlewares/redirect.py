"""Follows redirects through the frontier. A page that redirects is scanned and stored like any other."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware
from scrapy.http import Response

from campuscrawl.crawl.items import LinkTask, PageContext
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import Retry
from campuscrawl.engine.serialization import build_request
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.middlewares.scope import LINK_SKIP_KEY
from campuscrawl.reading.document import ExtractedLink
from campuscrawl.urls import NormalizedUrl
from campuscrawl.urls.heuristics import get_narrowest_pattern
from campuscrawl.urls.normalize import compute_digest, strip_possible_session

MAX_REDIRECTS = 10
#: How often one chain may return to a URL, with a new cookie or in another spelling.
MAX_VISITS_PER_URL = 3


class PageRedirectMiddleware(CrawlerComponent):
    """A spider middleware that adds the request for a page's `redirect_target`, and detects loops."""

    def __init__(self, crawler: Crawler) -> None:
        self._leases, self._contexts = (
            get_engine_services(crawler).leases,
            get_crawl_services(crawler).contexts,
        )

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        lease = self._leases.find_lease(response.request if response else None)
        context = lease and self._contexts.get_context(lease)
        async for output in result:
            if (
                not context
                or not context.redirect_target
                or self._contexts.find_context(output) is not context
            ):
                yield output
                continue
            request = self._follow_redirect(context, context.redirect_target)
            if context.lease.outcome is None:
                yield context.item
            if request:
                yield request

    def _follow_redirect(self, context: PageContext, location: NormalizedUrl) -> Request | None:
        """Return the request for `location`, if any. A redirect to the page itself retries its lease."""
        lease, url = context.lease, context.lease.url
        task: PageTask = lease.task
        chain = [*task.redirect_chain, url.id]
        stripped = strip_possible_session(location)
        target = stripped if stripped.id in chain else location
        redirected = PageTask(
            target.href,
            task.depth,
            url.href,
            cookies=lease.cookies,
            source="redirect",
            is_attachment=task.is_attachment,
            suspicion=task.suspicion and task.suspicion._replace(deferred_growth=None),
            redirect_chain=chain,
            has_new_cookie=context.sets_cookie or task.has_new_cookie,
            is_session_redirect=target.id != location.id,
            is_recheck=task.is_recheck,
        )
        context.link_tasks.append(LinkTask(ExtractedLink(location, kind="redirect"), redirected))
        if len(chain) > MAX_REDIRECTS or target.id not in chain:
            # Within a suspected trap, the target goes first, since it decides whether the chain had content.
            request = build_request(redirected, target.id, bool(task.suspicion) - task.depth)
            if len(chain) > MAX_REDIRECTS:
                detail = f"more than {MAX_REDIRECTS} redirects"
                request.meta[LINK_SKIP_KEY] = SkipReason("trap", detail, get_narrowest_pattern(target))
            return request
        previous_href = url.href if target.id == url.id else task.referrer
        is_respelled = target.id in chain[-2:] and target.href != previous_href
        if chain.count(target.id) >= MAX_VISITS_PER_URL or not (redirected.has_new_cookie or is_respelled):
            return None
        # The URL was already fetched, but may answer now that it has a cookie or the server's spelling.
        if target.id != url.id:
            return build_request(redirected, compute_digest(str(chain)), -task.depth)
        lease.task = replace(
            redirected,
            referrer=task.referrer,
            source=task.source,
            masked_urls=task.masked_urls,
            attachment_url=task.attachment_url,
            periodic_id=task.periodic_id,
            discovery=task.discovery,
        )
        self._leases.complete_lease(lease, Retry())
        return None


class CallbackRedirectMiddleware(RedirectMiddleware):
    """Scrapy's downloader middleware, for only those requests that a subclass gives a callback of its own."""

    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if 300 <= response.status < 400:
            lease = get_engine_services(self.crawler).leases.get_lease(request)
            if (
                isinstance(lease.task, PageTask)
                and not get_crawl_services(self.crawler).contexts.get_context(lease).expects_page
            ):
                return super().process_response(request, response)
        return response

    def handle_referer(self, request: Request, response: Response) -> None:
        """`TaskHeadersMiddleware` sets the header again."""
        request.headers.pop("Referer", None)

    def _spider_opened(self) -> None:
        """Scrapy would warn that its `RefererMiddleware` is missing."""
