"""Reader for xlsx. It adds what calamine omits: long numbers' last digits, comments, headers, footers."""

import html
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from zipfile import ZipFile

from campuscrawl.reading.document import Part, UnreadPart
from campuscrawl.reading.documents import sheets, xml_roles, xml_stream
from campuscrawl.reading.documents.archives import read_entry, read_optional_entry
from campuscrawl.reading.documents.events import Event, Hyperlink, handle_errors, mark_invisible
from campuscrawl.reading.documents.links import parse_formula_links
from campuscrawl.reading.documents.ooxml import find_related_part, read_relationships

_LONG_NUMBER = re.compile(rb"v>\d{16}")
_WHOLE_NUMBER = re.compile(rb"<(?:\w+:)?c ([^>]*)>(?:<f[^<]*(?:</f>)?)?\s*<(?:\w+:)?v>(\d+)(?:\.0)?<")
_ADDRESS = re.compile(rb'\br="([A-Z]+)(\d+)"')
_STYLE = re.compile(rb'\bs="(\d+)"')
_NOT_A_NUMBER = re.compile(rb'\bt="[^n]')
_CELL_STYLES = re.compile(rb"<((?:\w+:)?cellXfs)\b.*</\1>", re.S)
_HEADER_OR_FOOTER = re.compile(rb"<(?:\w+:)?(?:odd|even|first)(?:Header|Footer)[^>]*>([^<]+)")


def read(archive: ZipFile, body: bytes, workbook_path: str) -> Iterator[Event]:
    targets = read_relationships(archive, workbook_path)
    paths = {
        sheet["name"]: targets.get(xml_roles.get_attribute(sheet, "id"), "")
        for sheet in xml_stream.find_elements(read_entry(archive, workbook_path), "sheet")
    }
    # calamine expects these two parts under their default names.
    default_paths = {
        name: posixpath.join(posixpath.dirname(workbook_path), f"{name}.xml")
        for name in ("sharedStrings", "styles")
    }
    actual_paths = {
        name: find_related_part(archive, workbook_path, name) or path for name, path in default_paths.items()
    }
    new_paths = {
        actual_paths[name]: path for name, path in default_paths.items() if actual_paths[name] != path
    }
    masks = _read_digit_masks(read_optional_entry(archive, actual_paths["styles"]))
    header_parts: dict[str, Part] = {}
    formula_links: list[Hyperlink] = []

    def read_overrides(name: str) -> sheets.CellOverrides:
        xml = read_entry(archive, paths[name])
        codes = _HEADER_OR_FOOTER.findall(xml, max(0, xml.rfind(b"sheetData")))
        texts = [html.unescape(code.decode(errors="replace")) for code in codes]
        header_parts[name] = sheets.parse_header_footer(texts, sheets.format_location(name))
        if b"HYPERLINK(" in xml:
            formula_links.extend(parse_formula_links(html.unescape(xml.decode(errors="replace"))))
        return _read_exact_numbers(xml, masks) if masks or _LONG_NUMBER.search(xml) else {}

    failed = False
    for event in handle_errors(sheets.read_zipped(archive, body, read_overrides, new_paths)):
        failed = failed or isinstance(event, UnreadPart)
        yield event
    # If calamine rejects the workbook, its values can still be scanned, without cell addresses.
    for path in [actual_paths["sharedStrings"], *paths.values()] if failed else ():
        if xml := read_optional_entry(archive, path):
            yield from mark_invisible(xml_stream.read(xml, xml_roles.VALUES, "stored values"))
    yield from header_parts.values()
    yield from formula_links
    for name, path in paths.items():
        location = f"{sheets.format_location(name)} > comment"
        yield from handle_errors(_read_comments(archive, path, location), location)


def _read_comments(archive: ZipFile, sheet_path: str, location: str) -> Iterator[Event]:
    for path in read_relationships(archive, sheet_path).values():
        if "comment" in path.lower() and path.endswith(".xml"):
            yield from mark_invisible(xml_stream.read(read_entry(archive, path), xml_roles.VALUES, location))


def _read_digit_masks(xml: bytes) -> dict[int, str]:
    """Return the digit masks of the style sheet `xml` by style index."""
    if not (styles := _CELL_STYLES.search(xml)):
        return {}
    masks = {
        number_format["numFmtId"]: sheets.parse_mask(number_format.get("formatCode", ""))
        for number_format in xml_stream.find_elements(xml, "numFmt")
    }
    formats = [style.get("numFmtId", "") for style in xml_stream.find_elements(styles[0], "xf")]
    return {index: mask for index, number in enumerate(formats) if (mask := masks.get(number))}


def _read_exact_numbers(xml: bytes, masks: dict[int, str]) -> sheets.CellOverrides:
    overrides: sheets.CellOverrides = defaultdict(dict)
    for cell in _WHOLE_NUMBER.finditer(xml):
        attributes, digits = cell.groups()
        style = _STYLE.search(attributes) if masks else None
        mask = masks.get(int(style[1])) if style else None
        if not (mask or len(digits) > 15) or _NOT_A_NUMBER.search(attributes):
            continue
        if address := _ADDRESS.search(attributes):
            column = 0
            for letter in address[1]:
                column = column * 26 + letter - ord("A") + 1
            overrides[int(address[2]) - 1][column - 1] = sheets.apply_mask(digits.decode(), mask or "")
    return overrides
