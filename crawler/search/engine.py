"""The full-text search that the command, the console and the API share."""

from collections.abc import Container
from typing import NamedTuple

from campuscrawl.errors import CampusError
from campuscrawl.findings import list_findings
from campuscrawl.search.query import parse_phrases
from campuscrawl.search.snippets import SnippetHighlighter
from campuscrawl.search.titles import build_titles
from campuscrawl.store.filters import SiteFilter
from campuscrawl.store.protocol import Record, StoreBackend, TextQuery, ValueRange
from campuscrawl.store.tables import BOOSTS_ID, FINDINGS, PAGES, RANKS

#: Elasticsearch's limit on `offset + limit`.
MAX_DEPTH = 10_000

_RESULT_FIELDS = ("id", "url", "host", "format", "changed_at")
_ANY_TIME = ValueRange()


class SearchResults(NamedTuple):
    """One page of hits, and the total number of matches."""

    #: Exact duplicates count once.
    total: int
    hits: list[Record]


def search(
    store: StoreBackend,
    query: str,
    *,
    site: str = "",
    format: str = "",
    period: ValueRange = _ANY_TIME,
    finding: str = "",
    public: bool = False,
    offset: int = 0,
    limit: int = 10,
) -> SearchResults:
    """Return up to `limit` hits for `query`, starting at `offset`.

    `period` (see `parse_time_range`) filters by a page's last change. `finding` is a kind of open finding, or
    `any`. `public` excludes pages with open or accepted findings.
    """
    if offset < 0 or limit < 1 or offset + limit > MAX_DEPTH:
        raise CampusError(
            f"limit must be at least 1, offset at least 0 and their sum at most {MAX_DEPTH:,}, "
            f"got limit={limit} and offset={offset}."
        )
    if public and finding:
        raise CampusError("Public search cannot filter by finding.")
    scope = SiteFilter(site)
    if not (phrases := parse_phrases(query)):
        return SearchResults(0, [])
    where = dict(scope.build_condition(store))
    page_ids = _find_pages_with_finding(store, finding.lower()) if finding else None
    if scope.partial:
        site_page_ids = {
            page["id"] for page in store.scan_records(PAGES, where, ["url"]) if page["url"] in scope
        }
        page_ids = site_page_ids if page_ids is None else site_page_ids & page_ids
    if format:
        where["format"] = [name.strip(" .").lower() for name in format.split(",")]
    if period != _ANY_TIME:
        where["changed_at"] = period
    # An accepted finding is stored as open.
    excluded_ids = store.count_records(FINDINGS, "page", {"state": "open"}) if public else ()
    boosts = store.get(RANKS, [BOOSTS_ID]).get(BOOSTS_ID, {}).get("boosts", ())
    total, groups = _collapse_duplicates(
        store, TextQuery(phrases, where, page_ids, excluded_ids, boosts), offset + limit
    )
    hits = _build_hits(store, groups[offset : offset + limit], SnippetHighlighter(phrases), excluded_ids)
    return SearchResults(total, hits)


def _find_pages_with_finding(store: StoreBackend, kind: str) -> set[str]:
    return {
        found["page"] for found in list_findings(store, state="open", kind=None if kind == "any" else kind)
    }


def _collapse_duplicates(store: StoreBackend, query: TextQuery, limit: int) -> tuple[int, list[list[Record]]]:
    """Return the number of matches for `query`, and the best matches grouped with their exact duplicates."""
    depth = 2 * limit + 20
    while True:
        matches = store.search(query, min(depth, MAX_DEPTH))
        pages = store.get(PAGES, [name for name, _ in matches.best], ["fingerprint", "duplicate_of"])
        groups: dict[str, list[Record]] = {}
        for name, score in matches.best:
            if page := pages.get(name):
                groups.setdefault(page.get("fingerprint") or name, []).append(page | {"score": score})
        # One more group than needed shows that the last one has all its copies.
        if len(groups) > limit or len(matches.best) < depth or depth >= MAX_DEPTH:
            return matches.total, list(groups.values())
        depth *= 8


def _build_hits(
    store: StoreBackend,
    groups: list[list[Record]],
    highlighter: SnippetHighlighter,
    excluded_ids: Container[str],
) -> list[Record]:
    originals = [min(group, key=lambda page: bool(page.get("duplicate_of")))["id"] for group in groups]
    pages = store.get(PAGES, originals, [*_RESULT_FIELDS, "title", "description", "text", "referrer"])
    titles = build_titles(store, pages.values(), excluded_ids)
    hits = []
    for name, group in zip(originals, groups, strict=True):
        if not (page := pages.get(name)):
            continue
        # A page that forbids archiving has no text, and nothing of it is quoted.
        quoted = ("", "") if page.get("text") is None else (page["text"], page.get("description") or "")
        snippet = highlighter.build_snippet(*quoted)
        hits.append(
            {field: page.get(field) for field in _RESULT_FIELDS}
            | {"title": titles[name], "score": group[0]["score"], "copies": len(group) - 1}
            | {"snippet": snippet.text, "highlights": snippet.highlights, "snippet_html": snippet.to_html()}
        )
    return hits
