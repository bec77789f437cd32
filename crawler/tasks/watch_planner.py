"""Plans one round of a host's checks from the store. Every method blocks."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

from scrapy import Request

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.control import build_recheck_task
from campuscrawl.config import Config
from campuscrawl.crawl.policy import CrawlPolicy
from campuscrawl.frontier.tasks import RequestTask, build_record_task, get_record_url
from campuscrawl.store import Record, ValueRange, WriteOperation
from campuscrawl.store.skips import is_superseded
from campuscrawl.store.tables import FINDINGS, META, PAGES, SKIPPED
from campuscrawl.tasks.retirement import PAGE_FIELDS, is_retired
from campuscrawl.tasks.watch_checks import CHECK_PRIORITIES, TEMPORARY_SKIP_REASONS, build_check_request
from campuscrawl.timestamps import format_timestamp, parse_timestamp
from campuscrawl.urls import parse_url
from campuscrawl.watch import sources
from campuscrawl.watch.policy import Check, Source, WatchPolicy
from campuscrawl.watch.state import get_intervals, get_sitemap_kind, load_host_state
from campuscrawl.watch.status import MAX_DETECTION_SAMPLES, get_attempt_time

#: The other sitemaps of a host are read when their index reports a change, and once in each crawl.
MAX_WATCHED_SITEMAPS = 20
#: Older low-severity findings are left to the sweep, since a footer's phone number can flag every page.
MAX_LOW_FINDINGS = 20
#: The link graph is read again when the host has doubled, or after an interval for each this many pages.
PAGES_PER_LEARNING_INTERVAL = 100
#: A page may be committed this many seconds, or two intervals, after the time in its record.
MIN_COMMIT_DELAY = 30


class RoundPlanner:
    """Update the host's `state` from the records written since its last round, and select the next checks."""

    def __init__(
        self, workspace: WorkspaceContext, crawl_policy: CrawlPolicy, config: Config, host: str, now: float
    ) -> None:
        self._workspace, self._store, self._crawl_policy = workspace, workspace.store, crawl_policy
        self._config, self._host, self._now = config, host, now
        self.state = load_host_state(self._store, host)
        self.state.intervals = get_intervals(config)
        self.policy = WatchPolicy(*self.state.intervals)
        #: The record of each URL that may be checked in this round, by its id.
        self._records: dict[str, Record] = {}

    def plan_requests(self, request_seconds: float, exhausted_traps: list[str]) -> list[Request]:
        state = self.state
        state.page_count = sum(self._store.count_records(PAGES, "host", {"host": self._host}).values())
        self._learn_sources()
        self._add_sitemaps()
        self._read_changes()
        self._read_findings()
        self.policy.expire_pages(state, self._now)
        checked_times = self._load_watched_records()
        state.stalest_at = next(
            (time for time, page in self._iter_stalest(0, exhausted_traps) if self._is_allowed(page)), 0
        )
        checks = self.policy.plan_round(
            state,
            self._now,
            request_seconds,
            checked_times,
            self._list_retries(),
            self._iter_sweep_pages(exhausted_traps),
        )
        return list(map(self._build_request, checks))

    def _learn_sources(self) -> None:
        state, crawl_number = self.state, self._crawl_policy.crawl_number
        delay = self.policy.interval * state.page_count / PAGES_PER_LEARNING_INTERVAL
        is_due = state.page_count >= 2 * state.learned_page_count or self._now - state.learned_at >= delay
        if state.learned_crawl == crawl_number and (
            state.page_count == state.learned_page_count or not is_due
        ):
            return
        kinds = sources.find_sources(
            lambda: self._store.scan_records(PAGES, {"host": self._host}, sources.GRAPH_FIELDS),
            self._crawl_policy.url_filter.scope.starts,
        )
        old = state.sources
        state.sources = {
            url_id: source if source.kind == "sitemap" else replace(source, kind="learned")
            for url_id, source in old.items()
            if source.kind == "sitemap" or source.yield_times
        }
        for url_id, kind in kinds.items():
            state.sources[url_id] = replace(old.get(url_id) or Source(kind, self._now), kind=kind)
        state.learned_crawl, state.learned_at, state.learned_page_count = (
            crawl_number,
            self._now,
            state.page_count,
        )

    def _add_sitemaps(self) -> None:
        records = self._store.scan_records(META, {"kind": get_sitemap_kind(self._host)})
        for record in sorted(records, key=lambda record: record["modified_at"])[-MAX_WATCHED_SITEMAPS:]:
            self._records[record["url_id"]] = record
            self.state.sources.setdefault(record["url_id"], Source("sitemap", self._now))

    def _read_changes(self) -> None:
        """Credit the source of each new page. The rounds' windows overlap, so every step is idempotent."""
        state = self.state
        start = (state.planned_at or self._now) - max(MIN_COMMIT_DELAY, 2 * self.policy.interval)
        where = {"host": self._host, "changed_at": ValueRange(format_timestamp(start))}
        fields = ["url", "status", "format", "source", "duplicate", "discovery"]
        changed_ids, discovered = [], []
        for page in self._store.scan_records(PAGES, where, fields):
            changed_ids.append(page["id"])
            if page.get("discovery") and page.get("source") != "script":
                discovered.append(page)
        source_ids = list({page["discovery"]["source_id"] for page in discovered})
        referrers = self._store.get(PAGES, source_ids, ["url"]) if source_ids else {}
        for page in discovered:
            self._record_discovery(page, referrers.get(page["discovery"]["source_id"]))
        latest = sorted(state.detections.items(), key=lambda item: item[1])[-MAX_DETECTION_SAMPLES:]
        state.detections = dict(latest)
        self._drop_redundant_sources(changed_ids)

    def _record_discovery(self, page: Record, referrer: Record | None) -> None:
        discovery, url, referrer_url = (
            page["discovery"],
            parse_url(page["url"]),
            referrer and parse_url(referrer["url"]),
        )
        found_at, absent_at = parse_timestamp(discovery["found_at"]), parse_timestamp(discovery["absent_at"])
        is_article = page["format"] == "html" and page["status"] == 200
        # A link is often published before its target.
        if page["status"] >= 400 or (is_article and url and not sources.is_wiki_view(url)):
            self.state.new_pages[page["id"]] = found_at
        if page["status"] >= 400 or page["duplicate"] == "exact":
            return
        self.state.detections[page["id"]] = [found_at, found_at - absent_at]
        may_promote = bool(
            referrer_url
            and referrer_url.host == self._host
            and not sources.is_later_page(referrer_url)
            and not sources.is_wiki_view(referrer_url)
            and discovery["hop_count"] == 1
        )
        self.policy.record_discovery(
            self.state, discovery["source_id"], page["id"], absent_at, may_promote=may_promote
        )

    def _drop_redundant_sources(self, changed_ids: list[str]) -> None:
        """Drop a learned source whose new URL another source also has, as happens with a sidebar."""
        watched = self.state.sources
        learned = {url_id: source for url_id, source in watched.items() if source.kind == "learned"}
        ids = [url_id for url_id in changed_ids if url_id in watched and url_id not in learned]
        for page in self._store.get(PAGES, ids, ["links"]).values() if learned and ids else ():
            link_ids = {url.id for link in page.get("links") or () if (url := parse_url(link[0]))}
            for url_id, source in learned.items():
                if source.evidence_id in link_ids:
                    watched[page["id"]].record_yield(source.yield_times[-1])
                    watched.pop(url_id, None)

    def _read_findings(self) -> None:
        where = {"host": self._host, "state": "open"}
        opened_times = self.state.findings = {}
        findings = list(self._store.scan_records(FINDINGS, where, ["page", "severity", "news_at"]))
        low = sorted((each for each in findings if each["severity"] == "low"), key=itemgetter("news_at"))
        for finding in [each for each in findings if each["severity"] != "low"] + low[-MAX_LOW_FINDINGS:]:
            opened_at = parse_timestamp(finding["news_at"])
            opened_times[finding["page"]] = max(opened_at, opened_times.get(finding["page"], 0))

    def _load_watched_records(self) -> dict[str, float]:
        """Return the time of each watched URL's last attempt, and forget the URLs that have no record."""
        roles = self.state.sources, self.state.new_pages, self.state.findings
        ids = list({url_id for role in roles for url_id in role})
        self._records.update(self._store.get(PAGES, ids, PAGE_FIELDS))
        skips = self._store.get(SKIPPED, ids, ["at"])
        for role in roles:
            for url_id in role.keys() - self._records.keys():
                del role[url_id]
        return {
            url_id: get_attempt_time(record, skips.get(url_id)) for url_id, record in self._records.items()
        }

    def _list_retries(self) -> list[Check]:
        """Return a check for each URL whose last request failed, and delete the failures that are over."""
        skips = list(
            self._store.scan_records(SKIPPED, {"host": self._host, "reason": TEMPORARY_SKIP_REASONS})
        )
        pages = (
            self._store.get(PAGES, [skip["id"] for skip in skips], [*PAGE_FIELDS, "crawl"]) if skips else {}
        )
        checks, deletions = [], []
        for skip in skips:
            url_id, attempted_at = skip["id"], parse_timestamp(skip["at"])
            if is_superseded(skip, pages.get(url_id)):
                deletions.append(WriteOperation("delete", SKIPPED, {"id": url_id}))
            elif url_id not in self._records:
                failed_at = skip.get("failed_at") or skip["at"]
                self._records[url_id] = {**pages.get(url_id, skip), "failed_at": failed_at}
                period = self.policy.get_retry_period(
                    attempted_at - parse_timestamp(failed_at), is_seed=not skip["depth"]
                )
                checks.append(Check(attempted_at + period, url_id, "retry"))
        if deletions:
            self._store.write(deletions)
        return checks

    def _iter_stalest(self, after: float, exhausted_traps: list[str]) -> Iterator[tuple[float, Record]]:
        """Yield the pages that are not retired and were fetched after `after`, oldest first."""
        where = {"host": self._host, "fetched_at": ValueRange(format_timestamp(after))}
        for page in self._store.scan_records(PAGES, where, PAGE_FIELDS, order="fetched_at"):
            fetched_at = parse_timestamp(page["fetched_at"])
            if fetched_at > after and not is_retired(
                page, exhausted_traps, self._now, self._config["CAMPUS_RETIRE_DAYS"]
            ):
                yield fetched_at, page

    def _iter_sweep_pages(self, exhausted_traps: list[str]) -> Iterator[tuple[float, str]]:
        for fetched_at, page in self._iter_stalest(self.state.sweep_cursor, exhausted_traps):
            self._records.setdefault(page["id"], page)
            yield fetched_at, page["id"]

    def _is_allowed(self, page: Record) -> bool:
        url = parse_url(get_record_url(page))
        return bool(url and not self._crawl_policy.get_skip_reason(url, build_record_task(page)))

    def _build_request(self, check: Check) -> Request:
        record = self._records[check.url_id]
        task: RequestTask = build_record_task(record)
        if record.get("cookies") == "needs":
            task = replace(build_recheck_task(self._workspace, check.url_id), is_recheck=False)
        task.not_before, task.failed_at = int(check.due_at * 1000), record.get("failed_at", "")
        return build_check_request(task, check.url_id, CHECK_PRIORITIES[check.reason])
