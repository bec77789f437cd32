"""Extraction of the pictures that legacy Office files, RTF and web pages embed."""

import binascii
import re
import struct
from collections.abc import Iterator

from campuscrawl.reading.document import Document

#: An [MS-ODRAW] BLIP record of a JPEG or PNG: its type, its size, one or two digests and a tag.
_BLIP = re.compile(rb"[\x1d\x1e\x2a]\xf0(.{4})(.{17}|.{33})(?=\x89PNG|\xff\xd8\xff)", re.S)
_RTF_BLIP = re.compile(rb"\\(?:png|jpeg)blip(?:\s|\\[a-z]+-?\d*|\{[^{}]*\}|\})*+([\da-fA-F\s]++)")
_BIFF_RECORD = struct.Struct("<HH")
_DRAWING_GROUP, _CONTINUE = 0xEB, 0x3C
#: A shorter `data:` URI is a placeholder or an icon.
_MIN_DATA_URI_LENGTH = 1000


def iter_office_pictures(stream: bytes) -> Iterator[bytes]:
    """Yield each JPEG and PNG file in `stream`, a stream of a Word, Excel or PowerPoint 97 file."""
    offset = 0
    while match := _BLIP.search(stream, offset):
        offset = max(match.end(1) + int.from_bytes(match[1], "little"), match.end())
        yield stream[match.end() : offset]


def join_drawing_records(workbook: bytes) -> bytes:
    """Return the drawing group of the Excel 97 stream `workbook`, which splits it into records."""
    chunks: list[bytes] = []
    offset = 0
    while offset + _BIFF_RECORD.size <= len(workbook) and (chunks or offset or _BLIP.search(workbook)):
        record_type, size = _BIFF_RECORD.unpack_from(workbook, offset)
        offset += _BIFF_RECORD.size + size
        if record_type == _DRAWING_GROUP or (chunks and record_type == _CONTINUE):
            chunks.append(workbook[offset - size : offset])
        elif chunks:
            break
    return b"".join(chunks)


def iter_rtf_pictures(body: bytes) -> Iterator[bytes]:
    """Yield each JPEG and PNG file in the RTF document `body`."""
    for match in _RTF_BLIP.finditer(body):
        digits = b"".join(match[1].split())
        yield binascii.a2b_hex(digits[: len(digits) // 2 * 2])


def iter_inline_pictures(document: Document) -> Iterator[tuple[str, bytes]]:
    """Yield the location and content of each raster picture that `document` embeds as a `data:` URI."""
    for number, image in enumerate(document.images, 1):
        if len(image.data_uri) >= _MIN_DATA_URI_LENGTH:
            header, _, data = image.data_uri.partition(",")
            if header.endswith(";base64") and "svg" not in header:
                try:
                    yield f"picture {number}", binascii.a2b_base64(data.encode() + b"==")
                except binascii.Error:
                    continue  # A browser does not display it either.
