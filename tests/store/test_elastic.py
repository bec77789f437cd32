import base64
import json
import logging
import re
import socket
import ssl
import traceback
from contextlib import closing

import pytest
import trustme

from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.search import search
from campuscrawl.store import WriteOperation, open_store
from campuscrawl.store.elasticsearch.client import ElasticsearchClient
from campuscrawl.store.elasticsearch.indices import IndexLayout
from campuscrawl.store.protocol import TextQuery
from campuscrawl.store.tables import META, PAGES, QUERIES
from tests.store.pages import make_page, put_pages, put_records
from tests.store.proxy import run_tls_proxy
from tests.support.servers import find_free_port

BASIC = base64.b64encode(b"campus:s3cret/@").decode()
KEY = "a2V5OnMzY3JldA=="

on_a_server = pytest.mark.parametrize("store_settings", ["opensearch"], indirect=True)


@pytest.fixture
def ask(config):
    """Send a request directly to the server. A ~ in the path is replaced by the prefix."""
    with closing(ElasticsearchClient(config)) as server:
        yield lambda method, path, body=None: server.send_request(
            method, path.replace("~", config["CAMPUS_PREFIX"]), body
        )


@pytest.fixture
def proxy(config):
    if not config["ELASTICSEARCH_URL"].startswith("http://"):
        pytest.skip("the proxy needs a server without TLS")
    with run_tls_proxy(
        config["ELASTICSEARCH_URL"], config.root / "ca.pem", [f"Basic {BASIC}", f"ApiKey {KEY}"]
    ) as proxy:

        def build_config(login="campus:s3cret%2F%40@", **more):
            url = f"https://{login}127.0.0.1:{proxy.server_port}"
            return config.with_values({"ELASTICSEARCH_URL": url, "ELASTICSEARCH_CA_CERTS": "ca.pem", **more})

        proxy.config = build_config
        yield proxy


def expect_error(config, cause):
    with pytest.raises(CampusError, match=cause) as caught:
        open_store(config)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value, limit=0))
    return caught.value


