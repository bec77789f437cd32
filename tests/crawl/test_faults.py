"""No page is lost when a worker or a server fails."""

import contextlib
import json
import signal
import sqlite3
import urllib.request
from functools import partial

import pytest
import redis
import trustme

from tests.support.chaos import build_leaky_tree, collect_outcome, crawl_with_faults
from tests.support.crawling import build_tree_page, get_skip_reasons, get_stored_pages
from tests.support.servers import OpenSearchServer, RedisServer, find_free_port, wait_until

DURABLE_OPTIONS = ("--appendonly", "yes")


@pytest.mark.parametrize("servers", ["embedded", "servers"])
def test_crawl_with_faults_equals_crawl_without_faults(start_site, make_workspace, servers):
    site = start_site(partial(build_leaky_tree, 200), ["127.0.0.1", "127.0.0.2"])
    seeds = [f"{site.get_host_url(address)}/0" for address in site.addresses]
    reference_workspace = make_workspace(*seeds)
    reference_workspace.run_crawl()
    expected = collect_outcome(reference_workspace)
    assert (len(expected["pages"]), len(expected["findings"])) == (400, 24)
    site.log.clear()
    with contextlib.ExitStack() as stack:
        workspace, server_processes = make_workspace(*seeds, DOWNLOAD_DELAY=0.08), []
        if servers == "servers":
            server_processes = [
                stack.enter_context(RedisServer(*DURABLE_OPTIONS)),
                stack.enter_context(OpenSearchServer()),
            ]
            workspace.set_settings(
                REDIS_URL=server_processes[0].url, ELASTICSEARCH_URL=server_processes[1].url
            )
        injected_faults = crawl_with_faults(workspace, site, 5, seed=1, servers=server_processes)
        assert len(injected_faults) == 2 + len(server_processes)
        assert collect_outcome(workspace) == expected
    assert site.get_min_interval() >= 0.08


def test_redis_rolled_back_to_a_snapshot_only_repeats_work(start_site, make_workspace):
    site = start_site(partial(build_tree_page, 150))
    with RedisServer() as server, redis.Redis(port=server.port) as client:
        workspace = make_workspace(f"{site.url}/0", REDIS_URL=server.url, DOWNLOAD_DELAY=0.02)
        workers = [workspace.start_worker(), workspace.start_worker()]
        wait_until(lambda: len(site.log) > 10 and all(" crawl " in w.log.read_text() for w in workers))
        client.save()
        wait_until(lambda count=len(site.log): len(site.log) > count + 20)  # noqa: B008
        server.kill_process()
        server.start()
        for worker in workers:
            workspace.wait_for_worker(worker)
        assert len(get_stored_pages(workspace)) == 150
    assert site.get_min_interval() >= 0.02


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_crawl_resumes(start_site, make_workspace, frontier_settings, stop):
    site = start_site(partial(build_tree_page, 60))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=0.03, **frontier_settings)
    worker = workspace.start_worker()
    wait_until(lambda: len(site.log) > 15)
    worker.send_signal(stop)
    worker.wait()
    assert workspace.run_json("stats")["queued"]
    assert "resumes crawl 1" in workspace.run_crawl()
    assert len(get_stored_pages(workspace)) == 60
    assert stop == signal.SIGKILL or not site.list_repeated_requests()


def test_only_the_url_that_crashes_workers_is_skipped(start_site, make_workspace, frontier_settings):
    site = start_site(partial(build_tree_page, 20))
    workspace = make_workspace(
        f"{site.url}/0", ITEM_PIPELINES={"settings.CrashingPipeline": 500}, **frontier_settings
    )
    workspace.set_settings(CONCURRENT_REQUESTS_PER_DOMAIN=4)
    workspace.append_lines(
        "settings.py",
        "import os",
        "class CrashingPipeline:",
        "    def process_item(self, item):",
        "        return os._exit(9) if item['url'].endswith('/12') else item",
    )
    assert [workspace.start_worker().wait() for _ in range(5)] == [9, 9, 9, 9, 0]
    assert (len(get_stored_pages(workspace)), get_skip_reasons(workspace)) == (19, {"/12": "kills_workers"})


