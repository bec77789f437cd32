"""Decisions on many findings, their history and their due dates."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from campuscrawl.errors import CampusError
from campuscrawl.findings.filters import FindingFilter
from campuscrawl.findings.triage import FindingTriage, Selection, StaleSelectionError, parse_expiry
from campuscrawl.lists.owners import OwnerRegistry, parse_owners
from campuscrawl.store.retention import prune_records
from campuscrawl.store.tables import META
from campuscrawl.timestamps import format_timestamp, parse_timestamp
from tests.support.observations import URL, ObservationRecorder, make_detection, make_footer_detection

SITE = "http://www.example.edu"
OWNERS = OwnerRegistry(
    parse_owners("*.example.edu,Web,web@example.edu\nwww.example.edu/lab/,Lab,l@example.edu")[0]
)
DAY = 86_400


@pytest.fixture
def store_settings():
    return {}


@pytest.fixture
def triage(store):
    return FindingTriage(store, OWNERS)


def list_paths(triage, state):
    return sorted(each["url"].removeprefix(SITE) for each in triage.load_findings() if each["state"] == state)


def test_no_decision_touches_another_owners_findings(recorder, triage):
    for path in "/a", "/b", "/lab/a":
        recorder.record_fetch(make_footer_detection(), url=SITE + path)
    web, lab = recorder.get_finding(f"{SITE}/a"), recorder.get_finding(f"{SITE}/lab/a")
    assert web["incident"] == lab["incident"]
    with pytest.raises(CampusError, match="several owners"):
        triage.accept_findings(Selection([web["incident"]]), "test")
    for selection in (
        Selection([web["id"]], whole_incidents=True),
        Selection([web["incident"]], FindingFilter.parse(owner="Web")),
        Selection(None, FindingFilter.parse(owner="Web")),
    ):
        triage.accept_findings(selection, "test")
        assert list_paths(triage, "accepted") == ["/a", "/b"]
        triage.reopen_findings(selection, "test")

    triage.accept_findings(Selection([web["id"]]), "test", site_wide=True)
    for path in "/new", "/lab/new":
        recorder.record_fetch(make_footer_detection(), url=SITE + path)
    assert list_paths(triage, "accepted") == ["/a", "/b", "/new"]
    triage.accept_findings(Selection([lab["id"]]), "test", site_wide=True)
    assert list_paths(triage, "open") == []
    triage.reopen_findings(Selection([web["id"]]), "test")
    recorder.record_fetch(make_footer_detection(), url=f"{SITE}/lab/newest")
    assert list_paths(triage, "open") == ["/a", "/b", "/new"]


def test_a_stale_or_invalid_selection_changes_nothing(recorder, triage):
    recorder.record_fetch(make_detection())
    recorder.record_fetch(make_detection("c"), url=f"{SITE}/other")
    ids = [finding["id"] for finding in triage.load_findings()]
    one = Selection([recorder.get_finding()["id"]])
    for change in (
        lambda: recorder.record_fetch(make_detection("a", "b", "new")),
        lambda: (triage.accept_findings(one, "test"), triage.reopen_findings(one, "test")),
        lambda: recorder.record_fetch(make_detection("d"), url=f"{SITE}/unseen"),
    ):
        versions = [finding["version"] for finding in triage.load_findings()]
        change()
        with pytest.raises(StaleSelectionError):
            triage.accept_findings(Selection(None, versions=versions), "test")
    for invalid_ids in [*ids, "0" * 16], []:
        with pytest.raises(CampusError):
            triage.accept_findings(Selection(invalid_ids), "test")
    assert list_paths(triage, "accepted") == []

    selection = Selection(None, versions=[finding["version"] for finding in triage.load_findings()])
    recorder.record_fetch(make_detection("a", "b", "new"))
    with ThreadPoolExecutor(3) as pool:
        attempts = {actor: pool.submit(triage.accept_findings, selection, actor, actor) for actor in "abc"}
    [winner] = [actor for actor, attempt in attempts.items() if not attempt.exception()]
    assert [finding["reason"] for finding in triage.load_findings()] == [winner] * 3


def test_history_due_date_and_expiry(store, triage, monkeypatch):
    start_time = int(time.time()) - 100 * DAY

    def set_current_day(day):
        monkeypatch.setattr(time, "time", lambda: start_time + day * DAY)
        return ObservationRecorder(store, time.time())

    def get_status():
        [finding] = triage.load_findings()
        return finding["state"], (parse_timestamp(finding["due_at"]) - start_time) / DAY

    set_current_day(0).record_fetch(make_detection(severity="medium"))
    assert get_status() == ("open", 14)
    id = triage.load_findings()[0]["id"]
    set_current_day(1).record_fetch(make_detection("a", "b", "c", severity="medium"))
    assert get_status() == ("open", 14)
    set_current_day(2).record_fetch(make_detection("a", "b", "c"))
    assert get_status() == ("open", 5)
    set_current_day(3)
    triage.accept_findings(Selection([id]), "kim", "Specimens", format_timestamp(start_time + 10 * DAY))
    set_current_day(9).record_fetch(make_detection("a", "b", "c"))
    assert get_status()[0] == "accepted"
    set_current_day(11)
    assert get_status() == ("open", 13)
    triage.accept_findings(Selection([id]), "kim", "Still specimens")
    set_current_day(12).record_fetch(make_detection("d"))
    assert get_status() == ("open", 15)
    set_current_day(13)
    triage.accept_findings(Selection([id]), "li")
    set_current_day(14)
    triage.reopen_findings(Selection([id]), "kim", "They are real")
    set_current_day(15).record_fetch(status=403)
    set_current_day(16).record_fetch(make_detection("d"))
    assert get_status() == ("open", 19)
    set_current_day(17).record_fetch(url=URL, status=404)
    history = triage.read_history(id)
    assert [((parse_timestamp(e["time"]) - start_time) / DAY, e["event"], e["actor"]) for e in history] == [
        (0, "opened", "crawler"), (1, "changed", "crawler"), (2, "worsened", "crawler"),
        (3, "accepted", "kim"), (10, "reopened", "expiry"), (11, "accepted", "kim"),
        (12, "reopened", "crawler"), (13, "accepted", "li"), (14, "reopened", "kim"),
        (15, "restricted", "crawler"), (16, "reopened", "crawler"), (17, "fixed", "crawler"),
    ]  # fmt: skip
    assert [e["reason"] for e in history if e["reason"]] == ["Specimens", "Still specimens", "They are real"]
    set_current_day(30)
    prune_records(store, 1)
    assert list(store.scan_records(META, {"kind": f"history {id}"})) == []


def test_an_expiry_is_the_end_of_its_day_in_the_time_zone():
    assert parse_expiry("2999-03-01", "Asia/Seoul") == "2999-03-01T15:00:00.000Z"
    assert parse_expiry("2999-03-01T09:30", "Asia/Seoul") == "2999-03-01T00:30:00.000Z"
    for text, cause in ("2020-01-01", "in the past"), ("soon", "YYYY-MM-DD"), ("2999-02-30", "YYYY-MM-DD"):
        with pytest.raises(CampusError, match=cause):
            parse_expiry(text, "")
