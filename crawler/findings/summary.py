"""The summary report: a period's figures, with no URL, host or sample."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta, tzinfo
from itertools import accumulate
from statistics import median
from typing import NamedTuple

from campuscrawl.config import Config
from campuscrawl.findings.filters import FindingFilter
from campuscrawl.findings.grouping import Incident, group_incidents
from campuscrawl.findings.listing import FixDays, compute_due_time
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.findings.record import CLOSED_STATES, list_crawl_events
from campuscrawl.findings.report import select_coverage
from campuscrawl.findings.triage import FindingTriage
from campuscrawl.lists.owners import OwnerRegistry
from campuscrawl.store.filters import load_time_zone, parse_time_range
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.tables import FINDINGS
from campuscrawl.templating import create_template_environment
from campuscrawl.timestamps import format_timestamp, parse_timestamp

DEFAULT_PERIOD_DAYS = 30
#: The trend has one point for each day, or for as many days as keep it within this many points.
MAX_TREND_POINTS = 62

_OUTCOMES = ("fixed", "restricted", "accepted")
#: It sorts after every timestamp.
_NEVER = "~"


class Episode(NamedTuple):
    """A period during which an incident was open."""

    start: str
    stop: str
    #: The state that ended it, or `open`.
    outcome: str
    due_at: str
    #: The incident's `lead`.
    finding: Record


def build_summary(
    store: StoreBackend,
    config: Config,
    owners: OwnerRegistry,
    coverage: list[Record],
    filters: FindingFilter,
    dates: tuple[str, str],
) -> Record:
    """Return the figures of the incidents that match `filters`, for the inclusive range `dates`."""
    zone, fix_days = config["CAMPUS_TIME_ZONE"], config["CAMPUS_FIX_DAYS"]
    first, last = _resolve_dates(*dates, zone)
    start, stop = parse_time_range(first.isoformat(), last.isoformat(), zone)
    coverage = select_coverage(coverage, filters, owners)
    findings = filters.select_findings(FindingTriage(store, owners, fix_days).load_findings(), owners)
    stored = store.scan_records(FINDINGS, fields=["first_seen", "news_at", "closed_at", "state", "events"])
    events = {finding["id"]: list_crawl_events(finding) for finding in stored}
    episodes = [
        each for incident in group_incidents(findings) for each in _merge_episodes(incident, events, fix_days)
    ]
    end = min(stop, format_timestamp())

    def compute_breakdown(*names: str) -> list[Record]:
        groups = defaultdict(list)
        for episode in episodes:
            groups[tuple(episode.finding[name] for name in names)].append(episode)
        rows = [
            dict(zip(names, key, strict=True)) | figures
            for key, group in sorted(groups.items())
            if any((figures := _compute_figures(group, start, end)).values())
        ]
        return sorted(rows, key=lambda row: (-row["overdue"], -row["open"], -row["opened"]))

    reasons = Counter(gap["reason"] for row in coverage for gap in row["reasons"])
    return {
        "made_at": format_timestamp(),
        "filter": {name: value for name, value in vars(filters).items() if value and name != "site"},
        "from_date": first.isoformat(),
        "to_date": last.isoformat(),
        **_compute_figures(episodes, start, end),
        "owners": compute_breakdown("owner", "email"),
        "kinds": compute_breakdown("kind"),
        "severities": compute_breakdown("severity"),
        "coverage": {
            "hosts": len(coverage),
            "incomplete": sum(bool(row["reasons"]) for row in coverage),
            "reasons": dict(reasons.most_common()),
        },
        "trend": _compute_trend(episodes, first, last, zone),
    }


def render_summary(summary: Record, language: str = "en", zone: tzinfo | None = None) -> Iterator[str]:
    """Yield the chunks of `summary` as one HTML file, with no external resources or scripts."""
    template = create_template_environment("campuscrawl.findings").get_template("summary.html")
    return template.generate(report=summary, say=MessageCatalog(language, zone))


def _resolve_dates(from_date: str, to_date: str, zone: str) -> tuple[date, date]:
    to_date = to_date or datetime.now(load_time_zone(zone)).date().isoformat()
    parse_time_range(from_date, to_date, zone)  # Reports an invalid date or order.
    last = date.fromisoformat(to_date)
    default_first = date.fromordinal(max(last.toordinal() - DEFAULT_PERIOD_DAYS + 1, 1))
    return date.fromisoformat(from_date) if from_date else default_first, last


def _iter_episodes(finding: Record, events: Iterable[list[str]], fix_days: FixDays) -> Iterator[Episode]:
    start = ""
    for time, event in events:
        if event in CLOSED_STATES and start:
            yield Episode(start, time, event, compute_due_time(start, finding["severity"], fix_days), finding)
            start = ""
        elif event not in CLOSED_STATES:
            start = start or time
    if start:
        stop = max(start, finding["accepted_at"] or _NEVER)
        yield Episode(start, stop, finding["state"], finding["due_at"], finding)


def _merge_episodes(
    incident: Incident, events: dict[str, list[list[str]]], fix_days: FixDays
) -> list[Episode]:
    """Return the periods during which at least one finding of `incident` was open."""
    merged: list[Episode] = []
    episodes = (
        e for each in incident.findings for e in _iter_episodes(each, events.get(each["id"], ()), fix_days)
    )
    for episode in sorted(episodes, key=lambda episode: episode[:2]):
        if merged and episode.start <= merged[-1].stop:
            previous = merged.pop()
            longest = max(previous, episode, key=lambda each: each.stop)
            due_at = min(each.due_at for each in (previous, episode) if each.outcome == longest.outcome)
            episode = longest._replace(start=previous.start, due_at=due_at)
        merged.append(episode._replace(finding=incident.lead))
    return merged


def _compute_figures(episodes: list[Episode], start: str, end: str) -> Record:
    """Count what happened from the timestamp `start` to `end`, and what was open at `end`."""
    ended = [episode for episode in episodes if start <= episode.stop < end]
    outcomes = Counter(episode.outcome for episode in ended)
    still_open = [episode for episode in episodes if episode.start < end <= episode.stop]
    seconds = [parse_timestamp(e.stop) - parse_timestamp(e.start) for e in ended if e.outcome == "fixed"]
    return {
        "opened": sum(start <= episode.start < end for episode in episodes),
        **{outcome: outcomes[outcome] for outcome in _OUTCOMES},
        "open": len(still_open),
        "overdue": sum(episode.due_at <= end for episode in still_open),
        "median_days_to_fix": round(median(seconds) / 86_400, 2) if seconds else None,
    }


def _compute_trend(episodes: list[Episode], first: date, last: date, zone: str) -> list[Record]:
    """Return, for each step of the period, the incidents opened and fixed in it and those open at its end."""
    day_count = (last - first).days + 1
    steps = range(0, day_count, -(-day_count // MAX_TREND_POINTS))
    days = [(first + timedelta(offset)).isoformat() for offset in steps]
    bounds = [parse_time_range(day, None, zone).start for day in days]
    bounds.append(parse_time_range(None, last.isoformat(), zone).stop)
    # Index 0 counts what precedes the period.
    opened = Counter(bisect_right(bounds, episode.start) for episode in episodes)
    ended = Counter(bisect_right(bounds, episode.stop) for episode in episodes)
    fixed = Counter(bisect_right(bounds, episode.stop) for episode in episodes if episode.outcome == "fixed")
    open_counts = list(accumulate(opened[index] - ended[index] for index in range(len(bounds))))
    return [
        {"date": day, "opened": opened[index], "fixed": fixed[index], "open": open_counts[index]}
        for index, day in enumerate(days, 1)
    ]
