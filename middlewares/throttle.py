"""Computes a host's limits from each response. The frontier enforces them for the whole cluster."""

import time
from typing import Any, Self

import orjson
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.download.headers import parse_retry_after
from campuscrawl.download.models import to_transfer_error
from campuscrawl.engine.active_lease import ActiveLease, SkipRequest
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.engine.host_metadata import BLOCK_KEY
from campuscrawl.engine.leases import HostLimits, LeaseManager, to_milliseconds
from campuscrawl.engine.services import ClusterSettings, get_engine_services
from campuscrawl.frontier.tasks import RobotsTask, SitemapTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.retry import (
    HOST_FAILURES,
    OVERLOAD_STATUSES,
    LatencyStats,
    build_refusal,
    compute_backoff,
    is_host_timeout_expired,
)
from campuscrawl.middlewares.robots import invalidate_robots

#: One long download says little about a host's load, so the adaptive delay is capped.
MAX_ADAPTIVE_DELAY = 30.0
MAX_IP_BACKOFF = 30.0
#: After this many consecutive failures, an overloaded host no longer delays others on its address.
MAX_SHARED_FAILURES = 3


class _HostMiddleware:
    def __init__(self, settings: ClusterSettings, frontier: FrontierClient, leases: LeaseManager) -> None:
        self._settings, self._frontier, self._leases = settings, frontier, leases

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        services = get_engine_services(crawler)
        return cls(services.settings, services.frontier, services.leases)


class HostBlockMiddleware(_HostMiddleware):
    """Skip a host that `ThrottleMiddleware` has blocked, or that has reached its page limit."""

    def process_request(self, request: Request) -> Any:
        lease = self._leases.get_lease(request)
        if reason := lease.host_metadata.get_block_reason(self._frontier.now):
            raise SkipRequest(reason)
        page_limit = self._settings.site_limits.get_limits(lease.url).pages
        is_exempt = isinstance(lease.task, RobotsTask) or lease.task.periodic_id
        if 0 < page_limit <= lease.grant.page_count and not is_exempt:
            return self._enforce_page_limit(lease, page_limit)
        return None

    async def _enforce_page_limit(self, lease: ActiveLease[Any], page_limit: int) -> None:
        """A watch's checks do not count, or they would exhaust the limit before any new URL appears."""
        (check_count,) = await self._frontier.get_counters([_get_check_counter(lease)])
        if lease.grant.page_count - check_count >= page_limit:
            raise SkipRequest(
                SkipReason("page_limit", f"the host has reached its limit of {page_limit} pages")
            )


class ThrottleMiddleware(_HostMiddleware):
    """Release the host's slot as soon as its response ends, with the delay that the response calls for."""

    def process_response(self, request: Request, response: Response) -> Response:
        lease = self._leases.get_lease(request)
        if "cached" in response.flags and not lease.sent_at:
            self._leases.release_unused_slot(lease)
        elif response.status in OVERLOAD_STATUSES:
            self._release_slot(
                lease, response.status, parse_retry_after(response.headers, self._frontier.now / 1000)
            )
        else:
            self._release_slot(lease, response.status)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        lease = self._leases.get_lease(request)
        if lease.sent_at:
            self._release_slot(
                lease, "interrupted" if lease.is_interrupted else to_transfer_error(exception).reason
            )

    def _release_slot(
        self, lease: ActiveLease[Any], result: int | str, retry_after: float | None = None
    ) -> None:
        """`result` is the HTTP status, or the reason that there is none."""
        config, site = self._settings.config, self._settings.site_limits.get_limits(lease.url)
        latency = lease.latency = time.monotonic() - lease.sent_at if lease.sent_at else 0.0
        previous = LatencyStats.decode(lease.grant.latency_stats)
        stats = _update_stats(previous, result, latency, self._frontier.now)
        delay = max(site.delay, min(config["CAMPUS_DELAY_FACTOR"] * stats.recent, MAX_ADAPTIVE_DELAY))
        wait = ip_backoff = 0.0
        if result in OVERLOAD_STATUSES:
            wait = retry_after or delay + compute_backoff(stats.consecutive_failures)
            if stats.consecutive_failures <= MAX_SHARED_FAILURES:
                ip_backoff = min(wait, MAX_IP_BACKOFF)
            if self._block_host(lease, result, retry_after, stats):
                wait = 0.0
        elif result in HOST_FAILURES:
            if _is_host_down(result, stats) and not isinstance(lease.task, RobotsTask):
                invalidate_robots(self._frontier, lease.url, stats.failing_since)
        elif isinstance(result, int) and previous.average and latency > max(1.0, 4 * previous.average):
            ip_backoff = min(latency, MAX_IP_BACKOFF) if config["CAMPUS_DELAY_FACTOR"] else 0.0
        is_page = not (
            stats.consecutive_failures
            or lease.is_interrupted
            or isinstance(lease.task, RobotsTask | SitemapTask)
        )
        if is_page and lease.task.periodic_id:
            self._frontier.increment_counter(_get_check_counter(lease))
        encoded_stats = orjson.dumps(tuple(stats)).decode()
        self._leases.release_slot(
            lease, HostLimits(delay, site.concurrency, wait, ip_backoff, encoded_stats, is_page)
        )

    def _block_host(
        self, lease: ActiveLease[Any], status: int | str, retry_after: float | None, stats: LatencyStats
    ) -> bool:
        """Block a host that asks for too long a wait or does not recover. Return whether it did."""
        config, expiry = self._settings.config, {}
        if retry_after and retry_after > config["CAMPUS_MAX_WAIT"]:
            reason = SkipReason(
                "retry_after", f"Retry-After is {retry_after:.0f} s, more than CAMPUS_MAX_WAIT"
            )
            expiry = {"until": self._frontier.now + to_milliseconds(retry_after)}
        elif stats.consecutive_failures > MAX_SHARED_FAILURES and is_host_timeout_expired(
            config, self._frontier, stats.failing_since
        ):
            reason = SkipReason("host_refusing", f"the host kept answering with status {status}")
        else:
            return False
        if lease.is_active:
            # The last refusal is stored as the page's response, unless it asks for a wait.
            lease.skip_reason = reason if expiry or isinstance(lease.task, RobotsTask) else None
            lease.is_host_blocked = True
            lease.stats.append(f"down\t{lease.url.origin}\t{reason.reason}")
            entry = build_refusal(config, self._frontier, reason) | expiry
            self._frontier.update_host_metadata(lease.url.host, BLOCK_KEY, entry)
        return True


def _get_check_counter(lease: ActiveLease[Any]) -> str:
    return f"checks {lease.url.host}"


def _update_stats(stats: LatencyStats, result: int | str, latency: float, now: int) -> LatencyStats:
    if result in OVERLOAD_STATUSES or result in HOST_FAILURES:
        return stats._replace(
            consecutive_failures=stats.consecutive_failures + 1,
            failing_since=stats.failing_since or now - to_milliseconds(latency),
            error_count=stats.error_count + 1,
        )
    if not isinstance(result, int):
        return stats
    recent = max(latency, (stats.recent + latency) / 2)
    average = 0.9 * stats.average + 0.1 * latency if stats.average else latency
    return LatencyStats(round(recent, 4), round(average, 4), error_count=stats.error_count + (result >= 500))


def _is_host_down(result: int | str, stats: LatencyStats) -> bool:
    """Return whether to stop spending the retries of one page after another, and poll robots.txt instead."""
    return result == "timeout" or stats.consecutive_failures >= (2 if result == "connect" else 4)
