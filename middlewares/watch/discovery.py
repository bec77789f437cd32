"""Decides which links a watch follows: those to new URLs, and to pages that are reported as changed."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.crawl.items import PageContext
from campuscrawl.crawl.record_ids import find_distinct_variants
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.serialization import TASK_ID_KEY, TASK_KEY, get_request_url
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import Discovery, PageTask, SitemapTask, build_record_task
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.middlewares.scope import LINK_SKIP_KEY
from campuscrawl.middlewares.watch import changes
from campuscrawl.middlewares.watch.sitemaps import SitemapTracker
from campuscrawl.store import Record
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.tasks.retirement import PAGE_FIELDS
from campuscrawl.tasks.watch_checks import DISCOVERY_PRIORITY, TEMPORARY_SKIP_REASONS, build_check_request
from campuscrawl.urls import NormalizedUrl, from_href
from campuscrawl.urls.heuristics import get_template
from campuscrawl.urls.normalize import compute_digest, strip_possible_session
from campuscrawl.watch.sources import is_change_list
from campuscrawl.watch.state import INCREMENTAL_WATCH

#: An article, a redirect or viewer, and an attachment. URLs beyond that are crawled like any others.
MAX_DISCOVERY_HOPS = 3
#: After this many duplicates in a row, a link is taken to hold a timestamp or a token.
MAX_DUPLICATES = 3


@dataclass(slots=True)
class _SourceChanges:
    """How a response differs from the previous one for its URL."""

    #: What its new links inherit, if it was fetched before or is itself new.
    discovery: Discovery | None = None
    old_link_ids: set[str] = field(default_factory=set)
    #: The stored pages that it reports as changed.
    modified_urls: list[NormalizedUrl] = field(default_factory=list)


class DiscoveryMiddleware(CrawlerComponent):
    """A spider middleware that drops the requests for stored URLs, and puts those for new ones first."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._frontier, self._leases = engine.frontier, engine.leases
        self._run_blocking, self._sitemaps = engine.supervisor.run_blocking, SitemapTracker(crawler)
        self._workspace, self._policy, self._contexts = services.workspace, services.policy, services.contexts
        self._seen_urls = services.seen_urls

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        mode = self._frontier.crawl_metadata.get("watch")
        lease = mode and response and self._leases.find_lease(response.request)
        if not lease or not response:
            async for output in result:
                yield output
            return
        context, requests = self._contexts.get_context(lease), []
        if await self._sitemaps.skip_unchanged(context, response):
            return
        # A full crawl fetches stored pages too, and the frontier's seen-set is enough for it.
        is_incremental = mode == INCREMENTAL_WATCH
        is_filtered = is_incremental or bool(lease.task.periodic_id or getattr(lease.task, "discovery", None))
        difference = _SourceChanges()
        async for output in result:
            if is_filtered and isinstance(output, Request) and _get_link_url(output):
                requests.append(output)
                continue
            if is_filtered and context.document and self._contexts.find_context(output) is context:
                difference = await self._compare_page(context)
            yield output
        if context.sitemap_entries:
            previous_time, modified = await self._sitemaps.record_entries(context, response)
            if previous_time:
                difference.discovery = difference.discovery or Discovery(lease.url.id, previous_time)
            difference.modified_urls += [entry.url for entry in modified if not entry.is_sitemap]
            for url in (entry.url for entry in modified if entry.is_sitemap):
                yield build_check_request(SitemapTask(url.href, index_depth=1), url.id, DISCOVERY_PRIORITY)
        if is_filtered or difference.modified_urls:
            for request in await self._select_requests(context, requests, difference, is_incremental):
                yield request

    async def _compare_page(self, context: PageContext) -> _SourceChanges:
        """Compare the page with its record, before the pipelines replace that."""
        page, previous, task = context.item, context.previous_record, context.lease.task
        discovery: Discovery | None = task.discovery
        if discovery and discovery.hop_count and (not previous or previous["status"] >= 400):
            page["discovery"] = {
                "source_id": discovery.source_id,
                "absent_at": discovery.absent_at,
                "hop_count": discovery.hop_count,
                "found_at": page["fetched_at"],
            }
        if not previous:
            return _SourceChanges(
                discovery if discovery and discovery.hop_count < MAX_DISCOVERY_HOPS else None
            )
        store, document = self._workspace.store, context.document
        assert document is not None
        stored = await self._run_blocking(partial(store.get, PAGES, [previous["id"]], PAGES.large_fields))
        large_fields = stored.get(previous["id"], {})
        difference = _SourceChanges(
            Discovery(*discovery[:2]) if discovery else Discovery(previous["id"], previous["fetched_at"]),
            {url.id for link in large_fields.get("links") or () if (url := from_href(link[0]))},
        )
        if page["status"] == 200 and is_change_list(context.lease.url, document.title):
            rows = self._hash_rows(context.text)
            page["row_hashes"] = [row_hash for row_hash, _ in rows]
            previous_hashes = previous.get("row_hashes") or [
                row_hash for row_hash, _ in self._hash_rows(large_fields.get("text") or "")
            ]
            difference.modified_urls = changes.list_changed_rows(document.links, rows, previous_hashes)
        return difference

    def _hash_rows(self, text: str) -> list[tuple[str, str]]:
        return [(self._policy.scanner.hash_value(row)[:8], row) for row in text.splitlines()]

    async def _select_requests(
        self, context: PageContext, requests: list[Request], difference: _SourceChanges, is_incremental: bool
    ) -> list[Request]:
        lease, links = context.lease, context.document.links if context.document else []
        if getattr(lease.task, "attachment_url", ""):
            return [
                build_check_request(task, link.url.id, DISCOVERY_PRIORITY, "attachment")
                for link, task in context.link_tasks
                if link.kind == "attachment"
            ]
        self._count_duplicate(context)
        urls = {request: url for request in requests if (url := _get_link_url(request))}
        added = [link.url for link in links if link.url.id not in difference.old_link_ids]
        added = added if context.previous_record else []
        distinct_ids = find_distinct_variants(link.url for link in links)
        pages, skipped_ids = await self._load_records(context, [*urls.values(), *added])
        selected = {}
        for request, url in urls.items():
            is_session_variant = url.id not in distinct_ids and strip_possible_session(url).id in pages
            if url.id not in pages and url.id not in skipped_ids and not is_session_variant:
                selected[request] = url
            elif is_incremental:
                self._seen_urls.add_url(url.id)
        new_urls = {
            request: url
            for request, url in selected.items()
            if url.id not in difference.old_link_ids and self._is_followed(request, url)
        }
        if difference.discovery:
            for request in await self._mark_discoveries(context, new_urls, difference.discovery):
                del selected[request]
        checks = await self._build_checks(context, difference, {url.id for url in new_urls.values()})
        # A page that was missing may have been published now that a link to it has appeared.
        for url in added if difference.discovery else ():
            if url.id in pages and pages[url.id]["status"] in (404, 410) and difference.discovery:
                checks.append(_build_check(pages[url.id], difference.discovery._replace(hop_count=1)))
        return [*selected, *checks]

    def _is_followed(self, request: Request, url: NormalizedUrl) -> bool:
        return LINK_SKIP_KEY not in request.meta and not self._policy.get_skip_reason(
            url, request.meta[TASK_KEY]
        )

    async def _load_records(
        self, context: PageContext, urls: Sequence[NormalizedUrl]
    ) -> tuple[dict[str, Record], set[str]]:
        """Return the stored pages among `urls`, and the ids whose skip reason still holds."""
        if not urls:
            return {}, set()
        store, ids = self._workspace.store, list({url.id for url in urls})
        page_ids = list({*ids, *(strip_possible_session(url).id for url in urls)})
        pages = await self._run_blocking(partial(store.get, PAGES, page_ids, PAGE_FIELDS))
        ids = [url_id for url_id in ids if url_id not in pages]
        skips = await self._run_blocking(partial(store.get, SKIPPED, ids, ["reason"])) if ids else {}
        # A failed request has a retry of its own, and a trap's edge is not extended by each check.
        reasons = {"media", *TEMPORARY_SKIP_REASONS, *(["trap"] if context.item.get("barren") else [])}
        return pages, {url_id for url_id, skip in skips.items() if skip["reason"] in reasons}

    async def _mark_discoveries(
        self, context: PageContext, new_urls: dict[Request, NormalizedUrl], parent: Discovery
    ) -> list[Request]:
        """Put the requests for `new_urls` first. Return those whose link has only led to duplicates."""
        texts = {link.url.id: link.text for link, _ in context.link_tasks}
        counters = {
            request: compute_digest(f"{context.lease.url.id} {get_template(url)} {texts.get(url.id)}")
            for request, url in new_urls.items()
            if isinstance(request.meta[TASK_KEY], PageTask)
        }
        for request, counter in counters.items():
            discovery = parent._replace(hop_count=parent.hop_count + 1, duplicate_counter=counter)
            request.meta[TASK_KEY].discovery, request.priority = (
                discovery,
                DISCOVERY_PRIORITY + discovery.hop_count,
            )
        counts = await self._frontier.get_counters(list(counters.values())) if counters else []
        return [request for request, count in zip(counters, counts, strict=True) if count >= MAX_DUPLICATES]

    def _count_duplicate(self, context: PageContext) -> None:
        discovery = getattr(context.lease.task, "discovery", None)
        if not discovery or not discovery.duplicate_counter or not context.document:
            return
        # Posts with one text, such as "See the attachment", differ in their links.
        has_attachment = any(task.is_attachment for _, task in context.link_tasks)
        lookup = context.content_lookup
        if lookup and lookup.original.id != context.lease.url.id and not has_attachment:
            self._frontier.increment_counter(discovery.duplicate_counter)
        else:
            self._frontier.reset_counter(discovery.duplicate_counter)

    async def _build_checks(
        self, context: PageContext, difference: _SourceChanges, new_ids: set[str]
    ) -> list[Request]:
        urls = difference.modified_urls
        if context.document and context.previous_record:
            urls = [*urls, *changes.list_overflow_pages(context.lease.url, context.document.links, new_ids)]
        if not (ids := [url.id for url in urls if url.id != context.lease.url.id]):
            return []
        pages = await self._run_blocking(partial(self._workspace.store.get, PAGES, ids, PAGE_FIELDS))
        return [_build_check(page, difference.discovery) for page in pages.values()]


def _get_link_url(request: Request) -> NormalizedUrl | None:
    """Return the URL of `request` if it follows a link, and so is deduplicated by that URL."""
    url = get_request_url(request) if TASK_KEY in request.meta else None
    return url if url and request.meta.get(TASK_ID_KEY) == url.id else None


def _build_check(page: Record, discovery: Discovery | None) -> Request:
    task = build_record_task(page)
    assert isinstance(task, PageTask)
    return build_check_request(replace(task, discovery=discovery), page["id"], DISCOVERY_PRIORITY, "change")
