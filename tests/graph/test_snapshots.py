"""Reports from the link snapshot equal those from the pages, whatever was written after it."""

import random

from campuscrawl.graph import REPORTS, snapshots, update_ranks
from campuscrawl.logs.reports.crawled_pages import find_linked_pages, get_page_key
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.store import WriteOperation
from campuscrawl.store.masking import mask_stored_records
from campuscrawl.store.tables import PAGES, RANKS
from tests.store.pages import build_url, make_page, put_pages


def generate_pages(chance, numbers, time):
    for number in numbers:
        links = [f"{chance.randrange(50)}?" for _ in range(2)] + [f"http://out{chance.randrange(9)}.example/"]
        status = chance.choice([200, 200, 301, 404])
        redirect = build_url(str(chance.randrange(50))) if status == 301 else None
        source = chance.choice(["link", "sitemap"])
        yield make_page(
            str(number), "", links, status=status, redirect=redirect, source=source, fetched_at=time
        )


def test_snapshot_follows_later_writes_and_masking(store, config, monkeypatch):
    monkeypatch.setattr(snapshots, "MIN_PAGES", 10)
    monkeypatch.setattr(snapshots, "CHUNK_SIZES", (25, 30, 70))
    scan_link_table, full_scans = snapshots.scan_link_table, []

    def record_scan(store, fetched_after=""):
        full_scans.append(not fetched_after)
        return scan_link_table(store, fetched_after)

    def check_reports(*, uses_snapshot):
        full_scans.clear()
        actual = [report(store, "") for report in REPORTS.values()]
        assert any(full_scans) != uses_snapshot
        with monkeypatch.context() as patch:
            patch.setattr(snapshots, "SNAPSHOT_ID", "absent")
            assert actual == [report(store, "") for report in REPORTS.values()]
        assert all(actual)

    monkeypatch.setattr(snapshots, "scan_link_table", record_scan)
    chance = random.Random(2)
    put_pages(store, *generate_pages(chance, range(40), "2026-03-01T00:00:00.000Z"))
    update_ranks(store)
    check_reports(uses_snapshot=True)
    for numbers in range(5, 15), range(35, 48):
        put_pages(store, *generate_pages(chance, numbers, "2026-03-02T00:00:00.000Z"))
        check_reports(uses_snapshot=True)
    store.write([WriteOperation("delete", PAGES, make_page("3"))])
    check_reports(uses_snapshot=False)

    value = "110199199001010010"
    put_pages(store, make_page("leak", links=[f"/card?id={value}"]))
    update_ranks(store)
    assert value in str(list(store.scan_records(RANKS)))
    mask_stored_records(store, SensitiveDataScanner(config))
    assert value not in str(list(store.scan_records(RANKS)))


def test_link_to_another_spelling_of_the_same_page_does_not_count(store):
    secure = "https://example.edu:8443"
    put_pages(
        store,
        make_page("self", links=[f"{secure}/self"]),
        make_page("linked", links=[f"{secure}/linked"]),
        *(make_page(name, links=[f"{secure}/linked"]) for name in "ab"),
    )
    assert find_linked_pages(store, ["example.edu"]) == {("example.edu", "/linked")}
    assert get_page_key(f"{secure}/%7Ea") == get_page_key(build_url("/~a")) == ("example.edu", "/~a")
