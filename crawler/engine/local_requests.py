"""Requests that cannot leave this worker, because they are awaited or cannot be serialized.

A task with the request's id waits for a slot in its stead. Any other worker that leases it returns it.
"""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from campuscrawl.cluster.membership import list_live_workers
from campuscrawl.engine.active_lease import Ack, ActiveLease, Defer, LeaseInterruptedError, Retry
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.engine.leases import LeaseManager
from campuscrawl.engine.serialization import SerializationError
from campuscrawl.engine.supervisor import TaskSupervisor
from campuscrawl.frontier.tasks import DownloadTask, RequestTask
from campuscrawl.urls import parse_url

logger = logging.getLogger(__name__)

#: Above any spider's priority, since a callback is waiting.
AWAITED_PRIORITY = 2**30 + 1
RETURN_DELAY = 0.05
#: The frontier's counter of requests that were lost with their worker.
LOST_REQUESTS_COUNTER = "lost requests"

_DownloadFunction = Callable[[ActiveLease[Any], Request], Awaitable[Response | Request]]


class LocalRequestRegistry:
    """Keep each local request until its task is leased by this worker."""

    def __init__(self, supervisor: TaskSupervisor, frontier: FrontierClient, leases: LeaseManager) -> None:
        self._supervisor, self._frontier, self._leases = supervisor, frontier, leases
        self._has_warned = False
        self.unserializable: dict[str, Request] = {}
        self.awaited: dict[str, tuple[DownloadTask, asyncio.Queue[ActiveLease[Any] | None]]] = {}

    def add_request(
        self, request: Request, task: RequestTask, local_id: str, error: SerializationError
    ) -> None:
        """Keep `request`, which `error` says cannot be stored, and make `task` refer to it."""
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%s cannot be stored in the frontier: %s. Such requests stay in this worker, and are lost "
                "if it exits before they are downloaded.",
                request,
                error,
            )
        task.local_id, task.owner = local_id, self._frontier.worker_name
        self.unserializable[local_id] = request

    async def download_request(self, request: Request, download: _DownloadFunction) -> Response | Request:
        """Call `download` with a lease for `request`, again whenever a middleware retries or defers it."""
        if not (url := parse_url(request.url)):
            raise IgnoreRequest(f"url must use http or https, got {request.url[:200]!r}")
        task = DownloadTask(url.href, local_id=uuid.uuid4().hex[:24], owner=self._frontier.worker_name)
        _, queue = self.awaited[task.local_id] = task, asyncio.Queue[ActiveLease[Any] | None]()
        self._frontier.enqueue_task(task, task.local_id, AWAITED_PRIORITY)
        try:
            while lease := await queue.get():
                self._leases.bind_request(request, lease)
                try:
                    result = await download(lease, request)
                finally:
                    self._leases.unbind_request(request)
                    self._leases.complete_lease(lease, Ack())
                if not isinstance(lease.outcome, Retry | Defer):
                    return result
            raise LeaseInterruptedError
        finally:
            del self.awaited[task.local_id]
            while not queue.empty() and (lease := queue.get_nowait()):
                self._leases.complete_lease(lease, Ack())

    def claim_request(self, lease: ActiveLease[RequestTask]) -> Request | None:
        """Return the request of `lease` if the engine must download it. Otherwise pass `lease` on."""
        task = lease.task
        if task.owner != self._frontier.worker_name:
            self._supervisor.spawn_task(self._return_to_owner(lease))
        elif task.local_id in self.unserializable:
            return self.unserializable[task.local_id]
        elif task.local_id in self.awaited:
            self.awaited[task.local_id][1].put_nowait(lease)
        else:
            self._leases.complete_lease(lease, Ack())
        return None

    def requeue_awaited(self) -> None:
        for task, _ in self.awaited.values():
            self._frontier.enqueue_task(task, task.local_id, AWAITED_PRIORITY)

    def cancel_awaited(self) -> None:
        for _, queue in self.awaited.values():
            queue.put_nowait(None)

    async def _return_to_owner(self, lease: ActiveLease[RequestTask]) -> None:
        snapshot = await self._supervisor.run_blocking(
            lambda: self._frontier.backend.get_snapshot(details=False)
        )
        if lease.task.owner in list_live_workers(snapshot):
            self._leases.complete_lease(lease, Retry(RETURN_DELAY))
            return
        # The callback that awaited a download runs again, so only other requests are lost.
        if not isinstance(lease.task, DownloadTask):
            logger.error("The request for %s was lost with worker %s.", lease.task.url, lease.task.owner)
            lease.stats.append("skipped:lost_with_worker")
            self._frontier.increment_counter(LOST_REQUESTS_COUNTER)
        self._leases.complete_lease(lease, Ack())
