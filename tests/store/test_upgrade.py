"""A store of format 1 loses the record around each value, and nothing else."""

import json
import sqlite3
import uuid
from contextlib import closing

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.frontier import open_frontier
from campuscrawl.store import WriteOperation, open_store
from campuscrawl.store.elasticsearch.store import ElasticsearchStore
from campuscrawl.store.sqlite import database
from campuscrawl.store.sqlite.store import SqliteStore
from campuscrawl.store.tables import FINDINGS, FORMAT_VERSION, PAGES, TABLES
from tests.support.released_site import DIAGNOSIS, FORBIDDEN_WORD, MAIN, PASSWORD
from tests.support.released_workspace import ReleasedWorkspace, request_json

RECORD_TEXTS = [PASSWORD, DIAGNOSIS, "hepatitis", "Vance", "某甲"]
#: The full-text index holds lowercase tokens, less the prefix that each shares with the previous token.
RECORD_BYTES = [text.encode() for text in (*RECORD_TEXTS, PASSWORD.lower()[2:], "patitis")]


@pytest.fixture
def released_workspace(tmp_path, backend_settings):
    with ReleasedWorkspace(tmp_path, backend_settings) as workspace:
        yield workspace


def open_without_upgrade(config):
    is_remote = config["ELASTICSEARCH_URL"]
    return closing(
        ElasticsearchStore(config) if is_remote else SqliteStore(config.get_data_path("store.sqlite"))
    )


def read_records(config):
    with open_without_upgrade(config) as store:
        return {
            (table.name, record["id"]): record
            | store.get(table, [record["id"]], table.large_fields)[record["id"]]
            for table in TABLES
            for record in list(store.scan_records(table))
        }


def read_stored_bytes(config):
    if url := config["ELASTICSEARCH_URL"]:
        request_json("POST", f"{url}/{config['CAMPUS_PREFIX']}.*/_refresh")
        hits = request_json("GET", f"{url}/{config['CAMPUS_PREFIX']}.*/_search?size=1000")
        return json.dumps(hits, ensure_ascii=False).encode()
    return b"".join(path.read_bytes() for path in config.root.rglob("*") if path.is_file())


def read_versions(config):
    if url := config["ELASTICSEARCH_URL"]:
        mappings = request_json("GET", f"{url}/{config['CAMPUS_PREFIX']}.*/_mapping")
        return {index["mappings"]["_meta"]["format"] for index in mappings.values()}
    with closing(sqlite3.connect(config.get_data_path("store.sqlite"))) as db:
        return set(db.execute("PRAGMA user_version").fetchone())


def test_first_command_removes_records_and_keeps_other_data(released_workspace):
    workspace, config = released_workspace, released_workspace.config
    assert PASSWORD.encode() in read_stored_bytes(config)
    before = read_records(config)
    # An open connection keeps SQLite from deleting the WAL at exit.
    with open_without_upgrade(config):
        samples = {f["url"].removeprefix(MAIN): f["sample"] for f in workspace.run_json("findings")}
        stored_bytes = read_stored_bytes(config)

    assert [text for text in RECORD_BYTES if text in stored_bytes] == []
    assert read_versions(config) == {FORMAT_VERSION}
    assert (samples["/accounts"], samples["/patients.csv"]) == ("11**************16", "53*****30")
    assert (samples["/accepted"], samples["/contact"]) == ("SSN: 41*****91", "联系电话: 13*******56")
    assert samples["/word"] == f"Buy {FORBIDDEN_WORD} here"
    after = read_records(config)
    assert after.keys() == before.keys()
    changes = {
        (key[0], field)
        for key, record in before.items()
        for field in record.keys() | after[key].keys()
        if record.get(field) != after[key].get(field)
    }
    assert changes == {("findings", "sample"), ("pages", "text")}
    pages = {page["url"].removeprefix(MAIN): page for page in workspace.export_records("pages")}
    assert all(pages[path]["text"] is None for path in ("/accounts", "/patients.csv", "/accepted"))
    assert all(pages[path]["text"] for path in ("/fixed", "/contact", "/word", "/scholarship"))
    assert workspace.run_json("search", "hepatitis") == workspace.run_json("search", PASSWORD) == []
    hits = workspace.run_json("search", pages["/accounts"]["title"])
    assert f"{MAIN}/accounts" in [hit["url"] for hit in hits]


