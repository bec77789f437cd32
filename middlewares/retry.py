"""The retry policy: which failures are temporary, how long to back off, and when to give a host up."""

from typing import Any, NamedTuple, Self

import orjson
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import load_object
from scrapy.utils.response import response_status_message

from campuscrawl.config import Config
from campuscrawl.download.models import TRANSPORT_FALLBACK_REASONS, to_transfer_error
from campuscrawl.engine.active_lease import ActiveLease, Retry
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import RequestTask, RobotsTask, SitemapTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.base import CrawlerComponent

#: The host asks for fewer requests.
OVERLOAD_STATUSES = (429, 503)
#: No request reached the server.
CONNECTION_FAILURES = ("connect", "tls_handshake")
#: Results that are evidence about the host, not about one URL.
HOST_FAILURES = (*CONNECTION_FAILURES, "dropped", "timeout", 502, 504)
#: Besides `RETRY_HTTP_CODES`, the results that are retried `RETRY_TIMES` times.
TEMPORARY_FAILURES = ("dropped", "timeout", "truncated", "error")
MAX_CONNECTION_RETRIES = 8
MAX_OVERLOAD_RETRIES = 4
MAX_BACKOFF = 10.0


class LatencyStats(NamedTuple):
    """A host's recent history. The frontier stores it by position, and sends it with the host's leases."""

    #: Response times in seconds: a fast and a slow moving average.
    recent: float = 0.0
    average: float = 0.0
    consecutive_failures: int = 0
    failing_since: int = 0
    error_count: int = 0

    @classmethod
    def decode(cls, text: str) -> Self:
        return cls(*orjson.loads(text)) if text else cls()


def compute_backoff(failure_count: int) -> float:
    return min(MAX_BACKOFF, 2.0 ** min(failure_count - 1, 10))


def is_host_timeout_expired(config: Config, frontier: FrontierClient, failing_since: int) -> bool:
    """Return whether `CAMPUS_PATIENCE` has elapsed since both `failing_since` and any host's last page.

    In a watch, where other hosts never finish, the timeout instead lasts at least two intervals.
    """
    if frontier.crawl_metadata.get("watch"):
        timeout = max(config["CAMPUS_PATIENCE"], 2 * config["CAMPUS_WATCH_INTERVAL"])
        return bool(frontier.now - failing_since >= timeout * 1000)
    return bool(
        frontier.now - max(failing_since, frontier.crawl.progress_at) >= config["CAMPUS_PATIENCE"] * 1000
    )


def build_refusal(config: Config, frontier: FrontierClient, reason: SkipReason) -> dict[str, Any]:
    """Return the host metadata that skips requests for the rest of a crawl, or one interval of a watch."""
    if not frontier.crawl_metadata.get("watch"):
        return {"refusal": reason}
    return {"refusal": reason, "retry_at": frontier.now + int(config["CAMPUS_WATCH_INTERVAL"] * 1000)}


class RetryMiddleware(CrawlerComponent):
    """Return a failed request's task to the frontier, so that the retry waits for a slot like any request.

    It replaces Scrapy's middleware, and takes its settings and `meta` keys.
    """

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._settings, self._leases, self._stats = services.settings, services.leases, crawler.stats
        self._is_enabled = crawler.settings.getbool("RETRY_ENABLED")
        self._statuses = {int(status) for status in crawler.settings.getlist("RETRY_HTTP_CODES")}
        self._exception_types = tuple(map(load_object, crawler.settings.getlist("RETRY_EXCEPTIONS")))

    def process_response(self, request: Request, response: Response) -> Request | Response:
        result = "truncated" if "dataloss" in response.flags else response.status
        if result == "truncated" or result in self._statuses:
            return self._retry_request(request, result) or response
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        reason = to_transfer_error(exception).reason
        if reason == "error" and not isinstance(exception, self._exception_types):
            return None
        return self._retry_request(request, reason)

    def _retry_request(self, request: Request, result: int | str) -> Request | None:
        """Requeue the task if `result`, a status or the reason that there is none, allows another attempt."""
        lease = self._leases.get_lease(request)
        task: RequestTask = lease.task
        if lease.is_host_blocked or lease.is_interrupted:
            return None
        # The next attempt of a transport fallback is made in another way, so it is always worth making.
        if result not in TRANSPORT_FALLBACK_REASONS:
            if not self._is_enabled or isinstance(task, RobotsTask) or request.meta.get("dont_retry"):
                return None
            if isinstance(task, SitemapTask) and task.is_guessed and result != 429:
                return None
        if not (rule := self._select_rule(request, lease, result)):
            return None
        counter, limit, cost, delay = rule
        if task.count_retry(counter, cost) - cost >= limit:
            self._stats.inc_value("retry/max_reached")
            return None
        self._stats.inc_value("retry/count")
        self._stats.inc_value(
            f"retry/reason_count/{result if isinstance(result, str) else response_status_message(result)}"
        )
        self._leases.complete_lease(lease, Retry(delay))
        return request

    def _select_rule(
        self, request: Request, lease: ActiveLease[Any], result: int | str
    ) -> tuple[str, int, int, float] | None:
        """Return the task's counter for `result`, its limit, the cost of this attempt and the delay."""
        max_retries = request.meta.get("max_retry_times")
        if result in OVERLOAD_STATUSES:
            # Attempts count only while other pages of the host answer. If none does, the host is blocked.
            is_host_failing = LatencyStats.decode(lease.grant.latency_stats).consecutive_failures > 0
            limit = MAX_OVERLOAD_RETRIES if max_retries is None else max_retries
            # A delay lets another page go first. A spider's own request keeps its priority for one retry.
            keeps_priority = lease.task.request and not lease.task.retry_counts
            return (
                "overloads",
                limit,
                int(not is_host_failing),
                0 if keeps_priority else lease.host_wait + 0.2,
            )
        if result in TRANSPORT_FALLBACK_REASONS or result in CONNECTION_FAILURES:
            return "connections", MAX_CONNECTION_RETRIES, 1, int(result in CONNECTION_FAILURES)
        if result in TEMPORARY_FAILURES or result in self._statuses:
            limit = self._settings.config["RETRY_TIMES"] if max_retries is None else max_retries
            delay = 3 ** min(lease.task.retry_counts.get("failures", 0), 4)
            return "failures", limit, 2 if result == "timeout" else 1, delay
        return None
