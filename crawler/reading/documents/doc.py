"""Reader for Word 97 to 2003, following [MS-DOC]."""

import bisect
import re
import struct
from collections.abc import Iterator

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents.events import Event, list_picture_members
from campuscrawl.reading.documents.links import parse_field_links
from campuscrawl.reading.documents.storage import OleStorage
from campuscrawl.reading.ocr.embedded import iter_office_pictures

_WORD_97 = 0xC0
_ENCRYPTED, _SECOND_TABLE = 0x100, 0x200
_STORY_LENGTHS, _CHARACTER_PAGES, _PARAGRAPH_PAGES, _PIECE_TABLE = 0x4C, 0xFA, 0x102, 0x1A2
_ONE_BYTE_TEXT = 1 << 30
#: The location of each story, in the order in which a file stores them.
_STORIES = ("", "footnote", "header or footer", "", "comment", "footnote", "text box", "text box")
_FINAL_MARKS = 2
_DELETED = re.compile(rb"\x00\x08[\x01\x81]")
_INSERTED = re.compile(rb"\x01\x08[\x01\x81]")
_ENDS_ROW = re.compile(rb"\x17\x24\x01")
#: Replaces the end-of-row mark, for which Word uses the same character as for the end of a cell.
_ROW_MARKER = "\x1d"
_ROW = re.compile(f"[^{_ROW_MARKER}]*{_ROW_MARKER}|[^{_ROW_MARKER}]+")
_FIELD_CODE = re.compile("\x13([^\x13\x14\x15]*)[\x14\x15]")
_CONTROLS = {**dict.fromkeys(range(32)), **str.maketrans("\t\n\r\v\f\x0e\x1e", "\t\n\n\n\n\n-")}

Spans = list[tuple[int, int]]


