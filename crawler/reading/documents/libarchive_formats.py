"""Reader for 7z and RAR, through the system's libarchive. Members are extracted in memory."""

import contextlib
import ctypes
import io
import locale
import re
from collections.abc import Iterator
from typing import Any

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart, UnreadReason
from campuscrawl.reading.documents.charsets import decode_text
from campuscrawl.reading.documents.events import MAX_MEMBER_SIZE, Event, FieldEvent, MemberFile

#: The format's name, by file type.
FORMATS = {"sevenzip": "7z", "rar": "rar"}
_RAR5_SIGNATURE = b"Rar!\x1a\x07\x01"
#: The end-of-archive block of RAR 4 or RAR 5.
_RAR_END = re.compile(rb"\x7b.[\0\x40][\x07-\x14]\0|\x03\x05[\0\x04][\0\x01]", re.S)
_BLOCK_BYTES = 64 * 1024
#: libarchive distinguishes the causes of an error only in its message.
_REASON_BY_MESSAGE: dict[str, UnreadReason] = {
    "encrypt": "encrypted",
    "allocate": "too_large",
    "support": "unsupported",
}


def read(file_type: str, body: bytes, legacy_encoding: str) -> Iterator[Event]:
    yield FieldEvent("format", FORMATS[file_type])
    try:
        import libarchive
    except (OSError, AttributeError):  # The system has no libarchive.
        raise UnreadableError("unsupported") from None
    # libarchive converts names to the locale's encoding, and drops those that it cannot represent.
    with contextlib.suppress(locale.Error):
        locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
    format_name = "7zip" if file_type == "sevenzip" else "rar5" if body.startswith(_RAR5_SIGNATURE) else "rar"
    entry_count = 0
    try:
        with libarchive.memory_reader(body, format_name, "none") as archive:
            for entry in archive:
                entry_count += 1
                name = entry.pathname or f"member {entry_count}"
                name = decode_text(name, legacy_encoding)[1] if isinstance(name, bytes) else name
                yield Part(name, "file names", visible=False)
                try:
                    # The binding has no property for this.
                    if libarchive.ffi.libarchive.archive_entry_is_encrypted(ctypes.c_void_p(entry._entry_p)):
                        yield UnreadPart("encrypted", name)
                    elif entry.isfile and entry.size != 0:
                        yield _extract_member(entry, name)
                except libarchive.ArchiveError as error:
                    yield UnreadPart(_get_reason(error.msg), name)
    except libarchive.ArchiveError as error:
        raise UnreadableError(_get_reason(error.msg)) from None
    # libarchive treats a truncated header as the end of the archive.
    if not (_RAR_END.search(body[-1024:]) if file_type == "rar" else entry_count):
        yield UnreadPart("corrupt")


def _extract_member(entry: Any, name: str) -> MemberFile | UnreadPart:
    declared_size = entry.size
    if (declared_size or 0) > MAX_MEMBER_SIZE:
        return UnreadPart("too_large", name)
    content = io.BytesIO()
    for block in entry.get_blocks(_BLOCK_BYTES):
        content.write(block)
        if content.tell() > MAX_MEMBER_SIZE:
            return UnreadPart("too_large", name)
    # A checksum error in a 7z member is only a warning, after which the size is wrong.
    if declared_size not in (None, content.tell()):
        return UnreadPart("corrupt", name)
    return MemberFile(name, content.getvalue())


def _get_reason(message: object) -> UnreadReason:
    text = str(message).lower()
    return next((reason for keyword, reason in _REASON_BY_MESSAGE.items() if keyword in text), "corrupt")
