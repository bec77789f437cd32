"""Which findings are one incident, and the order, remedies and reports of incidents."""

import time
from urllib.parse import quote

import pytest
from selectolax.lexbor import LexborHTMLParser

from campuscrawl.errors import CampusError
from campuscrawl.findings import compute_coverage
from campuscrawl.findings.filters import FindingFilter
from campuscrawl.findings.grouping import group_incidents, select_incidents
from campuscrawl.findings.remedies import list_fix_steps
from campuscrawl.findings.report import build_report, render_report
from campuscrawl.findings.summary import build_summary, render_summary
from campuscrawl.findings.triage import FindingTriage
from campuscrawl.findings.url_types import get_file_name
from campuscrawl.lists.owners import OwnerRegistry, parse_owners
from campuscrawl.store.protocol import WriteOperation
from campuscrawl.store.tables import EXPOSURES
from campuscrawl.timestamps import parse_timestamp
from tests.support.observations import (
    ObservationRecorder,
    accept_finding,
    make_detection,
    make_footer_detection,
)

SITE = "http://www.example.edu"
OWNERS = OwnerRegistry(
    parse_owners(
        """www.example.edu,Web,web@example.edu
        www.example.edu,Press,press@example.edu
        www.example.edu/lab/,Lab,lab@example.edu
        cs.example.edu,"Web, CS",cs@example.edu"""
    )[0]
)


@pytest.fixture
def store_settings():
    return {}


def make_roster(start, stop, **options):
    return make_detection(*(f"{number:05}" for number in range(start, stop)), **options)


def record_pages(recorder, detections):
    for path, detection in detections.items():
        recorder.record_fetch(detection, url=path if "://" in path else SITE + path)


def load_incidents(store, **filters):
    incidents = group_incidents(FindingTriage(store, OWNERS).load_findings())
    return select_incidents(incidents, FindingFilter.parse(**filters), OWNERS)


def list_paths(store, **filters):
    return [[f["url"].removeprefix(SITE) for f in each.findings] for each in load_incidents(store, **filters)]


def test_views_of_a_leak_are_one_incident_and_other_leaks_are_not(recorder, store):
    incidents = [
        {
            "/wiki/Awards": make_roster(0, 40),
            "/index.php?title=Awards&oldid=7": make_roster(0, 12),
            "/index.php?diff=8": make_roster(39, 40),
            "/wiki/Awards?printable=yes": make_roster(0, 40),
            "/corrected-copy": make_roster(2, 43),
        },
        {"/shares-three-people": make_roster(37, 40)._replace(hashes=("00037", "00038", "00039", *"vwxyz"))},
        {"/one-person-of-the-roster": make_roster(5, 6)},
        {"http://cs.example.edu/copy": make_roster(0, 40)},
        {"/post-1": make_roster(100, 104), "/feed/": make_roster(100, 107)},
        {"/post-2": make_roster(104, 107)},
        {"/large": make_roster(1000, 3000), "/large-corrected": make_roster(1001, 3001)},
        {"/a.sql": make_detection("SQL dump", kind="exposed_file")},
        {"/b.sql": make_detection("SQL dump", kind="exposed_file")},
        {f"/{number}": make_detection("casino.example", kind="hidden_link") for number in range(8)},
        {f"/footer-{number}": make_footer_detection() for number in range(3)},
        {"/staff": make_detection("office", "private", kind="mobile", severity="low")},
    ]
    for pages in incidents:
        record_pages(recorder, pages)
    assert sorted(map(sorted, list_paths(store))) == sorted(map(sorted, incidents))


def test_an_incident_keeps_its_id_and_closes_with_its_last_url(recorder, store):
    record_pages(recorder, {"/notice": make_detection(), "/notice?print=1": make_detection()})
    incident_id = recorder.get_finding()["incident"]
    recorder.record_fetch(status=404)
    assert (list_paths(store, state="open"), list_paths(store, state="fixed")) == ([["/notice?print=1"]], [])
    recorder.record_fetch(url=f"{SITE}/notice?print=1", status=404)
    [incident] = load_incidents(store, state="fixed")
    assert [finding["incident"] for finding in incident.findings] == [incident_id] * 2


