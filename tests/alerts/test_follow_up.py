"""Incidents in digests, notices of fixes, and escalation."""

import csv
import time
from urllib.parse import quote

import pytest

from campuscrawl.alerts.digest import MAX_LISTED_URLS
from campuscrawl.findings.history import read_history
from campuscrawl.store.protocol import WriteOperation
from campuscrawl.store.tables import EXPOSURES
from tests.support.observations import URL, accept_finding, make_detection

SITE = "http://www.example.edu"


@pytest.fixture
def store_settings():
    return {}


def list_events(recorder, url=URL):
    return [
        (each["event"], each["actor"]) for each in read_history(recorder.store, recorder.get_finding(url))
    ]


def test_an_incident_is_one_item_with_its_urls_and_remedy(recorder, store, smtp, send_digests):
    spam, file_url = make_detection("casino", kind="hidden_link"), f"{SITE}/{quote('获奖名单.xlsx')}"
    urls = [f"{SITE}/{number:02}" for number in range(MAX_LISTED_URLS + 2)]
    recorder.record_observations(*(recorder.build_observation(spam, url=url) for url in urls))
    recorder.record_fetch(make_detection(), url=file_url)
    exposure = {"downloads": 0, "addresses": 0, "logged_from": "2026-03-01T12:00:00Z",
                "logged_to": "2026-03-09T12:00:00Z"}  # fmt: skip
    store.write([WriteOperation("put", EXPOSURES, {"id": recorder.get_finding(file_url)["id"], **exposure})])
    assert [delivery.findings for delivery in send_digests(CAMPUS_TIME_ZONE="UTC")] == [2]
    leak, hidden_link = smtp.texts[0].split("2. [high] Hidden link")
    assert all(
        part in leak for part in ("获奖名单.xlsx", "not just the link", "cover 2026-03-01 to 2026-03-09")
    )
    assert all(part in hidden_link for part in (*urls[:MAX_LISTED_URLS], "break-in"))
    [attachment] = smtp.messages[0].iter_attachments()
    assert [row["url"] for row in csv.DictReader(attachment.get_content().splitlines())] == [file_url, *urls]

    recorder.record_fetch(spam, url=f"{SITE}/one-more")
    assert send_digests(urgent_only=True) == []
    assert [delivery.findings for delivery in send_digests()] == [1]


def test_a_fix_is_reported_once_and_by_mail_only_with_the_last_url(recorder, smtp, webhook, send_digests):
    def list_channels():
        return [delivery.channel for delivery in send_digests(CAMPUS_WEBHOOK_URL=webhook.url)]

    for url in URL, f"{URL}?print=1":
        recorder.record_fetch(make_detection(), url=url)
    assert list_channels() == ["mail", "webhook"]
    recorder.record_fetch(make_detection("c"), url=f"{SITE}/never-reported")
    recorder.record_fetch(url=f"{SITE}/never-reported", status=404)
    recorder.record_fetch(status=503)
    assert list_channels() == []
    recorder.record_fetch(status=404)
    assert list_channels() == ["webhook"]
    recorder.record_fetch(url=f"{URL}?print=1", status=403)
    webhook.status = 500
    assert list_channels() == ["mail", "webhook"]
    webhook.status = 200
    assert list_channels() == ["webhook"]
    assert send_digests(CAMPUS_WEBHOOK_URL=webhook.url, CAMPUS_REMIND_DAYS=1e-9) == []
    fixed, restricted = recorder.get_finding()["id"], recorder.get_finding(f"{URL}?print=1")["id"]
    assert [[(each["id"], each["state"]) for each in post["closed"]] for post in webhook.posts] == [
        [], [(fixed, "fixed")], [(restricted, "restricted")], [(restricted, "restricted")],
    ]  # fmt: skip
    assert "Fix confirmed" in smtp.messages[1]["Subject"]
    assert smtp.texts[1].count(URL) == 2
    assert ("notified", "mail") in list_events(recorder)
    assert ("fix_notified", "mail") in list_events(recorder)


def test_a_repeated_empty_dispatch_is_skipped_until_something_is_due(
    recorder, store, send_digests, monkeypatch
):
    def list_recipients():
        deliveries = send_digests(
            CAMPUS_FALLBACK_EMAIL="it@example.edu", CAMPUS_FIX_DAYS={"high": 3900 / 86_400}
        )
        return [delivery.recipient for delivery in deliveries]

    recorder.record_fetch(make_detection())
    assert (list_recipients(), list_recipients()) == (["web@example.edu"], [])
    with monkeypatch.context() as patch:
        patch.delattr(type(store), "write")
        assert list_recipients() == []
    recorder.record_fetch(make_detection("a", "b", "c"))
    assert (list_recipients(), list_recipients()) == (["web@example.edu"], [])
    due_time = time.time() + 302
    monkeypatch.setattr(time, "time", lambda: due_time)
    assert list_recipients() == ["it@example.edu"]


def test_an_overdue_incident_is_escalated_once(recorder, store, smtp, send_digests):
    def send_with_days(days, **settings):
        options = {"CAMPUS_FALLBACK_EMAIL": "it@example.edu", "CAMPUS_FIX_DAYS": {"high": days}, **settings}
        return [(each.recipient, each.findings, each.overdue) for each in send_digests(**options)]

    recorder.record_fetch(make_detection())
    recorder.record_fetch(make_detection("c", severity="medium"), url=f"{SITE}/medium")
    recorder.record_fetch(make_detection("d"), url=f"{SITE}/accepted")
    accept_finding(store, recorder.get_finding(f"{SITE}/accepted")["id"])
    assert send_with_days(1) == [("web@example.edu", 2, 0)]
    assert send_with_days(0.01) == [("it@example.edu", 0, 1)]
    assert "Overdue" in smtp.messages[-1]["Subject"]
    assert all(part in smtp.texts[-1] for part in (URL, "Web team web@example.edu", "overdue since"))
    assert send_with_days(0.01) == []
    for _ in range(2):
        reminders = send_with_days(0.01, CAMPUS_REMIND_DAYS=1e-9)
        assert reminders == [("web@example.edu", 2, 0), ("it@example.edu", 0, 1)]
    assert [event for event, _ in list_events(recorder)] == [
        "opened",
        "notified",
        "escalated",
        *["reminded"] * 2,
    ]
