"""Search, and the most searched terms."""

import logging
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel

from campuscrawl.console.auth import build_unauthorized_error
from campuscrawl.console.context import AppState, Blankable, Context, Dates, IsPublic, Offset, SiteParameter
from campuscrawl.console.rendering import OrjsonResponse, PaginatedRows, get_query_parameters, render_template
from campuscrawl.console.search_tokens import create_search_token, read_search_token
from campuscrawl.errors import CampusError
from campuscrawl.search import SearchResults, engine, log_search, popular_terms
from campuscrawl.search.popular import MAX_SIZE, sanitize_query
from campuscrawl.search.query import MAX_LENGTH
from campuscrawl.store.tables import FINDINGS, PAGES

logger = logging.getLogger(__name__)

api, pages = APIRouter(tags=["Search"]), APIRouter()

MAX_RESULTS = 100
RESULTS_PER_PAGE = 10
MAX_TERMS = 25


class SearchHit(BaseModel):
    """One search result."""

    id: str
    url: str
    title: str
    snippet: str
    snippet_html: str
    highlights: list[tuple[int, int]]
    score: float
    copies: int
    host: str
    format: str | None
    changed_at: str | None


class PopularTerm(BaseModel):
    """A search term, its rank and its count."""

    keyword: str
    priority: int
    count: int


@dataclass
class SearchFilters:
    """The query parameters that the search API and the search page share."""

    dates: Dates
    site: SiteParameter = ""
    type: Annotated[str, Query(description="Such as html, or pdf,xlsx.")] = ""
    finding: Annotated[str, Query(description="A kind of open finding, or `any`. Not for the public.")] = ""
    category: Annotated[str, Query(description="Logged with the search.")] = ""
    offset: Annotated[Offset, Blankable] = 0


@api.get("/search", name="search", response_model=list[SearchHit])
def get_search_results(
    console: Context,
    public: IsPublic,
    q: Annotated[str, Query(description='Words that must all occur; "a phrase" in quotation marks.')],
    filters: Annotated[SearchFilters, Depends()],
    limit: Annotated[int, Query(ge=1, le=MAX_RESULTS), Blankable] = RESULTS_PER_PAGE,
) -> Response:
    """Search pages and attachments. The header X-Total-Count has the number of matches."""
    total, hits = _run_search(console, q, filters, limit, public=public)
    return OrjsonResponse(hits, headers={"X-Total-Count": str(total)})


@api.get("/popular", name="popular", response_model=list[PopularTerm])
def get_popular_terms(
    console: Context,
    public: IsPublic,
    dates: Dates,
    size: Annotated[int, Query(ge=1, le=MAX_SIZE, description="Maximum number of terms."), Blankable] = 10,
    category: str = "",
    raw: Annotated[
        bool, Query(description="Without the excluded and pinned lists. Needs the token.")
    ] = False,
    unanswered: Annotated[bool, Query(description="Searches that found nothing. Needs the token.")] = False,
) -> Response:
    """The most searched terms; the top one has priority 0."""
    if public and (raw or unanswered):
        raise build_unauthorized_error()
    terms = popular_terms(
        console.store, console.project.local_config, size=size, from_date=dates.first, to_date=dates.last,
        category=category, curated=not raw, unanswered=unanswered,
    )  # fmt: skip
    return OrjsonResponse(terms)


@pages.get("/find")
def render_search_page(
    request: Request,
    console: Context,
    filters: Annotated[SearchFilters, Depends()],
    q: str = "",
    search: str = "",
) -> Response:
    repeated_query = read_search_token(search, q)
    typed_query = repeated_query or q
    total, hits = _run_search(console, typed_query, filters, RESULTS_PER_PAGE, is_new=not repeated_query)
    # The query may contain a leaked value, so the page shows it masked.
    masked_query = sanitize_query(console.get_current_workspace().scanner, typed_query)
    token = masked_query and create_search_token(typed_query.strip()[:MAX_LENGTH], masked_query)
    store = console.store
    return render_template(
        request,
        "search.html",
        query=get_query_parameters(request) | {"q": masked_query, "search": token},
        results=PaginatedRows(hits, filters.offset, min(total, engine.MAX_DEPTH), RESULTS_PER_PAGE),
        total=total,
        hosts=store.count_records(PAGES, "host"),
        formats=sorted(filter(None, store.count_records(PAGES, "format"))),
        kinds=sorted(store.count_records(FINDINGS, "kind")),
    )


@pages.get("/terms")
def render_terms_page(request: Request, console: Context, dates: Dates, category: str = "") -> Response:
    def count_terms(**options: bool) -> object:
        return popular_terms(
            console.store,
            console.project.local_config,
            size=MAX_TERMS,
            from_date=dates.first,
            to_date=dates.last,
            category=category,
            **options,
        )

    terms, pending = console.result_cache.get_result(
        ("terms", dates, category),
        lambda: [count_terms(), count_terms(curated=False), count_terms(curated=False, unanswered=True)],
    )
    return render_template(request, "terms.html", terms=terms, pending=pending)


def _run_search(
    console: AppState,
    query: str,
    filters: SearchFilters,
    limit: int,
    *,
    public: bool = False,
    is_new: bool = True,
) -> SearchResults:
    results = engine.search(
        console.store,
        query,
        site=filters.site,
        format=filters.type,
        period=console.to_time_range(filters.dates),
        finding=filters.finding,
        public=public,
        offset=filters.offset,
        limit=limit,
    )
    # Pagination does not count as a new search.
    if is_new and not filters.offset:
        total = results.total
        # "Found nothing" describes the words, not a filter that excludes their matches.
        if not total and any((filters.site, filters.type, filters.finding, *filters.dates)):
            total = engine.search(console.store, query, public=public, limit=1).total
        try:
            log_search(console.store, console.get_current_workspace().config, query, total, filters.category)
        except CampusError as error:
            logger.warning("A search was answered but not logged: %s", error)
    return results
