import random

import pytest

from campuscrawl.reading.directives import parse_refresh_target, parse_robots_directives
from campuscrawl.reading.html import read_html
from campuscrawl.urls import parse_url, resolve_url

SITE = "http://www.example.edu"
PAGE = parse_url(f"{SITE}/news/1.html?x=a/b")


def read_markup(markup, url=PAGE):
    return read_html(markup.encode(), url, agent="CampusCrawl")


def get_link_kinds(markup):
    return {link.url.href.removeprefix(SITE): link.kind for link in read_markup(markup).links}


def test_links_are_extracted_from_every_supported_element():
    assert get_link_kinds(
        """<link rel=alternate type=application/rss+xml href=/rss><link rel=stylesheet href=/no.css>
        <A HREF=' a '>a</A><a href='http://[broken'>b</a><a href=#top></a><a name=n></a>
        <a href=mailto:a@b.c></a>
        <map><area href=/area></map><iframe src=/iframe></iframe><embed src=/e.pdf><object data=/object>
        <param name=SRC value=/param></object><form action=/no><img src=/no.png></form>
        <!-- <a href=/no> -->"""
    ) == {
        **dict.fromkeys(["/rss", "/news/a", "/area", "/iframe", "/object", "/param"], "page"),
        "/e.pdf": "attachment",
    }
    assert get_link_kinds("<frameset><frame src=l><noframes><a href=n>n</a></noframes>").keys() == {
        "/news/l",
        "/news/n",
    }


@pytest.mark.parametrize(
    ("markup", "targets"),
    [
        ("""<table><tr onclick="location.href='/a'"><td>How to delete a draft from the portal""", "/a"),
        ("""<b onclick="window.open('/a', '_blank'); return false">""", "/a"),
        ("""<b ondblclick='top.location.replace("\\/a")'><b data-href=/b>""", "/a /b"),
        ("""<a href="JavaScript:void(open(%27/a%27))">""", "/a"),
        ("""<b onclick="location = '/no?id=' + id"><b onclick="xhr.open('GET', '/no'); open('')">""", ""),
        (
            """<select name=y onchange="go(this)"><option value=7><option value=a.pdf></select>""",
            "/news/a.pdf",
        ),
        ("""<select onchange="location='/a?y=' + this.value + '&b'"><option value=7><option>""", "/a?y=7&b"),
        ("""<select onchange="location='/no?y=' + this.value + x"><option value=7>""", ""),
        ("<select id=sites><option value=/a></select><select name=path><option value=/no>", "/a"),
        ("<link rel=next href=/a><link rel=alternate hreflang=ko href=/b>", "/a /b"),
        ("<link rel='alternate stylesheet' href=/no><link rel='alternate icon' href=/no>", ""),
    ],
)
def test_literal_targets_of_handlers_menus_and_link_elements(markup, targets):
    assert [(link.url.href, link.is_action) for link in read_markup(markup).links] == [
        (SITE + target, False) for target in targets.split()
    ]


@pytest.mark.parametrize(
    "markup",
    [
        """<b onclick="if (!confirm('Sure?')) return; location = '/a'">Go""",
        """<input type=button value="Log Out" onclick="location = '/a'">""",
        """<a href="javascript:location = '/a'"><img alt=删除></a>""",
        """<select onchange="location = this.value"><option value=/a>삭제""",
    ],
)
def test_handler_that_changes_state_gives_an_action_link(markup):
    assert [link.is_action for link in read_markup(markup).links] == [True]


def test_resources_and_images():
    document = read_markup(
        """<script src=//cdn.example/a.js></script><iframe src=/f></iframe><form action=/pay></form><form>
        <embed src=/e><object data=/o></object>
        <img src=/a.png alt=A width=640 height=50% style="height: 480px"><img src=/a.png>
        <img src=/blank.gif data-src=/b.png><img src="data:image/png;base64,AAAA">"""
    )
    assert [(url.path, kind) for url, kind in document.resources] == [
        ("/a.js", "script"),
        ("/f", "frame"),
        ("/e", "frame"),
        ("/o", "frame"),
        ("/pay", "form"),
    ]
    assert [(url and url.path, *rest) for url, *rest in document.images] == [
        ("/a.png", "A", 640, 480, ""),
        ("/b.png", "", None, None, ""),
        (None, "", None, None, "data:image/png;base64,AAAA"),
    ]


def test_first_base_href_is_used():
    assert get_link_kinds(
        "<a href=a></a><base target=_top><base href=/b/c?q><base href=/d/><a href=?r></a>"
    ).keys() == {
        "/b/a",
        "/b/c?r",
    }
    assert get_link_kinds("<base href='javascript:'><a href=a></a>").keys() == {"/news/a"}


