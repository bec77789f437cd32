"""The JSON routes, on the demo's data."""

import io
import re
from pathlib import Path

import networkx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.console.campus import HOSTILE, IDS
from tests.console.client import ConsoleClient
from tests.support.servers import find_free_port


def test_search_pages_through_results_and_logs_each_search_once(console):
    first = console.get("/search", q="奖学金", limit=3, category="paging")
    rest = console.get_json("/search", q="奖学金", offset=3, category="paging")
    assert len({hit["url"] for hit in first.json + rest}) == int(first.headers["X-Total-Count"]) == 4
    assert all("<mark>奖学金</mark>" in hit["snippet_html"] for hit in rest)
    assert console.get_json("/popular", category="paging") == [
        {"keyword": "奖学金", "priority": 0, "count": 1}
    ]
    assert [hit["title"] for hit in console.get_json("/search", q="奖学金", finding="cn_id")] == [
        "奖学金获奖名单公示"
    ]
    assert console.get_json("/search", q="奖学金", to="2001-01-01") == []
    assert console.get_json("/search", q="奖学金", site="127.0.0.3") == []


@pytest.mark.parametrize("query", ["", '"', "a OR", "NEAR(", "*", "\0", HOSTILE, "字" * 2000])
def test_no_query_is_an_error(console, query):
    assert isinstance(console.get_json("/search", q=query), list)
    assert console.get("/find", q=query).status == 200


def test_sensitive_query_is_masked_in_the_page_and_the_logs(console):
    assert IDS[0] not in console.get("/find", q=IDS[0], category="numbers").text
    [term] = console.get_json("/popular", category="numbers")
    assert "****" in term["keyword"]
    assert IDS[0] not in console.log.read_text()


def test_popular(console):
    def get_terms(**query):
        return [term["keyword"] for term in console.get_json("/popular", **query)]

    assert console.send_anonymous("/popular?size=&from_date=&to=").json == console.get_json("/popular")
    assert [term["priority"] for term in console.get_json("/popular", size=3)] == [0, 1, 2]
    assert get_terms(from_date="2026-03-02", to="2026-03-02") == ["<img src=x>"]
    assert set(get_terms(raw=1, category="all")) - set(get_terms(category="all")) == {"bus"}
    assert get_terms(unanswered=1, category="all") == ["swimming pool", "<img src=x>"]


@pytest.mark.parametrize(
    ("target", "status", "cause"),
    [
        ("/popular?size=0", 400, "size"),
        ("/popular?size=ten", 400, "size"),
        ("/popular?size=99999999999999999999", 400, "size"),
        ("/popular?from_date=2026-02-30", 400, "from_date"),
        ("/popular?from_date=2026-03-02&to=2026-03-01", 400, "after"),
        ("/search", 400, "q"),
        ("/search?q=a&offset=-1", 400, "offset"),
        ("/search?q=a&offset=10000", 400, "10,000"),
        ("/api/findings?state=shut", 400, "state"),
        ("/api/findings?severity=dire", 400, "severity"),
        ("/api/findings/0000", 404, "no finding or incident"),
        ("/api/pages/0000", 404, "id"),
        ("/api/why?url=ftp://a/", 400, "http"),
        ("/api/lists/owners", 400, "seeds"),
        ("/api/graph?format=png", 400, "format"),
        ("/api/traffic?site=other.example", 400, "No log"),
    ],
)
def test_invalid_input_reports_its_cause(console, target, status, cause):
    reply = console.get(target)
    assert (reply.status, cause in reply.json["detail"]) == (status, True), reply.text


def test_findings_by_owner_accepted_and_reopened(console, campus):
    [finding] = console.get_json("/api/findings", owner="library")
    assert console.get_json("/api/findings", owner="library@example.edu", kind="kr_rrn") == [finding]
    assert finding["exposure"]["downloads"] > 0
    assert [file["reason"] for file in console.get_json("/api/unread", site=campus.graduate)] == ["corrupt"]
    accepted = console.post_json(f"/api/findings/{finding['id']}/accept", {"reason": f"Not {IDS[0]}"}).json
    assert accepted["reason"].startswith("Not ")
    assert IDS[0] not in accepted["reason"]
    assert [each["id"] for each in campus.workspace.run_json("findings", "--state", "accepted")] == [
        finding["id"]
    ]
    assert console.post_json(f"/api/findings/{finding['id']}/reopen").json["state"] == "open"
    assert "Library" in console.get("/api/report", format="html").text


