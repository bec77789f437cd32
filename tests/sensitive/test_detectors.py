"""Every value here is made up."""

import pytest

from campuscrawl.reading.document import Document, Part

ID = "110101199003071233"
# Joined here, so that secret scanners do not report them as real credentials.
AWS = "AKIA" + "Q3ZT7LMN2PXR5VWB"
GITHUB = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
KEY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\nVJTUt9Us8cKjMzEfYyjiWA4R4\nAb=="

LEAKS = [
    ("bank_account", "开户行：工商银行大学城支行 账号：0200731946028051427", "0200731946028051427"),
    ("bank_account", "입금 계좌 : 신한 3333410728514 유은비", "3333410728514"),
    *(
        ("cn_id", text, ID)
        for text in [
            f"张三{ID}同学", f"ID{ID}", f"1.{ID}",
            "１１０１０１１９９００３０７１２３３", "110101 19900307 1233",
            "110101-1990-03-07-1233", "1101\u200b0119900307\u00ad1233", "110101199003\n071233", " ".join(ID),
            "\t".join(ID), f"7 2021001 {ID} 88", "&#49;10101199003071233", "%31%310101199003071233",
            rf"\n{ID}\u5f20", '<span class="a">110101</span><b>19900307</b>1233', f"占30%{ID}", f"**{ID}**",
            f"LIKE '%{ID}%'", f"张三{ID}85", f"12{ID}", f"张三{ID}85\n2李四",
        ]
    ),
    ("cn_id", "11010119900307002x", "11010119900307002X"),
    ("cn_id", "张三11010119900307002X85", "11010119900307002X"),
    ("cn_id", "11010119900307002\nX\n", "11010119900307002X"),
    ("cn_id", "身 份 证 号：110101900307123", "110101900307123"),
    ("cn_id", '{"idCard": "110101900307123"}', "110101900307123"),
    ("cn_id", "张三\t110101199003071000", "110101199003071000"),
    ("cn_id", "1.10101199003071E+17", "110101199003071"),
    ("cn_id", "3.2058319980303405e+17", "32058319980303405"),
    ("cn_id", "3.2058319980303e+17", "32058319980303"),
    ("us_ssn", "SSN: 536-904172", "536904172"),
    ("us_ssn", "SSN 53690-4172", "536904172"),
    ("us_ssn", "Ada Marsh 536-90-4172", "536904172"),
    ("kr_rrn", "회사명\t성명\t주민등록번호\n한빛\t홍길동\t900101-1234568", "9001011234568"),
    ("kr_rrn", "성명,등록번호\n홍길동,900101-1234568", "9001011234568"),
    ("mobile", "HP: 0412 849 317", "0412849317"),
    *(
        ("bank_account", text.format("110-482-917365"), "110482917365")
        for text in [
            "계좌번호: {}", "환불 계좌: 신한은행 {} (예금주 김민준)", "김민준 농협 {}",
            "성명\t소속\t은행\t계좌번호\n김민준\t한빛대학교\t신한\t{}",
        ]
    ),
    *(
        ("bank_account", text.format("4829173650"), "4829173650")
        for text in [
            "Bank account: {}", "Routing number 021000021, account number {}", "Checking acct # {}",
            "Name\tRouting\tAccount No.\nAda Marsh\t021000021\t{}", '"bank_account": "{}"',
        ]
    ),
    ("bank_account", "姓名\t开户行\t账号\n王晓彤\t工行\t0200004829173650118", "0200004829173650118"),
    ("bank_account", "王晓彤，银行账号：1020 0048 2917 3650 118", "1020004829173650118"),
    ("driver_license", "운전면허번호: 11-19-482917-36", "111948291736"),
    ("driver_license", "면허 정보 서울 19-482917-36", "1948291736"),
    ("driver_license", "驾驶证档案编号：320148291736", "320148291736"),
    ("driver_license", "Driver's License No.: D4829173", "D4829173"),
    ("driver_license", "Driver’s license (Florida) S482-917-36-501-0", "S482917365010"),
    ("driver_license", "Approved drivers\nName\tLicense No.\nAda\tD4829173", "D4829173"),
    ("bank_account", "姓名\t学院\t银行账号\n邝伟\t机械学院\t1020004829173650", "1020004829173650"),
    ("driver_license", "DL# TX 48291736", "48291736"),
    ("driver_license", "Name\tDriver License\nAda\t482 917 365", "482917365"),
    ("kr_rrn", "홍길동900101-1234567입니다", "9001011234567"),
    ("kr_rrn", "홍길동 9001011234568", "9001011234568"),
    ("kr_rrn", "주민등록번호는 2103054839201", "2103054839201"),
    ("kr_rrn", "900101-\n5234567", "9001015234567"),
    ("kr_rrn", "홍길동 900101-123\n4568 85", "9001011234568"),
    ("kr_rrn", "ID: 900101-1234568", "9001011234568"),
    ("us_ssn", "社保536-22-1847号", "536221847"),
    *(
        ("us_ssn", text.format("536-22-1847"), "536221847")
        for text in ["ID: {}", "Tax ID: {}", "Name\tID\nAda\t{}"]
    ),
    ("us_ssn", "Name\tSSN\nAda\t536,221,847", "536221847"),
    ("us_ssn", "SSN of the applicant: 536221847", "536221847"),
    ("card", "Name\tCard\nAda\t6,222,023,060,201,729,275", "6222023060201729275"),
    ("mobile", "Ada, (617) 646-3860 (cell)", "6176463860"),
    ("passport", "护照编号：E48291736", "E48291736"),
    ("passport", "Passport/ID No: E48291736", "E48291736"),
    ("us_ssn", "SSN\n536221847", "536221847"),
    ("card", "卡4539148803436467。", "4539148803436467"),
    ("card", "4539 1488 0343 6467 12/27", "4539148803436467"),
    ("card", "4539-1488-0343-6467 2028", "4539148803436467"),
    ("card", "Diners card 36148900647913", "36148900647913"),
    ("bank_account", "账号\n622202306020172927\n5", "6222023060201729275"),
    ("iban", "账户NL92 INGB 7485 7633 59 within", "NL92INGB7485763359"),
    ("mobile", "请打13912045678或", "13912045678"),
    ("mobile", "姓名\t手机\n张三\t13,912,045,678", "13912045678"),
    ("mobile", "+86 139 1204 5678", "13912045678"),
    ("mobile", "(+86)13912045678", "13912045678"),
    ("mobile", "62751234 13912045678 2021", "13912045678"),
    ("mobile", "13912045678@163.com", "13912045678"),
    ("mobile", "+82-10-2345-6789", "01023456789"),
    ("mobile", "문의 010-6345-6789", "01063456789"),
    *(
        ("mobile", text.format("010-2345-6789"), "01023456789")
        for text in ["({}/hong@example.kr)", "hong@example.kr/{}", "T.02-880-5114 M.{}", "Tel/Fax {}"]
    ),
    ("mobile", "성명\t연락처\n홍길동\t1023456789", "01023456789"),
    ("mobile", "Name Mobile Card Number\nAda (617) 646-3860 -", "6176463860"),
    ("mobile", "学号\t19301050012\t13912045678", "13912045678"),
    ("mobile", "电话/传真：13912045678", "13912045678"),
    ("mobile", "手机/QQ：13912045678", "13912045678"),
    ("mobile", "Cell phone: +44 7911 204567", "447911204567"),
    ("mobile", "Mobile: (617) 646-3860\n2024 news", "6176463860"),
    ("passport", "護照號碼：Ｅ４８２９１７３６", "E48291736"),
    ("passport", "여권번호 M482A9173", "M482A9173"),
    ("passport", "证件类型\t证件号码\n护照\tE48291736", "E48291736"),
    ("secret", f"密钥{AWS}。", AWS),
    ("secret", f"token: {GITHUB}", GITHUB),
    ("secret", "mysql://root:p%40ss/W0rd@db/x", "p@ss/W0rd"),
    ("secret", "Server=a;Uid=b;Pwd=Zx81kq;", "Zx81kq"),
    *(
        ("secret", text.format("Zx81kq"), "Zx81kq")
        for text in [
            "jdbc:oracle:thin:sa/{}@db:1521:x", "url: jdbc:mysql://db/x\npassword: {}",
            "DB_HOST=db\nDB_PASSWORD={}", '"url": "jdbc:h2:x", "password": "{}"',
            '<a value="jdbc:h2:x"/><a name="password" value="{}"/>',
        ]
    ),
    ("secret", f"-----BEGIN PRIVATE KEY-----\n{KEY}\n-----END PRIVATE KEY-----", KEY.replace("\n", "")),
]  # fmt: skip

