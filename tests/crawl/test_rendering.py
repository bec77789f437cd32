"""Crawls of sites that need scripts, in the system's Chromium."""

import contextlib
import json
import shutil
from collections import Counter
from itertools import pairwise

import pytest

from tests.support.real_sites.board import BoardSite
from tests.support.real_sites.docsify import DocsifySite
from tests.support.real_sites.vue import VueSite
from tests.support.servers import skip_missing
from tests.support.site import HTML, build_page, build_redirect, generate_words

DELAY = 0.05


@pytest.fixture(autouse=True)
def require_chromium():
    if not shutil.which("chromium"):
        skip_missing("chromium")


@pytest.fixture
def sites():
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(site_class(f"127.0.0.{index}"))
            for index, site_class in enumerate([DocsifySite, VueSite, BoardSite], 1)
        ]


def build_script(source):
    return 200, {"Content-Type": "text/javascript"}, source


def build_shell(script, markup=""):
    return f'<html><body><div id="app"></div>{markup}<script>{script}</script></body></html>'


def build_article(seed, markup):
    return f"<html><body><p>{generate_words(seed, 60)}</p>{markup}</body></html>"


def get_records_by_url(workspace, record_type):
    return {record["url"]: record for record in workspace.export_records(record_type)}


def test_every_planted_page_is_read_politely(make_workspace, sites):
    seeds = (f"{site.url}/" for site in sites)
    workspace = make_workspace(*seeds, DOWNLOAD_DELAY=DELAY, CAMPUS_SITES={"127.0.0.2": {"audit": True}})
    workspace.run_crawl()
    findings, pages = workspace.export_records("findings"), get_records_by_url(workspace, "pages")
    assert [url for url, page in pages.items() if page["unread"]] == []
    for site in sites:
        assert site.find_missed_leaks(findings) == []
        assert site.find_changes() == []
        requests = site.read_requests()
        # The log has a resolution of one millisecond.
        assert min(b.start_time - a.start_time for a, b in pairwise(requests)) >= DELAY - 0.003
        # A script is downloaded once for the browser, and once as a page.
        assert max(Counter(r.target for r in requests if r.target.endswith(".js")).values()) <= 2


def test_without_a_browser_scripted_pages_are_unread(make_workspace, sites):
    workspace = make_workspace(*(site.seed_url for site in sites), CAMPUS_BROWSER_PATH="/missing/chromium")
    assert workspace.run_crawl().count("no executable is named /missing/chromium") == 1
    pages = workspace.export_records("pages")
    unread = {page["url"]: page["unread"] for page in pages if page["unread"]}
    assert unread == {site.seed_url: "needs_browser" for site in sites}


def test_static_pages_do_not_import_playwright(make_workspace, start_site):
    widgets = (
        '<div id="top"></div><a href="javascript:void(0)" onclick="setFontSize(2)">A</a>'
        '<a href="javascript:window.print()">Print</a><script src="/site.js"></script>'
        "<script>document.write(new Date().getFullYear())</script>"
    )
    script = build_script("function setFontSize(size) { document.body.style.fontSize = size + 'em' }")
    site = start_site({"/": build_article("home", widgets), "/site.js": script})
    workspace = make_workspace(site.url)
    imports = workspace.wait_for_worker(workspace.start_worker(prefix=["env", "PYTHONPROFILEIMPORTTIME=1"]))
    assert "campuscrawl.download.browser" in imports
    assert "playwright" not in imports
    assert not any(page["unread"] for page in workspace.export_records("pages"))


