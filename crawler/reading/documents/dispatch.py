"""Dispatch of a body to the reader for its format, recursing into member files within limits."""

import dataclasses
import re
from collections.abc import Iterator

from campuscrawl.reading.document import Part, UnreadPart, UnreadReason
from campuscrawl.reading.documents import (
    archives,
    flat_xml,
    libarchive_formats,
    mime,
    ole,
    pdf,
    rtf,
    sqlite,
    zip_documents,
)
from campuscrawl.reading.documents.charsets import decode_text
from campuscrawl.reading.documents.events import (
    Event,
    FieldEvent,
    Hyperlink,
    MemberFile,
    add_location,
    handle_errors,
)
from campuscrawl.reading.documents.file_types import LEADING_JUNK, TEXT_TYPES, detect_file_type, locate_file
from campuscrawl.reading.documents.internal_files import iter_file_type_parts
from campuscrawl.reading.documents.ipc import ReaderOptions
from campuscrawl.reading.documents.links import LinkResolver
from campuscrawl.reading.documents.text import read_text
from campuscrawl.reading.html import read_html
from campuscrawl.urls import NormalizedUrl

MAX_DEPTH = 8
MAX_MEMBERS = 20_000
MAX_LINKS = 50_000
MAX_UNPACKED_BYTES = 1024 * 1024 * 1024
MAX_CHARACTERS = 64 * 1024 * 1024

_UNSUPPORTED_TYPES: dict[str, tuple[str, UnreadReason]] = {
    "media": ("media", "unsupported"),
    "egg": ("egg", "unsupported"),
    "hwp3": ("hwp", "unsupported"),
    "drm": ("drm", "encrypted"),
}
_SUPPORTED_EXTENSION = re.compile(r"\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|hwpx?|zip)$", re.I)


class FileDispatcher:
    """Reads one file and its nested members, which share the size and depth limits."""

    def __init__(self, options: ReaderOptions, url: NormalizedUrl | None) -> None:
        self._options = options
        self._url = url
        self._member_count = self._unpacked_bytes = 0
        self._links = LinkResolver(url)

    def read(self, body: bytes, content_type: str, name: str) -> Iterator[Part | UnreadPart | FieldEvent]:
        yield from self._read_within_limits(MemberFile(name, body, content_type))
        if links := list(self._links.by_id.values()):
            yield FieldEvent("links", links[:MAX_LINKS])
        if len(links) > MAX_LINKS:
            yield UnreadPart("too_large", "links")

    def _read_within_limits(self, file: MemberFile) -> Iterator[Part | UnreadPart | FieldEvent]:
        remaining_length = MAX_CHARACTERS
        for event in self._read_recursively(file, 0):
            assert not isinstance(event, MemberFile | Hyperlink)
            if isinstance(event, Part):
                if len(event.text) > remaining_length:
                    # Truncate at a line boundary, because a partial value would not be masked.
                    yield event._replace(text=event.text[:remaining_length].rpartition("\n")[0])
                    yield UnreadPart("too_large", event.location)
                    return
                remaining_length -= len(event.text)
            yield event
            if self._member_count > MAX_MEMBERS or self._unpacked_bytes > MAX_UNPACKED_BYTES:
                yield UnreadPart("too_large")
                return

    def _read_recursively(self, file: MemberFile, depth: int) -> Iterator[Event]:
        for event in handle_errors(self._read_file(file, depth)):
            if isinstance(event, Hyperlink):
                if len(self._links.by_id) <= MAX_LINKS:
                    self._links.add_link(event, is_in_member=depth > 0)
            elif not isinstance(event, MemberFile):
                yield event
            elif depth == MAX_DEPTH:
                yield UnreadPart("too_deep", event.name)
            else:
                self._member_count += 1
                self._unpacked_bytes += len(event.body)
                yield from add_location(event.name, self._read_recursively(event, depth + 1))

    def _read_file(self, file: MemberFile, depth: int) -> Iterator[Event]:
        name, body, content_type = file
        legacy_encoding = self._options.legacy_encoding
        file_type, offset = locate_file(body, content_type)
        if offset:
            yield from _read_leading_bytes(body[:offset], legacy_encoding)
            body = body[offset:]
        yield from iter_file_type_parts(body)
        if file_type == "html":
            page = read_html(body, None if depth else self._url, content_type, self._options.user_agent)
            for field in dataclasses.fields(page):
                value = getattr(page, field.name)
                yield from value if field.name in ("parts", "unread") else [FieldEvent(field.name, value)]
            if depth and content_type:  # The body of a mail or an MHT file, not a page in an archive.
                yield from (Hyperlink(link.url.href, link.text) for link in page.links)
        elif file_type in TEXT_TYPES:
            yield from read_text(body, file_type, content_type, name, legacy_encoding)
        elif file_type in flat_xml.FILE_TYPES:
            yield from flat_xml.read(file_type, decode_text(body, legacy_encoding, content_type)[1])
        elif file_type in archives.COMPRESSORS:
            yield from archives.read_compressed(file_type, body, name)
        elif file_type in libarchive_formats.FORMATS:
            yield from libarchive_formats.read(file_type, body, legacy_encoding)
        elif file_type == "tar":
            yield from archives.read_tar(body, legacy_encoding)
        elif file_type == "zip":
            yield from zip_documents.read(body.lstrip(LEADING_JUNK), legacy_encoding)
        elif file_type == "ole":
            yield from self._read_compound_file(file._replace(body=body.lstrip(LEADING_JUNK)), depth)
        elif file_type == "pdf":
            yield from pdf.read(body, self._options.ocr_cache_path)
        elif file_type == "image":
            from campuscrawl.reading.ocr.pictures import read_picture_file

            yield FieldEvent("format", "image")
            yield from read_picture_file(body, self._options.ocr_cache_path)
        elif file_type == "rtf":
            yield from rtf.read(body)
        elif file_type == "sqlite":
            yield from sqlite.read(body)
        elif file_type == "mime":
            yield from mime.read(body)
        elif file_type in _UNSUPPORTED_TYPES:
            yield FieldEvent("format", _UNSUPPORTED_TYPES[file_type][0])
            yield UnreadPart(_UNSUPPORTED_TYPES[file_type][1])
        else:
            yield UnreadPart("corrupt" if _SUPPORTED_EXTENSION.search(name) else "unsupported")

    def _read_compound_file(self, file: MemberFile, depth: int) -> Iterator[Event]:
        for event in ole.read(file.body):
            is_encrypted = isinstance(event, UnreadPart) and event == UnreadPart("encrypted")
            if is_encrypted and (decrypted := ole.decrypt_with_default_password(file.body)):
                yield from self._read_file(file._replace(body=decrypted), depth)
                return
            yield event


def _read_leading_bytes(content: bytes, legacy_encoding: str) -> Iterator[Event]:
    if content := content.lstrip(LEADING_JUNK + b"\0"):
        yield Part(
            decode_text(content, legacy_encoding)[1].replace("\0", " "), "leading bytes", visible=False
        )
        if detect_file_type(content.strip(b"\0")) == "binary":
            yield UnreadPart("unsupported", "leading bytes")
