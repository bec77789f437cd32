"""Statements that change many rows at once."""

import sqlite3
from collections.abc import Sequence
from itertools import chain
from typing import Any

from campuscrawl.store.records import encode_json

IN_JSON_ARRAY = "IN (SELECT value FROM json_each(?))"


def insert_rows(db: sqlite3.Connection, into: str, rows: Sequence[Sequence[Any]], conflict: str = "") -> None:
    """Insert `rows` with multi-row statements. `executemany` would reacquire the GIL after each row."""
    if not rows:
        return
    placeholders = f"({','.join('?' * len(rows[0]))})"
    step = db.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(rows[0])
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        # OR FAIL avoids a statement journal; a failure rolls back the whole transaction anyway.
        db.execute(
            f"INSERT OR FAIL INTO {into} VALUES {','.join([placeholders] * len(part))} {conflict}",
            [*chain(*part)],
        )


def delete_rows(db: sqlite3.Connection, table_name: str, numbers: list[int]) -> None:
    if numbers:
        db.execute(f"DELETE FROM {table_name} WHERE n {IN_JSON_ARRAY}", [encode_json(numbers).decode()])
