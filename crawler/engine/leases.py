"""The leases that this worker holds, from their grant to their completion."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from scrapy import Request

from campuscrawl.engine.active_lease import Ack, ActiveLease, Defer, Outcome, Retry, Skip
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.frontier.protocol import MAINTENANCE_HOST, LeaseCompletion, SlotRelease, TaskLease
from campuscrawl.frontier.tasks import PERIODIC_DONE_STAT, Task, decode_task
from campuscrawl.urls import NormalizedUrl, from_href

MAX_REMEMBERED_DELAYS = 10_000
_NO_URL = NormalizedUrl("", "", "", "", MAINTENANCE_HOST, "")


class HostLimits(NamedTuple):
    """The limits of a host after a response, in seconds. `SlotRelease` describes each field."""

    delay: float
    concurrency: int
    wait: float
    ip_backoff: float
    latency_stats: str
    is_page: bool


class TaskHandler(Protocol):
    """Runs the tasks of one kind that are not requests for the spider."""

    async def run_task(self, lease: ActiveLease[Any]) -> Outcome: ...


class LeaseManager:
    """Track each active lease, and report its request and its outcome to the frontier."""

    def __init__(self, frontier: FrontierClient) -> None:
        self._frontier = frontier
        self._by_request: dict[Request, ActiveLease[Any]] = {}
        #: When each host is due, on the monotonic clock, in case the frontier loses it.
        self._due_times: dict[str, float] = {}
        self.active: set[ActiveLease[Any]] = set()
        #: The active leases that still occupy a slot of their host.
        self.occupying: set[ActiveLease[Any]] = set()
        #: Delays an acknowledgement. `StoreWriter` calls its argument once all earlier writes have committed.
        self.call_after_commit: Callable[[Callable[[], None]], None] = lambda callback: callback()

    def add_lease(self, grant: TaskLease) -> ActiveLease[Task]:
        task = decode_task(grant.payload)
        lease = ActiveLease(
            grant, task, from_href(task.url) or _NO_URL, self._frontier.host_metadata[grant.host]
        )
        self.active.add(lease)
        if grant.host != MAINTENANCE_HOST:
            self.occupying.add(lease)
        return lease

    def bind_request(self, request: Request, lease: ActiveLease[Any]) -> None:
        self._by_request[request] = lease

    def unbind_request(self, request: Request) -> None:
        self._by_request.pop(request, None)

    def get_lease(self, request: Request) -> ActiveLease[Any]:
        """Return the lease under which `request` is downloaded."""
        return self._by_request[request]

    def find_lease(self, request: Request | None) -> ActiveLease[Any] | None:
        return self._by_request.get(request) if request else None

    def find_parent_lease(self, request: Request) -> ActiveLease[Any] | None:
        """Return the lease of the request whose callback yielded `request`."""
        return next(
            (lease for bound, lease in self._by_request.items() if bound.id == request.parent_id), None
        )

    def mark_request_sent(self, lease: ActiveLease[Any]) -> bool:
        """Record that the request is about to be sent. Return False if its lease may have expired."""
        if not lease.is_active or not self._frontier.has_valid_leases:
            lease.is_interrupted = True
            return False
        lease.sent_at = time.monotonic()
        if lease.grant.awaits_start:
            self._frontier.add_request_start(lease.grant.token)
        return True

    def release_slot(self, lease: ActiveLease[Any], limits: HostLimits) -> None:
        """Free the host for its next request under `limits`. The lease stays active."""
        minimum_delay = lease.host_metadata.get_entry(lease.url.origin).get("floor", 0) / 1000
        if seconds := max(limits.wait, limits.delay, minimum_delay):
            self._record_due_time(lease.url.host, seconds)
        lease.host_wait = limits.wait + limits.delay
        if lease in self.occupying:
            self.occupying.remove(lease)
            self._frontier.add_slot_release(
                SlotRelease(
                    lease.grant.token,
                    to_milliseconds(limits.delay),
                    limits.concurrency,
                    to_milliseconds(limits.wait),
                    to_milliseconds(limits.ip_backoff),
                    limits.latency_stats,
                    limits.is_page,
                )
            )

    def release_unused_slot(self, lease: ActiveLease[Any]) -> None:
        """Free the host without a delay, since no request was sent."""
        if lease in self.occupying:
            self.occupying.remove(lease)
            self._frontier.add_slot_release(SlotRelease(lease.grant.token, sent=False))

    def complete_lease(self, lease: ActiveLease[Any], outcome: Outcome) -> None:
        """End `lease` with `outcome`, unless it already has one.

        `Ack` and `Skip` reach the frontier after the request's links, and after its writes have committed.
        """
        outcome = lease.outcome = outcome if lease.outcome is None else lease.outcome
        if isinstance(outcome, Retry | Defer):
            self._send_completion(lease, outcome)
        elif not lease.is_in_engine:
            self.release_unused_slot(lease)
            self.call_after_commit(lambda: self._send_completion(lease, outcome))

    def interrupt_transfers(self) -> int:
        """Cancel every running download, and return how many have not yet ended."""
        running = [lease for lease in self._by_request.values() if lease.transfer]
        for lease in running:
            if lease.transfer and not lease.is_interrupted:
                lease.is_interrupted = True
                lease.transfer.cancel()
        return len(running)

    def interrupt_expired_transfers(self) -> None:
        if not self._frontier.has_valid_leases:
            self.interrupt_transfers()

    def discard_leases(self) -> None:
        """Forget every lease without completing it, because the frontier has reassigned them."""
        for lease in self.active:
            lease.is_active = False
        self.active.clear()
        self.occupying.clear()
        self.interrupt_transfers()

    def get_host_delays(self) -> list[tuple[str, int]]:
        """Return each host that is not yet due, with the milliseconds until it is."""
        now = time.monotonic()
        return [(host, to_milliseconds(due - now)) for host, due in self._due_times.items() if due > now]

    def _send_completion(self, lease: ActiveLease[Any], outcome: Outcome) -> None:
        if not lease.is_active:
            return
        lease.is_active = False
        self.active.remove(lease)
        self.occupying.discard(lease)
        token = lease.grant.token
        match outcome:
            case Retry(delay):
                payload = lease.task.encode()
                completion = LeaseCompletion(token, "retry", payload=payload, wait=to_milliseconds(delay))
            case Defer():
                completion = LeaseCompletion(token, "park", revision=lease.grant.revision)
            case _ if periodic_id := getattr(lease.task, "periodic_id", ""):
                completion = LeaseCompletion(token, "reopen", [*lease.stats, PERIODIC_DONE_STAT], periodic_id)
            case Skip(is_reversible=True, fallback_task=fallback):
                payload = fallback.encode() if fallback else ""
                completion = LeaseCompletion(token, "reopen", lease.stats, lease.url.id, payload)
            case Ack() | Skip():
                completion = LeaseCompletion(token, "ack", lease.stats)
        self._frontier.add_completion(completion)

    def _record_due_time(self, host: str, seconds: float) -> None:
        now = time.monotonic()
        if len(self._due_times) > MAX_REMEMBERED_DELAYS:
            self._due_times = {name: due for name, due in self._due_times.items() if due > now}
        self._due_times[host] = now + seconds


def to_milliseconds(seconds: float) -> int:
    return math.ceil(seconds * 1000)
