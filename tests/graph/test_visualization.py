"""Test the self-contained HTML visualization in headless Chromium."""

import random

import pytest
from playwright.sync_api import expect, sync_playwright

from campuscrawl.graph import Graph, write_graph
from tests.support.servers import find_program, wait_until

INJECTION_TITLE = '</script><img src=x onerror="window.hacked=1"><!--<script>'


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=find_program("chromium"), args=flags)


@pytest.fixture
def render_graph(browser, tmp_path):
    tab = browser.new_page(viewport={"width": 1280, "height": 760})
    unexpected_events = []
    tab.on("pageerror", unexpected_events.append)
    tab.on("console", unexpected_events.append)
    tab.on("request", lambda request: request.url.endswith("graph.html") or unexpected_events.append(request))

    def render_graph(graph):
        with (tmp_path / "graph.html").open("w", encoding="utf-8") as file:
            write_graph(graph, "html", file)
        tab.goto((tmp_path / "graph.html").as_uri())
        return wait_for_layout(tab)

    yield render_graph
    tab.screenshot(path=tmp_path / "graph.png")
    tab.close()
    assert unexpected_events == []


def wait_for_layout(tab):
    tab.locator("svg[aria-busy=false]").wait_for(timeout=120_000)
    return tab


def test_small_graph_is_interactive_and_escapes_titles(render_graph):
    home = "http://www.example.edu/"
    statuses = {
        home: 200,
        f"{home}%E9%80%9A%E7%9F%A5/1": 301,
        f"{home}%zz?a=<b>": 404,
        "javascript:hacked=1": 500,
    }
    graph = Graph.build(statuses, [(home, name, 1) for name in list(statuses)[1:]])
    graph.nodes[0]["title"] = INJECTION_TITLE
    tab = render_graph(graph)
    legend = ["2xx OK (1)", "3xx redirect (1)", "4xx client error (1)", "5xx server error (1)"]
    assert tab.locator(".graph-legend li").all_inner_texts() == legend
    assert len({circle.get_attribute("fill") for circle in tab.locator("circle").all()}) == 4
    assert tab.locator("line").count() == 3

    node = tab.locator(".graph-node", has_text="onerror")
    node.click()
    assert tab.locator("h2").inner_text() == INJECTION_TITLE
    assert tab.locator("img, b, a").count() == 0
    assert tab.evaluate("window.hacked") is None

    before = node.bounding_box()
    node.hover()
    tab.mouse.down()
    tab.mouse.move(100, 150, steps=3)
    tab.mouse.up()
    wait_until(lambda: node.bounding_box()["x"] < 100)
    for _ in range(3):
        tab.get_by_label("Zoom out").click()
    assert node.bounding_box()["width"] < before["width"] / 2

    tab.get_by_label("Find").fill("通知")
    tab.keyboard.press("Enter")
    expect(tab.locator(".graph-details")).to_contain_text("Status301")
    tab.set_viewport_size({"width": 375, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 375


def test_large_graph_expands_directories_on_demand(render_graph):
    rng = random.Random(4)
    names = [f"http://www.example.edu/dept{n % 24}/news/{n % 7}/{n}.htm" for n in range(30_000)]
    names += [f"http://www.example.edu/view.jsp?id={n}" for n in range(20_000)]
    nodes = [{"name": name, "group": 404 if n % 24 == 3 and n % 5 else 200} for n, name in enumerate(names)]
    targets = [min(49_999, int(rng.paretovariate(0.3))) for _ in range(100_000)]
    tab = render_graph(Graph(nodes, [n // 2 for n in range(100_000)], targets))
    assert tab.locator(".graph-node").count() == 25
    tab.locator(".folder", has_text="dept3/").dblclick()
    assert tab.locator(".graph-node").count() == 31
    tab.get_by_role("button", name="Close dept3/news/").click()
    assert tab.locator(".graph-node").count() == 25
    for number in range(12_345, 20_000, 1500):
        tab.get_by_label("Find").fill(f"id={number}")
        tab.keyboard.press("Enter")
        assert tab.locator(".chosen title").text_content() == f"?id={number}"
        assert tab.locator(".graph-node").count() <= 300


def test_large_graph_labels_directories_and_hubs_and_marks_broken_pages(render_graph):
    home = "http://www.example.edu/"
    statuses = {f"{home}s{n % 10}/news{n // 10 % 8}/{n}.htm": 200 for n in range(4000)}
    statuses |= {f"{home}s3/news0/3.htm": 404, f"{home}s3/news0/83.htm": 500}
    graph = Graph.build(statuses, [(name, home, 1) for name in statuses])
    graph.nodes[-1]["title"] = "Home"
    tab = render_graph(graph)
    labels = tab.locator(".graph-labels text:not([display])")
    directories = {f"s{site}/news{index}/" for site in range(10) for index in range(8)}
    label_texts = set(labels.all_text_contents())
    assert {"Home", "s3/news0/"} <= label_texts
    assert len(label_texts & directories) >= 70
    assert tab.locator(".graph-badge").all_text_contents() == ["2"]
    assert tab.locator(".graph-badge").bounding_box()["height"] >= 14
    tab.locator(".graph-details li button").first.click()
    expect(tab.locator(".graph-details")).to_contain_text("Status404")
    assert tab.locator(".graph-badge").all_text_contents() == ["!", "!"]


def test_empty_graph_shows_message(render_graph):
    assert render_graph(Graph.build({}, [])).locator("h2").inner_text() == "Nothing to draw"
