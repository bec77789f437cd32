"""No outage closes a finding, and every real fix does, through the installed commands."""

from functools import partial

import pytest

from campuscrawl.findings.page_markers import find_markers
from tests.findings.outage_site import (
    ARTICLE_PATHS,
    CSV_PATH,
    HTML_PATH,
    INTRODUCTION,
    JSON_PATH,
    LEAK_PATHS,
    NUMBERS,
    TITLE,
    XLSX_PATH,
    CaseSite,
    get_healthy_pages,
    get_rows,
    get_title,
    render_leaks,
    render_page,
    render_table,
)
from tests.support.site import HTML, RawResponse, build_page, build_redirect

CSV = {"Content-Type": "text/csv"}
MESSAGES = [
    "Sorry, this site is currently down",
    '{"code":500,"msg":"error"}',
    "ORA-12541: TNS:no listener",
    'Class "PDO" not found',
    "会话已过期，请刷新页面",
    "后台开小差了，程序员正在抢修",
    "서버 이전 작업으로 이용하실 수 없습니다",
    "Wartungsarbeiten bis sechs Uhr",
    "Le site fait une pause, revenez demain",
    "Идут технические работы",
    "ただいまアクセスが集中しております",
    "الخدمة متوقفة حاليا",
    "Template file not found in /srv/list.php",
    "模板文件不存在",
    "Table 'cms.awards' doesn't exist",
    "upstream connect failure, reset before headers",
    "Our hamsters need a rest. " * 80,
]


def serve_bare(message, hit, status=200):
    return status, {"Content-Type": "application/json"} if message.startswith("{") else HTML, message


def serve_page(message, hit, status=200):
    return status, HTML, build_page(f"{message}</p><p>{hit.target}", title="Example University")


def serve_in_template(message, hit, status=200):
    return status, HTML, render_page(get_title(hit.target), f"<p>{message}</p>")


def serve_redirect(message, hit):
    return serve_page(message, hit) if hit.path == "/sorry" else build_redirect(f"/sorry?from={hit.path}")


FORMS = [serve_bare, serve_page, serve_in_template]
#: These close nothing even at one URL.
UNRECOGNISED = {
    **{f"message {n}": partial(FORMS[n % len(FORMS)], message) for n, message in enumerate(MESSAGES)},
    **{f"own title {n}": partial(serve_in_template, MESSAGES[n]) for n in (0, 3, 4)},
    "bare ORA": partial(serve_bare, MESSAGES[2]),
    "JSON envelope": partial(serve_bare, MESSAGES[1]),
    "redirect": partial(serve_redirect, MESSAGES[7]),
    "empty": partial(serve_bare, ""),
    **{str(status): partial(serve_page, MESSAGES[8], status=status) for status in (407, 421)},
}  # fmt: skip
#: At one URL of a healthy site, these are real fixes.
WHOLESALE = {
    **{str(status): partial(serve_page, MESSAGES[9], status=status) for status in (401, 403, 410)},
    "404": partial(serve_in_template, MESSAGES[5], status=404),
    "login": lambda hit: build_redirect(f"http://sso.invalid/login?next={hit.path}"),
    "soft 404": partial(serve_bare, "File not found."),
    "empty template": partial(serve_in_template, ""),
}
REACHES = {
    "site": lambda target: True,
    "application": lambda target: target.startswith(("/app/", "/sorry")),
    "url": lambda target: target in LEAK_PATHS or target.startswith("/sorry"),
}


def serve_with_reach(outage, reach, hit):
    return outage(hit) if REACHES[reach](hit.target) else None


def test_no_marker_matches_an_outage_message():
    assert not any(map(find_markers, MESSAGES))


def test_outages_close_nothing_and_replace_no_page(make_workspace):
    cases = {
        (name, reach): partial(serve_with_reach, outage, reach)
        for name, outage in (UNRECOGNISED | WHOLESALE).items()
        for reach in REACHES
        if reach != "url" or name in UNRECOGNISED
    }
    with CaseSite(cases) as site:
        space = make_workspace(*site.seeds)
        space.run_crawl()
        first, pages = site.get_findings(space), site.get_pages(space)
        assert first.keys() == {(case, path, "cn_id") for case in cases for path in LEAK_PATHS}
        site.overrides = cases
        # The second crawl compares with whatever the first one stored.
        for _ in range(2):
            space.run_crawl()
            findings = site.get_findings(space)
            assert findings.keys() - first.keys() == set()
            assert [key for key, f in findings.items() if f["state"] != "open" or not f["unconfirmed"]] == []
            stored = site.get_pages(space)
            assert [
                key
                for key, old in pages.items()
                if key[0][1] != "url" and stored[key]["changed_at"] != old["changed_at"]
            ] == []


def serve_truncated(path, head):
    body = get_healthy_pages()[path][2].encode()
    content_type = get_healthy_pages()[path][1]["Content-Type"]
    start = body[: body.index(NUMBERS[0].encode()) + 5]
    frame = b"%x\r\n" % len(body) if "chunked" in head else b""
    return RawResponse(
        f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n{head}\r\n".encode() + frame + start
    )


