"""Build the page graph and the site graph of a crawl."""

from collections import Counter

import numpy as np

from campuscrawl.graph.links import LinkTable
from campuscrawl.graph.model import Graph
from campuscrawl.store.filters import SiteFilter
from campuscrawl.store.protocol import Record, StoreBackend, ValueRange
from campuscrawl.store.tables import PAGES

_FIELDS = ("url", "host", "status", "title", "depth", "first_seen", "links")
_ALL_TIME = ValueRange()


def page_graph(store: StoreBackend, site: str = "", period: ValueRange = _ALL_TIME) -> Graph:
    """Return the graph of the pages of `site` that crawls saw during `period`, a range of timestamps."""
    links = _load_links(store, SiteFilter(site), period)
    nodes = [_build_node(page["url"], page, period) for page in links.pages]
    return Graph(nodes, *links.get_page_edges())


def site_graph(store: StoreBackend, site: str = "", period: ValueRange = _ALL_TIME) -> Graph:
    """Return the graph of the hosts of `site` that crawls saw during `period`.

    A node has the host's page count, and the status and title of its page with the lowest depth.
    """
    links = _load_links(store, SiteFilter(site), period)
    counts = Counter(page["host"] for page in links.pages)
    by_depth = sorted(links.pages, key=lambda page: (page.get("depth") or 0, len(page["url"])), reverse=True)
    homepages = {page["host"]: page for page in by_depth}
    nodes = [
        _build_node(host, page, period) | {"count": counts[host]} for host, page in sorted(homepages.items())
    ]
    node_indices = {node["name"]: index for index, node in enumerate(nodes)}
    hosts = np.array([node_indices[page["host"]] for page in links.pages], np.int64)
    sources, targets = (hosts[endpoints] for endpoints in links.get_page_edges())
    return Graph(nodes, sources[sources != targets], targets[sources != targets])


def _load_links(store: StoreBackend, site: SiteFilter, period: ValueRange) -> LinkTable:
    where = {
        **site.build_condition(store),
        **({"fetched_at": ValueRange(period.start)} if period.start else {}),
    }
    return LinkTable.build(
        page
        for page in store.scan_records(PAGES, where, [*_FIELDS, "history"] if period.stop else _FIELDS)
        if (not site.partial or page["url"] in site) and (not period.stop or page["first_seen"] < period.stop)
    )


def _build_node(name: str, page: Record, period: ValueRange) -> Record:
    """Return the node `name` for `page`, with the status that the page had at the end of `period`."""
    statuses = [status for time, status, _ in page.get("history") or () if time < period.stop]
    group = int(statuses[-1] if statuses else page["status"])
    return {"name": name, "group": group, "title": page.get("title"), "depth": page.get("depth")}
