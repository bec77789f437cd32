"""Deletion of expired records."""

import time
from collections.abc import Iterable

from campuscrawl.errors import CampusError
from campuscrawl.store.protocol import Record, StoreBackend, ValueRange, WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import EXPOSURES, FINDINGS, META, PAGES, QUERIES, TableDefinition
from campuscrawl.timestamps import format_timestamp


def prune_records(store: StoreBackend, days: float, *, dry_run: bool = False) -> dict[str, int]:
    """Delete obsolete records older than `days`, except decisions. Return the count for each table."""
    if not 0 <= days < float("inf"):
        raise CampusError(f"days must be 0 or more, got {days}.")
    cutoff = format_timestamp(max(0, time.time() - days * 86_400))

    def delete_records(table: TableDefinition, records: Iterable[Record]) -> int:
        deleted_count = 0
        for batch in iter_batches(records):
            deleted_count += len(batch)
            if not dry_run:
                # Each record has its timestamp, so one that a running crawl just updated is kept.
                save_records(store, [WriteOperation("delete", table, record) for record in batch])
                if table is FINDINGS:
                    ids = [record["id"] for record in batch]
                    events = store.scan_records(META, {"kind": [f"history {id}" for id in ids]}, [])
                    writes = [WriteOperation("delete", META, event) for event in events]
                    save_records(
                        store, writes + [WriteOperation("delete", EXPOSURES, {"id": id}) for id in ids]
                    )
        return deleted_count

    fixed, retained_page_ids = [], set()
    for finding in store.scan_records(FINDINGS, fields=["page", "state", "closed_at", "checked_at"]):
        if finding.get("state") == "fixed" and (finding.get("closed_at") or cutoff) < cutoff:
            fixed.append(finding)
        else:
            retained_page_ids.add(finding.get("page"))
    # The latest crawl is kept regardless of its age, since it is the current state of the sites.
    latest = max(filter(None, store.count_records(PAGES, "crawl")), default=0)
    pages = store.scan_records(
        PAGES, {"fetched_at": ValueRange(stop=cutoff), "crawl": ValueRange(stop=latest)}, ["fetched_at"]
    )
    counts = {
        "findings": delete_records(FINDINGS, fixed),
        "pages": delete_records(PAGES, (page for page in pages if page["id"] not in retained_page_ids)),
        "queries": delete_records(
            QUERIES, store.scan_records(QUERIES, {"day": ValueRange(stop=cutoff[:10])}, ["day"])
        ),
    }
    if not dry_run:
        store.reclaim_space()
    return counts
