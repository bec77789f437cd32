"""Findings as users see them: with their incident, decisions, due date and exposure."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter

from campuscrawl.errors import CampusError
from campuscrawl.findings.clustering import compute_incident_ids
from campuscrawl.findings.decisions import DecisionSet, covers_values, is_expired
from campuscrawl.findings.record import SEVERITIES, STATES
from campuscrawl.settings import SETTINGS
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.tables import EXPOSURES, FINDINGS
from campuscrawl.timestamps import format_timestamp, parse_timestamp
from campuscrawl.urls.normalize import compute_digest

FIELDS = ("id", "url", "kind", "severity", "count", "sample", "location", "referrer", "state", "first_seen",
          "last_seen", "host", "page", "group", "unconfirmed", "news_at", "closed_at", "reason",
          "accepted_at", "exposure", "categories", "incident", "due_at", "accepted_until",
          "version", "format")  # fmt: skip
#: The days until a finding is overdue, by severity.
FixDays = Mapping[str, float]
DEFAULT_FIX_DAYS: FixDays = SETTINGS["CAMPUS_FIX_DAYS"].default

_BATCH_SIZE = 2000
_SECONDS_PER_DAY = 86_400


def list_findings(
    store: StoreBackend,
    *,
    state: str | None = None,
    kind: str | None = None,
    severity: str | None = None,
    host: str | Collection[str] | None = None,
    page: str | None = None,
    fix_days: FixDays = DEFAULT_FIX_DAYS,
) -> Iterator[Record]:
    """Stream records of FIELDS, host by host. `page` is a page's id."""
    for name, value, choices in ("state", state, STATES), ("severity", severity, SEVERITIES):
        if value and value not in choices:
            raise CampusError(f"There is no {name} {value}: {name} must be one of {', '.join(choices)}.")
    conditions = {"state": "open" if state == "accepted" else state, "severity": severity, "page": page}
    conditions = {name: value for name, value in conditions.items() if value}
    where: Record = {name: value for name, value in (("kind", kind), ("host", host)) if value}
    if page or severity:
        where["host"] = list(store.count_records(FINDINGS, "host", where | conditions))
    # A finding's incident depends on the other findings of its host and kind, whatever their state.
    batches = _iter_batches(store.scan_records(FINDINGS, where, order="host"), conditions)
    records = (record for batch in batches for record in _build_records(store, batch, fix_days))
    return (record for record in records if not state or record["state"] == state)


def compute_due_time(start: str, severity: str, fix_days: FixDays) -> str:
    return format_timestamp(parse_timestamp(start) + fix_days[severity] * _SECONDS_PER_DAY)


def is_overdue(finding: Record, now: str) -> bool:
    return bool(finding["state"] == "open" and finding["due_at"] <= now)


def _iter_batches(findings: Iterable[Record], conditions: Record) -> Iterator[list[Record]]:
    """Yield batches of the `findings` that meet `conditions`, each with its `incident`."""
    batch = []
    for _, host_findings in groupby(findings, itemgetter("host")):
        stored = list(host_findings)
        incident_ids = compute_incident_ids(stored)
        for finding in stored:
            if conditions.items() <= finding.items():
                finding["incident"] = incident_ids[finding["id"]]
                batch.append(finding)
        if len(batch) >= _BATCH_SIZE:
            yield batch
            batch = []
    if batch:
        yield batch


def _build_records(store: StoreBackend, findings: list[Record], fix_days: FixDays) -> Iterator[Record]:
    decisions, now = DecisionSet(store, findings), format_timestamp()
    exposures = store.get(EXPOSURES, [finding["id"] for finding in findings])
    for finding in findings:
        record: Record = dict(zip(FIELDS, map(finding.get, FIELDS), strict=True))
        record["categories"] = finding.get("categories") or []
        reopened_at, acceptances = decisions.get_reopened_at(finding), decisions.list_acceptances(finding)
        events = finding.get("events", ())
        # The period for a fix starts again whenever the finding reopens or becomes more severe.
        starts = [finding["first_seen"], reopened_at]
        starts += [time for time, event in events if event in ("reopened", "worsened")]
        for acceptance in acceptances:
            if not covers_values(acceptance, finding):
                later_times = (time for time, _ in events if time > acceptance["accepted_at"])
                starts.append(next(later_times, finding["news_at"]))
            elif record["state"] != "open":
                continue
            elif is_expired(acceptance, now):
                starts.append(acceptance["until"])
                record["news_at"] = max(record["news_at"], acceptance["until"])
            else:
                record.update(state="accepted", reason=acceptance["reason"])
                record.update(accepted_at=acceptance["accepted_at"], accepted_until=acceptance.get("until"))
        record["due_at"] = compute_due_time(max(starts), finding["severity"], fix_days)
        record["version"] = compute_digest(
            f"{finding['id']} {record['state']} {record['news_at']} {record['accepted_at']} {reopened_at}"
        )
        if exposure := exposures.get(finding["id"]):
            record["exposure"] = {name: value for name, value in exposure.items() if name != "id"}
        yield record
