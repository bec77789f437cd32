"""Reader for plain text, CSV, JSON and XML."""

import csv
import html
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from campuscrawl.reading.document import Part, UnreadPart
from campuscrawl.reading.documents import charsets
from campuscrawl.reading.documents.events import FieldEvent

_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[nrt/\\]")
_SHORT_ESCAPES = {"\\n": "\n", "\\r": "\n", "\\t": " ", "\\/": "/", "\\\\": "\\"}
_QUOTED_FIELD = re.compile(r'"[^"]*"')
_TABLE_HINT = re.compile(r"\.[ct]sv$|csv|separated-values|ms-excel|\.xls$", re.I)
_CODE_HINT = re.compile(r"\.(?:m?js|css|json)$|script|css|json", re.I)
_SAMPLE_CHARACTERS = 16_384


def read_text(
    body: bytes, file_type: str, content_type: str, name: str, legacy_encoding: str
) -> Iterator[Part | UnreadPart | FieldEvent]:
    _, text = charsets.decode_text(body, legacy_encoding, content_type)
    yield from charsets.report_misdecoded(text)
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", " ")
    hints = (name[-8:], content_type)
    if file_type == "xml":
        text = html.unescape(text)
    elif file_type == "json" or any(map(_CODE_HINT.search, hints)):
        text = _ESCAPE.sub(_decode_escape, text)
    elif table := _parse_csv(text, has_hint=any(map(_TABLE_HINT.search, hints))):
        file_type, text = "csv", table
    yield FieldEvent("format", file_type)
    yield Part(text, grid=file_type == "csv")


def format_grid_row(cells: Iterable[str]) -> str:
    """Join `cells` with tabs. Tabs and line breaks in a cell become spaces, to preserve the columns."""
    line = "\0".join(cells).rstrip("\0")
    return line.replace("\t", " ").replace("\n", " ").replace("\r", " ").replace("\0", "\t")


def _decode_escape(match: re.Match[str]) -> str:
    escape = match[0]
    return _SHORT_ESCAPES.get(escape) or bytes.fromhex(escape.replace("\\u", "")).decode(
        "utf-16-be", "replace"
    )


def _parse_csv(text: str, *, has_hint: bool) -> str | None:
    """Return `text` as a tab-separated grid, or None if it is not a table."""
    separator = _detect_separator(text[:_SAMPLE_CHARACTERS], has_hint=has_hint)
    if not separator:
        return text.replace("\t", " ") if has_hint else None
    if '"' in text:
        try:
            rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
            return "\n".join(map(format_grid_row, rows))
        except csv.Error:
            pass  # An unmatched quote would consume later rows, so treat quotes as text.
    return text if separator == "\t" else text.replace("\t", " ").replace(separator, "\t")


def _detect_separator(sample: str, *, has_hint: bool) -> str | None:
    """Return the separator that occurs equally often in the most lines of `sample`, or None.

    Lines need not all agree, because a table may have a title or a note.
    """
    lines = [line for line in _QUOTED_FIELD.sub("x", sample).split("\n")[:50] if line.strip()]
    best, best_score = None, (0, 0)
    for separator in "\t,;|，" if has_hint else "\t,;|":
        # In prose a space follows each comma, and in code a semicolon ends the line.
        samples = lines if has_hint else [line.rstrip(";").replace(separator + " ", "") for line in lines]
        widths = Counter(filter(None, (line.count(separator) for line in samples)))
        score = max(((line_count, width) for width, line_count in widths.items()), default=(0, 0))
        if score > best_score:
            best, best_score = separator, score
    return best if has_hint or best_score[0] >= max(2, len(lines) * 0.6) else None
