"""Write a table, a text or a server's file in one of the formats that sites publish."""

import bz2
import csv
import gzip
import hashlib
import json
import re
import sqlite3
import struct
import zipfile
from contextlib import closing
from dataclasses import dataclass
from html import escape
from itertools import groupby
from pathlib import Path

import docx
import openpyxl
import xlwt
from reportlab.lib.pagesizes import A4, landscape
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

pdfmetrics.registerFont(ttfonts.TTFont("cjk", "/usr/share/fonts/truetype/wqy/wqy-microhei.ttc"))
PDF_STYLE = ParagraphStyle("body", fontName="cjk", fontSize=10.5, leading=17, spaceAfter=10)
ORGANIZATIONS = {"zh": "江州理工大学", "ko": "하늘대학교", "en": "Northmoor University"}
NOTES = {
    "zh": "如有疑问，请于三个工作日内向学院办公室反映。",
    "ko": "※ 문의 사항은 담당 부서로 연락하시기 바랍니다.",
    "en": "Send corrections to the departmental office.",
}
LEGACY_ENCODINGS = {"zh": "gbk", "ko": "euc-kr", "en": "windows-1252"}


@dataclass
class TableDocument:
    """A table whose first row is the header. `variant`, from 0 to 2, selects each format's layout."""

    title: str
    language: str
    rows: list[list[str]]
    variant: int

    def build_grid(self) -> tuple[list[list[str]], list[tuple[int, int, int, int]], int]:
        """Return the rows, the merged ranges (top, bottom, left, right) and the number of header rows."""
        header, *records = self.rows
        if not any(">" in name for name in header):
            return self.rows, [], 1
        top_row, ranges = [], []
        for name, group in groupby(header, lambda name: name.partition(">")[0]):
            left, width = len(top_row), len(list(group))
            ranges.append((0, int(width == 1), left, left + width - 1))
            top_row += [name] + [""] * (width - 1)
        return [top_row, [name.partition(">")[2] for name in header], *records], ranges, 2


def write_html(path: Path, title: str, language: str, body: str, encoding: str = "utf-8") -> None:
    organization = ORGANIZATIONS[language]
    page = (
        f'<!DOCTYPE html>\n<html lang="{language}"><head>'
        f'<meta http-equiv="Content-Type" content="text/html; charset={encoding}">'
        f'<title>{escape(title)} - {organization}</title></head>\n<body><div id="top"><a href="/">'
        f'{organization}</a></div>\n<div class="view"><h3>{escape(title)}</h3><span>2026-04-17</span>\n'
        f'{body}</div>\n<div id="bottom">Copyright {organization}</div></body></html>'
    )
    path.write_text(page, encoding=encoding, errors="xmlcharrefreplace")


def parse_cell(cell: str) -> int | float | str:
    return json.loads(cell) if re.fullmatch(r"[1-9]\d{0,8}(\.\d+)?", cell) else cell


def write_html_table(path: Path, table: TableDocument) -> None:
    """Write semantic markup, markup pasted from a word processor, or a table inside a layout table."""
    rows, ranges, header_count = table.build_grid()
    spans = {
        left: f' rowspan="{bottom + 1}" colspan="{right - left + 1}"' for _, bottom, left, right in ranges
    }
    lines = []
    for row_index, row in enumerate(rows):
        is_header, cells = row_index < header_count, []
        for column_index, value in enumerate(row):
            if is_header and not value:
                continue
            tag = "th" if is_header and table.variant == 0 else "td"
            content = escape(value)
            if table.variant == 1:
                content = f"<strong>{content}</strong>" if is_header else content
                content = f'\n<p align="center"><span style="font-size:14px">{content}</span></p>\n'
            span = spans.get(column_index, "") if row_index == 0 else ""
            cells.append(f"<{tag}{span}>{content}</{tag}>")
        lines.append(f"<tr>{''.join(cells)}</tr>\n")
    if table.variant == 0:
        lines = ["<thead>", *lines[:header_count], "</thead><tbody>", *lines[header_count:], "</tbody>"]
    body = f'<table border="1">{"".join(lines)}</table><p>{NOTES[table.language]}</p>'
    encoding = "utf-8"
    if table.variant == 2:
        body = f'<table width="980"><tr><td><a href="/list">&lt;&lt;</a></td><td>{body}</td></tr></table>'
        encoding = LEGACY_ENCODINGS[table.language]
    write_html(path, table.title, table.language, body, encoding)


def write_spreadsheet(path: Path, table: TableDocument) -> None:
    """Write the table alone, below a title, or below a title on the second sheet."""
    rows, ranges, _ = table.build_grid()
    if table.variant:
        preamble = [[table.title], [ORGANIZATIONS[table.language], "", "2026-04-17"], []]
        ranges = [(0, 0, 0, len(rows[0]) - 1)] + [
            (top + 3, bottom + 3, *rest) for top, bottom, *rest in ranges
        ]
        rows = [*preamble, *rows, [], [NOTES[table.language]]]
    sheets = [([[NOTES[table.language]]], [])] * (table.variant == 2) + [(rows, ranges)]
    is_legacy = path.suffix == ".xls"
    workbook = xlwt.Workbook() if is_legacy else openpyxl.Workbook()
    if not is_legacy:
        workbook.remove(workbook.active)
    for sheet_number, (sheet_rows, sheet_ranges) in enumerate(sheets, 1):
        if is_legacy:
            sheet = workbook.add_sheet(f"Sheet{sheet_number}", cell_overwrite_ok=True)
            for cell_range in sheet_ranges:
                sheet.merge(*cell_range)
            for row_index, row in enumerate(sheet_rows):
                for column_index, value in enumerate(row):
                    sheet.write(row_index, column_index, parse_cell(value))
        else:
            sheet = workbook.create_sheet(f"Sheet{sheet_number}")
            for row in sheet_rows:
                sheet.append([parse_cell(value) or None for value in row])
            for top, bottom, left, right in sheet_ranges:
                sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    workbook.save(path)


