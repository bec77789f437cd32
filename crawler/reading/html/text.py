"""Extraction of a page's rendered text: one line for each block or row, and a tab between cells.

Markers are inserted into the tree at the boundaries of blocks and cells, so that Lexbor can extract all text
in one call. `str.split` treats every marker as whitespace, so link text needs no special handling.
"""

import re
from collections import defaultdict
from typing import TypeAlias

import numpy as np
from selectolax.lexbor import LexborHTMLParser, LexborNode

#: The elements of a page by tag name, each in document order.
ElementIndex: TypeAlias = defaultdict[str, list[LexborNode]]

_ROW, _ROW_END, _BLOCK, _CELL, _ROWSPAN = "\x1c\x1d\x1e\x1f\u1680"
#: Placeholder for a tab while lines are stripped. The parser removes NUL from a page's text.
_TAB = "\0"
# These are the most frequent elements, and nothing looks them up.
_INLINE_IDS = frozenset(
    LexborHTMLParser("").create_node(tag).tag_id for tag in ("span", "code", "em", "b", "strong", "i", "font")
)
_BLOCK_TAGS = """address article aside blockquote button caption center dd details dialog dir div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup legend li listing main marquee menu
    nav ol option p plaintext pre section select summary table text ul xmp"""
_MARKERS_BY_TAG = {
    **dict.fromkeys(_BLOCK_TAGS.split(), (_BLOCK, _BLOCK)),
    **dict.fromkeys(("br", "hr"), (_BLOCK, "")),
    **dict.fromkeys(("td", "th"), (_CELL, "")),
    **dict.fromkeys(("input", "textarea"), (" ", "")),
    "tr": (_ROW, _ROW_END),
}
_INNERMOST_ROW = re.compile(f"{_ROW}([^{_ROW}{_ROW_END}]*+){_ROW_END}")
_WHITESPACE_TO_SPACE = bytes.maketrans(b"\n\t\r\f\v", b"     ")
_FOOTNOTE = re.compile(r"\d\d?")
#: A cell with more lines than this contains an article, so its table is a layout table.
_MAX_CELL_LINES = 20
_MAX_COLUMNS = 100


def index_elements(tree: LexborHTMLParser) -> ElementIndex:
    """Group the elements of `tree` by tag name. This is the only traversal that runs in Python."""
    by_id = defaultdict(list)
    # Start at the document node, because comments may be outside the html element.
    document = tree.root and tree.root.parent
    for node in document.traverse() if document else ():
        if (tag_id := node.tag_id) not in _INLINE_IDS:
            by_id[tag_id].append(node)
    return defaultdict(list, {(nodes[0].tag or "").lower(): nodes for nodes in by_id.values()})


def insert_markers(elements: ElementIndex) -> None:
    """Insert markers at the boundaries of the blocks, rows and cells in `elements`."""
    for tag in elements.keys() & _MARKERS_BY_TAG.keys():
        before, after = map(str.encode, _MARKERS_BY_TAG[tag])
        for node in elements[tag]:
            node.insert_before(before)
        if after:
            for node in elements[tag]:
                node.insert_after(after)
    for node in elements["sup"]:
        # A footnote number must not be joined to the preceding number.
        if _FOOTNOTE.fullmatch(node.text(deep=False)):
            node.insert_before(" ")
    for cell in elements["td"] + elements["th"]:
        attributes = cell.attributes
        if "colspan" in attributes or "rowspan" in attributes:
            extra_columns = _parse_extra_span(attributes.get("colspan"), 30)
            rowspans = _ROWSPAN * _parse_extra_span(attributes.get("rowspan"), 300 // (extra_columns + 1))
            cell.insert_after(rowspans + (_CELL + rowspans) * extra_columns)


def extract_text(tree: LexborHTMLParser, elements: ElementIndex) -> str:
    """Return the text of `tree`, and remove its preformatted elements. Call `insert_markers` first."""
    for tag in ("pre", "xmp", "listing", "plaintext"):
        for node in elements[tag]:
            if node.parent is not None:
                node.insert_before(node.text().replace("\n", _BLOCK).replace("\t", _TAB))
                node.decompose()
    text = _collapse_whitespace(tree.text())
    if elements["tr"]:
        text = _INNERMOST_ROW.sub(_RowFormatter().format_row, text)
        for marker in (_ROW, _ROW_END, _CELL, _ROWSPAN):
            text = text.replace(marker, _BLOCK)
    lines = filter(None, map(str.strip, text.split(_BLOCK)))
    return "\n".join(lines).replace(_TAB, "\t")


def _collapse_whitespace(text: str) -> str:
    """Collapse whitespace in `text`, preserving markers. Three times as fast as `split` and `join`."""
    data = np.frombuffer(text.replace("\xa0", " ").encode().translate(_WHITESPACE_TO_SPACE), np.uint8)
    keep = data != ord(" ")
    keep[1:] |= keep[:-1].copy()
    return str(data[keep].data, "utf-8")


class _RowFormatter:
    """Formats table rows so that cells stay aligned with their headers when cells are merged."""

    def __init__(self) -> None:
        self._rowspans: dict[int, int] = {}
        self._previous_row_end = 0

    def format_row(self, row: re.Match[str]) -> str:
        if self._rowspans and _BLOCK in row.string[self._previous_row_end : row.start()]:
            self._rowspans = {}  # A new table has started.
        self._previous_row_end = row.end()
        cells = row[1].split(_CELL)[1:]
        if (len(cells) < 2 and not self._rowspans) or (len(row[1]) > 200 and any(map(_is_layout, cells))):
            self._rowspans = {}
            return row[0]
        if self._rowspans or _ROWSPAN in row[1]:
            self._align_cells(cells)
        line = _TAB.join(map(str.strip, cells))
        if _BLOCK in line:
            line = " ".join(line.split())
        return f"{_BLOCK}{line}{_BLOCK}" if line.strip(_TAB) else _BLOCK

    def _align_cells(self, cells: list[str]) -> None:
        for column in sorted(self._rowspans):
            cells.insert(column, _ROWSPAN * (self._rowspans[column] - 1))
        spans = (cell.count(_ROWSPAN) for cell in cells[:_MAX_COLUMNS])
        self._rowspans = {column: rows for column, rows in enumerate(spans) if rows}


def _is_layout(cell: str) -> bool:
    return (
        cell.count(_BLOCK) > _MAX_CELL_LINES
        and len(list(filter(str.strip, cell.split(_BLOCK)))) > _MAX_CELL_LINES
    )


def _parse_extra_span(span: str | None, limit: int) -> int:
    """Return the `colspan` or `rowspan` value `span` minus one, clamped between 0 and `limit`."""
    span = (span or "").strip()[:6]
    return max(0, min(int(span) - 1, limit)) if span.isdecimal() else 0
