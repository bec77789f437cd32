"""Load the links of stored pages into arrays."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count
from operator import itemgetter
from typing import Self

import numpy as np

from campuscrawl.graph.model import IntegerArray
from campuscrawl.store.protocol import Record
from campuscrawl.urls import parse_url
from campuscrawl.urls.normalize import strip_possible_session


class LinkTable:
    """The links of `pages`, as parallel arrays.

    Link i is on `pages[sources[i]]` and has the URL `urls[url_indices[i]]`. `targets[i]` is the index of the
    page at that URL, or -1. `page_indices` has that index for each of `urls`.
    """

    def __init__(
        self,
        pages: list[Record],
        urls: list[str],
        url_indices: IntegerArray,
        sources: IntegerArray,
        page_indices: IntegerArray | None = None,
    ) -> None:
        self.pages, self.urls, self.url_indices, self.sources = pages, urls, url_indices, sources
        if page_indices is None:
            page_indices = np.array([self.find_page_index(url) for url in urls], np.intc)
        self.page_indices = page_indices
        self.targets: IntegerArray = page_indices[url_indices]

    @classmethod
    def build(cls, records: Iterable[Record]) -> Self:
        """Build the table from page `records`, and remove their `links`."""
        indices_by_url: dict[str, int] = defaultdict(count().__next__)
        pages, url_indices, link_counts = [], array("i"), array("i")
        for page in records:
            links = page.pop("links", None) or ()
            url_indices.extend(map(indices_by_url.__getitem__, map(itemgetter(0), links)))
            link_counts.append(len(links))
            pages.append(page)
        sources = np.repeat(np.arange(len(pages), dtype=np.intc), link_counts)
        return cls(pages, list(indices_by_url), np.frombuffer(url_indices, np.intc), sources)

    def merge_table(self, newer: "LinkTable") -> "LinkTable":
        """Return this table with the pages of `newer` added or replaced, together with their links."""
        pages = self.pages.copy()
        positions = np.empty(len(newer.pages), np.intc)
        for index, page in enumerate(newer.pages):
            position = positions[index] = self.indices_by_id.get(page["id"], len(pages))
            pages[position : position + 1] = [page]
        indices_by_url = dict(zip(self.urls, count()))
        url_positions = np.array(
            [indices_by_url.setdefault(u, len(indices_by_url)) for u in newer.urls], np.intc
        )
        urls = list(indices_by_url)
        page_indices = np.r_[self.page_indices, np.full(len(urls) - len(self.urls), -1, np.intc)]
        is_kept = ~np.isin(self.sources, positions)
        url_indices = np.r_[self.url_indices[is_kept], url_positions[newer.url_indices]]
        sources = np.r_[self.sources[is_kept], positions[newer.sources]]
        merged = LinkTable(pages, urls, url_indices, sources, page_indices)
        # Only a new page can resolve a URL that had none.
        first = 0 if len(pages) > len(self.pages) else len(self.urls)
        for index in (first + np.flatnonzero(page_indices[first:] < 0)).tolist():
            page_indices[index] = merged.find_page_index(urls[index])
        merged.targets = page_indices[url_indices]
        return merged

    @cached_property
    def indices_by_id(self) -> dict[str, int]:
        return dict(zip(map(itemgetter("id"), self.pages), count()))

    @cached_property
    def _indices_by_page_url(self) -> dict[str, int]:
        return dict(zip(map(itemgetter("url"), self.pages), count()))

    def find_page_index(self, address: str) -> int:
        """Return the index of the page whose URL is equivalent to `address`, or -1."""
        if address in self._indices_by_page_url:
            return self._indices_by_page_url[address]
        if not (url := parse_url(address)):
            return -1
        return self.indices_by_id.get(url.id, self.indices_by_id.get(strip_possible_session(url).id, -1))

    def get_page_edges(self) -> tuple[IntegerArray, IntegerArray]:
        """Return the sources and targets of the links between two different stored pages."""
        mask = (self.targets >= 0) & (self.targets != self.sources)
        return self.sources[mask], self.targets[mask]


def group_by_key(keys: IntegerArray, values: IntegerArray) -> Iterator[tuple[int, IntegerArray]]:
    """Yield each of `keys` with its distinct `values`, both in ascending order."""
    if len(keys):
        pairs = np.sort(keys.astype(np.int64) << 32 | values)
        pairs = pairs[np.r_[True, pairs[1:] != pairs[:-1]]]
        keys, values = (pairs >> 32).astype(np.intc), pairs.astype(np.intc)
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]]).tolist()
        for key, start, stop in zip(keys[starts].tolist(), starts, [*starts[1:], None], strict=True):
            yield key, values[start:stop]
