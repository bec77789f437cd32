"""The incidents and unread files in memory, from which each findings page is filtered."""

import threading
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from campuscrawl.cluster.triage import open_triage
from campuscrawl.console.context import AppState
from campuscrawl.console.result_cache import WAIT_TIMEOUT, CachedResult
from campuscrawl.findings import list_unread
from campuscrawl.findings.filters import FindingFilter, attach_owners
from campuscrawl.findings.grouping import Incident, group_incidents, select_incidents, sort_incidents
from campuscrawl.findings.listing import is_overdue
from campuscrawl.findings.record import CLOSED_STATES
from campuscrawl.store import Record
from campuscrawl.timestamps import format_timestamp

#: The seconds for which a starting console waits for its first snapshot.
WARM_UP_TIMEOUT = 5.0
MAX_CACHED_SUMMARIES = 16
WORST_COUNT = 5


class FindingSummary(NamedTuple):
    """The incidents and unread files that match a filter."""

    #: Incidents by state and under `all`, regardless of the filter's state.
    counts: Counter[str]
    overdue: int
    incidents: list[Incident]
    files: list[Record]
    #: The kinds and hosts to filter by.
    kinds: list[str]
    hosts: list[str]

    @property
    def unread(self) -> int:
        return len(self.files)

    @property
    def worst(self) -> list[Record]:
        return [incident.to_line() for incident in self.incidents[:WORST_COUNT]]


@dataclass
class _IndexSnapshot:
    #: The `read_host_tokens` that the records are at least as new as.
    tokens: dict[str, str]
    incidents: list[Incident]
    files: list[Record]
    summaries: dict[FindingFilter, FindingSummary] = field(default_factory=dict)


class IncidentIndex:
    """A snapshot that is reloaded in the background as a crawl changes the store.

    A decision or a recheck, by any process, is visible at once, because only its hosts are reloaded.
    """

    def __init__(self, console: AppState) -> None:
        self._console = console
        self._lock = threading.Lock()
        self._latest: _IndexSnapshot | None = None
        self._load_seconds = 0.0

    def summarize_findings(self, filters: FindingFilter, wait: float | None = None) -> CachedResult:
        """Return the `FindingSummary` of `filters`, after up to `wait` seconds for a newer snapshot."""
        if wait is None:
            wait = WAIT_TIMEOUT if self._load_seconds < WAIT_TIMEOUT else 0
        _, pending = self._console.result_cache.get_result(("findings",), self._load_snapshot, wait)
        with self._lock:
            if not (snapshot := self._latest):
                return CachedResult(None, True)
            self._reload_changed_hosts(snapshot)
            if filters not in snapshot.summaries:
                if len(snapshot.summaries) >= MAX_CACHED_SUMMARIES:
                    snapshot.summaries.clear()
                snapshot.summaries[filters] = self._build_summary(snapshot, filters)
            return CachedResult(snapshot.summaries[filters], pending)

    def apply_changes(self) -> None:
        """Reload the hosts that an action changed, so that the next page need not."""
        with self._lock:
            if self._latest:
                self._reload_changed_hosts(self._latest)

    def _load_snapshot(self) -> None:
        start_time = time.monotonic()
        project = self._console.get_current_workspace()
        project.sync_workspace()
        self._latest = _IndexSnapshot(open_triage(project).read_host_tokens(), *self._load_records(None))
        self._load_seconds = time.monotonic() - start_time

    def _load_records(self, hosts: set[str] | None) -> tuple[list[Incident], list[Record]]:
        project = self._console.project
        files = attach_owners(list_unread(project.store, host=hosts and list(hosts)), project.owners)
        return group_incidents(open_triage(project).load_findings(hosts)), list(files)

    def _reload_changed_hosts(self, snapshot: _IndexSnapshot) -> None:
        tokens = open_triage(self._console.project).read_host_tokens()
        if hosts := {host for host, _ in tokens.items() - snapshot.tokens.items()}:
            incidents, files = self._load_records(hosts)
            kept_incidents = (each for each in snapshot.incidents if each.lead["host"] not in hosts)
            snapshot.incidents = sort_incidents([*kept_incidents, *incidents])
            snapshot.files = [*(file for file in snapshot.files if file["host"] not in hosts), *files]
            snapshot.tokens = tokens
            snapshot.summaries.clear()

    def _build_summary(self, snapshot: _IndexSnapshot, filters: FindingFilter) -> FindingSummary:
        owners, now = self._console.project.owners, format_timestamp()
        incidents = select_incidents(snapshot.incidents, replace(filters, state=""), owners)
        counts = Counter(incident.lead["state"] for incident in incidents)
        counts["all"], overdue_count = len(incidents), sum(is_overdue(each.lead, now) for each in incidents)
        for incident in (each for each in incidents if len(each.findings) > 1):
            lead, *others = incident.findings
            excluded_states = {lead["state"], *(CLOSED_STATES if lead["state"] == "open" else ())}
            counts.update({finding["state"] for finding in others} - excluded_states)
            overdue_count += not is_overdue(lead, now) and any(is_overdue(each, now) for each in others)
        leads = [incident.lead for incident in snapshot.incidents]
        return FindingSummary(
            counts,
            overdue_count,
            select_incidents(incidents, FindingFilter(state=filters.state), owners),
            sorted(filters.select_unread(snapshot.files, owners), key=lambda file: file["url"]),
            sorted({lead["kind"] for lead in leads}),
            sorted({record["host"] for record in (*leads, *snapshot.files)}),
        )


@cache
def get_incident_index(console: AppState) -> IncidentIndex:
    return IncidentIndex(console)
