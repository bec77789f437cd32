from contextlib import closing

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.graph import update_ranks
from campuscrawl.search import search
from campuscrawl.store import WriteOperation, open_store
from campuscrawl.store.migration import migrate_store
from campuscrawl.store.retention import prune_records
from campuscrawl.store.tables import (
    COPIES,
    DECISIONS,
    EXPOSURES,
    FINDINGS,
    META,
    PAGES,
    QUERIES,
    TABLES,
)
from campuscrawl.timestamps import format_timestamp
from tests.store.pages import make_finding, make_page, put_findings, put_pages, put_records

OLD = "2020-01-01T00:00:00.000Z"


def dump_store(store):
    def dump_table(table):
        return list(store.scan_records(table)), list(store.scan_records(table, fields=table.large_fields))

    return {table.name: dump_table(table) for table in TABLES if table is not COPIES}


def list_names(store, table):
    return {doc.get("url", doc["id"]).rpartition("/")[2] for doc in store.scan_records(table)}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    with closing(open_store(Config(tmp_path / "source"))) as store:
        put_records(store, META, {"id": "identity", "value": "one"})
        yield store


@pytest.mark.parametrize("store_settings", ["opensearch"], indirect=True)
def test_the_command_moves_every_table(make_workspace, store_settings, store):
    space = make_workspace()
    assert "ELASTICSEARCH_URL" in space.run_campus("migrate", status=2).stderr
    with closing(open_store(space.config)) as source:
        put_pages(source, *(make_page(f"p{n}", f"奖学金 {n}", ["p0"]) for n in range(250)))
        update_ranks(source)
        for table in set(TABLES) - {PAGES, COPIES}:
            put_records(source, table, {"id": "identity", "day": "2026-03-02", "values": [table.name]})
        space.set_settings(**store_settings)
        assert space.run_json("migrate")[0] == {"table": "pages", "copied": 250, "unchanged": 0, "removed": 0}
        assert dump_store(store) == dump_store(source)
        assert {counts["copied"] for counts in migrate_store(source, store)} == {0}
    assert search(store, "奖学").hits[0]["url"].endswith("/p0")
    assert space.run_json("prune", "--days", 0)["queries"] == 1


def test_repeated_migration_keeps_decisions_of_both_stores(source, store):
    put_records(
        source, DECISIONS, *({"id": name} for name in ("reopened-there", "reopened-here", "changed-there"))
    )
    put_pages(source, make_page("a", "old"))
    put_records(store, META, {"id": "identity", "value": "made by a command that ran first"})
    migrate_store(source, store)
    store.write([WriteOperation("delete", DECISIONS, {"id": "reopened-there"})])
    put_records(store, DECISIONS, {"id": "new-there"}, {"id": "changed-there", "reason": "new"})
    put_pages(store, make_page("a", "new", fetched_at=format_timestamp()))
    source.write(
        [WriteOperation("delete", DECISIONS, {"id": name}) for name in ("reopened-here", "changed-there")]
    )
    put_records(source, DECISIONS, {"id": "new-here"})
    put_pages(source, make_page("a", "changed, but earlier"))
    migrate_store(source, store)
    assert list_names(store, DECISIONS) == {"new-here", "new-there", "changed-there"}
    assert search(store, "new").total == 1
    assert store.get(META, ["identity"]) == source.get(META, ["identity"])


def test_another_crawl_is_not_migrated_into(source, store):
    put_pages(store, make_page("theirs"))
    with pytest.raises(CampusError, match="another crawl"):
        migrate_store(source, store)
    assert list_names(store, META) == set()


def test_prune_deletes_only_obsolete_records(store):
    old = {
        name: make_page(name, "word", fetched_at=OLD)
        for name in ("stale", "open", "restricted", "fixed", "lately")
    }
    put_pages(
        store,
        *old.values(),
        make_page("recent", crawl=2, fetched_at=format_timestamp()),
        make_page("last", crawl=3),
    )
    findings = [
        make_finding(old["open"], id="open"),
        make_finding(old["restricted"], id="restricted", state="restricted", closed_at=OLD),
        make_finding(old["fixed"], id="fixed", state="fixed", closed_at=OLD),
        make_finding(old["lately"], id="lately", state="fixed", closed_at=format_timestamp()),
    ]
    put_findings(store, *findings)
    for table in DECISIONS, EXPOSURES:
        put_records(store, table, {"id": "open"}, {"id": "fixed"})
    put_records(store, QUERIES, {"id": "old", "day": OLD[:10]}, {"id": "new", "day": format_timestamp()[:10]})
    before, expected = dump_store(store), {"findings": 1, "pages": 2, "queries": 1}
    assert prune_records(store, 30, dry_run=True) == expected
    assert dump_store(store) == before
    assert prune_records(store, 30) == expected
    assert list_names(store, PAGES) == {"open", "restricted", "lately", "recent", "last"}
    assert list_names(store, FINDINGS) == {"open", "restricted", "lately"}
    assert (list_names(store, DECISIONS), list_names(store, EXPOSURES)) == ({"open", "fixed"}, {"open"})
    assert list_names(store, QUERIES) == {"new"}
    assert search(store, "word").total == 3
