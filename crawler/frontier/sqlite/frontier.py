"""The frontier in one SQLite file, which the workers on one machine can share."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.frontier.protocol import (
    FORMAT_VERSION,
    CrawlState,
    EnqueueOperation,
    FrontierSnapshot,
    HostState,
    SlotReservation,
    SyncRequest,
    SyncResponse,
)
from campuscrawl.frontier.sqlite.locks import describe_lock_holder
from campuscrawl.frontier.sqlite.rate_limits import SCHEMA, RateLimiters
from campuscrawl.frontier.sqlite.sync import SyncTransaction


class SqliteFrontier:
    """A FrontierBackend in SQLite."""

    def __init__(self, path: Path | None) -> None:
        """Open the file at `path`, or a private in-memory database if `path` is None."""
        self._path = path
        self._lock = threading.Lock()
        if path is None:
            self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            self._db.executescript(SCHEMA)
            return
        with self._translate_errors():
            path.touch(0o600)
            self._inode = path.stat().st_ino
            self._db = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
            # SQLite ignores the busy timeout while switching to WAL, so a file lock serializes the workers.
            with path.with_suffix(".lock").open("w") as lock_file:
                fcntl.flock(lock_file, fcntl.LOCK_EX)
                if not self._db.execute("PRAGMA user_version").fetchone()[0]:
                    self._db.executescript(
                        f"PRAGMA journal_mode = WAL; BEGIN; {SCHEMA} PRAGMA "
                        f"user_version = {FORMAT_VERSION}; COMMIT"
                    )
            self._db.executescript(
                "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 8000"
            )

    def begin_crawl(
        self, after: str, crawl: CrawlState, first: Sequence[EnqueueOperation] = (), keep_seen: bool = False
    ) -> None:
        with self._open_transaction("IMMEDIATE") as db:
            rate_limiters = RateLimiters(db)
            if rate_limiters.crawl.token == after:
                rate_limiters.restart_crawl(crawl, keep_seen)
                rate_limiters.apply_enqueues(first)
                rate_limiters.save_state()

    def sync_batch(self, request: SyncRequest) -> SyncResponse:
        with self._open_transaction("IMMEDIATE") as db:
            return SyncTransaction(db, request).apply_request()

    def reserve_slot(self, reservation: SlotReservation) -> bool:
        with self._open_transaction("IMMEDIATE") as db:
            rate_limiters = RateLimiters(db, reservation.address_limit)
            available = rate_limiters.reserve_slot(reservation)
            rate_limiters.save_state()
            return available

    def get_host_metadata(self, hosts: Sequence[str]) -> list[dict[str, str]]:
        with self._open_transaction() as db:
            return [dict(db.execute("SELECT name, value FROM notes WHERE host = ?", [h])) for h in hosts]

    def get_counters(self, names: Sequence[str]) -> list[int]:
        query = "SELECT ifnull(amount, 0) FROM json_each(?) LEFT JOIN tallies ON name = value ORDER BY key"
        with self._open_transaction() as db:
            return [amount for (amount,) in db.execute(query, [orjson.dumps(names).decode()])]

    def is_seen(self, id: str, bloom_bits: Sequence[int] = ()) -> bool:
        bit_query = "SELECT 1 FROM bloom WHERE slice = ? AND word = ? AND bits & ?"
        with self._open_transaction() as db:
            if not bloom_bits:
                return bool(db.execute("SELECT 1 FROM seen WHERE id = ?", [id]).fetchone())
            return all(
                db.execute(bit_query, [index, bit >> 5, 1 << (bit & 31)]).fetchone()
                for index, bit in enumerate(bloom_bits)
            )

    def get_snapshot(self, *, details: bool = True) -> FrontierSnapshot:
        with self._open_transaction() as db:
            rate_limiters = RateLimiters(db)
            workers = dict(db.execute("SELECT name, lapses FROM workers"))
            if not details:
                return FrontierSnapshot(rate_limiters.now, rate_limiters.crawl, workers, [], {}, [])
            hosts = [
                HostState(**orjson.loads(record)) for (record,) in db.execute("SELECT record FROM hosts")
            ]
            counters = dict(db.execute("SELECT name, amount FROM counters"))
            samples = db.execute("SELECT time, done FROM samples ORDER BY time").fetchall()
            return FrontierSnapshot(rate_limiters.now, rate_limiters.crawl, workers, hosts, counters, samples)

    def get_value(self, name: str) -> str:
        with self._open_transaction() as db:
            row = db.execute("SELECT value FROM lasting WHERE name = ?", [name]).fetchone()
            return row[0] if row else ""

    def compare_and_set(self, name: str, old: str, new: str) -> bool:
        with self._open_transaction("IMMEDIATE") as db:
            db.execute("INSERT OR IGNORE INTO lasting VALUES (?, '')", [name])
            statement = "UPDATE lasting SET value = ? WHERE name = ? AND value = ?"
            return db.execute(statement, [new, name, old]).rowcount == 1

    def get_durability_error(self) -> str:
        return ""

    def get_capacity_error(self) -> str:
        return ""

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _open_transaction(self, kind: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        with self._lock, self._translate_errors(), self._db:
            self._check_file()
            self._db.execute(f"BEGIN {kind}")
            yield self._db

    def _check_file(self) -> None:
        """Raise CampusError if the file was deleted or replaced, which an open connection does not notice."""
        with suppress(FileNotFoundError):
            if self._path is None or self._path.stat().st_ino == self._inode:
                return
        raise CampusError(
            f"{self._path} was deleted or replaced while in use, so a running crawl is incomplete: "
            "run the command again."
        )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            name = getattr(error, "sqlite_errorname", "")
            is_transient = name.startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR"))
            holder = describe_lock_holder(self._path) if self._path and name.startswith("SQLITE_BUSY") else ""
            raise (BackendUnavailableError if is_transient else CampusError)(
                f"{self._path} cannot be used: {error}.{holder}"
            ) from None
