"""When each page is checked. It does no I/O and reads no clock. Times are seconds since the epoch.

Every period is a multiple of `interval`, which is five minutes by default.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

#: Multiples of the interval: a day and a week at the default.
DAY_FACTOR, WEEK_FACTOR = 288, 2016
WEEK_SECONDS = 7 * 86400.0
#: A source with this many intervals between its new URLs is checked in every interval.
ACTIVE_GAP_FACTOR = 48
#: The longest periods of a source, of a home page, and of a source that is only beginning to back off.
MAX_SOURCE_FACTOR, MAX_HOME_FACTOR, INITIAL_BACKOFF_FACTOR = 8, 4, 3
MAX_FINDING_FACTOR, MAX_FINDING_SECONDS = 6, 1800.0
#: The shortest default sweep period, which applies to the smallest hosts.
MIN_SWEEP_FACTOR = 30
#: A pass of the sweep takes this share of its period, which leaves time for pauses and closed windows.
SWEEP_PASS_SHARE = 0.8
#: The share of a host's requests that checks may take. The rest remains for URLs that were never fetched.
CHECK_SHARE = 2 / 3
MAX_YIELDS, MAX_NEW_PAGES = 8, 500

#: `section` may be a list that is still empty. `learned` has shown new URLs, although the graph had no hint.
SourceKind: TypeAlias = Literal["home", "list", "section", "sitemap", "learned"]
CheckReason: TypeAlias = Literal["source", "finding", "new", "retry", "sweep"]


@dataclass(slots=True)
class Source:
    """A page or sitemap through which new URLs appear. The field names are stored as JSON keys."""

    kind: SourceKind
    watched_since: float
    #: The times of its latest changes that gave a new URL, in ascending order.
    yield_times: list[float] = field(default_factory=list)
    #: For a learned source, the id of the latest URL that it gave.
    evidence_id: str = ""

    def record_yield(self, time: float) -> None:
        self.yield_times = sorted({*self.yield_times, time})[-MAX_YIELDS:]


@dataclass(slots=True)
class HostSchedule:
    """What the watch has learned about one host, by URL id. The field names are stored as JSON keys."""

    sources: dict[str, Source] = field(default_factory=dict)
    #: When each recently published page was found.
    new_pages: dict[str, float] = field(default_factory=dict)
    #: When each page's latest open finding was opened.
    findings: dict[str, float] = field(default_factory=dict)
    page_count: int = 0
    planned_at: float = 0.0
    #: The sweep continues with the pages that were fetched after this time.
    sweep_cursor: float = 0.0
    sweep_started_at: float = 0.0
    #: The number of pages that the sweep may fetch now.
    sweep_credit: float = 0.0


class Check(NamedTuple):
    """A planned request."""

    due_at: float
    url_id: str
    reason: CheckReason


class WatchPolicy:
    """Compute check times. A `sweep_interval` of 0 selects a period by the size of the host."""

    def __init__(self, interval: float, sweep_interval: float = 0.0) -> None:
        self.interval, self._sweep_interval = interval, sweep_interval

    def get_source_period(self, source: Source, checked_at: float) -> float:
        """Return a period that grows with the square root of the gap between new URLs.

        For a given number of requests, that minimizes the mean time to detection.
        """
        times = source.yield_times
        if times:
            # Posts come in bursts, so a recent one outweighs the mean gap.
            gap = min((checked_at - times[0]) / len(times), 4 * (checked_at - times[-1]))
            factor = 1.0
        else:
            gap = checked_at - source.watched_since
            factor = math.inf if source.kind == "section" else math.sqrt(max(0, gap) / self.interval / 2)
        factor = max(
            1, min(factor, INITIAL_BACKOFF_FACTOR), math.sqrt(max(0, gap) / self.interval / ACTIVE_GAP_FACTOR)
        )
        return self.interval * min(factor, MAX_HOME_FACTOR if source.kind == "home" else MAX_SOURCE_FACTOR)

    def get_decayed_period(self, age: float, limit: float = math.inf) -> float:
        """Return half of `age`, so that the delay of a detection stays in proportion to the page's age."""
        return max(self.interval, min(age / 2, limit))

    def get_retry_period(self, failing_seconds: float, *, is_seed: bool) -> float:
        factor = MAX_SOURCE_FACTOR if is_seed else DAY_FACTOR
        return self.get_decayed_period(failing_seconds, factor * self.interval)

    def get_sweep_period(self, page_count: float) -> float:
        """By default, a small host is swept at about one page per interval, and a large one weekly."""
        factor = min(max(page_count, MIN_SWEEP_FACTOR), WEEK_FACTOR)
        return max(self.interval, self._sweep_interval or min(factor * self.interval, WEEK_SECONDS))

    def get_generation_period(self) -> float:
        """Return the age at which a watch's crawl is replaced: one sweep of the largest host."""
        return max(self.get_sweep_period(math.inf), DAY_FACTOR * self.interval)

    def get_next_check(self, schedule: HostSchedule, url_id: str, checked_at: float) -> Check:
        """Return the earliest check that any role of `url_id` requires. The sweep's time is a deadline."""
        periods: list[tuple[float, CheckReason]] = []
        if source := schedule.sources.get(url_id):
            periods.append((self.get_source_period(source, checked_at), "source"))
        if (opened_at := schedule.findings.get(url_id)) is not None:
            limit = min(MAX_FINDING_FACTOR * self.interval, MAX_FINDING_SECONDS)
            periods.append((self.get_decayed_period(checked_at - opened_at, limit), "finding"))
        if (found_at := schedule.new_pages.get(url_id)) is not None:
            periods.append((self.get_decayed_period(checked_at - found_at), "new"))
        periods.append((self.get_sweep_period(schedule.page_count), "sweep"))
        period, reason = min(periods, key=lambda pair: pair[0])
        return Check(checked_at + period, url_id, reason)

    def record_discovery(
        self, schedule: HostSchedule, source_id: str, url_id: str, absent_at: float, *, may_promote: bool
    ) -> None:
        """Credit `source_id`, which lacked `url_id` at `absent_at`. Repeating a call changes nothing."""
        if source_id not in schedule.sources and source_id not in schedule.new_pages and may_promote:
            schedule.sources[source_id] = Source("learned", absent_at, evidence_id=url_id)
        if source := schedule.sources.get(source_id):
            source.record_yield(absent_at)

    def expire_pages(self, schedule: HostSchedule, now: float) -> None:
        """Leave to the sweep the pages that are no longer new, and learned sources that gave nothing more."""
        max_age = 2 * self.get_sweep_period(schedule.page_count)
        recent = sorted(schedule.new_pages.items(), key=lambda item: item[1])[-MAX_NEW_PAGES:]
        schedule.new_pages = {url_id: found_at for url_id, found_at in recent if now - found_at < max_age}
        schedule.sources = {
            url_id: source
            for url_id, source in schedule.sources.items()
            if source.kind != "learned"
            or now - source.yield_times[-1] < len(source.yield_times) * WEEK_FACTOR * self.interval
        }

    def plan_round(
        self,
        schedule: HostSchedule,
        now: float,
        request_seconds: float,
        checked_times: Mapping[str, float],
        retries: Iterable[Check],
        stalest_pages: Iterable[tuple[float, str]],
    ) -> list[Check]:
        """Return the checks of the next interval, for a host that takes one request per `request_seconds`.

        `checked_times` has the last attempt of each watched URL. `stalest_pages` yields the fetch time and id
        of the pages after `schedule.sweep_cursor`, oldest first. Sources are never limited. The other reasons
        share the remaining capacity, and each gets at least one check, so that none is starved.
        """
        watched = (self.get_next_check(schedule, url_id, time) for url_id, time in checked_times.items())
        due = sorted(check for check in (*watched, *retries) if check.due_at < now + self.interval)
        checks = [check for check in due if check.reason == "source"]
        capacity = CHECK_SHARE * self.interval / request_seconds
        for reason, share in ("finding", 1 / 2), ("new", 1 / 2), ("retry", 1 / 2):
            limit = max(1, int(share * (capacity - len(checks))))
            checks += [check for check in due if check.reason == reason][:limit]
        swept = list(self._iter_sweep(schedule, now, max(1, int(capacity - len(checks))), stalest_pages))
        schedule.planned_at = now
        return checks + [
            Check(now + self.interval * index / len(swept), url_id, "sweep")
            for index, url_id in enumerate(swept)
        ]

    def get_round_period(self, check_count: int, request_seconds: float) -> float:
        """Return the time until the next round, which exceeds the interval if the host is too slow for it."""
        return max(self.interval, check_count * request_seconds / CHECK_SHARE)

    def _iter_sweep(
        self, schedule: HostSchedule, now: float, limit: int, stalest_pages: Iterable[tuple[float, str]]
    ) -> Iterator[str]:
        """Yield pages at an even rate, and overdue ones at up to `limit` per round."""
        period = self.get_sweep_period(schedule.page_count)
        elapsed = now - schedule.planned_at if schedule.planned_at else 0
        credit = schedule.sweep_credit + elapsed * schedule.page_count / (SWEEP_PASS_SHARE * period)
        schedule.sweep_credit = min(credit, schedule.page_count)
        for count, (fetched_at, url_id) in enumerate(stalest_pages if credit > 0 else ()):
            age = now - fetched_at
            if age < max(self.interval, period * (1 - SWEEP_PASS_SHARE) / 2):
                schedule.sweep_credit = min(schedule.sweep_credit, 1)
                break
            # The cursor cannot separate pages with the same time.
            if fetched_at > schedule.sweep_cursor and (
                count >= limit or (schedule.sweep_credit < 1 and age < period - self.interval)
            ):
                break
            schedule.sweep_cursor, schedule.sweep_credit = fetched_at, max(0, schedule.sweep_credit - 1)
            yield url_id
        if now - schedule.sweep_started_at >= period:
            # A page that could not be fetched has stayed behind the cursor.
            schedule.sweep_cursor, schedule.sweep_started_at = 0, now
