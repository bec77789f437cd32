"""The SQLite database of the embedded store: schema, connection pool and error mapping."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Callable, Container, Iterator
from pathlib import Path

from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.frontier.sqlite.locks import describe_lock_holder
from campuscrawl.sqlite_version import require_sqlite_version
from campuscrawl.store.records import check_format_version
from campuscrawl.store.sqlite import text_index
from campuscrawl.store.tables import FORMAT_VERSION, TABLES

BUSY_SECONDS = 30

_TRANSIENT_ERRORS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
_CORRUPTION_ERRORS = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
_TYPES = {str: "TEXT", int: "INTEGER", bool: "INTEGER"}


class SqliteDatabase:
    """A connection pool. Each call gets its own connection, so a long scan does not block a write."""

    def __init__(self, path: Path) -> None:
        require_sqlite_version()
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        try:
            self._initialize_schema()
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise BackendUnavailableError(f"{path} cannot be opened: {error.strerror}.") from error
            raise

    @contextlib.contextmanager
    def acquire_connection(self) -> Iterator[sqlite3.Connection]:
        self._check_file()
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._open_connection()
            try:
                with db:
                    yield db
            finally:
                self._idle.append(db)
                if self._closed:
                    self.close()
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _TRANSIENT_ERRORS:
                holder = describe_lock_holder(self._path) if code == sqlite3.SQLITE_BUSY else ""
                raise BackendUnavailableError(f"{self._path} cannot be used now: {error}.{holder}") from error
            if code in _CORRUPTION_ERRORS:
                raise CampusError(f"{self._path} is damaged ({error}): restore it from a backup.") from error
            raise

    def upgrade_format(self, upgrade_records: Callable[[], None]) -> None:
        if self._read_version() == FORMAT_VERSION:
            return
        with self._lock_directory():
            if (version := self._read_version()) == FORMAT_VERSION:
                return
            # First, because a write deletes a page from the index by its current tokens.
            with self.acquire_connection() as db:
                text_index.rebuild_index(db)
            if version == 1:
                upgrade_records()
                self._erase_replaced_text()
            with self.acquire_connection() as db:
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def _erase_replaced_text(self) -> None:
        """Remove old text from full-text segments, free pages and the WAL."""
        with self.acquire_connection() as db:
            db.execute("INSERT INTO words (words) VALUES ('optimize')")
            db.execute("VACUUM")
            is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise BackendUnavailableError(f"{self._path} cannot be upgraded while another process reads it.")

    def _check_file(self) -> None:
        """Raise if the file was deleted or replaced, since open connections would still write to it."""
        with contextlib.suppress(FileNotFoundError):
            if self._path.stat().st_ino == self._inode:
                return
        raise CampusError(f"{self._path} was deleted or replaced while in use: run the command again.")

    def _open_connection(self) -> sqlite3.Connection:
        # A cached statement would keep a copy of its last batch, and no two batches share their SQL.
        db = sqlite3.connect(
            self._path,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=0,
        )
        try:
            db.executescript(
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -12000;"
                "PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 100000000;"
            )
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _initialize_schema(self) -> None:
        # Serialize concurrent workers: SQLite does not wait for a lock when it switches to WAL.
        with self._lock_directory():
            if not self._path.exists():
                self._path.touch(0o600)
            self._inode = self._path.stat().st_ino
            version = self._read_version()
            check_format_version(version, str(self._path))
            with self.acquire_connection() as db:
                existing = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
                if statements := list(_generate_schema(existing)):
                    if not version:
                        db.executescript("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL")
                        statements.append(f"PRAGMA user_version = {FORMAT_VERSION}")
                    db.executescript(";".join(["BEGIN IMMEDIATE", *statements, "COMMIT"]))

    def _read_version(self) -> int:
        with self.acquire_connection() as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0])

    @contextlib.contextmanager
    def _lock_directory(self) -> Iterator[None]:
        descriptor = os.open(self._path.parent, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _generate_schema(existing: Container[str]) -> Iterator[str]:
    """Yield the statements that create the tables whose names are not in `existing`."""
    for table in TABLES:
        if (name := table.name) in existing:
            continue
        columns = "".join(f'"{field}" {_TYPES[kind]}, ' for field, kind in table.indexed_fields.items())
        yield f"CREATE TABLE {name} (n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, {columns}doc BLOB)"
        for field in table.indexed_fields:
            yield f'CREATE INDEX {name}_by_{field} ON {name} ("{field}")'
        for field in table.large_fields:
            yield f"CREATE TABLE {name}_{field} (n INTEGER PRIMARY KEY, value BLOB)"
    for name, statements in text_index.SCHEMA.items():
        if name not in existing:
            yield from statements
