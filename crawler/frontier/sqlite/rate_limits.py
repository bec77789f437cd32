"""Hosts, addresses and queues within one SQLite transaction.

A batch is passed as one JSON value in both directions: sqlite3 releases the GIL at every row, and
reacquiring it from a busy event loop costs more than the row.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from campuscrawl.frontier.protocol import (
    MAINTENANCE_HOST,
    CrawlState,
    EnqueueOperation,
    HostState,
    SlotReservation,
)

SCHEMA = """
CREATE TABLE lasting (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE crawl (record TEXT);
INSERT INTO crawl VALUES ('{}');
CREATE TABLE hosts (name TEXT PRIMARY KEY, address TEXT, due INT, size INT, ready INT, record TEXT);
CREATE INDEX ready_hosts ON hosts (address, due) WHERE ready;
CREATE TABLE addresses (name TEXT PRIMARY KEY, due INT, record TEXT);
CREATE INDEX due_addresses ON addresses (due) WHERE due IS NOT NULL;
CREATE TABLE notes (host TEXT, name TEXT, value TEXT, PRIMARY KEY (host, name));
CREATE TABLE queue (place INTEGER PRIMARY KEY, host TEXT, priority INT, crashes INT, payload TEXT);
CREATE INDEX queue_order ON queue (host, priority DESC, place);
-- Deferred entries have no due time.
CREATE TABLE aside (due INT, host TEXT, priority INT, crashes INT, payload TEXT);
CREATE INDEX aside_order ON aside (due, host);
CREATE TABLE leases (token INTEGER PRIMARY KEY, worker TEXT, record TEXT);
CREATE TABLE workers (name TEXT PRIMARY KEY, sequence INT, lapses INT, busy INT);
CREATE TABLE seen (id TEXT PRIMARY KEY, mark TEXT) WITHOUT ROWID;
CREATE TABLE bloom (slice INT, word INT, bits INT, PRIMARY KEY (slice, word)) WITHOUT ROWID;
CREATE TABLE claims (name TEXT PRIMARY KEY, holder TEXT) WITHOUT ROWID;
CREATE TABLE tallies (name TEXT PRIMARY KEY, amount INT) WITHOUT ROWID;
CREATE TABLE counters (name TEXT PRIMARY KEY, amount INT) WITHOUT ROWID;
CREATE TABLE samples (time INTEGER PRIMARY KEY, done INT);
"""

IN_JSON = "IN (SELECT value FROM json_each(?))"
ADD_AMOUNT = "ON CONFLICT DO UPDATE SET amount = amount + excluded.amount"

#: Host, priority, crashes and payload.
QueueEntry = tuple[str, int, int, str]


@dataclass(slots=True)
class AddressState:
    """An IP address's rate limiter. The field names are stored as JSON keys."""

    name: str
    due: int = 0
    active: int = 0
    opening: int = 0
    turn: int = 0
    #: The host that last requested an IP backoff.
    strained: str = ""
    strained_at: int = 0
    reserved_by: str = ""
    reserved_until: int = 0


def encode_json(value: object) -> str:
    return orjson.dumps(value, default=tuple).decode()


def _get_due(limiter: HostState | AddressState) -> int:
    return max(limiter.due, limiter.reserved_until)


class RateLimiters:
    """The host and address rate limiters, cached for the duration of one transaction."""

    def __init__(self, db: sqlite3.Connection, address_limit: int = 0) -> None:
        self.db = db
        self.address_limit = address_limit
        clock = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INT)"
        now, record = db.execute(f"SELECT {clock}, record FROM crawl").fetchone()
        self.now: int = now
        self.crawl = CrawlState(**orjson.loads(record))
        self.counters: Counter[str] = Counter()
        self._hosts: dict[str, HostState] = {}
        self._addresses: dict[str, AddressState] = {}

    def select_rows(self, columns: str, source: str, *parameters: object) -> list[list[Any]]:
        query = f"SELECT json_group_array(json(row)) FROM (SELECT json_array({columns}) AS row FROM {source})"
        rows: list[list[Any]] = orjson.loads(self.db.execute(query, parameters).fetchone()[0])
        return rows

    def insert_rows(self, start: str, rows: Sequence[Sequence[object]], end: str = "") -> None:
        for first in range(0, len(rows), 512):
            chunk = rows[first : first + 512]
            placeholders = ",".join([f"({','.join('?' * len(chunk[0]))})"] * len(chunk))
            self.db.execute(f"{start} VALUES {placeholders} {end}", [cell for row in chunk for cell in row])

    def load_hosts(self, names: Iterable[str]) -> None:
        if missing_names := [
            name for name in set(names) if name not in self._hosts and name != MAINTENANCE_HOST
        ]:
            self._hosts.update((name, HostState(name)) for name in missing_names)
            for (record,) in self.select_rows(
                "json(record)", f"hosts WHERE name {IN_JSON}", encode_json(missing_names)
            ):
                self._hosts[record["name"]] = HostState(**record)
            self._load_addresses({self._hosts[name].address for name in missing_names})

    def get_host(self, name: str) -> HostState:
        if name not in self._hosts:
            self.load_hosts([name])
        return self._hosts[name]

    def get_address(self, name: str) -> AddressState:
        if name not in self._addresses:
            self._load_addresses({name})
        return self._addresses[name]

    def apply_delay(self, limiter: HostState | AddressState, wait: int) -> None:
        # One more millisecond, because `now` is rounded down.
        if wait > 0:
            limiter.due = max(limiter.due, self.now + wait + 1)

    def is_host_ready(self, host: HostState) -> bool:
        return host.queued > 0 and host.active < host.limit and not host.opening and not host.paused

    def is_address_free(self, address: AddressState) -> bool:
        return not address.name or not (address.opening or 0 < self.address_limit <= address.active)

    def reserve_slot(self, reservation: SlotReservation) -> bool:
        host, address = self.get_host(reservation.host), self.get_address(reservation.address)
        if reservation.sent:
            self.apply_delay(host, max(reservation.delay, host.delay, host.floor))
            self.apply_delay(address, reservation.address_delay if address.name else 0)
        blocked = host.paused or self.crawl.paused or self.crawl.held_until > self.now
        available = self._update_reservation(host, reservation, not blocked) and not host.active
        if address.name:
            available = self._update_reservation(address, reservation, available) and self.is_address_free(
                address
            )
        return available

    def _update_reservation(
        self, limiter: HostState | AddressState, reservation: SlotReservation, needed: bool
    ) -> bool:
        """Reserve `limiter` if `needed`, or else cancel. Return whether it is reserved and due."""
        if limiter.reserved_until > self.now and limiter.reserved_by != reservation.owner:
            return False
        needed = needed and reservation.lifetime > 0
        limiter.reserved_by = reservation.owner
        limiter.reserved_until = self.now + reservation.lifetime if needed else 0
        return needed and limiter.due <= self.now

    def enqueue_entries(self, entries: Sequence[QueueEntry], *, front: bool = False) -> None:
        self.load_hosts(entry[0] for entry in entries)
        for entry in entries:
            if entry[0] != MAINTENANCE_HOST:
                self._hosts[entry[0]].queued += 1
        if front and entries:
            first = self.db.execute("SELECT ifnull(min(place), 0) FROM queue").fetchone()[0] - len(entries)
            self.insert_rows("INSERT INTO queue", [(first + n, *entry) for n, entry in enumerate(entries)])
        else:
            self.insert_rows("INSERT INTO queue (host, priority, crashes, payload)", entries)

    def apply_enqueues(self, operations: Sequence[EnqueueOperation]) -> None:
        if not operations:
            return
        marks = dict(
            self.select_rows(
                "id, mark",
                f"seen WHERE id {IN_JSON}",
                encode_json([operation.id for operation in operations]),
            )
        )
        before = marks.copy()
        entries = []
        for operation in operations:
            is_new = (
                self._set_bits(operation.bloom_bits) if operation.bloom_bits else operation.id not in marks
            )
            if is_new and not operation.bloom_bits:
                marks[operation.id] = ""
            elif not is_new and operation.payload and marks.get(operation.id):
                is_new = marks[operation.id] == "reopened"
                if not operation.suspected_trap:
                    marks[operation.id] = ""
            if is_new and operation.counter:
                self.counters[operation.counter] += 1
            if is_new and operation.payload:
                entries.append((operation.host, operation.priority, 0, operation.payload))
                if operation.suspected_trap:
                    marks[operation.id] = "doubted"
        self.insert_rows(
            "INSERT OR REPLACE INTO seen", [m for m in marks.items() if before.get(m[0]) != m[1]]
        )
        self.enqueue_entries(entries)
        self.crawl.admitted += len(entries)

    def restart_crawl(self, crawl: CrawlState, keep_seen: bool) -> None:
        tables = ["queue", "aside", "leases", "workers", "claims", "tallies", "counters", "samples"]
        for table in tables if keep_seen else [*tables, "seen", "bloom"]:
            self.db.execute(f"DELETE FROM {table}")
        self.db.execute("UPDATE seen SET mark = '' WHERE mark != ''")
        self.load_hosts(name for (name,) in self.select_rows("name", "hosts"))
        for name, old in self._hosts.items():
            host = self._hosts[name] = HostState(name, due=old.due, paused=old.paused, revision=old.revision)
            host.reserved_by, host.reserved_until = old.reserved_by, old.reserved_until
        self._load_addresses({name for (name,) in self.select_rows("name", "addresses")})
        for address in self._addresses.values():
            address.active = address.opening = 0
        self.crawl = replace(crawl, paused=self.crawl.paused, started_at=self.now, progress_at=self.now)

    def write_rate_limiters(self) -> None:
        """Write the rate limiters, with the indexed columns that select the due ones."""
        hosts = self._hosts.values()
        rows = [
            (h.name, h.address, _get_due(h), h.size, self.is_host_ready(h), encode_json(h)) for h in hosts
        ]
        self.insert_rows("INSERT OR REPLACE INTO hosts", rows)
        self._load_addresses({host.address for host in hosts})
        if self._addresses:
            self.db.execute(
                """INSERT OR REPLACE INTO addresses SELECT json_extract(value, '$[0]'), max(
                       json_extract(value, '$[1]'),
                       (SELECT min(due) FROM hosts WHERE ready AND address = json_extract(value, '$[0]'))
                   ), json_extract(value, '$[2]') FROM json_each(?)""",
                [
                    encode_json(
                        [
                            (a.name, _get_due(a) if self.is_address_free(a) else None, a)
                            for a in self._addresses.values()
                        ]
                    )
                ],
            )

    def save_state(self) -> None:
        self.write_rate_limiters()
        self.insert_rows("INSERT INTO counters", list(self.counters.items()), ADD_AMOUNT)
        self.db.execute("UPDATE crawl SET record = ?", [encode_json(self.crawl)])

    def _load_addresses(self, names: set[str]) -> None:
        if missing_names := list(names - self._addresses.keys()):
            self._addresses.update((name, AddressState(name)) for name in missing_names)
            for (record,) in self.select_rows(
                "json(record)", f"addresses WHERE name {IN_JSON}", encode_json(missing_names)
            ):
                self._addresses[record["name"]] = AddressState(**record)

    def _set_bits(self, bits: Sequence[int]) -> bool:
        """Set `bits` in the Bloom filter. Return whether any of them was unset."""
        before = self.db.total_changes
        self.insert_rows(
            "INSERT INTO bloom",
            [(number, bit >> 5, 1 << (bit & 31)) for number, bit in enumerate(bits)],
            "ON CONFLICT DO UPDATE SET bits = bits | excluded.bits WHERE NOT bits & excluded.bits",
        )
        return self.db.total_changes > before
