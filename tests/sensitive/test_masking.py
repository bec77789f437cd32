import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from campuscrawl.reading.document import Document, ExtractedLink, Part
from campuscrawl.urls import parse_url

ID = "110101199003071233"


def test_a_value_is_masked_wherever_it_lacks_its_label(scanner):
    document = Document(
        "html",
        title="E48291736",
        description="see e 4829 1736",
        parts=[Part("xE48291736y"), Part("passport: E48291736", "E48291736.txt", visible=False)],
        links=[ExtractedLink(parse_url("http://a.cn/%4548291736.jpg"), "E48291736", nofollow=True)],
        canonical=parse_url("http://a.cn/?p=E48291736"),
    )
    scan = scanner.scan_document(document, "http://a.cn/E48291736")
    assert "4829" not in repr(scan)
    assert scan.text == "xE4*****36y"
    assert scan.links == [("http://a.cn/E4*****36.jpg", "E4*****36", True)]
    assert (scan.canonical, scan.url) == ("http://a.cn/?p=E4*****36", "http://a.cn/E4*****36")
    assert [(flag.kind, flag.location) for flag in scan.detections] == [("passport", "E4*****36.txt")]


def test_a_url_or_link_that_holds_a_value_is_a_finding(scanner):
    links = [ExtractedLink(parse_url("http://a.cn/?tel=13912045678"))]
    scan = scanner.scan_document(Document("html", links=links), f"http://a.cn/%E5%BC%A0{ID}.jpg")
    assert {flag.kind: flag.location for flag in scan.detections} == {"cn_id": "URL", "mobile": "link"}
    assert scan.url == "http://a.cn/%E5%BC%A011**************33.jpg"


def test_link_text_is_classified_by_its_column_header(scanner):
    links = [ExtractedLink(parse_url("http://a.cn/1"), "19301050012")]
    scan = scanner.scan_document(Document("html", parts=[Part("姓名\t学号\n张三\t19301050012")], links=links))
    assert not scan.detections
    assert scan.links == [("http://a.cn/1", "19301050012", False)]


def test_sample_excludes_adjacent_values(scan_text):
    for gap in range(45):
        scan = scan_text(f"13912045678{'字' * gap} {ID} {'字' * gap}4539 1488 0343 6467")
        samples = " ".join(flag.sample for flag in scan.detections)
        assert len(scan.detections) == 3
        assert not any(piece in samples for piece in ("678", "139", "1101", "453", "1488", "467"))


def test_a_password_that_is_a_word_is_masked_only_whole(scan_text):
    assert scan_text("mysql://u:root@db root uproot").text == "mysql://u:********@db ******** uproot"


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        (f"http://a.cn/q?id={ID}&x=1", "http://a.cn/q?id=11**************33&x=1"),
        ("http://a.cn/110101%2019900307%25201233", "http://a.cn/11**************33"),
        ("http://a.cn/?q=110101+19900307+1233", "http://a.cn/?q=11**************33"),
        ("http://a.cn/" + "%EF%BC%91" + "3912045678", "http://a.cn/13*******78"),
        ("http://a.cn/?%E6%8A%A4%E7%85%A7=E48291736", "http://a.cn/?%E6%8A%A4%E7%85%A7=E4*****36"),
        ("http://a.cn/login?password=Zx81kq&a=1", "http://a.cn/login?password=********&a=1"),
        ("http://a.cn/?q=4539148803436467&id=536-22-1847", "http://a.cn/?q=45************67&id=53*****47"),
        ("http://a.cn/?order=4539148803436467", "http://a.cn/?order=4539148803436467"),
        ("http://a.cn/upload/1704067200123.pdf", "http://a.cn/upload/1704067200123.pdf"),
    ],
)
def test_a_masked_url_is_still_a_url(scanner, url, masked):
    assert scanner.mask_url(url) == masked == parse_url(masked).href
    assert scanner.scan_document(Document("html", links=[ExtractedLink(parse_url(url), ID)])).links == [
        (masked, "11**************33", False)
    ]


@pytest.mark.parametrize(
    "query", ["110101900307123", "9001011234567", "536221847", "E48291736", "学号19301050012"]
)
def test_a_query_needs_no_label(scanner, query):
    assert sum(map(str.isdigit, scanner.mask_text(query))) <= 4


def test_log_counts_and_timestamps_are_not_masked(scanner):
    line = "2026-01-02 10:30:00 [stats] 'response_bytes': 536221847, from 192.168.100.200:8080"
    assert scanner.mask_text(line) == line


PIECES = [
    ID, "13912045678", "900101-1234567", "4539 1488 0343 6467",
    "E48291736", "护照", "手机", "SSN", "学号", "姓名",
    "://u:Zx81kq@h", "NL92", "password=", "host=",
    *"0139 -.\n\t\f*%&;\\Xx,+(\u200b\ud800\0１😀", "%31", "&#49;",
    "<b>", "</td>", r"\u0031", "1234", "010", "86",
]  # fmt: skip


@pytest.mark.parametrize("seed", range(4))
def test_masking_is_idempotent(scanner, scan_text, seed):
    rng = random.Random(seed)
    for _ in range(400):
        before, after = ("".join(rng.choices(PIECES, k=rng.randrange(12))) for _ in range(2))
        text = f"{before}，{ID}，{after}"
        masked = scanner.mask_text(text)
        assert scanner.mask_text(masked) == masked
        assert ID not in masked + repr(scan_text(text)) + scanner.mask_url(text), ascii(text)


def test_threads_share_a_scanner(scan_text):
    texts = [f"姓名\t手机\n张三\t{13912045000 + n}" for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scan_text, texts)) == list(map(scan_text, texts))


@pytest.mark.parametrize(
    "token",
    [
        "eff24e01023456714c",
        "16266301320f4476",
        "55eef2955a41e6c142d13940643615d5",
        "621348035463ae5a",
        "f127b406b8aeee89079a5f466d650408",
        "Zk3x9Qp13940643615w7Rt2",
    ],
)
def test_digits_inside_a_random_token_are_not_a_value(scanner, token):
    url = f"http://a.cn/?zk={token}"
    scan = scanner.scan_document(Document("html"), url)
    assert not scan.detections
    assert scan.url == scanner.mask_url(url) == scanner.mask_text(url) == url


@pytest.mark.parametrize(
    "name", ["tel13912045678", "ada13912045678", "s2021001zhang13912045678", f"55eef2955a41e6c{ID}"]
)
def test_value_with_an_attached_name_is_masked(scanner, name):
    assert "*******" in scanner.mask_url(f"http://a.cn/{name}.jpg")


def test_header_change_in_a_long_table_applies_to_later_rows(scan_text):
    students = "Name\tStudent ID\n" + "".join(f"Jo\t{21300000 + index}\n" for index in range(450))
    ssns = "Name\tSSN\n" + "".join(f"Jo\t{53671483 + index}\n" for index in range(450))
    expected = students + "Name\tSSN\n" + "Jo\t********\n" * 450 + students
    assert scan_text(students + ssns + students).text == expected
