import json

import pytest

from campuscrawl.config import Config
from campuscrawl.reading import Reader

CHINESE = "姓名,身份证号\n张三,110101199003071233\n"
KOREAN = "성명,주민등록번호\n홍길동,900101-1234568\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CHINESE, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "gbk")),
        (KOREAN, "cp949"),
        (KOREAN + "김철수(金哲洙),洪吉童은 학생\n", "cp949"),
        ("name,city\nJosé,Zürich\n", "cp1252"),
    ],
)
@pytest.mark.parametrize("content_type", ["", "text/csv; charset=utf-8", "text/html; charset=ISO-8859-1"])
def test_table_is_identical_in_every_encoding(reader, text, encoding, content_type):
    document = reader.read(text.replace("\n", "\r\n").encode(encoding), None, content_type)
    assert (document.format, document.unread) == ("csv", [])
    assert document.parts == [(text.replace(",", "\t"), "", True, True)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("姓名,电话\n张三,13912340001", "gbk"),
        ("성명,전화\n홍길동,010-2345-0001", "cp949"),
        ("姓名,身分證字號\n許功蓋,A123456789", "big5"),
        ("氏名,電話\n山田,090-1234-0001", "cp932"),
        ("имя,паспорт\nИван,1", "cp1251"),
        ("name,city\nJosé,Zürich", "cp1252"),
    ],
)
def test_short_legacy_csv_is_read_without_configuration(reader, text, encoding):
    document = reader.read(text.encode(encoding), name="list.csv")
    assert (document.text, document.unread) == (text.replace(",", "\t"), [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("身分證字號 許功蓋", "big5"),
        ("паспорт", "cp1251"),
        ("手机", "gbk"),
        ("张三", "gb18030"),
        ("명단", "cp949"),
    ],
)
def test_configured_or_declared_encoding_decides_ambiguous_text(reader, tmp_path, text, encoding):
    body = f"{text}13912340001".encode(encoding)
    assert reader.read(body).text.endswith("13912340001")
    with Reader(Config(tmp_path, {"CAMPUS_LEGACY_ENCODING": encoding})) as configured:
        for document in (configured.read(body), reader.read(body, None, f"text/plain; charset={encoding}")):
            assert (document.text, document.unread) == (f"{text}13912340001", [])


def test_short_text_is_read_in_the_most_likely_encoding(reader):
    for text, encoding in [("姓名 电话", "gbk"), ("성명 전화", "cp949"), ("學號與護照號碼", "gbk")]:
        document = reader.read(text.encode(encoding))
        assert (document.text, document.unread) == (text, [])


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_utf_32_and_utf_16_without_a_bom_are_unread(reader, encoding):
    assert reader.read(CHINESE.encode(encoding), name="list.csv").unread == [("unsupported", "")]


def test_gbk_header_that_is_also_valid_cp949(reader):
    text = "序号 学号 订单号 办公电话 时间 金额"
    assert reader.read(text.encode("gbk")).text == text


def test_unicode_and_a_declared_charset_override_the_configured_encoding(tmp_path):
    with Reader(Config(tmp_path, {"CAMPUS_LEGACY_ENCODING": "gb18030"})) as reader:
        for encoding, content_type in [("utf-8", ""), ("utf-16", ""), ("cp949", "text/csv; charset=euc-kr")]:
            assert reader.read(KOREAN.encode(encoding), None, content_type).text == KOREAN.replace(",", "\t")


@pytest.mark.parametrize(
    ("text", "grid"),
    [
        ("Title\n\na;b\n1,5;2\n3;4", "Title\n\na\tb\n1,5\t2\n3\t4"),
        ('a,b\n"x,\ny","\t1"\n\n,z', "a\tb\nx, y\t 1\n\n\tz"),
        ('a,b\n"stray,1\nc,2', 'a\tb\n"stray\t1\nc\t2'),
        ("a\tb\n1,2\t3", "a\tb\n1,2\t3"),
        ("only\none column", "only\none column"),
    ],
)
def test_csv(reader, text, grid):
    assert reader.read(text.encode(), name="list.CSV").parts == [(grid, "", True, True)]


@pytest.mark.parametrize("text", ["Dear all, hello\nThanks, and bye", "a = 1;\nb = 2;\nc = 3;"])
def test_prose_and_code_are_not_parsed_as_tables(reader, text):
    assert reader.read(text.encode()).parts == [(text, "", True, False)]


def test_json_escapes_and_xml_entities_are_decoded(reader):
    assert reader.read(json.dumps({"护照": "x\nE1"}).encode()).text == '{"护照": "x\nE1"}'
    assert reader.read(b'<?xml version="1.0"?><r>&#25252;&#29031;</r>').text.endswith("<r>护照</r>")


@pytest.mark.parametrize(
    ("body", "content_type", "format"),
    [
        (b"<!DOCTYPE html><p>x", "application/pdf", "html"),
        (b"<?xml version='1.0'?>\n<!-- c --><html xmlns='x'><p>x</p></html>", "text/xml", "html"),
        (b"Warning: in line 1<br>\n<a href=x>x</a>", "text/html", "html"),
        (b"<marquee>x</marquee>", "text/html", "html"),
        (b"", "text/html", "html"),
        (b'<?xml version="1.0"?><rss><title>x</title></rss>', "text/html", "xml"),
        (b'{"a": "<p>x</p>"}', "text/html", "json"),
        (b'document.write("<p>x</p>")', "text/javascript", "text"),
        (b"BMW and ID3 tags", "", "text"),
    ],
)
def test_light_formats(reader, body, content_type, format):
    assert reader.is_light(body, content_type)
    assert reader.read(body, None, content_type).format == format
