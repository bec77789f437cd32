import base64
import ctypes

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from olefile import OleFileIO

from campuscrawl.reading.document import UnreadPart
from tests.support import files

ID = "110101199003071233"
ROWS = [["姓名", "备注", "身份证号"], ["张三", "", ID]]
TABLE = f"姓名\t备注\t身份证号\n张三\t\t{ID}"
TEXT_BUILDERS = {
    "docx": files.build_docx,
    "odt": files.build_odt,
    "rtf": files.build_rtf,
    "hwp": files.build_hwp,
    "hwpx": files.build_hwpx,
}


def find_locations(document, text):
    return [(part.location, part.visible) for part in document.parts if text in part.text]


def read_stream(body, name):
    with OleFileIO(body) as file:
        return file.openstream(name).read()


@pytest.mark.parametrize("format", TEXT_BUILDERS)
def test_paragraphs_and_tables(reader, format):
    document = reader.read(TEXT_BUILDERS[format]("公示 <&>\n공고", ROWS), None, "text/html", "wrong.pdf")
    assert (document.format, document.unread) == (format, [])
    assert document.text.replace("\n\n", "\n") == f"公示 <&>\n공고\n{TABLE}"


@pytest.mark.parametrize("format", ["doc", "docx", "odt", "rtf"])
def test_saved_text_document(reader, saved_files, format):
    document = reader.read(saved_files[f"notice.{format}"])
    assert (document.format, document.title, document.unread) == (format, "公示 공고", [])
    assert f"{TABLE}\n홍길동\t없음\t900101-1234568\nEnd" in document.text
    assert "电话 13912340001 end" in document.text
    assert "320102********4567" in document.text
    assert find_locations(document, "320102199003074567") == [("tracked changes", False)]
    assert ("comment", False) in find_locations(document, "批注 comment-mark")
    for marker in ("页眉 header-mark", "footer-mark", "footnote-mark", "box-mark"):
        assert marker in document.text


@pytest.mark.parametrize("format", ["xls", "xlsx", "ods"])
def test_saved_spreadsheet(reader, saved_files, format):
    document = reader.read(saved_files[f"roster.{format}"])
    first, hidden = (part for part in document.parts if part.grid)
    assert (document.format, document.unread, first.location) == (format, [], "sheet 名单")
    assert first.text.startswith(
        f"\n\t姓名\t身份证号\t手机\n\t张三\t{ID}\t13912340001\n\t李四\t110101199003071000"
    )
    assert hidden == ("홍길동\t900101-1234568", "sheet 원본 (hidden)", True, True)
    assert [
        (location.endswith("comment"), visible) for location, visible in find_locations(document, "批注")
    ] == [(True, False)]
    assert find_locations(document, "010-2345-0001")
    assert "页眉 header-mark" in document.text


@pytest.mark.parametrize("format", ["ppt", "pptx", "odp"])
def test_saved_presentation(reader, saved_files, format):
    document = reader.read(saved_files[f"talk.{format}"])
    assert (document.format, document.unread) == (format, [])
    assert find_locations(document, ID) == [("" if format == "odp" else "slide 2", True)]
    assert [visible for _, visible in find_locations(document, "notes-mark")] == [False]


def test_saved_pdf(reader, saved_files):
    document = reader.read(saved_files["notice.pdf"])
    assert (document.title, document.unread) == ("公示 공고", [])
    assert find_locations(document, f"张三\t\t{ID}\n홍길동") == [("page 1", True)]


@pytest.mark.parametrize(
    ("build", "number", "number_format", "text"),
    [
        (files.build_xlsx, int(ID), "General", ID),
        (files.build_xlsx, 1.10101199003071e17, "General", "110101199003071000"),
        (files.build_xls, int(ID), "General", "110101199003071000"),
        (files.build_xls, 4539148803436467, "0.00E+00", "4539148803436467"),
        (files.build_xls, 0.1 + 0.2, "General", "0.3"),
        (files.build_xlsx, 301013234567, r"000000\-0000000", "030101-3234567"),
        (files.build_xls, 301013234567, r"000000\-0000000", "030101-3234567"),
        (files.build_xls, 78051120, "000-00-0000", "078-05-1120"),
        (files.build_xlsx, 1234567890, "#,##0.00", "1234567890"),
    ],
)
def test_numbers_keep_their_digits(reader, build, number, number_format, text):
    assert reader.read(build([[], ["a", number]], number_format=number_format)).text == f"\na\t{text}"


