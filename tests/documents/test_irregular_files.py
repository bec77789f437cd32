"""Files that applications open although they deviate from their format's usual layout."""

import base64
import gzip
import io
import struct
import zipfile
from pathlib import Path

import pytest
from msoffcrypto.format.ooxml import OOXMLFile

from campuscrawl.reading.document import UnreadPart
from tests.support import files

SAMPLE_DIRECTORY = Path(__file__).with_name("samples")
ROWS = [["护照号码", "学院"], ["EK4729183", "外国语学院"]]
GRID = "护照号码\t学院\nEK4729183\t外国语学院"
NOTICE = b"<br />\n<b>Notice</b>: Undefined index: lang<br />\n"
UNKNOWN_ENCODING = UnreadPart("unsupported", "text in an unknown encoding")


def rename_parts(body, *replacements):
    """Apply each (old, new) pair in `replacements` to the names and the content of the zip `body`."""
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        members = [(name.encode(), archive.read(name)) for name in archive.namelist()]
    for old, new in replacements:
        members = [(name.replace(old, new), content.replace(old, new)) for name, content in members]
    return files.build_zip({name.decode(): content for name, content in members})


@pytest.mark.parametrize(
    "prefix", [NOTICE, b"<html></html>", b"<!DOCTYPE html>" + NOTICE * 200, b"\0\0\r\n"], ids=len
)
def test_file_is_read_after_leading_bytes(reader, prefix):
    bodies = {
        "pdf": files.build_pdf("EK4729183"),
        "xlsx": files.build_xlsx([["EK4729183"]]),
        "xls": files.build_xls([["EK4729183"]]),
        "hwp": files.build_hwp("EK4729183"),
        "rtf": files.build_rtf("EK4729183"),
        "gzip": gzip.compress(b"EK4729183"),
    }
    for format, body in bodies.items():
        document = reader.read(prefix + body, None, "text/html")
        assert (document.format, document.text, document.unread) == (format, "EK4729183", [])


def test_leading_bytes_are_scanned_or_reported(reader):
    body = files.build_docx("text")
    assert (NOTICE.decode(), "leading bytes", False, False) in reader.read(NOTICE + body).parts
    document = reader.read(bytes(range(32)) + body)
    assert (document.text, document.unread) == ("text", [UnreadPart("unsupported", "leading bytes")])


@pytest.mark.parametrize(
    "quotation",
    [
        b"<pre>\n%PDF-1.4\n1 0 obj\n&lt;&lt;&gt;&gt;\nendobj\n%%EOF</pre>",
        b"<pre>{\\rtf1 x}</pre>",
        b"GIF89a or PK\0",
    ],
)
def test_page_that_quotes_a_signature_is_a_page(reader, quotation):
    assert reader.read(b"<html><p>File formats</p>" + quotation).format == "html"


@pytest.mark.parametrize(
    "headers",
    [
        b"From: a@uni.test\nSubject: list\n",
        b"Received: from a\n\tby b\n" * 400,
        b"From a@uni.test Fri Jan  8 10:00:00 2027\nSubject: list\n",
        b"",
    ],
    ids=len,
)
def test_mail_without_mime_version_is_decoded(reader, headers):
    body = headers + b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode("护照 EK4729183".encode())
    assert reader.read(body).text == "护照 EK4729183"


def test_each_message_of_a_mailbox_is_decoded(reader):
    template = b"From a@uni.test Fri Jan  8 10:00:00 2027\nContent-Transfer-Encoding: base64\n\n%s\n\n"
    document = reader.read(template % base64.b64encode(b"first") + template % base64.b64encode(b"second"))
    assert [part[:2] for part in document.parts if part.visible] == [
        ("first", "message 1"),
        ("second", "message 2"),
    ]


@pytest.mark.parametrize("field_offset", [4, 10, 14, 22, 30], ids=["version", "time", "crc", "size", "name"])
def test_local_zip_headers_may_disagree_with_the_directory(reader, field_offset):
    for original in (files.build_xlsx(ROWS), files.build_ods(ROWS), files.build_docx(rows=ROWS)):
        body = bytearray(original)
        for info in zipfile.ZipFile(io.BytesIO(original)).infolist():
            body[info.header_offset + field_offset] ^= 1
        document = reader.read(bytes(body))
        assert (document.text, document.unread) == (GRID, [])


