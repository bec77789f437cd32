"""The loop that syncs with the frontier, and starts each task that it leases."""

import asyncio
import logging
from typing import Any

import orjson
from scrapy.crawler import Crawler

from campuscrawl.engine import scrapy_compat, signals
from campuscrawl.engine.active_lease import ActiveLease, Retry
from campuscrawl.engine.leases import TaskHandler, to_milliseconds
from campuscrawl.engine.local_requests import LOST_REQUESTS_COUNTER
from campuscrawl.engine.poison_tasks import PoisonTaskIsolator
from campuscrawl.engine.services import get_engine_services
from campuscrawl.errors import CampusError
from campuscrawl.frontier.protocol import MAINTENANCE_HOST, SyncResponse, TaskLease
from campuscrawl.frontier.tasks import DownloadTask, RobotsTask

logger = logging.getLogger(__name__)

#: Seconds until a worker notices the tasks that other workers have queued.
POLL_INTERVAL = 0.1
#: No URL is leased while the responses in the engine hold this many bytes.
MAX_RESPONSE_BYTES = 64 * 1024 * 1024


class WorkerLoop:
    """Lease as many tasks as the worker has capacity for, and recover when the frontier rejects a batch."""

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._crawler, self._settings, self._hooks = crawler, services.settings, services.hooks
        self._supervisor, self._frontier, self._leases = (
            services.supervisor,
            services.frontier,
            services.leases,
        )
        self._dispatcher, self._local_requests = services.dispatcher, services.local_requests
        self._isolator = PoisonTaskIsolator()
        self._is_window_open = True
        self.sync_lock = asyncio.Lock()
        #: Whether the cluster had no task left at the last sync.
        self.is_idle = False
        self.lost_request_count = 0

    async def run(self) -> None:
        while True:
            self._dispatcher.collect_finished_requests()
            try:
                response = await self.sync_frontier()
                if response.accepted:
                    await self._process_response(response)
                else:
                    await self._recover_session(response)
            except CampusError as error:
                self._supervisor.fail_worker(str(error))
                break
            timeout = POLL_INTERVAL if response.wait < 0 else min(POLL_INTERVAL, response.wait / 1000)
            await self._frontier.wait_for_operations(timeout)
        # Components may still be waiting for results, which the frontier can no longer give.
        while True:
            self._leases.discard_leases()
            self._local_requests.cancel_awaited()
            self._frontier.discard_batch()
            await asyncio.sleep(POLL_INTERVAL)

    async def sync_frontier(self) -> SyncResponse:
        config = self._settings.config
        async with self.sync_lock:
            if self._frontier.has_pending_completions:
                for flush in self._hooks.flush_callbacks:
                    flush()
            return await self._frontier.sync_batch(
                address_delay=to_milliseconds(config["CAMPUS_IP_DELAY"]),
                address_limit=config["CAMPUS_IP_CONCURRENCY"],
                busy=self._hooks.is_busy,
                lease_count=self._compute_capacity(),
                lease_maintenance_task=not (self._isolator.suspect or self._supervisor.is_closing),
            )

    def _compute_capacity(self) -> int:
        """Return how many URLs to lease."""
        limit: int = self._settings.config["CONCURRENT_REQUESTS"]
        in_engine = self._dispatcher.in_engine
        # A callback that awaits a download must get its lease, or the engine could never close.
        if not self._local_requests.awaited and (
            self._supervisor.is_closing
            or self._isolator.suspect
            or len(in_engine) >= 3 * limit
            or sum(lease.response_size for lease in in_engine.values()) > MAX_RESPONSE_BYTES
        ):
            return 0
        # The first sync only sets the clock, on which the crawl windows depend.
        if not self._frontier.has_valid_leases or not self._is_window_open:
            return 0
        return (
            0
            if any(check() for check in self._hooks.backpressure_checks)
            else limit - len(self._leases.occupying)
        )

    async def _process_response(self, response: SyncResponse) -> None:
        if self._is_window_open != (response.now / 1000 in self._settings.crawl_windows):
            self._is_window_open = not self._is_window_open
            logger.info(
                "The crawl window is %s.", "open" if self._is_window_open else "closed; waiting for the next"
            )
        if response.duplicate_count:
            self._crawler.stats.inc_value("dupefilter/filtered", response.duplicate_count)
            self._crawler.stats.inc_value("scheduler/enqueued", -response.duplicate_count)
        for lease in [lease for grant in response.leases if (lease := self._accept_lease(grant))]:
            self._start_task(lease)
        if self._isolator.suspect and not self._frontier.has_pending_operations:
            others = () if self._local_requests.awaited else self._leases.active
            if suspect := self._isolator.pop_ready_suspect(others):
                self._start_task(suspect)
        if response.drained and not self.is_idle:
            (self.lost_request_count,) = await self._frontier.get_counters([LOST_REQUESTS_COUNTER])
            scrapy_compat.wake_engine(self._crawler)
        self.is_idle = response.drained and not self._frontier.has_pending_operations
        if response.crawl.state == "damaged":
            self._supervisor.fail_worker("The crawl has lost data, so it is incomplete: start a new one.")
        elif response.crawl.state == "stopped":
            self._supervisor.close_spider("stopped")
        has_work = self._leases.occupying or self._dispatcher.in_engine or response.crawl.waiting
        for listener in self._hooks.sync_listeners:
            listener(response, bool(self._isolator.suspect or not has_work))

    def _accept_lease(self, grant: TaskLease) -> ActiveLease[Any] | None:
        """Register `grant`, and return its lease if the task may start now."""
        lease, awaited = self._leases.add_lease(grant), self._local_requests.awaited
        if grant.host == MAINTENANCE_HOST:
            return lease
        task = lease.task
        is_awaited = isinstance(task, RobotsTask) or (
            isinstance(task, DownloadTask) and task.local_id in awaited
        )
        if self._supervisor.is_closing and not is_awaited:
            self._leases.complete_lease(lease, Retry(1 if awaited else 0))
        elif self._is_window_open and (is_awaited or self._isolator.can_run(lease)):
            return lease
        elif lease is not self._isolator.suspect:
            self._leases.complete_lease(lease, Retry())
        return None

    def _start_task(self, lease: ActiveLease[Any]) -> None:
        if handler := self._hooks.task_handlers.get(type(lease.task)):
            self._supervisor.spawn_task(self._run_handler(handler, lease))
        else:
            self._dispatcher.submit_lease(lease)

    async def _run_handler(self, handler: TaskHandler, lease: ActiveLease[Any]) -> None:
        self._leases.complete_lease(lease, await handler.run_task(lease))

    async def _recover_session(self, response: SyncResponse) -> None:
        """Start over after a rejected batch: the worker was frozen, or Redis restarted."""
        self._leases.discard_leases()
        if response.crawl.token != self._frontier.crawl_token:
            if orjson.loads(response.crawl.terms).get("after") == self._frontier.crawl_token:
                self._supervisor.close_spider("finished")
                return
            raise CampusError(
                "The frontier has lost this crawl (Redis came back empty, or lost keys), so it is "
                "incomplete. Stored pages are safe; start a new crawl."
            )
        logger.warning(
            "This worker's leases expired or the frontier restarted; their URLs are fetched again."
        )
        while self._leases.interrupt_transfers():
            await asyncio.sleep(0.01)
        self._frontier.reset_session(self._leases.get_host_delays())
        self._crawler.signals.send_catch_log(signals.frontier_reset)