def test_local_file_has_only_absolute_links():
    document = read_markup("<a href=a></a><a href=/b></a><a href=https://example.org/c></a>", None)
    assert [link.url.href for link in document.links] == ["https://example.org/c"]


def test_links_are_merged_by_target_and_nofollow_only_if_all_anchors_are():
    document = read_markup(
        """<a href=a#1 rel='ugc NOFOLLOW'><img></a><a href=./a><div>1</div><div>2</div></a>
        <a href=b rel=nofollow><img alt=logo></a><a href=b rel=nofollow>b</a>"""
    )
    assert [(link.url.path, link.text, link.nofollow) for link in document.links] == [
        ("/news/a", "1 2", False),
        ("/news/b", "logo", True),
    ]


def test_link_text_is_not_truncated_inside_a_number():
    (link,) = read_markup(f"<a href=a>{'名' * 290}1101 0119 9003 0777 77</a>").links
    assert link.text == "名" * 290


def test_query_uses_the_page_encoding():
    markup = "<a href='/名?q=名'></a>"
    for codec, query in ("gbk", "%C3%FB"), ("utf-8", "%E5%90%8D"):
        (link,) = read_html(markup.encode(codec), PAGE, f"text/html; charset={codec}").links
        assert link.url.href == f"{SITE}/%E5%90%8D?q={query}"


def test_cached_links_match_uncached_resolution():
    rng = random.Random(1)
    fragments = ["a", "/", "//", "..", ".", "?", "#", "\\", "http:", "https:", "\t", ";", "b.html", "@"]
    pages = [parse_url(base) for base in ("http://a/b/c?d/e", "http://a/b/f", "https://a:8/", "http://g/b/")]
    for _ in range(3000):
        href = "".join(rng.choices(fragments, k=rng.randint(1, 4)))
        for page in pages if href.partition("#")[0].strip() else ():
            expected = resolve_url(page.href, href)
            assert [link.url for link in read_markup(f"<a href='{href}'>", page).links] == [expected] * bool(
                expected
            )


@pytest.mark.parametrize(
    ("markup", "target"),
    [
        (
            "<a href='/system/_content/download.jsp?urltype=news&wbfileid=7'>",
            "/system/_content/download.jsp?urltype=news&wbfileid=7",
        ),
        ('<script>showVsbpdfIframe("/__local/A/1.pdf?e=.pdf","100%");</script>', "/__local/A/1.pdf?e=.pdf"),
        ("<div pdfsrc='/_upload/a'></div>", "/_upload/a"),
        ("<iframe src='/js/web/viewer.html?x=1&file=..%2Fa%20b'></iframe>", "/js/a%20b"),
        (
            "<a href=\"javascript:fn_egov_downFile('F_1','0')\">",
            "/cmm/fms/FileDown.do?atchFileId=F_1&fileSn=0",
        ),
        (
            "<script>function fn_egov_downFile(a,b){"
            "window.open('/kor/cmm/fms/FileDown.do?atchFileId='+a)}</script>"
            "<a href=# onclick=\"fn_egov_downFile('F_2', 1)\">",
            "/kor/cmm/fms/FileDown.do?atchFileId=F_2&fileSn=1",
        ),
        ("<a href=/List.XLSX>", "/List.XLSX"),
        ("<a href=/get/7 download>", "/get/7"),
    ],
)
def test_attachments(markup, target):
    assert get_link_kinds(markup)[target] == "attachment"


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        ('location = "/to"', "redirect"),
        ("<!--\nwindow.location.href='/to';\n//-->", "redirect"),
        (r'top.location.replace("\/to")', "redirect"),
        ("function a() { b() }\nself.location='/to'", "redirect"),
        ("setTimeout(\"location.href='/to'\", 3000)", "redirect"),
        ("setTimeout(function () { location.assign('/to') }, 9)", "redirect"),
        ("setTimeout(() => location = '/to', 9)", "redirect"),
        ("window.onload = function() { location = '/to' }", "redirect"),
        ("$(function(){ location = '/to' })", "redirect"),
        ("(function(){ location = '/to' })()", "redirect"),
        ("function go() { location = '/to' } setTimeout(go, 9)", "redirect"),
        ("var go = function() { location = '/to' }; go()", "redirect"),
        ("function go() { location = '/to' }</script><body onload='go()'><script>", "redirect"),
        ("if (phone) { location = '/to' }", "page"),
        ("if (phone) a()\nelse location = '/to'", "page"),
        ("function go() { location = '/to' }", None),
        ("function go() { setTimeout(function() { location = '/to' }) }", None),
        ("function go() { location = '/to' } b.onclick = go", None),
        ("$(function(){ $('b').click(function(){ location = '/to' }) })", None),
        ("b.addEventListener('click', () => { location = '/to' })", None),
        ("var menu = { go() { location = '/to' } }", None),
        ("if (confirm('Sure?')) { location = '/to' }", None),
        ("// location = '/to'\n/* location = '/to' */", None),
        ("document.write(\"<b onclick=location='/to'>\")", None),
        ("location = '/to?id=' + id", None),
        ("var location = '/to'; event.location = '/to'; location == '/to'", None),
    ],
)
def test_script_redirects(script, kind):
    assert get_link_kinds(f"<script>{script}</script>") == ({"/to": kind} if kind else {})


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<meta http-equiv=refresh content=0>", True),
        (f"<META HTTP-EQUIV='Refresh' content='1;url={PAGE.href}'>", True),
        ("<script>document.cookie = 'a=1'; window.location.reload()</script>", True),
        ("<body onload='location.reload(true)'>Please wait", True),
        ("<meta http-equiv=refresh content='0;url=/other'>", False),
        ("<meta http-equiv=refresh content=300><a href=/news>News</a>", False),
        ("<meta http-equiv=refresh content=300>" + "<p>A paragraph of an article." * 40, False),
        ("<p>Please wait", False),
    ],
)
def test_reload_stub(markup, expected):
    assert read_markup(markup).is_reload_stub is expected


