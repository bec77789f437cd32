"""Writes to the store in batches. A lease is acknowledged only after every earlier write has committed."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from campuscrawl.cluster.checkpoints import record_checkpoint
from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.engine.supervisor import TaskSupervisor
from campuscrawl.findings import PageObservation, build_finding_writes
from campuscrawl.findings.lifecycle import get_unconfirmed_writes
from campuscrawl.store import Record, RejectedWrite, WriteOperation
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.tampering.host_baseline import ResourceTracker
from campuscrawl.timestamps import format_timestamp

logger = logging.getLogger(__name__)

FLUSH_INTERVAL = 0.5
#: No URL is leased while a flush has taken longer than this many seconds.
STALL_TIMEOUT = 2.0
#: A batch of this estimated size, in characters, is flushed early. At twice this size no URL is leased.
BATCH_SIZE = 3_000_000
RECORD_SIZE = 1000


@dataclass(slots=True)
class _WriteBatch:
    writes: list[WriteOperation] = field(default_factory=list)
    observations: list[PageObservation] = field(default_factory=list)
    callbacks: list[Callable[[], None]] = field(default_factory=list)
    size: int = 0


class StoreWriter:
    """Collect writes on the event loop, and commit them in a thread of their own."""

    def __init__(
        self, workspace: WorkspaceContext, supervisor: TaskSupervisor, frontier: FrontierClient
    ) -> None:
        self._workspace, self._supervisor, self._frontier = workspace, supervisor, frontier
        self._batch = _WriteBatch()
        self._executor = ThreadPoolExecutor(1, "store")
        self._flush_lock = asyncio.Lock()
        self._flush_requested = asyncio.Event()
        self._flush_started_at = 0.0
        #: The tracker of the current crawl, by that crawl's token.
        self._resource_trackers: dict[str, ResourceTracker] = {}

    def is_full(self) -> bool:
        is_stalled = self._flush_lock.locked() and time.monotonic() - self._flush_started_at > STALL_TIMEOUT
        return is_stalled or self._batch.size > 2 * BATCH_SIZE

    def add_write(self, write: WriteOperation, size: int = RECORD_SIZE) -> None:
        self._batch.writes.append(write)
        self._batch.size += size
        if self._batch.size > BATCH_SIZE:
            self.request_flush()

    def add_observation(self, observation: PageObservation) -> None:
        """Update the findings of the observed page, in the same commit as the pending writes."""
        self._batch.observations.append(observation)

    def call_after_commit(self, callback: Callable[[], None]) -> None:
        self._batch.callbacks.append(callback)

    def request_flush(self) -> None:
        """Flush soon, if anything is waiting for a commit."""
        if self._batch.callbacks:
            self._flush_requested.set()

    async def run(self) -> None:
        while True:
            timer = asyncio.get_running_loop().call_later(FLUSH_INTERVAL, self._flush_requested.set)
            await self._flush_requested.wait()
            timer.cancel()
            self._flush_requested.clear()
            await self.flush_writes()

    async def flush_writes(self) -> None:
        async with self._flush_lock:
            if self._supervisor.has_failed:
                return
            batch, self._batch, self._flush_started_at = self._batch, _WriteBatch(), time.monotonic()
            if batch.writes or batch.observations:
                for rejected in await self._supervisor.run_blocking(
                    lambda: self._commit_batch(batch), self._executor
                ):
                    self._frontier.increment_stat_once(
                        "skipped:rejected", f"rejected {rejected.write.record['id']}"
                    )
            for callback in batch.callbacks:
                callback()

    def _commit_batch(self, batch: _WriteBatch) -> list[RejectedWrite]:
        store = self._workspace.store
        finding_writes = build_finding_writes(store, batch.observations) if batch.observations else []
        observed_ids = {observation.page["id"] for observation in batch.observations}
        skips = [
            record
            for action, table, record in batch.writes
            if table is SKIPPED and action == "put" and record["id"] not in observed_ids
        ]
        rejections = store.write([*batch.writes, *finding_writes, *get_unconfirmed_writes(store, skips)])
        for write, reason in rejections:
            logger.warning("The store refused %s (%s): %s", write.record.get("url"), write.table.name, reason)
        if skips := [
            self._build_skip(write.record, reason) for write, reason in rejections if "url" in write.record
        ]:
            store.write([WriteOperation("put", SKIPPED, skip) for skip in skips])
        self._track_resources(batch.writes)
        record_checkpoint(self._frontier.backend, store, self._frontier.crawl_token, batch.writes, rejections)
        return rejections

    def _track_resources(self, writes: list[WriteOperation]) -> None:
        """Update each host's `injected_resource` finding from its pages, once `writes` have committed."""
        store, token = self._workspace.store, self._frontier.crawl_token
        if not (pages := [record for action, table, record in writes if table is PAGES and action == "put"]):
            return
        if token not in self._resource_trackers:
            last_finished = self._frontier.crawl_metadata["last_finished"]
            self._resource_trackers = {token: ResourceTracker(store, last_finished)}
        if observations := self._resource_trackers[token].observe_pages(pages):
            store.write(build_finding_writes(store, observations))

    def _build_skip(self, record: Record, reason: str) -> Record:
        return {
            **{name: record.get(name) for name in ("url", "address", "host", "referrer", "depth")},
            "id": record.get("page") or record["id"],
            "crawl": record.get("crawl") or self._frontier.crawl.number,
            "reason": "rejected",
            "detail": reason[:300],
            "at": format_timestamp(self._frontier.now / 1000),
        }
