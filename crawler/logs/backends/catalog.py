"""The catalog of imported logs. Queries read only the files that it lists.

It is a small SQLite file that is never modified in place: a transaction changes a copy in memory and commits
by replacing the file. So it needs neither a journal nor read locks, which shared file systems lack.
"""

import fcntl
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.logs.backends.directory import LogDirectory, MountedDirectory, get_log_directory
from campuscrawl.urls.normalize import compute_digest

FORMAT_VERSION = 2
CATALOG_PATH = "catalog.sqlite"

_SCHEMA = f"""
-- One import of one file. `lines` counts the terminated lines that it added.
CREATE TABLE sources (id INTEGER PRIMARY KEY AUTOINCREMENT, site, file, lines DEFAULT 0);
-- Consecutive lines of a source: their time range, the preceding segment, and where their checksums are.
CREATE TABLE segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, source, first, last, shared, follows, unfinished, path, start, size
);
CREATE INDEX segments_by_time ON segments (last, first);
CREATE INDEX segments_by_predecessor ON segments (follows);
-- A source's last line, if it had no line terminator.
CREATE TABLE unfinished_lines (source PRIMARY KEY, length, checksum);
CREATE TABLE parts (path PRIMARY KEY, source, unfinished, site, day);
CREATE TABLE hosts (host, site, PRIMARY KEY (host, site));
-- Files of the lines that are not requests, with their count and time range.
CREATE TABLE other_lines (source, unfinished, kind, path UNIQUE, count, first, last);
CREATE INDEX other_lines_by_source ON other_lines (source, kind);
-- The digest of the URL values that all parts have been masked with.
CREATE TABLE masking (id INTEGER PRIMARY KEY, url_values);
PRAGMA user_version = {FORMAT_VERSION};
"""


class ParquetPart(NamedTuple):
    """A Parquet file of requests, in a site=SITE/day=DAY/ directory."""

    path: str
    #: Whether it holds only an unterminated last line.
    unfinished: bool


def has_logs(config: Config) -> bool:
    """Return whether any request has been imported."""
    with open_catalog(config) as catalog:
        return catalog.execute("SELECT 1 FROM parts").fetchone() is not None


def list_sites(config: Config) -> list[str]:
    """Return the hosts that have imported requests, sorted."""
    with open_catalog(config) as catalog:
        return [host for (host,) in catalog.execute("SELECT DISTINCT host FROM hosts ORDER BY host")]


def compute_data_version(config: Config) -> str:
    """Return a digest that changes whenever requests are added, removed or masked again."""
    query = "SELECT path FROM parts UNION ALL SELECT url_values FROM masking ORDER BY 1"
    with open_catalog(config) as catalog:
        return compute_digest(" ".join(value for (value,) in catalog.execute(query)))


def load_catalog(content: bytes = b"") -> sqlite3.Connection:
    """Return an in-memory catalog with the serialized `content`, or an empty one."""
    catalog = sqlite3.connect(":memory:", isolation_level=None)
    if content:
        catalog.deserialize(content)
    else:
        catalog.executescript(_SCHEMA)
    return catalog


@contextmanager
def open_catalog(config: Config) -> Iterator[sqlite3.Connection]:
    """Yield the latest committed catalog for reading. An older format is migrated first."""
    directory = get_log_directory(config)
    with _translate_errors(directory):
        if not directory.has_file(CATALOG_PATH):
            catalog = load_catalog()
        else:
            if _read_version(directory) < FORMAT_VERSION:
                with open_catalog_transaction(config):
                    pass
            if isinstance(directory, MountedDirectory):
                catalog = sqlite3.connect(f"{(directory.root / CATALOG_PATH).as_uri()}?immutable=1", uri=True)
            else:
                catalog = load_catalog(directory.read_bytes(CATALOG_PATH))
        with closing(catalog):
            yield catalog


