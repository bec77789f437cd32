"""Writes pages to the store."""

from functools import partial

from scrapy.crawler import Crawler

from campuscrawl.crawl.items import PageContext, PageItem
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import Ack
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import ComparisonTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.pipelines.base import PagePipeline
from campuscrawl.reading.document import LIMIT_REASONS
from campuscrawl.store import Record, WriteOperation
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.watch.policy import MAX_FINDING_FACTOR

MAX_HISTORY_LENGTH = 20
#: The estimated size of a page's record besides its text, and of each of its links, in characters.
PAGE_SIZE, LINK_SIZE = 10_000, 100
_GONE_STATUSES = (404, 410)
_FIELDS_AFTER_304 = ("id", "fetched_at", "crawl", "change", "duplicate_of", "duplicate")


class StorePipeline(PagePipeline):
    """Add the page to the next batch. Its lease is acknowledged when that batch has committed."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        engine = get_engine_services(crawler)
        self._settings = engine.settings
        self._frontier, self._leases, self._skips = (
            engine.frontier,
            engine.leases,
            get_crawl_services(crawler).skips,
        )

    async def process_page(self, page: PageItem, context: PageContext) -> None:
        lease = context.lease
        if not lease.is_active:
            return
        if context.document is None:
            patch = {name: page[name] for name in _FIELDS_AFTER_304}
            if page.get("outage_since"):
                patch["outage_since"] = None
            self._writer.add_write(WriteOperation("patch", PAGES, patch), PAGE_SIZE)
            times = dict.fromkeys(("last_seen", "checked_at"), page["fetched_at"])
            for finding in context.confirmed_findings:
                self._writer.add_write(WriteOperation("patch", FINDINGS, {"id": finding["id"], **times}))
            lease.stats.append("unchanged")
        else:
            page.update(_describe_change(page, context.previous_record), read_crawl=page["crawl"])
            record = {**page, "address": lease.url.href} if page["url"] != lease.url.href else {**page}
            # `campus export` includes these fields. `address` is unmasked, so it is never one of them.
            if custom_fields := context.custom_fields - {"address"}:
                record["custom_fields"] = sorted(custom_fields)
            size = PAGE_SIZE + page["length"] + LINK_SIZE * len(page.get("links") or ())
            self._writer.add_write(WriteOperation("put", PAGES, record), size)
        conditions = {
            "duplicates": page["duplicate_of"],
            "unread": page["unread"],
            "flagged": context.detections or context.confirmed_findings,
        }
        previous = context.previous_record
        if lease.task.periodic_id and previous and previous["crawl"] == page["crawl"]:
            # The crawl's statistics already have this page, unless its finding is new.
            conditions = {"flagged": context.detections and not previous.get("flagged")}
        lease.stats += [name for name, condition in conditions.items() if condition]
        lease.stats += ["pages", f"status:{page['status']}", f"worker:{self._frontier.worker_name}"]
        if page["unread"] in LIMIT_REASONS and not page["length"]:
            self._skips.record_skip(
                lease.url, lease.task, SkipReason(page["unread"], "it exceeds a limit on reading")
            )
        if context.comparison_id:
            # The comparison reads the stored page.
            task = ComparisonTask(lease.url.href, lease.task.depth)
            task_id = context.comparison_id + self._get_comparison_period(page, context)
            self._writer.call_after_commit(partial(self._frontier.enqueue_task, task, task_id, -task.depth))
        self._leases.complete_lease(lease, Ack())

    def _get_comparison_period(self, page: PageItem, context: PageContext) -> str:
        """Return a suffix by which a watch repeats the comparison of a seed, or of a finding it may close."""
        task = context.lease.task
        if not task.periodic_id or (
            task.depth and (context.detections or context.confirmed_findings or not page["flagged"])
        ):
            return ""
        period = MAX_FINDING_FACTOR * self._settings.config["CAMPUS_WATCH_INTERVAL"]
        return f" {self._frontier.now / 1000 // period:.0f}"


def _describe_change(page: Record, previous: Record | None) -> Record:
    """Return the fields that say when the page was first seen, and how it has changed."""
    now, status = page["fetched_at"], page["status"]
    if previous is None:
        first = {"first_seen": now, "first_crawl": page["crawl"]}
        return {**first, "change": "new", "changed_at": now, "history": [(now, status, "new")]}
    kept = {name: previous[name] for name in ("first_seen", "first_crawl", "changed_at", "history")}
    compared_fields = ("status", "fingerprint", "redirect") if status < 400 else ("status",)
    if all(page[name] == previous[name] for name in compared_fields):
        return {**kept, "change": previous["change"] if previous["crawl"] == page["crawl"] else "same"}
    change = "gone" if status in _GONE_STATUSES and previous["status"] not in _GONE_STATUSES else "changed"
    history = [*previous["history"], (now, status, change)][-MAX_HISTORY_LENGTH:]
    return {**kept, "change": change, "changed_at": now, "history": history}
