"""Output helpers. Data goes to stdout and messages to stderr; control characters are removed from text."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SpiderOption = Annotated[str, typer.Option(help="Another spider that runs on the frontier.")]
FromOption = Annotated[
    str, typer.Option("--from-date", "--from", metavar="YYYY-MM-DD", help="The first day.")
]
ToOption = Annotated[str, typer.Option("--to-date", "--to", metavar="YYYY-MM-DD", help="The last day.")]

#: A longer table is streamed with tabs between its cells, since Rich takes a second for 2,000 rows.
MAX_TABLE_ROWS = 500

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def sanitize_text(value: object) -> str:
    return "" if value is None else _CONTROLS.sub(" ", str(value))


def print_message(message: str) -> None:
    print(sanitize_text(message), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data, ensure_ascii=False, indent=2))


def build_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> "Table":
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(header, overflow="fold") for header in headers)
    heading = Text("\n" + sanitize_text(title), style="bold") if title else None
    result = Table(*columns, title=heading, title_justify="left", box=None, min_width=len(title))
    for row in rows:
        result.add_row(*(Text(sanitize_text(cell)) for cell in row))
    return result


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    rows = iter(rows)
    first = list(islice(rows, MAX_TABLE_ROWS + 1))
    if len(first) <= MAX_TABLE_ROWS:
        create_console().print(build_table(headers, first, title))
        return
    for row in chain([(), (title,)] if title else (), [headers], first, rows):
        print("\t".join(map(sanitize_text, row)))


def create_console() -> "Console":
    from rich.console import Console

    # Piped output is not wrapped, so that grep finds a whole URL.
    return Console(width=None if sys.stdout.isatty() else 10_000)
