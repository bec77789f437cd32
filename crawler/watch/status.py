"""The watch's status. One worker publishes it in the frontier, so that reading it costs one lookup."""

from statistics import median

import orjson

from campuscrawl.frontier.protocol import FrontierBackend, FrontierSnapshot
from campuscrawl.frontier.tasks import PERIODIC_DONE_STAT, PERIODIC_QUEUED_STAT
from campuscrawl.store import Record, StoreBackend
from campuscrawl.store.tables import META, SKIPPED
from campuscrawl.timestamps import format_timestamp, parse_timestamp
from campuscrawl.watch.policy import WatchPolicy
from campuscrawl.watch.state import HOST_KIND, decode_host_state, is_watch, load_host_state

STATUS_NAME = "watch_status"
MAX_DETECTION_SAMPLES = 200


def summarize_hosts(store: StoreBackend, interval: float) -> Record:
    """Return the value to publish under `STATUS_NAME`."""
    states = map(decode_host_state, store.scan_records(META, {"kind": HOST_KIND}))
    hosts = [state for state in states if state.stalest_at]
    samples = sorted(sample for state in hosts for sample in state.detections.values())
    delays = [seconds for _, seconds in samples[-MAX_DETECTION_SAMPLES:]]
    return {
        "interval": interval,
        "hosts": len(hosts),
        "sources": sum(len(state.sources) for state in hosts),
        "new_pages": sum(len(state.new_pages) for state in hosts),
        "findings": sum(len(state.findings) for state in hosts),
        "pages": sum(state.page_count for state in hosts),
        "stalest_at": min((state.stalest_at for state in hosts), default=None),
        "detection_seconds": round(median(delays), 1) if delays else None,
        "detection_samples": len(delays),
    }


def read_watch_status(frontier: FrontierBackend, snapshot: FrontierSnapshot) -> Record | None:
    """Return what is watched and how well, or None unless the crawl of `snapshot` is a watch's."""
    if not is_watch(snapshot.crawl):
        return None
    status = {
        **dict.fromkeys(("hosts", "sources", "new_pages", "findings", "pages", "detection_samples"), 0),
        **dict.fromkeys(("interval", "detection_seconds")),
        **orjson.loads(frontier.get_value(STATUS_NAME) or "{}"),
    }
    stalest_at = status.pop("stalest_at", None)
    stalest_seconds = round(snapshot.now / 1000 - stalest_at, 1) if stalest_at else None
    return {**status, "stalest_seconds": stalest_seconds, "backlog": count_backlog(snapshot)}


def count_backlog(snapshot: FrontierSnapshot) -> int:
    """Return the number of unfinished tasks, without periodic ones and the polls of hosts that are down."""
    crawl, counters = snapshot.crawl, snapshot.counters
    periodic_count = counters.get(PERIODIC_QUEUED_STAT, 0) - counters.get(PERIODIC_DONE_STAT, 0)
    poll_count = sum(host.parked > 0 for host in snapshot.hosts)
    return max(0, crawl.admitted - crawl.done - periodic_count - poll_count)


def describe_next_check(store: StoreBackend, snapshot: FrontierSnapshot, page: Record) -> Record | None:
    """Return when and why the watch checks `page` next, or None if no watch has planned its host."""
    if not is_watch(snapshot.crawl) or not (state := load_host_state(store, page["host"])).intervals:
        return None
    skip = store.get(SKIPPED, [page["id"]], ["at"]).get(page["id"])
    check = WatchPolicy(*state.intervals).get_next_check(state, page["id"], get_attempt_time(page, skip))
    return {"at": format_timestamp(check.due_at), "reason": check.reason}


def get_attempt_time(page: Record, skip: Record | None) -> float:
    """Return the time of the last attempt to fetch `page`, whether it was stored or skipped."""
    return parse_timestamp(max(page["fetched_at"], (skip or {}).get("at") or ""))
