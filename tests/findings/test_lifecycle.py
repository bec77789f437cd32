import json

import pytest

from campuscrawl.errors import CampusError
from campuscrawl.findings import FIELDS, build_finding_writes, list_findings
from campuscrawl.findings.record import MAX_STORED_VALUES
from campuscrawl.store.protocol import WriteOperation
from campuscrawl.store.tables import EXPOSURES
from tests.support.observations import (
    URL,
    accept_finding,
    make_detection,
    make_footer_detection,
    reopen_finding,
)

MAINTENANCE = {"title": "Notice", "text": "The site is under maintenance."}
ELSEWHERE = "http://www.example.edu/elsewhere"


def test_one_finding_for_each_url_and_kind(recorder):
    recorder.record_fetch(make_detection("a", "b", location="sheet A, B2"), make_footer_detection())
    first = recorder.get_finding(kind="cn_id")
    assert tuple(first) == FIELDS
    assert (first["url"], first["count"], first["location"], first["state"]) == (
        URL,
        2,
        "sheet A, B2",
        "open",
    )
    recorder.record_fetch(make_detection("a", "b", "c"))
    second = recorder.get_finding(kind="cn_id")
    assert (second["id"], second["count"], second["first_seen"]) == (first["id"], 3, first["first_seen"])
    assert second["last_seen"] > first["last_seen"]
    assert recorder.get_state(kind="mobile") == "fixed"


def test_finding_state_transitions(recorder):
    for fetch, state in [
        (lambda: recorder.record_fetch(make_detection()), "open"),
        (lambda: recorder.record_fetch(status=500), "open"),
        (lambda: recorder.record_fetch(**MAINTENANCE), "open"),
        (lambda: recorder.record_fetch(**MAINTENANCE), "open"),
        (lambda: recorder.record_fetch(unread="corrupt"), "open"),
        (lambda: recorder.record_fetch(status=403), "restricted"),
        (lambda: recorder.record_fetch(status=500), "restricted"),
        (lambda: recorder.record_fetch(make_detection()), "open"),
        (lambda: recorder.record_fetch(text="The list was removed."), "fixed"),
        (lambda: recorder.record_fetch(status=403), "fixed"),
        (lambda: recorder.record_fetch(make_detection()), "open"),
        (lambda: recorder.record_fetch(status=410), "fixed"),
    ]:
        fetch()
        assert recorder.get_state() == state


def test_a_repeated_or_late_fetch_changes_nothing(recorder, store):
    leaking = recorder.build_observation(make_detection())
    assert build_finding_writes(store, [leaking, leaking]) == build_finding_writes(store, [leaking])
    recorder.record_observations(leaking)
    before = recorder.get_finding()
    recorder.record_observations(leaking)
    assert recorder.get_finding() == before
    recorder.record_fetch(status=404)
    assert build_finding_writes(store, [leaking]) == []


def test_an_error_pages_phone_number_does_not_hide_a_roster(recorder):
    recorder.record_fetch(make_detection(*"abcdef", kind="mobile"))
    recorder.record_fetch(make_footer_detection(), **MAINTENANCE)
    assert [recorder.get_finding()[name] for name in ("count", "severity", "state")] == [6, "high", "open"]
    recorder.record_fetch(make_footer_detection(), status=404)
    assert recorder.get_state() == "fixed"


def test_a_leak_on_an_error_page_is_a_leak(recorder):
    for status in 404, 500, 404:
        recorder.record_fetch(make_detection(str(status)), status=status)
        assert recorder.get_state() == "open"


def test_a_value_in_the_url_is_fixed_once_the_url_is_dead(recorder):
    recorder.record_fetch(make_detection("a", location="URL"))
    for _ in range(2):
        recorder.record_fetch(make_detection("a", location="URL"), status=404)
        assert recorder.get_state() == "fixed"


def test_a_partly_read_file_can_add_values_but_not_lose_them(recorder):
    recorder.record_fetch(make_detection(*"abc"), format="zip")
    accept_finding(recorder.store, recorder.get_finding()["id"])
    recorder.record_fetch(make_detection("a"), format="zip", unread="too_slow")
    assert (recorder.get_finding()["count"], recorder.get_state()) == (3, "accepted")
    recorder.record_fetch(make_detection("z"), format="zip", unread="too_slow")
    assert recorder.get_state() == "open"


