"""Splitting a list file into entries, without comments, headings or spreadsheet formatting."""

import re
from pathlib import Path
from typing import NamedTuple

from campuscrawl.lists.textfile import read_text

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c\u2060\x1a"))
_PADDING = ",;\t \xa0\u3000"
_COMMENT = re.compile(r"(?:^|\s)[#＃].*|[,;]#\s.*")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_EXCEL_HINT = re.compile(r"sep=.?", re.I)
_HEADING = re.compile(
    r"""(?: (?:key|black|block|deny)?(?:word|term|list|url|host|site|domain|seed|pattern)s? | entry | entries
          | (?:.*\s)?(?:(?:forbidden|banned|blocked|sensitive)\ (?:key)?words|word\ ?list)(?:\W.*)?
          | (?:敏感|违禁|違禁|禁用|屏蔽|关键|關鍵)[词詞字](?:列表|清单|[表库])? | 词语
          | (?:금지어|금칙어|키워드|단어)(?:\ ?목록)? ) [:：]?""",
    re.I | re.X,
)
#: After this line number, a line that matches _HEADING is an entry.
HEADING_LINES = 5


class ListLine(NamedTuple):
    """An entry and its line number, counted from 1."""

    number: int
    text: str


def read_list(path: Path, legacy_encoding: str = "") -> list[ListLine]:
    return split_list(read_text(path, legacy_encoding))


def split_list(text: str) -> list[ListLine]:
    """Return the entries in `text`, without a heading such as "Keywords" that precedes other lines."""
    rows = enumerate(text.splitlines(), 1)
    lines = [ListLine(number, entry) for number, row in rows if (entry := clean_line(row))]
    return [line for line in lines[:-1] if not _is_heading(line)] + lines[-1:]


def _is_heading(line: ListLine) -> bool:
    return line.number <= HEADING_LINES and bool(_HEADING.fullmatch(line.text))


def clean_line(row: str) -> str:
    """Return `row` without its comment, or the empty cells and quotes that a spreadsheet adds."""
    row = _trim_padding(row.translate(_INVISIBLE))
    if _QUOTED.fullmatch(row):
        row = row[1:-1].replace('""', '"')
    return "" if _EXCEL_HINT.fullmatch(row) else _trim_padding(_COMMENT.sub("", row))


def _trim_padding(row: str) -> str:
    row = row.strip().lstrip(_PADDING)
    trimmed = row.rstrip(_PADDING)
    # An escaped comma or semicolon is part of a regular expression.
    return row[: len(trimmed) + trimmed.endswith("\\")].strip()