QUIET = [
    "and the next cell 335.4041602.",
    "규정 번호 512-38-4471",
    "성명 (  )\n운전면허번호 (  -  )\n서식 번호 41-38-2957",
    '{"likelihood": [-187.40318526, 139.28461075]}',
    "M 187 450 C 195.76142 450 198 452.23858 198 455",
    "110101199003071234", "990101199003071233", "110101900307123", "110101********1233", f"0.{ID}",
    "11010519491231002X", "电话：010-62751234", "北京 010-6275-1234",
    "手机：0571-87951234", "Mobile: 02-880-5114",
    "学号：19301050012", "学号19301050012、19301050013", "/info/13912045678.htm", "a13912045678f",
    "订单号 4539148803436467", "4111 1111 1111 1111", "card 378282246310005", "36148900647913",
    "SSN 123-45-6789", "536221847", "Part no. 536-22-1847",
    "666-22-1847", "1704067200123", "ISBN 9787040396638",
    "doi:10.1016/j.cell.8569603739", "10.1234/13912045678", "3.13912045678", "13912045678.25",
    "010-1234-5678", "Mobile: 2024-01-02 10:30", "The mobile site served 812345678 requests",
    "DE89 3704 0044 0532 0130 00", "NL93INGB7485763359", "E48291736", "Bring a passport. Booking E48291736",
    "AKIAIOSFODNN7EXAMPLE", "postgres://user:password@host/db", "mysql://u:${PW}@h", "http://a.cn:8080/u@b",
    "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----", "password = input()", "900101-1******",
    "①3912045678", "合计13,912,045,678元", "9,001,011,234,568원", "139\t1204\t5678",
    f"订单号 {ID}85", f"0.12{ID}", f"f3{ID}85ab", "11010119900307123485", "手机/QQ：839120456",
    "Student ID: 900101-1234568", "Wi-Fi password: campus2024", "jdbc:h2:x\npassword: required",
    "jdbc:oracle:thin:scott/tiger@db", "姓名\t电话\n张三\t1062751234",
    "学号\t19301050012\t19301050013\t19301050014", "Student ID: 536-22-1847", "Total 536,221,847",
    "4539 1488 0343 6467 2021 2022 2023 2024", "运单13912045678", "입금계좌 01023456789",
    "법인명,등록번호\n한빛,110111-2345672", "업체명\t대표자\t등록번호\n한빛\t김민준\t110111-2345672",
    "(주)한빛 110111-2345672", "Toner for HP 104472193", "that cell is 0.2718364907", "mobile: 0.2718364907",
    "the cell is 2718364907", "Service Bulletin 512-38-4471", "Specification 512-38-4471",
    "Valve no. 512-38-4471", "536-904172", "Student account number 4829173650", "6.0221407612345678e+17",
    "These are Mobile\nbytes 4829173650", "\tthe value is sent to a mobile\n\t4829173650",
    "name, mobile, and the rest\nAda, 4829173650, 7",
    "户名：江城大学\n开户行：工商银行\n账号：0200004829173650118",
    "등록금 납부 계좌: 신한은행 110-482-917365",
    "국민은행 110-482-917365 (예금주: 한빛대학교)",
    "Account name: Lakeside University\nBank account: 4829173650", "Bank account: 123456789",
    "Bank routing number: 021000021", "driver version 4829173", "Driver's license: A1234567",
    "Bring a driver's license by 2024-03-01", "Driver's license office: 617-646-3860",
]  # fmt: skip


