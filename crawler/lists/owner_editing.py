"""Editing one row of sites.csv. Its other lines and columns, separator and line endings are kept."""

import csv
import io
import re
from collections import Counter

from campuscrawl.lists.owners import (
    OwnerRow,
    SiteOwner,
    list_extra_address_indexes,
    parse_owner_table,
    parse_row,
)
from campuscrawl.localization import InvalidValueError, LocalizedError

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DEFAULT_COLUMNS = {"site": 0, "owner": 1, "email": 2}


def validate_owner(row: SiteOwner) -> SiteOwner:
    """Return `row` as it would be read from sites.csv. Raise CampusError if it is invalid."""
    try:
        owner = parse_row([" ".join(cell.split()) for cell in row], _DEFAULT_COLUMNS)
        if owner.owner.startswith(("=", "+", "-", "@")):
            raise InvalidValueError("formula")
    except ValueError as error:
        raise LocalizedError("invalid_entry", entry=row.site, file="sites.csv", cause=error) from None
    return owner


def replace_owner(text: str, old: SiteOwner | None, new: SiteOwner | None) -> str:
    """Return `text` with the rows equal to `old` replaced by `new`, or removed if `new` is None.

    `new` is appended if no row equals `old` or `new`.
    """
    table, lines = parse_owner_table(text), _LINE.findall(text)
    newline = match[0] if (match := re.search(r"\r\n|\r|\n", text)) else "\n"
    old_rows = [row for row in table.rows if row.owner == old]
    expected = Counter(new if row.owner == old else row.owner for row in table.rows)
    for row in reversed(old_rows):
        replacement = [_format_row(_update_cells(row, new), table.separator, newline)] if new else []
        lines[row.first_line - 1 : row.last_line] = replacement
    if new and not expected[new]:
        expected[new] = 1
        if lines and not lines[-1].endswith(("\r", "\n")):
            lines.append(newline)
        blank = OwnerRow(SiteOwner("", "", ""), 0, 0, [""] * table.width, table.columns or _DEFAULT_COLUMNS)
        lines.append(_format_row(_update_cells(blank, new), table.separator, newline))
    del expected[None]
    updated_text = "".join(lines)
    if Counter(row.owner for row in parse_owner_table(updated_text).rows) != expected:
        raise LocalizedError("owners_layout")
    return updated_text


def _update_cells(row: OwnerRow, new: SiteOwner) -> list[str]:
    cells = row.cells + [""] * (max(row.columns.values()) + 1 - len(row.cells))
    addresses = new.email.split(", ")
    for index in list_extra_address_indexes(cells, row.columns):
        if (address := cells[index].lower()) in addresses[1:]:
            addresses.remove(address)
        elif address != addresses[0]:
            cells[index] = ""
    values = new._replace(email=", ".join(addresses))
    for name, index in row.columns.items():
        if getattr(new, name) != getattr(row.owner, name):
            cells[index] = getattr(values, name)
    if new.owner and "owner" not in row.columns:
        cells.insert(1, new.owner)
    return cells


def _format_row(cells: list[str], separator: str, newline: str) -> str:
    output = io.StringIO()
    csv.writer(output, delimiter=separator, lineterminator="\n").writerow(cells)
    return output.getvalue().replace("\n", newline)
