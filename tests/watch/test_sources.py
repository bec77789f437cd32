"""Which pages of a link graph are sources, and which stored pages a source reports as changed."""

import pytest

from campuscrawl.middlewares.watch.changes import select_modified_entries
from campuscrawl.reading.sitemaps import SitemapEntry
from campuscrawl.urls import parse_url
from campuscrawl.watch.sources import find_sources

ORIGIN = "http://www.example.edu"


def find_source_targets(graph, missing_targets=()):
    """`graph` maps each target to its links, as pairs of target and text."""
    records = [
        {
            "id": parse_url(ORIGIN + target).id,
            "url": ORIGIN + target,
            "status": 404 if target in missing_targets else 200,
            "format": "html",
            "title": "",
            "depth": int(target != "/"),
            "links": [(ORIGIN + href, text, False) for href, text in links],
        }
        for target, links in graph.items()
    ]
    sources = find_sources(lambda: records, ())
    return {record["url"].removeprefix(ORIGIN) for record in records if record["id"] in sources}


@pytest.mark.parametrize(
    ("first_page", "later_page", "article", "pager_text"),
    [
        ("/b{board}/", "/b{board}/page/{page}/", "/b{board}/post-{id}/", "Older posts"),
        ("/xw{board}.htm", "/xw{board}/{page}.htm", "/info/10{board}/{id}.htm", "下页"),
        ("/{board}/list.htm", "/{board}/list{page}.htm", "/2026/c{board}a{id}/page.htm", "{page}"),
        ("/list.do?bbs={board}&perPage=10", "/list.do?bbs={board}&pageIndex={page}", "/view.do?n={id}", ""),
        ("/board{board}.html", "/board{board}_{page}.html", "/page{id}.html", "more"),
    ],
)
def test_only_first_pages_are_sources(first_page, later_page, article, pager_text):
    menu = [("/", "Home"), *((first_page.format(board=board), f"Board {board}") for board in range(3))]
    graph = {target: list(menu) for target, _ in menu}
    for board in range(2):  # The third board is empty.
        previous = None
        for page in range(1, 5):
            target = (later_page if page > 1 else first_page).format(board=board, page=page)
            items = [article.format(board=board, id=1000 * board + 100 * page + n) for n in range(10)]
            graph[target] = [*menu, *((item, "A title") for item in items)]
            for item in items:
                related = [(other, "Related") for other in items[:4] if other != item]
                tools = [(f"/tool?name={name}&page_id={item}", name) for name in ("edit", "print", "mail")]
                graph[item] = [*menu, *related, *tools]
            if previous:
                graph[previous].append((target, pager_text.format(page=page)))
            previous = target
    assert find_source_targets(graph) == {target for target, _ in menu}


def test_empty_recent_changes_are_a_source_unlike_other_missing_pages():
    missing = ["/wiki/Special:RecentChanges", "/wiki/About"]
    graph = {"/": [(target, "Menu") for target in missing], **dict.fromkeys(missing, ())}
    assert find_source_targets(graph, missing) == {"/", missing[0]}


def test_lastmod_counts_when_it_changes_unless_it_is_a_clock():
    urls, now = [parse_url(f"{ORIGIN}/{n}") for n in range(20)], 10**9
    fetch_times = dict.fromkeys((url.id for url in urls), now)
    entries = [SitemapEntry(url, now - 3600) for url in urls]
    modified, previous = select_modified_entries(entries, fetch_times, None)
    assert modified == []
    entries[3] = SitemapEntry(urls[3], now - 60)
    assert select_modified_entries(entries, fetch_times, previous)[0] == [entries[3]]
    assert (
        select_modified_entries([SitemapEntry(url, now + 1) for url in urls], fetch_times, previous)[0] == []
    )