@contextmanager
def open_catalog_transaction(config: Config) -> Iterator[sqlite3.Connection]:
    """Yield the catalog for writing, commit it, then delete the files that it does not list.

    That includes the files of a failed transaction, and those that a killed process or executor left.
    """
    directory = get_log_directory(config)
    with _translate_errors(directory), _lock_directory(config, directory):
        _prepare_catalog(directory)
        original = directory.read_bytes(CATALOG_PATH)
        try:
            with closing(load_catalog(original)) as catalog:
                original_files = _get_listed_files(catalog)
                yield catalog
                if missing_files := _get_listed_files(catalog) - original_files - directory.list_files():
                    raise CampusError(
                        f"Nothing was committed: {min(missing_files)} is missing from {directory.location}."
                    )
                if directory.read_bytes(CATALOG_PATH) != original:
                    raise CampusError(
                        f"Nothing was committed: another machine changed {directory.location}. Run it again."
                    )
                directory.write_bytes(CATALOG_PATH, catalog.serialize())
        finally:
            stored_files = directory.list_files()
            with closing(load_catalog(directory.read_bytes(CATALOG_PATH))) as committed:
                for path in stored_files - _get_listed_files(committed):
                    directory.delete_file(path)


def add_parts(catalog: sqlite3.Connection, parts: Iterable[ParquetPart], source: int) -> None:
    """Record the `parts` of `source`, except for a partial line that a later source has already replaced."""
    for path, unfinished in parts:
        if (
            unfinished
            and not catalog.execute("SELECT 1 FROM unfinished_lines WHERE source = ?", (source,)).fetchone()
        ):
            continue
        site, day, _ = path.split("/")
        row = path, source, unfinished, site.removeprefix("site="), day.removeprefix("day=")
        catalog.execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?)", row)


@contextmanager
def _translate_errors(directory: LogDirectory) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise CampusError(
            f"Cannot use the log catalog {directory.location}/{CATALOG_PATH}: {error}."
        ) from error
    except OSError as error:
        raise CampusError(f"Cannot use the log directory {directory.location}: {error}.") from error


@contextmanager
def _lock_directory(config: Config, directory: LogDirectory) -> Iterator[None]:
    """Exclude other writers. A URL has no locks, so only the writers of this workspace are excluded."""
    path = config.get_data_path("logs.lock")
    if isinstance(directory, MountedDirectory):
        directory.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = directory.root / "lock"
    with path.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _read_version(directory: LogDirectory) -> int:
    """Return `user_version` from the catalog's SQLite header. Raise `CampusError` if it is newer."""
    header = directory.read_bytes(CATALOG_PATH, size=64)
    if header and not header.startswith(b"SQLite format 3"):
        raise sqlite3.DatabaseError("file is not a database")
    if (version := int.from_bytes(header[60:])) > FORMAT_VERSION:
        raise CampusError(
            f"The log data in {directory.location} has format version {version}, from a newer campuscrawl; "
            f"this release reads version {FORMAT_VERSION}. Upgrade campuscrawl."
        )
    return version


def _prepare_catalog(directory: LogDirectory) -> None:
    """Create or migrate the catalog of `directory`, which must be locked."""
    from campuscrawl.logs.backends.migration import copy_version_1

    exists = directory.has_file(CATALOG_PATH)
    if exists and _read_version(directory) == FORMAT_VERSION:
        return
    with closing(load_catalog()) as catalog:
        if not exists:
            if any(path.endswith(".parquet") for path in directory.list_files()):
                raise CampusError(
                    f"{directory.location} has Parquet files but no {CATALOG_PATH}. "
                    "Restore that file, or delete them and import the logs again."
                )
        elif isinstance(directory, MountedDirectory):
            copy_version_1(directory.root / CATALOG_PATH, catalog, directory)
        else:
            raise CampusError(
                f"The log data in {directory.location} has format version 1. Run `campus logs report` with "
                "CAMPUS_LOG_DIRECTORY set to a local copy, which migrates it, and upload that copy."
            )
        directory.write_bytes(CATALOG_PATH, catalog.serialize())


def _get_listed_files(catalog: sqlite3.Connection) -> set[str]:
    tables = "parts", "segments", "other_lines"
    return {path for table in tables for (path,) in catalog.execute(f"SELECT path FROM {table}")}
