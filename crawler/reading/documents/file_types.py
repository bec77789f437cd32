"""Detection of a body's file type from its first bytes."""

import re

from w3lib.encoding import read_bom

from campuscrawl.file_signatures import DISTINCTIVE_SIGNATURE, match_signature

_HEAD_BYTES = 4096
_HTML_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s{0,999}+(?:<(?:\?|!--)[^>]{0,999}+>\s{0,999}+){0,9}<(?:!doctype html|html)", re.I
)
_CONTROL_BYTES = bytes({*range(32)} - {*b"\t\n\v\f\r\x1a\x1b"})
_ROOT = re.compile(r"(?>\s+|<\?.*?>|<!--.*?-->|<!doctype[^>]*>)*+<(?:[\w.-]+:)?([\w.-]+)", re.I | re.S)
_OFFICE_ROOTS = {"Workbook": "spreadsheetml", "wordDocument": "wordml", "HWPML": "hwpml"}
_OFFICE_NAMESPACES = {"office/2006/xmlPackage": "wordml", "opendocument:xmlns:office": "flat_odf"}
_FEED_ROOTS = {"rss", "feed", "RDF", "urlset", "sitemapindex", "svg"}
_HTML_TAG = re.compile(
    r"<(?:!doctype html|html|head|body|meta|title|script|style|link|table|div|p|a|h[1-6]|br|span|ul|li|form"
    r"|i?frame|frameset|center|font|img|pre|b)[\s/>]",
    re.I,
)
#: An optional mbox separator, then header lines up to one that only mail has.
_MIME_HEADERS = re.compile(
    r"(?:From \S+ .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?"
    r"(?:(?i:mime-version:|content-type:\s*multipart/|content-transfer-encoding:|message-id:\s*<)"
    r"|Return-Path:|Received: (?:from|by) |From:.*@)"
)
_PDF_END = re.compile(rb"%%EOF[\s\0]*+(?:<[^<>]*+>\s*+)*+\Z")
#: The maximum length of the text before a file's signature, and of leading bytes that include NUL.
_MAX_LEADING_TEXT, _MAX_LEADING_BINARY = 64 * 1024, 1024
_JSON = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*\[\s*"')
_STARTS_WITH_TAG = re.compile(rb"\s*<[!?]?[a-zA-Z-]+[\s>]")
_ISO_9660 = slice(0x8001, 0x8006)

#: Bytes that download scripts often emit before a file.
LEADING_JUNK = b"\xef\xbb\xbf \t\r\n\v\f"
#: File types that need only a text decoder or the HTML parser.
TEXT_TYPES = frozenset({"html", "text", "json", "xml"})


def detect_file_type(body: bytes, content_type: str = "") -> str:
    """Return the file type of `body`.

    `content_type` is used only to decide whether text that does not start like HTML is HTML.
    """
    return locate_file(body, content_type)[0]


def locate_file(body: bytes, content_type: str = "") -> tuple[str, int]:
    """Return the file type of `body` and the file's offset, after any output that a script sent before it."""
    file_type = _detect_type_at_start(body, content_type)
    if (file_type in TEXT_TYPES or file_type in ("binary", "pdf")) and (offset := _find_signature(body)):
        return match_signature(body[offset : offset + _HEAD_BYTES]) or file_type, offset
    return file_type, 0


def _find_signature(body: bytes) -> int:
    """Return the offset of the file that `body` ends with, or 0 if it at most quotes a signature."""
    if body.startswith((b"%PDF", b"\xff\xfe", b"\xfe\xff")):
        return 0
    first_nul = body.find(b"\0")
    if first_nul >= 0 or _PDF_END.search(body[-1024:]):
        match = DISTINCTIVE_SIGNATURE.search(body, 0, _MAX_LEADING_TEXT)
        if match and (first_nul < 0 or match.start() < max(first_nul, _MAX_LEADING_BINARY)):
            return match.start()
    if body[-16:].rstrip(b"\0\r\n ").endswith(b"}"):
        offset = body.find(b"{\\rtf1", 0, _MAX_LEADING_TEXT)
        if offset > 0 and body[offset - 1] in b">\n" and body.count(b"{", offset) == body.count(b"}", offset):
            return offset
    return 0


def _detect_type_at_start(body: bytes, content_type: str) -> str:
    if _HTML_START.match(body):
        return "html"
    head = body[:_HEAD_BYTES]
    if file_type := match_signature(head):
        return file_type
    if encoding := read_bom(head)[0]:
        head = head.decode(encoding, "ignore").encode()
    head = head.removeprefix(b"\xef\xbb\xbf")
    control_count = len(head) - len(head.translate(None, _CONTROL_BYTES))
    if control_count > len(head) // 25 + 1 and not _STARTS_WITH_TAG.match(head):
        return "media" if body[_ISO_9660] == b"CD001" else "binary"
    return _detect_text_type(head.decode("latin-1"), body, content_type.lower())


def _detect_text_type(head: str, body: bytes, content_type: str) -> str:
    is_served_as_html = "html" in content_type
    if root := _ROOT.match(head):
        if office_type := _OFFICE_ROOTS.get(root[1]):
            return office_type
        if root[1].lower() == "html":
            return "html"
        for namespace, office_type in _OFFICE_NAMESPACES.items():
            if namespace in head:
                return office_type
        if head.lstrip().startswith("<?xml") and (root[1] in _FEED_ROOTS or not is_served_as_html):
            return "xml"
        has_html_tags = _HTML_TAG.search(head) and "xml" not in content_type
        return "html" if is_served_as_html or has_html_tags else "xml"
    if _JSON.match(head):
        return "json"
    if _MIME_HEADERS.match(head):
        return "mime"
    # Download scripts serve any file as text/html, and a page may start with a script's warning.
    if is_served_as_html and (not body or b"</" in body or _HTML_TAG.search(head)):
        return "html"
    return "html" if head.lstrip().startswith("<!") and b"</" in body else "text"
