"""robots.txt syntax that parsers disagree on, checked against the server's log."""

from tests.support.crawling import build_article

PATHS = {"/", "/a/", "/a/index.html", "/a/index.html?print"}
#: Each robots.txt body, with the paths that it allows.
CASES = [
    (b"User-agent: *\nCrawl-delay: 0.01\n\nUser-agent: otherbot\nCrawl-delay: 3600\n", PATHS),
    (b"\xef\xbbUser-agent: *\nDisallow: /a/\n", {"/"}),
    (b"\xefUser-agent: *\nDisallow: /a/\n", {"/"}),
    (b"User-agent: *\nAllow: /a/index.html\nDisallow: /a/index.html$\n", PATHS - {"/a/index.html"}),
    (b"User-agent: *\nAllow: /a/index.html\nDisallow: /a/\nDisallow: /a/index.html?", {"/", "/a/index.html"}),
]


def test_crawl_delay_groups_partial_boms_and_index_rules(start_site, make_workspace):
    cases = {f"127.0.0.{index}": case for index, case in enumerate(CASES, 1)}

    def get_response(hit):
        if hit.path == "/robots.txt":
            return 200, {"Content-Type": "text/plain"}, cases[hit.host][0]
        return build_article(hit.target, *PATHS) if hit.target in PATHS else None

    site = start_site(get_response, cases)
    make_workspace(*map(site.get_host_url, cases)).run_crawl()
    fetched = {host: {hit.target for hit in site.log if hit.host == host} & PATHS for host in cases}
    assert fetched == {host: expected for host, (_, expected) in cases.items()}
