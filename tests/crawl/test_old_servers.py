"""Legacy, malformed and oversized responses, the last under a memory limit."""

import asyncio
import gzip
import itertools
import ssl
import zlib
from datetime import UTC, datetime

import brotli
import pytest
import trustme
from scrapy.utils._compression import zstd

from tests.support.crawling import build_article, get_skip_reasons, get_stored_pages
from tests.support.nginx import NginxServer
from tests.support.site import HTML, RawResponse, build_page, build_redirect

OK_HEADER = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
MEMORY_LIMIT_PREFIX = ("prlimit", f"--data={1500 * 2**20}")


def build_body(name):
    return build_page(f"found {name}").encode()


def test_malformed_responses_are_read(start_site, make_workspace):
    responses = {
        "/old": RawResponse(b"HTTP/1.0 200 OK\r\n\r\n" + build_body("old")),
        "/bare": RawResponse(b"HTTP/1.0 200\nContent-type:text/html\n\n" + build_body("bare")),
        "/gzip": (200, {**HTML, "Content-Encoding": "gzip"}, gzip.compress(build_body("gzip"))),
        "/br": (200, {**HTML, "Content-Encoding": "br"}, brotli.compress(build_body("br"))),
        "/zstd": (200, {**HTML, "Content-Encoding": "zstd"}, zstd.compress(build_body("zstd"))),
        "/unpacked": (200, {**HTML, "Content-Encoding": "gzip"}, build_body("unpacked")),
        "/mislabelled": (200, {"Content-Type": "image/jpeg"}, build_body("mislabelled")),
        "/cut": RawResponse(OK_HEADER + b"Content-Length: 9999\r\n\r\n" + build_body("cut")),
        "/spaced": RawResponse(OK_HEADER + b"X-Name : \xd6\xd0\r\n folded\r\n\r\n" + build_body("spaced")),
        "/colonless": RawResponse(
            OK_HEADER + b"no colon here\r\nX-Nul: \0\r\n\r\n" + build_body("colonless")
        ),
        "/length": RawResponse(OK_HEADER + b"Content-Length: many\r\n\r\n" + build_body("length")),
        "/chunks": RawResponse(
            OK_HEADER
            + b"junk\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n<p>\r\nc\r\nfound chunks\r\n0\r\n\r\n"
        ),
    }
    site = start_site({"/": build_article("home", *responses), **responses})
    workspace = make_workspace(site.url, RETRY_TIMES=1)
    workspace.run_crawl()
    pages = get_stored_pages(workspace)
    assert [
        target for target in responses if f"found {target[1:]}" not in pages.get(target, {}).get("text", "")
    ] == []
    assert pages["/cut"]["unread"] == "corrupt"


