"""How a worker joins and leaves a watch's crawl, and what it does there besides leased tasks."""

import asyncio
import logging
import os
import time
import uuid
from collections.abc import Callable
from functools import partial

from scrapy.crawler import Crawler

from campuscrawl.cluster.membership import UNFINISHED_STATES, CrawlProposal, list_live_workers
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.protocol import CrawlState, FrontierBackend, FrontierSnapshot
from campuscrawl.tasks.watch_logs import LogWatcher
from campuscrawl.watch.state import FULL_WATCH, INCREMENTAL_WATCH, is_watch
from campuscrawl.watch.status import count_backlog

logger = logging.getLogger(__name__)

#: The frontier's value that holds the token of the crawl that all workers must leave.
ENDED_CRAWL_NAME = "watch_ended"
POLL_INTERVAL = 0.25

_SelectCrawl = Callable[[FrontierBackend, CrawlProposal | None], CrawlState | None]


class WatchMembership:
    """A worker of `campus watch` stays until the crawl is replaced. Any other helps only with its backlog."""

    def __init__(self, crawler: Crawler) -> None:
        engine = get_engine_services(crawler)
        self._crawler, self._frontier, self._supervisor = crawler, engine.frontier, engine.supervisor
        self._mode = getattr(crawler.spider, "watch", "")
        self._parent_id = getattr(crawler.spider, "parent", "")

    def select_crawl(
        self, backend: FrontierBackend, proposal: CrawlProposal | None, select: _SelectCrawl
    ) -> CrawlState | None:
        """Discard an idle crawl that has ended or is of the other kind, then call `select`. It blocks."""
        if not self._mode and not is_watch(backend.get_snapshot(details=False).crawl):
            return select(backend, proposal)
        snapshot, has_ended = _wait_for_departures(backend)
        crawl = snapshot.crawl
        if self._mode == "continue" and crawl.state == "stopped":
            return None
        if crawl.state in UNFINISHED_STATES and not list_live_workers(snapshot):
            if proposal is None:
                return None
            if self._mode and has_ended and count_backlog(snapshot):
                # A check found new URLs while the workers were leaving.
                backend.compare_and_set(ENDED_CRAWL_NAME, crawl.token, "")
            elif has_ended or is_watch(crawl) != bool(self._mode):
                backend.begin_crawl(crawl.token, CrawlState(crawl.number, uuid.uuid4().hex))
        if self._mode and proposal:
            metadata = proposal.metadata
            is_complete = metadata["last_finished"] == metadata["last_number"]
            metadata["watch"] = INCREMENTAL_WATCH if is_complete else FULL_WATCH
        return select(backend, proposal)

    def start_tasks(self) -> None:
        has_watch = is_watch(self._frontier.crawl)
        if self._mode or has_watch:
            self._supervisor.spawn_task(self._leave_when_done())
        if self._mode and has_watch:
            self._supervisor.spawn_task(LogWatcher(self._crawler).run())
        elif self._mode:
            logger.info("The watch begins when this crawl has finished.")
        elif has_watch:
            logger.info(
                "`campus watch` is running. This worker only helps with URLs that were never fetched."
            )

    async def _leave_when_done(self) -> None:
        while not await self._supervisor.run_blocking(partial(self._is_done, self._frontier.backend)):
            await asyncio.sleep(POLL_INTERVAL)
        self._supervisor.close_spider("finished")

    def _is_done(self, backend: FrontierBackend) -> bool:
        if not self._mode:
            return not count_backlog(backend.get_snapshot())
        is_orphaned = bool(self._parent_id) and str(os.getppid()) != self._parent_id
        return is_orphaned or backend.get_value(ENDED_CRAWL_NAME) == self._frontier.crawl_token


def _wait_for_departures(backend: FrontierBackend) -> tuple[FrontierSnapshot, bool]:
    """Wait while workers are leaving a stopped or ended crawl. Return its state, and whether it has ended."""
    while True:
        snapshot = backend.get_snapshot()
        has_ended = backend.get_value(ENDED_CRAWL_NAME) == snapshot.crawl.token
        if not list_live_workers(snapshot) or not (has_ended or snapshot.crawl.state == "stopped"):
            return snapshot, has_ended
        time.sleep(POLL_INTERVAL)
