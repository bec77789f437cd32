"""The check of the SQLite library that the embedded store and frontier share."""

import sqlite3

from campuscrawl.errors import CampusError

#: The first with RETURNING and AS MATERIALIZED.
MIN_SQLITE_VERSION = (3, 35)


def require_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
        minimum, actual = (".".join(map(str, v)) for v in (MIN_SQLITE_VERSION, sqlite3.sqlite_version_info))
        raise CampusError(
            f"SQLite {minimum} or later is required, but this Python uses SQLite {actual}: install a Python "
            "with a newer SQLite, or set REDIS_URL and ELASTICSEARCH_URL."
        )
