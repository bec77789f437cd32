import contextlib
import gzip
import random
from datetime import UTC, datetime

import pytest

from campuscrawl.reading.sitemaps import MAX_BYTES, MAX_ENTRIES, is_sitemap, read_sitemap
from campuscrawl.urls import parse_url

URL = parse_url("http://a.edu/sitemap.txt")
FIRST_ENTRY = b"<urlset><url><loc>http://a.edu/1</loc></url>"
CATALOG = "http://www.example.com/catalog?item="
CATALOG_URLS = ["http://www.example.com/"] + [
    f"{CATALOG}{item}&desc=vacation_{destination}"
    for item, destination in [(12, "hawaii"), (73, "new_zealand"), (74, "newfoundland"), (83, "usa")]
]
PORTAL_CODES = (
    10260,
    2,
    10080,
    10140,
    10340,
    10400,
    10430,
    10440,
    10450,
    10460,
    10470,
    10480,
    10490,
    10550,
    10570,
)


def to_timestamp(*date_fields):
    return datetime(*date_fields, tzinfo=UTC).timestamp()


def read_hrefs(body):
    return [entry.url.href for entry in read_sitemap(body, URL)]


@pytest.mark.parametrize(
    ("name", "urls", "dates"),
    [
        ("atom.xml", ["http://example.org/2003/12/13/atom03"], [to_timestamp(2003, 12, 13, 18, 30, 2)]),
        ("sitemap.txt", [f"http://www.domain.com/page{n}.html" for n in (1, 2)], None),
        ("sitemap-with-bom.txt", [f"http://www.domain.com/page{n}.html" for n in (1, 2)], None),
        ("sitemap.badns.xml", ["http://www.example.com/1", "http://www.example.com/2"], None),
        ("sitemap.ns.xml", ["http://www.example.com/1", "http://www.example.com/2"], None),
        (
            "sitemap.index.xml",
            [f"https://example.com/sitemap.jss?portalCode={n}&lang=en" for n in PORTAL_CODES],
            None,
        ),
        ("sitemap.txt.gz", CATALOG_URLS, None),
        (
            "xmlSitemap.gz",
            CATALOG_URLS,
            [
                to_timestamp(2005, 1, 1),
                None,
                to_timestamp(2004, 12, 23),
                to_timestamp(2004, 12, 23, 18, 0, 15),
                to_timestamp(2004, 11, 23),
            ],
        ),
    ],
)
def test_conformance(conformance_directory, name, urls, dates):
    body, url = (
        (conformance_directory / "sitemaps" / name).read_bytes(),
        parse_url(f"http://www.example.com/{name}"),
    )
    assert is_sitemap(body, url)
    entries = list(read_sitemap(body, url))
    assert [entry.url.href for entry in entries] == urls
    assert [entry.lastmod for entry in entries] == (dates or [None] * len(urls))
    assert {entry.is_sitemap for entry in entries} == {"index" in name}


