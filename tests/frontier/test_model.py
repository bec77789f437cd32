"""Random operation sequences on both frontier backends, compared with a reference model."""

import uuid
from collections import Counter
from contextlib import closing

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from campuscrawl.config import Config
from campuscrawl.frontier import open_frontier
from campuscrawl.frontier.protocol import (
    CrawlState,
    EnqueueOperation,
    HostMetadataUpdate,
    LeaseCompletion,
    SlotRelease,
    SyncRequest,
)

HOUR = 3_600_000
ADDRESS_LIMIT = 3
hosts = st.sampled_from(["a", "b", "c"])
workers = st.sampled_from(["one", "two"])


class FrontierModel(RuleBasedStateMachine):
    """Every wait is zero or an hour, so that the model needs no clock."""

    def __init__(self, frontier):
        super().__init__()
        self.frontier = frontier
        self.token = uuid.uuid4().hex
        frontier.begin_crawl(frontier.get_snapshot().crawl.token, CrawlState(1, self.token, "running"))
        self.sequences = Counter()
        self.name = {host: f"{host}.{self.token}" for host in "abc"}
        self.address = dict(zip(self.name.values(), ["x" + self.token] * 2 + ["y" + self.token], strict=True))
        self.limit = dict.fromkeys(self.address, 1)
        self.revision = dict.fromkeys(self.address, 1)
        self.seen, self.delayed_hosts, self.paused = set(), set(), set()
        self.entries, self.queued, self.deferred, self.delayed = {}, set(), set(), set()
        self.leases, self.active, self.crashes, self.done = {}, set(), Counter(), 0
        self.sync_batch(
            metadata_updates=[
                HostMetadataUpdate(host, "address", "", address) for host, address in self.address.items()
            ]
        )

    def sync_batch(self, worker="", **fields):
        self.sequences[worker] += 1
        response = self.frontier.sync_batch(
            SyncRequest(
                worker, self.sequences[worker], self.token, HOUR, address_limit=ADDRESS_LIMIT, **fields
            )
        )
        assert response.accepted
        return response

    def can_lease(self, host):
        busy = [self.entries[self.leases[token][1]][0] for token in self.active]
        return (
            host not in self.delayed_hosts | self.paused
            and busy.count(host) < self.limit[host]
            and sum(self.address[other] == self.address[host] for other in busy) < ADDRESS_LIMIT
        )

    @rule(operations=st.lists(st.tuples(st.integers(0, 40), hosts, st.integers(-2, 2)), max_size=8))
    def enqueue_tasks(self, operations):
        batch = [
            EnqueueOperation(f"{n:024x}", self.name[host], f'"é {n}"', priority)
            for n, host, priority in operations
        ]
        self.sync_batch(enqueues=batch)
        for operation in batch:
            if operation.id not in self.seen:
                self.seen.add(operation.id)
                self.entries[operation.payload] = operation.host, operation.priority
                self.queued.add(operation.payload)

    @rule(worker=workers, lease_count=st.integers(1, 6))
    def lease_tasks(self, worker, lease_count):
        leases = self.sync_batch(worker, lease_count=lease_count).leases
        for lease in leases:
            assert self.can_lease(lease.host)
            best = max(self.entries[p][1] for p in self.queued if self.entries[p][0] == lease.host)
            assert self.entries[lease.payload] == (lease.host, best)
            assert (lease.crash_count, lease.revision) == (
                self.crashes[lease.payload],
                self.revision[lease.host],
            )
            self.queued.remove(lease.payload)
            self.leases[lease.token] = worker, lease.payload
            self.active.add(lease.token)
        assert len(leases) <= lease_count
        if len(leases) < lease_count:
            assert not any(self.can_lease(self.entries[payload][0]) for payload in self.queued)

    @precondition(lambda self: self.active)
    @rule(index=st.integers(0, 99), limit=st.integers(1, 3), wait=st.sampled_from([0] * 7 + [HOUR]))
    def release_slot(self, index, limit, wait):
        token = sorted(self.active)[index % len(self.active)]
        worker, payload = self.leases[token]
        host = self.entries[payload][0]
        self.sync_batch(worker, releases=[SlotRelease(token, 0, limit, wait)])
        self.active.remove(token)
        self.limit[host] = limit
        if wait:
            self.delayed_hosts.add(host)

    @precondition(lambda self: self.leases)
    @rule(
        index=st.integers(0, 99),
        action=st.sampled_from(["ack", "retry", "later", "park", "stale", "other_worker"]),
    )
    def complete_lease(self, index, action):
        token = sorted(self.leases)[index % len(self.leases)]
        worker, payload = self.leases[token]
        revision = self.revision[self.entries[payload][0]]
        if action == "other_worker":
            self.sync_batch("other_worker", completions=[LeaseCompletion(token, "ack")])
            return
        completion, destination = {
            "ack": (LeaseCompletion(token, "ack", ["done"]), set()),
            "retry": (LeaseCompletion(token, "retry"), self.queued),
            "later": (LeaseCompletion(token, "retry", wait=HOUR), self.delayed),
            "park": (LeaseCompletion(token, "park", revision=revision), self.deferred),
            "stale": (LeaseCompletion(token, "park", revision=revision - 1), self.queued),
        }[action]
        self.sync_batch(worker, completions=[completion, completion])
        destination.add(payload)
        self.done += action == "ack"
        self.active.discard(token)
        del self.leases[token]

    @rule(host=hosts)
    def update_metadata(self, host):
        host = self.name[host]
        self.sync_batch(metadata_updates=[HostMetadataUpdate(host, "robots", "rules")])
        self.revision[host] += 1
        freed = {payload for payload in self.deferred if self.entries[payload][0] == host}
        self.deferred -= freed
        self.queued |= freed

    @rule(host=hosts, paused=st.booleans())
    def set_paused(self, host, paused):
        self.sync_batch(pauses=[(self.name[host], paused)])
        (self.paused.add if paused else self.paused.discard)(self.name[host])

    @rule(worker=workers, crashed=st.booleans())
    def remove_worker(self, worker, crashed):
        self.sync_batch(departures=[(worker, crashed)])
        if sequence := self.sequences.pop(worker, 0):
            assert not self.frontier.sync_batch(
                SyncRequest(worker, sequence + 1, self.token, HOUR, lease_count=9)
            ).accepted
        for token in [token for token, (holder, _) in self.leases.items() if holder == worker]:
            _, payload = self.leases.pop(token)
            self.active.discard(token)
            self.queued.add(payload)
            self.crashes[payload] = min(9, self.crashes[payload] + crashed)

    @invariant()
    def check_entry_accounting(self):
        snapshot = self.frontier.get_snapshot()
        waiting = len(self.queued) + len(self.deferred) + len(self.delayed)
        assert (snapshot.crawl.waiting, snapshot.crawl.leased) == (waiting, len(self.leases))
        assert snapshot.crawl.done == snapshot.counters.get("done", 0) == self.done
        assert sum(host.queued for host in snapshot.hosts) == len(self.queued)
        assert self.sync_batch().drained == (not waiting and not self.leases)


def test_frontier_follows_the_model(tmp_path, frontier_settings):
    with closing(open_frontier(Config(tmp_path, frontier_settings))) as frontier:
        run_state_machine_as_test(
            lambda: FrontierModel(frontier),
            settings=settings(
                max_examples=40,
                stateful_step_count=40,
                deadline=None,
                derandomize=True,
                database=None,
                suppress_health_check=list(HealthCheck),
            ),
        )
