"""The worker's connection to the frontier. Operations are batched, and the event loop never waits."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson

from campuscrawl.engine.host_metadata import BLOCK_KEY, SHARED_HOST, HostMetadata
from campuscrawl.engine.supervisor import TaskSupervisor
from campuscrawl.frontier import RECOVERY_MILLISECONDS
from campuscrawl.frontier.bloom import BloomHasher
from campuscrawl.frontier.protocol import (
    MAINTENANCE_HOST,
    CrawlState,
    EnqueueOperation,
    FrontierBackend,
    HostMetadataUpdate,
    LeaseCompletion,
    SlotRelease,
    SyncRequest,
    SyncResponse,
)
from campuscrawl.frontier.tasks import Task
from campuscrawl.urls.normalize import compute_digest

MAX_CACHED_HOSTS = 5000
MAX_DEPARTING_IDS = 16
#: Event loop iterations in which finished responses reach the spider, so that one sync serves them all.
BATCHING_ITERATIONS = 10
SHARED_METADATA_TTL = 1.0

_PendingLookup = tuple[asyncio.Future[Sequence[str]], int, int]


class FrontierClient:
    """The only owner of the pending batch. `sync_batch` sends it, and returns new leases."""

    backend: FrontierBackend
    worker_name: str
    crawl: CrawlState
    crawl_token: str

    def __init__(self, supervisor: TaskSupervisor) -> None:
        self._supervisor = supervisor
        self._executor = ThreadPoolExecutor(1, "frontier")
        self._batch = SyncRequest()
        self._lookups: list[_PendingLookup] = []
        #: The latest updates that delay or block a host, each with its end, in case the frontier loses them.
        self._restrictions: deque[tuple[int, HostMetadataUpdate]] = deque(maxlen=MAX_CACHED_HOSTS)
        self._sync_requested = asyncio.Event()
        self._generation = self._sequence = 0
        self._valid_until = self._clock_offset = self._shared_metadata_expiry = 0.0
        self._has_many_leases = False
        self.host_metadata: dict[str, HostMetadata] = {}
        self.robots_task_ids: set[str] = set()
        self.shared_metadata = HostMetadata({}, 0, "", 0)
        #: Set by a component that reads `shared_metadata`, which is not fetched otherwise.
        self.uses_shared_metadata = False

    def attach_crawl(
        self, backend: FrontierBackend, worker_name: str, crawl: CrawlState, timeout: float
    ) -> None:
        """Start working on `crawl`. Leases expire `timeout` seconds after the last sync."""
        self.backend, self.worker_name, self.crawl, self.crawl_token = (
            backend,
            worker_name,
            crawl,
            crawl.token,
        )
        self._lease_timeout = timeout
        self.crawl_metadata: dict[str, Any] = orjson.loads(crawl.terms)
        bloom_sizes = self.crawl_metadata.get("bloom")
        self._bloom = BloomHasher(*bloom_sizes) if bloom_sizes else None

    @property
    def now(self) -> int:
        """The time on the frontier's clock, in milliseconds."""
        return int(time.monotonic() * 1000 + self._clock_offset)

    @property
    def has_valid_leases(self) -> bool:
        """False once the frontier may be about to reassign this worker's leases."""
        return time.monotonic() < self._valid_until

    @property
    def has_pending_operations(self) -> bool:
        return bool(self._batch.enqueues or self._batch.completions or self._batch.metadata_updates)

    @property
    def has_pending_completions(self) -> bool:
        return bool(self._batch.completions)

    def enqueue_task(
        self, task: Task, task_id: str, priority: int = 0, *, exact: bool = True, stat: str = ""
    ) -> None:
        """Queue `task` and increment `stat`, unless `task_id` was seen.

        Only an id that is not `exact` may use the Bloom filter.
        """
        bloom_bits = self._bloom.get_bit_indexes(task_id) if self._bloom and not exact else ()
        self._batch.enqueues.append(
            EnqueueOperation(
                task_id, task.host, task.encode(), priority, task.is_suspected_trap, stat, bloom_bits
            )
        )
        # A worker with several leases is sure to sync soon.
        if not self._has_many_leases:
            self._sync_requested.set()

    def mark_seen(self, task_ids: Iterable[str]) -> None:
        self._batch.enqueues += map(EnqueueOperation, task_ids)

    def increment_stat_once(self, stat: str, key: str) -> None:
        """Increment `stat` in the crawl's statistics once for `key`, however many workers report it."""
        self._batch.enqueues.append(EnqueueOperation(compute_digest(key), counter=stat))

    def increment_counter(self, name: str, amount: int = 1) -> None:
        self._batch.counter_increments.append((name, amount))

    def reset_counter(self, name: str) -> None:
        self._batch.counter_increments.append((name, 0))

    async def get_counters(self, names: Sequence[str]) -> list[int]:
        return await self._supervisor.run_blocking(lambda: self.backend.get_counters(names), self._executor)

    def set_if_absent(self, pairs: Sequence[tuple[str, str]]) -> asyncio.Future[Sequence[str]]:
        """Store each key's value unless it has one. The future holds the value that each key then has."""
        future: asyncio.Future[Sequence[str]] = asyncio.get_running_loop().create_future()
        self._lookups.append((future, len(self._batch.set_if_absent), len(pairs)))
        self._batch.set_if_absent += pairs
        self._sync_requested.set()
        return future

    async def wait_for_sync(self) -> None:
        """Return once the pending batch has been sent."""
        await self.set_if_absent([])

    def update_host_metadata(
        self, host: str, key: str, value: dict[str, Any], *, address: str = "", minimum_delay: int = 0
    ) -> None:
        """Set an entry of `host`, which requeues its deferred tasks. See `HostMetadataUpdate`."""
        entry = {"crawl": self.crawl_token, "floor": minimum_delay, **value}
        encoded = orjson.dumps(entry, default=tuple).decode()
        update = HostMetadataUpdate(host, key, encoded, address, minimum_delay)
        self._batch.metadata_updates.append(update)
        if minimum_delay or (key == BLOCK_KEY and "until" in value):
            self._restrictions.append((value.get("until", self.now + minimum_delay), update))
        self._sync_requested.set()

    def add_request_start(self, lease_token: int) -> None:
        self._batch.starts.append(lease_token)
        self._sync_requested.set()

    def add_slot_release(self, release: SlotRelease) -> None:
        self._batch.releases.append(release)
        self._sync_requested.set()

    def add_completion(self, completion: LeaseCompletion) -> None:
        self._batch.completions.append(completion)
        self._sync_requested.set()

    def set_crawl_state(self, state: str) -> None:
        self._batch.state = state

    def leave_crawl(self) -> None:
        """Return every lease of this worker to the frontier with the next sync."""
        # A frontier that was rolled back knows this worker by one of its earlier ids.
        generations = range(self._generation + 1)[-MAX_DEPARTING_IDS:]
        self._batch.departures += [(self._get_worker_id(generation), False) for generation in generations]

    async def wait_for_operations(self, timeout: float) -> None:
        """Return when an operation needs a sync, or after `timeout` seconds."""
        if not self._sync_requested.is_set():
            timer = asyncio.get_running_loop().call_later(timeout, self._sync_requested.set)
            await self._sync_requested.wait()
            timer.cancel()
        for _ in range(BATCHING_ITERATIONS if self._batch.releases and self._has_many_leases else 0):
            await asyncio.sleep(0)

    async def sync_batch(self, **demand: Any) -> SyncResponse:
        """Send the pending batch, with the `SyncRequest` fields in `demand` that say what to lease."""
        self._sync_requested.clear()
        request, self._batch = self._batch, SyncRequest()
        lookups, self._lookups = self._lookups, []
        if self._supervisor.has_failed:
            # Their output may be lost, so the tasks return to the queue when the worker leaves.
            request.completions.clear()
        self._sequence += 1
        request.worker = self._get_worker_id(self._generation)
        request.sequence, request.crawl = self._sequence, self.crawl_token
        request.lease_timeout = int(self._lease_timeout * 1000)
        for name, value in demand.items():
            setattr(request, name, value)
        stored_values: Sequence[str] = ()
        try:
            response = await self._supervisor.run_blocking(
                lambda: self._send_request(request), self._executor
            )
            stored_values = response.stored_values
            self.crawl, self._has_many_leases = response.crawl, len(response.leases) > 1
            return response
        finally:
            _resolve_lookups(lookups, stored_values or [value for _, value in request.set_if_absent])

    def discard_batch(self) -> None:
        """Drop the operations of lost leases. The workers that lease those tasks next will repeat them."""
        _resolve_lookups(self._lookups, [value for _, value in self._batch.set_if_absent])
        self._batch, self._lookups = SyncRequest(), []

    def reset_session(self, host_delays: list[tuple[str, int]]) -> None:
        """Return every lease, restore `host_delays` in the frontier, and continue under a new worker id."""
        self.discard_batch()
        self.leave_crawl()
        self._batch.host_delays += [(MAINTENANCE_HOST, RECOVERY_MILLISECONDS), *host_delays]
        self._batch.metadata_updates += [update for end, update in self._restrictions if end > self.now]
        self.host_metadata.clear()
        self.robots_task_ids.clear()
        self._generation += 1
        self._sequence = 0

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    def _get_worker_id(self, generation: int) -> str:
        return f"{self.worker_name}#{generation}"

    def _send_request(self, request: SyncRequest) -> SyncResponse:
        started_at = time.monotonic()
        response = self.backend.sync_batch(request)
        self._clock_offset = response.now - time.monotonic() * 1000
        self._valid_until = started_at + 0.75 * self._lease_timeout if response.accepted else 0.0
        if response.leases:
            self._load_metadata(response)
        return response

    def _load_metadata(self, response: SyncResponse) -> None:
        if len(self.host_metadata) > MAX_CACHED_HOSTS:
            self.host_metadata, self.robots_task_ids = {}, set()
        cache = self.host_metadata
        revisions = {
            lease.host: lease.revision
            for lease in response.leases
            if lease.host not in cache or cache[lease.host].revision != lease.revision
        }
        if self.uses_shared_metadata and (revisions or time.monotonic() > self._shared_metadata_expiry):
            revisions[SHARED_HOST], self._shared_metadata_expiry = 0, time.monotonic() + SHARED_METADATA_TTL
        if revisions:
            for host, entries in zip(revisions, self.backend.get_host_metadata(list(revisions)), strict=True):
                cache[host] = HostMetadata(entries, revisions[host], self.crawl_token, response.now)
            self.shared_metadata = cache.get(SHARED_HOST, self.shared_metadata)


def _resolve_lookups(lookups: list[_PendingLookup], values: Sequence[str]) -> None:
    for future, start, count in lookups:
        if not future.done():
            future.set_result(values[start : start + count])
