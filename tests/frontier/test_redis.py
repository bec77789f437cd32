"""Redis in production: its settings, its refusals and a full server."""

from contextlib import closing
from functools import partial

import pytest
import redis
import trustme

from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.frontier import apply_command, open_frontier
from campuscrawl.frontier.protocol import SyncRequest
from tests.support.crawling import build_tree_page, get_stored_pages
from tests.support.sentinel import PASSWORD, SERVICE, SentinelDeployment
from tests.support.servers import RedisServer, SentinelServer, find_free_port, wait_until


class RecordingRedis(redis.Redis):
    command_count = 0

    def execute_command(self, *arguments, **options):
        RecordingRedis.command_count += 1
        return super().execute_command(*arguments, **options)


@pytest.fixture
def write_frontier(tmp_path):
    def write(**settings):
        with closing(open_frontier(Config(tmp_path, settings))) as frontier:
            apply_command(frontier, SyncRequest(pauses=[("a.example", True)]))
            assert [host.name for host in frontier.get_snapshot().hosts] == ["a.example"]
            assert frontier.get_durability_error() == ""

    return write


def test_redis_cluster_is_refused_by_name(write_frontier):
    with RedisServer("--cluster-enabled", "yes", "--cluster-port", str(find_free_port())) as server:
        server.run_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        for settings in (
            {"REDIS_URL": server.url},
            {"REDIS_URL": f"{server.url}/1"},
            {"REDIS_URL": server.url.replace("redis:", "redis+cluster:")},
            {"REDIS_URL": server.url, "REDIS_PARAMS": {"protocol": 2}},
            {"REDIS_URL": server.url, "REDIS_PARAMS": {"redis_cls": "redis.RedisCluster"}},
        ):
            with pytest.raises(CampusError, match="Redis Cluster is not supported"):
                write_frontier(**settings)


def test_redis_cls_is_used_or_refused(write_frontier):
    with RedisServer() as server:
        address = {"REDIS_HOST": server.host, "REDIS_PORT": server.port}
        write_frontier(REDIS_URL=server.url, REDIS_PARAMS={"redis_cls": RecordingRedis})
        assert RecordingRedis.command_count
        write_frontier(**address, REDIS_PARAMS={"redis_cls": "redis.StrictRedis"})
        write_frontier(**address, REDIS_PARAMS={"redis_cls": lambda **options: redis.Redis(**options)})
        for factory in "absent.Redis", dict, lambda **_: redis.Redis(port=server.port):
            with pytest.raises(CampusError, match="redis_cls"):
                write_frontier(**address, REDIS_PARAMS={"redis_cls": factory})


def test_disabled_info_is_accepted_and_other_errors_name_their_cause(write_frontier):
    with RedisServer("--rename-command", "INFO", "") as server:
        write_frontier(REDIS_URL=server.url)
        server.run_command("REPLICAOF", server.host, find_free_port())
        with pytest.raises(BackendUnavailableError, match="READONLY"):
            write_frontier(REDIS_URL=server.url)
        server.run_command("CONFIG SET", "replica-serve-stale-data", "no")
        with pytest.raises(BackendUnavailableError, match="MASTERDOWN"):
            write_frontier(REDIS_URL=server.url)
        server.run_command("REPLICAOF", "NO", "ONE")
        server.run_command("ACL", "SETUSER", "default", "-@scripting")
        with pytest.raises(CampusError, match="refused a command: NOPERM"):
            write_frontier(REDIS_URL=server.url)


def test_sentinel_url_takes_tls_a_database_and_separate_passwords(write_frontier, tmp_path):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tls = [f"tls-cert-file {pem}", f"tls-key-file {pem}", "tls-auth-clients no"]
    tls += ["tls-replication yes", f"tls-ca-cert-file {tmp_path}/ca.pem"]
    primary_port, sentinel_port = find_free_port(), find_free_port()
    options = [word for line in (*tls, f"tls-port {primary_port}") for word in f"--{line}".split()]
    lines = [f"tls-port {sentinel_port}", f"sentinel monitor main 127.0.0.1 {primary_port} 1"]
    with (
        RedisServer("--requirepass", "s3cret/#", *options) as server,
        SentinelServer(*tls, *lines, "sentinel auth-pass main s3cret/#", "requirepass other") as sentinel,
    ):
        url = f"rediss+sentinel://127.0.0.1:{sentinel_port}/main/2?ssl_ca_certs={tmp_path}/ca.pem"
        write_frontier(REDIS_URL=f"{url}&sentinel_password=other", REDIS_PASSWORD="s3cret/#")
        assert server.run_command("DBSIZE", password="s3cret/#", db=2)
        for invalid_url, cause in [
            (url, "add sentinel_password"),
            (f"{url.replace('/main', '/absent')}&sentinel_password=other", "'absent'.*No such master"),
            (f"redis://:other@127.0.0.1:{sentinel.port}", "names a Sentinel"),
            (f"redis+sentinel://127.0.0.1:{sentinel.port}", "must look like"),
            (f"redis+sentinel://:s3cret/#@127.0.0.1:{sentinel.port}/main", "must look like"),
        ]:
            with pytest.raises(CampusError, match=cause) as caught:
                write_frontier(REDIS_URL=invalid_url, REDIS_PASSWORD="s3cret/#")
            assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_commands_work_at_maxmemory_and_no_page_is_lost(start_site, make_workspace, program):
    site = start_site(partial(build_tree_page, 40))
    with RedisServer(program=program) as server:
        workspace = make_workspace(f"{site.url}/0", REDIS_URL=server.url, DOWNLOAD_DELAY=0.05)
        worker = workspace.start_worker()
        wait_until(lambda: len(site.log) > 5)
        server.run_command("CONFIG SET", "maxmemory", 1)
        wait_until(lambda: "CONFIG SET maxmemory" in worker.log.read_text())
        for arguments in ["stats"], ["pause", "a.example"], ["stop"]:
            assert "CONFIG SET maxmemory" in workspace.run_campus(*arguments).stderr
        assert "maxmemory" in workspace.run_campus("doctor", status=1).stdout
        workspace.wait_for_worker(worker, timeout=60)
        assert workspace.run_json("stats")["state"] == "stopped"
        server.run_command("CONFIG SET", "maxmemory", 0)
        workspace.run_crawl("-s", "DOWNLOAD_DELAY=0")
        assert len(get_stored_pages(workspace)) == 40


def test_scrapy_redis_components_follow_a_sentinel_url(start_site, make_workspace):
    site = start_site(partial(build_tree_page, 3))
    with SentinelDeployment() as deployment:
        workspace = make_workspace(
            f"{site.url}/0",
            REDIS_URL=f"redis+sentinel://127.0.0.1:{deployment.sentinel.port}/{SERVICE}",
            REDIS_PASSWORD=PASSWORD,
            ITEM_PIPELINES={"scrapy_redis.pipelines.RedisPipeline": 300},
        )
        assert PASSWORD not in workspace.run_crawl("-L", "DEBUG")
        assert deployment.run_command(deployment.servers[0], "LLEN", "campus:items") == 3
