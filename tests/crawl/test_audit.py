"""Crawls of audited hosts and of real sites, checked against the server's log."""

import re
from urllib.parse import unquote

from tests.support.crawling import build_article, get_skip_reasons, get_stored_pages, get_target
from tests.support.real_sites.listing import ListingSite
from tests.support.real_sites.mediawiki import MediaWikiSite
from tests.support.site import HTML

MADE_UP_ID = "110199200003071234"


def list_unread_leaks(site, workspace):
    """Return the descriptions of the leaks that need no OCR, and whose page was not read."""
    urls = [page["url"] for page in workspace.export_records("pages") if page["status"] == 200]
    return [
        leak.description
        for leak in site.leaks
        if "ocr" not in leak.requirements and not any(map(leak.matches_url, urls))
    ]


def test_audit_reaches_the_urls_that_an_earlier_crawl_skipped(start_site, make_workspace):
    def with_etag(body):
        return lambda hit: (
            (304, {}, "") if "If-None-Match" in hit.headers else (200, HTML | {"ETag": '"1"'}, body)
        )

    handlers = """<b onclick="location='/proc?mode=3'">삭제</b><a href="/ad" rel="nofollow">ad</a>"""
    links = ("/private/a", "/private/banned", "/private/logout", "/fresh", "/later", "/api")
    json_headers = {"Content-Type": "application/json", "Link": '</api?page=2>; rel="next"'}
    pages = {
        "/robots.txt": "User-agent: *\nDisallow: /private/",
        "/": with_etag(build_article("home", *links) + handlers),
        "/fresh": with_etag(build_article("fresh", "/deep", head='<meta name="robots" content="none">')),
        "/later": with_etag(build_article("later")),
        "/private/a": build_article("private") + f"<p>身份证号 {MADE_UP_ID}",
        "/api": lambda hit: (
            200,
            json_headers,
            f'{{"file": "{site.url}/file{hit.get_parameter("page", 1)}"}}',
        ),
        **{f"/{name}": build_article(name) for name in ("ad", "deep", "file1", "file2")},
    }
    site = start_site(pages)
    workspace = make_workspace(f"{site.url}/")
    workspace.append_lines("blacklist.txt", f"{site.url}/private/banned")
    workspace.run_crawl()
    guarded = {"/private/banned": "blacklisted", "/private/logout": "action", "/proc?mode=3": "action"}
    lifted = {"/private/a": "robots", "/ad": "nofollow", "/deep": "nofollow"}
    assert get_skip_reasons(workspace) == guarded | lifted
    assert site.list_targets("/file") == ["/file1", "/file2"]
    assert get_stored_pages(workspace)["/later"]["text"]

    pages["/robots.txt"] += "\nDisallow: /later\nCrawl-delay: 0.1"
    first_count = len(site.log)
    workspace.set_settings(CAMPUS_SITES={"127.0.0.1": {"audit": True}})
    workspace.run_crawl()
    assert next(hit for hit in site.log[first_count:] if hit.path == "/").status == 304
    assert get_skip_reasons(workspace) == guarded
    assert guarded.keys().isdisjoint(site.list_targets())
    stored = get_stored_pages(workspace)
    assert lifted.keys() <= stored.keys()
    assert {target for target, page in stored.items() if page["noindex"]} == {
        "/private/a",
        "/later",
        "/fresh",
    }
    assert all((page["text"] is None) == page["noindex"] for page in stored.values())
    assert [get_target(finding["url"]) for finding in workspace.export_records("findings")] == ["/private/a"]
    del site.log[: first_count + 1]
    assert site.get_min_interval() >= 0.095


def test_default_crawl_of_a_listing_misses_only_the_disallowed_file(make_workspace):
    with ListingSite() as site:
        workspace = make_workspace(site.seed_url)
        workspace.run_crawl()
        assert list_unread_leaks(site, workspace) == ["file behind Disallow"]


def test_audit_of_mediawiki_reads_every_page_and_changes_nothing(make_workspace):
    with MediaWikiSite() as site:
        workspace = make_workspace(site.seed_url, CAMPUS_SITES={"127.0.0.1": {"audit": True}})
        workspace.run_crawl()
        assert list_unread_leaks(site, workspace) == []
        assert site.find_changes() == []
        targets = [unquote(request.target) for request in site.read_requests()]
        interface = re.compile(r"UserLogin|CreateAccount|WhatLinksHere|action=(edit|info)|diff=|printable")
        assert list(filter(interface.search, targets)) == []
        for name in ("Special:AllPages", "Special:ListFiles", "Special:RecentChanges", "action=history"):
            assert any(name in target for target in targets), name
        assert len(targets) < 150
        assert get_skip_reasons(workspace)["/index.php/Special:WhatLinksHere/Visitors"] == "interface"
