"""Reader for PowerPoint 97 to 2003, following [MS-PPT]. It includes text superseded by a later save."""

import struct
from collections.abc import Iterator

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents.events import (
    Event,
    Hyperlink,
    MemberFile,
    add_location,
    decompress_zlib,
    list_picture_members,
)
from campuscrawl.reading.documents.storage import OleStorage
from campuscrawl.reading.ocr.embedded import iter_office_pictures

_ENCRYPTED = (0xF3D1C4DF).to_bytes(4, "little")
_SLIDE, _NOTES, _MASTER, _EMBEDDED = 0x3EE, 0x3F0, 0x3F8, 0x1011
_WIDE_TEXT, _NARROW_TEXT, _STRING, _TAG_DATA = 0xFA0, 0xFA8, 0xFBA, 0x138B
_CONTAINER = 0xF
_OBJECT_LIST, _HYPERLINK = 0x409, 0xFD7
#: The record options of a hyperlink's second string, which is its target.
_TARGET_OPTIONS = 0x10
_HIDDEN_LOCATIONS = {_NOTES: "speaker notes", _MASTER: "slide master"}
_RECORD = struct.Struct("<HHI")


def read(storage: OleStorage) -> Iterator[Event]:
    if "Current User" in storage and storage.read("Current User")[12:16] == _ENCRYPTED:
        raise UnreadableError("encrypted")
    slide_count, has_text = 0, False
    stream = memoryview(storage.read("PowerPoint Document"))
    for options, type_id, data in _iter_records(stream, is_top_level=True):
        if type_id == _EMBEDDED:
            yield MemberFile(
                "embedded object", decompress_zlib(bytes(data[4:])) if options >> 4 else bytes(data)
            )
        elif options & 0xF == _CONTAINER:
            slide_count += type_id == _SLIDE
            texts: list[str] = []
            notes: list[str] = []
            _collect_text(data, texts, notes)
            location = f"slide {slide_count}" if type_id == _SLIDE else _HIDDEN_LOCATIONS.get(type_id, "")
            has_text = has_text or (bool(texts) and type_id not in _HIDDEN_LOCATIONS)
            text = "\n".join(texts).replace("\r", "\n").replace("\v", "\n")
            yield Part(text, location, type_id not in _HIDDEN_LOCATIONS)
            yield from add_location(location, [Part("\n".join(notes), "comment", visible=False)])
            yield from _read_links(data)
    picture_stream = storage.read("Pictures") if "Pictures" in storage else b""
    if pictures := list_picture_members(iter_office_pictures(picture_stream)):
        yield from pictures
    elif picture_stream and not has_text:
        yield UnreadPart("image_only")


def _collect_text(container: memoryview, texts: list[str], notes: list[str]) -> None:
    for options, type_id, data in _iter_records(container):
        if options & 0xF == _CONTAINER or type_id == _TAG_DATA:
            _collect_text(data, texts, notes)
        elif type_id in (_WIDE_TEXT, _NARROW_TEXT):
            texts.append(str(data, "utf-16-le" if type_id == _WIDE_TEXT else "latin-1", "replace"))
        elif type_id == _STRING and not (note := str(data, "utf-16-le", "replace")).startswith("___PPT"):
            notes.append(note)


def _read_links(container: memoryview) -> Iterator[Hyperlink]:
    for _, type_id, data in _iter_records(container):
        if type_id == _OBJECT_LIST:
            yield from _read_links(data)
        elif type_id == _HYPERLINK:
            for options, child_type, target in _iter_records(data):
                if (options, child_type) == (_TARGET_OPTIONS, _STRING):
                    yield Hyperlink(str(target, "utf-16-le", "replace"))


def _iter_records(stream: memoryview, *, is_top_level: bool = False) -> Iterator[tuple[int, int, memoryview]]:
    """Yield the options, type and data of each record in `stream`.

    Some containers hold data other than records, so an overrun is an error only if `is_top_level`.
    """
    offset = 0
    while offset + _RECORD.size <= len(stream):
        options, type_id, size = _RECORD.unpack_from(stream, offset)
        offset += _RECORD.size + size
        if offset <= len(stream):
            yield options, type_id, stream[offset - size : offset]
        elif is_top_level and type_id:
            raise UnreadableError("corrupt")
