"""The crawl's status, computed from the frontier's counters at a cost independent of queue length."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import orjson

from campuscrawl.cluster.membership import UNFINISHED_STATES, list_live_workers
from campuscrawl.cluster.schedule import WeeklySchedule
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier.bloom import BloomHasher
from campuscrawl.frontier.protocol import FrontierBackend, FrontierSnapshot, HostState
from campuscrawl.localization import Translator
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls.heuristics import to_blacklist_line
from campuscrawl.watch.status import read_watch_status

CrawlStatus = dict[str, Any]

RATE_MILLISECONDS = 30_000
#: Each unit, its length in seconds, and the duration from which the next unit is used.
_DURATION_UNITS = (
    ("seconds", 1, 120),
    ("minutes", 60, 7200),
    ("hours", 3600, 259_200),
    ("days", 86_400, math.inf),
)


def read_status(frontier: FrontierBackend) -> CrawlStatus:
    snapshot = frontier.get_snapshot()
    crawl = snapshot.crawl
    lifted_counts = orjson.loads(frontier.get_value("lifted") or "{}").get(crawl.token, {})
    counters = dict(Counter(snapshot.counters) - Counter(lifted_counts))
    summary = orjson.loads(frontier.get_value("summary") or "{}")
    final_summary = summary if summary.get("token") == crawl.token and crawl.state == "finished" else {}
    live_workers = list_live_workers(snapshot) if crawl.state in UNFINISHED_STATES else []
    pages_by_worker = _filter_counters(counters, "worker:")
    down = dict(name.split("\t") for name in _filter_counters(counters, "down\t"))
    seconds = ((crawl.ended_at or snapshot.now) - crawl.started_at) / 1000 if crawl.token else 0
    next_window_at = _find_next_window(frontier, snapshot.now / 1000)
    state = _get_state(snapshot, live_workers, is_window_open=next_window_at is None)
    if state in ("running", "paused", "waiting"):
        rate = _compute_recent_rate(snapshot) if state == "running" else 0
    else:
        rate = counters.get("pages", 0) / max(seconds, 0.001)
    watch = read_watch_status(frontier, snapshot)
    hosts = sorted(snapshot.hosts, key=lambda host: (-host.queued - host.parked, -host.pages, host.name))
    status = {
        "crawl": crawl.number,
        "state": state,
        "paused": crawl.paused,
        "next_window_at": next_window_at,
        "started_at": format_timestamp(crawl.started_at / 1000) if crawl.token else None,
        "ended_at": format_timestamp(crawl.ended_at / 1000) if crawl.ended_at else None,
        "seconds": round(seconds, 1),
        "pages": counters.get("pages", 0),
        "queued": watch["backlog"] if watch else crawl.waiting,
        "in_progress": crawl.leased,
        "rate": round(rate, 2),
        "seconds_left": _estimate_remaining_seconds(snapshot, rate)
        if state == "running" and not watch
        else None,
        **{name: counters.get(name, 0) for name in ("duplicates", "unchanged", "flagged", "unread")},
        "statuses": _filter_counters(counters, "status:"),
        "skipped": final_summary.get("skipped", _filter_counters(counters, "skipped:")),
        "workers": [{"name": name, "pages": pages_by_worker.get(name, 0)} for name in live_workers],
        "hosts": [
            _describe_host(host, snapshot.now)
            for host in hosts
            if host.pages or host.queued or host.parked or host.address or host.paused
        ],
        "down": [{"site": site, "reason": reason} for site, reason in sorted(down.items())],
        "traps": _list_traps(counters),
        "suggested_seeds": list(_filter_counters(counters, "suggested:")),
        "watch": watch,
        "samples": [[time // 1000, page_count] for time, page_count in snapshot.samples],
    }
    if sizes := orjson.loads(crawl.terms).get("bloom"):
        loss = BloomHasher(*sizes).estimate_false_positives(crawl.admitted)
        status["bloom"] = {
            "capacity": sizes[0],
            "urls": crawl.admitted,
            "expected_loss": float(f"{loss:.3g}"),
        }
    return status


def format_progress(status: CrawlStatus) -> str:
    skipped = sum(status["skipped"].values())
    line = (
        f"{status['pages']:,} pages, {status['queued']:,} queued, {skipped:,} skipped, "
        f"{status['flagged']:,} with findings"
    )
    if status["state"] == "waiting":
        return f"{line} (waiting for the crawl window, which opens at {status['next_window_at']})"
    if status["state"] != "paused":
        line += f", {status['rate']:g}/s"
    if status["seconds_left"]:
        line += f", at least {format_duration(status['seconds_left'])} left"
    return line if status["state"] == "running" else f"{line} ({status['state']})"


def describe_watch(watch: dict[str, Any], translator: Translator) -> list[tuple[str, str, str]]:
    """Return a label, a value and a note for each figure of `watch`, the status of a watch."""
    values = {name: f"{watch[name]:,}" for name in ("sources", "new_pages", "findings", "pages")}
    for name in "stalest_seconds", "detection_seconds":
        values[name] = "–" if watch[name] is None else format_duration(watch[name], translator.language)
    return [
        (translator("watch", name), value, translator("watch", f"{name}_note", **watch))
        for name, value in values.items()
    ]


def format_summary(status: CrawlStatus) -> list[str]:
    lines = [
        f"Crawl {status['crawl']} after {format_duration(status['seconds'])}: {format_progress(status)}."
    ]
    if status["skipped"]:
        lines.append(
            "Skipped: " + ", ".join(f"{n:,} {reason}" for reason, n in status["skipped"].items()) + "."
        )
    if status["unread"]:
        lines.append(f"{status['unread']:,} could not be read in full; `campus report` lists them.")
    lines += [f"Unreachable: {site['site']} ({site['reason']})." for site in status["down"][:20]]
    if status["state"] == "damaged":
        lines.append("The crawl is incomplete, since it lost data; the same command starts a new one.")
    elif status["state"] not in ("finished", "running"):
        lines.append("The crawl is unfinished; the same command resumes it.")
    return lines


def format_duration(seconds: float, language: str = "en") -> str:
    unit, unit_seconds = next(
        (unit, unit_seconds) for unit, unit_seconds, limit in _DURATION_UNITS if seconds < limit
    )
    return Translator(language)("duration", unit, value=seconds / unit_seconds)


def _filter_counters(counters: dict[str, int], prefix: str) -> dict[str, int]:
    members = ((name[len(prefix) :], n) for name, n in counters.items() if name.startswith(prefix))
    return dict(sorted(members, key=lambda member: (-member[1], member[0])))


def _find_next_window(frontier: FrontierBackend, now: float) -> str | None:
    """Return when the cluster's next crawl window opens, or None if one is open at `now`."""
    settings = orjson.loads(frontier.get_value("settings") or "{}")
    config = Config(Path(), {name: settings.get(name) for name in ("CAMPUS_WINDOWS", "CAMPUS_TIME_ZONE")})
    try:
        windows = WeeklySchedule(config, config["CAMPUS_WINDOWS"])
    except CampusError:
        # The workers and `campus doctor` report an invalid setting.
        return None
    return None if now in windows else format_timestamp(windows.find_next_time(now))


