"""The frontier's operations and state. Times are integer milliseconds on the frontier's clock.

Each host and each IP address has a rate limiter, which permits a lease when it is due and has a free slot. A
limiter with a delay is then blocked until the worker reports that the request was sent. The delay starts at
that report, so a worker that is slow to send cannot shorten it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

#: Incremented when the format of stored frontier data changes.
FORMAT_VERSION = 2
#: The host of maintenance tasks, which send no request and are not rate limited.
MAINTENANCE_HOST = ""
#: Every Nth request of a shared address goes to the host that has waited longest instead of the largest.
FAIRNESS_INTERVAL = 4
#: If two hosts request a backoff within this window, it applies to the IP address that they share.
IP_BACKOFF_WINDOW = 10_000
SAMPLE_INTERVAL = 5_000
MAX_SAMPLES = 720


class EnqueueOperation(NamedTuple):
    """Enqueue `payload` unless `id` was seen. With an empty `payload`, only mark `id` as seen."""

    id: str
    host: str = MAINTENANCE_HOST
    payload: str = ""
    priority: int = 0
    #: `id` remains a suspected trap until it is enqueued without this flag; see "reopen" in LeaseCompletion.
    suspected_trap: bool = False
    #: The counter to increment if `id` is new.
    counter: str = ""
    #: The bit index of `id` in each slice of the Bloom filter, which then replaces the exact seen-set.
    bloom_bits: Sequence[int] = ()


class HostMetadataUpdate(NamedTuple):
    """Set the metadata `name` of `host`, increment its revision and requeue its deferred entries."""

    host: str
    name: str
    value: str
    #: If set, the IP address whose rate limiter applies to the host's later requests.
    address: str = ""
    #: A lower bound on the delay for the rest of the crawl, regardless of `SlotRelease.delay`.
    minimum_delay: int = 0


class SlotRelease(NamedTuple):
    """Release the rate limiter slots of a lease whose response has ended, and set the host's limits."""

    token: int
    delay: int = 0
    limit: int = 1
    #: No request to the host is leased for this duration.
    wait: int = 0
    #: The same for its IP address, if another host there requested a backoff within IP_BACKOFF_WINDOW.
    ip_backoff: int = 0
    #: Returned with the host's next leases.
    latency_stats: str = ""
    #: Whether this was a page, to count towards the host's limit and the crawl's progress.
    is_page: bool = False
    #: If False, no request was sent and the slots are only released.
    sent: bool = True


class LeaseCompletion(NamedTuple):
    """End a lease. Slots that it still holds are released without a delay. `action` is one of:

    ack:    mark the entry as done.
    reopen: mark it as done, but accept a later EnqueueOperation of `id`. If `payload` is set and `id` is no
            longer a suspected trap, enqueue `payload` instead.
    retry:  requeue it after `wait`, with `payload` if that is set.
    park:   defer it until the host's next HostMetadataUpdate, or requeue it now if `revision` is outdated.
    """

    token: int
    action: Literal["ack", "reopen", "retry", "park"]
    counters: Sequence[str] = ()
    id: str = ""
    payload: str = ""
    wait: int = 0
    revision: int = 0


class SlotReservation(NamedTuple):
    """Exclusive use of a host and its address by a worker that is not part of the crawl.

    The host is reserved first, and the address once the host is idle and due. The crawl leases nothing that
    is reserved. A reservation outlives `begin`, and expires `lifetime` after its last renewal.
    """

    owner: str
    host: str
    address: str = ""
    #: 0 cancels the reservation.
    lifetime: int = 0
    address_limit: int = 0
    #: Whether a request has just ended. If so, the host's own delay and the next two start now.
    sent: bool = False
    delay: int = 0
    address_delay: int = 0


@dataclass(slots=True)
class SyncRequest:
    """A worker's pending operations, applied atomically in the order of these fields."""

    #: Empty for a command, which holds no leases.
    worker: str = ""
    #: The worker's sync number, from 1. A gap means that the worker or the frontier has lost state.
    sequence: int = 0
    #: The token of the crawl that the worker joined.
    crawl: str = ""
    #: The worker's leases expire this long after its last sync.
    lease_timeout: int = 0
    #: Whether the worker may still enqueue entries although it holds no lease.
    busy: bool = False
    address_delay: int = 0
    address_limit: int = 0

    metadata_updates: list[HostMetadataUpdate] = field(default_factory=list)
    #: Pairs of host and delay. MAINTENANCE_HOST means all hosts, here and in `pauses`.
    host_delays: list[tuple[str, int]] = field(default_factory=list)
    pauses: list[tuple[str, bool]] = field(default_factory=list)
    enqueues: list[EnqueueOperation] = field(default_factory=list)
    #: The tokens of the leases whose requests have been sent.
    starts: list[int] = field(default_factory=list)
    releases: list[SlotRelease] = field(default_factory=list)
    completions: list[LeaseCompletion] = field(default_factory=list)
    #: Key and value. A key keeps its first value.
    set_if_absent: list[tuple[str, str]] = field(default_factory=list)
    #: Pairs of counter name and increment; an increment of 0 resets the counter.
    counter_increments: list[tuple[str, int]] = field(default_factory=list)
    #: The workers whose leases are requeued now, and whether each crashed.
    departures: list[tuple[str, bool]] = field(default_factory=list)
    #: The crawl's new state. "finished" is accepted only if the frontier is drained.
    state: str = ""
    #: How many entries to lease.
    lease_count: int = 0
    lease_maintenance_task: bool = False


