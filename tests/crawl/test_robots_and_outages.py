"""robots.txt, overload statuses, outages and recovery."""

import asyncio
import time
from email.utils import formatdate
from functools import partial
from itertools import pairwise

from tests.support.crawling import build_article, build_tree_page, get_skip_reasons, get_stored_pages
from tests.support.servers import wait_until
from tests.support.site import HTML, RawResponse, build_redirect

DENY = "User-agent: *\nDisallow: /secret"


def test_each_kind_of_robots_txt_response(start_site, make_workspace, frontier_settings):
    def serve_redirect_chain(length, hit):
        step = int(hit.get_parameter("n", 0))
        return build_redirect(f"/robots.txt?n={step + 1}") if step < length else DENY

    responses = {
        "missing": (404, HTML, DENY),
        "forbidden": (403, HTML, ""),
        "six redirects": partial(serve_redirect_chain, 6),
        "five redirects": partial(serve_redirect_chain, 5),
        "huge": DENY + "\n#" + "x" * 2_000_000,
        "failing": (500, HTML, ""),
        "overloaded": (429, HTML, ""),
        "empty reply": RawResponse(b""),
        "long delay": "User-agent: *\nCrawl-delay: 86400",
    }
    sites = {
        name: start_site(
            {"/robots.txt": response, "/": build_article(name, "/secret"), "/secret": build_article(n)},
            [f"127.0.1.{n}"],
        )
        for n, (name, response) in enumerate(responses.items(), 1)
    }
    workspace = make_workspace(*(site.url for site in sites.values()), CAMPUS_PATIENCE=1, **frontier_settings)
    workspace.run_crawl(workers=2)
    fetched = {name: [t for t in site.list_targets() if "robots" not in t] for name, site in sites.items()}
    assert fetched == {
        **dict.fromkeys(["missing", "forbidden", "six redirects"], ["/", "/secret"]),  # noqa: RUF024
        **dict.fromkeys(["five redirects", "huge"], ["/"]),  # noqa: RUF024
        **dict.fromkeys(["failing", "overloaded", "empty reply", "long delay"], []),  # noqa: RUF024
    }
    down = {each["site"]: each["reason"] for each in workspace.run_json("stats")["down"]}
    assert down == {
        **{sites[name].url: "host_down" for name in ("failing", "overloaded", "empty reply")},
        sites["long delay"].url: "crawl_delay",
    }
    assert not sites["huge"].list_repeated_requests()


def test_robots_txt_is_refetched_after_max_age(start_site, make_workspace):
    def serve_pages(hit):
        if hit.path == "/robots.txt":
            return 200, {"Cache-Control": "max-age=1"}, "User-agent: *\nDisallow: /" * (len(site.log) > 1)
        return build_tree_page(30, hit)

    site = start_site(serve_pages)
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=0.3)
    workspace.run_crawl()
    assert 1 <= len(site.list_targets()) <= 4
    assert set(get_skip_reasons(workspace).values()) == {"robots"}


def test_temporary_outage_loses_no_page(start_site, make_workspace, frontier_settings):
    site = start_site(partial(build_tree_page, 60))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=0.02, **frontier_settings)
    site.stop_listening()
    worker = workspace.start_worker()
    wait_until(lambda: "starts crawl" in worker.log.read_text())
    time.sleep(0.5)
    site.start_listening()
    wait_until(lambda: len(site.log) > 20)
    site.stop_listening()
    time.sleep(2)
    site.start_listening()
    workspace.wait_for_worker(worker)
    assert (len(get_stored_pages(workspace)), get_skip_reasons(workspace)) == (60, {})


def test_overload_status_delays_the_whole_host(start_site, make_workspace, frontier_settings):
    overload_responses = {
        "/1": [(429, {"Retry-After": "1"}, "")],
        "/2": [
            lambda _: (
                503,
                {"Date": formatdate(5000, usegmt=True), "Retry-After": formatdate(5002, usegmt=True)},
                "",
            )
        ],
        "/3": [(503, {}, "")],
    }
    site = start_site(
        lambda hit: (
            overload_responses[hit.path].pop()
            if overload_responses.get(hit.path)
            else build_tree_page(12, hit)
        )
    )
    workspace = make_workspace(f"{site.url}/0", **frontier_settings)
    workspace.run_crawl(workers=2)
    waits = {a.target: b.start - a.end for a, b in pairwise(site.log) if a.status in (429, 503)}
    assert waits["/1"] >= 1
    assert waits["/2"] >= 2
    assert waits["/3"] >= 1
    assert [record["status"] for record in get_stored_pages(workspace).values()] == [200] * 12


def test_long_retry_after_blocks_the_host_in_later_crawls(start_site, make_workspace, frontier_settings):
    site = start_site(
        lambda hit: (429, {"Retry-After": "86400"}, "") if hit.path == "/2" else build_tree_page(6, hit)
    )
    workspace = make_workspace(f"{site.url}/0", **frontier_settings)
    workspace.run_crawl()
    assert get_skip_reasons(workspace) == dict.fromkeys(["/2", "/3", "/4", "/5"], "retry_after")
    workspace.run_crawl()
    assert site.log[-1].target == "/2"
    assert set(get_stored_pages(workspace)) == {"/0", "/1"}


def test_failing_pages_do_not_affect_other_pages(start_site, make_workspace):
    async def serve_hanging(_):
        await asyncio.sleep(30)

    failing_responses = {
        "/1": (500, HTML, "oops"),
        "/2": (503, HTML, "busy"),
        "/3": RawResponse(b""),
        "/4": serve_hanging,
    }
    site = start_site(lambda hit: failing_responses.get(hit.path) or build_tree_page(31, hit))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_TIMEOUT=1, RETRY_TIMES=1, CAMPUS_PATIENCE=6)
    workspace.run_crawl()
    assert {t: r["status"] for t, r in get_stored_pages(workspace).items() if r["status"] != 200} == {
        "/1": 500,
        "/2": 503,
    }
    assert get_skip_reasons(workspace).keys() == {"/3", "/4"}
    assert "/30" in get_stored_pages(workspace)


def test_page_named_as_a_sitemap_is_stored_and_robots_txt_is_not(start_site, make_workspace):
    site = start_site(
        {
            "/robots.txt": "Sitemap: /map.html\nSitemap: /gone.xml",
            "/gone.xml": build_redirect("/moved"),
            "/": build_article("home", "/robots.txt"),
            "/map.html": build_article("map", "/first"),
            "/moved": build_article("moved", "/second"),
            "/first": build_article("first"),
            "/second": build_article("second"),
        }
    )
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    assert set(get_stored_pages(workspace)) == {"/", "/map.html", "/moved", "/first", "/second"}
    assert site.list_repeated_requests() == []
