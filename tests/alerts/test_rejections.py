"""Digests that an SMTP server or a webhook rejects."""

import re

import pytest

from tests.support.crawling import build_article
from tests.support.observations import make_detection
from tests.support.site import build_page

SITE = "http://www.example.edu"
OWNER = "web@example.edu"
#: The rejections after which docs/mail.md says that a digest is suspended.
REJECTION_LIMIT = 3


@pytest.fixture
def store_settings():
    return {}


def get_states(deliveries):
    return [delivery["state"] if isinstance(delivery, dict) else delivery.state for delivery in deliveries]


def get_mailed_paths(smtp):
    return sorted(path for text in smtp.texts for path in re.findall(r"URL: http://[^/]+(\S+)", text))


def test_rejected_digest_blocks_no_leak_and_is_suspended_visibly(
    start_site, make_workspace, smtp, backend_settings
):
    site = start_site(
        {"/": build_article("home", "/filtered", "/first", "/later"), "/later": build_article("later")}
    )
    site.pages |= {"/filtered": build_page("SSN: 536-71-4830"), "/first": build_page("SSN: 412-58-7391")}
    campus = make_workspace(site.url, CAMPUS_FALLBACK_EMAIL=OWNER, **smtp.settings, **backend_settings)
    smtp.filtered_text = "/filtered"
    assert "554 Message rejected" in campus.run_crawl()
    assert get_mailed_paths(smtp) == ["/first"]

    site.pages["/later"] = build_page("SSN: 523-64-1987")
    campus.run_crawl()
    assert get_mailed_paths(smtp) == ["/first", "/later"]
    assert get_states(campus.run_json("notify", status=1)) == ["failed"]

    transaction_count = smtp.transaction_count
    messages = campus.run_campus("notify", status=1).stderr
    assert all(part in messages for part in (OWNER, "554 Message rejected", "--retry"))
    assert "554 Message rejected" in campus.run_campus("doctor", "--json", status=1).stdout
    assert smtp.transaction_count == transaction_count

    smtp.filtered_text = None
    assert get_states(campus.run_json("notify", "--retry")) == ["sent"]
    assert get_mailed_paths(smtp) == ["/filtered", "/first", "/later"]
    assert campus.run_json("notify") == []
    campus.run_campus("doctor")


@pytest.mark.parametrize("command", ["MAIL", "RCPT", "DATA"])
def test_only_permanent_rejections_suspend_a_digest_and_only_until_a_reminder(
    recorder, smtp, send_digests, command
):
    recorder.record_fetch(make_detection())
    smtp.error_replies[command] = "451 Try later"
    assert [get_states(send_digests()) for _ in range(REJECTION_LIMIT + 1)] == [["failed"]] * (
        REJECTION_LIMIT + 1
    )
    smtp.error_replies[command], smtp.transaction_count = "550 No", 0
    states = [state for _ in range(REJECTION_LIMIT + 2) for state in get_states(send_digests())]
    assert states == ["failed"] * REJECTION_LIMIT + ["suspended"] * 2
    assert smtp.transaction_count == REJECTION_LIMIT
    smtp.error_replies.clear()
    assert get_states(send_digests(CAMPUS_REMIND_DAYS=0)) == ["suspended"]
    assert get_states(send_digests(CAMPUS_REMIND_DAYS=1e-9)) == ["sent"]


def test_suspended_digest_is_retried_after_its_recipient_accepts_another(recorder, smtp, send_digests):
    recorder.record_fetch(make_detection(), url=f"{SITE}/first")
    smtp.refused = {OWNER}
    for _ in range(REJECTION_LIMIT):
        send_digests()
    smtp.refused = set()
    recorder.record_fetch(make_detection(), url=f"{SITE}/later")
    assert [get_states(send_digests()) for _ in range(3)] == [["suspended", "sent"], ["sent"], []]
    assert get_mailed_paths(smtp) == ["/first", "/later"]


