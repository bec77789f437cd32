"""Reconstruction of rows and columns from recognized cells, which unlike a PDF's have no drawing order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from campuscrawl.id_patterns import CN_ID_PATTERN, has_valid_cn_checksum

_CN_ID = re.compile(CN_ID_PATTERN)
_ID_FRAGMENT = re.compile(r"[\dX]{1,17}")


@dataclass(slots=True)
class TextCell:
    """A run of text on one line, in coordinates in which the lines are horizontal."""

    text: str
    left: float
    right: float
    middle: float
    height: float


def format_cells(cells: list[TextCell]) -> str:
    """Return one line for each row of `cells`, with tabs between the columns of a table."""
    lines: list[str] = []
    for is_table, group in groupby(_group_rows(_join_wrapped_ids(cells)), lambda row: len(row) > 1):
        rows = list(group)
        lines += _iter_table_lines(rows) if is_table else (row[0].text for row in rows)
    return "\n".join(lines)


def _join_wrapped_ids(cells: list[TextCell]) -> list[TextCell]:
    """Join the two lines of a Chinese ID in a narrow column, if its check character confirms the result."""
    fragments = [cell for cell in cells if _ID_FRAGMENT.fullmatch(cell.text)]
    for upper in (cell for cell in fragments if len(cell.text) > 8):
        for lower in fragments:
            if 0 < lower.middle - upper.middle < 1.5 * upper.height and _measure_overlap(upper, lower) > 0:
                number = upper.text + lower.text
                if _CN_ID.fullmatch(number) and has_valid_cn_checksum(number):
                    upper.text, lower.text = number, ""
                    upper.middle, upper.height = (upper.middle + lower.middle) / 2, 1.5 * upper.height
                    break
    joined_ids = {id(cell) for cell in fragments if not cell.text}
    return [cell for cell in cells if id(cell) not in joined_ids]


def _measure_overlap(first: TextCell, second: TextCell) -> float:
    return min(first.right, second.right) - max(first.left, second.left)


def _split_cell(cell: TextCell, columns: list[TextCell]) -> list[TextCell]:
    """Split `cell` if it has exactly one word for each of the `columns` that it spans."""
    spanned = [column for column in columns if _measure_overlap(cell, column) > cell.height / 2]
    words = cell.text.split()
    if len(words) != len(spanned) or len(words) < 2:
        return [cell]
    return [replace(column, text=word) for column, word in zip(spanned, words, strict=True)]


def _group_rows(cells: list[TextCell]) -> list[list[TextCell]]:
    """Extend each row from its last cell, so that it follows a line that curves or slopes."""
    rows: list[list[TextCell]] = []
    for cell in sorted(cells, key=lambda cell: cell.left):
        distances = (
            (abs(row[-1].middle - cell.middle) / max(cell.height, row[-1].height), index)
            for index, row in enumerate(rows)
            if row[-1].right - cell.height < cell.left
        )
        distance, index = min(distances, default=(1, 0))
        if distance >= 0.5:
            rows.append([cell])
        elif _is_letter_spaced(previous := rows[index][-1], cell):
            previous.text, previous.right = previous.text + cell.text, cell.right
        else:
            rows[index].append(cell)
    return sorted(rows, key=lambda row: row[0].middle)


def _is_letter_spaced(first: TextCell, second: TextCell) -> bool:
    """Return whether the cells are a two-character name or header that is padded to its column's width."""
    text = first.text + second.text
    is_near = second.left - first.right < 1.2 * first.height
    return len(text) == 2 and is_near and all(character > "\u3400" for character in text)


def _iter_table_lines(rows: list[list[TextCell]]) -> Iterator[str]:
    """Align each row with the nearest full row, since columns converge in a photograph."""
    column_count = max(map(len, rows))
    full_rows = [row for row in rows if len(row) == column_count]
    for row in rows:
        columns = min(full_rows, key=lambda full_row: abs(full_row[0].middle - row[0].middle))
        texts: list[str] = []
        split_row = [part for cell in row for part in _split_cell(cell, columns)]
        row = split_row if len(split_row) <= column_count else row
        for position, cell in enumerate(row):
            overlaps = [_measure_overlap(cell, column) for column in columns]
            index = max(range(len(texts), column_count - len(row) + position + 1), key=overlaps.__getitem__)
            texts += [""] * (index - len(texts)) + [cell.text]
        yield "\t".join(texts)
