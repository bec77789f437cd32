"""The scheduler. Its synchronous methods work on local buffers, which `WorkerLoop` fills and drains."""

import asyncio
import logging
import time
import uuid
from collections import deque
from contextlib import ExitStack, closing
from functools import partial
from typing import Self

from scrapy import Request, Spider
from scrapy import signals as scrapy_signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.spider import DefaultSpider
from twisted.internet.defer import Deferred

from campuscrawl.cluster.membership import (
    CrawlProposal,
    WorkerLock,
    check_frontier,
    join_crawl,
    list_live_workers,
)
from campuscrawl.cluster.shared_config import SharedConfig
from campuscrawl.config import Config
from campuscrawl.engine import scrapy_compat, signals
from campuscrawl.engine.addon import LAUNCHED_AT, has_campus_spider
from campuscrawl.engine.progress import ProgressReporter
from campuscrawl.engine.serialization import TASK_ID_KEY, TASK_KEY, get_request_task, get_request_url
from campuscrawl.engine.services import get_engine_services
from campuscrawl.engine.worker_loop import WorkerLoop
from campuscrawl.errors import CampusError
from campuscrawl.frontier import open_frontier
from campuscrawl.frontier.guest import GuestFrontier
from campuscrawl.frontier.protocol import CrawlState, FrontierBackend, SyncRequest, SyncResponse
from campuscrawl.frontier.tasks import PERIODIC_QUEUED_STAT
from campuscrawl.urls.normalize import compute_digest

logger = logging.getLogger(__name__)

CONFIG_POLL_INTERVAL = 0.4
MAX_PRIORITY = 2**30
GUEST_HOST_TIMEOUT = 5.0
#: The downloader's result for a request whose lease has already ended, so that no callback or errback runs.
DISCARDED_REQUEST = Request("about:blank", dont_filter=True)


