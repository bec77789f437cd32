import pytest

from campuscrawl.download.headers import parse_cache_lifetime, parse_retry_after
from campuscrawl.download.robots import MAX_BYTES, RobotsFile, RobotsRules


def filter_allowed(body, agent, paths):
    permissions = RobotsRules(RobotsFile.parse(body, agent).rules)
    return {path for path in paths.split() if permissions.is_allowed(f"http://example.edu{path}")}


SIMPLE = "/ /example/page.html /example/allowed.gif /example/x /a.gif /publications/"


@pytest.mark.parametrize(
    ("name", "agent", "paths", "expected", "delay"),
    [
        ("rfc9309-example-simple-robots", "foobot", SIMPLE, "/example/page.html /example/allowed.gif", 0),
        ("rfc9309-example-simple-robots", "bazbot", SIMPLE, SIMPLE.replace("/example/page.html", ""), 0),
        ("rfc9309-example-simple-robots", "quxbot", SIMPLE, SIMPLE, 0),
        ("rfc9309-example-simple-robots", "other", SIMPLE, "/ /publications/", 0),
        (
            "rfc9309-example-longest-match-robots",
            "foobot",
            "/example/page/ /example/page/disallowed.gif",
            "/example/page/",
            0,
        ),
        ("rfc9309-example-rule-group-merging", "examplebot", "/ /foo /bar /baz", "/", 0),
        ("rfc9309-example-rule-group-merging", "bazbot", "/foo /bar /baz", "/foo /bar", 0),
        ("rfc9309-example-rule-group-merging", "other", "/foo /bar /baz", "/baz", 0),
        ("crawl-delay-group-merging", "mybot", "/ /private/", "/", 10),
        ("crawl-delay-group-merging", "yourbot", "/ /private/ /login/", "/", 0),
        ("crawl-delay-group-merging", "other", "/private/ /login/", "/private/ /login/", 30),
        ("dos-line-endings", "other", "/", "/", 1),
        ("relative-sitemap-robots", "other", "/ /cache/ /files/x", "/", 0),
        ("robots-with-utf8-bom", "other", "/ /profile /a/output/print", "/", 0),
        ("robots-with-utf16le-bom", "other", "/ /profile /a/output/print", "/", 0),
    ],
)
def test_conformance(conformance_directory, name, agent, paths, expected, delay):
    body = (conformance_directory / f"robots/{name}.txt").read_bytes()
    assert filter_allowed(body, agent, paths) == set(expected.split())
    assert RobotsFile.parse(body, agent).crawl_delay == delay


def test_a_relative_sitemap_is_reported(conformance_directory):
    body = (conformance_directory / "robots/relative-sitemap-robots.txt").read_bytes()
    assert RobotsFile.parse(body, "any").sitemaps == ("/sitemap.xml",)


@pytest.mark.parametrize(
    ("named", "applies"), [("campus", False), ("crawl", False), ("CampusCrawl/2.0", True)]
)
def test_agents_match_by_whole_token(named, applies):
    assert filter_allowed(f"User-agent: {named}\nDisallow: /".encode(), "campuscrawl", "/") == (
        set() if applies else {"/"}
    )


def test_allowing_an_index_page_does_not_allow_its_directory():
    body = "User-agent: *\rDisallow: /\rAllow: /a/index.html\rAllow: /公开".encode()
    assert filter_allowed(body, "x", "/a/ /a/index.html /%E5%85%AC%E5%BC%80") == {
        "/a/index.html",
        "/%E5%85%AC%E5%BC%80",
    }


def test_a_rule_cut_by_the_size_limit_is_dropped():
    head = b"User-agent: *\nDisallow: /a\n"
    body = head + b"#" * (MAX_BYTES - len(head) - 10) + b"\nAllow: /abc\n"
    assert filter_allowed(body, "x", "/abc /b") == {"/b"}


def test_dates_count_from_the_servers_clock():
    headers = {"Date": b"Sun, 06 Nov 1994 08:49:37 GMT", "Retry-After": b"Sun, 06 Nov 1994 08:50:07 GMT"}
    assert parse_retry_after(headers, 2e9) == 30
    assert parse_retry_after({"Retry-After": b"soon"}, 2e9) is None
    assert parse_cache_lifetime({"Cache-Control": b"s-maxage=9, max-age=60"}, 2e9) == 60
