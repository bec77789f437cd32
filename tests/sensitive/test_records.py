"""The record around a value is as private as the value."""

from pathlib import Path

import pytest

from campuscrawl.config import Config
from campuscrawl.reading.document import Document, Part
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.sensitive.url_values import UrlValues, build_url_value_records

ID = "110101199003071233"
MASKED_ID = "11**************33"


@pytest.mark.parametrize(
    ("text", "expected_sample"),
    [
        (f"某甲 | {ID} | Qm7vLp20Zx", MASKED_ID),
        (f"姓名 | 身份证号 | 密码\n某甲 | {ID} | Qm7vLp20Zx", f"身份证号: {MASKED_ID}"),
        (f"某甲患肝炎，身份证号码：{ID}，住三号楼", f"身份证号码: {MASKED_ID}"),
        (f"姓名\t某甲\t手机\t无\n身份证号\t{ID}\t诊断\t肝炎", f"身份证号: {MASKED_ID}"),
        ("Name,SSN,Note\nJo Vance,536-71-4830,hepatitis treatment", "SSN: 53*****30"),
        ("Jo Vance,536-71-4830,hepatitis treatment", "53*****30"),
        ("Vance Social Security Number 536714830 hepatitis", "Social Security Number: 53*****30"),
        ("성명\t주민등록번호\t병명\n홍길동\t900307-1234568\t간염", "주민등록번호: 90*********68"),
        ("Vance, passport no. E48291736, visa refused", "passport no: E4*****36"),
        ('{"name": "Vance", "cardNumber": "4539148803436467"}', "card Number: 45************67"),
        ("某甲 联系电话 13912045678 欠费", "联系电话: 13*******78"),
        ("Vance IBAN DE44500105175407324931 arrears", "IBAN: DE******************31"),
        ("Server=db7;User Id=vance;Password=Zx81kq77;", "Password: ********"),
        ("mysql://vance:Zx81kq77@db7/payroll", "********"),
    ],
)
def test_sample_is_the_masked_value_with_its_label(scan_text, text, expected_sample):
    assert [flag.sample for flag in scan_text(text).detections] == [expected_sample]


@pytest.mark.parametrize(
    ("text", "expected_sample"),
    [
        ("the best casino in town\nmobile 13912045678", "the best casino in town"),
        (f"Vance owes a casino {'x' * 90} mobile 13912045678", "casino"),
        ("SSN 536-71-4830\nVance is addicted to casino games", "casino"),
    ],
)
def test_word_sample_has_no_context_in_a_record(text, expected_sample):
    scan = SensitiveDataScanner(Config(Path()), ["casino"]).scan_document(
        Document("text", parts=[Part(text)])
    )
    assert [flag.sample for flag in scan.detections if flag.kind == "word"] == [expected_sample]


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("身份证号", "110101199003071234"),
        ("身份证号", "11010119900307123"),
        ("身份证号", "11010119901307123X"),
        ("身份证号", "110101 19900307 1234"),
        ("주민등록번호", "900307-123456"),
        ("주민등록번호", "901307-1234568"),
        ("SSN", "536-71-483"),
        ("SSN", "936-71-4830"),
        ("Card number", "4539 1488 0343 6468"),
        ("银行卡号", "453914880343646"),
        ("Card number", "3782 822463 10006"),
        ("IBAN", "DE45 5001 0517 5407 3249 31"),
        ("IBAN", "NL02ABNA051716431"),
    ],
)
@pytest.mark.parametrize("layout", ["Name\t{}\nJo\t{}", "Name,{},Room\nJo,{},B", "{}: {}"])
def test_invalid_value_under_an_identifying_label_is_masked(scan_text, layout, header, value):
    scan = scan_text(layout.format(header, value))
    assert not scan.detections
    assert sum(map(str.isdigit, scan.text)) <= 4


@pytest.mark.parametrize(
    "text",
    [
        "姓名\t学号\n某甲\t110101199003071234",
        "Name\tPassport expiry\nJo\t2031-04-17",
        "Name\tMobile\nOffice\t0755-26036114",
    ],
)
def test_other_numbers_stay_unmasked(scan_text, text):
    assert scan_text(text).text == text


@pytest.mark.parametrize(
    ("url", "kind", "expected_url"),
    [
        ("http://a.kr/files/kim_210319-3472584.pdf", "kr_rrn", "http://a.kr/files/kim_21*********84.pdf"),
        ("http://a.edu/x/536-71-4830/a", "us_ssn", "http://a.edu/x/53*****30/a"),
        ("http://a.edu/students/536-71-4830", "us_ssn", "http://a.edu/students/53*****30"),
        ("vance_536-71-4830.pdf", "us_ssn", "vance_53*****30.pdf"),
        ("http://a.edu/orders/536-71-4830", None, "http://a.edu/orders/53*****30"),
        ("http://a.edu/x/2024-536-71-4830-7/a", None, "http://a.edu/x/2024-536-71-4830-7/a"),
    ],
)
def test_national_id_in_a_path(scanner, url, kind, expected_url):
    scan = scanner.scan_document(Document("html"), url)
    assert [flag.kind for flag in scan.detections] == ([kind] if kind else [])
    assert scan.url == scanner.mask_url(url) == expected_url


def test_title_repeats_an_unlabelled_parameter(scanner):
    scan = scanner.scan_document(
        Document("html", title="Results for 536221847"), "http://a.edu/?q=536-22-1847"
    )
    assert scan.title == "Results for 53*****47"


def test_known_url_value_is_masked_without_its_label(scanner):
    address = "http://a.cn/p/%4548291736/a?tel=13912045678"
    masked_url = scanner.scan_document(Document("html", parts=[Part("Passport E48291736")]), address).url
    records = list(build_url_value_records(address, masked_url, scanner.mask_url(address)))
    assert len(records) == 1
    assert "4829" not in repr(records)
    informed = SensitiveDataScanner(Config(Path()), url_values=UrlValues(records))
    assert informed.mask_url(address) == masked_url
    assert informed.mask_text("see /e48291736.jpg, /E48291737, /E482917360") == (
        "see /E4*****36.jpg, /E48291737, /E482917360"
    )