def test_interrupted_upgrade_resumes(released_workspace, monkeypatch):
    config = released_workspace.config
    adapter = ElasticsearchStore if config["ELASTICSEARCH_URL"] else SqliteStore
    write, failed_batches = adapter.write, []

    def write_and_fail(store, writes):
        rejections = write(store, writes)
        if writes and writes not in failed_batches:
            failed_batches.append(writes)
            raise BackendUnavailableError("injected failure")
        return rejections

    monkeypatch.setattr(adapter, "write", write_and_fail)
    failure_count = 0
    for _ in range(10):
        try:
            open_store(config).close()
            break
        except BackendUnavailableError:
            failure_count += 1
            assert read_versions(config) == {1}
    assert failure_count >= 2
    assert read_versions(config) == {FORMAT_VERSION}
    assert not any(text in read_stored_bytes(config) for text in RECORD_BYTES)


def test_upgrade_masks_what_the_old_detectors_missed(released_workspace):
    config = released_workspace.config
    passport_url, ssn_url = f"{MAIN}/p/E48291736", f"{MAIN}/x/536-71-4830/a"
    page = {"status": 200, "fetched_at": "2026-01-01T00:00:00Z", "title": "Title"}
    pages = [
        {"id": "own", "url": f"{MAIN}/p/E4*****36", "address": passport_url},
        {"id": "path", "url": ssn_url, "text": "Vance"},
        {
            "id": "index",
            "url": f"{MAIN}/index",
            "text": "姓名\t身份证号\n某乙\t110101199003071234",
            "links": [[passport_url, "E48291736", False], [ssn_url, "19301050012", False]],
        },
        {
            "id": "roster",
            "url": f"{MAIN}/roster",
            "description": "Vance hepatitis",
            "text": "Home\nVance hepatitis 53*****30",
            "links": [[MAIN, "Home", False], [f"{MAIN}/1", "hepatitis", False]],
        },
    ]
    finding = {"page": "roster", "severity": "high", "state": "open"}
    findings = [
        {"id": "value", "kind": "us_ssn", "sample": "Vance 13*******78 SSN 53*****30 hepatitis"},
        {"id": "word", "kind": "word", "sample": f"Vance takes {FORBIDDEN_WORD} for hepatitis"},
        {"id": "cloaking", "kind": "cloaking", "sample": "is shown: Vance 53*****30 hepatitis"},
    ]
    with open_without_upgrade(config) as store:
        writes = [WriteOperation("put", PAGES, page | fields) for fields in pages]
        assert not store.write(
            writes + [WriteOperation("put", FINDINGS, finding | fields) for fields in findings]
        )

    open_store(config).close()

    records = read_records(config)
    samples = [records["findings", finding["id"]]["sample"] for finding in findings]
    assert samples == ["SSN: 53*****30", FORBIDDEN_WORD, "53*****30"]
    assert records["pages", "index"]["text"].endswith("某乙\t11**************34")
    assert records["pages", "index"]["links"] == [
        [f"{MAIN}/p/E4*****36", "E4*****36", False],
        [f"{MAIN}/x/53*****30/a", "19301050012", False],
    ]
    assert records["pages", "path"]["address"] == ssn_url
    assert records["pages", "path"]["url"] == f"{MAIN}/x/53*****30/a"
    assert [anchor for _, anchor, _ in records["pages", "roster"]["links"]] == ["Home", ""]
    assert not any(text in read_stored_bytes(config) for text in RECORD_BYTES)


def test_upgrade_is_not_recorded_while_a_reader_holds_the_old_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)
    config = ReleasedWorkspace(tmp_path).config
    with closing(sqlite3.connect(config.get_data_path("store.sqlite"), isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM pages")
        with pytest.raises(BackendUnavailableError, match="another process reads it"):
            open_store(config)
    assert read_versions(config) == {1}


@pytest.mark.parametrize("open_backend", [open_store, open_frontier])
def test_old_sqlite_is_refused(tmp_path, monkeypatch, open_backend):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(CampusError, match=r"SQLite 3\.35 or later is required.* 3\.34\.1"):
        open_backend(Config(tmp_path))
    assert not list(tmp_path.rglob("*.sqlite"))


def test_migrate_copies_no_record_to_opensearch(tmp_path, elasticsearch_url):
    workspace = ReleasedWorkspace(tmp_path)
    workspace.set_settings(ELASTICSEARCH_URL=elasticsearch_url, CAMPUS_PREFIX=f"test-{uuid.uuid4().hex[:12]}")
    workspace.run_campus("migrate")
    stored_bytes = read_stored_bytes(workspace.config)
    assert b"/patients.csv" in stored_bytes
    assert not any(text in stored_bytes for text in RECORD_BYTES)
