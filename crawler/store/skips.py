"""Resolution of URLs that have both a skip record and a page record, from different links."""

from collections.abc import Iterator

from campuscrawl.store.protocol import Record, StoreBackend, Where
from campuscrawl.store.records import iter_batches
from campuscrawl.store.tables import PAGES, SKIPPED

#: These reasons apply to one link. The others apply to a fetch, and may be newer than the page.
LINK_SKIP_REASONS = ("nofollow", "depth_limit", "trap", "out_of_scope", "blacklisted")


def is_superseded(skip: Record, page: Record | None) -> bool:
    if page is None or page["crawl"] < skip["crawl"]:
        return False
    return skip["reason"] in LINK_SKIP_REASONS or bool(page["fetched_at"] > skip.get("at", ""))


def iter_current_skips(
    store: StoreBackend, where: Where | None = None, order: str = "id"
) -> Iterator[Record]:
    for skips in iter_batches(store.scan_records(SKIPPED, where, order=order)):
        pages = store.get(PAGES, [skip["id"] for skip in skips], ["crawl", "fetched_at"])
        yield from (skip for skip in skips if not is_superseded(skip, pages.get(skip["id"])))
