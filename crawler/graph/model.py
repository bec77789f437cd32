"""A weighted directed graph and its metrics."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

IntegerArray: TypeAlias = NDArray[np.integer[Any]]

DAMPING = 0.85


class Graph:
    """A weighted directed graph.

    A node has `name`, `group` (the HTTP status, or 0) and optionally `count`, `title` and `depth`. Edges are
    arrays of node indices, sorted by source. The weights of parallel edges are summed.
    """

    def __init__(
        self,
        nodes: list[dict[str, Any]],
        sources: ArrayLike,
        targets: ArrayLike,
        weights: ArrayLike | None = None,
    ) -> None:
        self.nodes = nodes
        node_count = len(nodes) or 1
        pairs = np.asarray(sources, np.int64) * node_count + np.asarray(targets, np.intc)
        if weights is None:
            distinct, sums = np.unique(pairs, return_counts=True)
        else:
            distinct, inverse = np.unique(pairs, return_inverse=True)
            sums = np.bincount(inverse, weights).astype(np.int64)
        self.sources: IntegerArray = (distinct // node_count).astype(np.intc)
        self.targets: IntegerArray = (distinct % node_count).astype(np.intc)
        self.weights: IntegerArray = sums

    @classmethod
    def build(
        cls,
        statuses: Mapping[str, int | None],
        edges: Iterable[tuple[str, str, int]],
        counts: Mapping[str, int] | None = None,
    ) -> Self:
        """Build a graph from `statuses` by URL and `edges` of `(source, target, weight)`.

        A URL that occurs only in `edges` gets status 0. A node's `count` comes from `counts`, and defaults to
        the total weight of its inbound edges.
        """
        indices = {name: index for index, name in enumerate(statuses)}
        rows = [
            (indices.setdefault(source, len(indices)), indices.setdefault(target, len(indices)), weight)
            for source, target, weight in edges
        ]
        nodes: list[dict[str, Any]] = [{"name": name, "group": statuses.get(name) or 0} for name in indices]
        for name, count in (counts or {}).items():
            if name in indices:
                nodes[indices[name]]["count"] = count
        return cls(nodes, *np.array(rows, np.int64).reshape(-1, 3).T)

    @cached_property
    def pagerank(self) -> NDArray[np.float64]:
        """The PageRank of each node, summing to 1. Nodes without outbound edges spread their rank evenly."""
        node_count = len(self.nodes)
        if not node_count:
            return np.zeros(0)
        out_weights = np.bincount(self.sources, self.weights, node_count)
        transition_weights = DAMPING * self.weights / np.maximum(out_weights, 1)[self.sources]
        rank = np.full(node_count, 1 / node_count)
        while True:
            inbound_rank = np.bincount(self.targets, rank[self.sources] * transition_weights, node_count)
            rank, previous_rank = inbound_rank + (1 - inbound_rank.sum()) / node_count, rank
            if np.abs(rank - previous_rank).sum() < 1e-8:
                return np.asarray(rank, np.float64)

    def compute_node_metrics(self) -> list[dict[str, Any]]:
        """Return the nodes with `count`, `in_degree`, `out_degree` and `pagerank` added."""
        node_count = len(self.nodes)
        columns = (
            np.bincount(self.targets, self.weights, node_count).astype(np.int64),
            np.bincount(self.targets, minlength=node_count),
            np.bincount(self.sources, minlength=node_count),
            self.pagerank,
        )
        metrics = (column.tolist() for column in columns)
        return [
            dict(node, count=node.get("count", count), in_degree=inbound, out_degree=outbound, pagerank=rank)
            for node, count, inbound, outbound, rank in zip(self.nodes, *metrics, strict=True)
        ]

    def iter_edge_batches(self, batch_size: int = 50_000) -> Iterator[Iterator[tuple[int, int, int]]]:
        """Yield `(source, target, weight)` in batches of `batch_size`, to limit memory use."""
        for start in range(0, len(self.sources), batch_size):
            arrays = self.sources, self.targets, self.weights
            yield zip(*(array[start : start + batch_size].tolist() for array in arrays), strict=True)
