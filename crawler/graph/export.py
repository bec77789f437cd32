"""Export a graph as D3 JSON, GraphML, CSV or HTML."""

import html
import re
from collections.abc import Callable
from typing import TextIO

import orjson

from campuscrawl.csv_export import write_csv
from campuscrawl.errors import CampusError
from campuscrawl.graph.model import Graph
from campuscrawl.graph.visualization import write_html

_INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Gephi displays the `label` attribute.
_NODE_KEYS = {"name": "string", "label": "string", "title": "string", "status": "int", "depth": "int",
              "count": "long", "in_degree": "int", "out_degree": "int", "pagerank": "double"}  # fmt: skip


def write_graph(graph: Graph, format: str, out: TextIO) -> None:
    """Write `graph` to the text stream `out` in `format`, a key of `FORMATS`."""
    check_format(format)
    FORMATS[format.lower()](graph, out)


def check_format(format: str) -> None:
    """Raise `CampusError` unless `format` is a key of `FORMATS`, ignoring case."""
    if format.lower() not in FORMATS:
        raise CampusError(f"The graph format must be one of {', '.join(FORMATS)}, got {format!r}.")


def _write_d3(graph: Graph, out: TextIO) -> None:
    out.write(f'{{"nodes":{orjson.dumps(graph.compute_node_metrics()).decode()},\n"links":[')
    for index, batch in enumerate(graph.iter_edge_batches()):
        links = ",".join(
            [f'{{"source":{src},"target":{dst},"value":{weight}}}' for src, dst, weight in batch]
        )
        out.write(f",\n{links}" if index else links)
    out.write("]}\n")


def _write_graphml(graph: Graph, out: TextIO) -> None:
    out.write(
        '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    )
    for key, value_type in _NODE_KEYS.items():
        out.write(f'<key id="{key}" for="node" attr.name="{key}" attr.type="{value_type}"/>\n')
    out.write(
        '<key id="weight" for="edge" attr.name="weight" attr.type="long"/>\n<graph edgedefault="directed">\n'
    )
    for index, node in enumerate(graph.compute_node_metrics()):
        node |= {"label": node["name"], "status": node["group"]}
        values = {key: node[key] for key in _NODE_KEYS if node.get(key) is not None}
        data = "".join(f'<data key="{key}">{_escape_xml(value)}</data>' for key, value in values.items())
        out.write(f'<node id="{index}">{data}</node>\n')
    for batch in graph.iter_edge_batches():
        out.write(
            "".join(
                [
                    f'<edge source="{source}" target="{target}"><data key="weight">{weight}</data></edge>\n'
                    for source, target, weight in batch
                ]
            )
        )
    out.write("</graph>\n</graphml>\n")


def _write_csv(graph: Graph, out: TextIO) -> None:
    names = [node["name"] for node in graph.nodes]
    rows = (
        {"source": names[source], "target": names[target], "value": weight}
        for batch in graph.iter_edge_batches()
        for source, target, weight in batch
    )
    write_csv(out, ["source", "target", "value"], rows)


def _escape_xml(value: object) -> object:
    return html.escape(_INVALID_XML_CHARACTERS.sub(" ", value)) if isinstance(value, str) else value


FORMATS: dict[str, Callable[[Graph, TextIO], None]] = {
    "d3": _write_d3,
    "graphml": _write_graphml,
    "csv": _write_csv,
    "html": write_html,
}
