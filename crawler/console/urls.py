"""Routes for a URL's outcome, history and links. A masked URL is looked up by its id."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from campuscrawl.cluster.recheck import recheck_url
from campuscrawl.cluster.url_trace import describe_url
from campuscrawl.console.context import AppState, Catalog, Context, Offset
from campuscrawl.console.rendering import (
    ROWS_PER_PAGE,
    OrjsonResponse,
    PaginatedRows,
    paginate_rows,
    render_template,
    set_outcome_message,
)
from campuscrawl.console.triage import describe_page_recheck
from campuscrawl.findings import list_findings
from campuscrawl.frontier.tasks import get_record_url
from campuscrawl.graph import links_to
from campuscrawl.graph.reports import find_linking_pages
from campuscrawl.search.titles import build_titles
from campuscrawl.store import Record
from campuscrawl.store.skips import iter_current_skips
from campuscrawl.store.tables import PAGES, SKIPPED

api, pages = APIRouter(prefix="/api", tags=["URLs"]), APIRouter()

MAX_SKIPS = 10_000
_FIELDS = ("host", "content_type", "format", "description", "noindex", "canonical", "duplicate", "source",
           "unread_location", "first_seen", "changed_at", "history", "text", "links")  # fmt: skip


@api.get("/pages/{id}", name="page", response_model=Record)
def get_page(
    console: Context,
    id: str,
    all_sources: Annotated[
        bool, Query(description="List every linking page, not the 100 highest ranked.")
    ] = False,
) -> Response:
    """A stored or skipped URL: why, its history, text, links in and out, and findings."""
    page = _describe_page(console, id)
    if all_sources:
        page["linked_from"] = find_linking_pages(console.store, id)
    return OrjsonResponse(page)


@api.post("/pages/{id}/recheck", name="recheck")
def post_recheck(console: Context, catalog: Catalog, response: Response, id: str) -> Record:
    """Fetch a page now, and update its findings. The response is sent when that completes."""
    address = _get_unmasked_url(console, id)
    was_read, findings = recheck_url(console.get_current_workspace(), address)
    console.result_cache.invalidate_results()
    trace = describe_url(console.project, address) | {"findings": findings}
    set_outcome_message(response, describe_page_recheck(catalog, trace, was_read))
    return trace


@api.get("/skipped", name="skipped")
def get_skipped(
    console: Context,
    reason: str = "",
    limit: Annotated[int, Query(ge=1, le=MAX_SKIPS)] = ROWS_PER_PAGE,
    offset: Annotated[Offset, Query(le=10**9)] = 0,
) -> list[Record]:
    """URLs that were not fetched, by host. `campus export skipped` streams them all."""
    return [
        {name: skip.get(name) for name in ("id", "url", "reason", "detail", "referrer")}
        for skip in islice(_iter_skips(console, reason), offset, offset + limit)
    ]


@pages.get("/pages/{id}")
def render_url_page(
    request: Request, console: Context, id: str, offset: Offset = 0, source_offset: Offset = 0
) -> Response:
    page = _describe_page(console, id)
    sources: PaginatedRows | None = PaginatedRows(page["linked_from"], 0, page["in_degree"])
    pending = False
    # Only the first page of linking pages is precomputed.
    if source_offset:
        rows, pending = console.result_cache.get_result(
            ("sources", id), lambda: find_linking_pages(console.store, id)
        )
        sources = None if rows is None else paginate_rows(rows, source_offset)
    links = paginate_rows(page["links"], offset)
    stored = console.store.get(PAGES, [id], ["url", "title", "format", "referrer"])
    title = build_titles(console.store, stored.values()).get(id)
    return render_template(
        request, "url.html", page=page, title=title, links=links, sources=sources, pending=pending
    )


@pages.get("/skipped")
def render_skipped_page(request: Request, console: Context, reason: str = "", offset: Offset = 0) -> Response:
    ids, pending = console.result_cache.get_result(
        ("skipped", reason), lambda: [skip["id"] for skip in _iter_skips(console, reason)]
    )
    listed = None if ids is None else paginate_rows(ids, offset)
    if listed:
        skips = console.store.get(SKIPPED, listed.rows)
        listed = listed._replace(rows=[skips[id] for id in listed.rows if id in skips])
    reasons = sorted(console.store.count_records(SKIPPED, "reason"))
    return render_template(request, "skipped.html", listed=listed, reasons=reasons, pending=pending)


def _iter_skips(console: AppState, reason: str) -> Iterator[Record]:
    return iter_current_skips(console.store, {"reason": reason} if reason else {}, "host")


def _get_unmasked_url(console: AppState, id: str) -> str:
    """Return the unmasked URL for `id`. It may contain a sensitive value, so never display it."""
    for table in (PAGES, SKIPPED) if id.isalnum() else ():
        if record := console.store.get(table, [id], ["url", "address"]).get(id):
            return get_record_url(record)
    raise HTTPException(404, "No stored or skipped URL has this id.")


def _describe_page(console: AppState, id: str) -> Record:
    store = console.store
    trace = describe_url(console.get_current_workspace(), _get_unmasked_url(console, id))
    stored = store.get(PAGES, [id], _FIELDS).get(id, {})
    inbound = links_to(store, id)
    return {
        **trace,
        **{name: stored.get(name) for name in _FIELDS},
        "history": _to_dicts(("time", "status", "change"), stored.get("history")),
        "links": _to_dicts(("target", "text", "nofollow"), stored.get("links")),
        "linked_from": inbound.pages,
        "in_degree": inbound.total,
        "pagerank": inbound.pagerank,
        "findings": list(list_findings(store, page=id, fix_days=console.project.config["CAMPUS_FIX_DAYS"])),
    }


def _to_dicts(names: tuple[str, ...], rows: list[list[object]] | None) -> list[Record]:
    return [dict(zip(names, row, strict=True)) for row in rows or ()]
