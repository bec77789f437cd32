"""The location of the link snapshot, which graph/snapshots.py writes and masking must be able to delete."""

from campuscrawl.store.protocol import StoreBackend, ValueRange, WriteOperation
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import RANKS

#: The id of the RANKS record that lists the snapshot's chunks, and the prefix of their ids.
SNAPSHOT_ID = "links"


def delete_link_snapshot(store: StoreBackend) -> None:
    ids = store.count_records(RANKS, "id", {"id": ValueRange(SNAPSHOT_ID, f"{SNAPSHOT_ID}~")})
    save_records(store, [WriteOperation("delete", RANKS, {"id": name}) for name in ids])
