"""`campus recheck` shares the crawl's rate limits, and nothing else."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.support.crawling import build_article, build_tree_page, get_stored_pages
from tests.support.servers import wait_until
from tests.support.site import build_redirect

DELAY = 0.5


def test_rechecks_keep_the_delay_in_every_crawl_state(start_site, make_workspace, frontier_settings):
    site = start_site(partial(build_tree_page, 500))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=DELAY, **frontier_settings)

    def recheck_page(number):
        assert workspace.run_json("recheck", f"{site.url}/{number}")["status"] == 200

    def get_crawl_stats():
        stats = workspace.run_json("stats")
        return [stats[name] for name in ("crawl", "state", "pages", "queued", "statuses", "workers")]

    with ThreadPoolExecutor() as pool:
        list(pool.map(recheck_page, (400, 401)))
        assert get_crawl_stats() == [0, "none", 0, 0, {}, []]
        concurrent_recheck = pool.submit(recheck_page, 402)
        worker = workspace.start_worker()
        concurrent_recheck.result()
    wait_until(lambda: "/0" in site.list_targets())
    recheck_page(403)
    workspace.run_campus("stop")
    workspace.wait_for_worker(worker)

    stats_before, request_count = get_crawl_stats(), len(site.list_targets())
    recheck_page(404)
    assert (get_crawl_stats(), site.list_targets()[request_count:]) == (stats_before, ["/404"])
    assert site.get_min_interval(since="end") >= DELAY


def test_recheck_keeps_the_address_delay_and_waits_for_follow_up_requests(
    start_site, make_workspace, frontier_settings
):
    pages = {"/moved": build_redirect("/target"), "/target": build_article("target")}
    site = start_site(lambda hit: pages.get(hit.path) or build_tree_page(500, hit))
    other_host = site.get_host_url("localhost")
    workspace = make_workspace(f"{site.url}/0", other_host, CAMPUS_IP_DELAY=0.3, **frontier_settings)
    workspace.start_worker()
    wait_until(lambda: len(site.log) > 4)
    assert workspace.run_json("recheck", f"{other_host}/moved")["status"] == 302
    assert get_stored_pages(workspace)["/target"]["status"] == 200
    assert site.get_min_interval(by="address") >= 0.3 - 0.012  # the server's clock has 11 ms ticks


def test_recheck_fails_if_the_page_was_not_read(start_site, make_workspace):
    pages = {"/": build_article("home")}
    site = start_site(pages)
    workspace = make_workspace(site.url, RETRY_TIMES=0, CAMPUS_PATIENCE=0)
    workspace.run_crawl()
    pages["/"] = (500, {}, "")
    assert workspace.run_json("recheck", site.url, status=1)["reason"] == "server_error"
    site.stop_listening()
    assert workspace.run_json("recheck", site.url, status=1)["reason"] == "host_down"
