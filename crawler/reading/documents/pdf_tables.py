"""Reconstruction of table rows and cells from word positions. A PDF stores only positioned glyphs."""

import re
from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from campuscrawl.id_patterns import CN_ID_PATTERN

_WORD = re.compile(r"[^\s\ufffe]+\ufffe?|\ufffe")
_NUMBER = re.compile(r"[A-Z]{0,2}[\d ()+-]{8,}[Xx]?")
_NUMBER_END = re.compile(r"[\d-]+$")
_NUMBER_START = re.compile(r"[\d-]+|[Xx]$")
_ADJACENT_NUMBERS = re.compile(r"[\d*][A-Z]{0,2}[(+]?\d")
_WRAPPED_NUMBER = re.compile(r"(?<!\d)(\d{6,17})\n(?=(\d*[\dXx]))")
_CN_ID = re.compile(CN_ID_PATTERN)
_MAX_NUMBER_LENGTH = 19
#: The following are in line heights. A wider gap without a space character separates two cells.
_CELL_GAP = 0.45
_LINE_GAP = 0.8
#: A taller or wider box is a column of prose.
_MAX_CELL_HEIGHT = 8
_MAX_CELL_WIDTH = 18


@dataclass(slots=True)
class _TextBox:
    text: str
    left: float
    bottom: float
    right: float
    top: float
    line_height: float

    def merge_box(self, other: "_TextBox", separator: str) -> None:
        self.text += separator + other.text
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        self.bottom, self.top = min(self.bottom, other.bottom), max(self.top, other.top)

    def add_line(self, other: "_TextBox") -> None:
        self.merge_box(other, _get_line_separator(self.text, other.text))

    def is_level_with(self, other: "_TextBox") -> bool:
        return self.bottom <= (other.top + other.bottom) / 2 <= self.top

    def get_overlap(self, other: "_TextBox") -> float:
        """Return the horizontal overlap with `other`, which is negative for a gap."""
        return min(self.right, other.right) - max(self.left, other.left)

    def is_just_above(self, other: "_TextBox") -> bool:
        return abs(self.bottom - other.top) < other.line_height * _LINE_GAP and self.get_overlap(other) > 0


_Row = list[_TextBox]


class TableExtractor:
    """Extracts the text of a document's pages, in order, because tables continue across pages."""

    def __init__(self) -> None:
        self._columns: _Row = []
        self._last_rows: list[_Row] = []
        #: Number prefixes that were moved from the previous page to the current one.
        self._carried_prefixes: list[str] = []

    def extract_text(self, text_page: pdfium.PdfTextPage) -> str:
        """Return the text of `text_page`, with one line for each table row and tabs between cells."""
        text: str = text_page.get_text_range().replace("\x02", "\ufffe")
        # PDFium marks a hyphen at the end of a line, and drops the line break.
        raw_text = text.replace("\r\n", "\n").replace("\ufffe", "-\n")
        self._carried_prefixes = []
        # If the lengths differ, a text offset is not a character index.
        if len(text) == text_page.count_chars():
            rows = _group_rows(_extract_boxes(text_page, text))
            self._join_split_numbers(rows)
            self._last_rows = [row for row in rows if len(row) > 1][-5:]
            if self._last_rows and not _has_split_ids(
                raw_text, table_text := "\n".join(self._iter_lines(rows))
            ):
                return table_text
        self._carried_prefixes = []
        return raw_text

    def remove_carried_text(self, page_text: str) -> str:
        """Remove the carried prefixes from `page_text`: a partial number would not be masked."""
        for part in self._carried_prefixes:
            pattern = rf"(?s)\A(.*)(?<![^\t\n]){re.escape(part)}(?![^\t\n])"
            page_text = re.sub(pattern, r"\1", page_text, count=1)
        return page_text

    def _join_split_numbers(self, rows: list[_Row]) -> None:
        """Join a number split by the page break, if the result is as long as another in its column."""
        *earlier, last = self._last_rows or [[]]
        for prefix in last:
            lengths = {len(cell.text) for row in earlier for cell in row if cell.get_overlap(prefix) > 0}
            if len(prefix.text) in lengths:
                continue
            for suffix in (cell for row in rows[:3] for cell in row if cell.get_overlap(prefix) > 0):
                joined = prefix.text + _get_line_separator(prefix.text, suffix.text) + suffix.text
                if len(joined) in lengths and _NUMBER.fullmatch(joined):
                    suffix.text = joined
                    self._carried_prefixes.append(prefix.text)
                    break

    def _is_in_one_column(self, row: _Row) -> bool:
        return len(row) == 1 and sum(row[0].get_overlap(column) > 0 for column in self._columns) == 1

    def _iter_lines(self, rows: list[_Row]) -> Iterator[str]:
        # The continuation of a cell after a page break must not be treated as prose that ends the table.
        rest = list(takewhile(self._is_in_one_column, rows))
        for row in rest:
            yield "\t" * _assign_columns(row, self._columns)[0] + row[0].text
        for is_table, group in groupby(rows[len(rest) :], lambda row: len(row) > 1):
            table = list(group)
            if not is_table:
                yield from (row[0].text for row in table)
                continue
            widest_row = max(table, key=lambda row: (len(row), sum(cell.right - cell.left for cell in row)))
            if len(widest_row) >= len(self._columns) or not _is_aligned(widest_row, self._columns):
                self._columns = widest_row
            for row in table:
                indices = len(row) < len(self._columns) and _assign_columns(row, self._columns)
                cells = dict(zip(indices or range(len(row)), row, strict=True))
                yield "\t".join(
                    cells[index].text if index in cells else "" for index in range(max(cells) + 1)
                )


