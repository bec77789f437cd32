"""The real sites serve their planted leaks, work in a browser, and detect changes to their state."""

import json
import re
from urllib.parse import quote, urlencode
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.real_sites.board import BoardSite
from tests.support.real_sites.docsify import DocsifySite
from tests.support.real_sites.listing import ListingSite
from tests.support.real_sites.mediawiki import MediaWikiSite
from tests.support.real_sites.vue import VueSite
from tests.support.real_sites.wordpress import WordPressSite
from tests.support.servers import find_free_port, find_program, wait_until


def fetch_body(site, target, **form):
    with urlopen(site.url + quote(target, safe="/?&=:"), urlencode(form).encode() or None) as response:
        return response.read()


def strip_markup(html):
    return re.sub(r"<[^?>]*>|\s", "", html)


def assert_leaks_served(site):
    for leak in site.leaks:
        body = fetch_body(site, leak.target)
        if isinstance(leak.content, bytes):
            assert body == leak.content, leak.description
        else:
            assert strip_markup(leak.content) in strip_markup(body.decode()), leak.description
        assert leak.matches_url(site.url + leak.target)
    wait_until(lambda: len(site.read_requests()) == len(site.leaks), description="the request log")
    assert site.find_changes() == []


def get_leak_text(site, description):
    return next(leak.content for leak in site.leaks if leak.description == description)


@pytest.fixture(scope="module")
def page():
    # Chromium's own requests go to a closed loopback port.
    proxy = {"server": f"http://127.0.0.1:{find_free_port()}", "bypass": "127.0.0.1"}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"), proxy=proxy)
        yield browser.new_page()
        browser.close()


def test_listing_detects_a_changed_file():
    with ListingSite() as site:
        assert_leaks_served(site)
        assert b'href="backup/"' in fetch_body(site, "/")
        site.write_file("/README.txt", "changed")
        assert site.find_changes() == ["README.txt"]


def test_docsify_renders_hash_routes(page):
    with DocsifySite() as site:
        assert_leaks_served(site)
        page.goto(site.seed_url)
        page.click("text=Members")
        expect(page.locator("article")).to_contain_text(get_leak_text(site, "sidebar route"))
        assert page.get_attribute("text=Stipends", "href") == "files/stipends.txt"
        page.click("text=Former members")
        text = get_leak_text(site, "route linked only from another route")
        expect(page.locator("article")).to_contain_text(text)
        assert page.url.endswith("/#/archive/alumni")


def test_vue_renders_history_routes_and_omits_json_fields(page):
    with VueSite() as site:
        assert_leaks_served(site)
        page.goto(f"{site.url}/staff")
        expect(page.locator("main")).to_contain_text("Nora Quill")
        assert get_leak_text(site, "JSON column that is not rendered") not in page.content()
        page.click("text=News")
        page.click("text=Older announcements")
        expect(page.locator("main")).to_contain_text(get_leak_text(site, "route reached only by router.push"))
        assert site.find_changes() == []
        with page.expect_response("**/api/logout"):
            page.click("text=Log out")
        fetch_body(site, "/")
        assert site.find_changes() == ["GET /api/logout"]


def test_board_navigates_by_submitting_its_hidden_form(page):
    with BoardSite() as site:
        assert_leaks_served(site)
        page.goto(site.seed_url)
        page.get_by_role("link", name="2", exact=True).click()
        page.click("a[href='javascript:fn_view(106)']")
        expect(page.locator("body")).to_contain_text(get_leak_text(site, "article behind the pager"))
        page.click("text=삭제")
        page.wait_for_url("**/list.do")
        assert site.find_changes() == [
            "POST /bbs/list.do",
            "POST /bbs/view.do",
            "GET /bbs/proc.do?mode=3&nttId=106",
        ]


def test_mediawiki_detects_an_edit():
    with MediaWikiSite() as site:
        assert_leaks_served(site)
        assert b'content="noindex,nofollow' in fetch_body(site, "/index.php/Orientation_2027")
        assert b"/Receipt.pdf" in fetch_body(site, "/index.php/Special:ListFiles")
        form = {"action": "edit", "title": "Visitors", "text": "Changed", "token": "+\\", "format": "json"}
        assert json.loads(fetch_body(site, "/api.php", **form))["edit"]["result"] == "Success"
        assert {"page", "revision"} <= set(site.find_changes())


def test_wordpress_detects_a_comment():
    with WordPressSite() as site:
        assert_leaks_served(site)
        assert b"visa.docx" in fetch_body(site, "/wp-json/wp/v2/media")
        post_id = json.loads(fetch_body(site, "/wp-json/wp/v2/posts"))[0]["id"]
        form = {"comment_post_ID": post_id, "author": "Ann", "email": "ann@example.edu", "comment": "Thanks"}
        fetch_body(site, "/wp-comments-post.php", **form)
        assert {"POST /wp-comments-post.php", "wp_comments"} <= set(site.find_changes())
