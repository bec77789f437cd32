"""Routes that read findings, incidents, unread files and reports."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from campuscrawl.cluster.reports import read_report, render_html
from campuscrawl.cluster.triage import open_triage
from campuscrawl.console import triage
from campuscrawl.console.context import AppState, Blankable, Catalog, Context, Dates, Offset, SiteParameter
from campuscrawl.console.incident_index import WARM_UP_TIMEOUT, get_incident_index
from campuscrawl.console.rendering import (
    OrjsonResponse,
    build_download_response,
    paginate_rows,
    render_template,
)
from campuscrawl.console.result_cache import CachedResult
from campuscrawl.findings import list_unread
from campuscrawl.findings.filters import UNREAD_REASONS, FindingFilter, attach_owners
from campuscrawl.findings.grouping import Incident, combine_versions, group_incidents, select_incidents
from campuscrawl.findings.history import read_history
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.findings.record import SEVERITIES, STATES, is_contact
from campuscrawl.findings.triage import Selection
from campuscrawl.findings.unread import collapse_pictures
from campuscrawl.findings.url_types import get_file_name
from campuscrawl.store import Record
from campuscrawl.store.tables import PAGES

api, pages = APIRouter(prefix="/api", tags=["Findings"]), APIRouter()
api.include_router(triage.api)

#: The page of a state lists this many unread files; their own page lists all.
UNREAD_PREVIEW_COUNT = 5

OwnerParameter = Annotated[str, Query(description="An owner's name or address, as in sites.csv.")]
ReasonParameter = Annotated[str, Query(description="Why a file is unread, such as encrypted.")]


async def _parse_finding_filter(
    state: Annotated[str, Query(description="open, restricted, accepted, fixed or all (the default).")] = "",
    kind: Annotated[str, Query(description="Such as cn_id or word.")] = "",
    severity: Annotated[str, Query(description="high, medium or low.")] = "",
    site: SiteParameter = "",
    owner: OwnerParameter = "",
    incident: Annotated[str, Query(description="An incident's id.")] = "",
    overdue: Annotated[bool, Query(description="Only open findings past their due date."), Blankable] = False,
) -> FindingFilter:
    return FindingFilter.parse(state, kind, severity, site, owner, incident, overdue)


FilterParameter = Annotated[FindingFilter, Depends(_parse_finding_filter)]


@api.get("/findings", name="findings", response_model=list[Record])
def get_findings(console: Context, filters: FilterParameter) -> Response:
    """Findings, worst incident first, each with its owner and exposure."""
    findings = (finding for incident in _load_incidents(console) for finding in incident.findings)
    return OrjsonResponse(filters.select_findings(findings, console.project.owners))


@api.get("/incidents", name="incidents", response_model=list[Record])
def get_incidents(console: Context, filters: FilterParameter) -> Response:
    """Each owner's incidents, worst first, each with its `urls`."""
    incidents = select_incidents(_load_incidents(console), filters, console.project.owners)
    return OrjsonResponse([incident.to_line() for incident in incidents])


@api.get("/findings/{id}", name="finding")
def get_finding(console: Context, id: str) -> Record:
    """One finding."""
    return _find_incident(console, id)[0]


@api.get("/findings/{id}/history", name="history")
def get_history(console: Context, id: str) -> list[Record]:
    """The events of a finding or an incident, oldest first."""
    with triage.translate_errors(console):
        return open_triage(console.get_current_workspace()).read_history(id)


@api.get("/unread", name="unread", response_model=list[Record])
def get_unread(
    console: Context, site: SiteParameter = "", owner: OwnerParameter = "", reason: ReasonParameter = ""
) -> Response:
    """The files that could not be read in full."""
    owners = console.get_current_workspace().owners
    filters = FindingFilter.parse(site=site, owner=owner, reason=reason)
    return OrjsonResponse(filters.select_unread(attach_owners(list_unread(console.store), owners), owners))


@api.get("/report", name="report", response_model=Record)
def get_report(
    console: Context,
    catalog: Catalog,
    filters: FilterParameter,
    dates: Dates,
    unread: Annotated[bool, Query(description="Only unread files.")] = False,
    reason: ReasonParameter = "",
    summary: Annotated[bool, Query(description="The period's figures, with no URL or sample.")] = False,
    format: Literal["json", "html"] = "json",
) -> Response:
    """The matching incidents and unread files by owner and site, with the crawl's coverage."""
    project = console.get_current_workspace()
    if unread or reason:
        filters = FindingFilter.parse(site=filters.site, owner=filters.owner, reason=reason, unread=True)
    content = read_report(project, filters, dates, is_summary=summary)
    if format == "json":
        return OrjsonResponse(content)
    return build_download_response(
        "summary.html" if summary else "report.html",
        lambda out: out.writelines(render_html(project, content, catalog.language)),
    )


