"""Reader for HWP 5, following Hancom's published specification."""

import re
import struct
import zlib
from collections import deque
from collections.abc import Iterator

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from campuscrawl.file_signatures import match_signature
from campuscrawl.reading.document import UnreadableError, UnreadPart
from campuscrawl.reading.documents.events import Event, Hyperlink, MemberFile, decompress_zlib, handle_errors
from campuscrawl.reading.documents.links import parse_hwp_link
from campuscrawl.reading.documents.storage import OleStorage
from campuscrawl.reading.documents.text_layout import TextLayout

_COMPRESSED, _DISTRIBUTION = 0x1, 0x4
_ENCRYPTED = 0x2 | 0x10 | 0x100 | 0x400  # By a password, DRM or a certificate.
_PARAGRAPH, _PARAGRAPH_TEXT, _CONTROL, _LIST, _TABLE = 66, 67, 71, 72, 77
_LOCATIONS = {
    b"head": "header",
    b"foot": "footer",
    b"fn  ": "footnote",
    b"en  ": "footnote",
    b"tcmt": "comment",
}
#: Most control characters enclose six code units of data that are not text.
_LONG_CONTROL = re.compile("([\x01-\x09\x0b\x0c\x0e-\x17]).{3,6}?\\1", re.S)
_RUBY, _HYPERLINK = b"tdut", b"%hlk"
#: The start of the control characters that stand for a ruby control, which holds the annotated text.
_RUBY_ANCHOR = "\x17" + _RUBY[::-1].decode("utf-16-le")
_SHORT_CONTROLS = {0: None, 13: None, 24: "-", 30: " ", 31: " "}


def read(storage: OleStorage) -> Iterator[Event]:
    (flags,) = struct.unpack_from("<I", storage.read("FileHeader"), 36)
    if flags & _ENCRYPTED:
        raise UnreadableError("encrypted")
    sections = storage.get_storage("ViewText" if flags & _DISTRIBUTION else "BodyText")
    for name in sorted(sections.list_names(), key=lambda name: (len(name), name)):
        yield from handle_errors(_read_section(sections.read(name), flags))
    if "BinData" in storage:
        files = storage.get_storage("BinData")
        for name in files.list_names():
            if name.lower().endswith(".ole"):
                yield from handle_errors(_read_embedded(files.read(name), flags), "embedded object")
            else:
                yield from handle_errors(_read_picture(name, files.read(name), flags), name)


def _decompress_stream(stream: bytes, flags: int) -> bytes:
    return decompress_zlib(stream, -zlib.MAX_WBITS) if flags & _COMPRESSED else stream


def _read_embedded(stream: bytes, flags: int) -> Iterator[Event]:
    yield MemberFile("embedded object", _decompress_stream(stream, flags)[4:])


def _read_picture(name: str, stream: bytes, flags: int) -> Iterator[Event]:
    # A picture may be stored uncompressed in a compressed document.
    is_stored = match_signature(stream) == "image"
    yield MemberFile(name, stream if is_stored else _decompress_stream(stream, flags))


def _read_section(stream: bytes, flags: int) -> Iterator[Event]:
    records = _decompress_stream(_decrypt_stream(stream) if flags & _DISTRIBUTION else stream, flags)
    parser = _SectionParser()
    offset = 0
    while offset + 4 <= len(records):
        (header,) = struct.unpack_from("<I", records, offset)
        offset, size = offset + 4, header >> 20
        if size == 0xFFF:
            offset, size = offset + 4, int.from_bytes(records[offset : offset + 4], "little")
        parser.add_record(header & 0x3FF, header >> 10 & 0x3FF, records[offset : offset + size])
        offset += size
    parser.close_controls(0)
    yield from parser.layout.iter_parts()
    yield from parser.layout.links
    if offset != len(records) or not records.startswith(bytes([_PARAGRAPH])):
        yield UnreadPart("corrupt")


