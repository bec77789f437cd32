"""The rate limits of several real workers, checked against the web server's log."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise

from tests.support.crawling import build_tree_page, get_skip_reasons, get_stored_pages, install_fake_resolver
from tests.support.servers import wait_until
from tests.support.uneven_campus import UnevenCampus

#: On a busy machine the server records a start up to two ticks of the kernel's clock late.
JITTER = 0.03


async def serve_slowly(seconds, size, hit):
    await asyncio.sleep(seconds)
    return build_tree_page(size, hit)


def test_limits_hold_across_two_hundred_hosts(make_workspace, frontier_settings):
    with UnevenCampus(scale=1) as campus:
        workspace = make_workspace(**frontier_settings)
        campus.prepare_workspace(workspace)
        workspace.run_crawl(workers=3)
    site = campus.site
    assert len(site.list_targets()) == len(workspace.export_records("pages")) == sum(campus.sizes.values())
    assert not site.list_repeated_requests()
    assert site.get_min_interval(since="end") >= campus.delay
    assert site.get_min_interval(by="address") >= campus.address_delay - JITTER
    assert (site.get_max_concurrency(), site.get_max_concurrency("address") <= campus.address_limit) == (
        1,
        True,
    )


def test_overrides_and_the_adaptive_delay(start_site, make_workspace, frontier_settings):
    def serve_delayed(hit):
        return "User-agent: *\nCrawl-delay: 0.4" if hit.path == "/robots.txt" else build_tree_page(5, hit)

    concurrent_site = start_site(partial(serve_slowly, 0.5, 16), ["127.0.0.2"])
    slow_site = start_site(partial(serve_slowly, 0.15, 6), ["127.0.0.3"])
    crawl_delay_site = start_site(serve_delayed, ["127.0.0.4"])
    depth_limited_site, page_limited_site = (
        start_site(partial(build_tree_page, 99), ["127.0.0.5"]),
        start_site(partial(build_tree_page, 99), ["127.0.0.6"]),
    )
    overrides = {
        "127.0.0.2": {"concurrency": 3, "delay": 0.1},
        "127.0.0.5": {"depth": 1},
        "127.0.0.6": {"pages": 9},
    }
    workspace = make_workspace(f"{concurrent_site.url}/0", CAMPUS_SITES=overrides, **frontier_settings)
    workspace.run_crawl(workers=3)
    assert concurrent_site.get_max_concurrency() == 3
    assert concurrent_site.get_min_interval() >= 0.1 - JITTER

    workspace.set_settings(CAMPUS_DELAY_FACTOR=2)
    workspace.run_campus(
        "seeds",
        "add",
        *(f"{site.url}/0" for site in (slow_site, crawl_delay_site, depth_limited_site, page_limited_site)),
    )
    workspace.run_campus("blacklist", "add", "127.0.0.2")
    workspace.run_crawl(workers=3)
    assert slow_site.get_min_interval(since="end") >= 0.3
    assert crawl_delay_site.get_min_interval(since="end") >= 0.4
    assert (len(depth_limited_site.list_targets()), len(page_limited_site.list_targets())) == (6, 9)
    assert {"depth_limit", "page_limit"} <= {
        record["reason"] for record in workspace.export_records("skipped")
    }


def test_overloaded_hosts_delay_their_shared_address(start_site, make_workspace, frontier_settings):
    refused = set()

    def serve_pages(hit):
        if hit.path == "/1" and hit.host != "c.test" and hit.host not in refused:
            refused.add(hit.host)
            return 503, {"Retry-After": "2"}, ""
        return build_tree_page(40, hit)

    site = start_site(serve_pages)
    workspace = make_workspace(*(f"http://{name}.test:{site.port}/0" for name in "abc"), **frontier_settings)
    workspace.set_settings(CAMPUS_IP_CONCURRENCY=1, DOWNLOAD_DELAY=0.03)
    install_fake_resolver(workspace, a="127.0.0.1", b="127.0.0.1", c="127.0.0.1")
    workspace.run_crawl(workers=2)
    assert [b.start - a.end for a, b in pairwise(site.log) if a.status == 503][1] >= 2
    assert len(workspace.export_records("pages")) == 120


def test_delay_holds_despite_clock_skew(start_site, make_workspace, frontier_settings):
    site = start_site(partial(build_tree_page, 25))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=0.1, **frontier_settings)
    workspace.append_lines(
        "settings.py",
        "import os, time",
        "time.time = lambda real=time.time: real() + 999 * (os.getpid() % 7 - 3)",
    )
    workspace.run_crawl(workers=3)
    assert site.get_min_interval(since="end") >= 0.1
    assert (len(get_stored_pages(workspace)), site.list_repeated_requests()) == (25, [])


def test_nothing_is_fetched_outside_the_window(start_site, make_workspace, frontier_settings):
    now = datetime.now(UTC)
    closed_window = f"{now + timedelta(hours=2):%H:%M}-{now + timedelta(hours=3):%H:%M}"
    site = start_site(partial(build_tree_page, 5))
    workspace = make_workspace(
        f"{site.url}/0", CAMPUS_WINDOWS=[closed_window], CAMPUS_TIME_ZONE="UTC", **frontier_settings
    )
    waiting_worker = workspace.start_worker()
    wait_until(
        lambda: "window is closed" in waiting_worker.log.read_text() and workspace.run_json("stats")["queued"]
    )
    assert not site.log
    workspace.set_settings(CAMPUS_WINDOWS=["daily"])
    workspace.run_crawl()
    workspace.wait_for_worker(waiting_worker)
    assert (len(get_stored_pages(workspace)), get_skip_reasons(workspace)) == (5, {})
