"""Lists of pages without new text are fully crawled, while traps that resemble them end."""

import calendar
import random
import string
from collections import Counter
from datetime import date, timedelta

from tests.support.crawling import build_article, get_stored_pages
from tests.support.site import HTML, build_page, generate_words

DELETED_IDS = range(5, 144)


def get_random_letters(count):
    return "".join(random.choices(string.ascii_uppercase, k=count))


def serve_dated_articles(hit):
    if article_id := hit.get_parameter("id"):
        neighbors = [
            f"view?id={int(article_id) + step}" for step in (-1, 1) if 0 <= int(article_id) + step < 200
        ]
        return build_page(
            "See the notice board", *neighbors, title=date(2025, 1, 1) + timedelta(int(article_id))
        )
    index = int(hit.get_parameter("page", 0))
    items = "".join(
        f'<li><a href="view?id={n}">{date(2025, 1, 1) + timedelta(n)}</a>'
        for n in range(20 * index, 20 * index + 20)
    )
    return build_page(items, *[f"list?page={index + 1}"] * (index < 9), title="Bulletins")


def serve_thumbnails(hit):
    if hit.path == "/album":
        return build_page("Photos", *(f"photo?n={n}" for n in range(300)))
    if hit.path == "/photo":
        return build_page(
            "Photos", "album", f"{hit.get_parameter('n')}.jpg", f"large?n={hit.get_parameter('n')}"
        )
    return build_page("Photos", "album")


def serve_deleted_run(hit, status=200):
    article_id = int(hit.get_parameter("id", 0))
    links = [f"/read?id={article_id + 1}"] * (article_id < 150)
    if article_id in DELETED_IDS:
        return status, HTML, build_page("This article was withdrawn", *links)
    return build_article(article_id, *links)


def serve_deleted_run_as_404(hit):
    return serve_deleted_run(hit, 404)


def serve_deleted_items(hit):
    if article_id := hit.get_parameter("id"):
        return (
            build_page("This article was withdrawn")
            if int(article_id) in DELETED_IDS
            else build_article(article_id)
        )
    return (
        build_page("Index", *(f"/item?id={n}" for n in range(150)))
        if hit.path == "/index"
        else build_page("Index", "index")
    )


def serve_full_error_pages(hit):
    if hit.path == "/":
        return build_article("home", "/missing", "/broken")
    status = {"/missing": 404, "/broken": 500}.get(hit.path)
    return (status, HTML, build_article(hit.path, f"{hit.path}/child")) if status else build_article(hit.path)


def serve_captcha_calendar(hit):
    year, month = divmod(index := int(hit.get_parameter("m", 2026 * 12)), 12)
    grid = calendar.HTMLCalendar().formatmonth(year, month + 1)
    return build_page(f"{grid}<p>Type the code {get_random_letters(4)}", f"?m={index - 1}", f"?m={index + 1}")


def serve_spaced_captcha(hit):
    captchas = f"验证码<p>{' '.join(get_random_letters(5))}<p>{get_random_letters(6)}"
    return build_page(captchas, f"?m={int(hit.get_parameter('m', 0)) + 1}")


def serve_calendar_with_days(hit):
    if hit.path == "/day":
        return build_page("No events")
    index = int(hit.get_parameter("m", 0))
    return build_page("No events", *(f"/day?n={30 * index + n}" for n in range(30)), f"/month?m={index + 1}")


def serve_date_picker(hit):
    first_day = date.fromisoformat(hit.get_parameter("date", "2026-03-01")).replace(day=1)
    return build_page("No events", *(f"/pick?date={first_day + timedelta(n)}" for n in range(32)))


def serve_relative_error_links(hit):
    if hit.path == "/":
        return build_article("home", *(f"/old/{n}/" for n in range(3)))
    return (
        404,
        HTML,
        build_page(
            generate_words(random.random()), "about/", "news/index.html", "../people/list/", "help.html"
        ),
    )


#: Each site, with the targets that must be stored.
FINITE_SITES = {
    serve_dated_articles: [f"/view?id={n}" for n in range(200)],
    serve_thumbnails: [f"/{name}?n={n}" for n in range(300) for name in ("photo", "large")],
    serve_deleted_run: [f"/read?id={n}" for n in range(1, 151)],
    serve_deleted_run_as_404: [f"/read?id={n}" for n in range(1, 151)],
    serve_deleted_items: [f"/item?id={n}" for n in range(150)],
    serve_full_error_pages: ["/missing/child", "/broken/child"],
}
TRAP_SITES = [
    serve_captcha_calendar,
    serve_spaced_captcha,
    serve_calendar_with_days,
    serve_date_picker,
    serve_relative_error_links,
]


def test_finite_lists_are_fully_crawled_and_traps_end(start_site, make_workspace, frontier_settings):
    handlers = {f"127.0.0.{n}": handler for n, handler in enumerate([*FINITE_SITES, *TRAP_SITES], 1)}
    site = start_site(
        lambda hit: None if hit.path.endswith((".txt", ".xml")) else handlers[hit.host](hit), handlers
    )
    workspace = make_workspace(
        *map(site.get_host_url, handlers), CAMPUS_HOST_PAGES=1000, RETRY_TIMES=0, **frontier_settings
    )
    workspace.run_crawl(workers=2 if frontier_settings else 1)

    stored_urls = {record["url"] for record in workspace.export_records("pages")}
    request_counts = Counter(handlers[hit.host] for hit in site.log)
    missing_counts = Counter(
        handler.__name__
        for host, handler in handlers.items()
        for target in FINITE_SITES.get(handler, ())
        if site.get_host_url(host) + target not in stored_urls
    )
    excess_counts = {h.__name__: request_counts[h] for h in TRAP_SITES if not 5 < request_counts[h] <= 200}
    assert (missing_counts, excess_counts) == ({}, {})


def test_list_of_one_word_pages_is_fully_crawled(start_site, make_workspace):
    def serve_glossary(hit):
        index = int(hit.get_parameter("n", 0))
        return build_page("Glossary", *[f"/?n={index + 1}"] * (index < 200), title=generate_words(index, 1))

    workspace = make_workspace(start_site(serve_glossary).url)
    workspace.run_crawl()
    assert "/?n=200" in get_stored_pages(workspace)