def get_hashes_by_kind(scan):
    return {flag.kind: set(flag.hashes) for flag in scan.detections}


@pytest.mark.parametrize(("kind", "text", "value"), LEAKS)
def test_leak_is_detected_and_masked(scanner, scan_text, kind, text, value):
    scan = scan_text(text)
    hashes_by_kind = get_hashes_by_kind(scan)
    if kind == "secret":
        hashes_by_kind.pop("exposed_file", None)
    assert hashes_by_kind == {kind: {scanner.hash_value(value)}}
    assert "****" in scan.text
    kept = "".join(filter(str.isalnum, scan.text + "|" + scan.detections[0].sample))
    assert value[2:8] not in kept
    assert value[-6:] not in kept
    assert scan_text(scan.text)[2:4] == (scan.text, [])


@pytest.mark.parametrize("text", QUIET)
def test_similar_number_is_not_detected(scan_text, text):
    assert scan_text(text)[2:4] == (text, [])


@pytest.mark.parametrize("text", ["{0}{1}", "{1}{0}", "张三-{0}-{1}", "张三-{1}-{0}"])
def test_adjacent_values_are_each_detected(scanner, scan_text, text):
    scan = scan_text(text.format(ID, "13912045678"))
    assert get_hashes_by_kind(scan) == {
        "cn_id": {scanner.hash_value(ID)},
        "mobile": {scanner.hash_value("13912045678")},
    }


