"""Apprise's own plugins, with each request redirected to a server on loopback."""

import io
import json
import logging

import pytest
import requests

from campuscrawl.alerts.chat import MAX_MESSAGES
from tests.support.observations import URL, make_detection

# Apprise imports it if it exists.
pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")

TOKEN = "TIiajkdnlazkcOXrIdevi7FQ"
#: Each service's URL, a response that accepts the message, and one that rejects it with status 200.
SERVICES = {
    "slack": (f"slack://T1JJ3T3L2/A1BRTD4JD/{TOKEN}", b"ok", b"invalid_payload"),
    "teams": (f"workflows://127.0.0.1/workflow/{TOKEN}", b"", None),
    "wecom": (f"wecombot://{TOKEN}", b'{"errcode": 0}', b'{"errcode": 93000}'),
    "dingtalk": (f"dingtalk://{TOKEN}", b'{"errcode": 0}', b'{"errcode": 310000}'),
    "feishu": (f"feishu://{TOKEN}", b'{"code": 0}', b'{"code": 19021, "msg": "%b"}' % TOKEN.encode()),
}
MARKUP = '<!channel> <at user_id="all"></at> @all [pay](http://evil.example/) `x`'


@pytest.fixture
def store_settings():
    return {}


@pytest.fixture(autouse=True)
def redirect_requests(monkeypatch, webhook):
    send_request = requests.Session.request

    def send_to_loopback(session, method, url, **options):
        session.trust_env = False
        return send_request(session, method, webhook.url, **options)

    monkeypatch.setattr(requests.Session, "request", send_to_loopback)
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)
    webhook.status = 200


@pytest.mark.parametrize("service", SERVICES)
def test_digest_is_kept_until_accepted_and_has_no_markup(
    recorder, webhook, send_digests, service, monkeypatch
):
    log = io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    url, acceptance, rejection = SERVICES[service]
    recorder.record_fetch(make_detection(sample=MARKUP, location=MARKUP))
    webhook.status, webhook.body = (200, rejection) if rejection else (400, b"")
    [failed] = send_digests(MAIL_HOST="", CAMPUS_NOTIFY_URLS=[url])
    webhook.status, webhook.body = 200, acceptance
    webhook.posts.clear()
    [sent] = send_digests(MAIL_HOST="", CAMPUS_NOTIFY_URLS=[url])
    assert (failed.state, sent.state) == ("failed", "sent")
    assert send_digests(MAIL_HOST="", CAMPUS_NOTIFY_URLS=[url]) == []
    text = json.dumps(webhook.posts, ensure_ascii=False).replace("\\", "")
    assert URL in text
    assert "evil.example" in text
    assert [part for part in ("<!", "<at", "@all", "](", "://evil", "`") if part in text] == []
    assert TOKEN not in repr([failed, sent]) + log.getvalue()


def test_long_digest_fits_the_byte_limit_and_an_invalid_url_blocks_nothing(recorder, webhook, send_digests):
    url, webhook.body, _ = SERVICES["wecom"]
    recorder.record_observations(
        *(recorder.build_observation(make_detection(str(n)), url=f"{URL}/{n}") for n in range(60))
    )
    deliveries = send_digests(CAMPUS_NOTIFY_URLS=[TOKEN, url], CAMPUS_LANGUAGE="zh")
    assert [delivery.state for delivery in deliveries] == ["sent", "failed", "sent"]
    assert deliveries[1].error == "CAMPUS_NOTIFY_URLS[0] is not one valid Apprise URL"
    contents = [post["text"]["content"] for post in webhook.posts]
    assert len(contents) == MAX_MESSAGES
    assert max(len(content.encode()) for content in contents) <= 2048
    assert "其余内容过长" in contents[-1]