class FrontierScheduler(BaseScheduler):
    """Queue any spider's requests in the frontier. A subclass may change how a crawl begins and ends."""

    supports_skip_dupefilter_once = True

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self.crawler, self.settings, self.is_guest = crawler, services.settings, services.is_guest
        self.supervisor, self.frontier, self._dispatcher = (
            services.supervisor,
            services.frontier,
            services.dispatcher,
        )
        self.resources = ExitStack()
        self._loop = WorkerLoop(crawler)
        self._has_joined = False
        self._config_lock = asyncio.Lock()
        self._config_version: str | None = None
        #: The latest tasks that no lease would restore if the frontier lost its last batches.
        self._root_tasks: deque[partial[None]] = deque(maxlen=10_000)
        services.hooks.busy_checks.append(partial(scrapy_compat.is_reading_start, crawler))
        services.hooks.sync_listeners.append(self.on_sync)
        crawler.signals.connect(self.on_frontier_reset, signals.frontier_reset)
        crawler.signals.connect(self._on_spider_idle, scrapy_signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> Deferred[None]:
        self.spider = spider
        return deferred_from_coro(self._open_worker())

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close_worker(reason))

    def has_pending_requests(self) -> bool:
        return not self._loop.is_idle or self.frontier.has_pending_operations

    def enqueue_request(self, request: Request) -> bool:
        if request is DISCARDED_REQUEST or not self._has_joined:
            return request is DISCARDED_REQUEST
        task, url, meta = get_request_task(request), get_request_url(request), request.meta
        del meta[TASK_KEY]
        task_id = meta.pop(TASK_ID_KEY, None)
        has_own_id = task_id is not None
        if url is None:
            logger.warning("A request's URL must use http or https, got %r.", request.url[:200])
            return False
        is_unfiltered = meta.pop("skip_dupefilter_once", False) or request.dont_filter
        task.url, task_id = url.href, task_id or self._compute_task_id(request, is_unfiltered)
        self._dispatcher.store_request(request, task, task_id)
        priority = max(-MAX_PRIORITY, min(request.priority, MAX_PRIORITY))
        # Only a URL's own id may be lost to a Bloom filter's false positive.
        is_exact = is_unfiltered or (has_own_id and task_id != url.id)
        stat = PERIODIC_QUEUED_STAT if task.periodic_id else ""
        enqueue = partial(self.frontier.enqueue_task, task, task_id, priority, exact=is_exact, stat=stat)
        enqueue()
        if request.parent_id is None:
            self._root_tasks.append(enqueue)
        self._loop.is_idle = False
        self.crawler.stats.inc_value("scheduler/enqueued")
        return True

    def next_request(self) -> Request | None:
        if request := self._dispatcher.pop_request():
            self.crawler.stats.inc_value("scheduler/dequeued")
        return request

    def propose_crawl(self, backend: FrontierBackend, is_alone: bool) -> CrawlProposal | None:
        """Return the crawl to begin if none is unfinished, or None to only join one. Runs in a thread."""
        settings = self.crawler.settings
        self._shared_config = SharedConfig(backend, self.settings.config, self._get_namespace())
        if not self.is_guest:
            self._shared_config.sync_settings(alone=is_alone)
        restart = settings.getbool("SCHEDULER_FLUSH_ON_START")
        return CrawlProposal(
            {}, keep_seen=settings.getbool("SCHEDULER_PERSIST") and not restart, restart=restart
        )

    def load_changed_config(self) -> Config | None:
        """Return the cluster's settings, at the first call and whenever they change. Runs in a thread."""
        previous_version, self._config_version = self._config_version, self._shared_config.version
        if previous_version == self._config_version:
            return None
        return self._shared_config.get_settings(with_local_edits=self.is_guest)

    def select_crawl(self, backend: FrontierBackend, proposal: CrawlProposal | None) -> CrawlState | None:
        """Return the crawl to work on, which may be a new one, or None. Runs in a thread."""
        return join_crawl(backend, proposal, time.monotonic() - LAUNCHED_AT)

    def validate_crawl(self, crawl: CrawlState) -> None:
        """Raise `CampusError` if this worker must not work on `crawl`. Runs in a thread."""

    def on_sync(self, response: SyncResponse, _is_waiting: bool) -> None:
        if response.crawl.state == "finished":
            # The last other worker left just as this one joined.
            self.frontier.set_crawl_state("running")

    def on_frontier_reset(self) -> None:
        for enqueue in self._root_tasks:
            enqueue()

    async def flush_writes(self) -> None:
        """Commit whatever delays the acknowledgement of finished requests."""

    def finish_crawl(self, reason: str) -> None:
        """End the crawl if this worker was the last to leave it. Runs in a thread."""
        backend, settings = self.frontier.backend, self.crawler.settings
        snapshot = backend.get_snapshot(details=False)
        if list_live_workers(snapshot):
            return
        crawl, state = snapshot.crawl, {"finished": "finished", "incomplete": "damaged"}.get(reason, "")
        backend.sync_batch(SyncRequest(crawl=crawl.token, state=state))
        if crawl.waiting and "SCHEDULER_PERSIST" in settings and not settings.getbool("SCHEDULER_PERSIST"):
            backend.begin_crawl(crawl.token, CrawlState(crawl.number, uuid.uuid4().hex, "none"))

    def log_summary(self) -> None:
        """Log the state in which this worker leaves the crawl. Runs in a thread."""
        self._progress.log_summary()

    async def refresh_config(self) -> None:
        """Apply any change to the cluster's settings or lists."""
        async with self._config_lock:
            if config := await self.supervisor.run_blocking(self.load_changed_config):
                self._apply_config(config)
                self.crawler.signals.send_catch_log(signals.config_changed)

    async def check_durability(self) -> None:
        """Raise `CampusError`, and mark the crawl as damaged, if data may have been lost."""
        if message := await self.supervisor.run_blocking(self.frontier.backend.get_durability_error):
            self.frontier.set_crawl_state("damaged")
            raise CampusError(f"{message} This crawl may be incomplete.")

    def _compute_task_id(self, request: Request, is_unfiltered: bool) -> str:
        fingerprint = self.crawler.request_fingerprinter.fingerprint(request).hex()[:24]
        if not is_unfiltered:
            return fingerprint
        if request.parent_id is not None or not scrapy_compat.is_reading_start(self.crawler):
            return uuid.uuid4().hex[:24]
        # Every worker yields the start requests, but each is downloaded once in a crawl.
        callback = getattr(request.callback, "__name__", "")
        return compute_digest(
            f"{self.frontier.crawl_token} {fingerprint} {callback} {request.cb_kwargs} {request.meta}"
        )

    def _get_namespace(self) -> str:
        """Return the name of the frontier. `scrapy shell` in a workspace shares the campus crawl's limits."""
        is_campus = isinstance(self.spider, DefaultSpider) and has_campus_spider(self.crawler.settings)
        return "campus" if is_campus else self.spider.name

    def _apply_config(self, config: Config) -> None:
        if self.is_guest:
            # An operator who asks for one page waits neither for the crawl window nor for a dead host.
            host_timeout = min(config["CAMPUS_PATIENCE"], GUEST_HOST_TIMEOUT)
            config = config.with_values({"CAMPUS_WINDOWS": [], "CAMPUS_PATIENCE": host_timeout})
        self.settings.apply_config(config)

    async def _open_worker(self) -> None:
        try:
            self._has_joined = await asyncio.to_thread(self._join_cluster)
        except CampusError as error:
            self.supervisor.fail_worker(str(error))
            return
        if not self._has_joined:
            logger.info("There is no unfinished crawl to join.")
            self.supervisor.close_spider("finished")
            return
        self.crawler.signals.send_catch_log(signals.crawl_joined)
        self.supervisor.spawn_task(self._loop.run())
        self.supervisor.spawn_task(self._poll_config())
        self._progress = ProgressReporter(self.frontier.backend, self.crawler.settings)
        if not self.is_guest:
            self.supervisor.spawn_task(self._progress.run())

    def _join_cluster(self) -> bool:
        config, namespace = self.settings.config, self._get_namespace()
        backend = self.resources.enter_context(closing(open_frontier(config, namespace)))
        lock = self.resources.enter_context(closing(WorkerLock(config, namespace)))
        lock.release_dead_workers(backend)
        proposal = self.propose_crawl(backend, check_frontier(backend))
        if self.is_guest:
            backend = self.resources.enter_context(closing(GuestFrontier(backend)))
        elif proposal and config["CAMPUS_BLOOM_CAPACITY"]:
            proposal.metadata["bloom"] = [config["CAMPUS_BLOOM_CAPACITY"], config["CAMPUS_BLOOM_ERROR_RATE"]]
        self._apply_config(self.load_changed_config() or config)
        crawl = self.select_crawl(backend, proposal)
        if crawl is None:
            return False
        self.validate_crawl(crawl)
        if crawl.state == "stopped":
            backend.sync_batch(SyncRequest(crawl=crawl.token, state="running"))
        self.frontier.attach_crawl(backend, lock.name, crawl, self.settings.config["CAMPUS_LEASE_SECONDS"])
        if not self.is_guest:
            has_peers = list_live_workers(backend.get_snapshot(details=False))
            verb = "joins" if has_peers else "resumes" if crawl.tokens else "starts"
            logger.info("Worker %s %s crawl %d.", lock.name, verb, crawl.number)
        return True

    async def _poll_config(self) -> None:
        while True:
            await asyncio.sleep(CONFIG_POLL_INTERVAL)
            await self.check_durability()
            await self.refresh_config()

    def _on_spider_idle(self) -> None:
        if self._loop.lost_request_count:
            raise CloseSpider("incomplete", error=True)

    async def _close_worker(self, reason: str) -> None:
        try:
            if self._has_joined:
                await self._leave_cluster(reason)
        except CampusError as error:
            self.supervisor.fail_worker(str(error))
        finally:
            await self.supervisor.cancel_tasks()
            self.frontier.close()
            self.resources.close()
            if self.supervisor.has_failed:
                self.crawler.stats.set_value("finish_reason_error", True)

    async def _leave_cluster(self, reason: str) -> None:
        self._dispatcher.collect_finished_requests()
        await self.flush_writes()
        async with self._loop.sync_lock:
            await self.supervisor.cancel_tasks()
        if not self.supervisor.has_failed or self.frontier.has_valid_leases:
            self.frontier.leave_crawl()
            await self._loop.sync_frontier()
        if not self.supervisor.has_failed and not self.is_guest:
            await asyncio.to_thread(self.finish_crawl, reason)
            await asyncio.to_thread(self.log_summary)