class TaskLease(NamedTuple):
    """A queue entry that belongs to one worker until it is completed or expires."""

    token: int
    host: str
    payload: str
    #: How many workers died holding this entry.
    crash_count: int
    revision: int
    latency_stats: str
    #: The host's page count, including active requests.
    page_count: int
    #: Whether a rate limiter is blocked until `token` is reported in `SyncRequest.starts`.
    awaits_start: bool


@dataclass(slots=True)
class CrawlState:
    """The state of the current crawl. The field names are stored as JSON keys."""

    number: int = 0
    #: Distinguishes this crawl from one with the same `number` in a frontier that was emptied.
    token: str = ""
    #: "none", "running", "stopped", "finished" or "damaged".
    state: str = "none"
    #: The crawl metadata, as JSON, set by the worker that began the crawl.
    terms: str = "{}"
    paused: bool = False
    started_at: int = 0
    ended_at: int = 0
    progress_at: int = 0
    held_until: int = 0
    sampled_at: int = 0
    tokens: int = 0
    #: Counts of entries ever enqueued, completed, and currently leased. The rest are waiting.
    admitted: int = 0
    done: int = 0
    leased: int = 0

    @property
    def waiting(self) -> int:
        return self.admitted - self.done - self.leased


class SyncResponse(NamedTuple):
    """The result of a SyncRequest."""

    now: int
    crawl: CrawlState
    #: False if nothing was applied, because the crawl token differs or the sequence has a gap.
    accepted: bool
    leases: Sequence[TaskLease] = ()
    #: The stored value of each key in `SyncRequest.set_if_absent`.
    stored_values: Sequence[str] = ()
    #: The time until more can be leased, or -1 if no such time is known.
    wait: int = -1
    #: Whether nothing is waiting or leased, and no worker is busy.
    drained: bool = False
    #: How many of the tasks in `enqueues` were rejected as seen.
    duplicate_count: int = 0


@dataclass(slots=True)
class HostState:
    """A host's rate limiter and queue counts. The field names are stored as JSON keys."""

    name: str
    address: str = ""
    due: int = 0
    delay: int = 0
    #: The minimum delay.
    floor: int = 0
    limit: int = 1
    active: int = 0
    #: The number of leases that block the limiter until their requests are sent.
    opening: int = 0
    queued: int = 0
    #: The number of entries deferred until the next metadata update.
    parked: int = 0
    pages: int = 0
    revision: int = 0
    #: The latency stats.
    pace: str = ""
    paused: bool = False
    reserved_by: str = ""
    reserved_until: int = 0

    @property
    def size(self) -> int:
        """The estimated remaining time. While `pages` is small, `queued` underestimates the site's size."""
        requests = self.queued + 50 * self.queued // (1 + 5 * self.pages)
        return requests * max(self.delay, self.floor, 1000)


class FrontierSnapshot(NamedTuple):
    """A read-only view of the frontier at time `now`."""

    now: int
    crawl: CrawlState
    #: The expiry time of each worker's leases.
    workers: dict[str, int]
    hosts: list[HostState]
    counters: dict[str, int]
    #: Time and the counter "pages", oldest first.
    samples: list[tuple[int, int]]


class FrontierBackend(Protocol):
    """The frontier interface. Methods are blocking and thread-safe.

    They raise BackendUnavailableError if a retry may succeed.
    """

    def begin_crawl(
        self, after: str, crawl: CrawlState, first: Sequence[EnqueueOperation] = (), keep_seen: bool = False
    ) -> None:
        """Replace the current crawl with `crawl` if its token is `after`, and enqueue `first`.

        Hosts keep their metadata, pauses and due times.
        """

    def sync_batch(self, request: SyncRequest) -> SyncResponse:
        """Apply `request` atomically."""

    def reserve_slot(self, reservation: SlotReservation) -> bool:
        """Make, renew or cancel a reservation, in any crawl state. Return whether its owner may send now."""

    def get_host_metadata(self, hosts: Sequence[str]) -> list[dict[str, str]]:
        """Return the metadata of each of `hosts`."""

    def get_counters(self, names: Sequence[str]) -> list[int]:
        """Return the counters called `names`, as set by `SyncRequest.counter_increments`."""

    def is_seen(self, id: str, bloom_bits: Sequence[int] = ()) -> bool:
        """Return whether an EnqueueOperation with this `id` and `bloom_bits` was applied in this crawl."""

    def get_snapshot(self, *, details: bool = True) -> FrontierSnapshot:
        """Return a snapshot at a cost independent of queue length.

        If `details` is false, it has only the crawl and its workers.
        """

    def get_value(self, name: str) -> str:
        """Return the value `name`, which persists across crawls, or "" if it is unset."""

    def compare_and_set(self, name: str, old: str, new: str) -> bool:
        """Set the value `name` to `new` if it equals `old`. Return whether it was set."""

    def get_durability_error(self) -> str:
        """Return why the server may lose data, or "" if its configuration is safe."""

    def get_capacity_error(self) -> str:
        """Return why the server has no space for more tasks, with the remedy, or "" if it has."""

    def close(self) -> None: ...
