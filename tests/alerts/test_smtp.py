import ssl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from tests.support.observations import URL, make_detection
from tests.support.smtp import MailServer

# aiosmtpd sets its own deprecated attribute at each login.
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")

LOGIN = {"MAIL_USER": "campus", "MAIL_PASS": "open sesame"}


@pytest.fixture
def store_settings():
    """The mail transport does not depend on the store."""
    return {}


@pytest.fixture(autouse=True)
def leak(recorder):
    recorder.record_fetch(make_detection(sample="张三 ****\r\n.\r\nBcc: x@example.edu\x1b[2J"))


@pytest.fixture
def tls(tmp_path):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context, {"CAMPUS_MAIL_CA_CERTS": tmp_path / "ca.pem"}


def check_login(server, session, envelope, mechanism, login):
    return AuthResult(success=tuple(login) == (b"campus", b"open sesame"), handled=False)


@pytest.mark.parametrize(
    ("language", "subject", "kind"),
    [
        ("en", "findings 1", "Chinese resident ID"),
        ("zh", "问题 1 项", "居民身份证"),
        ("ko", "발견 1건", "중국 신분증"),
    ],
)
def test_languages(smtp, send_digests, language, subject, kind):
    send_digests(CAMPUS_LANGUAGE=language, MAIL_FROM="信息中心 <it@example.edu>")
    [message], [text] = smtp.messages, smtp.texts
    assert subject in message["Subject"]
    assert message["From"] == "信息中心 <it@example.edu>"
    assert message["Message-ID"].endswith("@example.edu>")
    assert all(part in text for part in (kind, URL, "Web team", "张三 **** . Bcc: x@example.edu [2J"))
    assert smtp.envelopes[0].content.isascii()
    assert (smtp.envelopes[0].mail_from, smtp.recipients) == ("it@example.edu", ["web@example.edu"])


def test_starttls_and_login(send_digests, tls):
    context, trust = tls
    with MailServer(tls_context=context, authenticator=check_login, auth_required=True) as server:
        [untrusted] = send_digests(**server.settings, **LOGIN)
        [wrong] = send_digests(**server.settings, **trust, MAIL_USER="campus", MAIL_PASS="guess")
        [right] = send_digests(**server.settings, **trust, **LOGIN)
    assert "certificate verify failed" in untrusted.error
    assert "535" in wrong.error
    assert (right.state, server.encrypted) == ("sent", [True])


def test_implicit_tls(send_digests, tls):
    context, trust = tls
    with MailServer(ssl_context=context) as server:
        [untrusted] = send_digests(**server.settings, MAIL_SSL=True)
        [right] = send_digests(**server.settings, **trust, MAIL_SSL=True)
    assert (untrusted.state, right.state, server.encrypted) == ("failed", "sent", [True])


def test_tls_is_used_when_offered(send_digests, tls):
    with MailServer(tls_context=tls[0]) as server:
        send_digests(**server.settings)
    assert server.encrypted == [True]


@pytest.mark.parametrize("settings", [LOGIN, {"MAIL_TLS": True}])
def test_nothing_goes_in_the_clear_when_tls_is_required(send_digests, settings):
    logins = []
    with MailServer(auth_require_tls=False, authenticator=lambda *login: logins.append(login)) as server:
        [delivery] = send_digests(**server.settings, **settings)
    assert "offers no TLS" in delivery.error
    assert (logins, server.envelopes) == ([], [])


@pytest.mark.parametrize(
    "settings",
    [
        {"MAIL_FROM": "nobody"},
        {"MAIL_FROM": "a@example.edu\nBcc: b@example.edu"},
        {"CAMPUS_MAIL_CA_CERTS": "no.pem"},
    ],
)
def test_error_names_an_invalid_setting(smtp, send_digests, settings):
    [delivery] = send_digests(**settings)
    assert next(iter(settings)) in delivery.error
    assert smtp.envelopes == []
