"""Finds pages through sitemaps and feeds."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.download.headers import get_header, get_location
from campuscrawl.download.robots import MAX_REDIRECTS
from campuscrawl.engine import scrapy_compat, signals
from campuscrawl.engine.active_lease import ActiveLease
from campuscrawl.engine.serialization import build_request
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import PageTask, SitemapTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.reading.sitemaps import SitemapEntry, is_sitemap, read_sitemap
from campuscrawl.urls import NormalizedUrl, resolve_url

MAX_INDEX_DEPTH = 3
#: A first crawl follows links first, so that depths are true. Later ones start with what changed.
FIRST_CRAWL_PRIORITY = -1000
REPEAT_CRAWL_PRIORITY = 1000

_FEED_ROOT = re.compile(rb"<(rss|feed|rdf:RDF)\b")
_SITEMAP_EXTENSION = re.compile(r"\.(?:xml|gz|txt|rss|atom)$", re.I)
_HTML_TAG = re.compile(rb"(?i)<(?:html|body|a)\b")


class SitemapParser:
    """Schedule each origin's sitemaps once its robots.txt is read, and yield their entries as requests."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._crawler, self._frontier = crawler, engine.frontier
        self._policy, self._skips, self._seen_urls = services.policy, services.skips, services.seen_urls
        self._contexts = services.contexts
        if not engine.is_guest:
            crawler.signals.connect(self._on_robots_loaded, signals.robots_loaded)

    async def iter_requests(self, lease: ActiveLease[Any], response: Response) -> AsyncIterator[Request]:
        """Yield a request for each entry of the sitemap in `response`, or for the sitemap's new location."""
        task, entries = lease.task, list[SitemapEntry]()
        is_guessed = isinstance(task, SitemapTask) and task.is_guessed
        if response.status != 200 or (is_guessed and not is_sitemap(response.body, lease.url)):
            if request := self._follow_redirect(lease, response):
                yield request
            return
        try:
            await asyncio.to_thread(entries.extend, read_sitemap(response.body, lease.url))
        except ValueError as error:
            self._skips.record_skip(lease.url, task, SkipReason("bad_sitemap", str(error)))
        self._contexts.get_context(lease).sitemap_entries = entries
        index_depth, suspicion = (
            (task.index_depth, None) if isinstance(task, SitemapTask) else (0, task.suspicion)
        )
        now = self._frontier.now / 1000
        for entry in entries if not getattr(task, "is_recheck", False) else ():
            url = entry.url
            page_task = PageTask(
                url.href, task.depth + 1, lease.url.href, source="sitemap", suspicion=suspicion
            )
            if url.id in self._seen_urls:
                continue
            if not entry.is_sitemap:
                age_days = max(0.0, now - entry.lastmod) / 86400 if entry.lastmod else 3650
                priority = self._get_priority() // 100 - round(math.log2(1 + age_days)) - page_task.depth
                yield build_request(page_task, url.id, priority)
            elif index_depth < MAX_INDEX_DEPTH:
                yield self._build_request(
                    url, SitemapTask(url.href, task.depth, task.referrer, index_depth=index_depth + 1)
                )
            else:
                reason = SkipReason("bad_sitemap", f"indexes are nested more than {MAX_INDEX_DEPTH} deep")
                self._skips.record_skip(url, page_task, reason)

    def is_html_page(self, lease: ActiveLease[SitemapTask], response: Response) -> bool:
        """Return whether a supposed sitemap is an ordinary page."""
        return (
            response.status == 200
            and "html" in get_header(response.headers, "Content-Type").lower()
            and not _SITEMAP_EXTENSION.search(lease.url.path)
            and not is_sitemap(response.body, lease.url)
            and bool(_HTML_TAG.search(response.body, 0, 100_000))
            and not self._policy.url_filter.get_skip_reason(lease.url, lease.task.depth)
        )

    def _on_robots_loaded(self, url: NormalizedUrl, sitemaps: Sequence[str]) -> None:
        referrer = f"{url.origin}/robots.txt" if sitemaps else ""
        for target in filter(None, (resolve_url(url.origin, href) for href in sitemaps or ["/sitemap.xml"])):
            task = SitemapTask(target.href, 0, referrer, is_guessed=not sitemaps)
            if sitemaps or not self._policy.get_skip_reason(target, task):
                scrapy_compat.schedule_request(self._crawler, self._build_request(target, task))

    def _follow_redirect(self, lease: ActiveLease[SitemapTask], response: Response) -> Request | None:
        task, is_redirect = lease.task, 300 <= response.status < 400
        target = resolve_url(lease.url.href, get_location(response.headers)) if is_redirect else None
        if not target or task.redirect_count >= MAX_REDIRECTS:
            lease.skip_reason = SkipReason("bad_sitemap", f"it has status {response.status}")
        # A guess often redirects to the home page or an error page, which it must not fetch.
        elif not task.is_guessed or "sitemap" in target.path.lower():
            redirected = replace(
                task, url=target.href, redirect_count=task.redirect_count + 1, periodic_id=""
            )
            return self._build_request(target, redirected)
        return None

    def _build_request(self, url: NormalizedUrl, task: SitemapTask) -> Request:
        return build_request(task, url.id, self._get_priority())

    def _get_priority(self) -> int:
        return REPEAT_CRAWL_PRIORITY if self._frontier.crawl_metadata["repeat"] else FIRST_CRAWL_PRIORITY


def is_feed(response: Response) -> bool:
    """Return whether `response` is a feed, whose own text may leak."""
    return response.status == 200 and bool(_FEED_ROOT.search(response.body, 0, 2000))
