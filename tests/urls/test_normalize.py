import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campuscrawl.urls import parse_url, resolve_url

SESSION = "0123456789abcdef0123456789abcdef"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("HTTP://WWW.Example.EDU:80/a/./b/../c#top", "http://www.example.edu/a/c"),
        ("https://example.edu.:443", "https://example.edu/"),
        ("http://example.edu/%7Euser/%e4%b8%ad", "http://example.edu/~user/中"),
        ("http://大学.example/", "http://xn--pss25c.example/"),
        ("http://example.edu/?b=2&a=1&utm_source=x&fbclid=y", "http://example.edu/?a=1&b=2"),
        (f"http://example.edu/a.do;jsessionid={SESSION}.node1?id=1", "http://example.edu/a.do?id=1"),
        ("http://example.edu/?PHPSESSID=abc", "http://example.edu/"),
        ("http://example.edu/(S(lit3py55t21z5v55vlm25s55))/a.aspx", "http://example.edu/a.aspx"),
        ("http://user:secret@example.edu/", "http://example.edu/"),
    ],
)
def test_spellings_of_one_page(one, other):
    assert parse_url(one).id == parse_url(other).id


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/News", "/news"),
        ("/", "/index.html"),
        ("/a", "/a/"),
        ("/a%2Fb", "/a/b"),
        (f"/?sid={SESSION}", "/"),
        ("/?sid=12", "/?sid=13"),
        ("/?session_id=2026", "/?session_id=2027"),
        ("/?k=1&k=2", "/?k=2&k=1"),
    ],
)
def test_what_may_be_different_pages(one, other):
    assert resolve_url("http://example.edu/", one).id != resolve_url("http://example.edu/", other).id


def test_the_fetched_url_stays_as_written():
    assert (
        parse_url("http://example.edu/%7Ea?b=2&a=&utm_x=1#c").href == "http://example.edu/%7Ea?b=2&a=&utm_x=1"
    )


def test_a_query_is_sent_in_its_pages_encoding():
    url = resolve_url("http://example.edu/", "/中?q=中한", "gb2312")
    assert url.href == "http://example.edu/%E4%B8%AD?q=%D6%D0%26%2354620%3B"


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"/?#%&=.;@:[]\\ a中", "%2e", "%41", "//", "http:", "\ud800", "\0"])).map(
        "".join
    )
)
def test_any_href_is_refused_or_stable(href):
    url = resolve_url("http://example.edu/a/b?c", href, "gb18030")
    assert url is None or parse_url(url.href) == url


def test_web_platform_cases(conformance_directory):
    cases = json.loads((conformance_directory / "urls/wpt-urltestdata.json").read_text())
    checked = 0
    for case in (case for case in cases if isinstance(case, dict)):
        url = resolve_url(case["base"] or "about:blank", case["input"])
        if case.get("protocol") not in ("http:", "https:") or case["hostname"] == ".":
            assert url is None, case
        else:
            query = case["search"] or "?" * case["href"].partition("#")[0].endswith("?")
            assert url, case
            assert url.href == f"{case['protocol']}//{case['host']}{case['pathname']}{query}", case
            checked += 1
    assert checked > 200


def read_rows(path):
    lines = [line for line in path.read_text().split("\n") if line.strip() and not line.startswith("#")]
    return [[cell.strip(" ") for cell in row] for row in csv.reader(lines, skipinitialspace=True)]


def get_policy_difference(url, expected):
    """Return the reason and our result if our policy for `url` differs from crawler-commons'."""
    if not expected.startswith("http") or expected == "http:/":
        return "only http and https URLs with a host are crawled", None
    if url == "foo.com/index.html":
        return "a link without a scheme is relative; only a seed gets one added", None
    if "//" in url.partition("?")[0][8:]:
        return "an empty segment can name another page, so it is merged by content", url
    if "=1&" in url.replace("a=1", "").replace("b=1", ""):
        return "a value without a name can select a page", expected.replace("?", "?=1&")
    return None


def test_crawler_commons_normal_forms(conformance_directory):
    cases = read_rows(conformance_directory / "urls/weirdToNormalizedUrls.csv")
    for weird, normal in cases:
        url = parse_url(weird)
        assert (url and url.key) == (get_policy_difference(weird, normal) or ("", normal))[1], weird
    assert len(cases) > 100


def test_crawler_commons_resolution(conformance_directory):
    for href, base, expected in read_rows(conformance_directory / "urls/url-resolve.csv"):
        url = resolve_url(base or "about:blank", href)
        # We send neither a fragment nor a login, and fetch no file: URL.
        expected_href = (
            expected.partition("#")[0].replace("user:pass@", "") if expected.startswith("http") else None
        )
        assert (url and url.href) == expected_href