def test_line_break_in_a_cell_preserves_columns(reader):
    assert (
        reader.read(files.build_xlsx([["a\nb\tc", *[None] * 26, int(ID)]])).text == "a b c" + "\t" * 27 + ID
    )


def test_pivot_cache_is_scanned(reader):
    cache = f'<pivotCacheDefinition><cacheField name="id"><s v="{ID}"/></cacheField></pivotCacheDefinition>'
    body = files.build_xlsx([["total"]], members={"xl/pivotCache/pivotCacheDefinition1.xml": cache})
    assert find_locations(reader.read(body), ID) == [("pivot cache", False)]


def test_malformed_sheet_is_scanned_up_to_the_error(reader):
    sheet = f'<worksheet><sheetData><row><c t="inlineStr"><is><t>{ID}</t></is></c><c></row>'
    document = reader.read(files.build_xlsx(members={"xl/worksheets/sheet1.xml": sheet}))
    assert UnreadPart("corrupt", "sheet Sheet1") in document.unread
    assert find_locations(document, ID) == [("stored values", False)]


def test_sheet_too_sparse_for_a_grid_is_scanned(reader):
    sparse_rows = (
        f'<row r="1"><c r="A1"><v>1</v></c></row><row r="999999"><c r="XFD999999"><v>{ID}</v></c></row>'
    )
    sheet = f"<worksheet><sheetData>{sparse_rows}</sheetData></worksheet>"
    document = reader.read(files.build_xlsx(members={"xl/worksheets/sheet1.xml": sheet}))
    assert document.unread == [UnreadPart("too_large", "sheet Sheet1")]
    assert find_locations(document, ID) == [("stored values", False)]


def test_hyperlink_target_is_scanned(reader):
    link = f'<Relationships><Relationship TargetMode="External" Target="?id={ID}"/></Relationships>'
    body = files.build_docx("x", members={"word/_rels/document.xml.rels": link})
    assert find_locations(reader.read(body), ID) == [("link", False)]


def test_word_joins_runs_and_keeps_nested_tables(reader):
    split = f"<w:p><w:r><w:t>{ID[:7]}</w:t></w:r><w:proofErr/><w:r><w:t>{ID[7:]}</w:t></w:r></w:p>"
    nested = f"<w:tbl><w:tr><w:tc>{files.build_word_xml('名单', ROWS)}</w:tc></w:tr></w:tbl>"
    assert reader.read(files.build_docx(xml=split + nested)).text == f"{ID}\n名单\n{TABLE}"


def test_merged_hwp_cells_preserve_column_alignment(reader):
    assert reader.read(files.build_hwp(rows=[ROWS[0], ["张三", None, ID]])).text == TABLE


def test_tracked_changes_in_hwpx(reader):
    marks = "<deleteBegin Id='1'/>1234568<deleteEnd/><insertBegin/>*******<insertEnd/>"
    document = reader.read(
        files.build_zip({"Contents/section0.xml": f"<sec><p><t>900101-{marks}</t></p></sec>"})
    )
    assert document.text == "900101-*******"
    assert find_locations(document, "900101-1234568") == [("tracked changes", False)]


def test_hwp_distribution_document_is_decrypted(reader):
    plain = files.build_hwp("900101-1234568")
    key, seed = bytes(range(16)), ctypes.c_uint32(0x1234ABC7)
    record = bytearray(seed.value.to_bytes(4, "little") + bytes(7) + key).ljust(256, b"\0")

    def generate_random():
        seed.value = seed.value * 214013 + 2531011
        return seed.value >> 16 & 0x7FFF

    remaining = mask = 0
    for index in range(256):
        if not remaining:
            mask, remaining = generate_random() & 0xFF, generate_random() % 16 + 1
        record[index] ^= mask if index >= 4 else 0
        remaining -= 1
    section = read_stream(plain, "BodyText/Section0") + bytes(16)
    view = bytes(4) + record + Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(section)
    body = files.build_compound_file(
        {"FileHeader": read_stream(files.build_hwp(flags=5), "FileHeader"), "ViewText": {"Section0": view}}
    )
    assert reader.read(body) == reader.read(plain)


