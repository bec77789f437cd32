"""Keeps a record of each sitemap and feed that a watch reads, to tell what has changed in it."""

from functools import partial

from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.crawl.items import PageContext
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import SitemapTask
from campuscrawl.middlewares.watch.changes import LASTMOD_PRECISION, select_modified_entries
from campuscrawl.reading.sitemaps import SitemapEntry
from campuscrawl.store import Record, WriteOperation
from campuscrawl.store.tables import META, PAGES
from campuscrawl.timestamps import format_timestamp, parse_timestamp
from campuscrawl.watch.state import get_sitemap_kind, get_sitemap_record_id


class SitemapTracker:
    """Compare each sitemap with its META record, and update that record."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._frontier, self._run_blocking = engine.frontier, engine.supervisor.run_blocking
        self._workspace, self._policy, self._writer = services.workspace, services.policy, services.writer

    async def skip_unchanged(self, context: PageContext, response: Response) -> bool:
        """Record the check of a sitemap. Return whether its body is the same, so that it need not be read."""
        task = context.lease.task
        if not isinstance(task, SitemapTask) or not task.periodic_id:
            return False
        if not (record := await self._load_record(context)):
            return False
        is_unchanged = record["body_hash"] == self._policy.body_hasher.hash_response(response)
        # `record_entries` needs the earlier time, and is not called for a sitemap without entries.
        patch = {"id": record["id"], "fetched_at": format_timestamp(self._frontier.now / 1000)}
        context.previous_sitemap = record
        self._writer.add_write(WriteOperation("patch", META, patch))
        return bool(is_unchanged)

    async def record_entries(
        self, context: PageContext, response: Response
    ) -> tuple[str, list[SitemapEntry]]:
        """Return the timestamp of the sitemap's previous check, if any, and its modified entries."""
        lease, entries = context.lease, context.sitemap_entries
        previous = context.previous_sitemap or await self._load_record(context)
        checked_at = parse_timestamp(previous["fetched_at"]) if previous else 0
        recent = [
            entry for entry in entries if entry.lastmod and entry.lastmod + LASTMOD_PRECISION > checked_at
        ]
        ids = [entry.url.id for entry in recent if not entry.is_sitemap]
        pages = await self._run_blocking(partial(self._workspace.store.get, PAGES, ids, ["fetched_at"]))
        now = self._frontier.now / 1000
        # A URL without a record is about to be fetched, but its `lastmod` is needed at the next check.
        times = {entry.url.id: checked_at or now if entry.is_sitemap else now for entry in recent}
        times.update((url_id, parse_timestamp(page["fetched_at"])) for url_id, page in pages.items())
        modified, lastmods = select_modified_entries(entries, times, previous and previous["lastmods"])
        url, referrer = self._policy.mask_task_urls(lease.task)
        record = {
            "id": get_sitemap_record_id(lease.url.id),
            # A feed is also a page, and is watched only if that page is a source.
            "kind": "watch_feed" if context.item else get_sitemap_kind(self._policy.mask_host(lease.url)),
            "url_id": lease.url.id,
            "url": url,
            **({"address": lease.url.href} if url != lease.url.href else {}),
            "referrer": referrer,
            "depth": lease.task.depth,
            "sitemap": True,
            "body_hash": self._policy.body_hasher.hash_response(response),
            "lastmods": lastmods,
            "modified_at": max((entry.lastmod or 0 for entry in entries), default=0),
            "fetched_at": format_timestamp(now),
        }
        self._writer.add_write(WriteOperation("put", META, record))
        return previous["fetched_at"] if previous else "", modified

    async def _load_record(self, context: PageContext) -> Record | None:
        record_id = get_sitemap_record_id(context.lease.url.id)
        return (await self._run_blocking(partial(self._workspace.store.get, META, [record_id]))).get(
            record_id
        )