def _has_split_ids(raw_text: str, table_text: str) -> bool:
    """Return whether `table_text` splits an ID that `raw_text` has on consecutive lines.

    This happens when rows are too short for their text and overlap. Drawing order is then more reliable.
    """
    joined = (upper + lower for upper, lower in _WRAPPED_NUMBER.findall(raw_text))
    return any(_CN_ID.fullmatch(number) and number not in table_text for number in joined)


def _assign_columns(row: _Row, columns: _Row) -> list[int]:
    """Return the column index of each cell in `row`, or an empty list if two share a column."""
    indices = [max(range(len(columns)), key=lambda index: cell.get_overlap(columns[index])) for cell in row]
    return indices if len(set(indices)) == len(row) else []


def _is_aligned(row: _Row, columns: _Row) -> bool:
    """Return whether most cells of `row` share an edge or a center with one of `columns`."""
    shifts = [[(cell.left - other.left, cell.right - other.right) for other in columns] for cell in row]
    distances = [[min(abs(left), abs(right), abs(left + right)) for left, right in pairs] for pairs in shifts]
    fits = [any(distance < 2 for distance in candidates) for candidates in distances]
    return sum(fits) * 3 > len(row) * 2 and bool(_assign_columns(row, columns))


def _extract_boxes(text_page: pdfium.PdfTextPage, text: str) -> list[_TextBox]:
    """Return a box for each run of words on one line, in drawing order."""
    first, last = raw.FS_RECTF(), raw.FS_RECTF()
    boxes: list[_TextBox] = []
    before, end = "", 0
    for match in _WORD.finditer(text):
        raw.FPDFText_GetLooseCharBox(text_page.raw, match.start(), first)
        raw.FPDFText_GetLooseCharBox(text_page.raw, match.end() - 1, last)
        height = first.top - first.bottom
        word = _TextBox(
            match[0].replace("\ufffe", "-"), first.left, first.bottom, last.right, first.top, height
        )
        space = text[end : match.start()]
        is_continuation = bool(boxes and space) and "\n" not in space and boxes[-1].is_level_with(word)
        if is_continuation and raw.FPDFText_IsGenerated(text_page.raw, match.start() - 1) == 1:
            gap = (word.left - boxes[-1].right) / (height or 1)
            is_continuation = not _is_cell_boundary(before, word.text, gap)
        if is_continuation:
            boxes[-1].merge_box(word, space)
        else:
            boxes.append(word)
        before, end = match[0], match.end()
    return boxes


def _is_cell_boundary(before: str, after: str, gap: float) -> bool:
    """Return whether `gap`, between words with no space character between them, separates two cells."""
    if len(before + after) == 2 and (before + after).isascii():
        return False  # A form has a box for each digit.
    if gap > _CELL_GAP:
        return True
    # Full cells almost touch. Some producers emit no spaces, so only long numbers indicate a boundary.
    return max(len(before), len(after)) > 8 and bool(_ADJACENT_NUMBERS.match(before[-1] + after))


