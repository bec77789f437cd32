"""Reader for PDF: each page's text, annotations and form fields, and attached files."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, groupby
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart, UnreadReason
from campuscrawl.reading.documents.events import (
    Event,
    FieldEvent,
    Hyperlink,
    MemberFile,
    check_size,
    handle_errors,
)
from campuscrawl.reading.documents.pdf_tables import TableExtractor
from campuscrawl.reading.ocr.pdf_pages import read_page_pictures

_INSIDE_TOKEN = re.compile(r"[\w-]{2}", re.A)
_PROPERTY_KEYS = (b"Author", b"Subject", b"Keywords")


def read(body: bytes, ocr_cache_path: str) -> Iterator[Event]:
    try:
        document = pdfium.PdfDocument(body)
    except pdfium.PdfiumError as error:
        is_encrypted = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise UnreadableError("encrypted" if is_encrypted else "corrupt") from None
    with closing(document):
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            yield UnreadPart("unsupported", "XFA form")
        document.init_forms()
        yield FieldEvent("title", _get_string(raw.FPDF_GetMetaText, document, b"Title"))
        yield from _read_pages(document, ocr_cache_path)
        properties = (_get_string(raw.FPDF_GetMetaText, document, key) for key in _PROPERTY_KEYS)
        yield Part("\n".join(properties), "properties", visible=False)
        titles = (_get_string(raw.FPDFBookmark_GetTitle, bookmark) for bookmark in document.get_toc())
        yield Part("\n".join(titles), "bookmarks", visible=False)
        for index in range(document.count_attachments()):
            yield from handle_errors(
                _read_attachment(document.get_attachment(index)), f"attachment {index + 1}"
            )
    # PDFium reads a truncated file without reporting an error.
    if body.rfind(b"%%EOF") < body.rfind(b"endobj"):
        yield UnreadPart("corrupt")


def _read_pages(document: pdfium.PdfDocument, ocr_cache_path: str) -> Iterator[Event]:
    unread: dict[UnreadReason, list[int]] = defaultdict(list)
    has_text = False
    extractor = TableExtractor()
    pending: list[Part] = []
    for number in range(1, len(document) + 1):
        events = handle_errors(_read_page(document, number, extractor, ocr_cache_path))
        first = next(events)
        if pending and isinstance(first, Part):
            pending[0] = pending[0]._replace(text=extractor.remove_carried_text(pending[0].text))
        yield from pending
        pending = []
        for event in chain([first], events):
            if isinstance(event, UnreadPart):
                unread[event.reason].append(number)
            elif isinstance(event, Part):
                has_text = has_text or bool(event.text.strip())
                pending.append(event)
            else:
                yield event
    yield from pending
    # Corrupt pages appear blank, and a published file is unlikely to be blank.
    if not (has_text or unread):
        yield UnreadPart("image_only")
    for reason, numbers in unread.items():
        yield UnreadPart(reason, "" if len(numbers) == len(document) else _format_page_ranges(numbers))


def _read_page(
    document: pdfium.PdfDocument, number: int, extractor: TableExtractor, ocr_cache_path: str
) -> Iterator[Event]:
    location = f"page {number}"
    with closing(document[number - 1]) as page:
        text_page = page.get_textpage()
        text = extractor.extract_text(text_page)
        yield Part(text.replace("\0", ""), location)
        for index in range(raw.FPDFPage_GetAnnotCount(page)):
            annotation = raw.FPDFPage_GetAnnot(page, index)
            try:
                yield from _read_annotation(document, annotation, location)
                if href := _get_link_target(document, annotation):
                    yield Part(href, f"{location} > link", visible=False)
                    yield Hyperlink(href, _get_link_text(annotation, text_page, text))
            finally:
                raw.FPDFPage_CloseAnnot(annotation)
        yield from read_page_pictures(page, text_page, text, location, ocr_cache_path)


def _read_annotation(document: pdfium.PdfDocument, annotation: Any, location: str) -> Iterator[Event]:
    def get_entry(key: bytes) -> str:
        return _get_string(raw.FPDFAnnot_GetStringValue, annotation, key)

    def get_field_string(getter: Callable[..., int]) -> str:
        return _get_string(getter, document.formenv, annotation) if document.formenv else ""

    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_WIDGET:
        if value := get_field_string(raw.FPDFAnnot_GetFormFieldValue) or get_entry(b"V"):
            label = get_entry(b"TU") or get_field_string(raw.FPDFAnnot_GetFormFieldName) or get_entry(b"T")
            yield Part(f"{label}: {value}", f"{location} > form field")
    elif subtype != raw.FPDF_ANNOT_POPUP and (comment := get_entry(b"Contents") or get_entry(b"RC")):
        yield Part(comment, f"{location} > comment", visible=False)
    if subtype == raw.FPDF_ANNOT_FILEATTACHMENT and (file := raw.FPDFAnnot_GetFileAttachment(annotation)):
        yield from _read_attachment(pdfium.PdfAttachment(file, document))


def _get_link_target(document: pdfium.PdfDocument, annotation: Any) -> str:
    """Return the URI or the file path that `annotation` opens, or an empty string."""
    if not (action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))):
        return ""
    is_uri = raw.FPDFAction_GetType(action) == raw.PDFACTION_URI
    getter = partial(raw.FPDFAction_GetURIPath, document) if is_uri else raw.FPDFAction_GetFilePath
    size = getter(action, None, 0)
    target = ctypes.create_string_buffer(size + 1)
    getter(action, target, size)
    return target.value.decode(errors="replace")


def _get_link_text(annotation: Any, text_page: pdfium.PdfTextPage, page_text: str) -> str:
    """Return the text under `annotation`, unless its rectangle cuts a word or a number.

    A partial value would not be masked.
    """
    box = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, box)
    (left, right), (bottom, top) = sorted([box.left, box.right]), sorted([box.bottom, box.top])
    text: str = text_page.get_text_bounded(left, bottom, right, top).strip()
    start = page_text.find(text)
    end = start + len(text)
    edges = (page_text[max(0, start - 1) : start + 1], page_text[max(0, end - 1) : end + 1])
    return "" if start < 0 or any(map(_INSIDE_TOKEN.fullmatch, edges)) else text


def _read_attachment(attachment: pdfium.PdfAttachment) -> Iterator[Event]:
    yield MemberFile(attachment.get_name(), check_size(bytes(attachment.get_data())))


def _get_string(getter: Callable[..., int], *arguments: Any) -> str:
    """Call `getter`, a PDFium function that returns a size and then fills a buffer with UTF-16."""
    size = getter(*arguments, None, 0)
    if size <= 2:
        return ""
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace").replace("\r", "\n")


def _format_page_ranges(numbers: list[int]) -> str:
    spans = []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in group)
        spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    return f"page{'s' * (len(numbers) > 1)} {', '.join(spans)}"
