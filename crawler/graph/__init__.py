"""Build, analyze, export and visualize the link graph."""

from campuscrawl.graph.builders import page_graph, site_graph
from campuscrawl.graph.export import FORMATS, write_graph
from campuscrawl.graph.model import Graph
from campuscrawl.graph.ranks import links_to, update_ranks
from campuscrawl.graph.reports import REPORTS
from campuscrawl.graph.visualization import picture_data

__all__ = [
    "FORMATS",
    "REPORTS",
    "Graph",
    "links_to",
    "page_graph",
    "picture_data",
    "site_graph",
    "update_ranks",
    "write_graph",
]
