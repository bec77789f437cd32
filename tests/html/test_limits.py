import random

import pytest
from selectolax.lexbor import LexborHTMLParser

from campuscrawl.reading.html import read_html
from campuscrawl.reading.html.nesting import MAX_ATTRIBUTES, MAX_DEPTH, MAX_TAGS, limit_parse_cost
from campuscrawl.urls import parse_url

PAGE = parse_url("http://www.example.edu/")
TAGS = """a p div table tr td pre script style title svg template noframes iframe textarea select option
    frameset b sup body html math plaintext"""
FRAGMENTS = [
    *(f"<{slash}{tag}>" for slash in ("", "/") for tag in TAGS.split()),
    "<a href='", "<base href='", "<td rowspan=3 colspan=2>", "<meta http-equiv=refresh content='", "'>",
    "<!--", "-->", "<meta charset=", "utf-16>", "gbk>", "iso-2022-kr>", "x-user-defined>",
    "<meta name=robots content='",
    "<meta name=revisit-after content='", "location='", "function", "{", "}", "\\ud800", "&#0;", "&#xd800;",
    "\0", "\x1c", "\x1f", "\n", " ", "名", "?", "#", "//x.example/", "1", "²", "<p hidden style=", "<input ",
    " data-x=", "<iframe srcdoc='", "viewer.html?file=", "<td colspan=", "<img alt title>",
]  # fmt: skip


def generate_markup(rng):
    return "".join(rng.choices(FRAGMENTS, k=rng.randint(1, 40))).encode()


@pytest.mark.parametrize(
    "markup",
    [
        b"<div>" * (MAX_DEPTH + 1),
        b"<DIV class=a>" * 100_000 + b"</div>" * 100_000,
        b"</div>" * 10_000 + b"<div>" * 10_000,
        b"<span></x>" * 10_000,
        b"<div><!--</div>-->" * 30_000,
        b"<table><tr><td>" * 10_000,
        b"<ul><li>" * 10_000,
        b"<dd><li>" * 10_000,
        b"<span><div></span><p>" * 10_000,
    ],
    ids=lambda markup: markup[:14].decode(),
)
def test_excessive_nesting_is_unread(markup):
    assert [unread.reason for unread in read_html(markup, PAGE).unread] == ["too_deep"]


def test_excessive_tag_and_attribute_counts_are_unread():
    many_attributes = b"<p " + b" ".join(b"a%d" % n for n in range(10 * MAX_ATTRIBUTES)) + b">"
    for markup in many_attributes, b"<p>" * (MAX_TAGS + 1):
        assert [unread.reason for unread in read_html(markup, PAGE).unread] == ["too_large"]


@pytest.mark.parametrize(
    "fragment",
    ["<p>x", "<li>x", "<font size=2>x<br>", "<p><font color=#{:06x}>x", "<a name={}>x<br>", "<div><b>x</div>",
     "<div><span>x</div>", "<p><span>x", "<li><div>x</li>", "<dt><dd>x",
     "<script>i<n</script>x<br>", "<p>x<svg><g/></svg>"],
)  # fmt: skip
def test_page_with_thousands_of_unclosed_tags_is_read(fragment):
    count = 2 * MAX_DEPTH
    document = read_html(("".join(map(fragment.format, range(count))) + "<a href=/end></a>").encode(), PAGE)
    assert not document.unread
    assert document.text.split("\n") == ["x"] * count
    assert [link.url.path for link in document.links] == ["/end"]


def test_cell_closes_its_unclosed_elements():
    document = read_html(b"<table>" + b"<tr><td><div>a</td><td><center>b" * 2 * MAX_DEPTH, PAGE)
    assert document.text.split("\n") == ["a\tb"] * 2 * MAX_DEPTH


def test_page_at_max_depth_is_read():
    assert read_html(b"<div>" * MAX_DEPTH + b"x", PAGE).text == "x"


@pytest.mark.parametrize("tag", [b"font", b"a"])
def test_long_unclosed_tag_is_not_copied_into_every_paragraph(tag):
    source = b"<p><%s href='%s'>" % (tag, b"x" * 70_000) + b"<p>x" * 100
    assert len(LexborHTMLParser(limit_parse_cost(source)).html) < 2 * len(source)


def test_random_markup_is_read_and_leaves_no_markers_in_text():
    rng = random.Random(1)
    for _ in range(4000):
        body = generate_markup(rng)
        document = read_html(body, rng.choice([PAGE, None]))
        assert "\0" not in document.text, body
        assert len({link.url.id for link in document.links}) == len(document.links), body
        "".join([document.title, *(part.text for part in document.parts)]).encode()
