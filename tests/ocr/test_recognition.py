"""Recognition of tables, and the pictures of each file format."""

import io
import struct
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageChops, ImageDraw

from campuscrawl.config import Config
from campuscrawl.reading import Reader
from campuscrawl.reading.document import UnreadPart
from campuscrawl.reading.ocr.cache import TextCache
from campuscrawl.reading.ocr.embedded import iter_office_pictures, join_drawing_records
from campuscrawl.reading.ocr.korean import correct_labels, is_tesseract_installed
from campuscrawl.reading.ocr.layout import TextCell, format_cells
from campuscrawl.reading.ocr.models import correct_cn_id
from campuscrawl.reading.ocr.screening import may_contain_text
from tests.ocr.pictures import CJK_FONT, SSN_ROWS, draw_photograph, draw_table, encode_image, format_rows
from tests.support import files

TABLE = draw_table(SSN_ROWS)
PNG = encode_image(TABLE)
CN_ID = "320582198508023151"
requires_font = pytest.mark.skipif(not CJK_FONT.exists(), reason="needs Debian's fonts-noto-cjk")


@pytest.fixture(scope="module")
def reader():
    with Reader(Config(Path())) as shared_reader:
        yield shared_reader


def build_pdf_with_picture():
    document, output = pdfium.PdfDocument(files.build_pdf("An ordinary sentence. " * 4)), io.BytesIO()
    picture, page = pdfium.PdfImage.new(document), document[0]
    picture.set_bitmap(pdfium.PdfBitmap.from_pil(TABLE))
    picture.set_matrix(pdfium.PdfMatrix().scale(TABLE.width / 2, TABLE.height / 2).translate(50, 50))
    page.insert_obj(picture)
    page.gen_content()
    document.save(output)
    document.close()
    return output.getvalue()


BODY_BUILDERS = {
    "png": lambda: PNG,
    "tiff": lambda: encode_image(draw_photograph(), "TIFF", save_all=True, append_images=[TABLE.copy()]),
    "docx": lambda: files.build_docx("Notice", members={"word/media/image1.png": PNG}),
    "xlsx": lambda: files.build_xlsx([["Notice"]], members={"xl/media/image1.png": PNG}),
    "rtf": lambda: rb"{\rtf1 Notice{\pict\pngblip\picw10 " + PNG.hex("\n", 64).encode() + b"}}",
    "zip": lambda: files.build_zip({"scan.png": PNG}),
    "pdf": build_pdf_with_picture,
    "scan": lambda: encode_image(TABLE, "PDF"),
}


@pytest.mark.parametrize("name", BODY_BUILDERS)
def test_picture_is_unread_until_the_second_pass(reader, name):
    body = BODY_BUILDERS[name]()
    assert [unread.reason for unread in reader.read_first_pass(body).unread] == ["image_only"]
    document = reader.read(body)
    assert format_rows(SSN_ROWS) in document.text
    assert not document.unread


@pytest.mark.parametrize("angle", [4, 90, 180, 250])
def test_rotated_table_keeps_its_columns(reader, angle):
    rows = [["Name", "Room", "SSN"], ["Mary Smith", "", "536-90-4172"], ["John Lee", "B12", "412-57-8836"]]
    image = draw_table(rows).rotate(angle, Image.BICUBIC, expand=True, fillcolor="white")
    assert reader.read(encode_image(image, "JPEG")).text == format_rows(rows)


@requires_font
def test_chinese_table_is_read_under_a_seal(reader):
    rows = [["姓名", "身份证号"], ["李娜", CN_ID], ["陈志强", "440305199003172328"]]
    table = draw_table(rows)
    seal = Image.new("RGB", table.size, "white")
    ImageDraw.Draw(seal).regular_polygon((190, 80, 45), 5, fill=(225, 30, 40))
    assert reader.read(encode_image(ImageChops.multiply(table, seal))).text == format_rows(rows)


@requires_font
@pytest.mark.skipif(not is_tesseract_installed(), reason="needs Debian's tesseract-ocr-kor")
def test_korean_labels_are_read(reader):
    rows = [["학과", "여권번호"], ["경영학과", "M48291736"]]
    assert reader.read(encode_image(draw_table(rows, 24))).text == format_rows(rows)


@requires_font
@pytest.mark.skipif(not is_tesseract_installed(), reason="needs Debian's tesseract-ocr-kor")
def test_letters_of_a_value_beside_hangul_are_read(reader):
    numbers = ["M482K9173", "M47416097"]
    image = draw_table([[f"성명: 정성민 여권번호: {number}"] for number in numbers], 26).rotate(
        90, expand=True
    )
    text = reader.read(encode_image(image)).text
    assert [number for number in numbers if f"여권번호: {number}" in text] == numbers


