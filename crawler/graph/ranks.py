"""Precompute search boosts and inbound links after each crawl, since both need the whole graph.

They are packed into a few records, so that no page record is rewritten.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from campuscrawl.graph.links import group_by_key
from campuscrawl.graph.model import Graph, IntegerArray
from campuscrawl.graph.snapshots import save_snapshot, scan_link_table
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import BOOSTS_ID, PAGES, RANKS

#: Only this many top pages are boosted: the ranks of the others hardly differ.
BOOSTED_PAGES = 1000
BOOST_STEPS = 16
MAX_BOOST = 2.0
#: The number of highest ranked linking pages stored per page. The others are only counted.
MAX_SOURCES = 100
SOURCE_FIELDS = ("url", "title", "status")


class InboundLinks(NamedTuple):
    """The number of pages that link to a page, the highest ranked of them, and the page's PageRank."""

    total: int
    #: The `id`, `url`, `title` and `status` of the highest ranked linking pages.
    pages: list[Record]
    pagerank: float


def update_ranks(store: StoreBackend) -> None:
    """Compute PageRank, and save the search boosts, each page's inbound links and the link snapshot."""
    links = scan_link_table(store)
    save_snapshot(store, links)
    pages, endpoints = links.pages, links.get_page_edges()
    del links  # Frees half of the memory in use.
    graph = Graph(pages, *endpoints)
    del endpoints
    order = np.argsort(-graph.pagerank, kind="stable")
    ids = np.array([page["id"] for page in graph.nodes], object)[order]
    ranks, positions = graph.pagerank[order], np.argsort(order)

    def build_entry(pair: tuple[int, IntegerArray]) -> tuple[str, tuple[float, int, str]]:
        index, sources = positions[pair[0]], pair[1]
        return ids[index], (float(ranks[index]), len(sources), " ".join(ids[sources[:MAX_SOURCES]]))

    # IDs are digests, so a short prefix distributes the pages evenly over the records.
    prefix_length = 1 if len(ids) < 5000 else 2 if len(ids) < 80_000 else 3
    old_ids = store.get(RANKS, ["layout"]).get("layout", {}).get("records", ())
    new_ids = []
    # Pages are scanned in ID order, so the pages of one record are consecutive.
    inbound = group_by_key(graph.targets, positions[graph.sources])
    groups = groupby(inbound, lambda pair: _get_record_id(graph.nodes[pair[0]]["id"], prefix_length))
    records = ({"id": key, "pages": dict(map(build_entry, pairs))} for key, pairs in groups)
    for batch in iter_batches(records, 32):
        save_records(store, [WriteOperation("put", RANKS, record) for record in batch])
        new_ids += [record["id"] for record in batch]
    summary_records: list[Record] = [
        {"id": BOOSTS_ID, "boosts": _compute_boosts(ids, ranks)},
        {"id": "layout", "width": prefix_length, "records": new_ids},
    ]
    deletes = [WriteOperation("delete", RANKS, {"id": key}) for key in set(old_ids).difference(new_ids)]
    save_records(store, [*(WriteOperation("put", RANKS, record) for record in summary_records), *deletes])


def links_to(store: StoreBackend, page_id: str) -> InboundLinks:
    """Return the links to the page `page_id` as of the end of the last crawl."""
    key = _get_record_id(page_id, store.get(RANKS, ["layout"]).get("layout", {}).get("width", 1))
    rank, total, sources = store.get(RANKS, [key]).get(key, {}).get("pages", {}).get(page_id, (0.0, 0, ""))
    ids = sources.split()
    pages = store.get(PAGES, ids, SOURCE_FIELDS)
    return InboundLinks(total, [pages[source] for source in ids if source in pages], rank)


def _get_record_id(page_id: str, prefix_length: int) -> str:
    return f"to-{page_id[:prefix_length]}"


def _compute_boosts(ids: NDArray[np.object_], ranks: NDArray[np.float64]) -> list[tuple[float, list[str]]]:
    """Group `ids` by boost factor, from 1 to `MAX_BOOST` in equal steps of the logarithm of `ranks`."""
    log_ranks = np.log(ranks[: BOOSTED_PAGES + 1])
    if not len(log_ranks) or np.ptp(log_ranks) < 1e-6:
        return []
    steps = np.ceil(((log_ranks - log_ranks[-1]) / np.ptp(log_ranks) * BOOST_STEPS).round(4))
    top_ids = ids[: len(steps)]
    return [
        (MAX_BOOST ** (step / BOOST_STEPS), top_ids[steps == step].tolist())
        for step in sorted(set(steps.tolist()) - {0})
    ]