def _get_state(snapshot: FrontierSnapshot, live_workers: list[str], *, is_window_open: bool) -> str:
    crawl = snapshot.crawl
    if crawl.state != "running":
        return crawl.state
    if crawl.paused:
        return "paused"
    return "interrupted" if not live_workers else "running" if is_window_open else "waiting"


def _compute_recent_rate(snapshot: FrontierSnapshot) -> float:
    recent = [sample for sample in snapshot.samples if snapshot.now - sample[0] <= RATE_MILLISECONDS]
    since, page_count = recent[0] if recent else (snapshot.crawl.started_at, 0)
    return max(snapshot.counters.get("pages", 0) - page_count, 0) * 1000 / max(snapshot.now - since, 1000)


def _estimate_remaining_seconds(snapshot: FrontierSnapshot, rate: float) -> int:
    """Return the time to drain the current queue at `rate` or the slowest host's delay, if longer."""
    hosts = (host.queued * max(host.delay, host.floor) / 1000 for host in snapshot.hosts)
    return round(max([snapshot.crawl.waiting / rate if rate else 0, *hosts]))


def _describe_host(host: HostState, now: int) -> dict[str, Any]:
    latency_stats = orjson.loads(host.pace or "[0]")
    return {
        "host": host.name,
        "address": host.address,
        "pages": host.pages,
        "queued": host.queued + host.parked,
        "active": host.active,
        "delay": max(host.delay, host.floor) / 1000,
        "wait": max(0, host.due - now) / 1000,
        "errors": latency_stats[-1],
        "paused": host.paused,
    }


def _list_traps(counters: dict[str, int]) -> list[dict[str, Any]]:
    examples = defaultdict(list)
    for name in _filter_counters(counters, "example\t"):
        pattern, url = name.split("\t")
        examples[pattern].append(url)
    traps: dict[str, dict[str, Any]] = {}
    for name, skipped_count in _filter_counters(counters, "trap\t").items():
        pattern, rule = name.split("\t")
        trap = {"pattern": pattern, "rule": rule, "refused": 0, "examples": examples[pattern][:3]}
        traps.setdefault(pattern, {**trap, "blacklist": to_blacklist_line(pattern)})["refused"] += (
            skipped_count
        )
    # A subtree trap absorbs the traps within it, such as each path loop of one recursive directory.
    for pattern in sorted(traps, key=len, reverse=True):
        prefixes = (
            f"{pattern[: index + 1]}**" for index, character in enumerate(pattern) if character == "/"
        )
        if outer := next((prefix for prefix in prefixes if prefix in traps and prefix != pattern), None):
            traps[outer]["refused"] += traps.pop(pattern)["refused"]
    return list(traps.values())
