"""Commands and list edits that change a running crawl."""

import json
import subprocess
from functools import partial

import redis

from tests.support.crawling import build_article, build_tree_page, get_skip_reasons, get_stored_pages
from tests.support.servers import RedisServer, wait_until
from tests.support.smtp import MailServer
from tests.support.workspace import BIN


def test_list_edits_reach_every_worker(start_site, make_workspace, backend_settings):
    large_site = start_site(partial(build_tree_page, 5000), ["127.0.0.2"])
    blacklisted_site = start_site(lambda hit: build_tree_page(40, hit), ["127.0.0.3"])
    added_site = start_site({"/": build_article("late"), "/linked": build_article("linked")}, ["127.0.0.4"])
    home_site = start_site({"/": build_article("home", f"{added_site.url}/linked")})
    seeds = [home_site.url, f"{large_site.url}/0", f"{blacklisted_site.url}/0"]
    one = make_workspace(*seeds, DOWNLOAD_DELAY=0.15, **backend_settings)
    two = make_workspace(*seeds, DOWNLOAD_DELAY=0.15, **backend_settings) if backend_settings else one
    workers = [one.start_worker(), two.start_worker()]
    wait_until(lambda: len(blacklisted_site.log) > 4)

    two.append_lines("blacklist.txt", "127.0.0.3")
    wait_until(lambda: one.run_json("stats")["skipped"].get("blacklisted") and blacklisted_site.is_idle())
    assert len(blacklisted_site.list_targets()) < 40
    one.run_campus("blacklist", "remove", "127.0.0.3")
    one.append_lines("seeds.txt", added_site.url)
    wait_until(lambda: len(blacklisted_site.list_targets()) == 40 and len(added_site.list_targets()) == 2)
    two.run_campus("seeds", "remove", f"{large_site.url}/0")
    for worker in workers:
        one.wait_for_worker(worker)
    assert not blacklisted_site.list_repeated_requests()
    assert {record["url"].partition("//")[2][:9] for record in one.export_records("skipped")} == {"127.0.0.2"}


def test_pause_resume_and_stop(start_site, make_workspace, frontier_settings):
    one, two = (
        start_site(partial(build_tree_page, 5000), ["127.0.0.2"]),
        start_site(partial(build_tree_page, 5000), ["127.0.0.3"]),
    )
    workspace = make_workspace(f"{one.url}/0", f"{two.url}/0", DOWNLOAD_DELAY=0.05, **frontier_settings)
    with subprocess.Popen(
        [BIN / "campus", "workers", "2", "-L", "WARNING"], cwd=workspace.root
    ) as supervisor:
        try:
            wait_until(lambda: len(workspace.run_json("stats")["workers"]) == 2 and one.log and two.log)
            workspace.run_campus("pause", "127.0.0.2")
            wait_until(lambda: one.is_idle())
            assert not two.is_idle()
            workspace.run_campus("pause")
            wait_until(lambda: two.is_idle())
            stats = workspace.run_json("stats")
            assert (stats["state"], [host["delay"] for host in stats["hosts"]]) == ("paused", [0.05, 0.05])
            assert "127.0.0.2 stays paused" in workspace.run_campus("resume").stderr
            wait_until(lambda: not two.is_idle())
            assert one.is_idle()
            workspace.run_campus("resume", "127.0.0.2")
            wait_until(lambda: not one.is_idle())
            assert workspace.run_json("recheck", f"{one.url}/4000")["status"] == 200
        finally:
            workspace.run_campus("stop")
    assert supervisor.returncode == 0
    assert workspace.run_json("stats")["state"] == "stopped"
    assert len(workspace.export_records("pages")) == len(one.list_targets() + two.list_targets())


def test_join_argument_starts_no_crawl(start_site, make_workspace):
    site = start_site(partial(build_tree_page, 5))
    assert "no unfinished crawl" in make_workspace(f"{site.url}/0").run_crawl("-a", "join=1")
    assert not site.log


def test_patrol_repeats_crawls_and_rejects_a_second_instance(start_site, make_workspace):
    site = start_site(partial(build_tree_page, 3))
    workspace = make_workspace(f"{site.url}/0")
    with subprocess.Popen([BIN / "campus", "patrol", "--every", "1s"], cwd=workspace.root) as patrol:
        try:
            wait_until(lambda: site.log)
            assert "already running" in workspace.run_campus("patrol", status=2).stderr
            wait_until(lambda: len(site.list_targets()) >= 6)
        finally:
            patrol.terminate()
    assert sorted(site.list_targets()[:3]) == sorted(site.list_targets()[3:6]) == ["/0", "/1", "/2"]


def test_pushed_start_urls_are_crawled(start_site, make_workspace):
    first, second = (
        start_site(partial(build_tree_page, 30), ["127.0.0.2"]),
        start_site({"/late": build_article("late")}, ["127.0.0.3"]),
    )
    with RedisServer() as server, redis.Redis(port=server.port) as client:
        workspace = make_workspace(
            REDIS_URL=server.url,
            DOWNLOAD_DELAY=0.1,
            ITEM_PIPELINES={"scrapy_redis.pipelines.RedisPipeline": 950},
        )
        client.lpush("campus:start_urls", f"{first.url}/0", "{broken")
        worker = workspace.start_worker()
        wait_until(lambda: first.log)
        client.lpush("campus:start_urls", json.dumps({"url": f"{second.url}/late", "meta": {}}))
        assert "left out" in workspace.wait_for_worker(worker)
        assert (len(get_stored_pages(workspace)), get_skip_reasons(workspace)) == (31, {})
        assert (client.llen("campus:start_urls"), client.llen("campus:items")) == (0, 31)


def test_bloom_filter_reports_its_expected_loss(start_site, make_workspace, frontier_settings):
    site = start_site(partial(build_tree_page, 50))
    workspace = make_workspace(f"{site.url}/0", CAMPUS_BLOOM_CAPACITY=1000, **frontier_settings)
    workspace.run_crawl()
    assert (len(get_stored_pages(workspace)), site.list_repeated_requests()) == (50, [])
    assert 0 < workspace.run_json("stats")["bloom"]["expected_loss"] < 1e-6


def test_urgent_findings_are_mailed_while_a_long_crawl_runs(start_site, make_workspace):
    roster = "<table><tr><th>手机" + "".join(f"<tr><td>139204813{n}7" for n in range(8)) + "</table>"
    site = start_site(lambda hit: roster if hit.path == "/1" else build_tree_page(5000, hit))
    with MailServer() as mail:
        workspace = make_workspace(
            f"{site.url}/0", DOWNLOAD_DELAY=0.1, CAMPUS_CONTACT="desk@example.edu", **mail.settings
        )
        workspace.append_lines(
            "settings.py",
            "from campuscrawl.tasks import scheduler",
            "scheduler.ALERT_INTERVAL_MILLISECONDS = 500",
        )
        for _ in range(2):
            workspace.start_worker()
        wait_until(lambda: mail.recipients)
        count = len(site.log)
        wait_until(lambda: len(site.log) > count + 15)
        assert (mail.recipients, workspace.run_json("stats")["state"]) == (["desk@example.edu"], "running")
