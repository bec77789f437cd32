"""Routes for the access log reports: traffic, the referer graph, orphans and exposure."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from campuscrawl.console.context import AppState, Catalog, Context, Dates, HostParameter, Offset
from campuscrawl.console.graph import Format, build_visualization_response, export_graph
from campuscrawl.console.lookup import report_queued
from campuscrawl.console.rendering import (
    OrjsonResponse,
    build_download_response,
    paginate_rows,
    render_template,
)
from campuscrawl.graph import Graph
from campuscrawl.logs import list_exposures, list_sites, update_exposures
from campuscrawl.logs.reports.charts import fill_empty_days
from campuscrawl.logs.reports.filters import LogFilter
from campuscrawl.logs.reports.orphan_scans import iter_scan_outcomes
from campuscrawl.logs.reports.orphans import find_orphans, queue_orphans
from campuscrawl.logs.reports.referer_graph import build_referer_graph
from campuscrawl.logs.reports.render import write_report
from campuscrawl.logs.reports.traffic import TABLES, TOTALS, build_report
from campuscrawl.store import Record

api, pages = APIRouter(prefix="/api", tags=["Access logs"]), APIRouter()


async def _parse_log_filter(dates: Dates, site: HostParameter = "") -> LogFilter:
    return LogFilter.parse(site, *dates)


Selected = Annotated[LogFilter, Depends(_parse_log_filter)]
Suspect = Annotated[bool, Query(description="Only temporary, backup and admin paths.")]


@api.get("/traffic", name="traffic", response_model=Record)
def get_traffic(
    console: Context,
    selection: Selected,
    limit: Annotated[int, Query(ge=1, le=10**9, description="Maximum rows in each ranking.")] = 100,
    format: Literal["json", "csv", "html"] = "json",
) -> Response:
    """Traffic figures, with people counted apart from robots."""
    report = build_report(console.get_current_workspace().config, selection, limit)
    if format == "json":
        return OrjsonResponse(report)
    return build_download_response(f"traffic.{format}", lambda out: write_report(report, format, out))


@api.get("/traffic/graph", name="walked_graph", response_model=Record)
def get_referer_graph(console: Context, selection: Selected, format: Format = "d3") -> Response:
    """The graph of the links that visitors followed."""
    return export_graph(_build_referer_graph(console, selection), "walks", format)


@api.get("/traffic/orphans", name="orphans", response_model=list[Record])
def get_orphans(console: Context, selection: Selected, suspect: Suspect = False) -> Response:
    """Pages that are served, but that nothing links to or that are only reached directly, with their scan."""
    return OrjsonResponse(_add_scan_outcomes(console, _list_orphans(console, selection, suspect)))


@api.post("/traffic/orphans/queue")
def queue_all_orphans(
    console: Context, catalog: Catalog, response: Response, selection: Selected, suspect: Suspect = False
) -> Record:
    """Queue those orphans for scanning."""
    orphans = _list_orphans(console, selection, suspect)
    refused = queue_orphans(orphans, console.project.enqueue_urls)
    rows = [{"url": url, "reason": reason} for url, reason in refused.items()]
    return report_queued(response, catalog, len(orphans) - len(refused), rows)


@api.get("/traffic/exposure", name="exposure", response_model=list[Record])
def get_exposure(console: Context, site: HostParameter = "") -> Response:
    """How often each finding's URL was downloaded, and by whom."""
    return OrjsonResponse(_compute_exposures(console, site))


@pages.get("/traffic")
def render_traffic_page(request: Request, console: Context, selection: Selected) -> Response:
    config = console.get_current_workspace().config
    report, pending = console.result_cache.get_result(
        ("traffic", selection), lambda: fill_empty_days(build_report(config, selection))
    )
    return _render_log_page(
        request, console, "traffic.html", report=report, totals=TOTALS, tables=TABLES, pending=pending
    )


@pages.get("/traffic/walks")
def render_referer_graph_page(request: Request, console: Context) -> Response:
    return _render_log_page(request, console, "walks.html")


@pages.get("/traffic/picture")
def get_referer_visualization(console: Context, selection: Selected) -> Response:
    return build_visualization_response(
        console, ("walks", selection), lambda: _build_referer_graph(console, selection)
    )


@pages.get("/traffic/orphans")
def render_orphans_page(
    request: Request, console: Context, selection: Selected, suspect: bool = False, offset: Offset = 0
) -> Response:
    key = "orphans", selection, suspect
    rows, pending = console.result_cache.get_result(key, lambda: _list_orphans(console, selection, suspect))
    listed = None if rows is None else paginate_rows(rows, offset)
    if listed:
        # Not cached with the orphans, so that a queued or scanned URL shows at once.
        listed = listed._replace(rows=_add_scan_outcomes(console, listed.rows))
    return _render_log_page(request, console, "orphans.html", listed=listed, pending=pending)


@pages.get("/traffic/exposure")
def render_exposure_page(request: Request, console: Context, site: str = "", offset: Offset = 0) -> Response:
    rows, pending = console.result_cache.get_result(
        ("exposure", site), lambda: _compute_exposures(console, site)
    )
    listed = None if rows is None else paginate_rows(rows, offset)
    return _render_log_page(request, console, "exposure.html", listed=listed, pending=pending)


def _render_log_page(request: Request, console: AppState, template: str, **values: Any) -> Response:
    return render_template(request, template, hosts=list_sites(console.project.local_config), **values)


def _build_referer_graph(console: AppState, selection: LogFilter) -> Graph:
    return build_referer_graph(console.get_current_workspace().config, console.store, selection)


def _compute_exposures(console: AppState, site: str) -> list[Record]:
    update_exposures(console.get_current_workspace().config, console.store)
    return list_exposures(console.store, site)


def _add_scan_outcomes(console: AppState, orphans: Iterable[Record]) -> list[Record]:
    queued_urls = console.get_current_workspace().shared_config.get_entries("queued")
    return list(iter_scan_outcomes(console.store, orphans, queued_urls))


def _list_orphans(console: AppState, selection: LogFilter, suspect: bool) -> list[Record]:
    found = find_orphans(console.get_current_workspace().config, console.store, selection)
    return [orphan for orphan in found if orphan["suspect"] or not suspect]
