"""Each trap costs a bounded number of requests, and finite sections that resemble one are fully crawled."""

import calendar
import random
import re
import secrets
from collections import Counter
from datetime import date, timedelta
from urllib.parse import urlencode

from tests.support.crawling import build_article, get_stored_pages
from tests.support.site import build_page, generate_words

BOILERPLATE = "".join(f"<p>{generate_words(f'footer {n}', 20)}</p>" for n in range(30))
PRODUCTS = [(generate_words(f"product {n}", 2), random.Random(n).choices("abcd", k=4)) for n in range(40)]
FACETS = ("colour", "size", "brand", "stock")


def serve_months(hit):
    year, month = divmod(number := int(hit.get_parameter("m", 2026 * 12)), 12)
    grid = calendar.HTMLCalendar().formatmonth(year, month + 1)
    footer = f"Visitor {random.randrange(10**6)}, made in {random.random():.4f} s"
    footer += f" at {date.today()} 12:{number % 60:02}"
    return build_page(
        grid + footer,
        f"?m={number - 1}",
        f"?m={number + 1}",
        title=f"{calendar.month_name[month + 1]} {year}",
    )


def serve_days(hit):
    day = date(*map(int, re.findall(r"\d+", hit.path) or (2026, 3, 1)))
    links = [f"/days/{day + timedelta(step):%Y/%m/%d}/" for step in (-7, -1, 1, 7)]
    return build_page(
        f"{day:%A, %B %d %Y}: 没有活动 {day:%Y年%m月%d日} 星期{'一二三四五六日'[day.weekday()]}", *links
    )


def serve_past_the_end(hit):
    number = int(hit.get_parameter("page", 1))
    pager = "".join(f'<a href="?page={n}">{n}</a> ' for n in range(max(1, number - 4), number + 5))
    return build_page(
        (generate_words(number) if number <= 5 else f"No results {number * 10 - 9}-{number * 10}") + pager
    )


def serve_facets(hit):
    filters = {name: value for name in (*FACETS, "sort", "view") if (value := hit.get_parameter(name))}
    products = [
        name
        for name, traits in PRODUCTS
        if all(filters.get(f, t) == t for f, t in zip(FACETS, traits, strict=True))
    ]
    random.Random(filters.get("sort")).shuffle(products)
    links = [
        f"?{urlencode({**filters, name: value})}" for name in (*FACETS, "sort", "view") for value in "abcd"
    ]
    return build_page(
        f"{len(products)} found for {' '.join(filters.values())}<li>" + "<li>".join(products), *links
    )


def serve_symlinks(hit):
    name = hit.path.rpartition("/")[2]
    return (
        build_article(f"file {name}")
        if name
        else build_page("Index", "here/", "there/", "up/", *(f"{n}.html" for n in "abcdefgh"))
    )


def serve_soft_404(hit):
    return build_page(f"Sorry, {hit.path} was not found.", "about/", "news/", "people/", "contact/")


def serve_sessions(hit):
    number = int(hit.get_parameter("p", 0))
    token = secrets.token_hex(8)
    return build_article(
        f"session {number}", *(f"?p={n}&zk={token}" for n in (0, 1, 2, number + 1, number + 2) if n < 100)
    )


def serve_redirects(hit):
    return 302, {"Location": f"/redirects/{secrets.token_hex(4)}"}, ""


def serve_nested(hit):
    return build_page("Please sign in", f"/nested/?{urlencode({'next': hit.target})}")


def serve_news(hit):
    number = int(hit.get_parameter("page", 1))
    return build_page(
        f"{generate_words(f'headline {number}', 6)}{BOILERPLATE}", *[f"?page={number + 1}"] * (number < 500)
    )


def serve_articles(hit):
    number = int(hit.get_parameter("id", 1))
    return build_page(
        f"{BOILERPLATE}<p>{generate_words(f'body {number}', 8)}",
        *[f"?id={number + 1}", f"?id={number * 2}"] * (number < 1000),
    )


def serve_rosters(hit):
    number = int(hit.get_parameter("class", 1))
    rng = random.Random(number)
    rows = "".join(f"<tr><td>{rng.randrange(10**6, 10**7)}<td>{rng.randrange(100)}" for _ in range(8))
    return build_page(f"<table>{rows}</table>", *[f"?class={number + 1}"] * (number < 300), title="Marks")


def serve_events(hit):
    number = int(hit.get_parameter("m", 0))
    return build_page(
        generate_words(f"event {number}") if number % 20 == 0 and 0 <= number <= 200 else "Nothing",
        f"?m={number + 1}",
    )


def serve_twins(hit):
    return build_article(hit.path) if hit.path.endswith("html") else build_page("Contents", "own.html")


def serve_views(hit):
    day = date.fromisoformat(hit.get_parameter("date", "2026-03-01"))
    links = [f"{view}?date={day + timedelta(step)}" for view in ("day", "week", "list") for step in (-1, 1)]
    return build_page(f"Nothing in this {hit.path.rpartition('/')[2]}", *links)


def serve_detours(hit):
    number = int(hit.get_parameter("n", 0))
    if hit.path != "/detours/":
        return 302, {"Location": "/detours/"}, ""
    return build_page("No entries", f"?n={number + 1}", *(f"{name}?n={number}" for name in "abc"))