def read(storage: OleStorage) -> Iterator[Event]:
    main = storage.read("WordDocument")
    version, flags = struct.unpack_from("<H6xH", main, 2)
    if flags & _ENCRYPTED:
        raise UnreadableError("encrypted")
    if version < _WORD_97:
        raise UnreadableError("unsupported")
    word_file = _WordFile(main, storage.read("1Table" if flags & _SECOND_TABLE else "0Table"))
    deleted = word_file.find_spans(_CHARACTER_PAGES, _DELETED)
    text = word_file.read_text(excluded=deleted)
    start = 0
    for location, length in zip(_STORIES, struct.unpack_from("<8I", main, _STORY_LENGTHS), strict=True):
        story = text[2 * start : 2 * (start + length)].decode("utf-16-le", "replace")
        yield from _iter_parts(story, location, visible=location != "comment")
        start += length
    if not start or abs(len(text) // 2 - start) > _FINAL_MARKS:
        yield UnreadPart("corrupt")
    if deleted:
        inserted = sorted({*word_file.find_spans(_CHARACTER_PAGES, _INSERTED)} - {*deleted})
        original = word_file.read_text(excluded=inserted).decode("utf-16-le", "replace")
        yield from _iter_parts(original, "tracked changes", visible=False)
    plain = text.decode("utf-16-le", "replace")
    data = storage.read("Data") if "Data" in storage else b""
    if pictures := list_picture_members([*iter_office_pictures(main), *iter_office_pictures(data)]):
        yield from pictures
    elif ("\x01" in plain or "\x08" in plain) and not re.search(r"\w", _FIELD_CODE.sub("", plain)):
        yield UnreadPart("image_only")


def _iter_parts(story: str, location: str, *, visible: bool) -> Iterator[Event]:
    codes = "\n".join(_FIELD_CODE.findall(story))
    rows = _ROW.findall(_FIELD_CODE.sub("", story))
    yield Part("".join(map(_format_row, rows)).translate(_CONTROLS).strip("\n"), location, visible)
    yield Part(codes.translate(_CONTROLS), "field code", visible=False)
    yield from parse_field_links(codes.translate(_CONTROLS))


def _format_row(row: str) -> str:
    """Join the cells of `row` with tabs.

    Paragraphs before the first cell's last paragraph are assumed to precede the table.
    """
    first, mark, rest = row.partition("\x07")
    if not mark:
        return row
    cells = rest.removesuffix("\x07" + _ROW_MARKER).removesuffix(_ROW_MARKER)
    return first + "\t" + cells.replace("\r", " ").replace("\v", " ").replace("\x07", "\t") + "\n"


class _WordFile:
    def __init__(self, main: bytes, table: bytes) -> None:
        self._main, self._table = main, table
        self._row_ends = [(end - 1, end) for _, end in self.find_spans(_PARAGRAPH_PAGES, _ENDS_ROW)]

    def read_text(self, excluded: Spans) -> bytes:
        """Return the text in UTF-16, the unit of Word's offsets.

        NULs replace `excluded` to preserve offsets.
        """
        text = bytearray()
        for offset, count, width in self._iter_pieces():
            end = offset + count * width
            if end > len(self._main):
                raise UnreadableError("corrupt")
            raw = self._main[offset:end]
            piece = bytearray(raw if width == 2 else raw.decode("cp1252", "replace").encode("utf-16-le"))
            for ranges, filler in ((self._row_ends, _ROW_MARKER), (excluded, "\0")):
                for index in range(bisect.bisect(ranges, offset, key=lambda span: span[1]), len(ranges)):
                    first, last = ranges[index]
                    if first >= end:
                        break
                    first, last = (max(first, offset) - offset) // width, (min(last, end) - offset) // width
                    piece[2 * first : 2 * last] = filler.encode("utf-16-le") * (last - first)
            text += piece
        return bytes(text)

    def find_spans(self, pointer_offset: int, formatting: re.Pattern[bytes]) -> Spans:
        """Return the byte ranges of the runs or paragraphs whose properties match `formatting`."""
        index = self._read_structure(pointer_offset)
        page_count = max(0, len(index) - 4) // 8
        is_paragraph = pointer_offset == _PARAGRAPH_PAGES
        spans = []
        for number in struct.unpack_from(f"<{page_count}I", index[4 * (page_count + 1) :]):
            page = self._main[512 * number : 512 * (number + 1)]
            if len(page) < 512 or not formatting.search(page):
                continue
            run_count = page[511]
            bounds = struct.unpack_from(f"<{run_count + 1}I", page)
            for run in range(run_count):
                cursor = 2 * page[4 * (run_count + 1) + run * (13 if is_paragraph else 1)]
                size = (2 * page[cursor] or 2 * page[cursor + 1] + 2) if is_paragraph else page[cursor] + 1
                if cursor and formatting.search(page, cursor + 1, cursor + size):
                    spans.append((bounds[run], bounds[run + 1]))
        return sorted(spans)

    def _iter_pieces(self) -> Iterator[tuple[int, int, int]]:
        """Yield the offset, character count and bytes per character of each piece in the piece table."""
        pieces = self._read_structure(_PIECE_TABLE)
        cursor = 0
        while pieces[cursor] == 1:  # Skip the formatting entries.
            cursor += 3 + int.from_bytes(pieces[cursor + 1 : cursor + 3], "little")
        count = (int.from_bytes(pieces[cursor + 1 : cursor + 5], "little") - 4) // 12
        positions = struct.unpack_from(f"<{count + 1}I", pieces, cursor + 5)
        for index in range(count):
            (offset,) = struct.unpack_from("<I", pieces, cursor + 5 + 4 * (count + 1) + 8 * index + 2)
            length = positions[index + 1] - positions[index]
            width = 1 if offset & _ONE_BYTE_TEXT else 2
            yield (offset ^ _ONE_BYTE_TEXT) // 2 if width == 1 else offset, length, width

    def _read_structure(self, pointer_offset: int) -> bytes:
        offset, size = struct.unpack_from("<II", self._main, pointer_offset)
        return self._table[offset : offset + size]
