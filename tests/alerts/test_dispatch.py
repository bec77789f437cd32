import csv
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from campuscrawl.alerts import delivery_state
from campuscrawl.alerts.digest import MAX_LISTED
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.store import lock
from campuscrawl.store.protocol import WriteOperation
from campuscrawl.store.tables import META
from tests.support.observations import URL, accept_finding, make_detection, make_footer_detection
from tests.support.servers import find_free_port

SITE = "http://www.example.edu"
AT_ONCE = 1e-9


def list_states(deliveries):
    return [delivery.state for delivery in deliveries]


def test_one_digest_for_each_owner_and_only_once(recorder, smtp, send_digests):
    for host in "www", "news", "cs", "lab":
        recorder.record_fetch(make_detection(), url=f"http://{host}.example.edu/")
    sites = """www.example.edu,Web,web@example.edu
               news.example.edu,News,web@example.edu
               cs.example.edu,CS,cs@example.edu"""
    assert list_states(send_digests(sites, dry_run=True)) == ["pending", "pending", "unaddressed"]
    assert smtp.envelopes == []
    assert list_states(send_digests(sites)) == ["sent", "sent", "unaddressed"]
    assert list_states(send_digests(sites, CAMPUS_CONTACT="it@example.edu")) == ["sent"]
    recorder.record_fetch(make_detection(), url="http://cs.example.edu/")
    assert send_digests(sites, CAMPUS_FALLBACK_EMAIL="it@example.edu") == []
    hosts = [[h for h in ("www", "news", "cs", "lab") if f"URL: http://{h}." in text] for text in smtp.texts]
    assert dict(zip(smtp.recipients, hosts, strict=True)) == {
        "cs@example.edu": ["cs"],
        "web@example.edu": ["www", "news"],
        "it@example.edu": ["lab"],
    }


def test_only_new_values_trigger_a_digest(recorder, store, send_digests):
    for change, expected in [
        (lambda: recorder.record_fetch(make_detection("a", "b")), ["sent"]),
        (lambda: recorder.record_fetch(make_detection("a")), []),
        (lambda: recorder.record_fetch(status=503), []),
        (lambda: recorder.record_fetch(make_detection("a", "c")), ["sent"]),
        (lambda: accept_finding(store, recorder.get_finding()["id"]), []),
        (lambda: recorder.record_fetch(make_detection("d")), ["sent"]),
        (lambda: (recorder.record_fetch(), recorder.record_fetch(make_detection("d"))), ["sent"]),
        (lambda: recorder.record_fetch(), ["sent"]),
        (lambda: recorder.record_fetch(), []),
    ]:
        change()
        assert list_states(send_digests()) == expected


def test_a_footer_is_reported_once(recorder, smtp, send_digests):
    recorder.record_observations(
        *(recorder.build_observation(make_footer_detection(), url=f"{SITE}/{n}") for n in range(30))
    )
    send_digests()
    [text] = smtp.texts
    assert text.count("Mobile number") == 1
    assert "30 pages of www.example.edu" in text
    recorder.record_fetch(make_footer_detection(), url=f"{SITE}/new")
    assert send_digests() == []


def test_urgent_findings_go_first_and_the_rest_later(recorder, smtp, send_digests):
    recorder.record_fetch(make_footer_detection(), url=f"{SITE}/contact")
    assert send_digests(urgent_only=True) == []
    recorder.record_fetch(make_detection())
    send_digests(urgent_only=True)
    assert send_digests(urgent_only=True, CAMPUS_REMIND_DAYS=AT_ONCE) == []
    send_digests()
    assert [(URL in text, "/contact" in text) for text in smtp.texts] == [(True, False), (False, True)]


def test_reminders_and_unread_files(recorder, smtp, send_digests):
    recorder.record_fetch(url=f"{SITE}/scan.pdf", unread="image_only")
    assert send_digests(urgent_only=True) == []
    send_digests()
    assert send_digests(CAMPUS_REMIND_DAYS=AT_ONCE) == []
    recorder.record_fetch(make_detection())
    send_digests()
    assert send_digests(CAMPUS_REMIND_DAYS=0) == []
    send_digests(CAMPUS_REMIND_DAYS=AT_ONCE)
    unread, news, reminder = smtp.texts
    assert "image only" in unread
    assert "still unread: 1" in news
    assert all(part in reminder for part in (URL, "reported before", "scan.pdf"))
    assert [message["Subject"].startswith("Reminder") for message in smtp.messages] == [False, False, True]
    assert len({message["Message-ID"] for message in smtp.messages}) == 3


