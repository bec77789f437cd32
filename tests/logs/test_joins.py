import subprocess
import sys

import pytest

from campuscrawl.findings import list_findings
from campuscrawl.findings.record import apply_detection
from campuscrawl.logs import list_exposures, update_exposures
from campuscrawl.logs.reports.orphans import find_orphans, queue_orphans
from campuscrawl.logs.reports.referer_graph import build_referer_graph
from campuscrawl.sensitive import Detection, SensitiveDataScanner
from campuscrawl.store import WriteOperation
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.tampering import CLIENT_PROFILES
from campuscrawl.urls import parse_url
from tests.logs.samples import GOOGLEBOT, SITE, LogWorkspace, make_line

ORIGIN = "https://example.edu:8443"
HOME = f"http://{SITE}/"
OWN_USER_AGENT = "campuscrawl/1.0"


@pytest.fixture
def logs(tmp_path, engine):
    return LogWorkspace(tmp_path, CAMPUS_NETWORKS={"on campus": ["192.0.2.0/24"]})


def store_page(store, url, *links, leak=False):
    page = {"id": parse_url(url).id, "url": url, "host": parse_url(url).host, "status": 200,
            "fetched_at": "2026-03-03T00:00:00.000Z"}  # fmt: skip
    page["links"] = [[ORIGIN + path, "", False] for path in links]
    writes = [WriteOperation("put", PAGES, page)]
    if leak:
        writes.append(
            WriteOperation(
                "put", FINDINGS, apply_detection(None, page, Detection("cn_id", "high", ("h",), "", ""), {})
            )
        )
    assert not store.write(writes)


def test_exposure_counts_downloads_and_clients(logs, store):
    sensitive_path = "/get?id=440106199503124176"
    for path in "/名单.xlsx", "/get?b=2&a=1", "/unseen", sensitive_path:
        store_page(
            store, SensitiveDataScanner(logs.config).mask_url(parse_url(ORIGIN + path).href), leak=True
        )
    store_page(store, "http://unlogged.example/", leak=True)
    roster = "/%e5%90%8d%e5%8d%95.xlsx"
    logs.import_log(
        make_line(roster, seconds=1),
        make_line(roster + "?from=chat", seconds=2),
        *(make_line(roster, ip="203.0.113.1", status=206, seconds=seconds) for seconds in (3, 4, 5)),
        make_line(roster, ip="203.0.113.2", agent=GOOGLEBOT, day=4),
        make_line(roster, ip="203.0.113.3", agent=OWN_USER_AGENT, day=5),
        *(
            make_line(roster, agent=headers["User-Agent"], referer=headers.get("Referer", "-"))
            for headers in CLIENT_PROFILES.values()
        ),
        make_line(roster, ip="203.0.113.4", method="HEAD"),
        make_line(roster, ip="203.0.113.5", status=404),
        *map(make_line, ["/get?a=1&b=2", "/get?a=1&b=3", sensitive_path]),
    )
    logs.import_log(make_line(roster), site="other.example")
    update_exposures(logs.config, store)
    first, *rest = list_exposures(store)
    assert [first[name] for name in ("downloads", "addresses", "outside_addresses")] == [4, 3, 2]
    assert first["search_engines"] == ["Google"]
    assert (first["first"], first["last"]) == ("2026-03-03T00:00:01.000Z", "2026-03-04T00:00:00.000Z")
    assert [row["downloads"] for row in rest] == [1, 1, 0]
    assert [item["host"] for item in list_findings(store) if not item["exposure"]] == ["unlogged.example"]


def test_truncated_url_matches_its_finding(logs, store):
    path = "/get?key=" + "k" * 1500
    store_page(store, ORIGIN + path, leak=True)
    logs.import_log(make_line(path), make_line(path + "other"))
    update_exposures(logs.config, store)
    assert [row["downloads"] for row in list_exposures(store)] == [1]
    assert max(len(stored) for (stored,) in logs.fetch_rows()) < 300