def write_pdf_table(path: Path, table: TableDocument) -> None:
    """Write a centred grid, a left-aligned grid, or a table with horizontal rules alone."""
    rows, ranges, header_count = table.build_grid()
    style = [("FONT", (0, 0), (-1, -1), "cjk", 9), ("VALIGN", (0, 0), (-1, -1), "MIDDLE")]
    style += [("SPAN", (left, top), (right, bottom)) for top, bottom, left, right in ranges]
    style.append(("LINEBELOW" if table.variant == 2 else "GRID", (0, 0), (-1, -1), 0.4, "gray"))
    style.append(("ALIGN", (0, 0), (-1, -1), "LEFT" if table.variant else "CENTER"))
    grid = Table(rows, style=style, repeatRows=header_count)
    page_size = A4 if grid.wrap(*A4)[0] < 450 else landscape(A4)
    title, note = (Paragraph(escape(text), PDF_STYLE) for text in (table.title, NOTES[table.language]))
    grid.spaceAfter = 12
    SimpleDocTemplate(str(path), pagesize=page_size, invariant=True).build([title, grid, note])


def write_csv(path: Path, table: TableDocument) -> None:
    header, *records = table.rows
    encoding = ("utf-8", "utf-8-sig", LEGACY_ENCODINGS[table.language])[table.variant]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_MINIMAL if table.variant else csv.QUOTE_ALL)
        writer.writerows([[name.replace(">", " ") for name in header], *records])


def write_json(path: Path, table: TableDocument) -> None:
    header, *records = table.rows
    items = [dict(zip(header, map(parse_cell, row), strict=True)) for row in records]
    content = (items, {"code": 0, "result": {"page": 1, "list": items}}, {"rows": items})[table.variant]
    text = json.dumps(content, ensure_ascii=table.variant == 2, indent=None if table.variant else 2)
    path.write_text(text, encoding="utf-8")


def write_database(path: Path, table: TableDocument) -> None:
    """Write a SQLite file, or a dump with one INSERT, an INSERT for each row, or a COPY block."""
    header, *records = table.rows
    columns = ",\n".join(f"  {name} varchar(200)" for name in header)
    script = f"CREATE TABLE {table.title} (\n{columns}\n);\n\n"
    tuples = ["(" + ", ".join("'" + value.replace("'", "''") + "'" for value in row) + ")" for row in records]
    target = f"{table.title} ({', '.join(header)})"
    if path.suffix != ".sql" or table.variant == 0:
        script += f"INSERT INTO {table.title} VALUES\n" + ",\n".join(tuples) + ";\n"
    elif table.variant == 1:
        script += "".join(f"INSERT INTO {target} VALUES {values};\n" for values in tuples)
    else:
        script += f"COPY {target} FROM stdin;\n" + "".join("\t".join(row) + "\n" for row in records) + "\\.\n"
    write_server_file(path, script)


TABLE_WRITERS = {
    ".html": write_html_table,
    ".xlsx": write_spreadsheet,
    ".xls": write_spreadsheet,
    ".pdf": write_pdf_table,
    ".csv": write_csv,
    ".json": write_json,
    ".sql": write_database,
    ".db": write_database,
}


def write_prose(path: Path, title: str, language: str, text: str) -> None:
    """Write `title` and the lines of `text` in the format of `path`'s suffix."""
    lines = text.splitlines()
    match path.suffix:
        case ".html":
            write_html(path, title, language, "<div>" + "<br>\n".join(map(escape, lines)) + "</div>")
        case ".pdf":
            paragraphs = [Paragraph(escape(line), PDF_STYLE) for line in [title, *lines]]
            SimpleDocTemplate(str(path), invariant=True).build(paragraphs)
        case ".docx":
            document = docx.Document()
            document.add_heading(title)
            for line in lines:
                document.add_paragraph(line)
            document.save(path)
        case _:
            path.write_text(f"{title}\n\n{text}\n", encoding="utf-8")


def build_git_index(file_names: list[str]) -> bytes:
    """Return a version 2 Git index that lists `file_names` as empty files."""
    content = struct.pack(">4sII", b"DIRC", 2, len(file_names))
    for name in sorted(map(str.encode, file_names)):
        entry = struct.pack(">24xI12x20sH", 0o100644, hashlib.sha1(b"blob 0\0").digest(), len(name)) + name
        content += entry + bytes(8 - len(entry) % 8)
    return content + hashlib.sha1(content).digest()


def write_server_file(path: Path, text: str) -> None:
    """Write `text`. It is a SQL script for a .db file, and a list of file names for a Git index."""
    match path.suffix or path.name:
        case ".gz":
            path.write_bytes(gzip.compress(text.encode(), mtime=0))
        case ".bz2":
            path.write_bytes(bz2.compress(text.encode()))
        case ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr(zipfile.ZipInfo(f"{path.stem}/data.sql"), text, zipfile.ZIP_DEFLATED)
        case ".db":
            with closing(sqlite3.connect(path)) as connection:
                connection.executescript(f"BEGIN; {text} COMMIT;")
        case "index":
            path.write_bytes(build_git_index(text.splitlines()))
        case _:
            path.write_text(text, encoding="utf-8")
