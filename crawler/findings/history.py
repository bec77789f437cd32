"""The history of a finding.

A crawl's events are in the finding's record, and are committed with the transitions that they describe.
Decisions and notifications are META records of their own, so that no writer can overwrite another's event.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import itemgetter

from campuscrawl.findings.decisions import DecisionSet
from campuscrawl.findings.record import list_crawl_events
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.tables import FINDINGS, MESSAGES, META
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls.normalize import compute_digest

_EVENT_DEFAULTS = {"time": "", "event": "", "actor": "", "reason": "", "until": None}


def build_event_write(finding_id: str, event: Record, key: str = "") -> WriteOperation:
    """Return the write that adds `event` to a finding's history. It replaces an event with the same `key`."""
    id = compute_digest(
        f"{finding_id} {event['event']} {key or (event['time'], event['actor'], event['reason'])}"
    )
    record = {"id": f"history {id}", "kind": f"history {finding_id}", **event}
    return WriteOperation("put" if key else "create", META, record)


def build_acceptance_event(acceptance: Record, finding: Record) -> Record:
    """Return the event of `acceptance`. A site-wide one applies to a later page from its first sighting."""
    return {
        "time": max(acceptance["accepted_at"], finding["first_seen"]),
        "event": "accepted",
        "actor": acceptance.get("actor", "operator"),
        "reason": acceptance["reason"],
        "until": acceptance.get("until"),
    }


def iter_unlogged_notifications(
    message: Record, findings: Iterable[Record]
) -> Iterator[tuple[Record, Record]]:
    """Yield each of `findings` with its delivery in `message`, if that MESSAGES record predates histories."""
    if "announced" in message:
        return
    times = {topic.partition(" ")[0]: seconds for topic, seconds in message["told"]}
    for finding in findings:
        if seconds := times.get(finding["id"]) or times.get(finding["group"]):
            yield (
                finding,
                build_notification_event("notified", message["channel"], message["recipient"], seconds),
            )


def build_notification_event(event: str, channel: str, recipient: str, seconds: float) -> Record:
    return {"time": format_timestamp(seconds), "event": event, "actor": channel, "reason": recipient}


def read_history(store: StoreBackend, finding: Record) -> list[Record]:
    """Return the events of `finding`, a record of `list_findings`, oldest first."""
    stored = store.get(FINDINGS, [finding["id"]])[finding["id"]]
    logged = list(store.scan_records(META, {"kind": f"history {finding['id']}"}))
    logged_keys = {(event["time"], event["event"]) for event in logged}
    acceptances = DecisionSet(store, [stored]).list_acceptances(stored)
    messages = store.scan_records(MESSAGES)
    unlogged = [
        *(build_acceptance_event(acceptance, stored) for acceptance in acceptances),
        *(e for message in messages for _, e in iter_unlogged_notifications(message, [stored])),
    ]
    events = [
        *({"time": time, "event": name, "actor": "crawler"} for time, name in list_crawl_events(stored)),
        *logged,
        *(event for event in unlogged if (event["time"], event["event"]) not in logged_keys),
    ]
    events.sort(key=itemgetter("time"))
    _add_implicit_reopenings(events, finding)
    events.sort(key=itemgetter("time"))
    return [{name: event.get(name, default) for name, default in _EVENT_DEFAULTS.items()} for event in events]


def _add_implicit_reopenings(events: list[Record], finding: Record) -> None:
    """Add to `events` a `reopened` event for each acceptance that expired or that new values ended."""
    present = {"time": format_timestamp(), "was_open": finding["state"] == "open"}
    decisions = [e for e in events if e["event"] in ("accepted", "reopened") and e["actor"] != "crawler"]
    for acceptance, following in pairwise([*decisions, present]):
        if acceptance["event"] != "accepted":
            continue
        until = acceptance.get("until") or following["time"]
        between = [e for e in events if acceptance["time"] < e["time"] <= min(until, following["time"])]
        crawl_events = [event for event in between if event["actor"] == "crawler"]
        change = next((event for event in crawl_events if event["event"] in ("changed", "worsened")), None)
        is_closed = bool(crawl_events) and crawl_events[-1]["event"] in ("fixed", "restricted")
        if until < following["time"] and not is_closed:
            events.append({"time": until, "event": "reopened", "actor": "expiry"})
        elif change and following.get("was_open"):
            change["event"] = "reopened"
