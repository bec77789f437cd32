"""Finds, in the link graph of one host, the pages through which new URLs are likely to appear.

A list links to several items: pages with similar URLs that few other pages link to. Only its first page is a
source, since a new item shifts all later pages.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

from campuscrawl.reading.html.attachments import is_download_url
from campuscrawl.store import Record
from campuscrawl.tampering import is_home
from campuscrawl.urls import NormalizedUrl, from_href
from campuscrawl.urls.heuristics import derive_patterns
from campuscrawl.watch.policy import SourceKind

GRAPH_FIELDS = ("url", "status", "format", "title", "depth", "duplicate", "redirect", "links")
MIN_ITEMS = 3
#: The minimum if the items' URLs look like the page's own, as those of related articles do.
MIN_SIMILAR_ITEMS = 8
#: A page with this many inbound links is in a menu or a sidebar.
MENU_DEGREE = 15
MAX_SECTIONS = 12
#: A host has at most this many lists, or one for each `PAGES_PER_LIST` pages, besides those in its menus.
MIN_LIST_LIMIT, PAGES_PER_LIST, MAX_LISTS = 30, 50, 300

_PAGER_WORDS = re.compile(
    r"\W*(?:(?:next|prev(?:ious)?|older|newer|first|last)(?: (?:page|posts|entries|\d+))?"
    r"|[上下尾末后前]一?[页頁]|(?:다음|이전|처음|마지막)(?:\s?페이지)?)\W*",
    re.I,
)
_PAGE_NUMBER_TEXT = re.compile(r"\W*(?:(?:page\s*|第)?\d{1,4}\s*[页頁]?|more)?\W*", re.I)
_PAGE_PARAMETER = r"(?:(?:cur[a-z]*|now|[ci])?page(?:d|_?(?:no|number|num|index))?|pg|pn)"
_LATER_PAGE = re.compile(
    rf"(?<!per)[?&/_-]{_PAGE_PARAMETER}[=/_-]?0*(?:[2-9]|[1-9]\d+)(?:[&/.]|$)"
    r"|[?&](?:\w+\.)?(?:offset|start|skip)=0*[1-9]|/index_\d+\.\w+$",
    re.I,
)
_PAGINATION = re.compile(rf"{_PAGE_PARAMETER}|offset|start|skip|index|\.\w+$|[\W\d_]", re.I)
_RECENT_CHANGES = re.compile(
    r"recent[_-]?changes|recently[_-]?updated|do=recent|最近更改|最近變更|최근_?바뀜", re.I
)
_DIRECTORY_TITLE = re.compile(r"(?:Index of|Directory listing for|\S+ -) /", re.I)
#: A wiki's views of its own history. Its recent changes cover all of them.
_WIKI_VIEW = re.compile(r"[?&](?:oldid|rev)=|action=history|do=revisions|(?:Special|特殊|특수):", re.I)

_ItemKind = Literal["", "download", "similar", "distinct"]


class _PageSummary(NamedTuple):
    id: str
    url: NormalizedUrl
    depth: int
    #: What it lists: files, URLs like its own, or other URLs. Empty if it has too few of any.
    item_kind: _ItemKind


def is_change_list(url: NormalizedUrl, title: str) -> bool:
    """Return whether the page has a row for each URL that says when that URL last changed."""
    is_directory = "?" not in url.path and _DIRECTORY_TITLE.match(title)
    return bool(is_directory or _RECENT_CHANGES.search(unquote(url.path)))


def is_later_page(url: NormalizedUrl) -> bool:
    return bool(_LATER_PAGE.search(url.path))


def is_wiki_view(url: NormalizedUrl) -> bool:
    return bool(_WIKI_VIEW.search(unquote(url.path)))


def is_pager_link(page_url: NormalizedUrl, target: NormalizedUrl, text: str) -> bool:
    """Return whether the link with `text` leads from one page of a list to another."""
    if _PAGER_WORDS.fullmatch(text):
        return True
    is_numbered, is_later = bool(_PAGE_NUMBER_TEXT.fullmatch(text)), is_later_page(target)
    return (is_numbered or is_later) and _strip_pagination(page_url) == _strip_pagination(target)


@lru_cache(maxsize=10_000)
def get_url_group(url: NormalizedUrl) -> str:
    """Return a key that the items of one list share, whether they are numbered or named."""
    if is_download_url(url):
        return "download"
    pattern = derive_patterns(url)[0]
    return pattern if "?" in pattern else re.sub(r"/[^/]+(/?)$", r"/*\1", pattern)


def find_sources(
    iter_pages: Callable[[], Iterable[Record]], seed_ids: Collection[str]
) -> dict[str, SourceKind]:
    """Return the kind of each source, by id. `iter_pages` is called twice, for records of `GRAPH_FIELDS`."""
    graph = _HostGraph(iter_pages())
    sources: dict[str, SourceKind] = {}
    pages, candidates = [], []
    for record in iter_pages():
        if not (url := from_href(record["url"])):
            continue
        is_copy = record.get("duplicate") == "exact"
        if record["id"] in seed_ids or (
            record["status"] < 400 and _is_front_page(url, record) and not is_copy
        ):
            sources[record["id"]] = "home"
        elif record["status"] in (200, 404) and not graph.is_later_page(url):
            page = _PageSummary(record["id"], url, record["depth"] or 0, "")
            # MediaWiki's recent changes have status 404 while there are none.
            served_format = record["format"] if record["status"] == 200 else None
            is_feed = served_format == "xml" and url.id in graph.navigation_ids
            if is_feed or is_change_list(url, record["title"]):
                candidates.append(page)
            elif served_format == "html" and not is_wiki_view(url):
                pages.append(page._replace(item_kind=graph.classify_items(url, record)))
    lists = _select_lists(pages, graph.item_ids)
    lists = sorted([*candidates, *lists], key=lambda page: (page.depth, -graph.degrees[page.url.id], page.id))
    limit = max(MIN_LIST_LIMIT, graph.page_count // PAGES_PER_LIST)
    ranked = [page for page in lists if page.url.id in graph.navigation_ids]
    ranked += [page for page in lists if page.url.id not in graph.navigation_ids][:limit]
    sources.update((page.id, "list") for page in ranked[:MAX_LISTS])
    others = [page for page in pages if page.id not in sources]
    sources.update((page.id, "section") for page in _select_sections(others, graph))
    return sources


class _HostGraph:
    """The inbound links of a host's pages, by URL id."""

    def __init__(self, pages: Iterable[Record]) -> None:
        self.degrees: Counter[str] = Counter()
        self.page_count = 0
        self._pager_targets: set[str] = set()
        self._other_targets: set[str] = set()
        #: The items of the lists that `classify_items` has seen, by the id of each list.
        self.item_ids: dict[str, list[str]] = {}
        #: The stored pages that may be items. A link to a form or a tool is skipped, and has no page.
        self._content_ids: set[str] = set()
        front_targets, redirects = set(), {}
        for record in pages:
            self.page_count += record["format"] == "html"
            if not (url := from_href(record["url"])):
                continue
            if not is_wiki_view(url):
                self._content_ids.add(url.id)
            if record.get("redirect") and (location := from_href(record["redirect"])):
                redirects[url.id] = location.id
            for target, text in _list_links(url, record):
                self.degrees[target.id] += 1
                if _is_front_page(url, record):
                    front_targets.add(target.id)
                elif target.id not in self._other_targets:
                    is_pager = is_pager_link(url, target, text)
                    (self._pager_targets if is_pager else self._other_targets).add(target.id)
        self._other_targets |= front_targets
        threshold = min(MENU_DEGREE, max(5, self.page_count // 2))
        self.menu_ids = {url_id for url_id, degree in self.degrees.items() if degree >= threshold}
        self.navigation_ids = self.menu_ids | front_targets
        self.navigation_ids |= {redirects[url_id] for url_id in self.navigation_ids & redirects.keys()}

    def is_later_page(self, url: NormalizedUrl) -> bool:
        return is_later_page(url) or (url.id in self._pager_targets and url.id not in self._other_targets)

    def classify_items(self, url: NormalizedUrl, record: Record) -> _ItemKind:
        """Return the kind of the largest group of items that the page lists, and record those items."""
        groups = defaultdict(list)
        for target, text in _list_links(url, record):
            if target.id in self._content_ids and (
                target.id in self.menu_ids or not is_pager_link(url, target, text)
            ):
                groups[get_url_group(target)].append(target)
        for group, targets in sorted(groups.items(), key=lambda item: -len(item[1])):
            items = [target for target in targets if target.id not in self.menu_ids]
            patterns = set(map(_get_pattern, items))
            is_similar = group == get_url_group(url) and (len(patterns) > 1 or _get_pattern(url) in patterns)
            if len(items) >= (MIN_SIMILAR_ITEMS if is_similar else MIN_ITEMS):
                self.item_ids[url.id] = [target.id for target in targets if _get_pattern(target) in patterns]
                return "download" if group == "download" else "similar" if is_similar else "distinct"
        return ""


def _select_lists(pages: list[_PageSummary], item_ids: dict[str, list[str]]) -> list[_PageSummary]:
    """Return the lists, and the pages with the URL pattern of one, which may be boards without posts."""
    group_sizes = Counter(get_url_group(page.url) for page in pages)
    self_listing = Counter(get_url_group(page.url) for page in pages if page.item_kind == "similar")
    listed_ids = {url_id for ids in item_ids.values() for url_id in ids}

    def is_article(page: _PageSummary) -> bool:
        """An article lists its attachments, or links to as many other articles as most articles do."""
        group = get_url_group(page.url)
        if page.item_kind == "download":
            return page.url.id in listed_ids
        return page.item_kind == "similar" and 2 * self_listing[group] > group_sizes[group]

    lists = [page for page in pages if page.item_kind and not is_article(page)]
    patterns = {_get_pattern(page.url) for page in lists}
    patterns -= {_get_pattern(page.url) for page in pages if page.item_kind == "similar"}
    return lists + [page for page in pages if not page.item_kind and _get_pattern(page.url) in patterns]


def _select_sections(pages: list[_PageSummary], graph: _HostGraph) -> list[_PageSummary]:
    """Return the pages in the site's navigation that are not items of a list or of the home page."""
    listed_ids = {url_id for ids in graph.item_ids.values() for url_id in ids}
    pages = [page for page in pages if page.url.id in graph.navigation_ids and page.url.id not in listed_ids]
    pattern_sizes = Counter(_get_pattern(page.url) for page in pages)
    pages = [
        page
        for page in pages
        if page.url.id in graph.menu_ids or pattern_sizes[_get_pattern(page.url)] <= MIN_ITEMS
    ]
    return sorted(pages, key=lambda page: (-graph.degrees[page.url.id], page.id))[:MAX_SECTIONS]


def _is_front_page(url: NormalizedUrl, record: Record) -> bool:
    return is_home(url) or (not record["depth"] and record["format"] == "html")


def _list_links(url: NormalizedUrl, record: Record) -> list[tuple[NormalizedUrl, str]]:
    """Return the target and text of each link to another page of the same host."""
    links = ((from_href(href), text) for href, text, _ in record.get("links") or ())
    return [(target, text) for target, text in links if target and target.host == url.host and target != url]


def _get_pattern(url: NormalizedUrl) -> str:
    return derive_patterns(url)[0]


def _strip_pagination(url: NormalizedUrl) -> str:
    return _PAGINATION.sub("", url.path)
