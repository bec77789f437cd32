"""Runs each `MaintenanceTask`: the work at the start of a crawl, after a list edit, and at its end."""

import asyncio
from functools import partial

from scrapy.crawler import Crawler

from campuscrawl.cluster.lifted_skips import publish_lifted_counts
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import Ack, ActiveLease, Outcome
from campuscrawl.engine.scheduler import FrontierScheduler
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import MaintenanceTask, WatchTask
from campuscrawl.store import WriteOperation
from campuscrawl.store.tables import META
from campuscrawl.tasks import finalize
from campuscrawl.tasks.alerts import AlertSender
from campuscrawl.tasks.revisit import RevisitHandler
from campuscrawl.tasks.watch_checks import enqueue_watch_task
from campuscrawl.watch.state import INCREMENTAL_WATCH


class MaintenanceHandler:
    """The handler of `MaintenanceTask`. Every action may be repeated after a crash."""

    def __init__(self, crawler: Crawler, scheduler: FrontierScheduler, revisits: RevisitHandler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._scheduler, self._revisits, self._alerts = scheduler, revisits, AlertSender(crawler)
        self._frontier, self._hooks = engine.frontier, engine.hooks
        self._run_blocking = engine.supervisor.run_blocking
        self._workspace, self._policy, self._writer = services.workspace, services.policy, services.writer

    async def run_task(self, lease: ActiveLease[MaintenanceTask]) -> Outcome:
        # The worker that queued the task may have seen newer lists than this one has.
        await self._scheduler.refresh_config()
        match lease.task.action:
            case "start":
                record = finalize.build_crawl_record(self._frontier, finished=False)
                await self._run_blocking(
                    lambda: self._workspace.store.write([WriteOperation("create", META, record)])
                )
                metadata = self._frontier.crawl_metadata
                if metadata.get("watch"):
                    enqueue_watch_task(self._frontier, WatchTask(action="coordinate"))
                    enqueue_watch_task(self._frontier, WatchTask(action="mail"))
                if metadata["repeat"]:
                    if metadata.get("watch") == INCREMENTAL_WATCH:
                        # No worker that lacks the last crawl's URL values is still writing.
                        await self._alerts.update_records(is_final=True)
                    else:
                        await self._revisits.schedule_stored_hosts()
                    await self._revisits.schedule_earlier_skips()
                await self._run_blocking(self._workspace.rescan_words)
            case "relist":
                await self._revisits.schedule_admitted_urls()
                await self._run_blocking(partial(publish_lifted_counts, self._workspace))
                await self._run_blocking(self._workspace.rescan_words)
            case "alert":
                await self._alerts.update_records(is_final=False)
                await self._alerts.send_digests(urgent_only=True)
            case "finish" if not self._hooks.is_busy:
                await self._scheduler.check_durability()
                await self._run_blocking(
                    partial(finalize.finalize_crawl, self._workspace, self._frontier, self._policy)
                )
                await self._alerts.update_records(is_final=True)
                await self._alerts.send_digests(urgent_only=False, with_coverage=True)
                # It runs just before the acknowledgement, so both reach the frontier in one batch.
                self._writer.call_after_commit(partial(self._mark_finished, lease))
        asyncio.get_running_loop().call_soon(self._writer.request_flush)
        return Ack()

    def _mark_finished(self, lease: ActiveLease[MaintenanceTask]) -> None:
        if lease.is_active and not self._hooks.is_busy:
            self._frontier.set_crawl_state("finished")
