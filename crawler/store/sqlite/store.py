"""The embedded store. A row has a JSON record and its indexed fields; each large field has a table."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from orjson import loads

from campuscrawl.store import records
from campuscrawl.store.protocol import (
    Record,
    RejectedWrite,
    SearchMatches,
    TextQuery,
    ValueRange,
    Where,
    WriteOperation,
)
from campuscrawl.store.records import RecordChange, encode_json, require_indexed_field
from campuscrawl.store.sqlite.database import SqliteDatabase
from campuscrawl.store.sqlite.statements import IN_JSON_ARRAY, delete_rows, insert_rows
from campuscrawl.store.sqlite.text_index import search_index, update_index
from campuscrawl.store.tables import PAGES, TableDefinition


class SqliteStore:
    """The StoreBackend for a single machine."""

    def __init__(self, path: Path) -> None:
        self._database = SqliteDatabase(path)

    def write(self, writes: Sequence[WriteOperation]) -> list[RejectedWrite]:
        entries, rejections = records.group_writes(writes)
        if entries:
            with self._database.acquire_connection() as db:
                db.execute("BEGIN IMMEDIATE")
                for table, batch in entries.items():
                    _write_entries(db, table, batch)
        return rejections

    def get(
        self, table: TableDefinition, ids: Sequence[str], fields: Sequence[str] | None = None
    ) -> dict[str, Record]:
        with self._database.acquire_connection() as db:
            found = _read_rows(db, table, ids, records.select_large_fields(table, fields))
        return {record["id"]: records.select_fields(record, fields) for _, record in found}

    def scan_records(
        self,
        table: TableDefinition,
        where: Where | None = None,
        fields: Sequence[str] | None = None,
        order: str = "id",
        limit: int | None = None,
    ) -> Iterator[Record]:
        large_fields = records.select_large_fields(table, fields)
        condition, values = _build_where_clause(table, where)
        column = require_indexed_field(table, order.removeprefix("-"))
        by = f'"{column}" {"DESC" if order.startswith("-") else "ASC"}, id'
        sql = (
            f"SELECT {', '.join(_list_columns(table, large_fields))} FROM "
            f"{table.name} t WHERE {condition} ORDER BY {by}"
        )
        with (
            self._database.acquire_connection() as db,
            contextlib.closing(
                db.execute(f"{sql} LIMIT ?", [*values, -1 if limit is None else limit])
            ) as rows,
        ):
            for small_fields, *parts in rows:
                record = loads(small_fields)
                for name, part in zip(large_fields, parts, strict=True):
                    if part:
                        record[name] = loads(part)
                yield records.select_fields(record, fields)

    def count_records(self, table: TableDefinition, by: str, where: Where | None = None) -> dict[Any, int]:
        condition, values = _build_where_clause(table, where)
        column = require_indexed_field(table, by)
        sql = f'SELECT "{column}", count(*) FROM {table.name} WHERE {condition} GROUP BY 1'
        kind = table.indexed_fields.get(by, str)
        with self._database.acquire_connection() as db:
            return {None if value is None else kind(value): n for value, n in db.execute(sql, values)}

    def search(self, query: TextQuery, limit: int) -> SearchMatches:
        included = query.where if query.only is None else {**query.where, "id": list(query.only)}
        filters = []
        for operator, where in (
            ("IN", included),
            ("NOT IN", {"id": list(query.without)} if query.without else {}),
        ):
            if where:
                condition, parameters = _build_where_clause(PAGES, where)
                filters.append((f"{operator} (SELECT n FROM pages WHERE {condition})", parameters))
        with self._database.acquire_connection() as db:
            return search_index(db, query, filters, limit)

    def reclaim_space(self) -> None:
        with self._database.acquire_connection() as db:
            # Merging drops the words of deleted pages. The space is reused; VACUUM would stall a crawl.
            while True:
                before = db.total_changes
                db.execute("INSERT INTO words (words, rank) VALUES ('merge', -2000)")
                if db.total_changes - before < 2:
                    break

    def upgrade_format(self, upgrade_records: Callable[[], None]) -> None:
        self._database.upgrade_format(upgrade_records)

    def close(self) -> None:
        self._database.close()


def _write_entries(
    db: sqlite3.Connection, table: TableDefinition, entries: list[records.PreparedWrite]
) -> None:
    found = _read_rows(db, table, [entry.small_fields["id"] for entry in entries])
    numbers = {record["id"]: n for n, record in found}
    changes = records.merge_writes(table, entries, {record["id"]: record for _, record in found})
    if new_ids := [change.id for change in changes if not change.old]:
        last = db.execute(f"SELECT coalesce(max(n), 0) FROM {table.name}").fetchone()[0]
        numbers.update((name, n) for n, name in enumerate(new_ids, last + 1))
    # FTS5 starts a new segment whenever a row number goes down.
    changes.sort(key=lambda change: numbers[change.id])
    if body_changes := {numbers[change.id]: change for change in changes if change.writes_body}:
        if table is PAGES:
            _index_words(db, body_changes)
        for name in table.large_fields:
            stale = [
                n
                for n, change in body_changes.items()
                if change.old and (change.replaces or name in change.large_fields)
            ]
            delete_rows(db, f"{table.name}_{name}", stale)
            insert_rows(
                db,
                f"{table.name}_{name}",
                [(n, c.large_fields[name]) for n, c in body_changes.items() if name in c.large_fields],
            )
    delete_rows(db, table.name, [numbers[change.id] for change in changes if not change.new])
    rows = [
        (numbers[c.id], c.id, *map(c.new.get, table.indexed_fields), encode_json(c.new))
        for c in changes
        if c.new
    ]
    # Assigning only the changed columns avoids updating the other indexes.
    updated = [(c.old, c.new) for c in changes if c.old and c.new]
    changed_fields = [
        name for name in table.indexed_fields if any(old.get(name) != new.get(name) for old, new in updated)
    ]
    assignments = ", ".join(f'"{name}" = excluded."{name}"' for name in [*changed_fields, "doc"])
    insert_rows(db, table.name, rows, f"ON CONFLICT (n) DO UPDATE SET {assignments}")


def _index_words(db: sqlite3.Connection, changes: dict[int, RecordChange]) -> None:
    stored = dict(_read_rows(db, PAGES, [change.id for change in changes.values() if change.old], ["text"]))
    pages = {}
    for n, change in changes.items():
        old = stored.get(n, {})
        stored_text = None if change.replaces else old.get("text")
        text = loads(change.large_fields["text"]) if "text" in change.large_fields else stored_text
        pages[n] = old, change.new and {**change.new, "text": text}
    update_index(db, pages)


def _read_rows(
    db: sqlite3.Connection, table: TableDefinition, ids: Sequence[str], large_fields: Sequence[str] = ()
) -> list[tuple[int, Record]]:
    """Return row numbers and records. They are fetched as one value to acquire the GIL only once."""
    if not ids:
        return []
    small_fields, *parts = _list_columns(table, large_fields)
    members = "".join(
        f""" || coalesce(',"{n}":' || {p}, '')""" for n, p in zip(large_fields, parts, strict=True)
    )
    row = f"""'{{"n":' || n || ',"doc":' || {small_fields}{members} || '}}'"""
    sql = f"SELECT CAST(group_concat({row}) AS BLOB) FROM {table.name} t WHERE id {IN_JSON_ARRAY}"
    rows = loads(b"[%b]" % (db.execute(sql, [_to_json_text(list(ids))]).fetchone()[0] or b""))
    return [(row.pop("n"), row.pop("doc") | row) for row in rows]


def _list_columns(table: TableDefinition, large_fields: Iterable[str]) -> list[str]:
    return ["doc", *(f"(SELECT value FROM {table.name}_{name} b WHERE b.n = t.n)" for name in large_fields)]


def _build_where_clause(table: TableDefinition, where: Where | None) -> tuple[str, list[Any]]:
    conditions, values = ["1"], []
    for name, requested in (where or {}).items():
        column = f'"{require_indexed_field(table, name)}"'
        if isinstance(requested, ValueRange):
            conditions.append(f"{column} IS NOT NULL")
            for operator, bound in (">=", requested.start), ("<", requested.stop):
                if bound is not None:
                    conditions.append(f"{column} {operator} ?")
                    values.append(bound)
        else:
            allowed, or_none = records.parse_allowed_values(requested)
            test, value = (
                ("= ?", allowed[0]) if len(allowed) == 1 else (IN_JSON_ARRAY, _to_json_text(allowed))
            )
            conditions.append(f"({column} {test} OR {column} IS NULL)" if or_none else f"{column} {test}")
            values.append(value)
    return " AND ".join(conditions), values


def _to_json_text(value: Any) -> str:
    try:
        return encode_json(value).decode()
    except TypeError:
        return encode_json(records.replace_surrogates(value)).decode()