def test_embedded_workbooks(reader, saved_files):
    in_docx = files.build_docx("x", members={"word/embeddings/Sheet1.xlsx": files.build_xlsx(ROWS)})
    assert find_locations(reader.read(in_docx), ID) == [("Sheet1.xlsx > sheet Sheet1", True)]
    word = {name: read_stream(saved_files["notice.doc"], name) for name in ("WordDocument", "1Table")}
    pool = {
        f"_{n}": {"Workbook": read_stream(files.build_xls([[f"object {n}"]]), "Workbook")} for n in range(2)
    }
    document = reader.read(files.build_compound_file({**word, "ObjectPool": pool}))
    for n in range(2):
        assert find_locations(document, f"object {n}") == [("embedded object > sheet Sheet1", True)]


def test_pdf_parts(reader):
    body = files.build_pdf(
        "first",
        "1101011990\n03071233\n900101-\n1234568",
        comment="批注",
        fields={"주민번호": "900101-1234568"},
        attachments={"名单.xlsx": files.build_xlsx(ROWS)},
    )
    document = reader.read(body)
    assert document.unread == []
    assert find_locations(document, "1101011990\n03071233\n900101-\n1234568") == [("page 2", True)]
    assert find_locations(document, "批注") == [("page 1 > comment", False)]
    assert find_locations(document, "주민번호: 900101-1234568") == [("page 1 > form field", True)]
    assert find_locations(document, TABLE) == [("名单.xlsx > sheet Sheet1", True)]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_html_table_saved_as_xls(reader, encoding):
    table = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in ROWS)
    document = reader.read(f"<table>{table}</table>".encode(encoding), None, "application/vnd.ms-excel")
    assert (document.format, document.text.strip()) == ("html", TABLE)


def test_spreadsheetml(reader, saved_files):
    assert find_locations(reader.read(saved_files["roster.xml"]), f"\n\t张三\t{ID}\t") == [
        ("sheet 名单", True)
    ]
    xml = f"""<?xml version="1.0" encoding="gb2312"?>
    <Workbook xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet ss:Name="R&D"><Table>
    <Row ss:Index="2"><Cell><Data>张三</Data></Cell>
    <Cell ss:Index="3"><Data ss:Type="Number">{ID}</Data></Cell>
    </Row></Table><WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions></Worksheet></Workbook>"""
    assert reader.read(xml.encode("gbk")).parts == [(f"\n张三\t\t{ID}", "sheet R&D (hidden)", True, True)]


def test_mht_saved_as_doc(reader):
    page = base64.encodebytes(f"<html><p>身份证号 {ID}</p></html>".encode("gbk")).decode()
    message = (
        'MIME-Version: 1.0\nContent-Type: multipart/related; boundary="b"\n\n--b\n'
        f"Content-Type: text/html; charset=gbk\nContent-Transfer-Encoding: base64\n\n{page}\n--b--\n"
    )
    document = reader.read(message.replace("\n", "\r\n").encode(), name="a.doc")
    assert (document.format, document.text.strip(), document.unread) == ("mht", f"身份证号 {ID}", [])


def test_rtf_in_code_pages(reader):
    body = (
        rb"{\rtf1\ansicpg936{\fonttbl{\f1\fcharset129 Batang;}}\'d0\'d5\'c3\'fb"
        rb"{\f1\'bc\'ba\'b8\'ed}\uc2\u-28211\'b2\'bf\uc0\u-10179\u-8704 {\*\unknown x}\{1\}}"
    )
    assert reader.read(body).text == "姓名성명\u91cd😀{1}"


@pytest.mark.parametrize(
    "build", [files.build_xlsx, files.build_xls, lambda rows: files.build_pdf(rows[1][2])]
)
def test_leading_bom_and_blank_lines_are_ignored(reader, build):
    document = reader.read(b"\xef\xbb\xbf\r\n\r\n" + build(ROWS))
    assert (ID in document.text, document.unread) == (True, [])