def serve_short_sessions(hit):
    token = secrets.token_hex(3)
    return build_article(f"short {hit.get_parameter('p', 0)}", *(f"?p={n}&s={token}" for n in range(20)))


def serve_teasers(hit):
    """Return a list whose pages have no new content, but link to stories that do."""
    number = int(hit.get_parameter("page", 1))
    if hit.get_parameter("id"):
        return build_article(hit.target)
    return build_page("News", f"story?id={number}", *[f"?page={number + 1}"] * (number < 110))


TRAP_HANDLERS = [
    serve_months,
    serve_days,
    serve_past_the_end,
    serve_facets,
    serve_symlinks,
    serve_soft_404,
    serve_sessions,
    serve_redirects,
    serve_nested,
]
TRAP_HANDLERS += [serve_views, serve_detours, serve_short_sessions]
FINITE_HANDLERS = [serve_news, serve_articles, serve_rosters, serve_events, serve_twins, serve_teasers]


def serve_campus(hit):
    sections = {
        section.__name__.removeprefix("serve_"): section for section in TRAP_HANDLERS + FINITE_HANDLERS
    }
    if hit.path == "/":
        return build_article(
            "home", *(f"/{name}/" for name in sections), *(f"/twins/{n}x/" for n in range(150))
        )
    return sections.get(hit.path.split("/")[1])


def test_traps_are_bounded_and_finite_sections_are_fully_crawled(
    start_site, make_workspace, frontier_settings
):
    site = start_site(serve_campus)
    workspace = make_workspace(site.url, CONCURRENT_REQUESTS_PER_DOMAIN=2, **frontier_settings)
    workspace.run_crawl(workers=2 if frontier_settings else 1)
    pages = get_stored_pages(workspace)
    request_counts = Counter(target.split("/")[1] for target in site.list_targets())
    assert {
        trap.__name__.removeprefix("serve_"): request_counts[trap.__name__.removeprefix("serve_")]
        for trap in TRAP_HANDLERS
        if not 3 <= request_counts[trap.__name__.removeprefix("serve_")] <= 200
    } == {}
    expected_targets = [
        *(f"/news/?page={n}" for n in range(2, 501)),
        *(f"/articles/?id={n}" for n in [*range(2, 1001), *range(1002, 1999, 2)]),
        *(f"/rosters/?class={n}" for n in range(2, 301)),
        *(f"/events/?m={n}" for n in range(20, 201, 20)),
        *(f"/teasers/story?id={n}" for n in range(1, 111)),
        *(f"/twins/{n}x/own.html" for n in range(150)),
        *(f"/past_the_end/?page={n}" for n in range(2, 6)),
    ]
    assert [target for target in expected_targets if target not in pages] == []
    assert {re.sub(r"&zk=.*", "", t) for t in pages} >= {f"/sessions/?p={n}" for n in range(100)}
    assert not any(
        record["duplicate_of"] for target, record in pages.items() if target.startswith("/rosters")
    )

    trap = next(trap for trap in workspace.run_json("stats")["traps"] if "months" in trap["pattern"])
    assert workspace.run_json("why", trap["examples"][0])["trap"]["blacklist"] == trap["blacklist"]


def test_mirror_is_fully_crawled(start_site, make_workspace):
    site = start_site(lambda hit: serve_news(hit) if hit.path == "/" else None, ["127.0.0.1", "127.0.0.2"])
    workspace = make_workspace(*(f"{site.get_host_url(address)}/?page=300" for address in site.addresses))
    workspace.run_crawl()
    pages = workspace.export_records("pages")
    assert (len(pages), sum(record["duplicate"] == "exact" for record in pages)) == (402, 201)


def test_traps_do_not_grow_from_crawl_to_crawl_and_can_be_exempted(start_site, make_workspace):
    def serve_blank(hit):
        number = int(hit.get_parameter("n", 0))
        return build_page("Nothing", *[f"?n={number + 1}"] * (number < 250)) if hit.path == "/" else None

    workspace = make_workspace(start_site(serve_blank).url)
    sizes = []
    for _ in range(3):
        workspace.run_crawl()
        sizes.append(len(get_stored_pages(workspace)))
    assert max(sizes) < 80
    workspace.set_settings(CAMPUS_TRAP_EXEMPT=[workspace.run_json("stats")["traps"][0]["blacklist"]])
    workspace.run_crawl()
    assert len(get_stored_pages(workspace)) == 251


def test_near_duplicates_and_canonical_urls(start_site, make_workspace):
    text = "<p>".join(generate_words(n) for n in range(20))
    copies = {
        "/first": build_page(f"{text}<p>Read 15 times", title="Notice"),
        "/near": build_page(f"{text}<p>Read 16 times", title="Notice"),
        "/other": build_page(f"{text}<p>Read 15 times", title="Another notice"),
        "/print": build_article("story", head='<link rel="canonical" href="/story">'),
    }
    site = start_site({"/": build_article("home", *copies), **copies, "/story": build_article("story")})
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    assert {
        target: record["duplicate_of"]
        for target, record in get_stored_pages(workspace).items()
        if record["duplicate_of"]
    } == {
        "/near": f"{site.url}/first",
        "/print": f"{site.url}/story",
    }
