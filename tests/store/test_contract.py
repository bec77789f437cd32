"""The contract of every store backend. TEST_ELASTICSEARCH_URL points these at a server of your own."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from campuscrawl.store import ValueRange, WriteOperation, open_store
from campuscrawl.store.tables import FINDINGS, META, PAGES, QUERIES, SKIPPED
from tests.store.pages import put_records


def list_ids(docs):
    return [doc["id"] for doc in docs]


def test_empty_store_supports_every_query(store):
    for table in PAGES, QUERIES:
        assert (
            store.write(
                [WriteOperation("patch", table, {"id": "a"}), WriteOperation("delete", table, {"id": "a"})]
            )
            == []
        )
        assert store.get(table, ["a"]) == store.get(table, []) == {}
        assert list(store.scan_records(table)) == []
    assert store.count_records(PAGES, "host") == store.count_records(QUERIES, "word") == {}
    store.reclaim_space()


def test_writes_apply_in_order_within_and_across_batches(store):
    steps = [
        ("patch", {"a": 0}, None),
        ("create", {"a": 1}, {"a": 1}),
        ("create", {"a": 2}, {"a": 1}),
        ("patch", {"b": {"x": 1}}, {"a": 1, "b": {"x": 1}}),
        ("patch", {"b": {"y": 2}, "a": None}, {"a": None, "b": {"y": 2}}),
        ("put", {"b": "another type"}, {"b": "another type"}),
        ("delete", {}, None),
        ("create", {"c": [1, "x", None]}, {"c": [1, "x", None]}),
    ]
    for number, (action, fields, expected) in enumerate(steps):
        name = f"batch-{number}"
        store.write([WriteOperation(action, META, {"id": "single", **fields})])
        store.write([WriteOperation(a, META, {"id": name, **f}) for a, f, _ in steps[: number + 1]])
        both = {n: {"id": n, **expected} for n in ("single", name)} if expected else {}
        assert store.get(META, ["single", name]) == both


def test_large_fields_are_read_on_request_and_preserved_by_a_patch(store):
    class NamedLink(NamedTuple):
        target: str
        text: str
        nofollow: bool

    put_records(
        store,
        PAGES,
        {"id": "a", "status": 200, "text": "正文", "links": [NamedLink("u", "t", False), ("v", "", True)]},
    )
    links = [["u", "t", False], ["v", "", True]]
    store.write([WriteOperation("patch", PAGES, {"id": "a", "crawl": 2})])
    assert store.get(PAGES, ["a"]) == {"a": {"id": "a", "status": 200, "crawl": 2}}
    assert list(store.scan_records(PAGES, fields=["links", "crawl"])) == [
        {"id": "a", "links": links, "crawl": 2}
    ]
    store.write([WriteOperation("patch", PAGES, {"id": "a", "text": None})])
    assert store.get(PAGES, ["a"], ["text", "links"]) == {"a": {"id": "a", "text": None, "links": links}}
    put_records(store, PAGES, {"id": "a", "status": 404})
    assert store.get(PAGES, ["a"], ["text", "links", "status"]) == {"a": {"id": "a", "status": 404}}
    store.write([WriteOperation("delete", PAGES, {"id": "a"})])
    assert list(store.scan_records(PAGES, fields=["text"])) == []


def test_stale_write_is_ignored(store):
    put_records(store, PAGES, {"id": "a", "fetched_at": "2026-01-01", "text": "first"})
    store.write([WriteOperation("patch", PAGES, {"id": "a", "fetched_at": "2026-01-03"})])
    put_records(store, PAGES, {"id": "a", "fetched_at": "2026-01-02", "text": "late"})
    store.write([WriteOperation("patch", PAGES, {"id": "a", "fetched_at": "2026-01-02", "text": "late"})])
    assert store.get(PAGES, ["a"], ["text"])["a"]["text"] == "first"
    put_records(store, PAGES, {"id": "a", "fetched_at": "2026-01-03", "text": "repeated"})
    assert store.get(PAGES, ["a"], ["text"])["a"]["text"] == "repeated"


def test_conditions_order_and_counts(store):
    put_records(
        store,
        PAGES,
        {"id": "a", "host": "x", "status": 404, "flagged": True},
        {"id": "b", "host": "y", "status": 200, "flagged": False, "unread": "encrypted"},
        {"id": "c", "host": "x", "status": 200, "flagged": False, "unread": None},
        {"id": "d", "host": "X"},
    )
    for where, expected in [
        ({"host": "x"}, "ac"),
        ({"host": "x", "status": 200}, "c"),
        ({"host": ["y", "X"]}, "bd"),
        ({"host": []}, ""),
        ({"status": ValueRange(200, 404)}, "bc"),
        ({"status": ValueRange(404)}, "a"),
        ({"unread": ValueRange()}, "b"),
        ({"unread": None}, "acd"),
        ({"status": [404, None]}, "ad"),
        ({"flagged": False}, "bc"),
        ({"id": ["d", "a", "z"]}, "ad"),
    ]:
        assert list_ids(store.scan_records(PAGES, where)) == list(expected), where
    assert list_ids(store.scan_records(PAGES, order="status")) == list("dbca")
    assert list_ids(store.scan_records(PAGES, order="-status", limit=3)) == list("abc")
    assert list_ids(store.scan_records(PAGES, order="-id")) == list("dcba")
    assert list_ids(store.scan_records(PAGES, limit=0)) == []
    assert store.count_records(PAGES, "status") == {200: 2, 404: 1, None: 1}
    assert sorted(map(repr, store.count_records(PAGES, "flagged", {"host": "x"}))) == ["False", "True"]
    with pytest.raises(ValueError, match="no indexed field"):
        store.count_records(PAGES, "title")


def test_long_scan_is_complete_despite_concurrent_writes(store):
    docs = [
        {"id": f"{n:05}", "reason": None if n % 2 else "trap", "crawl": n % 3 or None} for n in range(4500)
    ]
    put_records(store, SKIPPED, *docs)
    assert list_ids(store.scan_records(SKIPPED, order="reason")) == list_ids(docs[1::2] + docs[::2])
    assert list_ids(store.scan_records(SKIPPED, order="-reason")) == list_ids(docs[::2] + docs[1::2])
    assert (
        list_ids(store.scan_records(SKIPPED, order="-crawl", limit=4100))
        == list_ids(docs[2::3] + docs[1::3] + docs[::3])[:4100]
    )
    seen = []
    for doc in store.scan_records(SKIPPED):
        seen.append(doc["id"])
        if len(seen) % 1000 == 0:
            store.write([WriteOperation("delete", SKIPPED, {"id": name}) for name in seen[-1000:]])
    assert seen == list_ids(docs)
    assert sum(store.count_records(SKIPPED, "reason").values()) == 500


def test_rejected_record_does_not_affect_its_batch(store):
    bad = [
        {"id": "b", "status": "ok"},
        {"id": "x" * 600},
        {},
        {"id": "c", "title": b"x"},
        {"id": "d", "crawl": 2**70},
    ]
    writes = [WriteOperation("put", PAGES, doc) for doc in [{"id": "a"}, *bad, {"id": "z"}]]
    rejections = store.write(writes)
    assert [rejection.write.record for rejection in rejections] == bad
    assert "status" in rejections[0].reason
    assert list_ids(store.scan_records(PAGES)) == ["a", "z"]


def test_surrogates_and_nul_are_storable(store):
    put_records(
        store, PAGES, {"id": "a", "status": 200, "title": "a\ud800b", "text": "c\0d 中\udfff", "host": "h\0i"}
    )
    [page] = store.scan_records(PAGES, {"host": "h\0i"}, ["title", "text"])
    assert page == {"id": "a", "title": "a?b", "text": "c\0d 中?"}


def test_daily_records_form_one_table(store):
    put_records(
        store, QUERIES, *({"id": f"q{day}", "word": "장학금", "day": f"2026-03-0{day}"} for day in (1, 2, 3))
    )
    assert store.count_records(QUERIES, "word", {"day": ValueRange("2026-03-02")}) == {"장학금": 2}
    store.write(
        [
            WriteOperation("delete", QUERIES, {"id": "q1"}),
            WriteOperation("patch", QUERIES, {"id": "q2", "total": 4}),
        ]
    )
    store.reclaim_space()
    assert {n: q.get("total") for n, q in store.get(QUERIES, ["q1", "q2", "q3"]).items()} == {
        "q2": 4,
        "q3": None,
    }


def test_stores_opened_together_lose_no_write(config):
    def run_writer(worker):
        with contextlib.closing(open_store(config)) as store:
            store.write([WriteOperation("create", FINDINGS, {"id": "shared"})])
            for step in range(3):
                assert (
                    store.write([WriteOperation("patch", FINDINGS, {"id": "shared", f"{worker}-{step}": 1})])
                    == []
                )
                put_records(
                    store, PAGES, {"id": "a", "fetched_at": f"{step}{worker}", "text": f"{step}{worker}"}
                )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_writer, range(4)))
    with contextlib.closing(open_store(config)) as store:
        assert len(store.get(FINDINGS, ["shared"])["shared"]) == 13
        assert store.get(PAGES, ["a"], ["text", "fetched_at"])["a"] == {
            "id": "a",
            "text": "23",
            "fetched_at": "23",
        }
