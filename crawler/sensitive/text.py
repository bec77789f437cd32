"""Normalized text for detectors, with a mapping back to offsets in the raw text."""

import html
import re
from bisect import bisect_right
from urllib.parse import unquote

from campuscrawl.sensitive.keywords import find_keywords
from campuscrawl.sensitive.label_patterns import Labels
from campuscrawl.sensitive.labels import find_labels
from campuscrawl.sensitive.normalization import INVISIBLE, normalize_width
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.tables.columns import TableColumns

_TAG = r"""<(/?)(span|font|strong|em|wbr|[biu]|t[dhr]|p|br|div|li)
           (?:\ (?:style|class|lang|align|width)=\\?["'][^<>"'\f]{0,300}["'])*\ ?/?>"""
# Control characters are not escaped in practice, so these digits start a number.
_BYTE = r"(?!1\d|0[0-8])[0-9A-Fa-f]{2}"
# One pattern for each first character: a search for a literal is ten times as fast as one for a set.
_ESCAPE_PATTERNS = {
    INVISIBLE: compile_lazily(r"\0\0*"),
    # In "30%1381…" and LIKE '%6222…' the sign starts no escape.
    "%": compile_lazily(rf"%(?![4-9]\d{{12}})(?:25)?{_BYTE}(?:%(?:25)?{_BYTE})*"),
    "&": compile_lazily(r"&(?:amp;)?(?:#\d{1,7}|#[xX][0-9A-Fa-f]{1,6}|[A-Za-z]{2,14});"),
    "\\": compile_lazily(rf"\\(?:u[0-9A-Fa-f]{{4}}|x{_BYTE}|[nrt/])"),
    "<": compile_lazily(_TAG, re.I | re.X),
}
_BACKSLASHED = {"n": "\n", "r": "\r", "t": "\t", "/": "/"}
_TAG_ENDS = {"td": "\t", "th": "\t", "tr": "\n", "p": " ", "div": "\n", "li": "\n"}
_SHAPES = bytes.maketrans(
    b"123456789BCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", b"0" * 9 + b"A" * 51
)
#: An SSN that lacks one digit.
_MIN_DIGITS = 8
# Matched against Text.shape. A space joins digit groups only in the formats of an ID, an SSN or a card.
_LONG_NUMBER = compile_lazily(
    rb"""0(?=[0 -]{%(rest)d})(?<![0/_]0)(?<![/_]A0)  # not a serial number in a path, which most links have
         (?!000-00-00(?![0-]))                       # not an ISO date
         (?: 0{3}(?:\ 0{4}){2,3}(?:\ 0{1,4})?(?!0) | 0{5}\ 0{8}\ 0{3,4}(?!0) | 0{5}\ ?-?\ 0{6,7}(?!0)
           | 0{3}\ 0{6}\ 0{4,5}(?!0) | 00\ 00\ 0{3,4}(?!0) | 0{2,3}\ 0{2,4}\ 0{6,7}(?!0)
           | (?:-?0){%(rest)d,}+ )
         (?:A(?![A0]))?"""
    % {b"rest": _MIN_DIGITS - 1},
    re.X,
)


class Text:
    """A string in its raw and normalized forms."""

    def __init__(self, raw: str) -> None:
        self.raw = raw
        #: Without full-width forms, zero-width characters, escapes, entities and inline tags.
        self.plain = normalize_width(raw)
        #: For each replacement: its start and end in `plain`, then in `raw`.
        self._edits: list[tuple[int, int, int, int]] = []
        escapes = [
            match
            for first, pattern in _ESCAPE_PATTERNS.items()
            if first in self.plain
            for match in pattern.finditer(self.plain)
        ]
        if escapes:
            self._decode_escapes(sorted(escapes, key=re.Match.start))
        #: A byte for each character of `plain`, for fast searches; "?" where it is not ASCII.
        self.ascii = self.plain.encode("ascii", "replace")
        #: The same, with "0" for every digit and "A" for every letter.
        self.shape = self.ascii.translate(_SHAPES)
        #: The spans of the numbers of eight or more digits.
        self.long_numbers = list(map(re.Match.span, _LONG_NUMBER.finditer(self.shape)))
        #: The offsets of each topic's keywords.
        self.keywords = find_keywords(self.plain, self.ascii)
        self.columns = TableColumns(self.plain, self.keywords.get("sql", ()))

    def get_labels(self, start: int, end: int, *, adjacent: bool = False) -> Labels:
        """Return the labels of a span. With `adjacent`, no other words may precede the value."""
        return find_labels(self.plain, self.columns, start, end, adjacent)

    def to_raw_span(self, start: int, end: int) -> tuple[int, int]:
        """Convert a span of `plain` to the corresponding span of `raw`."""
        return (
            (self._locate_source(start)[0], self._locate_source(end - 1)[1]) if self._edits else (start, end)
        )

    def _locate_source(self, offset: int) -> tuple[int, int]:
        index = bisect_right(self._edits, offset, key=lambda edit: edit[0])
        if index:
            _, end, raw_start, raw_end = self._edits[index - 1]
            if offset < end:
                return raw_start, raw_end
            offset += raw_end - end
        return offset, offset + 1

    def _decode_escapes(self, escapes: list[re.Match[str]]) -> None:
        pieces: list[str] = []
        position = length = 0
        for match in escapes:
            start, end = match.span()
            if start >= position:
                decoded = normalize_width(_decode_escape(match)).replace(INVISIBLE, "")
                pieces += self.plain[position:start], decoded
                length += start - position + len(decoded)
                self._edits.append((length - len(decoded), length, start, end))
                position = end
        self.plain = "".join(pieces) + self.plain[position:]


def _decode_escape(match: re.Match[str]) -> str:
    written = match[0]
    if written[0] == "%":
        return unquote(written.replace("%25", "%"))
    if written[0] == "&":
        return html.unescape(html.unescape(written))
    if written[0] == "\\":
        return _BACKSLASHED.get(written[1]) or chr(int(written[2:], 16))
    if written[0] == "<":
        name = match[2].lower()
        return "\n" if name == "br" else _TAG_ENDS.get(name, "") if match[1] else ""
    return ""