@pytest.mark.parametrize(
    "body",
    [
        b"\n <?xml version='1.0'?><?xml-stylesheet href='a'?><!-- b -->"
        b"<urlset><url><loc>/a?b&c</loc></url></urlset>",
        b"<urlset><url><i:image><i:loc>/no</i:loc></i:image>"
        b"<loc><![CDATA[/a?b&c]]></loc></url></urlset>0.1 s",
        b"<urlset><url><loc>ftp://no/</loc></url><url/><url><loc>/a?b&amp;c</loc></url></urlset>",
        "<?xml version='1.0' encoding='gb2312'?>"
        "<urlset><url><t>名&nbsp;</t><loc>/a?b&c</loc></url></urlset>".encode("gbk"),
        "<urlset><url><loc>/a?b&c</loc></url></urlset>".encode("utf-16"),
        b"<rss><channel><link>/no</link>"
        b"<item><atom:link href='/no'/><link>/a?b&#38;c</link></item></channel></rss>",
        b"<rss><channel><item><guid>http://a.edu/a?b&c</guid></item><item><guid isPermaLink='false'>http://no/"
        b"</guid></item></channel></rss>",
        b"<rdf:RDF xmlns='http://purl.org/rss/1.0/'><item><link>/a?b&c</link></item></rdf:RDF>",
        b"<feed><entry><link rel='edit' href='/no'/><link href='/a?b&c'/></entry></feed>",
        b"\r\n http://a.edu/a?b&c \r\n\r\n",
        "http://a.edu/a?b&c\r\n".encode("utf-16"),
    ],
)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_sitemap_formats(body, compress):
    assert is_sitemap(compress(body), URL)
    assert read_hrefs(compress(body)) == ["http://a.edu/a?b&c"]


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("2026", to_timestamp(2026, 1, 1)),
        ("2026-03", to_timestamp(2026, 3, 1)),
        ("2026-03-04T09:00+09:00", to_timestamp(2026, 3, 4)),
        ("Wed, 04 Mar 2026 08:00:00 +0800", to_timestamp(2026, 3, 4)),
        ("0000-00-00", None),
        ("yesterday", None),
    ],
)
def test_dates(date, expected):
    (entry,) = read_sitemap(
        f"<urlset><url><loc>/</loc><lastmod>{date}</lastmod></url></urlset>".encode(), URL
    )
    assert entry.lastmod == expected


@pytest.mark.parametrize(
    "body", [b"", b"Not found", b"<!DOCTYPE html><html><rss>", b"<feedback/>", b"\x1f\x8bno"]
)
def test_other_content_is_rejected(body):
    assert not is_sitemap(body, URL)
    with pytest.raises(ValueError, match="sitemap"):
        read_hrefs(body)


def test_text_with_other_content_or_another_name_is_not_a_sitemap():
    assert not is_sitemap(b"http://a.edu/1\n" * 1000 + b"Kim 010-0000-0000\n", URL)
    assert not is_sitemap(b"http://a.edu/1\n", parse_url("http://a.edu/links.txt"))


@pytest.mark.parametrize(
    ("build_body", "cause", "count"),
    [
        (lambda: FIRST_ENTRY + b"<url><loc>http://a.edu/2", "not well-formed", 1),
        (lambda: FIRST_ENTRY + b"<a>" * 1000, "nested", 1),
        (lambda: gzip.compress(FIRST_ENTRY + b" " * MAX_BYTES, 1), "larger than 50 MiB", 1),
        (lambda: gzip.compress(b"http://a.edu/1\nhttp://a.edu/234567", 0)[:-10], "cut short", 1),
        (lambda: b"http://a.edu/1\n" * (MAX_ENTRIES + 1), "50,000 entries", MAX_ENTRIES),
        (lambda: b"<!DOCTYPE urlset [<!ENTITY a 'b'>]>" + FIRST_ENTRY + b"</urlset>", "entities", 0),
    ],
)
def test_error_is_raised_after_the_readable_entries(build_body, cause, count):
    entries = []
    with pytest.raises(ValueError, match=cause):
        entries.extend(read_sitemap(build_body(), URL))
    assert [entry.url.path for entry in entries] == ["/1"] * count


def generate_corrupt_sitemap(rng):
    body = (
        FIRST_ENTRY + b"<url><loc>/2?a&b</loc><lastmod>Wed, 04 Mar 2026 08:00 +0800</lastmod></url></urlset>"
    )
    body = bytearray(rng.choice([bytes, gzip.compress])(body))
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(body))
        body[start : start + rng.randint(0, 3)] = rng.choice([rng.randbytes(1), b"9" * 20, b"<", b" "])
    return bytes(body)


def test_corrupt_sitemap_yields_urls_or_raises_value_error():
    rng = random.Random(1)
    for _ in range(3000):
        body = generate_corrupt_sitemap(rng)
        is_sitemap(body, URL)
        with contextlib.suppress(ValueError):
            assert all(href.startswith("http") for href in read_hrefs(body))
