"""Build the referer graph, which has an edge from each referer to the requested page."""

import numpy as np

from campuscrawl.config import Config
from campuscrawl.graph import Graph
from campuscrawl.logs.parsing.paths import is_static
from campuscrawl.logs.parsing.sites import get_host_aliases
from campuscrawl.logs.reports.crawled_pages import find_origins
from campuscrawl.logs.reports.filters import NO_FILTER, LogFilter, open_requests
from campuscrawl.store import StoreBackend

# Statuses 206 and 304 serve the same page again, so they count as 200.
_PAGE_REQUESTS_QUERY = """
SELECT page_origin.origin || path AS name, referer_origin.origin || referer_path AS referer,
       if(status IN (206, 304), 200, status) AS status
FROM requests JOIN origins page_origin USING (host)
LEFT JOIN origins referer_origin ON referer_origin.host = referer_host AND referer_path != ''
WHERE page AND NOT own
"""
_RESPONSES_QUERY = "SELECT name, referer, status, count(*) AS count FROM page_requests GROUP BY ALL"
# Only the pages with an edge are returned to the driver.
_NODES_QUERY = """
WITH statuses AS (
    SELECT name, status, sum(count) AS count, bool_or(referer IS NOT NULL) AS has_edge
    FROM responses GROUP BY ALL
    UNION ALL SELECT DISTINCT referer, 0, 0, true FROM responses WHERE referer IS NOT NULL
), pages AS (
    SELECT name, arg_max(status, count * 1000 - status) AS status, sum(count) AS count
    FROM statuses GROUP BY name HAVING bool_or(has_edge)
)
SELECT row_number() OVER (ORDER BY name) - 1 AS number, name, status, count FROM pages
"""
_EDGES_QUERY = """
SELECT source.number AS source, target.number AS target, sum(responses.count)::BIGINT AS weight
FROM responses JOIN nodes source ON source.name = responses.referer
JOIN nodes target ON target.name = responses.name
GROUP BY ALL
"""


def build_referer_graph(config: Config, store: StoreBackend, log_filter: LogFilter = NO_FILTER) -> Graph:
    """Return the graph of the requests in `log_filter`.

    A node has its most frequent status and its request count. Its URL uses the origin crawled in `store`.
    """
    with open_requests(config, log_filter) as requests:
        if not requests or not (rows := list(requests.iter_rows("SELECT DISTINCT host FROM requests"))):
            return Graph.build({}, [])
        hosts = sorted(host for (host,) in rows)
        crawled_origins = find_origins(store, hosts)
        by_host = {
            name: crawled_origins.get(host, f"http://{host}")
            for host in hosts
            for name in get_host_aliases(host)
        }
        requests.load_rows("origins", ("host", "origin"), list(by_host.items()))
        requests.create_view("page_requests", _PAGE_REQUESTS_QUERY)
        requests.create_view("responses", _RESPONSES_QUERY, materialize=True)
        requests.create_view("nodes", _NODES_QUERY, materialize=True)
        pages = list(requests.iter_rows("SELECT name, status, count FROM nodes ORDER BY number"))
        sources, targets, weights = (column.to_numpy() for column in requests.run_query(_EDGES_QUERY).columns)
    mask = ~np.array([is_static(name) for name, _, _ in pages], bool)[sources]
    indices, endpoints = np.unique(np.concatenate([sources[mask], targets[mask]]), return_inverse=True)
    nodes = [dict(zip(("name", "group", "count"), pages[index], strict=True)) for index in indices.tolist()]
    return Graph(nodes, endpoints[: mask.sum()], endpoints[mask.sum() :], weights[mask])