def test_digest_that_keeps_failing_temporarily_blocks_no_later_one(recorder, smtp, send_digests):
    smtp.filtered_text, smtp.filter_reply = "/filtered", "451 The scanner timed out"
    recorder.record_fetch(make_detection(), url=f"{SITE}/filtered")
    send_digests()
    recorder.record_fetch(make_detection(), url=f"{SITE}/later")
    assert get_states(send_digests()) == ["failed", "sent"]
    assert get_mailed_paths(smtp) == ["/later"]


def test_bisection_delivers_each_other_finding_once_and_is_bounded(recorder, smtp, send_digests):
    paths = [f"/{number:02}/" for number in range(40)]
    recorder.record_observations(
        *(recorder.build_observation(make_detection(path), url=SITE + path) for path in paths)
    )
    smtp.filtered_text = SITE
    assert [(delivery.state, delivery.findings) for delivery in send_digests()] == [("failed", 40)]
    assert smtp.transaction_count == 1 + 16
    smtp.filtered_text = paths.pop(13)
    *_, rejected = send_digests()
    assert (rejected.state, rejected.findings) == ("failed", 1)
    assert get_mailed_paths(smtp) == paths
    assert len({message["Message-ID"] for message in smtp.messages}) == len(smtp.messages)


def test_webhook_error_code_fails_the_command_until_the_digest_is_accepted(
    start_site, make_workspace, webhook
):
    campus = make_workspace(
        start_site({"/": build_page("SSN: 536-71-4830")}).url, CAMPUS_WEBHOOK_URL=webhook.url
    )
    webhook.status, webhook.body = 200, b'{"errcode": 40008, "errmsg": "invalid message type"}'
    assert "errcode: 40008" in campus.run_crawl()
    assert get_states(campus.run_json("notify", status=1)) == ["failed"]
    webhook.body = b'{"errcode": 0, "errmsg": "ok"}'
    assert get_states(campus.run_json("notify")) == ["sent"]
    assert [post["id"] for post in webhook.posts] == [webhook.posts[0]["id"]] * 3


ERROR_BODIES = [
    b'{"errcode": 310000, "errmsg": "keywords not in content"}',
    b'{"errcode": -1, "errmsg": "ok"}',
    b'\xef\xbb\xbf{"errcode": "93000"}',
    '{"errcode": 40008, "errmsg": "消息类型无效"}'.encode("gbk"),
    b'{"code": 19002, "msg": "params error", "data": {}}',
    b'{"StatusCode": 9499, "StatusMessage": "Bad Request"}',
    b'{"ok": false}',
    b'{"ok": false, "error": "channel_not_found"}',
    b'{"success": false}',
    b'{"status": "error"}',
    b'{"errors": [{"message": "No hook at /token"}]}',
    b'{"error": "token"}',
    b"invalid_payload\n",
]
SUCCESS_BODIES = [
    b"",
    b"ok",
    b"1",
    b"[]",
    b"Accepted" * 200_000,
    b'{"errcode": 0, "errmsg": "ok"}',
    b'{"code": 0, "msg": "success", "StatusCode": 0, "data": {}}',
    b'{"code": 200}',
    b'{"code": 10000, "msg": "Success"}',
    b'{"ok": true, "error": null, "errors": []}',
    b'{"status": 1, "id": 500}',
    b'{"status": "queued", "error": ""}',
]


def test_webhook_response_body_decides_delivery(recorder, send_digests, webhook):
    webhook.status = 200
    for number, webhook.body in enumerate(SUCCESS_BODIES):
        recorder.record_fetch(make_detection(), url=f"{SITE}/{number}")
        assert get_states(send_digests(MAIL_HOST="", CAMPUS_WEBHOOK_URL=webhook.url)) == ["sent"], (
            webhook.body[:80]
        )
    recorder.record_fetch(make_detection())
    for webhook.body in ERROR_BODIES:
        [delivery] = send_digests(MAIL_HOST="", CAMPUS_WEBHOOK_URL=webhook.url)
        assert delivery.state == "failed", webhook.body
        assert "token" not in delivery.error
