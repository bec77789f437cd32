"""Kinds and severities that depend on a value's surroundings. Every value is made up."""

import hashlib
import json

import pytest

from campuscrawl.reading.document import Document, Part

CARD = "6222023060201729275"
HASH = "$1$Qw3rT9yU$i0pAs7dFg5hJk2LzXc8vBn"
ARTICLE = "Each line of this file describes one account.\n" * 5
SERIES = "20.93149 28.02351 4.643221 13.80816 15.37849 14.97755 66970.55 3916.104 0"
DUMP = "-- MySQL dump 10.13\nINSERT INTO `t` VALUES {};\n"


def build_fixture(password):
    digest = hashlib.md5(f"salt{password}".encode()).hexdigest()
    return json.dumps({"user": "root", "host": "db", "password": f"md5$salt${digest}"}, indent=1)


CASES = [
    (f"户名：王晓彤 开户行：工商银行 账号：{CARD}", {"bank_account": "high"}),
    (f"王晓彤，建设银行，{CARD}", {"bank_account": "high"}),
    (f"银行卡号：{CARD}", {"card": "high"}),
    (f"姓名\t开户行\t卡号\n王晓彤\t工行\t{CARD}", {"bank_account": "high", "card": "high"}),
    (f"户名：江城大学 开户行：工商银行 账号：{CARD}", {}),
    ("Payee\tSort code\tA/C No\nMaya Thornton\t20-41-17\t48291736", {"bank_account": "high"}),
    ("Maya's account number at Chase is 4829173650.", {"bank_account": "high"}),
    ("동아리 회비 납부: 하나 482-917365-01107 총무 김민준", {"bank_account": "high"}),
    ("Use your student account 202317482 to add your bank details.", {}),
    ("Driver: Maya Thornton\nLicense #: D4829173", {"driver_license": "high"}),
    ("name\tlicense_no\n김민준\t14-10-284222-97", {"driver_license": "high"}),
    ("机动车驾驶证\n姓名 王晓彤\n证号 110101199003071233", {"cn_id": "high", "driver_license": "high"}),
    ("성명\t의사 면허번호\n김민준\t4829173", {}),
    ("/* Driver license */function Dl(e,t){co(e,t,1073741823)}", {}),
    ("科研经费合计13611962061元", {}),
    (f"{SERIES} 136 3491 1364", {}),
    ("p 3722 5431 V\n176 5435 3549 4 v 176 5435 a 12 b 30 w", {}),
    ("C773EE7567E4C578AD0CC4539148803436467C61C0855D18A3D2D6089D24DD", {}),
    ("SHA-1 431a8dfef802a7dc62d29301ad4ead839beeb44d.\nP-card 4539 1488 0343 6467", {"card": "high"}),
    (">>> validate('110101199003071233')", {"cn_id": "medium"}),
    ("For example:\n$ generate ssn\n{'ssn': '536-90-4172'}", {"us_ssn": "medium"}),
    (f"root:{HASH}:13262:0:99999:7:::", {"secret": "high"}),
    (f"{ARTICLE}root:{HASH}:13262:0:99999:7:::", {"secret": "medium"}),
    (build_fixture("password"), {"secret": "medium"}),
    (build_fixture("Zx81kq!Tm"), {"secret": "high", "exposed_file": "high"}),
    ("Cleartext-Password := &session-state:Tmp-Integer-0", {}),
    ('var form = {url: "/login", password: "#password1"};', {}),
    ("mysqldump -u root -pZx81kq7Tm portal", {"secret": "high"}),
    ("db.campus.test:5432:portal:app:Zx81kq7Tm", {"secret": "high"}),
    ("CREATE USER 'app'@'%' IDENTIFIED BY 'Zx81kq!Tm';", {"secret": "high"}),
    ("[client]\nuser=backup\npassword=Zx81kq!Tm", {"secret": "high", "exposed_file": "high"}),
    (f"{'3fa9c' * 8} refs/heads/main\n", {"exposed_file": "high"}),
    (DUMP.format(",".join(f"('u{n}@campus.test')" for n in range(3))), {"exposed_file": "high"}),
    (
        DUMP.format(",".join(f"('Write to u{n}@campus.test now')" for n in range(3))),
        {"exposed_file": "medium"},
    ),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_kind_and_severity_depend_on_context(scan_text, text, expected):
    scan = scan_text(text)
    assert {detection.kind: detection.severity for detection in scan.detections} == expected
    assert "****" in scan.text or expected.keys() <= {"exposed_file"}


@pytest.mark.parametrize("number", ["139.12045678", "110101.199003071233"])
def test_number_with_one_period_is_masked_but_not_reported(scanner, scan_text, number):
    scan = scan_text(f"Maya {number}")
    assert not scan.detections
    for masked in (
        scan.text,
        scanner.mask_text(f"Maya {number}"),
        scanner.mask_url(f"http://a.test/?q={number}"),
    ):
        assert number[-6:] not in masked


@pytest.mark.parametrize(("path", "severity"), [("test/.env", "high"), ("tests/app/fixtures/.env", "medium")])
def test_credentials_of_a_test_suite_are_medium(scanner, path, severity):
    document = Document("text", parts=[Part("DB_HOST=db\nDB_PASSWORD=Zx81kq!Tm")])
    scan = scanner.scan_document(document, f"http://a.test/{path}")
    assert [detection.severity for detection in scan.detections] == [severity, severity]
