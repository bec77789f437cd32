import csv
import io
import json
import random
from contextlib import closing

import networkx
import pytest

from campuscrawl.config import Config
from campuscrawl.graph import REPORTS, Graph, links_to, page_graph, site_graph, update_ranks, write_graph
from campuscrawl.graph.destinations import FAILURE_PREFIXES
from campuscrawl.store import open_store
from campuscrawl.store.filters import parse_time_range
from campuscrawl.store.tables import SKIPPED
from tests.store.pages import SITE, TIME, build_url, make_page, put_pages, put_records

LIBRARY = "http://lib.example.edu/"
LATER = "2026-04-01T09:00:00.000Z"


def export_graph(graph, format):
    out = io.StringIO()
    write_graph(graph, format, out)
    return out.getvalue()


def make_redirect(path, target, **fields):
    return make_page(path, links=[target], status=301, redirect=build_url(target), **fields)


def store_sample_pages(store):
    home = ["", "a?utm_source=x", "a", "gone", "old", "loop", LIBRARY, "http://out.example/1", "dead"]
    put_pages(
        store,
        make_page("", links=home, depth=0, title="Home"),
        make_page("a", links=["", "gone", "http://out.example/2", "never"], source="sitemap"),
        make_page("gone", status=404, fetched_at=LATER, history=[[TIME, 200, "new"], [LATER, 404, "gone"]]),
        make_redirect("old", "older"),
        make_redirect("older", "gone", source="redirect"),
        make_redirect("loop", "pool"),
        make_redirect("pool", "loop", source="redirect"),
        make_page("alone", links=["alone"], source="sitemap", first_seen=LATER, fetched_at=LATER),
        make_page(LIBRARY, links=["", "a", "gone"], status=203),
    )
    put_records(
        store,
        SKIPPED,
        {**make_page("dead"), "reason": FAILURE_PREFIXES[0]},
        {**make_page("never"), "reason": "robots"},
    )


def test_metrics_match_networkx():
    rng = random.Random(3)
    edges = [(str(rng.randrange(50)), str(rng.randrange(70)), rng.randint(1, 5)) for _ in range(400)]
    graph = Graph.build({str(n): 200 for n in range(75)}, edges)
    reference = networkx.MultiDiGraph()
    reference.add_nodes_from(map(str, range(75)))
    reference.add_weighted_edges_from(edges)
    nodes = {node["name"]: node for node in graph.compute_node_metrics()}
    expected = networkx.pagerank(reference, tol=1e-12)
    assert {name: node["pagerank"] for name, node in nodes.items()} == pytest.approx(expected, abs=1e-7)
    for name, node in nodes.items():
        assert node["count"] == reference.in_degree(name, "weight")
        assert (node["in_degree"], node["out_degree"]) == (
            len(reference.pred[name]),
            len(reference.succ[name]),
        )


def test_each_format_escapes_node_names():
    name = '=<a> & "中"\x01,'
    graph = Graph.build({name: 404}, [(name, "b", 2), (name, "b", 1)], {"b": 7})
    d3 = json.loads(export_graph(graph, "d3"))
    assert [(node["name"], node["group"], node["count"]) for node in d3["nodes"]] == [
        (name, 404, 0),
        ("b", 0, 7),
    ]
    assert d3["links"] == [{"source": 0, "target": 1, "value": 3}]
    parsed = networkx.parse_graphml(export_graph(graph, "graphml"))
    assert (parsed.nodes["0"]["label"], parsed.nodes["0"]["status"]) == (name.replace("\x01", " "), 404)
    assert list(parsed.edges(data="weight")) == [("0", "1", 3)]
    assert list(csv.reader(io.StringIO(export_graph(graph, "csv"))))[1:] == [[f"'{name}", "b", "3"]]


def test_an_empty_store_has_empty_graphs_and_reports(store):
    update_ranks(store)
    assert links_to(store, "abc") == (0, [], 0)
    for graph in page_graph(store), site_graph(store):
        assert json.loads(export_graph(graph, "d3")) == {"nodes": [], "links": []}
    assert [report(store, "") for report in REPORTS.values()] == [[]] * 4