@pages.get("/findings")
def render_findings_page(
    request: Request, console: Context, catalog: Catalog, filters: FilterParameter, offset: Offset = 0
) -> Response:
    if not request.query_params.get("state", "").strip():
        filters = replace(filters, state="open")
    summary, pending = summarize_findings(console, filters)
    incidents = summary.incidents if summary else []
    listed = paginate_rows(incidents, offset)
    files = collapse_pictures(summary.files) if summary and filters.includes_unread else []
    return _render_list(
        request,
        console,
        catalog,
        "findings.html",
        summary=summary,
        pending=pending,
        view=filters.state or "all",
        listed=listed,
        lines=[incident.to_line() for incident in listed.rows],
        files=files[:UNREAD_PREVIEW_COUNT] if listed.offset + listed.size >= listed.total else [],
        filter_fields={name: value for name, value in vars(filters).items() if value},
        selection_version=combine_versions(
            finding["version"] for each in incidents for finding in each.findings
        ),
        severities=SEVERITIES,
        is_contact=is_contact,
        has_pages=bool(incidents or list(console.store.scan_records(PAGES, fields=[], limit=1))),
    )


@pages.get("/unread")
def render_unread_page(
    request: Request,
    console: Context,
    catalog: Catalog,
    site: SiteParameter = "",
    owner: OwnerParameter = "",
    reason: ReasonParameter = "",
    offset: Offset = 0,
) -> Response:
    filters = FindingFilter.parse("open", site=site, owner=owner, reason=reason)
    summary, pending = summarize_findings(console, filters)
    files = summary.files if summary else []
    # Filtering by the reason is how to see each of a host's pictures.
    lines = [file | {"pages": 1} for file in files] if filters.reason else collapse_pictures(files)
    return _render_list(
        request,
        console,
        catalog,
        "unread.html",
        summary=summary,
        pending=pending,
        view="unread",
        listed=paginate_rows(lines, offset),
        reasons=UNREAD_REASONS,
    )


@pages.get("/findings/{id}")
def render_finding_page(
    request: Request, console: Context, catalog: Catalog, id: str, offset: Offset = 0
) -> Response:
    finding, incident = _find_incident(console, id)
    own_line = Incident([finding]).to_line()
    return render_template(
        request,
        "finding.html",
        say=MessageCatalog(catalog.language, console.zone),
        finding=own_line,
        incident=incident.to_line(),
        steps=catalog.format_fix_steps(own_line | {"urls": incident.to_line()["urls"]}),
        members=paginate_rows(incident.findings, offset),
        history=read_history(console.store, finding),
        get_file_name=get_file_name,
    )


def summarize_findings(console: AppState, filters: FindingFilter) -> CachedResult:
    """Return the `FindingSummary` of the records that match `filters`."""
    return get_incident_index(console).summarize_findings(filters)


def load_incident_index(console: AppState) -> None:
    """Load the findings of a starting console, so that its first page has them."""
    get_incident_index(console).summarize_findings(FindingFilter(state="open"), WARM_UP_TIMEOUT)


def _render_list(
    request: Request, console: AppState, catalog: MessageCatalog, template: str, **values: object
) -> Response:
    return render_template(
        request,
        template,
        say=MessageCatalog(catalog.language, console.zone),
        states=STATES,
        owners=sorted({row.owner or row.email for row in console.get_current_workspace().owners.rows}),
        get_file_name=get_file_name,
        **values,
    )


def _load_incidents(console: AppState) -> list[Incident]:
    project = console.get_current_workspace()
    project.sync_workspace()
    return group_incidents(open_triage(project).load_findings())


def _find_incident(console: AppState, id: str) -> tuple[Record, Incident]:
    """Return the finding `id`, or the lead of the incident `id`, and its owner's incident."""
    with triage.translate_errors(console):
        selection = Selection([id], whole_incidents=True)
        findings = open_triage(console.get_current_workspace()).resolve_selection(selection)
    return triage.select_finding(findings, id), Incident(findings)