def test_each_view_clears_only_its_own_cloaking(recorder):
    disguised = make_detection("bot", kind="cloaking", location="fetched as a search bot")
    recorder.record_fetch(make_detection())
    recorder.record_fetch(disguised, kinds=["cloaking"])
    assert recorder.get_state(kind="cn_id") == "open"
    recorder.record_fetch()
    assert recorder.get_state(kind="cloaking") == "open"
    recorder.record_fetch(make_detection("script", kind="cloaking"))
    recorder.record_fetch(kinds=["cloaking"])
    assert recorder.get_state(kind="cloaking") == "open"
    recorder.record_fetch()
    assert recorder.get_state(kind="cloaking") == "fixed"
    recorder.record_fetch(disguised, kinds=["cloaking"])
    assert recorder.get_state(kind="cloaking") == "open"
    recorder.record_fetch(kinds=["cloaking"])
    assert recorder.get_state(kind="cloaking") == "fixed"


def test_restored_page_need_not_resemble_the_defaced_page(recorder):
    recorder.record_fetch(make_detection("page", kind="defacement"), title="Owned")
    recorder.record_fetch(**MAINTENANCE)
    assert recorder.get_state() == "open"
    recorder.record_fetch(title="Physics", text="Welcome to the department.", has_password_field=True)
    assert recorder.get_state() == "fixed"


def test_acceptance_persists_until_a_new_value_appears(recorder, store):
    recorder.record_fetch(make_detection("a", "b"))
    id = recorder.get_finding()["id"]
    assert accept_finding(store, id.upper(), "Sample numbers")["reason"] == "Sample numbers"
    for values in ("a", "b"), ("a",), ("b", "a"):
        recorder.record_fetch(make_detection(*values))
        assert recorder.get_state() == "accepted"
    assert [finding["id"] for finding in list_findings(store, state="accepted")] == [id]
    assert list(list_findings(store, state="open")) == []
    recorder.record_fetch(make_detection("a", "c"))
    assert (recorder.get_state(), recorder.get_finding()["reason"]) == ("open", None)
    accept_finding(store, id)
    assert reopen_finding(store, id)["state"] == "open"


def test_a_footer_can_be_accepted_for_its_site(recorder, store):
    other_site = "http://other.example.edu/"
    recorder.record_fetch(make_footer_detection())
    accept_finding(store, recorder.get_finding()["id"], site_wide=True)
    recorder.record_fetch(make_footer_detection(), url=ELSEWHERE)
    recorder.record_fetch(make_footer_detection(), url=other_site)
    assert [recorder.get_state(url) for url in (URL, ELSEWHERE, other_site)] == [
        "accepted",
        "accepted",
        "open",
    ]
    recorder.record_fetch(make_footer_detection("private"))
    assert recorder.get_state() == "open"


def test_large_roster_record_is_small_and_acceptance_expires(recorder, store):
    values = [f"{n:016x}" for n in range(100 * MAX_STORED_VALUES)]
    [write] = build_finding_writes(store, [recorder.build_observation(make_detection(*values))])
    assert len(json.dumps(write.record)) < 2000
    recorder.record_fetch(make_detection(*values))
    accept_finding(store, recorder.get_finding()["id"])
    recorder.record_fetch(make_detection(*reversed(values)))
    assert (recorder.get_finding()["count"], recorder.get_state()) == (len(values), "accepted")
    recorder.record_fetch(make_detection(*values[1:], "new"))
    assert recorder.get_state() == "open"


def test_invalid_arguments_raise_descriptive_errors(recorder, store):
    recorder.record_fetch(make_detection())
    id = recorder.get_finding()["id"]
    with pytest.raises(CampusError, match="has not been accepted"):
        reopen_finding(store, id)
    recorder.record_fetch()
    with pytest.raises(CampusError, match="is fixed"):
        accept_finding(store, id)
    for unknown in "", "abc", "a" * 600, "../x":
        with pytest.raises(CampusError, match="There is no finding"):
            accept_finding(store, unknown)
    with pytest.raises(CampusError, match="no state closed"):
        list_findings(store, state="closed")


def test_exposure_is_attached(recorder, store):
    recorder.record_fetch(make_detection())
    store.write([WriteOperation("put", EXPOSURES, {"id": recorder.get_finding()["id"], "downloads": 7})])
    assert recorder.get_finding()["exposure"] == {"downloads": 7}