@on_a_server
def test_logins_work_and_no_secret_or_record_reaches_a_log(proxy, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(logging.getLogger("elastic_transport.node"), "propagate", True)
    for config in proxy.config(), proxy.config("", ELASTICSEARCH_API_KEY=KEY):
        with closing(open_store(config)) as store:
            put_pages(store, make_page("a", "confidential"))
            assert search(store, "confidential").total == 1
    assert not isinstance(
        expect_error(proxy.config("campus:s3cret@"), "refused the login"), BackendUnavailableError
    )
    expect_error(proxy.config(ELASTICSEARCH_API_KEY="s3cret"), "refused the login")
    expect_error(proxy.config(ELASTICSEARCH_CA_CERTS=""), "certificate .* not trusted")
    expect_error(proxy.config(ELASTICSEARCH_CA_CERTS="absent.pem"), "absent.pem")
    assert "_bulk" in caplog.text
    assert [secret for secret in ("s3cret", BASIC, KEY, "confidential") if secret in caplog.text] == []


def test_invalid_or_unreachable_url_raises_a_concise_error(tmp_path):
    address = f"127.0.0.1:{find_free_port()}"
    down = expect_error(
        Config(tmp_path, {"ELASTICSEARCH_URL": f"http://u:s3cret@{address}"}), f"{address} cannot be reached"
    )
    assert isinstance(down, BackendUnavailableError)
    for url in (
        f"u:s3cret@{address}",
        f"ftp://u:s3cret@{address}",
        f"http://u:s3cret@{address},https://{address}",
        f"http://u:s3cret@{address},http://v:s3cret@{address}",
        f"http://u:s3cret@{address},{address}",
        "http://u:s3cret@",
        *(f"http://localhost:1{c}s3cret@{address}" for c in "/#?"),
    ):
        expect_error(Config(tmp_path, {"ELASTICSEARCH_URL": url}), "must look like")


@on_a_server
def test_overload_is_retryable_and_rejection_affects_one_record(proxy):
    def build_items(*results):
        return 200, json.dumps({"errors": True, "items": [{"create": result} for result in results]}).encode()

    def handle_bulk(answer):
        proxy.intercept = lambda path, body: answer if path.startswith("/_bulk") else None

    writes = [WriteOperation("put", META, {"id": name}) for name in "ab"]
    busy = {"status": 429, "error": {"type": "es_rejected_execution_exception"}}
    wrong = {"status": 400, "error": {"type": "document_parsing_exception", "reason": "quotes the record"}}
    with closing(open_store(proxy.config())) as store:
        for answer in (429, b"{}"), (502, b"<html>"), build_items({"status": 201}, busy):
            handle_bulk(answer)
            with pytest.raises(BackendUnavailableError):
                store.write(writes)
        handle_bulk(build_items(wrong, {"status": 201}))
        assert store.write(writes) == [(writes[0], "document_parsing_exception")]

        proxy.intercept = lambda path, body: (413, b"") if len(body) > 5000 else None
        pages = [
            WriteOperation("put", PAGES, make_page(name, "x" * size))
            for name, size in [("a", 9), ("b", 9000), ("c", 9)]
        ]
        assert store.write(pages) == [(pages[1], "request_too_large")]
        assert sorted(doc["url"][-1] for doc in store.scan_records(PAGES)) == ["a", "c"]


@on_a_server
@pytest.mark.parametrize("block", ["read_only_allow_delete", "write"])
def test_blocked_index_is_unavailable_and_stores_no_partial_page(store, ask, block):
    put_pages(store, make_page("a", "word"))
    ask("PUT", "/~.pages-bodies/_settings", {f"index.blocks.{block}": True})
    with pytest.raises(BackendUnavailableError, match="blocked"):
        put_pages(store, make_page("b"))
    assert store.count_records(PAGES, "status") == {200: 1}
    assert search(store, "word").total == 1
    ask("PUT", "/~.pages-bodies/_settings", {f"index.blocks.{block}": None})
    put_pages(store, make_page("b"))


@on_a_server
def test_indices_are_created_lazily_with_explicit_mappings(store, ask):
    list(store.scan_records(PAGES))
    assert ask("GET", "/~.*/_mapping") == {}
    for _ in range(2):
        put_records(store, META, {"id": "a", "kind": "crawl", "other": {"field": 1}})
        [(name, index)] = ask("GET", "/~.*/_mapping").items()
        assert index["mappings"]["properties"] == {"id": {"type": "keyword"}, "kind": {"type": "keyword"}}
        ask("DELETE", f"/{name}")


@on_a_server
def test_queries_use_one_index_and_older_daily_indices_stay_usable(config, ask):
    layout = IndexLayout(config["CAMPUS_PREFIX"], 0)
    for name, day in ("a", "2026-03-02"), ("b", "2026-03-03"):
        alias = f"{config['CAMPUS_PREFIX']}.queries.{day.replace('-', '.')}"
        ask("PUT", f"/{alias}.data", layout.build_definition(QUERIES, alias))
        ask("PUT", f"/{alias}/_doc/{name}", {"id": name, "day": day, "word": "old"})
    with closing(open_store(config)) as store:
        days = {"b": "2026-03-03", "c": "2026-03-03", "d": "2026-03-04", "e": "2026-03-05"}
        store.write(
            [WriteOperation("create", QUERIES, {"id": n, "day": days[n], "word": "new"}) for n in days]
        )
        assert store.count_records(QUERIES, "word") == {"old": 2, "new": 3}
        store.write([WriteOperation("patch", QUERIES, {"id": name, "word": "masked"}) for name in "bc"])
        words = {name: record["word"] for name, record in store.get(QUERIES, list("abcdz")).items()}
        assert words == {"a": "old", "b": "masked", "c": "masked", "d": "new"}
        store.write([WriteOperation("delete", QUERIES, {"id": "a"})])
        store.reclaim_space()
        names = {name.partition(".")[2] for name in ask("GET", "/~.*/_alias")}
        assert names == {"queries.2026.03.03.data", "queries.data"}
        assert [record["id"] for record in store.scan_records(QUERIES)] == list("bcde")


@on_a_server
def test_closed_index_is_an_error(config, store, ask):
    page = make_page("a", "word")
    put_pages(store, page)
    put_records(store, QUERIES, {"id": "a", "day": "2026-03-02"})
    ask("POST", "/~.*/_close")
    with closing(open_store(config)) as reopened:
        for operation in (
            lambda: reopened.get(PAGES, [page["id"]]),
            lambda: list(reopened.scan_records(PAGES)),
            lambda: reopened.count_records(QUERIES, "day"),
            lambda: search(reopened, "word"),
            lambda: put_pages(reopened, page),
        ):
            with pytest.raises(BackendUnavailableError, match=f"closed the index {config['CAMPUS_PREFIX']}"):
                operation()


@on_a_server
def test_failed_shard_is_an_error(proxy):
    with closing(open_store(proxy.config())) as store:
        for endpoint, answer in [
            ("_search", b'{"_shards": {"failed": 1}}'),
            ("_search", b'{"timed_out": true}'),
            ("_refresh", b'{"_shards": {"failed": 1}}'),
        ]:
            proxy.intercept = lambda path, _, e=endpoint, a=answer: (200, a) if e in path else None
            with pytest.raises(BackendUnavailableError, match="incomplete"):
                list(store.scan_records(PAGES))


@on_a_server
def test_shard_count_is_a_setting_and_does_not_change_scores(config, store, ask):
    pages = [make_page(f"p{number}", "word " * (number + 1) + "other") for number in range(6)]
    query = TextQuery(["word"], {}, None, (), ())
    put_pages(store, *pages)
    values = {"CAMPUS_PREFIX": config["CAMPUS_PREFIX"] + "-b", "ELASTICSEARCH_SHARDS": 3}
    with closing(open_store(config.with_values(values))) as sharded:
        put_pages(sharded, *pages)
        put_records(sharded, META, {"id": "a"})
        assert sharded.search(query, 10) == store.search(query, 10)
    indices = ask("GET", "/~-b.*/_settings")
    shard_counts = {n.split(".")[1]: i["settings"]["index"]["number_of_shards"] for n, i in indices.items()}
    assert shard_counts == {"pages": "3", "pages-bodies": "3", "meta": "1"}

    values = {"CAMPUS_PREFIX": config["CAMPUS_PREFIX"] + "-c", "ELASTICSEARCH_SHARDS": 5000}
    with (
        closing(open_store(config.with_values(values))) as oversized,
        pytest.raises(CampusError, match=r"cannot be created: .*5000.*number_of_shards"),
    ):
        put_pages(oversized, pages[0])


@on_a_server
def test_serverless_gets_no_setting_that_it_rejects(proxy):
    def reject_settings(path, body):
        if names := re.findall("number_of_shards|auto_expand_replicas|excludes", body.decode()):
            reason = f"Settings {names} are not available when running in serverless mode"
            return 400, json.dumps(
                {"error": {"type": "illegal_argument_exception", "reason": reason}}
            ).encode()
        return None

    proxy.intercept = reject_settings
    with closing(open_store(proxy.config(ELASTICSEARCH_SHARDS=2))) as store:
        put_pages(store, make_page("a", "word"))
        assert search(store, "word").total == 1


@on_a_server
def test_several_nodes_share_a_login_and_a_dead_one_is_skipped(proxy, caplog):
    urls = [
        f"https://campus:s3cret%2F%40@127.0.0.1:{find_free_port()}",
        f"https://127.0.0.1:{proxy.server_port}",
    ]
    with closing(open_store(proxy.config(ELASTICSEARCH_URL=", ".join(urls)))) as store:
        put_pages(store, make_page("a", "word"))
        assert search(store, "word").total == 1
    assert caplog.text == ""


@on_a_server
def test_cloud_id_is_decoded_and_takes_a_key_or_a_password(proxy):
    # The host is the deployment's id, a dot and the domain: here 127.0.0.1.
    cloud_id = "campus:" + base64.b64encode(f"0.0.1:{proxy.server_port}$127$kibana".encode()).decode()
    for login, key in ("", KEY), ("campus:s3cret%2F%40@", ""):
        config = proxy.config(ELASTICSEARCH_URL=login + cloud_id, ELASTICSEARCH_API_KEY=key)
        with closing(open_store(config)) as store:
            put_pages(store, make_page("a", "word"))
            assert search(store, "word").total == 1


@on_a_server
def test_ca_without_key_usage_is_accepted_under_strict_verification(proxy, tmp_path, monkeypatch):
    def create_strict_context(create_context=ssl.create_default_context, **options):
        context = create_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict_context)
    with (
        socket.create_connection(("127.0.0.1", proxy.server_port)) as connection,
        pytest.raises(ssl.SSLCertVerificationError, match="key usage"),
    ):
        create_strict_context(cafile=tmp_path / "ca.pem").wrap_socket(connection, server_hostname="127.0.0.1")
    open_store(proxy.config()).close()

    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    expect_error(proxy.config(ELASTICSEARCH_CA_CERTS="other.pem"), r"local issuer.* authority in other\.pem")
    expect_error(
        proxy.config(ELASTICSEARCH_URL=f"https://localhost:{proxy.server_port}"), "Hostname mismatch"
    )


def test_sqlite_crawl_and_commands_do_not_import_the_client(start_site, make_workspace):
    workspace = make_workspace(start_site({"/": "<p>word</p>"}).url)
    workspace.append_lines(
        "settings.py",
        "import sys",
        "assert 'elasticsearch' not in sys.modules",
        "sys.modules['elasticsearch'] = None",
    )
    workspace.run_crawl()
    assert workspace.run_json("search", "word")
    workspace.run_campus("doctor")


@on_a_server
def test_prefixes_are_isolated_and_newer_format_is_rejected(config, store, ask):
    longer = config.with_values({"CAMPUS_PREFIX": config["CAMPUS_PREFIX"] + "-b"})
    with closing(open_store(longer)) as other:
        put_records(other, QUERIES, {"id": "a", "day": "2026-03-02"})
    assert list(store.scan_records(QUERIES)) == []
    ask("PUT", "/~-b.*/_mapping", {"_meta": {"format": 99}})
    expect_error(longer, "newer campuscrawl")
    open_store(config).close()