def test_cards_in_a_row_are_each_found(scan_text):
    (flag,) = scan_text("4539 1488 0343 6467 4532 8896 9291 3077").detections
    assert (flag.kind, len(flag.hashes)) == ("card", 2)


def test_id_with_valid_luhn_checksum_is_not_a_card(scan_text):
    assert list(get_hashes_by_kind(scan_text("620102199003070069"))) == ["cn_id"]


@pytest.mark.parametrize("separator", ["\t", " ", "   ", ",", " | "])
def test_header_labels_its_column(scanner, scan_text, separator):
    rows = [
        ["Name", "Student ID", "SSN", "Badge", "Mobile Phone"],
        ["Ada Marsh", "19301050012", "536221847", "822791620", "(617) 646-3860"],
        ["Ben", "19301050013", "536221848", "822791621", "(617) 646-3861"],
    ]
    assert get_hashes_by_kind(scan_text("\n".join(map(separator.join, rows)))) == {
        "us_ssn": {scanner.hash_value("536221847"), scanner.hash_value("536221848")},
        "mobile": {scanner.hash_value("6176463860"), scanner.hash_value("6176463861")},
    }


def test_row_header_labels_its_row(scan_text):
    table = "姓名\t张三\t李四\n护照号\tE48291736\tE48291737"
    assert [(flag.kind, len(flag.hashes)) for flag in scan_text(table).detections] == [("passport", 2)]


def test_a_header_of_two_tiers_and_a_row_without_numbers(scan_text):
    table = "护照号\t联系方式\t\n\t手机\t学号\nE48291736\t\t19301050012\n无\t无手机\t无\nE48291737\t\t"
    assert [(flag.kind, len(flag.hashes)) for flag in scan_text(table).detections] == [("passport", 2)]


@pytest.mark.parametrize(("second", "count"), [("page 2", 2), ("sheet B", 1)])
def test_header_applies_to_next_page_but_not_next_sheet(scanner, second, count):
    parts = [Part("姓名 护照号\n张三 E48291736", "page 1"), Part("李四 E48291737", second)]
    assert len(scanner.scan_document(Document("pdf", parts=parts)).detections[0].hashes) == count


def test_luhn_valid_serial_in_a_column_is_not_a_card(scan_text):
    assert not scan_text("\n".join(f"box\t45391488034364{n}" for n in range(60, 70))).detections


@pytest.mark.parametrize(
    ("count", "line", "severity"),
    [(1, "联系 {}", "low"), (3, "联系 {}", "medium"), (3, "张三\t{}", "high"), (5, "{}", "high")],
)
def test_mobile_severity_increases_with_count(scan_text, count, line, severity):
    (flag,) = scan_text("\n".join(line.format(13912045670 + n) for n in range(count))).detections
    assert (flag.severity, len(flag.hashes)) == (severity, count)


def test_grid_location_is_a_cell_reference(scan_text):
    scan = scan_text("\u200b\n\n" + "\t" * 27 + ID, location="sheet A", grid=True)
    assert scan.detections[0].location == "sheet A, cell AB3"


def test_chinese_license_number_is_also_an_id(scan_text):
    assert set(get_hashes_by_kind(scan_text(f"驾驶证号：{ID}"))) == {"cn_id", "driver_license"}


def test_ids_written_as_floats_are_each_counted(scan_text):
    rows = (f"张三\t{float(320583199803024011 + n * 10_037)}" for n in range(25))
    (detection,) = scan_text("\n".join(rows)).detections
    assert (detection.kind, len(detection.hashes)) == ("cn_id", 25)
