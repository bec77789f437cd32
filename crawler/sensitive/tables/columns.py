"""Column headers of the tables in a text. Cells are separated by tabs or, as in a PDF, by spaces."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from campuscrawl.sensitive.label_patterns import ANY_ID, NO_LABELS, OTHER, Labels, match_labels
from campuscrawl.sensitive.normalization import BARRIER
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.tables.model import (
    MAX_NON_TABLE_LINES,
    SENTENCE,
    is_prose,
    locate_cell,
    merge_tiers,
    split_cells,
    split_headings,
)
from campuscrawl.sensitive.tables.sql import SqlDump

_MAX_ROW_LENGTH = 5_000
_MAX_HEADING_LENGTH = 60
_CONTEXT_LENGTH = 500

_DATA = compile_lazily(r"\d{4}|\*\*|(?:^|\t)\d+(?:\t|$)")
#: Consecutive lines that match _DATA, and so cannot start a new table.
_DATA_ROWS = compile_lazily(r"(?:(?=.*?\d{4})[^\n\f]{0,4000}+\n){0,200}+")
_PERSON = compile_lazily(r"姓 ?名|성 ?명|이 ?름|name|序 ?[号號]|연번|순번", re.I)
_ID_HEADING = compile_lazily(r" *(?:tax(?:payer)? )?id *", re.I)
#: A value after such a word is a form's field, and not a cell under the line above.
_OWN_LABEL = compile_lazily(r"(?:번호|[编編][号號]|\bnumber)[ :]*\Z", re.I)
_LONG_VALUE = compile_lazily(r"(?:\d\D?){6}")


class _TableHeader(NamedTuple):
    columns: list[Labels]
    tabbed: bool
    #: Whether the line counts as a header only at the start of a table.
    uncertain: bool
    #: The header as written; two lines if it has two tiers.
    lines: tuple[str, ...]


class TableColumns:
    """Maps offsets in a text to the labels of their table columns."""

    def __init__(self, text: str, sql_offsets: Sequence[int]) -> None:
        self._text = text
        self._sql_offsets = sql_offsets
        self._headers: dict[int, _TableHeader | None] = {}
        #: The start and end of the latest block of data rows, and their common header.
        self._block: tuple[int, int, _TableHeader | None] = (0, -1, None)

    @cached_property
    def sql_dump(self) -> SqlDump:
        return SqlDump(self._text, self._sql_offsets)

    def get_labels(self, offset: int) -> Labels:
        """Return the labels of the column header above `offset`, or else of its row header."""
        if self._sql_offsets and (heading := self.sql_dump.get_heading(offset)):
            return _get_merged_labels(heading)
        first, last, header = self._block
        if first <= offset < last:
            start = self._text.rfind("\n", 0, offset) + 1
        elif (line_start := self._find_line_start(offset)) is None:
            return NO_LABELS
        else:
            start, header = line_start, self._load_block(line_start)
        if not header:
            return self._get_row_labels(start, offset)
        column = self._text.count("\t", start, offset)
        after = "" if column else self._text[offset : offset + _CONTEXT_LENGTH].partition("\n")[0]
        if column or "\t" in after:
            return header.columns[column] if header.tabbed and column < len(header.columns) else NO_LABELS
        before = self._text[start:offset]
        if header.tabbed or len(header.columns) == 1:
            return NO_LABELS if any(map(str.isalpha, before)) else header.columns[0]
        if SENTENCE.search(before + after) or is_prose(before + after) or _OWN_LABEL.search(before):
            return NO_LABELS
        cells, column = locate_cell(before, after)
        if len(cells) == len(header.columns):
            return header.columns[column]
        # Some cells are empty or wrapped: pair the long values with the labelled headings.
        labelled = [labels for labels in header.columns if labels]
        values = [index for index, cell in enumerate(cells) if _LONG_VALUE.search(cell)]
        if len(values) == len(labelled) and column in values:
            return labelled[values.index(column)]
        return NO_LABELS.union(*labelled)

    def get_header_texts(self, offset: int) -> list[str]:
        """Return the header cells over `offset`, then the header's lines and the first cell of its row."""
        if self._sql_offsets and (heading := self.sql_dump.get_heading(offset)):
            return [heading]
        if (start := self._find_line_start(offset)) is None:
            return []
        lines = header.lines if (header := self._find_header_above(start)) else ()
        before = self._text[start:offset].split("\t")
        cells = [cell for line in lines for cell in line.split("\t")[len(before) - 1 : len(before)]]
        return [*cells, *lines, before[0]]

    def get_adjacent_cells(self, offset: int) -> list[str]:
        """Return the cells of the column at `offset` in the surrounding rows."""
        *above, before = (
            self._text[max(0, offset - _CONTEXT_LENGTH) : offset].rpartition(BARRIER)[2].split("\n")
        )
        after, *below = self._text[offset : offset + _CONTEXT_LENGTH].partition(BARRIER)[0].split("\n")
        cells, column = locate_cell(before, after)
        rows = (split_cells(line) for line in above[-5:] + below[:5] if not SENTENCE.search(line))
        found = [row[column] for row in rows if len(row) == len(cells)]
        return found if "\t" in before + after or len(found) > 2 else []

    def _load_block(self, start: int) -> _TableHeader | None:
        """Return the header of the line at `start`, and cache it for the data rows that follow."""
        header = self._find_header_above(start)
        if rows := _DATA_ROWS.match(self._text, start):
            self._block = start, rows.end(), header
            self._headers.setdefault(rows.end(), header)
        return header

    def _get_row_labels(self, start: int, offset: int) -> Labels:
        """Return the labels of the row's first cell, in a table with one column per person."""
        if self._text.count("\t", start, offset) < 2:
            return NO_LABELS
        heading, *cells = self._text[start : offset + _CONTEXT_LENGTH].partition("\n")[0].split("\t", 4)[:4]
        if len(set(map(len, cells))) > 1 or not all(map(_LONG_VALUE.search, cells)):
            return NO_LABELS
        labels, distance = match_labels(heading[:_MAX_HEADING_LENGTH])
        # A form's "student number" may be followed by one number of another kind.
        return NO_LABELS if distance or (OTHER in labels and len(cells) < 3) else frozenset(labels)

    def _find_line_start(self, offset: int) -> int | None:
        start = self._text.rfind("\n", max(0, offset - _MAX_ROW_LENGTH), offset) + 1
        return start if start or offset <= _MAX_ROW_LENGTH else None

    def _get_previous_line(self, start: int) -> str | None:
        above = self._find_line_start(start - 1) if start else None
        return None if above is None or BARRIER in (line := self._text[above : start - 1]) else line

    def _find_header_above(self, start: int) -> _TableHeader | None:
        rows = []
        header = None
        non_table_lines = 0
        while start not in self._headers:
            rows.append(start)
            if non_table_lines > MAX_NON_TABLE_LINES or (line := self._get_previous_line(start)) is None:
                break
            start -= len(line) + 1
            if _DATA.search(line):
                non_table_lines = 0
            elif header := self._parse_header_at(start, line):
                break
            elif line.strip() and "\t" not in line:
                non_table_lines += 1
        else:
            header = self._headers[start]
        for row in rows:
            self._headers[row] = header
        return header

    def _parse_header_at(self, start: int, line: str) -> _TableHeader | None:
        header = _read_header(line)
        above = self._get_previous_line(start) or ""
        if not header or not header.tabbed or "\t" not in above:
            return header
        if _DATA.search(above):
            return None if header.uncertain and above.count("\t") == line.count("\t") else header
        if not _read_header(above):
            return header
        # A header of two tiers.
        headings = merge_tiers(above.split("\t"), line.split("\t"))
        return header._replace(columns=list(map(_get_merged_labels, headings)), lines=(line, above))