def test_oversized_and_slow_bodies_are_skipped(start_site, make_workspace):
    async def stream_slowly():
        yield OK_HEADER + b"\r\n"
        for _ in range(100):
            yield b"x"
            await asyncio.sleep(0.2)

    compressor = zlib.compressobj(wbits=31)
    bomb = b"".join(compressor.compress(bytes(2**20)) for _ in range(2000 // 10)) + compressor.flush()
    responses = {
        "/endless": lambda _: RawResponse(
            itertools.chain([OK_HEADER + b"\r\n"], itertools.repeat(b"<p>" * 50_000, 5000))
        ),
        "/drip": lambda _: RawResponse(stream_slowly()),
        "/bomb": (200, {**HTML, "Content-Encoding": "gzip"}, bomb),
        "/promised": RawResponse(OK_HEADER + b"Content-Length: 99999999999\r\n\r\n<p>"),
        "/film": lambda _: RawResponse(
            itertools.chain(
                [b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n"], itertools.repeat(bytes(9999), 9999)
            )
        ),
        "/nested": "<div>" * 500_000,
    }
    site = start_site(
        {
            "/": build_article("home", *responses, "/disk.iso", "/logout", "/last"),
            **responses,
            "/last": build_article("last"),
        }
    )
    workspace = make_workspace(site.url, DOWNLOAD_TIMEOUT=4)
    workspace.wait_for_worker(workspace.start_worker(prefix=MEMORY_LIMIT_PREFIX))
    assert get_skip_reasons(workspace) == {
        **dict.fromkeys(["/endless", "/bomb", "/promised"], "too_large"),
        **dict.fromkeys(["/film", "/disk.iso"], "media"),
        "/drip": "too_slow",
        "/nested": "too_deep",
        "/logout": "action",
    }
    assert "/last" in get_stored_pages(workspace)
    assert not site.list_repeated_requests()


def test_pages_are_found_through_redirects_sitemaps_and_feeds(start_site, make_workspace):
    def serve_download(hit):
        allowed = "visit=1" in hit.headers.get("Cookie", "") and hit.headers["Referer"].endswith("/notice")
        return (200, {"Content-Type": "text/csv"}, "name,mark\nA,1\n") if allowed else (403, HTML, "")

    gbk = {"Content-Type": "text/html; charset=gb2312"}
    linked_targets = [
        "/meta",
        "/header",
        "/script",
        "/mapped",
        "/fed",
        "/%E4%B8%AD",
        "/%D6%D0",
        "/q?w=%D6%D0",
    ]
    responses = {
        "/a": build_page(head='<meta http-equiv="refresh" content="0;url=/meta">'),
        "/b": (200, {**HTML, "Refresh": "0; url=/header"}, ""),
        "/c": '<script>window.location.href = "/script";</script>',
        "/d": build_redirect("/中".encode().decode("latin-1")),
        "/e": build_redirect("/中".encode("gbk").decode("latin-1")),
        "/f": (200, gbk, build_page("镕", "/q?w=中").encode("gb18030")),
        "/notice": (
            200,
            {**HTML, "Set-Cookie": "visit=1"},
            build_article("notice", "/download.jsp?wbfileid=7"),
        ),
    }
    site = start_site(
        {
            "/": build_article("home", *responses),
            **responses,
            **{t: build_article(t) for t in linked_targets},
        },
        ["::1"],
    )
    site.pages |= {
        "/download.jsp": serve_download,
        "/robots.txt": "Sitemap: /index.xml",
        "/index.xml": f"<sitemapindex><sitemap><loc>{site.url}/one.gz</loc></sitemap>"
        f"<sitemap><loc>{site.url}/feed</loc></sitemap></sitemapindex>",
        "/one.gz": (
            200,
            {},
            gzip.compress(f"<urlset><url><loc>{site.url}/mapped</loc></url></urlset>".encode()),
        ),
        "/feed": f"<rss><channel><item><link>{site.url}/fed</link></item></channel></rss>",
    }
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    pages = get_stored_pages(workspace)
    assert pages.keys() == {"/", *responses, *linked_targets, "/download.jsp?wbfileid=7"}
    assert {pages[target]["status"] for target in [*linked_targets, "/download.jsp?wbfileid=7"]} == {200}
    assert "镕" in pages["/f"]["text"]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_certificate_failures_are_named_and_can_be_overridden(start_site, make_workspace, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def start_https_site(number, certificate=None, is_legacy_tls=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (certificate or authority.issue_cert(f"127.0.0.{number}")).configure_cert(context)
        if is_legacy_tls:
            context.set_ciphers("DEFAULT:@SECLEVEL=0")
            context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
        return start_site({"/": build_article(number)}, [f"127.0.0.{number}"], context).url

    sites = {
        start_https_site(2): None,
        start_https_site(
            3, authority.issue_cert("127.0.0.3", not_after=datetime(2020, 1, 1, tzinfo=UTC))
        ): "tls_expired",
        start_https_site(4, authority.issue_cert("other.example")): "tls_wrong_name",
        start_https_site(5, trustme.CA().issue_cert("127.0.0.5")): "tls_untrusted",
        start_https_site(6, is_legacy_tls=True): "tls_handshake",
    }
    workspace = make_workspace(*sites, CAMPUS_CA_CERTS=str(tmp_path / "ca.pem"), CAMPUS_PATIENCE=1)
    workspace.run_crawl()
    assert {r["url"][:-1]: r["reason"] for r in workspace.export_records("skipped")} == {
        u: r for u, r in sites.items() if r
    }
    workspace.set_settings(CAMPUS_SITES={url: {"verify_tls": False} for url in sites})
    workspace.run_crawl()
    assert (len(workspace.export_records("pages")), get_skip_reasons(workspace)) == (5, {})


def test_http2_is_a_setting_and_falls_back(start_site, make_workspace, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1", "127.0.0.2")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "site.pem")
    (tmp_path / "index.html").write_text(build_article("two"))
    certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    plain = start_site({"/": build_article("one")}, ["127.0.0.2"], context)
    with NginxServer(tmp_path, certificate=tmp_path / "site.pem") as server:
        for expected, protocol in [(False, "HTTP/1.1"), (True, "HTTP/2.0")]:
            workspace = make_workspace(
                server.urls[0], plain.url, CAMPUS_CA_CERTS=str(tmp_path / "ca.pem"), CAMPUS_HTTP2=expected
            )
            workspace.run_crawl()
            assert {request.protocol for request in server.drain_log()} == {protocol}
            assert [record["status"] for record in workspace.export_records("pages")] == [200, 200]
