"""Repeat crawls: conditional requests, changes and rechecks."""

import hashlib
from datetime import date

from tests.support.crawling import build_article, get_skip_reasons, get_stored_pages, get_target
from tests.support.site import HTML, build_page, build_redirect


def serve_with_etags(pages):
    def handle_request(hit):
        body = pages.get(hit.target)
        if not isinstance(body, str):
            return body
        etag = f'"{hashlib.sha1(body.encode()).hexdigest()}"'
        return (304, {}, "") if hit.headers["If-None-Match"] == etag else (200, {**HTML, "ETag": etag}, body)

    return handle_request


def drain_statuses(site):
    status_by_target = {
        hit.target: hit.status for hit in site.log if hit.target not in ("/robots.txt", "/sitemap.xml")
    }
    site.log.clear()
    return status_by_target


def test_repeat_crawl_reports_new_changed_and_gone_pages(start_site, make_workspace, backend_settings):
    pages = {
        path: build_article(path)
        for path in ("/edited", "/removed", "/unlinked", "/failing", "/later", "/new", "/banned")
    }
    pages["/leak"] = build_page("手机 13920481357", "http://elsewhere.example/x", "/banned")
    pages["/"] = build_article("home", "/edited", "/removed", "/unlinked", "/failing", "/later", "/leak")
    site = start_site(serve_with_etags(pages))
    workspace = make_workspace(site.url, RETRY_TIMES=0, CAMPUS_PATIENCE=0, **backend_settings)
    workspace.append_lines("blacklist.txt", f"{site.url}/banned")
    workspace.run_crawl()
    site.log.clear()

    pages |= {
        "/": build_article("home", "/leak"),
        "/edited": build_article("edit", "/new"),
        "/removed": None,
        "/failing": (500, {}, ""),
    }
    workspace.run_campus("blacklist", "remove", f"{site.url}/banned")
    workspace.run_campus("blacklist", "add", f"{site.url}/later")
    workspace.run_crawl()
    assert drain_statuses(site) == {
        "/": 200, "/edited": 200, "/new": 200, "/banned": 200, "/removed": 404, "/failing": 500,
        "/unlinked": 304, "/leak": 200,
    }  # fmt: skip
    assert {get_target(each["url"]): each["change"] for each in workspace.run_json("changes")} == {
        "/": "changed", "/edited": "changed", "/new": "new", "/banned": "new", "/removed": "gone",
    }  # fmt: skip
    assert get_skip_reasons(workspace) == {
        "/x": "out_of_scope",
        "/later": "blacklisted",
        "/failing": "server_error",
    }
    assert get_stored_pages(workspace)["/failing"]["status"] == 200
    assert [finding["state"] for finding in workspace.export_records("findings")] == ["open"]

    site.stop_listening()
    before = get_stored_pages(workspace)
    workspace.run_crawl()
    assert get_stored_pages(workspace) == before

    site.start_listening()
    workspace.append_lines("words.txt", "a new phrase")
    workspace.set_settings(CAMPUS_RETIRE_DAYS=0)
    workspace.run_crawl()
    assert 304 not in drain_statuses(site).values()
    assert before.keys() - get_stored_pages(workspace).keys() == {"/removed"}


def test_lastmod_and_revisit_after_set_the_priority(start_site, make_workspace):
    pages = {f"/{n}": build_article(n) for n in range(6)}
    pages["/0"] = build_article(0, head='<meta name="revisit-after" content="30 days">')
    pages["/"] = build_article("home", *pages)
    site = start_site(serve_with_etags(pages))
    workspace = make_workspace(site.url, DOWNLOAD_DELAY=0.15)
    workspace.run_crawl()
    site.log.clear()
    pages["/sitemap.xml"] = (
        f"<urlset><url><loc>{site.url}/4</loc><lastmod>{date.today()}</lastmod></url></urlset>"
    )
    workspace.run_crawl()
    assert (site.list_targets()[0], site.list_targets()[-1], len(site.list_targets())) == ("/4", "/0", 7)


def test_recheck_fetches_one_page_and_closes_its_finding(start_site, make_workspace, frontier_settings):
    url = "/list?tel=13920481357"
    pages = {
        "/": build_article("home", url, "/other"),
        url: build_article("list"),
        "/other": build_article("other"),
    }
    site = start_site(pages)
    workspace = make_workspace(site.url, **frontier_settings)
    workspace.run_crawl()
    site.log.clear()
    del pages[url]
    masked_url = next(
        record["url"] for record in workspace.export_records("pages") if "list" in record["url"]
    )
    assert "13920481357" not in masked_url
    result = workspace.run_json("recheck", masked_url)
    assert (result["status"], [finding["state"] for finding in result["findings"]]) == (404, ["fixed"])
    assert site.list_targets() == [url, "/"]
    assert "out_of_scope" in workspace.run_campus("recheck", "http://elsewhere.example/", status=2).stderr


def test_own_sites_are_compared_across_client_profiles(start_site, make_workspace):
    is_compromised = [True]

    def serve_home(hit):
        return (
            build_redirect("https://bets.example/")
            if is_compromised and "Googlebot" in hit.headers["User-Agent"]
            else build_article("home")
        )

    site = start_site({"/": serve_home})
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    assert (len(site.list_targets()), workspace.export_records("findings")) == (1, [])
    workspace.set_settings(CAMPUS_OWN_SITES=["127.0.0.1"])
    for state in ("open", "fixed"):
        workspace.run_crawl()
        assert [(f["kind"], f["state"]) for f in workspace.export_records("findings")] == [
            ("cloaking", state)
        ]
        is_compromised.clear()


def test_attachment_is_refetched_with_the_cookie_of_its_article(start_site, make_workspace):
    def serve_notice(hit):
        body = build_article("notice", "/download.jsp?wbfileid=7")
        return (
            (304, {}, "")
            if hit.headers["If-None-Match"]
            else (200, {**HTML, "ETag": '"1"', "Set-Cookie": "read=7"}, body)
        )

    def serve_download(hit):
        allowed = "read=7" in hit.headers.get("Cookie", "")
        return (200, {"Content-Type": "text/csv"}, "手机\n13920481357\n") if allowed else (403, HTML, "")

    site = start_site(
        serve_with_etags(
            {
                "/": build_article("home", "/notice"),
                "/notice": serve_notice,
                "/download.jsp?wbfileid=7": serve_download,
            }
        )
    )
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    workspace.run_crawl()
    workspace.run_campus("recheck", f"{site.url}/download.jsp?wbfileid=7")
    assert [hit.status for hit in site.log if hit.path == "/download.jsp"] == [200, 200, 200]
    assert [finding["state"] for finding in workspace.export_records("findings")] == ["open"]