def test_a_failed_send_is_tried_again_under_its_id(recorder, smtp, send_digests):
    recorder.record_fetch(make_detection())
    recorder.record_fetch(make_detection("c"), url=f"{SITE}/soon-fixed")
    [down] = send_digests(MAIL_PORT=find_free_port())
    smtp.faulty = True
    [faulty] = send_digests()
    assert (down.state, faulty.state) == ("failed", "failed")
    assert "refused" in down.error
    assert "451 Try later" in faulty.error
    smtp.faulty = False
    recorder.record_fetch(url=f"{SITE}/soon-fixed")
    recorder.record_fetch(make_detection("d"), url=f"{SITE}/later")
    assert list_states(send_digests()) == ["sent", "sent"]
    assert [message["Message-ID"] == down.message_id for message in smtp.messages] == [True, True, False]
    assert [[part for part in (URL, "/soon-fixed", "/later") if part in text] for text in smtp.texts[1:]] == [
        [URL],
        ["/later"],
    ]


def test_a_failed_digest_is_dropped_once_all_in_it_is_fixed(recorder, smtp, send_digests):
    recorder.record_fetch(make_detection())
    assert list_states(send_digests(MAIL_PORT=find_free_port())) == ["failed"]
    recorder.record_fetch()
    assert send_digests() == []


def test_one_recipients_failure_does_not_affect_the_others(recorder, smtp, webhook, send_digests):
    recorder.record_fetch(make_detection())
    options = {"sites": "www.example.edu,Web,a@example.edu b@example.edu", "CAMPUS_WEBHOOK_URL": webhook.url}
    smtp.refused, webhook.status = {"a@example.edu"}, 302
    assert list_states(send_digests(**options)) == ["failed", "sent", "failed"]
    webhook.status = 200
    assert list_states(send_digests(**options)) == ["failed", "sent"]
    smtp.refused = set()
    assert list_states(send_digests(**options)) == ["sent"]
    assert smtp.recipients == ["b@example.edu", "a@example.edu"]
    first, second = webhook.posts
    assert first == second
    assert (first["owner"], [finding["url"] for finding in first["findings"]]) == ("Web", [URL])


def test_a_webhooks_token_is_never_printed(recorder, send_digests):
    recorder.record_fetch(make_detection())
    for url in f"http://user:token@127.0.0.1:{find_free_port()}/token", "token":
        [delivery] = send_digests(MAIL_HOST="", CAMPUS_WEBHOOK_URL=url)
        assert delivery.state == "failed"
        assert "token" not in repr(delivery)


def test_missing_channel_is_an_error(recorder, send_digests):
    recorder.record_fetch(make_detection())
    with pytest.raises(CampusError, match="MAIL_HOST"):
        send_digests(MAIL_HOST="")
    assert list_states(send_digests(MAIL_HOST="", dry_run=True)) == ["pending"]
    with pytest.raises(CampusError, match="CAMPUS_FALLBACK_EMAIL"):
        send_digests(CAMPUS_FALLBACK_EMAIL="nobody")


def test_a_long_digest_has_an_attachment_and_a_longer_one_is_split(recorder, smtp, send_digests, monkeypatch):
    monkeypatch.setattr(delivery_state, "MAX_DIGEST_ITEMS", MAX_LISTED + 5)
    urls = [f"{SITE}/{n}" for n in range(MAX_LISTED + 8)]
    recorder.record_observations(
        *(recorder.build_observation(make_detection(url, location="=名单"), url=url) for url in urls)
    )
    assert [delivery.findings for delivery in send_digests()] == [MAX_LISTED + 5, 3]
    [attachment] = smtp.messages[0].iter_attachments()
    rows = list(csv.DictReader(attachment.get_content().splitlines()))
    assert (len(rows), rows[0]["location"]) == (MAX_LISTED + 5, "'=名单")
    assert "5 more are listed in the attached file" in smtp.texts[0]


def test_concurrent_senders_send_once(recorder, smtp, send_digests):
    recorder.record_fetch(make_detection())
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: list_states(send_digests()), range(4)))
    assert sorted(results) == [[], [], [], ["sent"]]
    assert len(smtp.envelopes) == 1


def test_expired_lock_is_taken_over(recorder, store, smtp, send_digests):
    store.write(
        [
            WriteOperation(
                "put", META, {"id": "sending", "kind": "lock", "token": "dead", "until": time.time()}
            )
        ]
    )
    test_concurrent_senders_send_once(recorder, smtp, send_digests)


def test_a_sender_that_was_frozen_stops(store, monkeypatch):
    with lock.StoreLock(store, "sending") as held:
        held.assert_held()
        later = time.time() + lock.LEASE_SECONDS
        monkeypatch.setattr(time, "time", lambda: later)
        with pytest.raises(BackendUnavailableError):
            held.assert_held()
