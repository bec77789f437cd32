"""Queues the URLs that earlier crawls stored or skipped, whether or not a link still leads to them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from itertools import islice

from scrapy.crawler import Crawler

from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine import scrapy_compat
from campuscrawl.engine.active_lease import Ack, ActiveLease, Defer, Outcome
from campuscrawl.engine.host_metadata import ADDRESSES_KEY
from campuscrawl.engine.robots_tasks import enqueue_robots_task
from campuscrawl.engine.serialization import build_request
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import PageTask, RequestTask, RevisitTask, build_record_task, get_record_url
from campuscrawl.store import Record, ValueRange
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.tasks import retirement
from campuscrawl.timestamps import parse_timestamp
from campuscrawl.urls import NormalizedUrl, parse_url

#: Below a host's sitemaps and seeds, which tell what has changed.
REVISIT_PRIORITY = -10_000
SECOND_PASS_DELAY = 1.0
SCAN_BATCH_SIZE = 1000
#: Skip reasons that an edit of the lists or settings can lift.
_LIST_SKIP_REASONS = ["out_of_scope", "blacklisted", "depth_limit", "trap", "nofollow"]
#: Skip reasons that no rule can lift, and that last until the page with the link is read again.
_PERMANENT_SKIP_REASONS = {"media", "action", "bad_sitemap", "replaced"}


class RevisitHandler:
    """The handler of `RevisitTask`. The URLs that it schedules pass `ScopeMiddleware` like any link."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._crawler, self._settings, self._frontier = crawler, engine.settings, engine.frontier
        self._leases, self._run_blocking = engine.leases, engine.supervisor.run_blocking
        self._workspace, self._policy, self._writer = services.workspace, services.policy, services.writer
        self._seen_urls = services.seen_urls

    async def run_task(self, lease: ActiveLease[RevisitTask]) -> Outcome:
        """Attachments that need their article's cookie wait for a second pass, after the articles."""
        if self._needs_robots(lease):
            enqueue_robots_task(self._frontier, lease)
            return Defer()
        self._leases.release_unused_slot(lease)
        host = lease.url.host
        if lease.task.is_second_pass:
            await asyncio.sleep(SECOND_PASS_DELAY)
            await self._schedule_pages(host)
        elif await self._schedule_pages(host, is_first_pass=True):
            self._frontier.enqueue_task(
                RevisitTask(lease.task.url, is_second_pass=True), f"late {host}", REVISIT_PRIORITY
            )
        asyncio.get_running_loop().call_soon(self._writer.request_flush)
        return Ack()

    async def schedule_stored_hosts(self) -> None:
        """Queue a `RevisitTask` for each stored host."""
        store = self._workspace.store
        for host in sorted(await self._run_blocking(lambda: store.count_records(PAGES, "host"))):
            if url := await self._run_blocking(partial(self._find_allowed_url, host)):
                self._frontier.enqueue_task(RevisitTask(url.href), f"revisit {host}", REVISIT_PRIORITY)
            else:
                await self._schedule_pages(host)

    async def schedule_earlier_skips(self) -> None:
        """Queue the URLs that earlier crawls failed to fetch."""
        store = self._workspace.store
        reasons = (await self._run_blocking(lambda: store.count_records(SKIPPED, "reason"))).keys()
        where = {
            "reason": sorted(reasons - _PERMANENT_SKIP_REASONS),
            "crawl": ValueRange(stop=self._policy.crawl_number),
        }
        await self._schedule_skipped(where)

    async def schedule_admitted_urls(self) -> None:
        """Queue the seeds, and the skipped URLs that the changed lists now allow."""
        self._seen_urls.clear_cache()
        for url in self._policy.seed_urls:
            self._schedule_task(url, PageTask(url.href), 0)
        await self._schedule_skipped({"reason": _LIST_SKIP_REASONS})

    def _needs_robots(self, lease: ActiveLease[RevisitTask]) -> bool:
        """Return whether the host's sitemaps and articles, which go first, still wait for robots.txt."""
        metadata, url_filter = lease.host_metadata, self._policy.url_filter
        is_local = (
            metadata.get_entry(ADDRESSES_KEY).get("local")
            and lease.url.host not in url_filter.scope.named_hosts
        )
        is_skipped = (
            is_local or url_filter.get_skip_reason(lease.url) or metadata.get_block_reason(self._frontier.now)
        )
        return not is_skipped and metadata.get_entry(lease.url.origin).keys().isdisjoint(("rules", "refusal"))

    def _find_allowed_url(self, host: str) -> NormalizedUrl | None:
        pages = self._workspace.store.scan_records(PAGES, {"host": host}, ["url", "address"])
        urls = filter(None, (parse_url(get_record_url(page)) for page in pages))
        return next((url for url in urls if not self._policy.url_filter.get_skip_reason(url)), None)

    async def _schedule_skipped(self, where: Record) -> None:
        async for skip in self._scan_records(lambda: self._workspace.store.scan_records(SKIPPED, where)):
            url, task = parse_url(get_record_url(skip)), build_record_task(skip)
            # A URL that has a page is revisited, or retired, with the other pages of its host.
            if url is None or skip.get("has_page") or self._policy.get_skip_reason(url, task):
                continue
            if skip["reason"] == "nofollow" and not self._policy.url_filter.is_audited(url):
                continue
            if skip["reason"] != "trap" or self._policy.url_filter.exempt.get(url):
                self._schedule_task(url, task, -task.depth)

    async def _schedule_pages(self, host: str, *, is_first_pass: bool = False) -> bool:
        """Queue the stored pages of `host`. Return whether any was left for a second pass."""
        store, now, has_remaining = self._workspace.store, self._frontier.now / 1000, False
        traps, days = (
            set(self._frontier.crawl_metadata["spent_spaces"]),
            self._settings.config["CAMPUS_RETIRE_DAYS"],
        )
        connecting_urls = await self._run_blocking(
            partial(retirement.find_connecting_urls, store, host, traps)
        )
        where = {"host": host, "crawl": ValueRange(stop=self._policy.crawl_number)}
        async for page in self._scan_records(
            lambda: store.scan_records(PAGES, where, retirement.PAGE_FIELDS)
        ):
            url = parse_url(get_record_url(page))
            if is_first_pass and page.get("cookies") == "needs":
                has_remaining = True
            elif url and (
                page["url"] in connecting_urls or not retirement.is_retired(page, traps, now, days)
            ):
                self._schedule_task(url, build_record_task(page), _compute_priority(page, now))
        return has_remaining

    def _schedule_task(self, url: NormalizedUrl, task: RequestTask, priority: int) -> None:
        if url.id not in self._seen_urls:
            scrapy_compat.schedule_request(self._crawler, build_request(task, url.id, priority))

    async def _scan_records(self, start_scan: Callable[[], Iterator[Record]]) -> AsyncIterator[Record]:
        """Yield records in step with the frontier, so that memory stays flat. An outage restarts the scan."""
        records: Iterator[Record] | None = None

        def read_batch() -> list[Record]:
            nonlocal records
            current, records = records or start_scan(), None
            batch, records = list(islice(current, SCAN_BATCH_SIZE)), current
            return batch

        while batch := await self._run_blocking(read_batch):
            for record in batch:
                yield record
            await self._frontier.wait_for_sync()
            if self._writer.is_full():
                await self._writer.flush_writes()


def _compute_priority(page: Record, now: float) -> int:
    """Rank pages with findings first, then by whether their `revisit-after` has passed."""
    if page["flagged"]:
        return 2
    if interval := page.get("revisit_after"):
        return 1 if parse_timestamp(page["fetched_at"]) + interval <= now else -100
    return -int(page["depth"])
