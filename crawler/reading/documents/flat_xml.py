"""Reader for single-file XML office documents, which web applications export as .xls and .doc."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from campuscrawl.reading.document import Part, UnreadPart
from campuscrawl.reading.documents import sheets, xml_roles, xml_stream
from campuscrawl.reading.documents.charsets import report_misdecoded
from campuscrawl.reading.documents.events import Event, FieldEvent, Hyperlink
from campuscrawl.reading.documents.links import parse_formula_links
from campuscrawl.reading.documents.text import format_grid_row

_ROLE_MAPS = {"wordml": xml_roles.WORDML, "flat_odf": xml_roles.ODF, "hwpml": xml_roles.HWPML}
FILE_TYPES = frozenset({"spreadsheetml", *_ROLE_MAPS})

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_MAX_ROWS, _MAX_COLUMNS = 1 << 20, 1 << 14
_EXPONENT_FORM = re.compile(r"\d(?:\.\d+)?[eE]\+?\d+")
#: Templates that build these files often leave an ampersand unescaped.
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")


def read(file_type: str, text: str) -> Iterator[Event]:
    yield FieldEvent("format", file_type)
    yield from report_misdecoded(text)
    xml = _BARE_AMPERSAND.sub("&amp;", text.replace("\0", " ").lstrip())
    yield from (
        _read_workbook(xml) if file_type == "spreadsheetml" else xml_stream.read(xml, _ROLE_MAPS[file_type])
    )


def _read_workbook(xml: str) -> Iterator[Event]:
    parser = etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False, huge_tree=True)
    root: Any = etree.fromstring(xml.encode(), parser)
    masks = {
        style.getparent().get(_SS + "ID"): sheets.parse_mask(style.get(_SS + "Format", ""))
        for style in root.iterfind("{*}Styles/{*}Style/{*}NumberFormat")
    }
    for sheet in root.iter("{*}Worksheet"):
        hidden = (sheet.findtext("{*}WorksheetOptions/{*}Visible") or "").endswith("Hidden")
        location = sheets.format_location(sheet.get(_SS + "Name", ""), hidden=hidden)
        lines: list[str] = []
        for row in sheet.iter("{*}Row"):
            _extend_to_index(lines, row.get(_SS + "Index"), _MAX_ROWS)
            lines.append(format_grid_row(_read_cells(row, masks)))
        yield Part("\n".join(lines), location, grid=True)
        comments = ("".join(comment.itertext()) for comment in sheet.iter("{*}Comment"))
        yield Part("\n".join(comments), f"{location} > comment", visible=False)
        margins = [value for margin in sheet.iter("{*}Header", "{*}Footer") for value in margin.values()]
        yield sheets.parse_header_footer([code for code in margins if not code[:2].endswith(".")], location)
    for cell in root.iter("{*}Cell") if "HRef" in xml or "HYPERLINK" in xml else ():
        if href := cell.get(_SS + "HRef"):
            yield Hyperlink(href, cell.findtext("{*}Data") or "")
        yield from parse_formula_links(cell.get(_SS + "Formula", ""))
    if parser.error_log.filter_from_fatals():
        yield UnreadPart("corrupt")


def _read_cells(row: Any, masks: dict[str, str | None]) -> list[str]:
    cells: list[str] = []
    for cell in row.iterchildren("{*}Cell"):
        _extend_to_index(cells, cell.get(_SS + "Index"), _MAX_COLUMNS)
        data = next(cell.iterchildren("{*}Data"), None)
        text = "" if data is None else "".join(data.itertext()) if len(data) else data.text or ""
        if data is not None and data.get(_SS + "Type") == "Number":
            if _EXPONENT_FORM.fullmatch(text):
                text = sheets.format_number(float(text))
            if text.isdecimal() and (mask := masks.get(cell.get(_SS + "StyleID"))):
                text = sheets.apply_mask(text, mask)
        cells.append(text)
        if merged := cell.get(_SS + "MergeAcross"):
            cells += [""] * min(int(merged), _MAX_COLUMNS)
    return cells


def _extend_to_index(values: list[str], position: str | None, limit: int) -> None:
    if position:
        values += [""] * (min(int(position), limit) - 1 - len(values))
