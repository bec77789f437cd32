"""The scheduler of the campus spider. It adds the workspace's lists and store, and the maintenance tasks."""

import gc
import logging
import time
import uuid
from collections.abc import Callable
from functools import partial

import orjson
from scrapy.crawler import Crawler

from campuscrawl.cluster import crawl_metadata
from campuscrawl.cluster.host_coverage import log_coverage
from campuscrawl.cluster.membership import UNFINISHED_STATES, CrawlProposal
from campuscrawl.config import Config
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine import signals
from campuscrawl.engine.log_formatting import MaskingFormatter
from campuscrawl.engine.scheduler import FrontierScheduler
from campuscrawl.engine.services import get_engine_services
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.frontier import is_redis_configured
from campuscrawl.frontier.protocol import CrawlState, EnqueueOperation, FrontierBackend, SyncResponse
from campuscrawl.frontier.tasks import MaintenanceTask, RevisitTask, WatchTask
from campuscrawl.tasks.maintenance import MaintenanceHandler
from campuscrawl.tasks.revisit import RevisitHandler
from campuscrawl.tasks.watch import WatchHandler
from campuscrawl.tasks.watch_membership import WatchMembership
from campuscrawl.watch.state import is_watch

logger = logging.getLogger(__name__)

ALERT_INTERVAL_MILLISECONDS = 3_600_000


