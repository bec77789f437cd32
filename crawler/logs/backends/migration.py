"""Migrate a catalog of format version 1, which itself held a checksum or a row for every line."""

import sqlite3
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from campuscrawl.logs.backends.directory import LogDirectory
from campuscrawl.logs.backends.line_keys import KeyWriter
from campuscrawl.logs.backends.other_lines import OtherLineWriter

_UNCHANGED_TABLES = "sources", "unfinished_lines", "parts", "hosts", "masking"


def copy_version_1(path: Path, catalog: sqlite3.Connection, directory: LogDirectory) -> None:
    """Copy the catalog at `path` into the empty `catalog`, and its per-line data into `directory`."""
    with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as old_catalog:
        # This applies and deletes the write-ahead log, which must not outlive the file that it belongs to.
        old_catalog.execute("PRAGMA journal_mode = DELETE")
        tables = {name for (name,) in old_catalog.execute("SELECT name FROM sqlite_master")}
        if "segments" not in tables:
            return
        for table in tables.intersection(_UNCHANGED_TABLES):
            rows = old_catalog.execute(f"SELECT * FROM {table}")
            catalog.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows
            )
        key_writer = KeyWriter(directory)
        for *row, keys in old_catalog.execute("SELECT * FROM segments"):
            values = *row, *key_writer.add_keys(keys)
            catalog.execute("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        key_writer.flush_keys()
        # An ID must not be reused while a segment follows it or a part belongs to it.
        catalog.execute("DELETE FROM sqlite_sequence")
        catalog.executemany(
            "INSERT INTO sqlite_sequence VALUES (?, ?)", old_catalog.execute("SELECT * FROM sqlite_sequence")
        )
        rows = old_catalog.execute("SELECT * FROM other_lines ORDER BY rowid")
        for (source, unfinished), lines in groupby(rows, itemgetter(0, 1)):
            line_writer = OtherLineWriter(catalog, directory, source)
            line_writer.add_lines((line[2:] for line in lines), unfinished)
            line_writer.flush_lines()
