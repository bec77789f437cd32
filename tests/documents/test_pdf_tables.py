"""Tests of PDF table reconstruction. All personal data is fictitious."""

import ctypes
import io

import pypdfium2 as pdfium
import pypdfium2.raw as raw
import pytest

HEADER = [(50, 700, "Name"), (150, 700, "Note"), (250, 700, "SSN")]


def build_pdf(*pages):
    """Return a PDF. Each of `pages` is a list of (x, y, text) tuples in drawing order."""
    document = pdfium.PdfDocument.new()
    for texts in pages:
        page = document.new_page(595, 842)
        for x, y, text in texts:
            text_object = raw.FPDFPageObj_NewTextObj(document, b"Helvetica", 10)
            text_buffer = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
            raw.FPDFText_SetText(text_object, ctypes.cast(text_buffer, raw.FPDF_WIDESTRING))
            raw.FPDFPageObj_Transform(text_object, 1, 0, 0, 1, x, y)
            raw.FPDFPage_InsertObject(page, text_object)
        page.gen_content()
    document.save(body := io.BytesIO())
    return body.getvalue()


@pytest.mark.parametrize(
    ("upper", "lower", "cell"),
    [
        ("536221", "847", "536221847"),
        ("536-22-", "1847", "536-22-1847"),
        ("536221847", "536221848", "536221847 536221848"),
        ("4539 1488", "0343 6467", "4539 1488 0343 6467"),
    ],
)
def test_wrapped_cell_stays_in_its_column(reader, upper, lower, cell):
    row = [(50, 680, "Ada"), (50, 668, "Marsh"), (250, 680, upper), (250, 668, lower)]
    prose = [(50, 640, "Please check your own line and tell the office of any mistake in it.")]
    lines = reader.read(build_pdf(HEADER + row + prose)).text.split("\n")
    assert lines == ["Name\tNote\tSSN", f"Ada Marsh\t\t{cell}", prose[0][2]]


def test_wrapped_cells_drawn_last_are_inserted_into_their_rows(reader):
    plain = [(50, 676, "Ada"), (150, 676, "new"), (50, 652, "Ben"), (150, 652, "old")]
    wrapped = [(250, 688, "536221"), (250, 676, "847"), (250, 664, "536221"), (250, 652, "848")]
    text = reader.read(build_pdf(HEADER + plain + wrapped)).text
    assert text.split("\n")[1:] == ["Ada\tnew\t536221847", "Ben\told\t536221848"]


def test_number_split_by_a_page_break_is_joined(reader):
    rows = [(50, 680, "Ada"), (250, 680, "536221847"), (50, 660, "Ben"), (250, 660, "536221")]
    document = reader.read(build_pdf(HEADER + rows, [(50, 700, "Marsh"), (250, 700, "848")]))
    assert document.text.split() == ["Name", "Note", "SSN", "Ada", "536221847", "Ben", "Marsh", "536221848"]


def test_second_table_has_its_own_columns(reader):
    other = [(50, 700, "Name"), (170, 700, "ID"), (50, 680, "Ada"), (170, 680, "536221847 (issued in Ohio)")]
    assert reader.read(build_pdf(HEADER, other)).text.endswith("Name\tID\nAda\t536221847 (issued in Ohio)")


def test_ids_in_overlapping_rows_are_not_split(reader):
    numbers = [f"11010519820{n}120026" for n in range(1, 7)]
    names = [(x, 680 - 12 * n, text) for n in range(6) for x, text in ((50, "Ada"), (150, "new"))]
    wrapped = [
        line
        for n, number in enumerate(numbers)
        for line in ((250, 691 - 12 * n, number[:11]), (250, 680 - 12 * n, number[11:]))
    ]
    text = reader.read(build_pdf(HEADER + names + wrapped)).text.replace("\n", "")
    assert all(number in text for number in numbers)