def is_person_heading(line: str) -> bool:
    return bool(_PERSON.search(line))


def _read_header(line: str) -> _TableHeader | None:
    tabbed = "\t" in line
    if not tabbed and (len(line) > 200 or SENTENCE.search(line) or is_prose(line)):
        return None
    cells = split_headings(line)
    # An indented line has a tab too.
    is_indented_prose = tabbed and "\t" not in line.strip() and is_prose(line)
    if is_indented_prose or not (tabbed or _is_header_row(cells)):
        return None
    columns = [_get_heading_labels(cell[:_MAX_HEADING_LENGTH]) for cell in cells]
    labelled = sum(map(bool, columns))
    is_uncertain = labelled < 2 and not is_person_heading(line)
    return _TableHeader(columns, tabbed, is_uncertain, (line,)) if labelled else None


def _get_merged_labels(heading: str) -> Labels:
    """Return the labels of the lowest tier of `heading` that has any."""
    tiers = (_get_heading_labels(tier[:_MAX_HEADING_LENGTH]) for tier in heading.split("\n"))
    return next(filter(None, tiers), NO_LABELS)


def _get_heading_labels(cell: str) -> Labels:
    return frozenset([OTHER, ANY_ID] if _ID_HEADING.fullmatch(cell) else match_labels(cell).labels)


def _is_header_row(cells: list[str]) -> bool:
    """Return whether the space-separated `cells` are a header and not a line of prose."""
    if len(cells) == 1:
        return match_labels(cells[0]).distance == 0 and len(cells[0].split()) < 4
    are_short = all(
        ":" not in cell and len(cell.split()) < 4 and len(cell) < (40 if cell.isascii() else 14)
        for cell in cells
    )
    return are_short or any(_PERSON.fullmatch(cell) for cell in cells)