def test_without_logs_exposure_loads_no_duckdb(tmp_path):
    program = """
import pathlib, sys
from campuscrawl.config import Config
from campuscrawl.logs import update_exposures
update_exposures(Config(pathlib.Path.cwd()), None)
assert "duckdb" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_orphans_are_classified_and_queued(logs, store):
    store_page(store, ORIGIN + "/", "/linked?b=2&a=1", "/typed", "/indexed")
    store_page(store, ORIGIN + "/self", "/self")
    logs.import_log(
        *map(
            make_line, ["/", "/typed", "/logo.png", "/robots.txt", "/db.sql.bak", "/a?id=440106199503124176"]
        ),
        *(make_line(path, referer=HOME) for path in ("/linked?a=1&b=2", "/self", "/contest", "/contest")),
        make_line("/indexed", agent=GOOGLEBOT),
        make_line("/missing", status=404),
        make_line("/ours", agent=OWN_USER_AGENT),
    )
    orphans = find_orphans(logs.config, store)
    assert [(item["url"].removeprefix(ORIGIN), item["suspect"], item["reasons"]) for item in orphans] == [
        ("/db.sql.bak", "backup", ["unlinked", "direct"]),
        ("/contest", None, ["unlinked"]),
        ("/a?id=44**************76", None, ["unlinked", "direct"]),
        ("/self", None, ["unlinked"]),
        ("/typed", None, ["direct"]),
    ]
    queued = []
    rejected = queue_orphans(orphans, lambda urls: queued.extend(urls) or [])
    assert (len(queued), list(rejected)) == (4, [orphans[2]["url"]])


def test_log_without_referers_has_no_direct_orphans(logs, store):
    store_page(store, ORIGIN + "/", "/a")
    logs.import_log(*(make_line(path).partition(' "-"')[0] + "\n" for path in ("/a", "/b")))
    assert [(item["path"], item["reasons"]) for item in find_orphans(logs.config, store)] == [
        ("/b", ["unlinked"])
    ]


def test_referer_graph_has_internal_page_requests(logs, store):
    store_page(store, ORIGIN + "/")
    logs.import_log(
        make_line("/a", referer=HOME),
        make_line("/a?utm_source=x", referer="https://example.edu", status=304),
        make_line("/gone", referer=HOME + "a#top", status=404),
        make_line("/a.png", referer=HOME),
        make_line("/b", referer="http://outside.example/"),
        make_line("/c", referer=HOME, agent=OWN_USER_AGENT),
        make_line("/"),
    )
    graph = build_referer_graph(logs.config, store)
    nodes = [(node["name"].removeprefix(ORIGIN), node["group"], node["count"]) for node in graph.nodes]
    assert nodes == [("/", 200, 1), ("/a", 200, 2), ("/gone", 404, 1)]
    assert [edge for batch in graph.iter_edge_batches() for edge in batch] == [(0, 1, 2), (1, 2, 1)]


@pytest.mark.parametrize(
    "text", ["", make_line("/a.png", referer=HOME), make_line("/a")], ids=["none", "static", "direct"]
)
def test_referer_graph_can_be_empty(logs, store, text):
    logs.import_log(text)
    assert build_referer_graph(logs.config, store).nodes == []


def test_logs_commands(make_workspace):
    campus_workspace = make_workspace(HOME)
    (campus_workspace.root / "a.log").write_text(
        make_line("/old/") + make_line("/a", referer=HOME) + "junk\n"
    )
    assert campus_workspace.run_json("logs", "import", "*.log", "--site", SITE)[0]["requests"] == 2
    assert "Firefox" in campus_workspace.run_campus("logs", "report").stdout
    assert campus_workspace.run_json("logs", "rejected") == [
        {"file": "a.log", "line": 3, "cause": "not in a known format"}
    ]
    assert len(campus_workspace.run_json("logs", "graph")["links"]) == 1
    assert campus_workspace.run_json("logs", "exposure") == []
    queued = campus_workspace.run_campus("logs", "orphans", "--suspect", "--crawl")
    assert f"{HOME}old/" in queued.stdout
    assert "Queued 1 " in queued.stderr
    assert (
        "No file matches"
        in campus_workspace.run_campus("logs", "import", "none", "--site", SITE, status=2).stderr
    )
