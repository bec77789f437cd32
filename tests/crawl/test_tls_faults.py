"""TLS servers that browsers open although OpenSSL or libcurl rejects them by default."""

import ssl
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from tests.support.crawling import build_article
from tests.support.site import build_redirect
from tests.support.tls_servers import GnuTlsServer, Http1RequiredServer, issue_certificate

ROOT = issue_certificate("Root")


@pytest.fixture
def enter_context():
    with ExitStack() as stack:
        yield stack.enter_context


def create_server_context(pem_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem_path)
    return context


def get_outcomes(workspace):
    """Return the skip reason of each URL, or else its page's unread reason or status."""
    pages = {page["url"]: page["unread"] or page["status"] for page in workspace.export_records("pages")}
    return pages | {skip["url"]: skip["reason"] for skip in workspace.export_records("skipped")}


def test_handshake_and_protocol_faults(start_site, make_workspace, enter_context, tmp_path):
    # `localhost` resolves to loopback and no seed names it, so the local-address guard applies to it.
    repository = start_site({"/": build_article("repository")})
    upper = issue_certificate("Upper", ROOT)
    lower = issue_certificate("Lower", upper, f"{repository.url}/upper.p7c")
    configured, guarded = issue_certificate("Configured", ROOT), issue_certificate("Guarded", ROOT)
    other_root = issue_certificate("Other root")
    repository.pages |= {
        "/moved.cer": build_redirect("/lower.cer"),
        "/lower.cer": lower.encode_certificate("DER"),
        "/upper.p7c": pkcs7.serialize_certificates([upper.certificate], Encoding.DER),
        "/guarded.cer": guarded.encode_certificate("DER"),
        "/other.pem": other_root.encode_certificate(),
    }
    (tmp_path / "ca.pem").write_bytes(ROOT.encode_certificate() + configured.encode_certificate())
    expected, servers = {f"{repository.url}/": 200}, []

    def start_server(outcome, issuer=ROOT, issuer_url=None, *, name=None, uses_goaway=None, **options):
        address = f"127.0.0.{len(servers) + 2}"
        path = issue_certificate(name or address, issuer, issuer_url).write_pem(tmp_path / f"{address}.pem")
        pages = {"/": build_article(address)}
        if uses_goaway is None:
            server = GnuTlsServer(address, pages, path, **options)
        else:
            server = Http1RequiredServer(address, pages, create_server_context(path), uses_goaway=uses_goaway)
        servers.append(enter_context(server))
        expected[f"{server.url}/"] = outcome
        return server

    for supports_rfc5746 in (True, False):
        options = {"supports_rfc5746": supports_rfc5746}
        start_server(200, **options)
        start_server(200, configured, **options)
        start_server(200, lower, f"{repository.url}/moved.cer", **options)
        start_server("tls_wrong_name", lower, f"{repository.url}/moved.cer", name="127.0.0.99", **options)
        start_server("tls_untrusted", other_root, f"{repository.url}/other.pem", **options)
    start_server("tls_untrusted", guarded, f"{repository.get_host_url('localhost')}/guarded.cer")
    start_server("tls_untrusted", guarded, f"{repository.url}/missing.cer")
    unverified = start_server(200, other_root, supports_rfc5746=False)
    http2_servers = [start_server(200, uses_goaway=uses_goaway) for uses_goaway in (False, True)]
    workspace = make_workspace(
        *expected,
        CAMPUS_CA_CERTS=str(tmp_path / "ca.pem"),
        CAMPUS_HTTP2=True,
        CAMPUS_SITES={unverified.url: {"verify_tls": False}, "127.0.0.1": {"delay": 0.05}},
    )
    workspace.run_crawl()
    assert get_outcomes(workspace) == expected
    assert [server.refusal_count for server in http2_servers] == [1, 1]
    assert not any(server.targets for server in servers if expected[f"{server.url}/"] != 200)
    assert {request.host for request in repository.log} == {"127.0.0.1"}
    assert not repository.list_repeated_requests()
    assert repository.get_min_interval() >= 0.04


def test_body_without_close_notify_closes_no_finding(make_workspace, enter_context, tmp_path):
    def build_csv(*rows, headers=""):
        body = "".join(f"{row}\n" for row in ["name,remark", *rows])
        return f"HTTP/1.0 200 OK\r\nContent-Type: text/csv\r\n{headers}\r\n{body}".encode()

    def get_states():
        findings = workspace.run_json("findings")
        return {f["url"].removeprefix(server.url): (f["state"], f["unconfirmed"]) for f in findings}

    leak = "SSN: 536-90-4399"
    pages = {
        "/": build_article("home", "/list.csv", "/page", "/cut.csv"),
        "/list.csv": build_csv(f"Ann,{leak}"),
        "/page": build_article("page").replace("</body>", f"<p>{leak}</p></body>"),
        "/cut.csv": build_csv("Ann,paid", headers="Content-Length: 999\r\n"),
    }
    path = issue_certificate("127.0.0.1", ROOT).write_pem(tmp_path / "site.pem")
    server = enter_context(GnuTlsServer("127.0.0.1", pages, path))
    (tmp_path / "ca.pem").write_bytes(ROOT.encode_certificate())
    workspace = make_workspace(server.url, CAMPUS_CA_CERTS=str(tmp_path / "ca.pem"), RETRY_TIMES=0)
    workspace.run_crawl()
    assert get_outcomes(workspace) == {
        server.url + target: "corrupt" if target == "/cut.csv" else 200 for target in pages
    }
    pages["/list.csv"] = build_csv(*(f"Student {letter},has paid the fee" for letter in "ABCDEFG"))
    pages["/page"] = build_article("page")
    workspace.run_crawl()
    assert get_states() == {"/list.csv": ("open", "unread"), "/page": ("fixed", None)}
    server.sends_close_notify = True
    workspace.run_crawl()
    assert get_states()["/list.csv"] == ("fixed", None)


def test_transport_fallback_for_robots_is_bounded(start_site, make_workspace):
    site = start_site({})
    workspace = make_workspace(site.url, CAMPUS_PATIENCE=0.1, DOWNLOADER_MIDDLEWARES={"settings.Stale": 900})
    workspace.append_lines(
        "settings.py",
        "from campuscrawl.download.models import TransferError",
        "class Stale:",
        "    def process_request(self, request):",
        "        raise OSError from TransferError('stale_connection')",
    )
    workspace.wait_for_worker(workspace.start_worker(), timeout=60)
    assert get_outcomes(workspace) == {f"{site.url}/": "host_down"}