@pytest.mark.parametrize("loss", ["emptied", "evicting"])
def test_redis_data_loss_makes_the_crawl_incomplete(start_site, make_workspace, loss):
    site = start_site(partial(build_tree_page, 500))
    with RedisServer() as server, redis.Redis(port=server.port) as client:
        workspace = make_workspace(f"{site.url}/0", REDIS_URL=server.url, DOWNLOAD_DELAY=0.05)
        worker = workspace.start_worker()
        wait_until(lambda: len(site.log) > 5)
        if loss == "emptied":
            server.kill_process()
            server.start()
        else:
            client.config_set("maxmemory-policy", "allkeys-lru")
            client.config_set("maxmemory", "100mb")
        assert "incomplete" in workspace.wait_for_worker(worker, status=1)


def test_fetching_stops_while_store_writes_are_blocked(start_site, make_workspace, store_settings):
    site = start_site(partial(build_tree_page, 400))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=0.02, **store_settings)

    @contextlib.contextmanager
    def block_store():
        if not store_settings:
            with contextlib.closing(sqlite3.connect(workspace.root / "data/store.sqlite", timeout=30)) as db:
                db.execute("BEGIN IMMEDIATE")
                yield
            return
        url = f"{store_settings['ELASTICSEARCH_URL']}/{store_settings['CAMPUS_PREFIX']}*/_settings"
        for block in (True, False):
            body = json.dumps({"index.blocks.write": block}).encode()
            urllib.request.urlopen(
                urllib.request.Request(url, body, {"Content-Type": "application/json"}, method="PUT")
            ).close()
            if block:
                yield

    worker = workspace.start_worker()
    wait_until(lambda: workspace.run_json("stats")["pages"])
    with block_store():
        wait_until(site.is_idle)
        fetched, acknowledged = len(site.log), workspace.run_json("stats")["pages"]
        assert site.is_idle()
        assert fetched < 400
        assert acknowledged < fetched - 1
    workspace.wait_for_worker(worker)
    assert (len(get_stored_pages(workspace)), site.list_repeated_requests()) == (400, [])


def test_incompatible_worker_is_rejected(start_site, make_workspace, redis_url):
    site = start_site(partial(build_tree_page, 500))
    shared_settings = {"REDIS_URL": redis_url, "CAMPUS_PREFIX": "incompatible", "DOWNLOAD_DELAY": 0.2}
    first = make_workspace(f"{site.url}/0", **shared_settings)
    first.start_worker()
    wait_until(lambda: site.log)
    assert "set ELASTICSEARCH_URL" in make_workspace("http://127.0.0.1:9/", **shared_settings).run_crawl(
        status=1
    )
    assert "hash secret" in first.run_crawl("-s", "CAMPUS_SECRET=another", status=1)
    newer = make_workspace(**shared_settings)
    newer.append_lines("settings.py", "import campuscrawl", "campuscrawl.__version__ = '99'")
    assert "install the same" in newer.run_crawl(status=1)
    assert first.run_json("seeds", "list") == [f"{site.url}/0"]


def test_redis_with_tls_and_a_password(start_site, make_workspace, tmp_path):
    authority, port = trustme.CA(), find_free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := tmp_path / "redis.pem"
    )
    tls = ["--tls-port", str(port), "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    with RedisServer("--requirepass", "open/sesame", *tls):
        url = f"rediss://:open%2Fsesame@127.0.0.1:{port}?ssl_ca_certs={tmp_path}/ca.pem"
        workspace = make_workspace(
            f"{start_site(partial(build_tree_page, 3)).url}/0", REDIS_URL=url, MAIL_PASS="mail-sesame"
        )
        assert "sesame" not in workspace.run_crawl("-L", "DEBUG")
        assert len(get_stored_pages(workspace)) == 3
        assert "refused the user or password" in workspace.run_crawl(
            "-s", f"REDIS_URL={url.replace(':open', ':shut')}", status=1
        )


def test_rejected_record_skips_only_its_page(start_site, make_workspace, store_settings):
    workspace = make_workspace(
        f"{start_site(partial(build_tree_page, 9)).url}/0",
        ITEM_PIPELINES={"settings.UnserializableFieldPipeline": 500},
        **store_settings,
    )
    workspace.append_lines(
        "settings.py",
        "class UnserializableFieldPipeline:",
        "    def process_item(self, item):",
        "        item['extra'] = object() if item['url'].endswith('/3') else None",
        "        return item",
    )
    assert "The store refused" in workspace.run_crawl()
    assert (len(get_stored_pages(workspace)), get_skip_reasons(workspace)) == (8, {"/3": "rejected"})
