"""Serialize a graph for static/graph.js, and bundle both into one HTML file."""

import base64
import hashlib
from pathlib import Path
from string import Template
from typing import Any, TextIO

import numpy as np
import orjson

from campuscrawl.graph.model import Graph
from campuscrawl.localization import LANGUAGES, load_messages

#: The directory of d3.min.js, tree.js, graph.js and graph.css, which the console serves.
STATIC_DIRECTORY = Path(__file__).with_name("static")


def picture_data(graph: Graph) -> bytes:
    """Return `graph` as JSON for `drawGraph`. The edges of node i are `starts[i]:starts[i + 1]`."""
    data: dict[str, Any] = {
        "nodes": graph.compute_node_metrics(),
        "starts": np.searchsorted(graph.sources, np.arange(len(graph.nodes) + 1)),
        "targets": graph.targets,
        "weights": graph.weights,
        "messages": {language: load_messages(language)["graph_script"] for language in LANGUAGES},
    }
    return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)


def write_html(graph: Graph, out: TextIO) -> None:
    """Write `graph` to `out` as a self-contained HTML page."""
    license_text, d3, tree_script, graph_script, style = (
        (STATIC_DIRECTORY / name).read_text("utf-8")
        for name in ("d3-LICENSE.txt", "d3.min.js", "tree.js", "graph.js", "graph.css")
    )
    entry_point = (
        'drawGraph(document.querySelector("main"), JSON.parse(document.getElementById("data").textContent));'
    )
    script = f"/* d3:\n{license_text}*/\n{d3}\n{tree_script}\n{graph_script}\n{entry_point}"
    page = Template((STATIC_DIRECTORY.with_name("templates") / "graph.html").read_text("utf-8"))
    out.write(
        page.substitute(
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            # Escaping < prevents a page title from closing the script element.
            data=picture_data(graph).decode().replace("<", "\\u003c"),
        )
    )
