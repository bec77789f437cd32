"""Accounts for every URL that gives no page, with the reason."""

from collections import Counter
from dataclasses import replace
from typing import Any

from campuscrawl.crawl.items import PageContextRegistry
from campuscrawl.crawl.policy import CrawlPolicy
from campuscrawl.crawl.writer import StoreWriter
from campuscrawl.engine.active_lease import Ack, ActiveLease, Outcome, Skip
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.frontier.tasks import ComparisonTask, PageTask, RequestTask, SitemapTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.store import WriteOperation
from campuscrawl.store.skips import LINK_SKIP_REASONS
from campuscrawl.store.tables import SKIPPED
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import NormalizedUrl, parse_url

MAX_TRAP_EXAMPLES = 3


class SkipRecorder:
    """Write skipped URLs to the store, and count them in the crawl's statistics."""

    def __init__(
        self,
        frontier: FrontierClient,
        writer: StoreWriter,
        policy: CrawlPolicy,
        contexts: PageContextRegistry,
    ) -> None:
        self._frontier, self._writer, self._policy, self._contexts = frontier, writer, policy, contexts
        self._example_counts: Counter[str] = Counter()

    def choose_outcome(self, lease: ActiveLease[Any]) -> Outcome:
        """Record why the finished request of `lease` gave no page, and return the lease's outcome."""
        task, reason, context = lease.task, lease.skip_reason, self._contexts.get_context(lease)
        if reason is None:
            if not context.expects_page:
                return Ack()
            reason = SkipReason("replaced", "a downloader middleware replaced its request")
            reason = reason if lease.is_replaced else SkipReason("error", "no pipeline stored it")
        if not isinstance(task, ComparisonTask) and not (isinstance(task, SitemapTask) and task.is_guessed):
            self.record_skip(lease.url, task, reason, has_page=context.previous_record is not None)
        fallback_task = None
        is_suspected_trap = reason.reason == "trap" and isinstance(task, PageTask) and task.suspicion
        if is_suspected_trap and not self._policy.get_skip_reason(lease.url, task):
            fallback_task = replace(task, suspicion=None)
        return Skip(reason, reason.reason in LINK_SKIP_REASONS, fallback_task)

    def record_skip(
        self, url: NormalizedUrl, task: RequestTask, reason: SkipReason, *, has_page: bool = False
    ) -> None:
        """`has_page` says that the store keeps a page for `url` from an earlier request."""
        masked_url, masked_referrer = self._policy.mask_task_urls(task)
        referrer = parse_url(task.referrer) if task.referrer else None
        record = {
            "id": url.id,
            "url": masked_url,
            "host": self._policy.mask_host(url),
            "reason": reason.reason,
            "detail": reason.detail and self._policy.scanner.mask_text(reason.detail),
            "referrer": masked_referrer,
            "referrer_id": referrer.id if referrer else None,
            "depth": task.depth,
            "crawl": self._policy.crawl_number,
            "at": format_timestamp(self._frontier.now / 1000),
        }
        optional_fields = {
            "address": masked_url != url.href and url.href,
            "sitemap": isinstance(task, SitemapTask),
            "has_page": has_page,
            "failed_at": task.failed_at,
            "pattern": reason.pattern and self.record_trap(url, masked_url, reason),
        }
        record.update({name: value for name, value in optional_fields.items() if value})
        self._writer.add_write(WriteOperation("put", SKIPPED, record))
        self._frontier.increment_stat_once(f"skipped:{reason.reason}", f"{reason.reason} {url.id}")

    def record_trap(self, url: NormalizedUrl, masked_url: str, reason: SkipReason) -> str:
        """Count `url` under the trap of `reason`, and return that trap's masked pattern."""
        pattern = self._policy.mask_url(f"http://{reason.pattern}").removeprefix("http://")
        self._frontier.increment_stat_once(f"trap\t{pattern}\t{reason.detail}", f"trapped {url.id}")
        if self._example_counts[pattern] < MAX_TRAP_EXAMPLES:
            self._example_counts[pattern] += 1
            self._frontier.increment_stat_once(f"example\t{pattern}\t{masked_url[:300]}", f"example {url.id}")
        return pattern