def test_the_browser_is_confined_and_limited(make_workspace, start_site):
    cookie = {"Set-Cookie": "session=1; Path=/"}
    library = build_script("document.querySelector('#app').append('Text from the library')")
    external = start_site({"/library.js": library, "/robots.txt": (404, cookie, "")}, addresses=["127.0.0.2"])
    escapes = f"""
        navigator.sendBeacon('/forbidden/beacon');
        new WebSocket('ws://' + location.host + '/forbidden/socket');
        new EventSource('/forbidden/events'); new Audio('/forbidden/audio'); fetch('/analytics?page=1');
        addEventListener('pagehide', () => fetch('/forbidden/pagehide', {{keepalive: true}}));
        fetch('/forbidden/post', {{method: 'POST'}}); fetch('/private/data'); fetch('/moved');
        fetch('{external.url}/forbidden/data'); fetch('/logout');"""
    rules = '<script type="speculationrules">{"prefetch": [{"urls": ["/forbidden/prefetch"]}]}</script>'
    handlers = """
        <a href="javascript:go('plain')">Timetable</a><a href="javascript:go('forbidden/1')">Log out</a>
        <a href="javascript:go('forbidden/2')"><img alt="删除"></a>
        <a href="javascript:go('forbidden/3')">저장</a>
        <a href="javascript:ask(4)">Close</a><a href="#" data-id="bound">Notice</a>
        <a href="javascript:load('/page-2')">2</a><a href="javascript:load('/forbidden/5')">Good</a>
        <script>function go(name) { location.href = '/' + name }
        function ask(id) { confirm('Sure?'); go('forbidden/' + id) }
        function load(path) { fetch(path) }
        addEventListener('click', ({target}) => target.dataset.id && go(target.dataset.id))</script>"""
    unchanging = """<div id="notice"></div>
        <script>fetch('/no-notice').then((response) => response.ok && notice.append('New'))</script>"""
    korean_board = """<meta charset="euc-kr"><form method="post" action="/board">
        <input type="hidden" name="q"></form><a href="javascript:search('공지')">공지</a>
        <script>function search(q) { const [form] = document.forms; form.q.value = q; form.submit() }
        </script>"""
    pages = {
        "/escapes": build_shell(escapes, rules),
        "/handlers": build_article("handlers", handlers),
        "/library": f'<div id="app"></div><script src="{external.url}/library.js"></script>',
        "/korean": (200, {"Content-Type": "text/html"}, korean_board.encode("euc-kr")),
        "/late": build_shell("setTimeout(() => app.append('Late text'), 3000)"),
        "/module": build_shell("import('/chunk.js')"),
        "/hangs": build_shell("for (;;);"),
        "/grows": build_shell("const all = []; for (;;) all.push(new Uint8Array(1e7).fill(1))"),
        **{f"/news/{number}": build_article(number, unchanging) for number in range(12)},
    }
    pages |= {
        "/": build_page("Home", *pages),
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/moved": build_redirect(f"{external.url}/forbidden/redirect"),
        "/chunk.js": build_script("app.append('Text from a module')"),
    }
    site = start_site(pages)
    # The second seed lets the crawl connect to the external host, but puts only one directory in scope.
    workspace = make_workspace(
        site.url, f"{external.url}/docs/*", CAMPUS_DOCUMENT_SECONDS=6, CAMPUS_DOCUMENT_MEMORY=200 * 2**20
    )
    workspace.run_crawl()

    assert {request.method for request in site.log + external.log} == {"GET"}
    unexpected = {target for target in site.list_targets() if target not in pages}
    assert unexpected == {"/plain", "/bound", "/page-2", "/no-notice", "/board?q=%B0%F8%C1%F6"}
    assert sorted(external.list_targets()) == ["/docs/", "/library.js"]
    records = {
        url.removeprefix(site.url): page for url, page in get_records_by_url(workspace, "pages").items()
    }
    assert {path: page["unread"] for path, page in records.items() if page["unread"]} == {
        "/escapes": "unsupported",
        "/hangs": "too_slow",
        "/grows": "too_large",
    }
    texts = [records[path]["text"] for path in ("/library", "/late", "/module")]
    assert texts == ["Text from the library", "Late text", "Text from a module"]
    # Three trials and one sample.
    assert len(site.list_targets("/no-notice")) == 4
    assert not any(request.headers["Cookie"] for request in external.log if request.path == "/library.js")


def test_a_finding_behind_an_unchanged_shell_follows_the_data(make_workspace, start_site):
    def respond_with_shell(request):
        if request.headers["If-None-Match"]:
            return 304, {}, ""
        return (
            200,
            {**HTML, "ETag": '"1"'},
            '<title>Office</title><div id="app"></div><script src="/app.js"></script>',
        )

    def set_data(note):
        data = {"text": generate_words("staff", 60), "note": note}
        pages["/staff.json"] = 200, {"Content-Type": "application/json"}, json.dumps(data)

    def get_states():
        return [(f["url"], f["state"]) for f in workspace.export_records("findings")]

    script = """fetch((location.hash.slice(1) || '/home') + '.json').then((response) => response.json())
        .then((data) => app.innerHTML = `<a href="#/staff">Staff</a><p>${data.text}</p>`)
        .then(() => document.title = 'Graduate school')"""
    pages = {
        "/": respond_with_shell,
        "/app.js": build_script(script),
        "/home.json": json.dumps({"text": generate_words("home", 60)}),
    }
    site = start_site(pages)
    workspace, url = make_workspace(site.url, CAMPUS_OWN_SITES=["127.0.0.1"]), f"{site.url}/#/staff"
    set_data("")
    workspace.run_crawl()
    assert get_states() == []

    set_data("SSN: 536-90-4172")
    workspace.run_crawl()
    assert get_states() == [(url, "open")]
    assert not any("#" in request.headers.get("Referer", "") for request in site.log)

    set_data("")
    workspace.run_crawl("-s", "CAMPUS_BROWSER_PATH=/missing/chromium")
    assert get_records_by_url(workspace, "pages")[url]["unread"] == "needs_browser"
    assert get_states() == [(url, "open")]

    workspace.run_campus("recheck", url)
    assert get_states() == [(url, "fixed")]


SPIDER = """
import scrapy

class TextSpider(scrapy.Spider):
    name = "text"

    async def start(self):
        for is_rendered in (True, False):
            yield scrapy.Request(f"{self.url}/?{is_rendered}", meta={"render": is_rendered})

    def parse(self, response):
        yield {"query": response.url.partition("?")[2], "text": response.css("#app::text").get()}
"""


def test_another_spider_opts_in(make_workspace, start_site):
    script = "fetch('/data').then((response) => response.text()).then((text) => app.append(text))"
    site = start_site({"/": build_shell(script), "/data": "공지"})
    workspace = make_workspace(site.url, SPIDER_MODULES=["custom"])
    workspace.append_lines("custom.py", SPIDER)
    workspace.run_crawl("-a", f"url={site.url}", "-o", "items.json", spider="text")
    items = json.loads((workspace.root / "items.json").read_text())
    assert {item["query"]: item["text"] for item in items} == {"True": "공지", "False": None}