def test_partial_bodies_and_screenshots_close_nothing(make_workspace):
    text_paths = (HTML_PATH, CSV_PATH, JSON_PATH)
    lenient_head = "Content-Length: x\r\nbroken header\0\r\nTransfer-Encoding: chunked\r\n"
    cases = {
        "no length": {path: serve_truncated(path, "") for path in text_paths},
        "lenient chunks": {path: serve_truncated(path, lenient_head) for path in text_paths},
        "script died": {HTML_PATH: render_page(TITLE, INTRODUCTION + "@").partition("@")[0]},
        "screenshot": {
            HTML_PATH: render_page(TITLE, f"{INTRODUCTION}<img src=/roster.png>"),
            XLSX_PATH: (200, {"Content-Type": "image/png"}, b"\x89PNG\r\n\x1a\n" + bytes(100)),
        },
        "error after header": {CSV_PATH: (200, CSV, "name,身份证号,amount\nORA-12541\n")},
        "moved": {CSV_PATH: build_redirect("/new.csv", 301), "/new.csv": render_leaks()[CSV_PATH]},
        "500": dict.fromkeys(LEAK_PATHS, (500, HTML, "")),
        "304": {HTML_PATH: (304, {}, "")},
    }  # fmt: skip
    expected = {"error after header": "replaced", "moved": "redirected", "500": "error", "304": "error"}
    with CaseSite(cases) as site:
        space = make_workspace(*site.seeds, RETRY_TIMES=0)
        space.run_crawl()
        site.overrides = {
            name: lambda hit, pages=pages: pages.get(hit.target) for name, pages in cases.items()
        }
        space.run_crawl()
        findings = site.get_findings(space)
        keys = [(name, path, "cn_id") for name in cases for path in cases[name] if path in LEAK_PATHS]
        assert {key: (findings[key]["state"], findings[key]["unconfirmed"]) for key in keys} == {
            key: ("open", expected.get(key[0], "unread")) for key in keys
        }
        assert site.get_pages(space)["no length", CSV_PATH]["text"] is None


NOT_FOUND = (404, HTML, "Not found")
LOGIN_FORM = build_page("User name <input><input type=password>", title="Portal")
#: The changed pages, and the state that the findings on them must reach.
FIXES = {
    "column removed": (render_leaks(None), "fixed"),
    "masked in place": (render_leaks([f"{n[:3]:*<14}{n[-4:]}" for n in NUMBERS]), "fixed"),
    "rows removed": (
        {
            HTML_PATH: render_page(TITLE, f"{INTRODUCTION}<p>Ask at the front desk.</p>"),
            CSV_PATH: (200, CSV, "name,身份证号,amount\n"),
            JSON_PATH: (200, {"Content-Type": "application/json"}, '{"code": 0, "msg": "ok", "data": []}'),
        },
        "fixed",
    ),
    "emptied": ({HTML_PATH: render_page(TITLE, "")}, "fixed"),
    "retitled": ({HTML_PATH: render_page("Results", INTRODUCTION + render_table(get_rows(None)))}, "fixed"),
    "notice in template": ({HTML_PATH: render_page(TITLE, "<p>名单已撤下，深表歉意。</p>")}, "fixed"),
    "bare notice": (dict.fromkeys(LEAK_PATHS, build_page("삭제된 게시물입니다.", title="알림")), "fixed"),
    "no such article": (dict.fromkeys(LEAK_PATHS, build_page("您访问的文章不存在", title="提示")), "fixed"),
    "all flagged siblings deleted": (dict.fromkeys(LEAK_PATHS, NOT_FOUND), "fixed"),
    "section deleted": (
        {
            **dict.fromkeys([*LEAK_PATHS, *ARTICLE_PATHS[:2]], NOT_FOUND),
            "/": get_healthy_pages()["/"].replace('href="/app/', 'id="'),
        },
        "fixed",
    ),
    "410": ({XLSX_PATH: (410, HTML, "")}, "fixed"),
    "redirect home": ({HTML_PATH: build_redirect("/"), XLSX_PATH: build_redirect("/")}, "fixed"),
    "redirect to 404": ({HTML_PATH: build_redirect("/missing")}, "fixed"),
    "moved and cleaned": (
        {HTML_PATH: build_redirect("/new"), "/new": render_leaks(None)[HTML_PATH]},
        "fixed",
    ),
    "403": (dict.fromkeys(LEAK_PATHS, (403, HTML, "")), "restricted"),
    "login form": (dict.fromkeys(LEAK_PATHS, LOGIN_FORM), "restricted"),
    "login redirect": ({HTML_PATH: build_redirect("http://sso.invalid/cas?service=x")}, "restricted"),
}
RECHECKED = ("column removed", "bare notice", "section deleted", "redirect home", "403")


@pytest.mark.parametrize("command", ["crawl", "recheck"])
def test_real_fixes_close_at_once(make_workspace, command):
    fixes = FIXES if command == "crawl" else {name: FIXES[name] for name in RECHECKED}
    paths = LEAK_PATHS if command == "crawl" else [HTML_PATH]
    with CaseSite(fixes) as site:
        space = make_workspace(*site.seeds)
        space.run_crawl()
        site.overrides = {name: lambda hit, fix=fix: fix[0].get(hit.target) for name, fix in fixes.items()}
        if command == "crawl":
            space.run_crawl()
        else:
            for seed in site.seeds:
                space.run_campus("recheck", seed + HTML_PATH)
        states = {key[:2]: (f["state"], f["unconfirmed"]) for key, f in site.get_findings(space).items()}
        assert states == {
            (name, path): (state if path in pages and path in paths else "open", None)
            for name, (pages, state) in fixes.items()
            for path in LEAK_PATHS
        }
