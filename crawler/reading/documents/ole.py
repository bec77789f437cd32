"""Reader for OLE compound files: legacy Office, WPS (.wps, .et, .dps), HWP and embedded objects."""

import contextlib
import io
from collections.abc import Callable, Iterator

import msoffcrypto
from olefile import OleFileIO

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents import charsets, doc, hwp, msg, ppt, xls
from campuscrawl.reading.documents.events import Event, FieldEvent, MemberFile, add_location, handle_errors
from campuscrawl.reading.documents.storage import OleStorage

_TITLE, _CODE_PAGE = 2, 1
_PROPERTIES = (3, 4, 5, 6)  # Subject, author, keywords and comments.
#: Excel and PowerPoint encrypt a write-protected file with a built-in password, and open it without asking.
_DEFAULT_PASSWORDS = {
    "ooxml": "VelvetSweatshop",
    "xls97": "VelvetSweatshop",
    "ppt97": "/01Hannes Ruescher/01",
}


def read(body: bytes) -> Iterator[Event]:
    with OleFileIO(io.BytesIO(body)) as file:
        root = OleStorage(file, file.root)
        if not (selected := _select_reader(root)):
            raise UnreadableError("unsupported")
        yield FieldEvent("format", selected[0])
        yield from handle_errors(selected[1](root))
        yield from _read_embedded(root)
        if "\x05SummaryInformation" in root:
            yield from handle_errors(_read_properties(file), "properties")
        if root.has_truncated_stream:
            yield UnreadPart("corrupt")


def decrypt_with_default_password(body: bytes) -> bytes | None:
    """Return the decrypted file, or None if `body` has another password or an unknown encryption method."""
    with contextlib.suppress(Exception):
        file, decrypted = msoffcrypto.OfficeFile(io.BytesIO(body)), io.BytesIO()
        file.load_key(password=_DEFAULT_PASSWORDS[file.format])
        file.decrypt(decrypted)
        return decrypted.getvalue()
    return None


def _select_reader(storage: OleStorage) -> tuple[str, Callable[[OleStorage], Iterator[Event]]] | None:
    return next((reader for stream, reader in _READERS.items() if stream in storage), None)


def _read_embedded(storage: OleStorage) -> Iterator[Event]:
    for child in storage.iter_storages():
        if selected := _select_reader(child):
            yield from add_location("embedded object", handle_errors(selected[1](child)))
        yield from _read_embedded(child)


def _read_properties(file: OleFileIO) -> Iterator[Event]:
    values = file.getproperties("\x05SummaryInformation")

    def get_property(key: int) -> str:
        value = values.get(key)
        if isinstance(value, bytes):
            return value.decode(charsets.get_codec(values.get(_CODE_PAGE, 1252) & 0xFFFF), "replace")
        return value.rstrip("\0") if isinstance(value, str) else ""

    yield FieldEvent("title", get_property(_TITLE))
    yield Part("\n".join(map(get_property, _PROPERTIES)), "properties", visible=False)


def _report_encrypted(_: OleStorage) -> Iterator[Event]:
    yield UnreadPart("encrypted")


def _read_wrapped_file(storage: OleStorage) -> Iterator[Event]:
    yield MemberFile("", storage.read("Package" if "Package" in storage else "CONTENTS"))


def _read_packaged_file(storage: OleStorage) -> Iterator[Event]:
    """Yield the file in an OLE Packager stream: a label, a source path, a temporary path and the content."""
    stream = storage.read("\x01Ole10Native")
    if stream[4:6] != b"\x02\0":  # Application-specific data.
        raise UnreadableError("unsupported")
    label, _, rest = stream[6:].split(b"\0", 2)
    start = 8 + int.from_bytes(rest[4:8], "little") + 4
    size = int.from_bytes(rest[start - 4 : start], "little")
    yield MemberFile(charsets.decode_text(label)[1], rest[start : start + size])


def _skip_equation(_: OleStorage) -> Iterator[Event]:
    """Yield nothing: an equation contains no prose, and a paper may contain hundreds."""
    yield from ()


#: The format and its reader, by the name of the stream that identifies the format.
_READERS: dict[str, tuple[str, Callable[[OleStorage], Iterator[Event]]]] = {
    "EncryptedPackage": ("ooxml", _report_encrypted),
    "WordDocument": ("doc", doc.read),
    "Workbook": ("xls", xls.read),
    "Book": ("xls", xls.read),
    "PowerPoint Document": ("ppt", ppt.read),
    "FileHeader": ("hwp", hwp.read),
    # The message class, in Unicode or in a code page, and the named properties of a top-level item.
    **dict.fromkeys(
        ["__substg1.0_001A001F", "__substg1.0_001A001E", "__nameid_version1.0"], ("msg", msg.read)
    ),
    "Package": ("ole", _read_wrapped_file),
    "CONTENTS": ("ole", _read_wrapped_file),
    "\x01Ole10Native": ("ole", _read_packaged_file),
    "Equation Native": ("ole", _skip_equation),
}