class _SectionParser:
    """Lays out a flat sequence of records. A table or side text ends when the level returns to its own."""

    def __init__(self) -> None:
        self.layout = TextLayout()
        #: Each open control's level, and its side text location or, for a table, the current row index.
        self._open_controls: list[tuple[int, str | int]] = []
        #: For the current paragraph at each level, the list and index of each ruby control's empty fragment.
        self._ruby_slots: dict[int, deque[tuple[list[str], int]]] = {}

    def add_record(self, tag: int, level: int, data: bytes) -> None:
        if self._open_controls and level <= self._open_controls[-1][0]:
            self.close_controls(level)
        if tag == _PARAGRAPH_TEXT:
            self._write_paragraph(level, data.decode("utf-16-le", "replace"))
        elif tag == _CONTROL and data[3::-1] == _RUBY:
            self._write_ruby(level, data)
        elif tag == _CONTROL and data[3::-1] == _HYPERLINK:
            command, _ = _read_string(data, 9)
            self.layout.links.append(Hyperlink(parse_hwp_link(command)))
            self.layout.add_side_text("field code", command)
        elif tag == _CONTROL and (location := _LOCATIONS.get(data[3::-1])):
            self._open_controls.append((level, location))
            self.layout.push_frame()
        elif tag == _TABLE:
            self._open_controls.append((level - 1, -1))
        elif tag == _LIST and self._open_controls:
            control_level, previous_row = self._open_controls[-1]
            if control_level == level - 1 and isinstance(previous_row, int):
                column, row = struct.unpack_from("<HH", data, 8)
                self._end_cell(previous_row, ends_row=row != previous_row)
                self._open_controls[-1] = (control_level, row)
                self.layout.push_frame()
                self.layout.frame.column = column

    def close_controls(self, level: int) -> None:
        while self._open_controls and self._open_controls[-1][0] >= level:
            _, state = self._open_controls.pop()
            if isinstance(state, str):
                self.layout.close_side_text(state)
            else:
                self._end_cell(state, ends_row=True)

    def _write_paragraph(self, level: int, text: str) -> None:
        def replace_control(control: re.Match[str]) -> str:
            return "\x17" if control[0].startswith(_RUBY_ANCHOR) else "\t" * (control[1] == "\t")

        first, *rest = _LONG_CONTROL.sub(replace_control, text).translate(_SHORT_CONTROLS).split("\x17")
        fragments = self.layout.frame.fragments
        slots = self._ruby_slots[level] = deque()
        fragments.append(first)
        for segment in rest:
            slots.append((fragments, len(fragments)))
            fragments += ["", segment]
        fragments[-1] += "\n"

    def _write_ruby(self, level: int, data: bytes) -> None:
        base_text, offset = _read_string(data, 4)
        if slots := self._ruby_slots.get(level):
            fragments, index = slots.popleft()
            fragments[index] = base_text
        else:
            self.layout.write(base_text + "\n")
        self.layout.add_side_text("ruby text", _read_string(data, offset)[0])

    def _end_cell(self, row: int, *, ends_row: bool) -> None:
        if row >= 0:
            self.layout.close_cell()
            if ends_row:
                self.layout.end_row()


def _read_string(data: bytes, offset: int) -> tuple[str, int]:
    """Return the length-prefixed string at `offset` in `data`, and the offset after it."""
    end = offset + 2 + 2 * int.from_bytes(data[offset : offset + 2], "little")
    return data[offset + 2 : end].decode("utf-16-le", "replace"), end


def _decrypt_stream(stream: bytes) -> bytes:
    """Decrypt the `stream` of a distribution document, which needs no password.

    The key is in the first record, obfuscated with the output of C's rand().
    """
    record = stream[4:260]
    state = int.from_bytes(record[:4], "little")
    keystream = bytearray()
    while len(keystream) < len(record):
        random_values = []
        for _ in range(2):
            state = (state * 214013 + 2531011) & 0xFFFFFFFF
            random_values.append(state >> 16)
        keystream += bytes([random_values[0] & 0xFF]) * ((random_values[1] & 0xF) + 1)
    start = 4 + (record[0] & 0xF)
    key = bytes(record[offset] ^ keystream[offset] for offset in range(start, start + 16))
    return Cipher(algorithms.AES(key), modes.ECB()).decryptor().update(stream[260:])