def test_meta_refresh():
    assert get_link_kinds("<meta http-equiv=Refresh content='0;URL=b'><a href=b>b</a>") == {
        "/news/b": "redirect"
    }
    assert get_link_kinds("<noscript><meta http-equiv=refresh content='0;url=b'></noscript>") == {
        "/news/b": "page"
    }
    assert get_link_kinds(f"<meta http-equiv=refresh content='300;url={PAGE.href}'>") == {}


@pytest.mark.parametrize(
    ("value", "target"),
    [
        *[
            (value, "/a;b")
            for value in ("0;url=/a;b", " 1.5 , URL = '/a;b' x", "0; /a;b", "0 url=/a;b", "url=/a;b")
        ],
        *[(value, None) for value in ("", "30", "30; ", "30 ", "0; url=", "0;url=''", "soon")],
    ],
)
def test_refresh_target(value, target):
    assert parse_refresh_target(value) == target


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["NOINDEX, follow"], "noindex"),
        (["none"], "noindex nofollow"),
        (["all", "noarchive nofollow"], "noarchive nofollow"),
        (["googlebot: noindex, nofollow", "noarchive"], "noarchive"),
        (["bot: nofollow, CampusCrawl: noindex, noarchive"], "noindex noarchive"),
        (["max-image-preview: none, max-snippet:0"], ""),
        (["unavailable_after: Friday, 25 Jun 2030 15:00:00 PST, noindex"], "noindex"),
        (["unavailable_after: Friday, 25-Jun-30 15:00:00 PST, noindex"], "noindex"),
    ],
)
def test_robots_directives(values, expected):
    assert parse_robots_directives(values, "campuscrawl") == set(expected.split())


def test_meta_robots_matches_robots_and_the_user_agent():
    markup = "<meta name=ROBOTS content=noarchive><meta name=campuscrawl content=noindex>"
    markup += "<meta name=bot content=none>"
    assert read_markup(markup).directives == {"noarchive", "noindex"}


@pytest.mark.parametrize(
    ("prefix", "hidden"),
    [
        ("<div style='DISPLAY: none'><p>", True),
        ("<div hidden>", True),
        ("<div style='position:absolute;left:-9999px'>", True),
        ("<div style='height:1px;overflow:hidden'>", True),
        ("<font style='font-size:0'>", True),
        ("<p style='opacity:0'>", True),
        ("<p style='color:#fff;background:#fff'>", True),
        ("<marquee height=1 width=5>", True),
        ("<style>/* x */ p, div.x{visibility:hidden}</style><div class='y x'>", True),
        ("<style>#x a {display:none}</style><div id=x>", True),
        ("<script>document.getElementById('x'+'y').style.display='no'+'ne'</script><div id=xy>", True),
        ("<div style='display:none'></div>", False),
        ("<div style='opacity:0.9;font-size:0.9em;margin-left:-15px;line-height:0;overflow:hidden'>", False),
        ("<style>@media print { .a {color:red} .x {display:none} }</style><div class=x>", False),
        ("<style>.x span, .x:after {display:none}</style><div class=x>", False),
    ],
)
def test_hidden_links(prefix, hidden):
    document = read_markup(f"{prefix}<a href=//other.example/>a</a><a href=/own>b</a>")
    assert [link.url.host for link in document.hidden_links] == ["other.example"] * hidden
