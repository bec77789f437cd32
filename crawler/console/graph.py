"""Routes for the link graph, its visualization and its reports."""

from collections.abc import Callable, Hashable
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response

from campuscrawl.console.context import AppState, Blankable, Context, Dates, Offset, SiteParameter
from campuscrawl.console.rendering import (
    OrjsonResponse,
    build_download_response,
    paginate_rows,
    render_template,
)
from campuscrawl.graph import REPORTS, Graph, page_graph, picture_data, site_graph, write_graph
from campuscrawl.store import Record
from campuscrawl.store.tables import PAGES

api, pages = APIRouter(prefix="/api", tags=["Link graph"]), APIRouter()

Format = Literal["d3", "graphml", "csv", "html"]
Level = Literal["page", "site"]
Report = Literal["broken", "redirects", "sitemap-only", "outside"]

#: With more pages than this on several sites, the visualization starts with a node for each site.
MAX_INITIAL_PAGES = 5000


@api.get("/graph", name="link_graph", response_model=Record)
def get_link_graph(
    console: Context, dates: Dates, site: SiteParameter = "", level: Level = "page", format: Format = "d3"
) -> Response:
    """The graph of pages or of sites, with status, depth, degrees and PageRank."""
    return export_graph(_build_graph(console, dates, site, level), "links", format)


@api.get("/graph/{report}", name="link_report", response_model=list[Record])
def get_link_report(console: Context, report: Report, site: SiteParameter = "") -> Response:
    """Broken links, redirect chains, pages that only a sitemap names, or outside domains."""
    return OrjsonResponse(REPORTS[report](console.store, site))


@pages.get("/graph")
def render_graph_page(
    request: Request, console: Context, site: str = "", level: Annotated[Level | None, Blankable] = None
) -> Response:
    hosts = console.store.count_records(PAGES, "host")
    is_large = not site and len(hosts) > 1 and sum(hosts.values()) > MAX_INITIAL_PAGES
    return render_template(
        request, "graph.html", hosts=hosts, level=level or ("site" if is_large else "page")
    )


@pages.get("/graph/picture")
def get_link_visualization(console: Context, dates: Dates, site: str = "", level: Level = "page") -> Response:
    return build_visualization_response(
        console, ("links", dates, site, level), lambda: _build_graph(console, dates, site, level)
    )


@pages.get("/graph/{report}")
def render_report_page(
    request: Request, console: Context, report: Report, site: str = "", target: str = "", offset: Offset = 0
) -> Response:
    """Render the rows of `report`, or the pages that link to the URL or domain `target` of one row."""
    hosts = console.store.count_records(PAGES, "host")
    rows, pending = console.result_cache.get_result(
        ("report", report, site), lambda: REPORTS[report](console.store, site)
    )
    if rows and target:
        rows = sorted(
            {
                page
                for row in rows
                if target == row.get("url", row.get("domain"))
                for page in row.get("pages", ())
            }
        )
    listed = None if rows is None else paginate_rows(rows, offset)
    return render_template(
        request, "link_report.html", report=report, target=target, listed=listed, hosts=hosts, pending=pending
    )


def export_graph(graph: Graph, name: str, format: Format) -> Response:
    return build_download_response(
        f"{name}.{'json' if format == 'd3' else format}", lambda out: write_graph(graph, format, out)
    )


def build_visualization_response(
    console: AppState, key: tuple[Hashable, ...], build_graph: Callable[[], Graph]
) -> Response:
    """Return the JSON that graph.js draws. The result of `build_graph` is cached under `key`."""
    data = console.result_cache.get_result(key, lambda: picture_data(build_graph()), wait=None).value
    return Response(data, media_type="application/json")


def _build_graph(console: AppState, dates: Dates, site: str, level: Level) -> Graph:
    return (site_graph if level == "site" else page_graph)(console.store, site, console.to_time_range(dates))
