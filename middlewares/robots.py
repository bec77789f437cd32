"""Obeys robots.txt, which is fetched once for the cluster.

A request for an origin without current rules is deferred, and a `RobotsTask` is queued. That task takes a
slot like any other, and is retried while the host is down. Storing its result requeues the deferred tasks.
"""

import logging
import uuid
from dataclasses import replace
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.python import global_object_name

from campuscrawl.download import robots
from campuscrawl.download.headers import get_location, parse_cache_lifetime
from campuscrawl.download.models import to_transfer_error
from campuscrawl.engine import signals
from campuscrawl.engine.active_lease import Ack, ActiveLease, Defer, Outcome, Retry, SkipRequest
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.engine.leases import to_milliseconds
from campuscrawl.engine.robots_rules import is_disallowed
from campuscrawl.engine.robots_tasks import ROBOTS_PRIORITY, enqueue_robots_task
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import RobotsTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.middlewares.retry import (
    CONNECTION_FAILURES,
    build_refusal,
    compute_backoff,
    is_host_timeout_expired,
)
from campuscrawl.urls import NormalizedUrl, from_href, resolve_url

logger = logging.getLogger(__name__)

ROBOTS_TIMEOUT = 15
#: The lifetime of rules that forbid caching. Many servers forbid it everywhere, and would be asked per page.
UNCACHEABLE_LIFETIME = 600
#: Marks the request for robots.txt, and any request that a middleware derives from it.
_ROBOTS_KEY = "is_robots_request"
_ROBOTS_META = {
    **dict.fromkeys(
        (_ROBOTS_KEY, "dont_redirect", "dont_retry", "dont_cache", "allow_offsite", "verbatim_url"), True
    ),
    "download_timeout": ROBOTS_TIMEOUT,
    "download_fail_on_dataloss": False,
    "download_truncate_size": robots.MAX_BYTES,
}


