"""What one recipient can be told. Each statement has a *topic*, under which its delivery is recorded."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from campuscrawl.findings.grouping import Incident
from campuscrawl.findings.listing import is_overdue
from campuscrawl.findings.record import CLOSED_STATES, is_contact
from campuscrawl.store.protocol import Record

Section = Literal["findings", "overdue", "closed"]


class DigestItem(NamedTuple):
    """One incident in one section of a digest."""

    section: Section
    incident: Incident
    #: The findings that each of its topics stands for.
    topics: dict[str, list[Record]]

    def select_findings(self, topics: Collection[str]) -> list[Record]:
        return [finding for topic, findings in self.topics.items() if topic in topics for finding in findings]


def iter_open_items(incidents: Iterable[Incident]) -> Iterator[DigestItem]:
    """Yield the open `incidents`. New values change a topic; a known footer on a new page does not."""
    for incident in incidents:
        topics = (
            (finding["group"] if is_contact(finding) else f"{finding['id']} {finding['news_at']}", finding)
            for finding in incident.findings
            if finding["state"] == "open"
        )
        yield from _build_item("findings", incident, topics)


def iter_overdue_items(incidents: Iterable[Incident], now: str) -> Iterator[DigestItem]:
    """Yield the `incidents` that are overdue at `now`, each under one topic."""
    for incident in incidents:
        findings = [finding for finding in incident.findings if is_overdue(finding, now)]
        topic = f"overdue {incident.lead['incident']} {incident.lead['email']} {incident.lead['owner']}"
        yield from _build_item("overdue", incident, ((topic, finding) for finding in findings))


def iter_closed_items(
    incidents: Iterable[Incident], announced_ids: Collection[str], *, includes_partial: bool
) -> Iterator[DigestItem]:
    """Yield the closed findings in `announced_ids`: of closed incidents only, unless `includes_partial`."""
    for incident in incidents:
        if includes_partial or incident.lead["state"] != "open":
            topics = (
                (f"closed {finding['id']} {finding['closed_at']}", finding)
                for finding in incident.findings
                if finding["state"] in CLOSED_STATES and finding["id"] in announced_ids
            )
            yield from _build_item("closed", incident, topics)


def _build_item(
    section: Section, incident: Incident, topics: Iterable[tuple[str, Record]]
) -> Iterator[DigestItem]:
    findings_by_topic: dict[str, list[Record]] = {}
    for topic, finding in topics:
        findings_by_topic.setdefault(topic, []).append(finding)
    if findings_by_topic:
        yield DigestItem(section, incident, findings_by_topic)
