"""A private queue under the cluster's rate limits, for a short-lived worker that is not part of the crawl."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import orjson

from campuscrawl.errors import CampusError
from campuscrawl.frontier import apply_command
from campuscrawl.frontier.protocol import (
    MAINTENANCE_HOST,
    FrontierBackend,
    HostMetadataUpdate,
    SlotReservation,
    SyncRequest,
    SyncResponse,
    TaskLease,
)
from campuscrawl.frontier.sqlite.frontier import SqliteFrontier


class GuestFrontier(SqliteFrontier):
    """An in-memory frontier that withholds each lease until `shared` has reserved a slot for it.

    It serves one worker, one request at a time, and leaves the queue, seen-set, counters and worker list
    of `shared` unchanged.
    """

    def __init__(self, shared: FrontierBackend) -> None:
        super().__init__(None)
        self._shared = shared
        self._owner = uuid.uuid4().hex
        self._addresses: dict[str, str] = {}
        self._minimum_delays: dict[str, int] = {}
        #: The latest lease, until it is completed. Completion may still raise the host's minimum delay.
        self._lease: TaskLease | None = None
        self._is_withheld = self._is_active = False
        self._reservation: SlotReservation | None = None
        #: The last batch and its response, so that a retry after an outage of `shared` is not applied twice.
        self._applied: tuple[SyncRequest, SyncResponse] | None = None

    def sync_batch(self, request: SyncRequest) -> SyncResponse:
        if not request.worker:
            return super().sync_batch(request)
        if self._applied is None or self._applied[0] is not request:
            self._applied = request, self._apply_batch(request)
        response = self._applied[1]
        self._publish_delays(request)
        if self._update_reservation(request) and self._is_withheld and self._lease:
            self._is_withheld = False
            return response._replace(leases=[*response.leases, self._lease])
        return response

    def get_host_metadata(self, hosts: Sequence[str]) -> list[dict[str, str]]:
        pairs = zip(self._shared.get_host_metadata(hosts), super().get_host_metadata(hosts), strict=True)
        return [shared | private for shared, private in pairs]

    def get_durability_error(self) -> str:
        return self._shared.get_durability_error()

    def close(self) -> None:
        # If the server is down, the reservation expires by itself.
        with suppress(CampusError):
            self._cancel_reservation()
        super().close()

    def _apply_batch(self, batch: SyncRequest) -> SyncResponse:
        """Apply `batch` to the private queue, and withhold the lease that it yields."""
        for update in batch.metadata_updates:
            self._addresses[update.host] = update.address or self._addresses.get(update.host, "")
            self._minimum_delays[update.host] = max(
                update.minimum_delay, self._minimum_delays.get(update.host, 0)
            )
        if self._lease and (
            batch.departures or any(completion.token == self._lease.token for completion in batch.completions)
        ):
            self._lease, self._is_active = None, False
        if self._lease and any(release.token == self._lease.token for release in batch.releases):
            self._is_active = False
        response = super().sync_batch(
            replace(batch, lease_count=0 if self._is_active else min(batch.lease_count, 1))
        )
        for lease in response.leases:
            if lease.host != MAINTENANCE_HOST:
                self._lease, self._is_withheld, self._is_active = lease, True, True
        return response._replace(
            leases=[lease for lease in response.leases if lease.host == MAINTENANCE_HOST]
        )

    def _publish_delays(self, batch: SyncRequest) -> None:
        """Apply to the shared frontier the delays that the responses in `batch` have set."""
        if blocks := [update for update in batch.metadata_updates if _is_persistent(update)]:
            apply_command(self._shared, SyncRequest(metadata_updates=blocks))
        delays = [max(release.delay, release.wait) for release in batch.releases if release.sent]
        if self._reservation and (delays or any(update.minimum_delay for update in batch.metadata_updates)):
            delay = max([self._minimum_delays.get(self._reservation.host, 0), *delays])
            self._shared.reserve_slot(
                self._reservation._replace(sent=True, delay=delay, address_delay=batch.address_delay)
            )

    def _update_reservation(self, batch: SyncRequest) -> bool:
        """Reserve the current lease's host and address, and nothing else. Return whether it may be sent."""
        if self._lease is None:
            self._cancel_reservation()
            return False
        host = self._lease.host
        address = self._addresses.get(host, "")
        previous = self._reservation
        if previous and (previous.host != host or previous.address not in ("", address)):
            self._cancel_reservation()
        # If this process dies after sending, the reservation also covers the minimum delay.
        lifetime = batch.lease_timeout + self._minimum_delays.get(host, 0)
        self._reservation = SlotReservation(self._owner, host, address, lifetime, batch.address_limit)
        if self._shared.reserve_slot(self._reservation):
            return True
        snapshot = self._shared.get_snapshot(details=False)
        if any(expiry <= snapshot.now for expiry in snapshot.workers.values()):
            # A dead worker's leases occupy their hosts until a sync expires them.
            apply_command(self._shared, SyncRequest())
        return False

    def _cancel_reservation(self) -> None:
        if self._reservation:
            self._shared.reserve_slot(self._reservation._replace(lifetime=0))
            self._reservation = None


def _is_persistent(update: HostMetadataUpdate) -> bool:
    return "until" in orjson.loads(update.value)
