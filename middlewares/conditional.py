"""Loads each page's stored record, and makes the request conditional where a 304 would lose nothing."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler

from campuscrawl.crawl.items import PageContext
from campuscrawl.crawl.record_ids import load_previous_records, resolve_record_urls
from campuscrawl.crawl.services import get_crawl_services, is_page_request
from campuscrawl.engine.active_lease import ActiveLease
from campuscrawl.engine.robots_rules import is_disallowed
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import ComparisonTask, PageTask, SitemapTask
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.middlewares.link_audit import LinkAudit
from campuscrawl.middlewares.traps.budgets import list_patterns
from campuscrawl.reading.document import LIMIT_REASONS
from campuscrawl.reading.ocr import is_ocr_installed
from campuscrawl.store import Record
from campuscrawl.store.tables import FINDINGS

_FINDING_FIELDS = ("page", "kind", "state", "unconfirmed", "last_seen", "closed_at")


class ConditionalRequestMiddleware(CrawlerComponent):
    """Set the context's `previous_record` and `may_reuse_record`, and the request's validators."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._crawler, self._settings, self._supervisor = crawler, engine.settings, engine.supervisor
        self._frontier, self._leases = engine.frontier, engine.leases
        self._workspace, self._policy, self._contexts = services.workspace, services.policy, services.contexts
        self._seen_urls = services.seen_urls
        self._uses_http_cache = crawler.settings.getbool("HTTPCACHE_ENABLED")
        #: A feed or a user's pipeline expects the text of each 200 response.
        self._has_item_consumers = bool(
            crawler.settings.getdict("FEEDS") or any(crawler.settings.getdict("ITEM_PIPELINES").values())
        )
        #: The contexts that wait for the next lookup, and the event that it sets.
        self._pending: tuple[list[PageContext], asyncio.Event] | None = None

    def process_request(self, request: Request) -> Any:
        lease = self._leases.get_lease(request)
        task = lease.task
        is_page = isinstance(task, PageTask) and is_page_request(request, self._crawler.spider)
        if not is_page and not isinstance(task, SitemapTask | ComparisonTask):
            return None
        context = self._contexts.get_context(lease)
        context.expects_page = is_page
        needs_fresh_response = isinstance(task, ComparisonTask) or (
            is_page and (task.is_recheck or task.has_new_cookie)
        )
        if needs_fresh_response:
            request.meta["dont_cache"] = True
        if self._frontier.crawl_metadata["repeat"] or needs_fresh_response or task.periodic_id:
            return self._add_validators(request, context, needs_fresh_response or self._uses_http_cache)
        return None

    async def _add_validators(self, request: Request, context: PageContext, is_unconditional: bool) -> None:
        if self._pending is None:
            self._pending = [], asyncio.Event()
            self._supervisor.spawn_task(self._load_pending_records())
        contexts, is_loaded = self._pending
        contexts.append(context)
        await is_loaded.wait()
        record = context.previous_record
        if record and not is_unconditional and self._can_reuse_record(context.lease, record):
            context.may_reuse_record = not self._has_item_consumers and (
                not record.get("flagged") or _are_findings_current(context, record)
            )
            for header, field in ("If-None-Match", "etag"), ("If-Modified-Since", "last_modified"):
                # A leak that is restored from a backup comes back with its old validators.
                if (value := record.get(field)) and not record.get("flagged"):
                    request.headers[header] = value.encode("latin-1", "replace")

    async def _load_pending_records(self) -> None:
        """Look up all requests of one sync together."""
        await asyncio.sleep(0)
        assert self._pending is not None
        (contexts, is_loaded), self._pending = self._pending, None
        try:
            await self._supervisor.run_blocking(lambda: self._load_records(contexts))
        except BaseException:
            # Without its record, a page would be stored as new.
            for context in contexts:
                context.lease.is_interrupted = True
            raise
        finally:
            is_loaded.set()

    def _load_records(self, contexts: Sequence[PageContext]) -> None:
        store, leases = self._workspace.store, [context.lease for context in contexts]
        urls = resolve_record_urls(store, [lease.url for lease in leases])
        watched_ids = {
            url.id
            for url, lease in zip(urls, leases, strict=True)
            if not lease.task.depth or isinstance(lease.task, ComparisonTask)
        }
        records = load_previous_records(store, urls, watched_ids)
        traps, retire_days = (
            self._frontier.crawl_metadata["spent_spaces"],
            self._settings.config["CAMPUS_RETIRE_DAYS"],
        )
        self._link_audit.drop_unsafe_validators(
            records.values(), traps, self._frontier.now / 1000, retire_days
        )
        flagged_ids = [
            id for id, record in records.items() if record.get("flagged") and record.get("body_hash")
        ]
        findings = defaultdict(list)
        for finding in (
            store.scan_records(FINDINGS, {"page": flagged_ids}, _FINDING_FIELDS) if flagged_ids else ()
        ):
            findings[finding["page"]].append(finding)
        for context, url in zip(contexts, urls, strict=True):
            context.lease.url, context.previous_record = url, records.get(url.id)
            context.previous_findings = findings[url.id]

    @cached_property
    def _link_audit(self) -> LinkAudit:
        return LinkAudit(self._workspace.store, self._seen_urls.filter_unseen)

    def _can_reuse_record(self, lease: ActiveLease[Any], record: Record) -> bool:
        """A 304 or an unchanged body is not scanned, so the last scan must be complete and current."""
        metadata = self._frontier.crawl_metadata
        is_checked_again = lease.task.periodic_id and record["crawl"] == self._policy.crawl_number
        return (
            (record["crawl"] == metadata["last_finished"] or is_checked_again)
            and record.get("scanner") == self._policy.scanner_signature
            and record["status"] == 200
            # A new Disallow rule must remove the stored text, and a removed one must restore it.
            and not (
                self._policy.url_filter.is_audited(lease.url)
                and is_disallowed(lease) != bool(record.get("noindex"))
            )
            and record.get("unread") not in (*LIMIT_REASONS, "corrupt", "login", "captcha")
            and not (record.get("unread") == "image_only" and is_ocr_installed())
            # Scripts may load other content into an unchanged page.
            and record.get("rendered") is None
            and record.get("cookies") != "gives"
            # At a trap's edge, its links lead to retired pages, which may have gained content.
            and not (
                record.get("barren")
                and any(p.name in metadata["spent_spaces"] for p in list_patterns(lease.url))
            )
        )


def _are_findings_current(context: PageContext, record: Record) -> bool:
    """Return whether the response in `record` confirmed or closed each of the page's findings."""

    def is_current(finding: Record) -> bool:
        if finding["state"] == "fixed":
            return bool(finding["closed_at"] <= record["fetched_at"])
        # A defacement depends on the page's history, and not only on its body.
        is_confirmed = finding["state"] == "open" and not finding["unconfirmed"]
        return (
            is_confirmed and finding["kind"] != "defacement" and finding["last_seen"] == record["fetched_at"]
        )

    return bool(context.previous_findings) and all(map(is_current, context.previous_findings))
