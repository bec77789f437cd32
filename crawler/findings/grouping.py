"""Grouping of findings into incidents, and their order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import attrgetter, xor

from campuscrawl.findings.filters import FindingFilter
from campuscrawl.findings.listing import is_overdue
from campuscrawl.findings.record import CLOSED_STATES, SEVERITIES, STATES
from campuscrawl.findings.url_types import is_derived_url
from campuscrawl.lists.owners import OwnerRegistry
from campuscrawl.sensitive.results import TAMPERING_KINDS
from campuscrawl.store.protocol import Record
from campuscrawl.timestamps import format_timestamp

_STATE_RANKS = {state: rank for rank, state in enumerate(STATES)}
_SEVERITY_RANKS = {severity: rank for rank, severity in enumerate(SEVERITIES)}
_EXPOSURE_COUNTS = ("downloads", "outside_downloads", "addresses", "outside_addresses")


class Incident:
    """The findings of one incident that one owner has. It is open while any of them is."""

    __slots__ = ("findings", "lead", "sort_key")

    def __init__(self, findings: list[Record]) -> None:
        self.findings = sorted(findings, key=_get_member_key) if len(findings) > 1 else findings
        #: The finding that represents the incident, and has its state and severity.
        self.lead = lead = self.findings[0]
        people_count = outside_count = download_count = 0
        for finding in findings:
            if finding["kind"] not in TAMPERING_KINDS and finding["state"] == lead["state"]:
                people_count = max(people_count, finding["count"])
            if exposure := finding["exposure"]:
                outside_count += exposure.get("outside_downloads") or exposure.get("outside_addresses") or 0
                download_count += exposure.get("downloads") or 0
        self.sort_key = (
            _STATE_RANKS[lead["state"]], _SEVERITY_RANKS[lead["severity"]], -people_count, -outside_count,
            -download_count, -lead["count"], lead["url"], lead["kind"],
        )  # fmt: skip

    def to_line(self) -> Record:
        """Return `lead`, extended to describe the whole incident.

        `pages` counts the findings in its state, and `urls` lists those of every state.
        """
        current = [finding for finding in self.findings if finding["state"] == self.lead["state"]]
        line = self.lead | {
            "pages": len(current),
            "urls": [{name: finding[name] for name in ("id", "url", "state")} for finding in self.findings],
            "due_at": min(finding["due_at"] for finding in current),
            "exposure": _merge_exposures([f["exposure"] for f in self.findings if f["exposure"]]),
            "version": combine_versions(finding["version"] for finding in self.findings),
        }
        return line | {"overdue": is_overdue(line, format_timestamp())}


@dataclass
class OwnerReport:
    """The incidents and unread files of one owner. `owner` and `email` are empty for unowned sites."""

    owner: str
    email: str
    incidents: list[Incident] = field(default_factory=list)
    unread: list[Record] = field(default_factory=list)


def get_incident_key(finding: Record) -> tuple[str, str, str]:
    return finding["incident"], finding["owner"], finding["email"]


def group_incidents(findings: Iterable[Record]) -> list[Incident]:
    """Return the incidents of `findings`, which have `owner` and `email`, worst first."""
    groups = defaultdict(list)
    for finding in findings:
        groups[get_incident_key(finding)].append(finding)
    return sort_incidents(map(Incident, groups.values()))


def sort_incidents(incidents: Iterable[Incident]) -> list[Incident]:
    return sorted(incidents, key=attrgetter("sort_key"))


def select_incidents(
    incidents: Sequence[Incident], filters: FindingFilter, owners: OwnerRegistry
) -> list[Incident]:
    """Return the sorted `incidents`, reduced to the findings that match `filters`.

    An incident that has an open URL is not listed as fixed or restricted.
    """
    if filters == FindingFilter():
        return list(incidents)
    if filters.state in CLOSED_STATES:
        incidents = [incident for incident in incidents if incident.lead["state"] != "open"]
    is_match, selected = filters.build_predicate(owners), []
    for incident in incidents:
        if len(incident.findings) == 1:
            if is_match(incident.lead):
                selected.append(incident)
        elif matches := list(filter(is_match, incident.findings)):
            selected.append(incident if len(matches) == len(incident.findings) else Incident(matches))
    return sort_incidents(selected)


def group_by_owner(incidents: Iterable[Incident], unread: Iterable[Record] = ()) -> list[OwnerReport]:
    """Return a report for each owner, in the order of their first incident."""
    reports: dict[tuple[str, str], OwnerReport] = {}

    def get_report(record: Record) -> OwnerReport:
        key = record["owner"], record["email"]
        return reports.get(key) or reports.setdefault(key, OwnerReport(*key))

    for incident in incidents:
        get_report(incident.lead).incidents.append(incident)
    for file in sorted(unread, key=lambda file: file["url"]):
        get_report(file).unread.append(file)
    return list(reports.values())


def combine_versions(versions: Iterable[str]) -> str:
    """Return the version of a set of findings, from their versions or from those of disjoint subsets."""
    return f"{reduce(xor, (int(version, 16) for version in versions), 0):024x}"


def _get_member_key(finding: Record) -> tuple[int, int, bool, int, int, int, str]:
    url, ranks = finding["url"], (_STATE_RANKS[finding["state"]], _SEVERITY_RANKS[finding["severity"]])
    download_count = (finding["exposure"] or {}).get("downloads") or 0
    return *ranks, is_derived_url(url), -finding["count"], -download_count, len(url), url


def _merge_exposures(exposures: list[Record]) -> Record | None:
    """Sum the counts of `exposures`. An address that fetched two URLs counts twice."""
    if len(exposures) < 2:
        return exposures[0] if exposures else None
    merged: Record = {name: sum(each.get(name) or 0 for each in exposures) for name in _EXPOSURE_COUNTS}
    merged["search_engines"] = sorted({name for each in exposures for name in each.get("search_engines", ())})
    for name, select in ("first", min), ("last", max), ("logged_from", min), ("logged_to", max):
        merged[name] = select(filter(None, (each.get(name) for each in exposures)), default=None)
    return merged