class CampusScheduler(FrontierScheduler):
    """A campus crawl ends when its "finish" task has run, not when the spider is idle."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        services, hooks = get_crawl_services(crawler), get_engine_services(crawler).hooks
        self._workspace, self._policy, self._writer = services.workspace, services.policy, services.writer
        self._seen_urls = services.seen_urls
        self._import_pushed_seeds: Callable[[], None] = lambda: None
        self._lists_version: str | None = None
        self._list_error = ""
        self._pending_relist_count = 0
        self._alert_period: tuple[int, bool] | None = None
        self._last_busy_at = time.monotonic()
        #: As in scrapy-redis, 0 waits for ever. If it is unset, a crawl ends as soon as it is drained.
        self._idle_timeout = self.settings.config.explicit_values.get("MAX_IDLE_TIME_BEFORE_CLOSE")
        revisit_handler = hooks.task_handlers[RevisitTask] = RevisitHandler(crawler)
        hooks.task_handlers[MaintenanceTask] = MaintenanceHandler(crawler, self, revisit_handler)
        self._membership = WatchMembership(crawler)
        hooks.task_handlers[WatchTask] = WatchHandler(crawler)
        hooks.busy_checks.append(lambda: self._pending_relist_count > 0)
        # The second freeze keeps the interpreter's exit from searching the caches for cycles.
        self.resources.callback(gc.freeze)
        self.resources.push(self._workspace)
        crawler.signals.connect(self._on_crawl_joined, signals.crawl_joined)
        crawler.signals.connect(self._request_relist, signals.config_changed)

    def has_pending_requests(self) -> bool:
        return not self.is_guest or super().has_pending_requests()

    def propose_crawl(self, backend: FrontierBackend, is_alone: bool) -> CrawlProposal | None:
        workspace, crawl = self._workspace, backend.get_snapshot(details=False).crawl
        # A worker that is about to be refused must not first edit the cluster's lists.
        if not is_alone and not self.is_guest and crawl.state in UNFINISHED_STATES:
            crawl_metadata.check_store(workspace, orjson.loads(crawl.terms))
        if is_redis_configured(workspace.local_config) and not self.is_guest:
            from campuscrawl.tasks.pushed_seeds import PushedSeedImporter

            importer = PushedSeedImporter(workspace.local_config, self.spider.name, workspace.shared_config)
            workspace.callback(importer.close)
            self._import_pushed_seeds = importer.import_seeds
        workspace.secret  # noqa: B018 - a worker with another hash key is refused here
        workspace.shared_config.sync_settings(alone=is_alone and not self.is_guest)
        self._import_pushed_seeds()
        workspace.sync_lists()
        if self.is_guest:
            return CrawlProposal(crawl_metadata.build_crawl_metadata(workspace))
        crawl_metadata.abandon_damaged_crawl(workspace)
        if str(getattr(self.spider, "join", "")).lower() in ("1", "true", "yes"):
            return None
        if not workspace.url_filter.scope.seeds and self._idle_timeout is None:
            raise CampusError(
                "There is no usable seed: add a URL to seeds.txt, or run `campus seeds add URL`."
            )
        metadata = crawl_metadata.build_crawl_metadata(workspace)
        start = EnqueueOperation("start", payload=MaintenanceTask(action="start").encode())
        restart = self.crawler.settings.getbool("SCHEDULER_FLUSH_ON_START")
        return CrawlProposal(metadata, metadata["last_number"] + 1, [start], restart=restart)

    def select_crawl(self, backend: FrontierBackend, proposal: CrawlProposal | None) -> CrawlState | None:
        if self.is_guest:
            return super().select_crawl(backend, proposal)
        return self._membership.select_crawl(backend, proposal, super().select_crawl)

    def load_changed_config(self) -> Config | None:
        shared_config = self._workspace.shared_config
        try:
            self._import_pushed_seeds()
            for problem in shared_config.sync_files(wait=False):
                logger.warning("%s", problem)
        except BackendUnavailableError:
            raise
        except CampusError as error:
            if self._list_error != str(error):
                logger.warning("%s The cluster keeps its list.", error)
            self._list_error = str(error)
        # A frontier that was emptied under this worker would have empty lists.
        if (version := shared_config.version) == self._lists_version or not shared_config.is_intact:
            return None
        self._policy.load_lists(self._workspace)
        MaskingFormatter.cluster_scanner = self._policy.scanner
        self._lists_version = version
        return self._workspace.config

    def validate_crawl(self, crawl: CrawlState) -> None:
        metadata = orjson.loads(crawl.terms)
        crawl_metadata.check_store(self._workspace, metadata)
        # A rechecked page counts as part of the last crawl.
        self._policy.crawl_number = metadata["last_number"] if self.is_guest else crawl.number

    def on_sync(self, response: SyncResponse, is_waiting: bool) -> None:
        if is_waiting or self.is_guest:
            self._writer.request_flush()
        if self.is_guest:
            return
        if response.crawl.state == "finished":
            self.supervisor.close_spider("finished")
        elif not response.drained:
            self._last_busy_at = time.monotonic()
        elif not self.frontier.has_pending_operations and self._is_idle_timeout_expired():
            self.frontier.enqueue_task(MaintenanceTask(action="finish"), f"finish {response.crawl.done}")
        self._schedule_alert(response)

    def on_frontier_reset(self) -> None:
        super().on_frontier_reset()
        self._request_relist()

    async def flush_writes(self) -> None:
        await self._writer.flush_writes()
        await self._writer.flush_writes()  # for what the first flush's callbacks wrote

    def finish_crawl(self, reason: str) -> None:
        """Log the coverage. Only the "finish" task ends a campus crawl."""
        log_coverage(self._workspace)

    def log_summary(self) -> None:
        if is_watch(self.frontier.crawl):
            logger.info(
                "Worker %s leaves crawl %d of the watch.",
                self.frontier.worker_name,
                self._policy.crawl_number,
            )
        else:
            super().log_summary()

    def _on_crawl_joined(self) -> None:
        self.supervisor.spawn_task(self._writer.run())
        if not self.is_guest:
            self._membership.start_tasks()
        # With Python's defaults, a sixth of a crawl goes into searching caches for cycles that they lack.
        gc.freeze()
        gc.set_threshold(50_000, 5, 10)
        if self._lists_version != self.frontier.crawl_metadata["stamp"]:
            self._request_relist()

    def _request_relist(self) -> None:
        """Queue a "relist" task, once the URLs that this worker skipped under the old lists are stored."""
        if not self.is_guest:
            self._seen_urls.clear_cache()
            self._pending_relist_count += 1
            self._writer.call_after_commit(partial(self._enqueue_relist, uuid.uuid4().hex))
            self._writer.request_flush()

    def _enqueue_relist(self, unique_id: str) -> None:
        self._pending_relist_count -= 1
        self.frontier.enqueue_task(MaintenanceTask(action="relist"), f"relist {unique_id}")

    def _schedule_alert(self, response: SyncResponse) -> None:
        """Queue an "alert" task once in each interval, and when the crawl window closes."""
        interval = (response.now - response.crawl.started_at) // ALERT_INTERVAL_MILLISECONDS
        is_open = response.now / 1000 in self.settings.crawl_windows
        (previous_interval, was_open), self._alert_period = (
            self._alert_period or (interval, is_open),
            (interval, is_open),
        )
        if interval != previous_interval or (was_open and not is_open):
            task_id = f"alert {interval if is_open else response.now // 60_000}"
            self.frontier.enqueue_task(MaintenanceTask(action="alert"), task_id)

    def _is_idle_timeout_expired(self) -> bool:
        timeout = self._idle_timeout
        return timeout is None or 0 < float(timeout) <= time.monotonic() - self._last_busy_at