def test_graphs_of_pages_sites_and_dates(store):
    store_sample_pages(store)

    def index_nodes(graph):
        return {node["name"].removeprefix(SITE): node for node in graph.compute_node_metrics()}

    pages = index_nodes(page_graph(store))
    assert [pages["a"][key] for key in ("count", "in_degree", "out_degree", "depth")] == [3, 2, 2, 1]
    assert (len(pages), pages["gone"]["group"], pages["alone"]["in_degree"]) == (9, 404, 0)
    assert list(index_nodes(page_graph(store, "lib.example.edu"))) == [LIBRARY]
    assert set(index_nodes(page_graph(store, f"{SITE}old"))) == {"old", "older"}
    before = index_nodes(page_graph(store, period=parse_time_range("", "2026-03-15")))
    assert (len(before), before["gone"]["group"]) == (8, 200)
    assert set(index_nodes(page_graph(store, period=parse_time_range("2026-03-15", "")))) == {"gone", "alone"}
    sites = json.loads(export_graph(site_graph(store), "d3"))
    expected = [("lib.example.edu", 1, 203), ("www.example.edu", 8, 200)]
    assert [(node["name"], node["count"], node["group"]) for node in sites["nodes"]] == expected
    assert [tuple(link.values()) for link in sites["links"]] == [(0, 1, 3), (1, 0, 1)]


def test_reports(store):
    store_sample_pages(store)

    def run_report(name, *fields, site=""):
        rows = json.loads(json.dumps(REPORTS[name](store, site)).replace(SITE, "/"))
        return [[row[field] for field in fields] for row in rows]

    assert run_report("broken", "url", "status", "reason", "pages") == [
        ["/gone", 404, None, [LIBRARY, "/", "/a"]],
        ["/dead", None, FAILURE_PREFIXES[0], ["/"]],
        ["/loop", 301, "redirect_loop", ["/"]],
        ["/old", 404, None, ["/"]],
    ]
    assert run_report("broken", "url", "pages", site="lib.example.edu") == [["/gone", [LIBRARY]]]
    assert run_report("redirects", "chain", "loop", "status", "pages") == [
        [["/loop", "/pool", "/loop"], True, 301, ["/"]],
        [["/old", "/older", "/gone"], False, 404, ["/"]],
    ]
    assert run_report("sitemap-only", "url") == [["/alone"]]
    assert run_report("outside", "domain", "count", "pages") == [["out.example", 2, ["/", "/a"]]]


@pytest.mark.parametrize(
    ("reason", "detail", "expected"),
    [
        ("stale_connection", "", [None]),
        ("dns", "", [None]),
        ("outage", "it answered 404, and no control request showed a healthy site", [404]),
        ("outage", "it answered 200, and no control request showed a healthy site", []),
        ("robots", "", []),
    ],
)
def test_failure_of_a_stored_page_is_broken_until_it_answers_again(tmp_path, reason, detail, expected):
    page = make_page("a")
    skip = {
        "id": page["id"],
        "reason": reason,
        "detail": detail,
        "crawl": 2,
        "at": "2026-04-01T00:00:00.000Z",
    }
    with closing(open_store(Config(tmp_path))) as store:
        put_pages(store, make_page("", links=["a"]), page)
        put_records(store, SKIPPED, skip)
        assert [row["status"] for row in REPORTS["broken"](store, "")] == expected
        put_pages(store, page | {"crawl": 3, "fetched_at": "2026-04-02T00:00:00.000Z"})
        assert REPORTS["broken"](store, "") == []


def test_inbound_links_reflect_last_rank_update(store):
    hub, leaf = make_page("hub", links=["p7"]), make_page("lone")
    put_pages(
        store,
        hub,
        leaf,
        make_page("p0", links=["lone"]),
        *(make_page(f"p{n}", links=["hub"]) for n in range(1, 131)),
    )
    update_ranks(store)
    total, pages, rank = links_to(store, hub["id"])
    assert (total, len(pages), pages[0]["url"]) == (130, 100, build_url("p7"))
    assert rank == pytest.approx(page_graph(store).pagerank.max())
    assert links_to(store, leaf["id"]).total == 1
    put_pages(store, make_page("p0"))
    update_ranks(store)
    assert links_to(store, leaf["id"]).total == 0


def test_graph_command(make_workspace):
    campus_workspace = make_workspace()
    with closing(open_store(campus_workspace.config)) as store:
        store_sample_pages(store)
    assert (
        len(
            json.loads(
                campus_workspace.run_campus("graph", "--site", "www.example.edu", "--format", "d3").stdout
            )["nodes"]
        )
        == 8
    )
    campus_workspace.run_campus("graph", "--level", "site", "--format", "graphml", "-o", "sites.graphml")
    assert len(networkx.read_graphml(campus_workspace.root / "sites.graphml")) == 2
    assert campus_workspace.run_json("graph", "sitemap-only")[0]["url"] == build_url("alone")
    assert f"{SITE}old → {SITE}older" in campus_workspace.run_campus("graph", "redirects").stdout
    assert "graphml" in campus_workspace.run_campus("graph", "--format", "png", status=2).stderr
