"""Which stored pages and skipped URLs no longer belong to the crawl."""

from collections.abc import Collection

from campuscrawl.store import Record, StoreBackend, ValueRange, WriteOperation
from campuscrawl.store.records import iter_batches
from campuscrawl.store.skips import is_superseded
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.timestamps import parse_timestamp

PAGE_FIELDS = (
    "id", "url", "address", "depth", "referrer", "source", "status", "format", "flagged", "spaces",
    "changed_at", "fetched_at", "revisit_after", "cookies",
)  # fmt: skip


def is_retired(page: Record, exhausted_traps: Collection[str], now: float, retire_days: float) -> bool:
    """Return whether `page` has no finding, and is long gone or lies in one of `exhausted_traps`."""
    if page["flagged"]:
        return False
    if page["status"] in (404, 410) and now - parse_timestamp(page["changed_at"]) >= retire_days * 86400:
        return True
    return _is_in_trap(page, exhausted_traps)


def find_connecting_urls(store: StoreBackend, host: str, exhausted_traps: Collection[str]) -> set[str]:
    """Return the pages in `exhausted_traps` that led to content, such as empty months between events."""
    fields = ["url", "referrer", "spaces", "barren", "status"]
    trap_referrers, content_referrers = {}, set()
    for page in store.scan_records(PAGES, {"host": host}, fields) if exhausted_traps else ():
        if _is_in_trap(page, exhausted_traps):
            trap_referrers[page["url"]] = page["referrer"]
        elif not page.get("barren") and not page.get("spaces") and page["status"] == 200:
            content_referrers.add(page["referrer"])
    connecting_urls = set()
    for url in content_referrers:
        while url in trap_referrers:
            connecting_urls.add(url)
            url = trap_referrers.pop(url)
    return connecting_urls


def delete_retired_records(
    store: StoreBackend, crawl_number: int, exhausted_traps: Collection[str], now: float, retire_days: float
) -> None:
    """Delete the retired pages that this crawl did not reach, and the skips that no longer apply."""
    for pages in iter_batches(
        store.scan_records(PAGES, {"crawl": ValueRange(stop=crawl_number)}, PAGE_FIELDS)
    ):
        retired = [page for page in pages if is_retired(page, exhausted_traps, now, retire_days)]
        store.write([WriteOperation("delete", PAGES, {"id": page["id"]}) for page in retired])
    for skips in iter_batches(
        store.scan_records(SKIPPED, fields=["id", "crawl", "reason", "at", "referrer_id"])
    ):
        referrer_ids = {
            skip["referrer_id"] for skip in skips if skip["crawl"] < crawl_number and skip.get("referrer_id")
        }
        pages_by_id = store.get(
            PAGES, [*(skip["id"] for skip in skips), *referrer_ids], ["crawl", "read_crawl", "fetched_at"]
        )
        stale = [skip for skip in skips if _is_stale(skip, pages_by_id, crawl_number)]
        store.write([WriteOperation("delete", SKIPPED, {"id": skip["id"]}) for skip in stale])


def _is_in_trap(page: Record, exhausted_traps: Collection[str]) -> bool:
    return any(name in exhausted_traps for name in page.get("spaces") or ())


def _is_stale(skip: Record, pages: dict[str, Record], crawl_number: int) -> bool:
    if is_superseded(skip, pages.get(skip["id"])):
        return True
    # An earlier crawl's skip applies until the page with its link is read again.
    referrer = pages.get(skip.get("referrer_id") or "")
    return bool(skip["crawl"] < crawl_number and (referrer is None or referrer["read_crawl"] > skip["crawl"]))
