"""The report: incidents and unread files by owner and site, and what the crawl covered."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import tzinfo

from campuscrawl.findings.coverage import select_incomplete
from campuscrawl.findings.filters import FindingFilter, attach_owners
from campuscrawl.findings.grouping import OwnerReport, group_by_owner, group_incidents, select_incidents
from campuscrawl.findings.listing import DEFAULT_FIX_DAYS, FixDays
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.findings.record import STATES, is_contact
from campuscrawl.findings.triage import FindingTriage
from campuscrawl.findings.unread import collapse_pictures, list_unread
from campuscrawl.findings.url_types import get_file_name
from campuscrawl.lists.owners import OwnerRegistry
from campuscrawl.localization import LocalizedError
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.templating import create_template_environment
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url

#: A report of several owners starts with this many of their worst incidents.
WORST_COUNT = 10


def build_report(
    store: StoreBackend,
    owners: OwnerRegistry,
    coverage: list[Record],
    filters: FindingFilter = FindingFilter(),  # noqa: B008
    fix_days: FixDays = DEFAULT_FIX_DAYS,
) -> Record:
    """Return the report of the incidents, unread files and hosts that match `filters`."""
    findings = FindingTriage(store, owners, fix_days).load_findings()
    incidents = select_incidents(group_incidents(findings), filters, owners)
    files = attach_owners(list_unread(store), owners) if filters.includes_unread else ()
    unread = filters.select_unread(files, owners)
    states = Counter(finding["state"] for incident in incidents for finding in incident.findings)
    incident_states = Counter(incident.lead["state"] for incident in incidents)
    return {
        "made_at": format_timestamp(),
        "filter": {name: value for name, value in vars(filters).items() if value},
        "states": {state: states[state] for state in STATES},
        "incidents": {state: incident_states[state] for state in STATES},
        "unread": len(unread),
        "worst": [each.lead["id"] for each in incidents[:WORST_COUNT] if each.lead["state"] == "open"],
        "owners": [
            {"owner": owner_report.owner, "email": owner_report.email, "sites": _group_by_site(owner_report)}
            for owner_report in group_by_owner(incidents, unread)
        ],
        "coverage": select_coverage(coverage, filters, owners),
    }


def select_coverage(coverage: list[Record], filters: FindingFilter, owners: OwnerRegistry) -> list[Record]:
    """Return the rows of `coverage` whose host is, at least in part, within the site and owner of `filters`.

    Raise `CampusError` if sites.csv lacks the owner, since an empty report would read as a clean one.
    """
    if not (filters.site or filters.owner):
        return coverage
    owned_sites = filters.find_owner_sites(owners) if filters.owner else []
    sites = [*(row["host"] for row in coverage), filters.site, *owned_sites]
    urls = (parse_url(site.rstrip("*") if "://" in site else f"http://{site.rstrip('*')}") for site in sites)
    records = attach_owners(({"url": url.href, "host": url.host} for url in urls if url), owners)
    hosts = {record["host"] for record in filters.select_by_owner_and_site(records, owners)}
    if filters.owner and not owned_sites and not hosts:
        raise LocalizedError("unknown_owner", owner=filters.owner)
    return [row for row in coverage if row["host"] in hosts]


def render_report(report: Record, language: str = "en", zone: tzinfo | None = None) -> Iterator[str]:
    """Yield the chunks of `report` as one HTML file, with no external resources or scripts."""
    template = create_template_environment("campuscrawl.findings").get_template("report.html")
    lines = {
        line["id"]: line for owner in report["owners"] for site in owner["sites"] for line in site["findings"]
    }
    return template.generate(
        report=report,
        worst=[lines[id] for id in report["worst"]] if len(report["owners"]) > 1 else [],
        incomplete=select_incomplete(report["coverage"]),
        say=MessageCatalog(language, zone),
        collapse_pictures=collapse_pictures,
        get_file_name=get_file_name,
        is_contact=is_contact,
    )


def _group_by_site(owner_report: OwnerReport) -> list[Record]:
    """Group `owner_report` by host, starting with the host of the worst incident."""
    sites: dict[str, Record] = defaultdict(lambda: {"findings": [], "unread": []})
    lines = [incident.to_line() for incident in owner_report.incidents]
    for part, records in ("findings", lines), ("unread", owner_report.unread):
        for record in records:
            sites[record["host"]][part].append(record)
    return [{"host": host, **site} for host, site in sites.items()]
