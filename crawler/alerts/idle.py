"""Detection of a repeated dispatch that can have nothing to send, without building incidents or digests."""

import time
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from campuscrawl.findings.triage import FindingTriage
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.tables import FINDINGS
from campuscrawl.timestamps import format_timestamp

#: A full dispatch runs at least this often, for reminders and for digests that another process left pending.
MAX_IDLE_SECONDS = 600
#: A reminder is late by at most this fraction of its interval.
_MAX_REMINDER_DELAY = 0.01

#: For each store, the fingerprint of this process's last empty dispatch, and the time until which it holds.
_idle_states: WeakKeyDictionary[StoreBackend, tuple[int, str]] = WeakKeyDictionary()


def compute_fingerprint(store: StoreBackend, triage: FindingTriage, *inputs: object) -> int:
    """Return a hash of `inputs`, the decisions, and each field of a finding that can make a digest due."""
    findings = store.scan_records(FINDINGS, fields=["state", "news_at", "closed_at", "group"])
    return hash((repr((triage.read_host_tokens(), inputs)), *(hash(tuple(f.values())) for f in findings)))


def is_idle(store: StoreBackend, fingerprint: int) -> bool:
    last_fingerprint, expiry = _idle_states.get(store, (None, ""))
    return fingerprint == last_fingerprint and format_timestamp() < expiry


def mark_idle(
    store: StoreBackend, fingerprint: int, findings: Iterable[Record], remind_days: float, start: str
) -> None:
    """Record an empty dispatch that began at `start`. It holds until the next due date or expiry."""
    seconds = min(MAX_IDLE_SECONDS, remind_days * 86_400 * _MAX_REMINDER_DELAY or MAX_IDLE_SECONDS)
    times = (finding[name] or "" for finding in findings for name in ("due_at", "accepted_until"))
    future_times = [each for each in times if each > start]
    _idle_states[store] = fingerprint, min([format_timestamp(time.time() + seconds), *future_times])