def _group_rows(boxes: list[_TextBox]) -> list[_Row]:
    """Group `boxes` into rows. A table is drawn cell by cell, and a line of prose is a one-cell row."""
    rows: list[_Row] = []
    table: list[_Row] = []
    pending = boxes[::-1]
    while pending:
        box, row = pending[-1], rows[-1] if rows else []
        if len(table) > 1 and box.bottom > table[-2][0].bottom - 1:
            pending, table = _insert_wrapped_cells(table, pending[::-1])[::-1], []
            if not pending:
                break
        box = pending.pop()
        if len(row) > 1 and row[-1].is_just_above(box) and box.left > row[-2].right:
            row[-1].add_line(box)
        elif row and _is_next_cell(row, box):
            if len(row) == 1:
                _merge_first_cell(rows, box)
                table.append(rows[-1])
            rows[-1].append(box)
        else:
            rows.append([box])
    return rows


def _is_next_cell(row: _Row, box: _TextBox) -> bool:
    rise = (box.top - row[-1].bottom) / (box.line_height or 1)
    # A short cell may be top-aligned while the next is vertically centered.
    is_near = abs(rise) < 3 * _MAX_CELL_HEIGHT if len(row) > 1 else 0 < rise < _MAX_CELL_HEIGHT
    return is_near and box.left >= row[-1].right - 1


def _merge_first_cell(rows: list[_Row], second: _TextBox) -> None:
    """Merge the trailing one-cell `rows` that `second` shows to be lines of a row's first cell."""
    while len(rows) > 1 and len(rows[-2]) == 1:
        above = rows[-2][0]
        if not above.is_just_above(rows[-1][0]) or above.bottom > second.top or above.right > second.left:
            break
        above.add_line(rows.pop()[0])


def _insert_wrapped_cells(table: list[_Row], boxes: list[_TextBox]) -> list[_TextBox]:
    """Insert into `table` the wrapped cells, which spreadsheets draw last. Return the other `boxes`."""
    stacks: list[list[_TextBox]] = []
    for box in boxes:
        if stacks and stacks[-1][-1].is_just_above(box):
            stacks[-1].append(box)
        else:
            stacks.append([box])
    anchors = [replace(row[0]) for row in table]
    assigned: list[tuple[int, _TextBox]] = []
    unassigned = []
    for stack in stacks:
        cells = _split_stack(anchors, stack)
        # A watermark overlaps other cells.
        if cells and all(
            cell.get_overlap(other) < 1 for index, cell in cells.items() for other in table[index]
        ):
            assigned += cells.items()
        else:
            unassigned += stack
    # A single box is a stamp or a text box.
    if len(assigned) < 2:
        return boxes
    for index, cell in assigned:
        insort(table[index], cell, key=lambda cell: cell.left)
    return unassigned


def _split_stack(anchors: list[_TextBox], stack: list[_TextBox]) -> dict[int, _TextBox]:
    """Split the lines in `stack` into cells, keyed by row index. `anchors` holds each row's first cell."""
    top, bottom = stack[0], stack[-1]
    rows = [index for index, box in enumerate(anchors) if box.bottom < top.top and box.top > bottom.bottom]
    if not rows or any(line.right - line.left > _MAX_CELL_WIDTH * line.line_height for line in stack):
        return {}
    adjacent = [anchors[index] for index in rows]
    # The first and last lines indicate the cells' vertical alignment.
    if abs(adjacent[-1].bottom - bottom.bottom) < bottom.line_height / 3:
        limits = [anchor.bottom for anchor in adjacent[:-1]]
    elif abs(adjacent[0].top - top.top) < top.line_height / 3:
        limits = [anchor.top for anchor in adjacent[1:]]
    else:
        limits = [(upper.bottom + lower.top) / 2 for upper, lower in pairwise(adjacent)]
    cells: dict[int, _TextBox] = {}
    for line in stack:
        index = rows[sum(limit > (line.top + line.bottom) / 2 for limit in limits)]
        if index in cells:
            cells[index].add_line(line)
        else:
            cells[index] = replace(line)
    return cells


def _get_line_separator(above: str, below: str) -> str:
    """Return "" if `above` and `below` are the halves of a wrapped number, else a space."""
    end, start = _NUMBER_END.search(above[-40:]), _NUMBER_START.match(below)
    if not (end and start):
        return " "
    upper, lower = (len(part[0].replace("-", "")) for part in (end, start))
    # Two numbers of the same format, or two digit groups of a card number.
    is_same_format = len(end[0]) == len(start[0]) and (upper > 8 or (end[0].isdigit() and upper == 4))
    return " " if is_same_format or upper + lower > _MAX_NUMBER_LENGTH else ""
