"""Passes leased tasks to Scrapy's engine as requests, and completes each lease when the engine is done."""

import logging
from collections import deque
from collections.abc import Callable
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler

from campuscrawl.engine import scrapy_compat
from campuscrawl.engine.active_lease import Ack, ActiveLease, Outcome, Retry, Skip, SkipRequest
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.engine.leases import LeaseManager
from campuscrawl.engine.local_requests import LocalRequestRegistry
from campuscrawl.engine.serialization import TASK_KEY, SerializationError, decode_request, encode_request
from campuscrawl.frontier.tasks import PageTask, RequestTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.urls import parse_url

logger = logging.getLogger(__name__)

#: How often downloader middlewares may replace a request without `dont_filter` by one for the same URL.
MAX_REPLACEMENTS = 5


class RequestDispatcher:
    """Hold the requests that wait for the engine, and those that it is processing."""

    def __init__(
        self, crawler: Crawler, frontier: FrontierClient, leases: LeaseManager, local: LocalRequestRegistry
    ) -> None:
        self._crawler, self._frontier, self._leases, self._local = crawler, frontier, leases, local
        self._ready: deque[tuple[Request, ActiveLease[Any]]] = deque()
        self.in_engine: dict[Request, ActiveLease[Any]] = {}
        #: Returns the outcome of a finished request for which no component chose one.
        self.choose_outcome: Callable[[ActiveLease[Any]], Outcome] = self._count_request
        #: Called with each lease whose request has left the engine.
        self.finish_listeners: list[Callable[[ActiveLease[Any]], None]] = []

    def store_request(self, request: Request, task: RequestTask, local_id: str) -> None:
        """Serialize `request` into `task`, or else keep it in this worker under `local_id`."""
        assert self._crawler.spider is not None
        try:
            task.request, task.local_id, task.owner = (
                encode_request(request, task.url, self._crawler.spider),
                "",
                "",
            )
        except SerializationError as error:
            self._local.add_request(request, task, local_id, error)

    def submit_lease(self, lease: ActiveLease[RequestTask]) -> None:
        """Queue the request of `lease` for the engine."""
        assert self._crawler.spider is not None
        task = lease.task
        try:
            request = (
                self._local.claim_request(lease)
                if task.local_id
                else decode_request(task, self._crawler.spider)
            )
        except (ValueError, TypeError, ImportError, NameError, AttributeError) as error:
            logger.error("The queued request for %s does not match this spider: %s.", task.url, error)
            lease.skip_reason = SkipReason("error", str(error))
            self._leases.complete_lease(lease, self.choose_outcome(lease))
            return
        if request:
            self._ready.append((request, lease))
            scrapy_compat.wake_engine(self._crawler)

    def pop_request(self) -> Request | None:
        while self._ready:
            request, lease = self._ready.popleft()
            if request in self.in_engine:
                # A local request's previous attempt has not yet left the engine.
                self._leases.complete_lease(lease, Retry(0.01))
            elif lease.is_active:
                lease.is_in_engine, self.in_engine[request] = True, lease
                self._leases.bind_request(request, lease)
                return request
        self.collect_finished_requests()
        return None

    def replace_request(self, lease: ActiveLease[RequestTask], request: Request) -> None:
        """Accept the `request` that a downloader middleware returned instead of that of `lease`.

        For the same URL the lease is retried, since the frontier would reject the request as a duplicate.
        """
        task, url = lease.task, parse_url(request.url)
        if url is None or url.id != lease.url.id:
            lease.is_replaced = True
            request.meta[TASK_KEY] = PageTask(request.url, task.depth, task.referrer)
            return
        is_unfiltered = request.meta.pop("skip_dupefilter_once", False) or request.dont_filter
        if not is_unfiltered and task.count_retry("replacements") > MAX_REPLACEMENTS:
            raise SkipRequest(SkipReason("error", f"it was replaced more than {MAX_REPLACEMENTS} times"))
        task.url = url.href
        self.store_request(request, task, task.local_id or str(request.id))
        self._leases.complete_lease(lease, Retry())

    def collect_finished_requests(self) -> None:
        """Complete the lease of each request whose callback and item pipelines have finished."""
        for request in self.in_engine.keys() - scrapy_compat.get_requests_in_progress(self._crawler):
            lease = self.in_engine.pop(request)
            self._leases.unbind_request(request)
            lease.is_in_engine = False
            if lease.is_active and lease.is_interrupted:
                self._leases.complete_lease(lease, Retry())
            elif lease.is_active:
                self._local.unserializable.pop(lease.task.local_id, None)
                outcome = self.choose_outcome(lease) if lease.outcome is None else lease.outcome
                self._leases.complete_lease(lease, outcome)
            for listener in self.finish_listeners:
                listener(lease)

    def _count_request(self, lease: ActiveLease[Any]) -> Outcome:
        if lease.skip_reason:
            lease.stats.append(f"skipped:{lease.skip_reason.reason}")
            return Skip(lease.skip_reason)
        lease.stats += ["pages", f"worker:{self._frontier.worker_name}"]
        return Ack()
