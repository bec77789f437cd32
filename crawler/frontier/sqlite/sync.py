"""Applying one SyncRequest in SQLite; protocol.py describes it."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass

from campuscrawl.frontier import protocol
from campuscrawl.frontier.protocol import (
    MAINTENANCE_HOST,
    HostMetadataUpdate,
    HostState,
    LeaseCompletion,
    SlotRelease,
    SyncRequest,
    SyncResponse,
    TaskLease,
)
from campuscrawl.frontier.sqlite.rate_limits import (
    ADD_AMOUNT,
    IN_JSON,
    AddressState,
    QueueEntry,
    RateLimiters,
    encode_json,
)

_ENTRY_COLUMNS = "host, priority, crashes, payload"


@dataclass(slots=True)
class _LeaseRecord:
    """A lease as it is stored. The field names are its JSON keys."""

    host: str
    address: str = ""
    active: bool = False
    shuts_host: int = 0
    shuts_address: int = 0
    priority: int = 0
    crashes: int = 0
    payload: str = ""


class SyncTransaction(RateLimiters):
    """The transaction that applies one SyncRequest."""

    def __init__(self, db: sqlite3.Connection, request: SyncRequest) -> None:
        super().__init__(db, request.address_limit)
        self._request = request
        self._leases: list[TaskLease] = []

    def apply_request(self) -> SyncResponse:
        request, crawl = self._request, self.crawl
        workers = {row[0]: row[1:] for row in self.select_rows("name, sequence, lapses, busy", "workers")}
        is_in_sequence = not request.worker or workers.get(request.worker, [0])[0] == request.sequence - 1
        if not crawl.token or crawl.token != request.crawl or not is_in_sequence:
            return SyncResponse(self.now, crawl, accepted=False)
        if request.worker:
            workers[request.worker] = [request.sequence, self.now + request.lease_timeout, request.busy]

        for update in request.metadata_updates:
            self._update_host_metadata(update)
        self._apply_controls()
        admitted_before = crawl.admitted
        self.apply_enqueues(request.enqueues)
        duplicate_count = sum(bool(each.payload) for each in request.enqueues) - (
            crawl.admitted - admitted_before
        )
        self._end_leases()
        stored_values = self._set_absent_values()
        self._increment_counters()
        expired = [(name, True) for name, (_, expiry, _) in workers.items() if expiry <= self.now]
        for name, crashed in [*request.departures, *expired]:
            self._remove_worker(name, crashed)
            workers.pop(name, None)
        self._restore_entries("due <= ?", self.now)

        drained = crawl.admitted == crawl.done and not any(busy for _, _, busy in workers.values())
        ended = crawl.state == "damaged" or (crawl.state == "finished" and request.state != "running")
        if request.state and not ended and (drained or request.state != "finished"):
            crawl.state, crawl.ended_at = request.state, 0 if request.state == "running" else self.now
        self._sample_progress()
        leasing = crawl.state == "running" and request.lease_count > 0 and not crawl.paused
        if leasing and self.now >= crawl.held_until:
            self._lease_tasks()
        if crawl.state == "running" and request.lease_maintenance_task:
            self._create_leases(MAINTENANCE_HOST, [(_LeaseRecord(MAINTENANCE_HOST), 0)])
        if request.worker in workers:
            self.insert_rows("INSERT OR REPLACE INTO workers", [(request.worker, *workers[request.worker])])
        self.save_state()
        return SyncResponse(
            self.now,
            crawl,
            True,
            self._leases,
            stored_values,
            self._compute_wait() if leasing else -1,
            drained,
            duplicate_count,
        )

    def _update_host_metadata(self, update: HostMetadataUpdate) -> None:
        host = self.get_host(update.host)
        self.insert_rows("INSERT OR REPLACE INTO notes", [update[:3]])
        host.address = update.address or host.address
        if update.minimum_delay > host.floor:
            host.floor = update.minimum_delay
            self.apply_delay(host, update.minimum_delay)
        self._restore_entries("due IS NULL AND host = ?", host.name)
        host.revision, host.parked = host.revision + 1, 0

    def _restore_entries(self, condition: str, parameter: object) -> None:
        if rows := self.select_rows(
            _ENTRY_COLUMNS, f"aside WHERE {condition} ORDER BY due, rowid", parameter
        ):
            self.db.execute(f"DELETE FROM aside WHERE {condition}", [parameter])
            self.enqueue_entries([tuple(row) for row in rows], front=True)

    def _apply_controls(self) -> None:
        for name, wait in self._request.host_delays:
            if name == MAINTENANCE_HOST:
                self.crawl.held_until = max(self.crawl.held_until, self.now + wait)
            else:
                self.apply_delay(self.get_host(name), wait)
        for name, paused in self._request.pauses:
            (self.crawl if name == MAINTENANCE_HOST else self.get_host(name)).paused = paused

    def _load_leases(self, worker: str, tokens: list[int] | None = None) -> dict[int, _LeaseRecord]:
        source, parameters = "leases WHERE worker = ?", [worker]
        if tokens is not None:
            source, parameters = f"{source} AND token {IN_JSON}", [worker, encode_json(tokens)]
        leases = {
            token: _LeaseRecord(**record)
            for token, record in self.select_rows("token, json(record)", source, *parameters)
        }
        self.load_hosts(lease.host for lease in leases.values() if lease.active)
        return leases

    def _end_leases(self) -> None:
        request = self._request
        tokens = [
            *request.starts,
            *(r.token for r in request.releases),
            *(s.token for s in request.completions),
        ]
        if not tokens:
            return
        leases = self._load_leases(request.worker, tokens)
        for token in request.starts:
            if token in leases:
                self._unblock_rate_limiters(leases[token], sent=True)
        for release in request.releases:
            if release.token in leases and leases[release.token].active:
                self._release_slot(leases[release.token], release)
        completed = [
            (leases.pop(completion.token), completion)
            for completion in request.completions
            if completion.token in leases
        ]
        if completed:
            self.db.execute(
                f"DELETE FROM leases WHERE token {IN_JSON}", [encode_json([s.token for _, s in completed])]
            )
            self.enqueue_entries(
                [entry for pair in completed if (entry := self._complete_lease(*pair))], front=True
            )
        self.insert_rows(
            "INSERT OR REPLACE INTO leases", [(t, request.worker, encode_json(h)) for t, h in leases.items()]
        )

    def _unblock_rate_limiters(self, lease: _LeaseRecord, sent: bool) -> None:
        host, address = self.get_host(lease.host), self.get_address(lease.address)
        host.opening -= lease.shuts_host
        address.opening -= lease.shuts_address
        if sent:
            self.apply_delay(host, max(host.delay, host.floor) * lease.shuts_host)
            self.apply_delay(address, self._request.address_delay * lease.shuts_address)
        lease.shuts_host = lease.shuts_address = 0

    def _clear_slots(self, lease: _LeaseRecord, sent: bool) -> None:
        if lease.active:
            self._unblock_rate_limiters(lease, sent)
            host = self.get_host(lease.host)
            host.active -= 1
            self.get_address(lease.address).active -= 1
            lease.active = False
            if sent and host.limit == 1:
                self.apply_delay(host, max(host.delay, host.floor))

    def _release_slot(self, lease: _LeaseRecord, release: SlotRelease) -> None:
        if not release.sent:
            self._clear_slots(lease, sent=False)
            return
        host, address = self.get_host(lease.host), self.get_address(lease.address)
        host.delay, host.pace = release.delay, release.latency_stats
        self._clear_slots(lease, sent=True)
        host.limit = release.limit
        self.apply_delay(host, release.wait)
        if release.ip_backoff and address.name:
            if address.strained != host.name and self.now - address.strained_at < protocol.IP_BACKOFF_WINDOW:
                self.apply_delay(address, release.ip_backoff)
            address.strained, address.strained_at = host.name, self.now
        if release.is_page:
            host.pages += 1
            self.crawl.progress_at = self.now

    def _complete_lease(self, lease: _LeaseRecord, completion: LeaseCompletion) -> QueueEntry | None:
        """Apply `completion` to `lease`. Return the entry if it must be requeued immediately."""
        self.crawl.leased -= 1
        self._clear_slots(lease, sent=False)
        entry = (lease.host, lease.priority, lease.crashes, completion.payload or lease.payload)
        if completion.action == "reopen":
            if completion.payload and self.select_rows("mark", "seen WHERE id = ?", completion.id) != [
                ["doubted"]
            ]:
                return entry
            self.insert_rows("INSERT OR REPLACE INTO seen", [(completion.id, "reopened")])
        if completion.action in ("ack", "reopen"):
            self.counters.update(completion.counters)
            self.crawl.done += 1
        elif completion.action == "park" and self.get_host(lease.host).revision == completion.revision:
            self.insert_rows("INSERT INTO aside", [(None, *entry)])
            self.get_host(lease.host).parked += 1
        elif completion.wait:
            self.insert_rows("INSERT INTO aside", [(self.now + completion.wait, *entry)])
        else:
            return entry
        return None

    def _set_absent_values(self) -> list[str]:
        if not (pairs := self._request.set_if_absent):
            return []
        self.insert_rows("INSERT OR IGNORE INTO claims", pairs)
        names = [name for name, _ in pairs]
        values = dict(self.select_rows("name, holder", f"claims WHERE name {IN_JSON}", encode_json(names)))
        return [values[name] for name in names]

    def _increment_counters(self) -> None:
        cleared: set[str] = set()
        added: dict[str, int] = defaultdict(int)
        for name, amount in self._request.counter_increments:
            added[name] += amount
            if not amount:
                cleared.add(name)
                del added[name]
        if cleared:
            self.db.execute(f"DELETE FROM tallies WHERE name {IN_JSON}", [encode_json(list(cleared))])
        self.insert_rows("INSERT INTO tallies", list(added.items()), ADD_AMOUNT)

    def _remove_worker(self, worker: str, crashed: bool) -> None:
        leases = self._load_leases(worker).values()
        for lease in leases:
            self._clear_slots(lease, sent=True)
        self.enqueue_entries(
            [(h.host, h.priority, min(9, h.crashes + crashed), h.payload) for h in leases], front=True
        )
        self.crawl.leased -= len(leases)
        self.db.execute("DELETE FROM leases WHERE worker = ?", [worker])
        self.db.execute("DELETE FROM workers WHERE name = ?", [worker])

    def _sample_progress(self) -> None:
        if self.now - self.crawl.sampled_at >= protocol.SAMPLE_INTERVAL:
            self.crawl.sampled_at = self.now
            page_count = "(SELECT ifnull(sum(amount), 0) FROM counters WHERE name = 'pages')"
            self.db.execute(
                f"INSERT INTO samples VALUES (?, {page_count} + ?)", [self.now, self.counters["pages"]]
            )
            oldest = self.now - protocol.SAMPLE_INTERVAL * protocol.MAX_SAMPLES
            self.db.execute("DELETE FROM samples WHERE time < ?", [oldest])

    def _lease_tasks(self) -> None:
        self.write_rate_limiters()
        lease_count = self._request.lease_count
        rows = self.select_rows(
            """name, json((SELECT json_group_array(json_array(name, size)) FROM (
                   SELECT name, size FROM hosts WHERE ready AND address = due_address.name AND due <= ?1
                   ORDER BY due LIMIT ?3))),
               iif(?3 < 0, (SELECT max(size) FROM hosts WHERE ready AND address = due_address.name), 0)""",
            "addresses AS due_address WHERE due <= ?1 ORDER BY due LIMIT ?2",
            self.now,
            lease_count,
            -1 if self._request.address_delay or self.address_limit else lease_count,
        )
        # Of an address with many hosts, only the longest waiting and the largest are candidates.
        due = {
            name: hosts[:lease_count] + sorted(hosts[lease_count:], key=lambda h: -h[1])[:4]
            for name, hosts, _ in rows
        }
        largest = {name: size for name, _, size in rows}
        self.load_hosts(host for hosts in due.values() for host, _ in hosts)
        rotation = [
            (self.get_address(name), [self.get_host(host) for host, _ in hosts])
            for name, hosts in due.items()
        ]
        grants: dict[str, list[tuple[_LeaseRecord, int]]] = defaultdict(list)
        while rotation and lease_count:
            address, hosts = rotation.pop(0)
            if hosts and self.is_address_free(address):
                host = self._choose_host(address, hosts, largest[address.name])
                grants[host.name].append(self._acquire_slot(host, address))
                lease_count -= 1
                hosts.remove(host)
                rotation.append((address, [*hosts, host] if self.is_host_ready(host) else hosts))
        for name, granted in grants.items():
            self._create_leases(name, granted)

    def _choose_host(self, address: AddressState, hosts: list[HostState], largest: int) -> HostState:
        """Choose among `hosts` of `address`. The largest determines the crawl's duration, so prefer it."""
        if not address.name or not (self._request.address_delay or self.address_limit):
            return hosts[0]
        host = max(hosts, key=lambda host: host.size)
        # The largest host is exempt from the rotation if its own delay leaves slots for the others.
        if host.size >= largest and max(host.delay, host.floor) > 2 * self._request.address_delay:
            return host
        address.turn = (address.turn + 1) % protocol.FAIRNESS_INTERVAL
        return host if address.turn else hosts[0]

    def _acquire_slot(self, host: HostState, address: AddressState) -> tuple[_LeaseRecord, int]:
        blocks_host = int(max(host.delay, host.floor) > 0)
        blocks_address = int(bool(address.name and self._request.address_delay))
        pages = host.pages + host.active
        host.queued -= 1
        rate_limiters: list[tuple[HostState | AddressState, int]] = [
            (host, blocks_host),
            (address, blocks_address),
        ]
        for limiter, block_count in rate_limiters:
            limiter.due, limiter.active, limiter.opening = (
                self.now,
                limiter.active + 1,
                limiter.opening + block_count,
            )
        return _LeaseRecord(host.name, address.name, True, blocks_host, blocks_address), pages

    def _create_leases(self, name: str, granted: list[tuple[_LeaseRecord, int]]) -> None:
        first = "queue WHERE host = ? ORDER BY priority DESC, place LIMIT ?"
        if not (rows := self.select_rows("place, priority, crashes, payload", first, name, len(granted))):
            return
        self.db.execute(f"DELETE FROM queue WHERE place {IN_JSON}", [encode_json([row[0] for row in rows])])
        host = HostState(MAINTENANCE_HOST) if name == MAINTENANCE_HOST else self.get_host(name)
        records = []
        for (lease, pages), row in zip(granted, rows, strict=True):
            _, lease.priority, lease.crashes, lease.payload = row
            self.crawl.tokens += 1
            awaits_start = bool(lease.shuts_host or lease.shuts_address)
            self._leases.append(
                TaskLease(
                    self.crawl.tokens,
                    name,
                    lease.payload,
                    lease.crashes,
                    host.revision,
                    host.pace,
                    pages,
                    awaits_start,
                )
            )
            records.append((self.crawl.tokens, self._request.worker, encode_json(lease)))
        self.insert_rows("INSERT INTO leases", records)
        self.crawl.leased += len(records)

    def _compute_wait(self) -> int:
        due = self.db.execute("SELECT min(due) FROM addresses WHERE due IS NOT NULL").fetchone()[0]
        return -1 if due is None else int(max(due, self.crawl.held_until, self.now) - self.now)
