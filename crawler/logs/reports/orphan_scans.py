"""Join orphans with what the crawler has found at their URLs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from campuscrawl.graph.destinations import get_url_id
from campuscrawl.store import Record, StoreBackend
from campuscrawl.store.records import iter_batches
from campuscrawl.store.skips import is_superseded
from campuscrawl.store.tables import FINDINGS, PAGES, SKIPPED

SCAN_FIELDS = ("scan", "scan_detail")


def iter_scan_outcomes(
    store: StoreBackend, orphans: Iterable[Record], queued_urls: Iterable[str]
) -> Iterator[Record]:
    """Yield each of `orphans` with `SCAN_FIELDS`, `scanned_at` and the `page` id of its record, if any."""
    queued_ids = set(map(get_url_id, queued_urls))
    for batch in iter_batches(orphans, 1000):
        ids = [get_url_id(orphan["url"]) for orphan in batch]
        pages = store.get(PAGES, ids, ["crawl", "fetched_at", "status", "unread"])
        skips = store.get(SKIPPED, ids)
        kinds: dict[str, list[str]] = defaultdict(list)
        # An accepted finding is stored as open.
        for finding in store.scan_records(FINDINGS, {"page": ids, "state": "open"}, ["page", "kind"], "kind"):
            kinds[finding["page"]].append(finding["kind"])
        for page_id, orphan in zip(ids, batch, strict=True):
            page, skip, is_queued = pages.get(page_id), skips.get(page_id), page_id in queued_ids
            scan, details = _classify_scan(page, skip, kinds[page_id])
            yield orphan | {
                "scan": "queued" if is_queued and scan == "not_scanned" else scan,
                "scan_detail": details,
                "scanned_at": page and page["fetched_at"],
                "page": page_id if page or skip else None,
            }


def _classify_scan(page: Record | None, skip: Record | None, kinds: list[str]) -> tuple[str, list[str]]:
    if kinds:
        return "findings", kinds
    if skip and not is_superseded(skip, page):
        return "skipped", [skip["reason"]]
    if not page:
        return "not_scanned", []
    if page.get("unread"):
        return "unread", [page["unread"]]
    return ("clean", []) if page["status"] < 300 else ("not_served", [str(page["status"])])
