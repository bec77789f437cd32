"""The tables of a SQL dump: INSERT statements and PostgreSQL's COPY blocks."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.tables.model import Row, Table

_NAME = r"""[\w.`"\[\]$]{1,200}+"""
_STATEMENT = compile_lazily(
    rf"""CREATE\ TABLE\ (?:IF\ NOT\ EXISTS\ )?(?P<created>{_NAME})\s*\((?P<definition>[^;\f]{{1,20000}}+)
      | (?:(?:INSERT|REPLACE)\ (?:IGNORE\ |OR\ \w+\ )?(?:INTO\ )?|COPY\ )(?P<name>{_NAME})\s*+
        (?:\((?P<columns>[^()]{{1,5000}}+)\)\s*)?(?:VALUES?|(?P<copy>FROM\ stdin;?\n))""",
    re.I | re.X,
)
_STRING = r"""'(?:[^'\\\f]++|\\.|'')*+'|"(?:[^"\\\f]++|\\.)*+\""""
# A dump with one statement on each line may have been read as CSV, so a tab also separates values.
_TUPLE = compile_lazily(rf"""[\s,]*+\(((?:{_STRING}|[^'"()\f]++|\([^()\f]*+\))*+)\)""", re.S)
_VALUE = compile_lazily(rf"""(?:{_STRING}|`[^`]*+`|\([^()]*+\)|[^,\t'"(`]++)++""", re.S)
_CONSTRAINT = compile_lazily(r"(?:PRIMARY|UNIQUE|KEY|INDEX|CONSTRAINT|FOREIGN|CHECK|FULLTEXT)\b", re.I)
_QUOTED_NAME = compile_lazily(r'`[^`]+`|"[^"]+"|\[[^\]]+\]')
_COMMENT = compile_lazily(r"COMMENT[ =]*'([^']*)'", re.I)
_COPY_ROW = compile_lazily(r"(?!\\\.)([^\n\f]+)\n")


class SqlDump:
    """The tables of the SQL statements that start at one of the ascending `offsets` of `text`."""

    def __init__(self, text: str, offsets: Sequence[int]) -> None:
        self._text = text
        #: The start and end of each row's values, in order, and its table.
        self._spans: list[tuple[int, int, Table]] = []
        tables: dict[tuple[str, str], Table] = {}
        schemas: dict[str, tuple[dict[str, str], list[str]]] = {}
        position = 0
        for offset in offsets:
            if offset < position or not (statement := _STATEMENT.match(text, offset)):
                continue
            position = statement.end()
            name = _unquote_name(statement["created"] or statement["name"])
            if statement["created"]:
                options = statement["definition"].rpartition(")")[2]
                schemas[name] = _parse_columns(statement["definition"]), _COMMENT.findall(options)
                continue
            if (key := (name, statement["columns"] or "")) not in tables:
                declared, comments = schemas.get(name, ({}, []))
                columns = _parse_columns(key[1]) or declared
                headings = [declared.get(column, column) for column in columns]
                tables[key] = Table(statement.start(), headings, titles=[name, *comments])
            while row := (_COPY_ROW if statement["copy"] else _TUPLE).match(text, position):
                cells = row[1].split("\t") if statement["copy"] else _VALUE.findall(row[1])
                tables[key].rows.append(_unquote_values(cells))
                self._spans.append((*row.span(1), tables[key]))
                position = row.end()
        self.tables = list(tables.values())

    def has_row_at(self, offset: int) -> bool:
        index = bisect_right(self._spans, offset, key=lambda span: span[1])
        return index < len(self._spans) and self._spans[index][0] <= offset

    def get_heading(self, offset: int) -> str | None:
        """Return the heading of the value at `offset`, or None if it is in no known column."""
        if not (index := bisect_right(self._spans, offset, key=lambda span: span[0])):
            return None
        start, end, table = self._spans[index - 1]
        for heading, value in zip(table.headings, _VALUE.finditer(self._text, start, end), strict=False):
            if offset < value.end():
                return heading
        return None


def _unquote_name(name: str) -> str:
    """Return `name` without its quotes and its schema. A quoted name may contain a period."""
    quoted_names = _QUOTED_NAME.findall(name)
    return quoted_names[-1][1:-1] if quoted_names else name.rpartition(".")[2].strip('`"[]() \n')


def _unquote_values(values: Row) -> Row:
    stripped = (value.strip() for value in values)
    return ["" if v in ("NULL", "null", r"\N") else v.removeprefix("N'").strip("'\"") for v in stripped]


def _parse_columns(definition: str) -> dict[str, str]:
    """Return the heading of each column by its name: its comment, if any, and then its name."""
    headings = {}
    for column in map(str.strip, _VALUE.findall(definition.replace("\n\t", "\n"))):
        if column and not _CONSTRAINT.match(column):
            name = _unquote_name((_QUOTED_NAME.match(column) or column.split())[0])
            headings[name] = "\n".join([*_COMMENT.findall(column), name])
    return headings