class RobotsMiddleware(CrawlerComponent):
    """Skip disallowed requests, except on audited hosts. It is also the handler of `RobotsTask`."""

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._crawler, self._stats, self._is_guest = crawler, crawler.stats, services.is_guest
        self._settings, self._frontier, self._leases = services.settings, services.frontier, services.leases
        services.hooks.task_handlers[RobotsTask] = self

    def process_request(self, request: Request) -> Request | None:
        if _ROBOTS_KEY in request.meta:
            return None
        lease = self._leases.get_lease(request)
        entry = lease.host_metadata.get_entry(lease.url.origin)
        if reason := lease.host_metadata.get_block_reason(self._frontier.now, lease.url.origin):
            raise SkipRequest(reason)
        # Rules serve at least one page, or a lifetime shorter than the host's delay would allow none.
        if "rules" not in entry or (
            self._frontier.now >= entry["expires"] and lease.grant.page_count > entry["pages"]
        ):
            enqueue_robots_task(
                self._frontier,
                lease,
                is_host_named=lease.task.is_host_named,
                proxy=request.meta.get("proxy") or "",
                proxy_authorization=(request.headers.get("Proxy-Authorization") or b"").decode("latin-1"),
            )
            self._leases.complete_lease(lease, Defer())
            return request
        if is_disallowed(lease) and not self._settings.site_limits.get_limits(lease.url).audit:
            self._stats.inc_value("robotstxt/forbidden")
            level = logging.WARNING if self._is_guest else logging.DEBUG
            logger.log(level, "Forbidden by robots.txt: %s", request)
            raise SkipRequest(SkipReason("robots", "robots.txt disallows it"))
        return None

    async def run_task(self, lease: ActiveLease[RobotsTask]) -> Outcome:
        meta = {**_ROBOTS_META, "proxy": lease.task.proxy} if lease.task.proxy else _ROBOTS_META
        request = Request(lease.url.href, NO_CALLBACK, headers={"Accept": "text/plain,*/*;q=0.8"}, meta=meta)
        if lease.task.proxy_authorization:
            request.headers["Proxy-Authorization"] = lease.task.proxy_authorization
        self._leases.bind_request(request, lease)
        try:
            response = await self._crawler.engine.download_async(request)
        except SkipRequest as skip:
            if skip.reason.reason not in ("blacklisted", "local_address"):
                return self._store_failure(lease, skip.reason)
            # The page that needed the rules is skipped. Any other deferred page will ask for them again.
            invalidate_robots(self._frontier, _get_page_url(lease))
            return Ack()
        except Exception as error:
            return self._handle_error(lease, error)
        finally:
            self._leases.unbind_request(request)
        self._stats.inc_value("robotstxt/request_count")
        self._stats.inc_value("robotstxt/response_count")
        self._stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        return self._handle_response(lease, response)

    def _handle_error(self, lease: ActiveLease[RobotsTask], error: Exception) -> Outcome:
        failure = to_transfer_error(error)
        if lease.is_interrupted or not lease.is_active:
            return Retry()
        self._stats.inc_value("robotstxt/request_count")
        self._stats.inc_value(f"robotstxt/exception_count/{global_object_name(type(error))}")
        if not failure.reason.startswith("tls_"):
            return self._retry_task(lease, SkipReason("host_down", failure.detail or failure.reason))
        reason = SkipReason(failure.reason, failure.detail)
        is_temporary = failure.reason in CONNECTION_FAILURES
        return self._retry_task(lease, reason) if is_temporary else self._store_failure(lease, reason)

    def _handle_response(self, lease: ActiveLease[RobotsTask], response: Response) -> Outcome:
        task, status, config, now = lease.task, response.status, self._settings.config, self._frontier.now
        if status == 429 or status >= 500 or "dataloss" in response.flags:
            detail = f"robots.txt has status {status}" if status >= 400 else "robots.txt is truncated"
            return self._retry_task(lease, SkipReason("host_down", detail))
        target = resolve_url(task.url, get_location(response.headers)) if 300 <= status < 400 else None
        if target and task.redirect_count < robots.MAX_REDIRECTS:
            is_named = task.is_host_named and target.host == lease.url.host
            redirected = replace(
                task, url=target.href, redirect_count=task.redirect_count + 1, is_host_named=is_named
            )
            self._frontier.enqueue_task(redirected, f"{task.task_id}:{task.redirect_count}", ROBOTS_PRIORITY)
            return Ack()
        file = robots.RobotsFile()
        if 200 <= status < 300:
            file = robots.RobotsFile.parse(response.body, config["ROBOTSTXT_USER_AGENT"])
        if file.crawl_delay > config["CAMPUS_MAX_WAIT"]:
            detail = f"Crawl-delay is {file.crawl_delay:.0f} s, more than CAMPUS_MAX_WAIT"
            return self._store_failure(lease, SkipReason("crawl_delay", detail))
        stated = parse_cache_lifetime(response.headers, now / 1000)
        lifetime = (
            robots.MAX_SECONDS if stated is None else min(stated or UNCACHEABLE_LIFETIME, robots.MAX_SECONDS)
        )
        page_url = _get_page_url(lease)
        self._crawler.signals.send_catch_log(signals.robots_loaded, url=page_url, sitemaps=file.sitemaps)
        page_count = max(task.page_count, lease.grant.page_count if lease.url.host == page_url.host else 0)
        entry = {"rules": file.rules, "expires": now + to_milliseconds(lifetime), "pages": page_count}
        _store_entry(self._frontier, page_url, entry, to_milliseconds(file.crawl_delay))
        return Ack()

    def _retry_task(self, lease: ActiveLease[RobotsTask], reason: SkipReason) -> Outcome:
        """Back off, or give the origin up for `reason` once `CAMPUS_PATIENCE` has elapsed."""
        task = lease.task
        task.failing_since = task.failing_since or self._frontier.now - to_milliseconds(lease.latency)
        failure_count = task.count_retry("failures")
        if failure_count > 1 and is_host_timeout_expired(
            self._settings.config, self._frontier, task.failing_since
        ):
            return self._store_failure(lease, reason)
        return Retry(compute_backoff(failure_count))

    def _store_failure(self, lease: ActiveLease[RobotsTask], reason: SkipReason) -> Outcome:
        """Make every request for the origin be skipped for `reason`."""
        page_url = _get_page_url(lease)
        _store_entry(self._frontier, page_url, build_refusal(self._settings.config, self._frontier, reason))
        lease.stats.append(f"down\t{page_url.origin}\t{reason.reason}")
        if self._is_guest:
            logger.warning("%s cannot be fetched (%s): %s.", page_url.origin, reason.reason, reason.detail)
        return Ack()


def invalidate_robots(frontier: FrontierClient, url: NormalizedUrl, failing_since: int = 0) -> None:
    """Defer every request for the origin of `url` until its robots.txt has been fetched again."""
    _store_entry(frontier, url, {"since": failing_since})


def _store_entry(
    frontier: FrontierClient, url: NormalizedUrl, entry: dict[str, Any], minimum_delay: int = 0
) -> None:
    # The version is part of the id of the next RobotsTask, which the frontier would otherwise have seen.
    versioned = {"stamp": uuid.uuid4().hex, **entry}
    frontier.update_host_metadata(url.host, url.origin, versioned, minimum_delay=minimum_delay)


def _get_page_url(lease: ActiveLease[RobotsTask]) -> NormalizedUrl:
    url = from_href(lease.task.page_url)
    assert url is not None
    return url
