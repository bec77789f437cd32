"""Reader for Outlook items, following [MS-OXMSG]."""

import re
from collections.abc import Iterator

from compressed_rtf import decompress

from campuscrawl.reading.document import Part
from campuscrawl.reading.documents.charsets import decode_text, report_misdecoded
from campuscrawl.reading.documents.events import Event, FieldEvent, MemberFile, handle_errors
from campuscrawl.reading.documents.storage import OleStorage

_STRING_STREAM = re.compile(r"__substg1\.0_([0-9A-F]{4})[01]01([EF])(?:-[0-9A-F]{8})?")
_SUBJECT, _BODY, _HTML, _LONG_FILE_NAME, _FILE_NAME = "0037", "1000", "1013", "3707", "3704"
_HTML_STREAM, _RTF_STREAM, _DATA_STREAM = (f"__substg1.0_{tag}0102" for tag in (_HTML, "1009", "3701"))


def read(storage: OleStorage) -> Iterator[Event]:
    """Yield the item in `storage`. An attached item is a nested storage, which the OLE reader visits."""
    strings = _read_strings(storage)
    yield FieldEvent("title", strings.pop(_SUBJECT, ""))
    yield from handle_errors(_read_body(storage, strings.pop(_BODY, ""), strings.pop(_HTML, "")))
    headers = list(strings.values())
    for child in storage.iter_storages():
        yield from handle_errors(_read_attachment(child), "attachment")
        headers += _read_strings(child).values()
    yield Part("\n".join(headers), "headers", visible=False)


def _read_body(storage: OleStorage, text: str, html: str) -> Iterator[Event]:
    """Yield the HTML body, which keeps tables and links, or else the plain text and the RTF."""
    if _HTML_STREAM in storage:
        yield MemberFile("", storage.read(_HTML_STREAM), "text/html")
    elif html:
        yield MemberFile("", html.encode("utf-8-sig"), "text/html")
    elif _RTF_STREAM in storage and not text.strip():
        yield MemberFile("", decompress(storage.read(_RTF_STREAM)))
    yield Part(text, visible=not (html or _HTML_STREAM in storage))
    yield from report_misdecoded(text)


def _read_attachment(storage: OleStorage) -> Iterator[Event]:
    if _DATA_STREAM in storage:
        strings = _read_strings(storage)
        name = strings.get(_LONG_FILE_NAME) or strings.get(_FILE_NAME) or "attachment"
        yield MemberFile(name, storage.read(_DATA_STREAM))


def _read_strings(storage: OleStorage) -> dict[str, str]:
    """Return the string properties of `storage` by id. A property's several values are joined as lines."""
    strings: dict[str, str] = {}
    for match in filter(None, map(_STRING_STREAM.fullmatch, storage.list_names())):
        content = storage.read(match[0])
        text = content.decode("utf-16-le", "replace") if match[2] == "F" else decode_text(content)[1]
        text = text.replace("\0", "").replace("\r\n", "\n")
        strings[match[1]] = f"{strings[match[1]]}\n{text}" if match[1] in strings else text
    return strings