def test_package_parts_are_found_through_relationships(reader, saved_files):
    for name, replacements in [
        ("roster.xlsx", [(b"workbook.xml", b"workbook2.xml")]),
        ("roster.xlsx", [(b"sharedStrings.xml", b"strings.xml"), (b"styles.xml", b"styles2.xml")]),
        ("roster.xlsx", [(b"xl/", b"book/")]),
        ("notice.docx", [(b"document.xml", b"main.xml")]),
        ("talk.pptx", [(b"presentation.xml", b"main.xml")]),
    ]:
        expected = reader.read(saved_files[name])
        document = reader.read(rename_parts(saved_files[name], *replacements))
        assert (document.format, document.text, document.unread) == (expected.format, expected.text, [])


def test_package_with_backslashes_in_part_names(reader):
    with zipfile.ZipFile(io.BytesIO(files.build_xlsx(ROWS))) as archive:
        body = files.build_zip({name.replace("/", "\\"): archive.read(name) for name in archive.namelist()})
    document = reader.read(body)
    assert (document.format, document.text, document.unread) == ("xlsx", GRID, [])


def test_only_the_default_password_is_tried(reader, saved_files):
    document = reader.read((SAMPLE_DIRECTORY / "default-password.xlsx").read_bytes())
    assert (document.format, document.text, document.unread) == ("xlsx", "身份证号\n320583199803024019", [])
    document = reader.read((SAMPLE_DIRECTORY / "default-password.xls").read_bytes())
    assert (document.format, document.parts[0].text, document.unread) == ("xls", "Roster\nMail\nSheet", [])
    encrypted = io.BytesIO()
    OOXMLFile(io.BytesIO(saved_files["roster.xlsx"])).encrypt("sample", encrypted)
    assert reader.read(encrypted.getvalue()).unread == [UnreadPart("encrypted")]


def test_deflate64_is_decompressed_and_checked(reader):
    body = (SAMPLE_DIRECTORY / "deflate64.zip").read_bytes()
    document = reader.read(body)
    assert (document.text, document.unread) == ("ID 320583199803024019", [])
    for field_offset in (16, 24):  # The checksum and the size.
        corrupt = bytearray(body)
        corrupt[body.index(b"PK\x01\x02") + field_offset] ^= 1
        assert reader.read(bytes(corrupt)).unread == [UnreadPart("corrupt", "list.txt")]


def test_ruby_base_text_stays_in_its_line(reader):
    def pack_ruby(*texts):
        return b"tudt" + b"".join(struct.pack("<H", len(text)) + text.encode("utf-16-le") for text in texts)

    anchor = "\x17" + b"tudt".decode("utf-16-le") + "\0\0\0\0\x17"
    controls = [pack_ruby("旅券", "여권"), pack_ruby("1234", "주석")]
    ruby = "<dutmal><mainText>{}</mainText><subText>{}</subText></dutmal>".format
    section = f"<sec><p>{ruby('旅券', '여권')}<t> M</t>{ruby('1234', '주석')}<t>5678</t></p></sec>"
    for body in (
        files.build_hwp(f"{anchor} M{anchor}5678", controls=controls),
        files.build_zip({"Contents/section0.xml": section}),
    ):
        assert [part[:3] for part in reader.read(body).parts] == [
            ("旅券 M12345678", "", True),
            ("여권\n주석", "ruby text", False),
        ]


def test_misdecoded_text_is_scanned_and_unread(reader):
    text = "姓名,护照号码\n张三,EK4729183\n" * 5
    for body in (
        b"\xef\xbb\xbf" + text.encode("gbk"),
        b'<?xml version="1.0" encoding="utf-8"?><a>' + text.encode("gbk"),
        b'<?xml version="1.0" encoding="utf-8"?><wordDocument><t>%s</t></wordDocument>' % text.encode("gbk"),
        text.encode() + b"\xff" + text.encode(),
    ):
        document = reader.read(body)
        assert "EK4729183" in document.text
        assert document.unread == [UNKNOWN_ENCODING]
    assert reader.read(b"\xef\xbb\xbf" + text.encode() + b"\xe5\xa7").unread == []


def test_mail_header_in_an_undeclared_encoding_is_unread(reader):
    document = reader.read("From: a@uni.test\nSubject: 护照号码 EK4729183\n\nBody".encode("gbk"))
    assert document.unread == [UnreadPart("unsupported", "headers > text in an unknown encoding")]
