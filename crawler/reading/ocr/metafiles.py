"""Reader for enhanced metafiles ([MS-EMF]), the format of spreadsheet cells that are pasted as a picture."""

import struct

from campuscrawl.reading.ocr.layout import TextCell, format_cells

_STRETCH_BITMAP, _WIDE_TEXT = 81, 84
_GLYPH_INDEX = 0x10
_RECORD = struct.Struct("<II")


def is_metafile(body: bytes) -> bool:
    return body.startswith(b"\x01\0\0\0") and body[40:44] == b" EMF"


def parse_metafile(body: bytes) -> tuple[str, list[bytes]]:
    """Return the text that `body` draws, which needs no OCR, and each of its bitmaps as a BMP file."""
    cells, bitmaps = [], []
    offset = 0
    while offset + _RECORD.size <= len(body):
        record_type, size = _RECORD.unpack_from(body, offset)
        record = body[offset : offset + size]
        offset += max(size, _RECORD.size)
        if record_type == _WIDE_TEXT and (cell := _parse_text(record)):
            cells.append(cell)
        elif record_type == _STRETCH_BITMAP:
            info_start, info_size, bits_start, bits_size = struct.unpack_from("<4I", record, 48)
            header = struct.pack("<2sI4xI", b"BM", 14 + info_size + bits_size, 14 + info_size)
            bitmaps.append(header + record[info_start:][:info_size] + record[bits_start:][:bits_size])
    return format_cells(cells), bitmaps


def _parse_text(record: bytes) -> TextCell | None:
    x, y, length, start, options = struct.unpack_from("<2i3I", record, 36)
    text = record[start : start + 2 * length].decode("utf-16-le", "replace").strip()
    if options & _GLYPH_INDEX or not text:
        return None
    # Many producers leave the bounds empty, so the size comes from the characters' advances.
    (advances_start,) = struct.unpack_from("<I", record, 72)
    advances = struct.unpack_from(f"<{length}I", record, advances_start) if advances_start else (1,)
    return TextCell(text, x, x + sum(advances), y, max(1, *advances))