def test_misread_label_is_restored_but_another_word_is_not():
    assert correct_labels("운전면혀변호, 과제번호") == "운전면허번호, 과제번호"


@requires_font
@pytest.mark.parametrize("angle", [0, 180])
def test_orientation_of_lines_that_start_with_hangul(reader, angle):
    numbers = ["900317-2068729", "840518-1800831", "731104-1879721", "860114-2482631"]
    image = draw_table([[f"참가자 주민등록번호: {number}"] for number in numbers], 24).rotate(angle)
    text = reader.read(encode_image(image)).text
    assert [number for number in numbers if number in text] == numbers


def test_screening_passes_over_icons_and_photographs():
    assert may_contain_text(draw_table([["SSN 536-90-4172"]], 11))
    assert may_contain_text(ImageChops.invert(TABLE).resize((TABLE.width * 8, TABLE.height * 8)))
    assert not may_contain_text(TABLE.resize((64, 64)))
    assert not any(may_contain_text(draw_photograph(seed)) for seed in range(3))


def test_oversized_picture_is_unread(reader):
    assert reader.read(encode_image(Image.new("1", (9500, 9500)))).unread == [UnreadPart("too_large")]


def test_digit_is_corrected_only_if_the_check_character_confirms_it():
    misread = CN_ID[:15] + "7" + CN_ID[16:]
    probabilities = np.zeros((18, 11))
    probabilities[15, 4] = 0.3
    assert correct_cn_id(misread, probabilities) == misread
    probabilities[15, 1] = 0.3
    assert correct_cn_id(misread, probabilities) == CN_ID
    probabilities[17] = 0.05  # A second correction is now possible.
    assert correct_cn_id(misread, probabilities) == misread


def test_picture_is_joined_from_excel_records():
    drawing = struct.pack("<HHI", 0x6E00, 0xF01E, 17 + len(PNG)) + bytes(17) + PNG
    records = [(0x809, bytes(16)), (0xEB, drawing[:900]), (0x3C, drawing[900:]), (0xFC, bytes(8))]
    workbook = b"".join(struct.pack("<HH", record_type, len(data)) + data for record_type, data in records)
    assert list(iter_office_pictures(join_drawing_records(workbook))) == [PNG]


def test_cache_outlives_its_process_and_tolerates_corruption(tmp_path):
    path = tmp_path / "cache.sqlite"
    assert TextCache(str(path), "1").get_text(PNG, lambda: "first") == "first"
    assert TextCache(str(path), "1").get_text(PNG, lambda: "second") == "first"
    assert TextCache(str(path), "2").get_text(PNG, lambda: "third") == "third"
    path.write_bytes(b"not a database" * 100)
    assert TextCache(str(path), "1").get_text(PNG, lambda: "fourth") == "fourth"


def test_metafile_text_needs_no_recognition(reader):
    records = [struct.pack("<II32x4s44x", 1, 88, b" EMF")]
    for row_index, row in enumerate(SSN_ROWS):
        for column_index, text in enumerate(row):
            length = len(text)
            fields = 150 * column_index, 20 * row_index, length, 76 + 4 * length, 0, 76
            record = struct.pack(f"<II28x5I16xI{length}I", 84, 76 + 6 * length, *fields, *[8] * length)
            records.append(record + text.encode("utf-16-le"))
    document = reader.read_first_pass(b"".join(records))
    assert (document.text, document.unread) == (format_rows(SSN_ROWS), [])


def test_wrapped_id_and_joined_cells_are_rebuilt():
    cells = [
        TextCell(text, left, right, middle, 20)
        for text, left, right, middle in [
            ("ID", 0, 100, 0), ("Phone", 110, 200, 0), ("Mark", 210, 250, 0),
            (CN_ID[:10], 0, 100, 30), (CN_ID[10:], 0, 80, 50), ("13810766266 74", 110, 240, 40),
        ]
    ]  # fmt: skip
    assert format_cells(cells) == f"ID\tPhone\tMark\n{CN_ID}\t13810766266\t74"


def test_unmapped_font_that_is_not_embedded_is_decoded_and_stays_unread(reader):
    body = Path(__file__).with_name("partly-unmapped-font.pdf").read_bytes()
    assert reader.read_first_pass(body).unread == [UnreadPart("image_only")]
    document = reader.read(body)
    assert any("320583199803024019" in part.text for part in document.parts)
    assert document.unread == [UnreadPart("image_only")]


def test_only_the_unmapped_line_of_a_page_is_recognized(reader):
    """The page has 39 lines of mapped text, and one in WenQuanYi Micro Hei without a Unicode mapping."""
    document = reader.read(Path(__file__).with_name("one-unmapped-line.pdf").read_bytes())
    recognized = [part.text for part in document.parts if "EK4729183" in part.text]
    assert len(recognized) == 1
    assert recognized[0].count("\n") < 4
    assert not document.unread
