"""The stored record of a finding, and its state transitions."""

import heapq
from collections.abc import Collection, Iterable

from campuscrawl.sensitive.results import Detection
from campuscrawl.store.protocol import Record
from campuscrawl.urls.normalize import compute_digest

SEVERITIES = ("high", "medium", "low")
STATES = ("open", "restricted", "accepted", "fixed")
CLOSED_STATES = ("restricted", "fixed")
#: Above this count, one digest replaces all the hashes, and any change counts as a new value.
MAX_STORED_VALUES = 1000
#: Such a finding keeps this many of its smallest hashes, by which it is compared with others.
SKETCH_SIZE = 32
#: A finding keeps this many of its latest transitions.
MAX_EVENTS = 200
#: The default request and the client profile requests. Each view clears only its own values.
DEFAULT_VIEW, PROFILE_VIEW = "plain", "disguised"


def remove_body_text(page: Record) -> None:
    """Remove the fields of `page` that can contain the context of a value. The title is kept."""
    page.update(text=None, description="", links=[(url, "", nofollow) for url, _, nofollow in page["links"]])


def compute_finding_id(page_id: str, kind: str) -> str:
    return compute_digest(f"{page_id} {kind}")[:16]


def get_value_hashes(finding: Record) -> set[str]:
    return {value for values in finding["views"].values() for value in values}


def is_contact(finding: Record) -> bool:
    """Return whether `finding` is a contact number, which is often part of a site's template."""
    return bool(finding["kind"] == "mobile" and finding["severity"] != "high")


def list_crawl_events(finding: Record) -> list[list[str]]:
    """Return the time and name of each transition of the stored `finding`, oldest first.

    `events` is written from the first transition on. Without it, the record's times give the events.
    """
    events = finding.get("events")
    if events is None:
        events = [[finding["news_at"], "changed"]] if finding["news_at"] > finding["first_seen"] else []
        events += [[finding["closed_at"], finding["state"]]] if finding["closed_at"] else []
    return [[finding["first_seen"], "opened"], *events]


def apply_detection(
    old: Record | None, page: Record, detection: Detection, signature: Record | None, view: str = DEFAULT_VIEW
) -> Record:
    """Return `old` updated with `detection`. If `signature` is None, keep the signature of `old`."""
    now = max(page["fetched_at"], old["checked_at"] if old else "")
    views = old["views"] if old and old["state"] == "open" else {}
    values = _limit_hashes(detection.hashes)
    finding = {
        "id": old["id"] if old else compute_finding_id(page["id"], detection.kind),
        "page": page["id"],
        "url": page["url"],
        "host": page["host"],
        "referrer": page.get("referrer") or (old and old["referrer"]),
        "format": page.get("format"),
        "kind": detection.kind,
        "severity": detection.severity,
        "count": len(detection.hashes),
        "categories": list(detection.categories),
        "sample": detection.sample,
        "location": detection.location,
        "state": "open",
        "unconfirmed": None,
        "first_seen": old["first_seen"] if old else now,
        "last_seen": now,
        "checked_at": now,
        "closed_at": None,
        # The time of the last change that requires a notification.
        "news_at": now,
        # Equal for all pages of the host that have exactly these values.
        "group": _hash_parts([page["host"], detection.kind, *values]),
        "views": {**views, view: values},
    }
    if signature:
        finding["signature"] = signature
    elif old:
        finding.update({name: old[name] for name in ("signature", "look") if name in old})
    if len(detection.hashes) > MAX_STORED_VALUES:
        finding["sketch"] = heapq.nsmallest(SKETCH_SIZE, detection.hashes)
    if not old:
        return finding
    if not views:
        return finding | _append_event(old, now, "reopened")
    if SEVERITIES.index(detection.severity) < SEVERITIES.index(old["severity"]):
        return finding | _append_event(old, now, "worsened")
    if not get_value_hashes(old).issuperset(values):
        return finding | _append_event(old, now, "changed")
    return finding | {name: old[name] for name in ("news_at", "events") if name in old}


def close_finding(finding: Record, state: str, now: str) -> Record:
    closed_at = finding["closed_at"] if finding["state"] == state else now
    confirmed = {"unconfirmed": None, "pending": None, "checked_at": now}
    if finding["state"] != state:
        finding = finding | _append_event(finding, now, "reopened" if state == "open" else state)
    return {**finding, **confirmed, "state": state, "closed_at": closed_at}


def _append_event(finding: Record, time: str, event: str) -> Record:
    return {"events": [*list_crawl_events(finding)[1:], [time, event]][-MAX_EVENTS:]}


def _limit_hashes(hashes: Collection[str]) -> list[str]:
    return sorted(hashes) if len(hashes) <= MAX_STORED_VALUES else [_hash_parts(sorted(hashes))]


def _hash_parts(parts: Iterable[str]) -> str:
    return compute_digest(" ".join(parts))
