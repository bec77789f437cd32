"""Parsing sites.csv, which maps sites to their owners."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from campuscrawl.localization import ENGLISH, InvalidValueError, LocalizedError, Translator
from campuscrawl.urls import parse_url
from campuscrawl.urls.patterns import SitePattern, SitePatternMap

_SEPARATORS = ",;\t，|"
# In this order, so that "owner e-mail" and "site owner" go to the right column.
_HEADINGS = {
    "email": re.compile(r"mail|邮箱|邮件|郵箱|郵件|信箱|메일", re.I),
    "owner": re.compile(r"owner|contact|负责人|負責人|联系人|管理员|담당|관리자|소유자", re.I),
    "site": re.compile(r"site|host|domain|url|网站|網站|站点|网址|域名|사이트|도메인", re.I),
}
_ADDRESS = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._%+'=&-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*")
_BETWEEN_ADDRESSES = re.compile(r"[\s,;，；、/|]+")
_NAMED_ADDRESS = re.compile(r"(?:^|(?<=[,;>\n]))[^<>@,;\n]*<([^<>]*)>")
_COMMENT = re.compile(r"^[ \t]*#.*", re.M)
_ALL_SITES = SitePattern(regex=re.compile(""))


class SiteOwner(NamedTuple):
    """One row of sites.csv."""

    site: str
    owner: str
    #: Any number of addresses, joined by ", ".
    email: str


class OwnerRow(NamedTuple):
    """A valid row, with its position and layout in the file. Lines are counted from 1."""

    owner: SiteOwner
    first_line: int
    last_line: int
    cells: list[str]
    #: The index in `cells` of each field of `owner`.
    columns: dict[str, int]


@dataclass
class OwnerTable:
    """The content of sites.csv."""

    separator: str
    rows: list[OwnerRow] = field(default_factory=list)
    problems: list[LocalizedError] = field(default_factory=list)
    #: The columns and the cell count of the last header, if there is one.
    columns: dict[str, int] = field(default_factory=dict)
    width: int = 0


class OwnerRegistry:
    """Maps URLs to the owners in `rows`."""

    def __init__(self, rows: Iterable[SiteOwner]) -> None:
        self.rows = [SiteOwner(*row) for row in rows]
        merged: dict[SitePattern, SiteOwner] = {}
        for row in sorted(self.rows, key=lambda row: row.site == "*"):
            pattern = _parse_site_pattern(row.site)
            first = merged.get(pattern, row)
            names = dict.fromkeys(filter(None, [first.owner, row.owner]))
            emails = dict.fromkeys(filter(None, f"{first.email}, {row.email}".split(", ")))
            merged[pattern] = SiteOwner(first.site, ", ".join(names), ", ".join(emails))
        self._sites = SitePatternMap(merged.items())

    def find_owner(self, url: str) -> SiteOwner | None:
        """Return the most specific row that matches `url`. Rows for the same site are merged."""
        parsed = parse_url(url)
        return self._sites.get(parsed) if parsed else None


def parse_owners(text: str, translator: Translator = ENGLISH) -> tuple[list[SiteOwner], list[str]]:
    """Return the valid rows in `text`, and a message for each invalid line."""
    table = parse_owner_table(text)
    return [row.owner for row in table.rows], list(map(translator.format_error, table.problems))


def parse_owner_table(text: str) -> OwnerTable:
    """Parse `text` with the separator that yields the most valid rows."""
    text = _COMMENT.sub("", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    candidates = [
        _parse_table(text, separator) for separator in _SEPARATORS if separator in text or separator == ","
    ]
    return max(candidates, key=lambda table: (len(table.rows), -len(table.problems)))


def parse_addresses(text: str) -> list[str]:
    """Return the email addresses in `text`. Raise ValueError if it contains anything else."""
    bare = _NAMED_ADDRESS.sub(r" \1 ", text.replace("＠", "@")).lower().replace("mailto:", "")
    addresses = [word for word in _BETWEEN_ADDRESSES.split(bare) if word]
    for address in addresses:
        if not _ADDRESS.fullmatch(address):
            raise InvalidValueError("invalid_address", address=address[:80])
    return list(dict.fromkeys(addresses))


def _parse_table(text: str, separator: str) -> OwnerTable:
    table = OwnerTable(separator)
    try:
        lines = list(_iter_rows(text, separator))
    except csv.Error as error:
        table.problems.append(LocalizedError("owners_unreadable", cause=error))
        return table
    header_line = next((number for number, _, cells in lines if _parse_header(cells)), 0)
    for number, last_line, cells in lines:
        if heading := _parse_header(cells):
            table.columns, table.width = heading, len(cells)
        elif number > header_line or any(map(_is_site, cells)):
            columns = table.columns or _infer_columns(cells)
            try:
                table.rows.append(OwnerRow(parse_row(cells, columns), number, last_line, cells, columns))
            except ValueError as error:
                table.problems.append(LocalizedError("owners_line", number=number, cause=error))
    return table


def _iter_rows(text: str, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the numbers of the first and last line of each row, and its cells."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    number = 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not next(filter(None, cells)).startswith("#"):
            yield number, reader.line_num, cells
        number = reader.line_num + 1


def _parse_header(cells: list[str]) -> dict[str, int]:
    """Return the index of each column, or an empty dict if `cells` is not a header."""
    if any("@" in cell or _is_site(cell) for cell in cells):
        return {}
    columns: dict[str, int] = {}
    for index, cell in enumerate(cells):
        name = next((name for name, heading in _HEADINGS.items() if heading.search(cell)), None)
        if name and (name not in columns or cell.lower() == name):
            columns[name] = index
    return columns if {"site", "email"} <= columns.keys() else {}


def _infer_columns(cells: list[str]) -> dict[str, int]:
    lacks_owner = len(cells) > 1 and "@" in cells[1] and "@" not in "".join(cells[2:])
    return {"site": 0, "email": 1} if lacks_owner else {"site": 0, "owner": 1, "email": 2}


def list_extra_address_indexes(cells: list[str], columns: dict[str, int]) -> list[int]:
    """Return the indexes of the cells into which an unquoted list of addresses continues."""
    indexes = range(max(columns.values()) + 1, len(cells))
    return [index for index in indexes if _ADDRESS.fullmatch(cells[index])]


def parse_row(cells: list[str], columns: dict[str, int]) -> SiteOwner:
    """Return the owner in `cells`, given each column's index. Raise ValueError if it is invalid."""
    site, owner, email = ("".join(cells[columns.get(name, len(cells)) :][:1]) for name in SiteOwner._fields)
    extra_addresses = [cells[index] for index in list_extra_address_indexes(cells, columns)]
    addresses = parse_addresses(", ".join([email, *extra_addresses]))
    _parse_site_pattern(site)
    if not addresses and (not owner or "@" in owner):
        raise InvalidValueError("incomplete_row")
    return SiteOwner(site, " ".join(owner.split()), ", ".join(addresses))


def _parse_site_pattern(site: str) -> SitePattern:
    return _ALL_SITES if site == "*" else SitePattern.parse(site)


def _is_site(cell: str) -> bool:
    try:
        return bool(re.search(r"\.[a-z]|^[\d.]+$", SitePattern.parse(cell).host)) and cell.count(".") > 0
    except ValueError:
        return False
