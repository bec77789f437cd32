"""Reader for Excel 97 to 2003, following [MS-XLS]. calamine reads the cells; this reads other records."""

import struct
from collections import defaultdict
from collections.abc import Iterator

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents import sheets
from campuscrawl.reading.documents.events import Event, Hyperlink, handle_errors, list_picture_members
from campuscrawl.reading.documents.storage import OleStorage, build_compound_file
from campuscrawl.reading.ocr.embedded import iter_office_pictures, join_drawing_records

_BEGIN, _SHEET, _PASSWORD, _FORMAT, _STYLE = 0x809, 0x85, 0x2F, 0x41E, 0xE0
_HEADER, _FOOTER, _TEXT_OBJECT, _CONTINUE = 0x14, 0x15, 0x1B6, 0x3C
_NUMBER, _SHORT_NUMBER, _SHORT_NUMBERS = 0x203, 0x27E, 0xBD
_NUMBER_RECORDS = {_NUMBER, _SHORT_NUMBER, _SHORT_NUMBERS}
_HYPERLINK = 0x1B8
#: The class ids that precede a hyperlink's target, if it is a URL or a file path.
_URL_MONIKER = bytes.fromhex("e0c9ea79f9bace118c8200aa004ba90b")
_FILE_MONIKER = bytes.fromhex("0303000000000000c000000000000046")
_OTHER_RECORDS = {
    _HYPERLINK,
    _BEGIN,
    _SHEET,
    _PASSWORD,
    _FORMAT,
    _STYLE,
    _HEADER,
    _FOOTER,
    _TEXT_OBJECT,
    _CONTINUE,
}
_RECORD = struct.Struct("<HH")


def read(storage: OleStorage) -> Iterator[Event]:
    name = "Workbook" if "Workbook" in storage else "Book"  # Excel 95 has a different record layout.
    stream, records = storage.read(name), _RecordReader()
    record_events = list(handle_errors(records.read(stream))) if name == "Workbook" else []
    if UnreadPart("encrypted") not in record_events:
        yield from handle_errors(
            sheets.read(build_compound_file(name, stream), lambda sheet: records.overrides[sheet])
        )
    yield from record_events
    yield from list_picture_members(iter_office_pictures(join_drawing_records(stream)))


class _RecordReader:
    """Reads the comments, headers, footers and masked numbers that calamine omits."""

    def __init__(self) -> None:
        self.overrides: dict[str, sheets.CellOverrides] = defaultdict(lambda: defaultdict(dict))

    def read(self, stream: bytes) -> Iterator[Event]:
        names: dict[int, str] = {}
        formats: dict[int, str | None] = {}
        masks: list[str | None] = []
        handled_types = set(_OTHER_RECORDS)
        sheet, note, note_length, end = "", "", 0, 0
        while end + 4 <= len(stream):
            start = end
            record_type, size = _RECORD.unpack_from(stream, start)
            end += 4 + size
            if record_type not in handled_types:
                continue
            data = stream[start + 4 : end]
            if record_type in _NUMBER_RECORDS:
                for row, column, style, number in _iter_numbers(record_type, data):
                    if style < len(masks) and (mask := masks[style]) and number >= 0 and number.is_integer():
                        self.overrides[sheet][row][column] = sheets.apply_mask(
                            sheets.format_number(number), mask
                        )
            elif record_type == _PASSWORD:
                raise UnreadableError("encrypted")
            elif record_type == _SHEET:
                names[int.from_bytes(data[:4], "little")] = _decode_string(data[7:])[: data[6]]
            elif record_type == _BEGIN:
                sheet = names.get(start, sheet)
            elif record_type == _FORMAT:
                formats[int.from_bytes(data[:2], "little")] = sheets.parse_mask(_decode_string(data[4:]))
            elif record_type == _STYLE:
                masks.append(formats.get(int.from_bytes(data[2:4], "little")))
                handled_types |= _NUMBER_RECORDS if masks[-1] else set()
            elif record_type in (_HEADER, _FOOTER):
                yield sheets.parse_header_footer([_decode_string(data[2:])], sheets.format_location(sheet))
            elif record_type == _HYPERLINK:
                href = _parse_link_target(data)
                yield Hyperlink(href)
                yield Part(href, f"{sheets.format_location(sheet)} > link", visible=False)
            elif record_type == _TEXT_OBJECT:
                note, note_length = "", int.from_bytes(data[10:12], "little")
            elif record_type == _CONTINUE and len(note) < note_length:
                note += _decode_string(data)
                if len(note) >= note_length:
                    yield Part(note, f"{sheets.format_location(sheet)} > comment", visible=False)


def _decode_string(data: bytes) -> str:
    """Decode `data`, which is a character width flag followed by the characters."""
    return data[1:].decode("utf-16-le" if data and data[0] & 1 else "latin-1", "replace")


def _parse_link_target(data: bytes) -> str:
    """Return the target of the hyperlink record `data`, or an empty string for a link to a cell."""
    if url := data.partition(_URL_MONIKER)[2]:
        return url[4:].decode("utf-16-le", "replace").partition("\0")[0]
    if not (moniker := data.partition(_FILE_MONIKER)[2]):
        return ""
    parent_count, ansi_length = struct.unpack_from("<HI", moniker)
    # A Unicode path follows only if the ANSI path is lossy.
    path = moniker[40 + ansi_length :][
        : int.from_bytes(moniker[34 + ansi_length : 38 + ansi_length], "little")
    ]
    ansi_path = moniker[6 : 6 + ansi_length].rstrip(b"\0").decode("latin-1")
    has_unicode_path = any(moniker[30 + ansi_length : 34 + ansi_length])
    return "../" * int(parent_count) + (
        path.decode("utf-16-le", "replace") if has_unicode_path else ansi_path
    )


def _iter_numbers(record_type: int, data: bytes) -> Iterator[tuple[int, int, int, float]]:
    """Yield the row, column, style and value of each cell in the record `data`."""
    if record_type == _NUMBER:
        yield struct.unpack_from("<HHHd", data)
        return
    row, first = struct.unpack_from("<HH", data)
    cells = data[4:] if record_type == _SHORT_NUMBER else data[4:-2]
    for column, (style, packed) in enumerate(struct.iter_unpack("<Hi", cells), first):
        (number,) = [packed >> 2] if packed & 2 else struct.unpack("<d", struct.pack("<4xi", packed & ~3))
        yield row, column, style, number / (100 if packed & 1 else 1)
