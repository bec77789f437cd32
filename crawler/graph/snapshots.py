"""A compact copy of the link table, since decoding the links of every page takes seconds on a large store.

Each crawl saves it. A reader adds the pages fetched since then, and reads every page instead if the result
disagrees with the store, as after a deletion.
"""

import uuid
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from campuscrawl.graph.links import LinkTable
from campuscrawl.graph.model import IntegerArray
from campuscrawl.store.link_snapshots import SNAPSHOT_ID, delete_link_snapshot
from campuscrawl.store.protocol import Record, StoreBackend, ValueRange, WriteOperation
from campuscrawl.store.records import save_records, select_fields
from campuscrawl.store.tables import PAGES, RANKS

#: A smaller store is read in full.
MIN_PAGES = 5000
#: The maximum number of pages, URLs and links in one record.
CHUNK_SIZES = (10_000, 5_000, 500_000)

_PAGE_FIELDS = ("url", "host", "status", "redirect", "source")


def scan_link_table(store: StoreBackend, fetched_after: str = "") -> LinkTable:
    """Return the table of all pages in id order, or of those with a `fetched_at` above `fetched_after`."""
    fields = [*_PAGE_FIELDS, "fetched_at", "links"]
    where = {"fetched_at": ValueRange(f"{fetched_after}~")} if fetched_after else {}
    return LinkTable.build(store.scan_records(PAGES, where, fields, "fetched_at" if where else "id"))


def load_link_table(store: StoreBackend) -> LinkTable:
    """Return the current table of all pages, from the snapshot if possible."""
    if (head := store.get(RANKS, [SNAPSHOT_ID]).get(SNAPSHOT_ID)) and (links := _read_chunks(store, head)):
        if (newer := scan_link_table(store, head["fetched_at"])).pages:
            links = links.merge_table(newer)
        if Counter(map(itemgetter("status"), links.pages)) == store.count_records(PAGES, "status"):
            return links
    return scan_link_table(store)


def save_snapshot(store: StoreBackend, links: LinkTable) -> None:
    """Replace the snapshot with `links`, a result of `scan_link_table`."""
    delete_link_snapshot(store)
    if len(links.pages) < MIN_PAGES:
        return
    # New ids keep a concurrent reader from combining the chunks of two snapshots.
    prefix = f"{SNAPSHOT_ID}-{uuid.uuid4().hex}"
    chunk_ids = []
    for number, chunk in enumerate(_build_chunks(links)):
        chunk_ids.append(f"{prefix}-{number}")
        save_records(store, [WriteOperation("put", RANKS, {"id": chunk_ids[-1], **chunk})])
    fetched_at = max(page.get("fetched_at") or "" for page in links.pages)
    head = {"id": SNAPSHOT_ID, "chunks": chunk_ids, "fetched_at": fetched_at}
    save_records(store, [WriteOperation("put", RANKS, head)])


def _build_chunks(links: LinkTable) -> Iterator[Record]:
    page_count, url_count, link_count = CHUNK_SIZES
    for part in _split_range(len(links.pages), page_count):
        yield {"pages": [select_fields(page, _PAGE_FIELDS) for page in links.pages[part]]}
    for part in _split_range(len(links.urls), url_count):
        yield {"urls": links.urls[part], "page_indices": _encode_array(links.page_indices[part])}
    for part in _split_range(len(links.url_indices), link_count):
        yield {"url_indices": _encode_array(links.url_indices[part])}
    yield {"link_counts": _encode_array(np.bincount(links.sources, minlength=len(links.pages)))}


def _read_chunks(store: StoreBackend, head: Record) -> LinkTable | None:
    lists: dict[str, list[Any]] = {"pages": [], "urls": []}
    buffers = {name: bytearray() for name in ("url_indices", "link_counts", "page_indices")}
    for chunk_id in head["chunks"]:
        if not (chunk := store.get(RANKS, [chunk_id]).get(chunk_id)):
            return None
        for name, items in lists.items():
            items += chunk.get(name, ())
        for name, buffer in buffers.items():
            buffer += b64decode(chunk.get(name, ""))
    url_indices, link_counts, page_indices = (np.frombuffer(buffer, "<i4") for buffer in buffers.values())
    sources = np.repeat(np.arange(len(link_counts), dtype=np.intc), link_counts)
    return LinkTable(lists["pages"], lists["urls"], url_indices, sources, page_indices)


def _split_range(length: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, length, size))


def _encode_array(values: IntegerArray) -> str:
    return b64encode(values.astype("<i4").tobytes()).decode()
