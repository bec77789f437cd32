"""Reader for the cells of a workbook, with one grid for each sheet."""

import io
import re
import zlib
from collections.abc import Callable, Iterator
from decimal import Decimal
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents.archives import read_entry
from campuscrawl.reading.documents.events import MAX_MEMBER_SIZE, Event, handle_errors
from campuscrawl.reading.documents.text import format_grid_row

#: Text by row and column, for cells whose digits calamine's floats would lose.
CellOverrides = dict[int, dict[int, str]]

_WORKBOOK_ENTRY = re.compile(r"mimetype|.*\.(?:xml|rels|bin)", re.I)
_DIGIT_MASK = re.compile(r"[0#]+(?:[- ][0#]+)*")
_FORMAT_DECORATION = re.compile(r'\[[^\]]*\]|[\\"]')


def read(body: bytes, get_overrides: Callable[[str], CellOverrides] = lambda _: {}) -> Iterator[Event]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(body))
    except PasswordError:
        raise UnreadableError("encrypted") from None
    with workbook:
        for sheet in workbook.sheets_metadata:
            if sheet.typ not in (SheetTypeEnum.ChartSheet, SheetTypeEnum.Vba):
                location = format_location(sheet.name, hidden=sheet.visible != SheetVisibleEnum.Visible)
                yield from handle_errors(_read_sheet(workbook, sheet.name, location, get_overrides), location)
        yield Part("\n".join(workbook.sheet_names), "sheet names", visible=False)


def read_zipped(
    archive: ZipFile,
    body: bytes,
    get_overrides: Callable[[str], CellOverrides] = lambda _: {},
    new_paths: dict[str, str] | None = None,
) -> Iterator[Event]:
    """Read the workbook `body`, which is open as `archive`. `new_paths` renames entries for calamine.

    calamine also rejects zip headers that disagree and Deflate64, so such a workbook is repacked.
    """
    completed_locations = set()
    if not new_paths:
        for event in handle_errors(read(body, get_overrides)):
            if isinstance(event, UnreadPart) and event.reason == "corrupt":
                break
            yield event
            if isinstance(event, Part | UnreadPart):
                completed_locations.add(event.location)
        else:
            return
    for event in read(_repack_workbook(archive, new_paths or {}), get_overrides):
        if not (isinstance(event, Part | UnreadPart) and event.location in completed_locations):
            yield event


def _repack_workbook(archive: ZipFile, new_paths: dict[str, str]) -> bytes:
    paths = list(filter(_WORKBOOK_ENTRY.fullmatch, archive.NameToInfo))
    if sum(archive.getinfo(path).file_size for path in paths) > MAX_MEMBER_SIZE:
        raise UnreadableError("too_large")
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as repacked:
        for path in paths:
            try:
                content = read_entry(archive, path)
            except (BadZipFile, zlib.error):
                continue  # calamine reports the sheet that needs this entry.
            repacked.writestr(new_paths.get(path, path), content)
    return buffer.getvalue()


def format_location(name: str, *, hidden: bool = False) -> str:
    return f"sheet {name} (hidden)" if hidden else f"sheet {name}"


def format_number(number: float) -> str:
    """Format `number` without an exponent. Above 2**53, use Excel's 15 digits followed by zeros."""
    if number.is_integer() and abs(number) <= 2**53:
        return str(int(number))
    text = f"{number:.15g}"
    return format(Decimal(text), "f") if "e+" in text else text


def parse_mask(number_format: str) -> str | None:
    """Return `number_format` as a digit mask, or None if it is not one.

    A mask such as `000000-0000000` displays zeros and hyphens that the stored number lacks.
    """
    mask = _FORMAT_DECORATION.sub("", number_format.rpartition(";")[2])
    return mask if len(mask) >= 9 and _DIGIT_MASK.fullmatch(mask) else None


def apply_mask(digits: str, mask: str) -> str:
    characters = []
    for placeholder in reversed(mask):
        if placeholder in "0#":
            characters.append(digits[-1:] or placeholder.strip("#"))
            digits = digits[:-1]
        else:
            characters.append(placeholder)
    return digits + "".join(reversed(characters))


def parse_header_footer(codes: list[str], location: str) -> Part:
    """Return the header and footer `codes` as a part, without Excel's `&` formatting codes."""
    text = re.sub(r'&(?:"[^"]*"|K\w{6}|\d{1,2}|.)', " ", "\n".join(codes))
    return Part(text, f"{location} > header or footer")


def _read_sheet(
    workbook: CalamineWorkbook, name: str, location: str, get_overrides: Callable[[str], CellOverrides]
) -> Iterator[Event]:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        raise UnreadableError("too_large" if "limit exceeded" in str(error) else "corrupt") from None
    if sheet.start is None:
        return
    sheet_overrides = get_overrides(name)
    padding = [""] * sheet.start[1]  # calamine keeps leading empty rows, but not columns.
    lines = []
    for row_index, row in enumerate(sheet.iter_rows()):
        cells = padding + [cell if type(cell) is str else _format_cell(cell) for cell in row]
        for column, text in sheet_overrides.get(row_index, {}).items():
            cells[column] = text
        lines.append(format_grid_row(cells))
    yield Part("\n".join(lines), location, grid=True)


def _format_cell(cell: object) -> str:
    return format_number(cell) if isinstance(cell, float) else str(cell)
