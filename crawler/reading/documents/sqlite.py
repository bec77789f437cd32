"""Reader for SQLite database files, with one grid for each table."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from campuscrawl.reading.document import Part, UnreadPart
from campuscrawl.reading.documents.charsets import report_misdecoded
from campuscrawl.reading.documents.events import Event, MemberFile, handle_errors
from campuscrawl.reading.documents.file_types import TEXT_TYPES, detect_file_type
from campuscrawl.reading.documents.sheets import format_number
from campuscrawl.reading.documents.text import format_grid_row

#: Views and virtual tables have no root page. They run the file's SQL, and their data is in other tables.
_STORED_TABLES = r"""
    SELECT name FROM sqlite_master
    WHERE type = 'table' AND rootpage > 0 AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
"""
#: Hidden type 2 is a generated column that is computed on each read.
_STORED_COLUMNS = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden != 2"


def read(body: bytes) -> Iterator[Event]:
    with closing(sqlite3.connect(":memory:")) as connection:
        # Bytes 18 and 19 select the journal mode, and an in-memory database cannot use a write-ahead log.
        connection.deserialize(body[:18] + b"\1\1" + body[20:])
        connection.text_factory = lambda value: value.decode(errors="replace")
        # writable_schema makes SQLite tolerate a truncated file and schema entries that it cannot parse.
        for pragma in (
            "trusted_schema = OFF",
            "cell_size_check = ON",
            "query_only = ON",
            "writable_schema = ON",
        ):
            connection.execute(f"PRAGMA {pragma}")
        for (table,) in connection.execute(_STORED_TABLES).fetchall():
            location = f"table {table}"
            yield from handle_errors(_read_table(connection, table, location), location)
        statements = connection.execute("SELECT sql FROM sqlite_master WHERE typeof(sql) = 'text'")
        yield Part("\n".join(sql for (sql,) in statements), "schema", visible=False)


def _read_table(connection: sqlite3.Connection, table: str, location: str) -> Iterator[Event]:
    columns = [name for (name,) in connection.execute(_STORED_COLUMNS, [table])]
    query = f"SELECT {', '.join(map(_quote_identifier, columns))} FROM {_quote_identifier(table)} NOT INDEXED"
    lines = [format_grid_row(columns)]
    try:
        for row in connection.execute(query):
            cells = []
            for column, value in zip(columns, row, strict=True):
                if isinstance(value, bytes) and (file_type := detect_file_type(value)) not in TEXT_TYPES:
                    if file_type != "binary":
                        yield MemberFile(f"{location} > {column}, row {len(lines) + 1}", value)
                    value = None
                cells.append(_format_value(value))
            lines.append(format_grid_row(cells))
    except sqlite3.DatabaseError:
        yield UnreadPart("corrupt", location)
    text = "\n".join(lines)
    yield Part(text, location, grid=True)
    yield from report_misdecoded(text, location)


def _format_value(value: bytes | float | str | None) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, float):
        return format_number(value)
    return "" if value is None else str(value).replace("\0", " ")


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
