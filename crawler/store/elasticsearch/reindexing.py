"""Rebuilds the text index on the client, because the server does not store the tokenized text."""

from campuscrawl.store.protocol import StoreBackend, ValueRange, WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import PAGES


def reindex_pages(store: StoreBackend) -> None:
    """Write the text of each page with a 2xx status again. With `fetched_at`, a newer write wins."""
    pages = store.scan_records(PAGES, {"status": ValueRange(200, 300)}, ["fetched_at", "text"])
    for batch in iter_batches(pages):
        save_records(store, [WriteOperation("patch", PAGES, {"text": None} | page) for page in batch])