def test_order_is_severity_then_people_then_outside_downloads_across_owners(recorder, store):
    pages = {
        "/lab/roster": make_roster(0, 900),
        "http://cs.example.edu/z": make_roster(1000, 1002),
        "/downloaded-on-campus": make_roster(2000, 2002),
        "/a": make_roster(3000, 3002),
        "/spam": make_roster(4000, 5000, kind="hidden_link"),
        "/lab/medium": make_roster(6000, 7000, severity="medium"),
    }
    record_pages(recorder, dict(reversed(pages.items())))
    for url, outside_count in ("http://cs.example.edu/z", 2), (f"{SITE}/downloaded-on-campus", 0):
        exposure = {"downloads": 50 - outside_count, "outside_addresses": outside_count}
        store.write([WriteOperation("put", EXPOSURES, {"id": recorder.get_finding(url)["id"], **exposure})])
    assert list_paths(store) == [[path] for path in pages]


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        ("/list.xlsx", {}, ["file", "search_engines", "people"]),
        ("/get.jsp?id=1", {"format": "pdf"}, ["file", "search_engines", "people"]),
        ("/index.php?oldid=3", {}, ["page", "revision", "search_engines", "people"]),
        ("/help", {"kind": "secret", "location": "comment"}, ["secret", "source", "search_engines"]),
        ("/", {"kind": "hidden_link"}, ["hidden_link", "intrusion", "search_engines"]),
        ("/staff", {"kind": "mobile", "severity": "low"}, ["contact"]),
    ],
)
def test_remedy_depends_on_kind_and_url(recorder, store, path, options, expected):
    page_format = options.pop("format", "html")
    recorder.record_fetch(make_detection(**options), url=SITE + path, format=page_format)
    assert list_fix_steps(load_incidents(store)[0].to_line()) == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (f"{SITE}/{quote('文件/获奖 名单.xlsx')}?v=2", "获奖 名单.xlsx"),
        (f"http://a.edu.cn/get?name={quote('获奖名单.xls', encoding='gbk')}&id=3", "获奖名单.xls"),
        (f"http://a.ac.kr/{quote('장학생명단.hwp', encoding='cp949')}", "장학생명단.hwp"),
        (f"{SITE}/a%0A%E2%80%AEb.pdf", "a  b.pdf"),
        (f"{SITE}/plain.pdf", ""),
    ],
)
def test_file_names_are_decoded(url, expected):
    assert get_file_name(url) == expected


def test_an_owners_report_has_nothing_of_other_owners(recorder, store):
    record_pages(recorder, dict.fromkeys(["/a", "/lab/b", "http://cs.example.edu/c"], make_detection()))
    recorder.record_fetch(url=f"{SITE}/lab/scan.pdf", unread="encrypted")

    def render_owner_report(owner):
        coverage = compute_coverage(store, [], {})
        report = build_report(store, OWNERS, coverage, FindingFilter.parse(owner=owner))
        text = "".join(render_report(report)) + str(report)
        return [part for part in (f"{SITE}/a", "/lab/b", "scan.pdf", "cs.example.edu") if part in text]

    assert render_owner_report("web") == render_owner_report("PRESS@example.edu") == [f"{SITE}/a"]
    assert render_owner_report("Lab") == ["/lab/b", "scan.pdf"]
    assert render_owner_report("Web, CS") == ["cs.example.edu"]
    with pytest.raises(CampusError, match="no owner with the name or address 'wbe'"):
        render_owner_report("Wbe")


def test_summary_counts_incidents_of_the_period(store, config):
    def record_on(day, path, *detections, **fields):
        recorder = ObservationRecorder(store, parse_timestamp(f"2026-{day}T12:00:00Z"))
        recorder.record_fetch(*detections, url=SITE + path, **fields)
        return recorder.get_finding(SITE + path)

    record_on("02-20", "/lab/old", make_roster(0, 2))
    for path in "/two-urls", "/two-urls?print=1":
        record_on("03-02", path, make_roster(2, 4))
    record_on("03-03", "/two-urls", status=404)
    record_on("03-06", "/two-urls?print=1", status=404)
    record_on("03-04", "/returns", make_roster(4, 6))
    record_on("03-06", "/returns", status=404)
    record_on("03-09", "/returns", make_roster(4, 6))
    record_on("03-01", "/fixed-later", make_roster(6, 8))
    record_on("04-01", "/fixed-later", status=404)
    accept_finding(store, record_on("03-10", "/accepted-later", make_roster(8, 9))["id"])

    def summarize_period(*dates):
        settings = config.with_values({"CAMPUS_TIME_ZONE": "UTC"})
        return build_summary(store, settings, OWNERS, compute_coverage(store, [], {}), FindingFilter(), dates)

    summary = summarize_period("2026-03-01", "2026-03-10")
    expected = {"opened": 5, "fixed": 2, "accepted": 0, "open": 4, "overdue": 2, "median_days_to_fix": 3}
    assert {name: summary[name] for name in expected} == expected
    assert [(row["owner"], row["overdue"]) for row in summary["owners"]] == [("Web, Press", 1), ("Lab", 1)]
    assert [point["open"] for point in summary["trend"]] == [2, 3, 3, 4, 4, 2, 2, 2, 3, 4]
    for language in "en", "zh", "ko":
        html = "".join(render_summary(summary, language))
        assert len(LexborHTMLParser(html).css("svg rect")) == 6
        assert [text for text in ("www.", "://", "123X") if text in html + str(summary)] == []
    whole = summarize_period("0001-01-01", "9999-12-31")
    assert (whole["opened"], whole["accepted"], len(whole["trend"])) == (6, 1, 62)
    assert summarize_period("", "")["to_date"] == time.strftime("%Y-%m-%d", time.gmtime())
    with pytest.raises(CampusError, match="is after to_date"):
        summarize_period("2026-03-02", "2026-03-01")