def test_pages_that_share_a_masked_url_stay_apart(console, campus):
    hits = console.get_json("/search", q="Card", site=campus.hostile.url)
    assert len({hit["url"] for hit in hits}) == 1
    assert {console.get_json(f"/api/pages/{hit['id']}")["title"] for hit in hits} == {"Card 0", "Card 1"}
    for hit in hits:
        for text in console.get(f"/pages/{hit['id']}").text, console.get(f"/api/pages/{hit['id']}").text:
            assert not re.search("|".join(IDS), text)


def test_why_and_skips(console, campus):
    [skip] = console.get_json("/api/skipped", reason="robots")
    answer = console.get_json(f"/api/pages/{skip['id']}")
    assert answer["path"] == [f"{campus.www}/", f"{campus.www}/intranet/"]
    assert console.get_json("/api/why", url="https://other.example/")["reason"] == "out_of_scope"


def test_invalid_edit_changes_nothing(console):
    before = console.get_json("/api/lists/blacklist")
    for body in (
        {"add": ["a.example", "re:("]},
        {"remove": ["a.example"]},
        {"ad": ["a.example"]},
        {"add": "a"},
    ):
        assert console.post_json("/api/lists/blacklist", body).status == 400
    assert console.post_json("/api/lists/words", {"add": ["\ud800"]}).status == 400
    assert console.get_json("/api/lists/blacklist") == before
    assert console.post_json("/api/pause", {"hosts": "a.example"}).status == 400


def test_graphs_and_logs(console, campus):
    nodes = console.get_json("/api/graph", site="127.0.0.3")["nodes"]
    graphml = console.get("/api/graph", site="127.0.0.3", format="graphml").body
    assert len(networkx.read_graphml(io.BytesIO(graphml))) == len(nodes) == 9
    assert [row["url"] for row in console.get_json("/api/graph/broken", site=campus.www)] == [
        f"{campus.www}/map.html"
    ]
    assert console.get_json("/api/traffic", site="127.0.0.4")["requests"] == 3
    assert len(console.get_json("/api/traffic/graph", site="127.0.0.4")["links"]) == 1
    [orphan] = console.get_json("/api/traffic/orphans", site="127.0.0.3", suspect=1)
    assert orphan["url"] == f"{campus.library}/backup/site.zip"
    assert [row["kind"] for row in console.get_json("/api/traffic/exposure", site="127.0.0.3")] == ["kr_rrn"]


def test_metrics(console):
    families = {
        each.name: each.samples for each in text_string_to_metric_families(console.get("/metrics").text)
    }
    assert families["campus_pages"][0].value == console.get_json("/api/status")["pages"] > 100
    assert [each.labels for each in families["campus_crawl_state"] if each.value] == [{"state": "finished"}]
    assert ({"host": "127.0.0.3"}, 9) in [(each.labels, each.value) for each in families["campus_host_pages"]]
    manual = (Path(__file__).parents[2] / "docs/console.md").read_text("utf-8")
    assert [
        name for name in (*families, *console.get_json("/openapi.json")["paths"]) if name not in manual
    ] == []


def test_search_goes_on_while_the_frontier_is_down(make_workspace):
    with ConsoleClient(make_workspace(REDIS_URL=f"redis://127.0.0.1:{find_free_port()}").root) as console:
        assert console.get_json("/search", q="quokka") == console.get_json("/popular") == []
        assert console.get("/metrics").status == console.get("/").status == 503
    assert "not logged" in console.output
    assert "quokka" not in console.output


def test_a_store_that_is_down(make_workspace):
    port = find_free_port()
    with ConsoleClient(make_workspace(ELASTICSEARCH_URL=f"http://127.0.0.1:{port}").root) as console:
        public, operator = console.send_anonymous("/popular"), console.get("/search", q="quokka")
        assert (public.status, operator.status) == (503, 503)
        assert str(port) in operator.text
        assert str(port) not in public.text
        assert console.send_anonymous("/popular", size=0).status == 400
        assert console.send_anonymous("/popular", to="never").status == 400
        assert console.get("/").status == 200
    assert console.token not in console.output
