"""A failover may roll the frontier back, but loses no page and shortens no delay."""

import socket
import time
from contextlib import closing
from functools import partial

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError
from campuscrawl.frontier import open_frontier
from campuscrawl.frontier.protocol import (
    CrawlState,
    EnqueueOperation,
    HostMetadataUpdate,
    SlotReservation,
    SyncRequest,
)
from tests.support.crawling import build_article, build_tree_page
from tests.support.sentinel import RESTRICTED_LOGIN, SentinelDeployment
from tests.support.servers import RedisServer, find_free_port, wait_until

DELAY = 0.1


def test_crawl_survives_a_crash_and_a_forced_failover_of_valkey(start_site, make_workspace):
    site = start_site(partial(build_tree_page, 90))
    robots = "User-agent: *\nCrawl-delay: 6"
    slow_site = start_site({"/robots.txt": (200, {}, robots), "/": build_article("slow")}, ["127.0.0.2"])
    with SentinelDeployment(program="valkey-server") as deployment:
        url = deployment.build_url(other_addresses=[f"127.0.0.1:{find_free_port()}"])
        workspace = make_workspace(f"{site.url}/0", REDIS_URL=url, DOWNLOAD_DELAY=DELAY)
        workers = [workspace.start_worker(), workspace.start_worker()]
        wait_until(lambda: len(site.log) > 3 and all(" crawl " in w.log.read_text() for w in workers))

        deployment.interrupt_replication()
        workspace.run_campus("seeds", "add", slow_site.url)
        workspace.run_campus("pause", "a.example")
        request_count = len(site.log) + 10
        wait_until(lambda: slow_site.log and len(site.log) > request_count)
        deployment.crash_primary()
        wait_until(site.list_repeated_requests)

        deployment.force_failover(overlap_seconds=2)
        for worker in workers:
            workspace.wait_for_worker(worker)
        status = workspace.run_json("stats")
        assert status["state"] == "finished"
        assert [host["host"] for host in status["hosts"] if host["paused"]] == ["a.example"]
        assert len(workspace.export_records("pages")) == 91
    assert site.get_min_interval(since="end") >= DELAY
    assert slow_site.get_min_interval() >= 6


def test_new_primary_leases_nothing_until_known_workers_have_left_the_old_one(tmp_path):
    def sync_batch(frontier, worker, sequence, **fields):
        return frontier.sync_batch(SyncRequest(worker, sequence, "crawl", 60_000, lease_count=1, **fields))

    with SentinelDeployment() as deployment:
        config = Config(tmp_path, {"REDIS_URL": deployment.build_url(RESTRICTED_LOGIN)})
        with closing(open_frontier(config)) as old:
            old.begin_crawl("", CrawlState(1, "crawl", "running"))
            sync_batch(old, "old", 1, metadata_updates=[HostMetadataUpdate("a", "robots", "{}", "", 400)])
            deployment.force_failover(overlap_seconds=0)
            with closing(open_frontier(config)) as new:
                assert not sync_batch(new, "new", 1, enqueues=[EnqueueOperation("1", "a", "task")]).leases
                time.sleep(1.6)
                assert not sync_batch(new, "new", 2).leases
                assert not new.reserve_slot(SlotReservation("guest", "b", lifetime=1000))

                response = sync_batch(old, "old", 2)
                assert (response.accepted, response.leases, response.wait >= 400) == (True, [], True)
                time.sleep(0.41)
                assert sync_batch(new, "new", 3).leases

                deployment.sentinel.kill_process()
                time.sleep(0.3)
                assert sync_batch(new, "new", 4).accepted


def test_client_leaves_a_demoted_server_when_its_name_moves(tmp_path, monkeypatch):
    with RedisServer() as old, RedisServer(host="127.0.0.2") as new:
        addresses = [(old.host, old.port)]
        resolve = socket.getaddrinfo
        monkeypatch.setattr(
            socket,
            "getaddrinfo",
            lambda host, port, *rest: resolve(*(addresses[0] if host == "primary" else (host, port)), *rest),
        )
        with closing(open_frontier(Config(tmp_path, {"REDIS_URL": "redis://primary"}))) as frontier:
            old.run_command("REPLICAOF", new.host, new.port)
            addresses[0] = new.host, new.port
            with pytest.raises(BackendUnavailableError, match="READONLY"):
                frontier.compare_and_set("name", "", "value")
            assert frontier.compare_and_set("name", "", "value")
