"""The campus spider: it starts from the cluster's seeds, and yields each page and its links."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from campuscrawl.cluster.control import build_recheck_task
from campuscrawl.crawl.items import LinkTask, PageContext, PageItem
from campuscrawl.crawl.links import get_link_skip_reason
from campuscrawl.crawl.record_ids import find_distinct_variants
from campuscrawl.crawl.rendering import get_page_renderer
from campuscrawl.crawl.responses import REDIRECT_STATUSES, is_framed
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.download.headers import get_header
from campuscrawl.engine.active_lease import LeaseInterruptedError, Retry
from campuscrawl.engine.renderer import RENDER_KEY
from campuscrawl.engine.serialization import build_request
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.middlewares.scope import LINK_SKIP_KEY
from campuscrawl.reading.document import Document, ExtractedLink
from campuscrawl.reading.sitemaps import is_sitemap
from campuscrawl.spiders import components
from campuscrawl.spiders.comparisons import ProfileComparator
from campuscrawl.spiders.sitemaps import SitemapParser, is_feed
from campuscrawl.tampering.site_scripts import list_script_links
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url

_STORED_HEADERS = {"content_type": "Content-Type", "etag": "ETag", "last_modified": "Last-Modified"}
MAX_HEADER_LENGTH = 200


class CampusSpider(Spider):
    """Crawl everything in scope. Middlewares decide what is fetched, and pipelines what is kept."""

    name = "campus"
    #: `-a join=1` works on a running crawl, but never begins one.
    join = ""
    #: `-a recheck=URL` fetches that page alone. Several URLs or page ids are separated by newlines.
    recheck = ""
    #: `campus watch` passes "start", and "continue" once its first workers have left their crawl.
    watch = ""
    #: The process id of `campus watch`. The worker stops when that process has ended.
    parent = ""
    required_settings: ClassVar[dict[str, Any]] = components.REQUIRED_SETTINGS
    overridden_settings: ClassVar[dict[str, str]] = components.OVERRIDDEN_SETTINGS
    #: Each worker opens its own anonymous sessions. A subclass may log in, so it shares its cookies.
    shares_cookies = False
    #: Tells `RenderMiddleware` to leave the responses for `parse` as they are.
    renders_pages = True

    def __init_subclass__(cls) -> None:
        cls.shares_cookies = vars(cls).get("shares_cookies", True)

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        components.install_components(settings)
        super().update_settings(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._connect_services, signals.spider_opened)
        return spider

    @property
    def is_guest(self) -> bool:
        return bool(self.recheck)

    async def start(self) -> AsyncIterator[Request]:
        if self.recheck:
            for index, target in enumerate(self.recheck.splitlines()):
                task = await self._run_blocking(partial(build_recheck_task, self._workspace, target))
                yield build_request(task, f"recheck {index}")
        else:
            for url in self._policy.seed_urls:
                yield build_request(PageTask(url.href), url.id)
            async for request in super().start():  # a subclass's `start_urls`
                yield request

    async def parse(self, response: Response, **_: Any) -> AsyncIterator[PageItem | Request]:
        context = self._get_context(response)
        if response.status == 200 and is_sitemap(response.body, context.lease.url):
            async for request in self._sitemaps.iter_requests(context.lease, response):
                yield request
            if not is_feed(response):
                context.expects_page = False
                return
        async for output in self._iter_page(response, context):
            yield output

    async def parse_sitemap(self, response: Response) -> AsyncIterator[PageItem | Request]:
        context = self._get_context(response)
        lease, sitemaps = context.lease, self._sitemaps
        is_page = sitemaps.is_html_page(lease, response)
        if not is_page:
            async for request in sitemaps.iter_requests(lease, response):
                yield request
        # Its URL is now seen, so no link will fetch it as a page.
        if is_page or (context.previous_record and is_feed(response)):
            task, context.expects_page = lease.task, True
            lease.task = PageTask(task.url, task.depth, task.referrer, periodic_id=task.periodic_id)
            async for output in self._iter_page(response, context):
                yield output

    async def parse_comparison(self, response: Response) -> None:
        await self._comparator.compare_response(self._get_context(response), response)

    def default_errback(self, failure: Failure) -> None:
        """Keep Scrapy from logging a failed download as an error. `SkipRecorder` stores its reason."""

    def _connect_services(self) -> None:
        engine, services = get_engine_services(self.crawler), get_crawl_services(self.crawler)
        self._frontier, self._leases, self._run_blocking = (
            engine.frontier,
            engine.leases,
            engine.supervisor.run_blocking,
        )
        self._workspace, self._policy, self._contexts = services.workspace, services.policy, services.contexts
        self._renderer, self._seen_urls = get_page_renderer(self.crawler), services.seen_urls
        self._sitemaps, self._comparator = SitemapParser(self.crawler), ProfileComparator(self.crawler)

    def _get_context(self, response: Response) -> PageContext:
        assert response.request is not None
        return self._contexts.get_context(self._leases.get_lease(response.request))

    async def _iter_page(self, response: Response, context: PageContext) -> AsyncIterator[PageItem | Request]:
        """Yield the item, and then a request for each link that this worker has not yet scheduled."""
        page, previous, lease = context.item, context.previous_record, context.lease
        crawl = self._policy.crawl_number
        fetch_fields = {"fetched_at": format_timestamp(self._frontier.now / 1000), "crawl": crawl}
        body_hash = self._policy.body_hasher.hash_response(response) if response.status == 200 else None
        if previous and context.may_reuse_record and body_hash and body_hash == previous.get("body_hash"):
            # The same body has the same detections, so no finding is left for `FindingsPipeline` to verify.
            context.confirmed_findings = [f for f in context.previous_findings if f["state"] == "open"]
            context.previous_record = {**previous, "flagged": False}
        elif response.status != 304:
            previous = None
        if previous:
            page.update(
                {name: value for name, value in previous.items() if name not in ("address", "text", "links")}
            )
            page.update(fetch_fields, change=previous["change"] if previous["crawl"] == crawl else "same")
            yield page
            return
        try:
            document = await self._read_response(response, context)
        except LeaseInterruptedError:
            self._leases.complete_lease(lease, Retry())
            return
        page.update(
            fetch_fields,
            id=lease.url.id,
            host=self._policy.mask_host(lease.url),
            status=response.status,
            format=document.format,
            body_hash=body_hash,
            depth=lease.task.depth,
            source=lease.task.source or ("link" if lease.task.referrer else "seed"),
            duplicate_of=None,
            duplicate=None,
        )
        link_tasks = self._build_link_tasks(context, document)
        context.link_tasks += link_tasks
        yield page
        for link, task in link_tasks:
            if link.url.id not in self._seen_urls:
                request = build_request(
                    task, f"recheck {link.url.id}" if task.is_recheck else link.url.id, -task.depth
                )
                reason = get_link_skip_reason(link, document, self._policy.url_filter)
                if reason and not task.is_recheck:
                    request.meta[LINK_SKIP_KEY] = reason
                yield request

    async def _read_response(self, response: Response, context: PageContext) -> Document:
        url, task = context.lease.url, context.lease.task
        previous = context.previous_record or {}
        # Only a rendering can show that a finding on a rendered page is gone.
        is_required = previous.get("flagged") and previous.get("rendered") is not None
        document, context.body, is_rendered = await self._renderer.read_page(
            response,
            url,
            task,
            is_required=bool(is_required or response.meta.get(RENDER_KEY)),
            is_sampled=not (task.is_recheck or previous.get("rendered")),
        )
        if is_rendered is not None:
            context.item["rendered"] = is_rendered
        context.document, context.text, context.is_framed = document, document.text, is_framed(response)
        context.headers = {
            field: get_header(response.headers, name)[:MAX_HEADER_LENGTH]
            for field, name in _STORED_HEADERS.items()
        }
        context.sets_cookie = b"Set-Cookie" in response.headers
        if response.status in REDIRECT_STATUSES and document.links and document.links[0].kind == "redirect":
            context.redirect_target = document.links[0].url
        elif response.status == 200 and document.is_reload_stub and not document.links:
            context.redirect_target = url if context.sets_cookie and not task.has_new_cookie else None
        return document

    def _build_link_tasks(self, context: PageContext, document: Document) -> list[LinkTask]:
        lease, page_task = context.lease, context.lease.task
        links: Sequence[ExtractedLink] = ()
        if attachment_url := page_task.attachment_url and parse_url(page_task.attachment_url):
            links = [ExtractedLink(attachment_url, kind="attachment")]
        elif not page_task.is_recheck and not context.redirect_target:
            links = (
                [*document.links, ExtractedLink(document.canonical)] if document.canonical else document.links
            )
            links = [*links, *list_script_links(document, self._policy.url_filter.scope)]
            link_count = len(links)
            links = [link for link in self._seen_urls.filter_unseen(links) if link.url.id != lease.url.id]
            self.crawler.stats.inc_value("dupefilter/filtered", link_count - len(links))
        distinct_ids = find_distinct_variants(link.url for link in links)
        link_tasks = []
        for link in links:
            task = PageTask(link.url.href, page_task.depth + (link.kind != "redirect"), lease.url.href)
            task.is_recheck, task.is_distinct_variant = page_task.is_recheck, link.url.id in distinct_ids
            if link.kind == "script":
                task.source = "script"
            elif link.kind != "page":
                task.cookies, task.is_attachment = lease.cookies, link.kind == "attachment"
                task.source = "" if task.is_attachment else "redirect"
            link_tasks.append(LinkTask(link, task))
        return link_tasks
