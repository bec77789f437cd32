from datetime import UTC
from typing import get_args

import pytest
from selectolax.lexbor import LexborHTMLParser

from campuscrawl.findings import compute_coverage, list_unread
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.findings.report import build_report, render_report
from campuscrawl.lists.owners import OwnerRegistry, SiteOwner
from campuscrawl.reading.document import UnreadReason
from campuscrawl.store.protocol import WriteOperation
from campuscrawl.store.tables import EXPOSURES, SKIPPED
from tests.support.observations import URL, make_detection

SITE = "http://www.example.edu"
OWNERS = OwnerRegistry([SiteOwner("www.example.edu", "Web team", "web@example.edu")])


def write_skip(store, url, host, reason):
    store.write([WriteOperation("put", SKIPPED, {"id": url, "url": url, "host": host, "reason": reason})])


def test_unread_files_and_coverage(recorder, store):
    recorder.record_fetch()
    recorder.record_fetch(url=f"{SITE}/broken", status=500)
    recorder.record_fetch(url=f"{SITE}/a.zip", unread="encrypted", unread_location="list.xlsx")
    write_skip(store, f"{SITE}/big.pdf", "www.example.edu", "too_large")
    write_skip(store, "http://closed.example.edu/", "closed.example.edu", "too_deep")
    write_skip(store, "http://example.org/", "example.org", "out_of_scope")
    assert [(file["url"], file["reason"], file["location"]) for file in list_unread(store)] == [
        (f"{SITE}/a.zip", "encrypted", "list.xlsx"),
        (f"{SITE}/big.pdf", "too_large", ""),
    ]
    assert list(list_unread(store, host="closed.example.edu")) == []
    fields = ("host", "pages", "errors", "unread", "skipped")
    assert [{name: row[name] for name in fields} for row in compute_coverage(store, [], {})] == [
        {"host": "closed.example.edu", "pages": 0, "errors": 0, "unread": 0, "skipped": {"too_deep": 1}},
        {"host": "www.example.edu", "pages": 3, "errors": 1, "unread": 1, "skipped": {"too_large": 1}},
    ]


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", ["Chinese resident ID", "image only", "downloads 41", "Coverage"]),
        ("zh", ["居民身份证号码", "仅含图片", "被下载 41 次"]),
        ("ko", ["중국 신분증 번호", "이미지만 있음", "다운로드 41회"]),
    ],
)
def test_report_is_complete_and_escapes_crawled_text(recorder, store, language, words):
    markup = "<script>alert(1)</script>{0}"
    recorder.record_fetch(
        make_detection(sample=markup, location='"><img src=x>'), make_detection(kind="student_number")
    )
    recorder.record_fetch(url=f"{SITE}/scan.pdf", unread="image_only", referrer="javascript:alert(1)")
    exposure = {"downloads": 41, "addresses": 9, "outside_addresses": 2, "search_engines": ["Baidu"],
                "first": "2026-03-01T00:00:00Z", "last": "2026-03-09T00:00:00Z"}  # fmt: skip
    store.write(
        [WriteOperation("put", EXPOSURES, {"id": recorder.get_finding(kind="cn_id")["id"], **exposure})]
    )
    page = LexborHTMLParser(
        "".join(render_report(build_report(store, OWNERS, compute_coverage(store, [], {})), language, UTC))
    )
    for expected in [*words, markup, "Web team", "student_number", "Baidu", "2026-03-09"]:
        assert expected in page.body.text()
    assert page.css("script, link, [src]") == []
    assert {link.attributes["href"] for link in page.css("a")} == {URL, f"{SITE}/scan.pdf"}


def test_each_unread_reason_has_a_name():
    assert set(MessageCatalog("en").messages["unread"]) == set(get_args(UnreadReason))
