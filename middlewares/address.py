"""Resolves host names once for the cluster, and keeps crawled links from reaching this machine."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CannotResolveHostError

from campuscrawl.download.dns import has_local_address, is_loopback_literal, resolve_host
from campuscrawl.download.models import TransferError
from campuscrawl.engine.active_lease import ActiveLease, Retry, SkipRequest
from campuscrawl.engine.addon import get_addon
from campuscrawl.engine.host_metadata import ADDRESSES_KEY
from campuscrawl.engine.serialization import get_request_task
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import RequestTask, RobotsTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.urls import parse_url

ADDRESS_LIFETIME_MILLISECONDS = 3_600_000
RESOLVER_THREADS = 16


class LocalAddressMiddleware:
    """Skip a loopback or link-local host, unless a start request or `allowed_domains` names it."""

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._leases, self._is_dry_run = services.leases, get_addon(crawler).is_dry_run
        self._named_hosts: set[str] = set()
        #: The hosts that were given to a command such as `scrapy shell`, which schedules no request.
        self._requested_hosts: set[str] = set()
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = cls(crawler)
        crawler.signals.connect(middleware.on_request_scheduled, signals.request_scheduled)
        return middleware

    def on_request_scheduled(self, request: Request) -> None:
        """Record in the task that its host is named, since another worker may not know."""
        if url := parse_url(request.url):
            if request.parent_id is None:
                self._named_hosts.add(url.host)
            task = get_request_task(request)
            task.is_host_named = self.is_host_named(url.host, task)

    def process_request(self, request: Request) -> None:
        lease = self._leases.get_lease(request)
        task, host = lease.task, lease.url.host
        if self._is_dry_run and request.parent_id is None and not isinstance(task, RobotsTask):
            self._requested_hosts.add(host)
        if task.is_host_named or host in self._requested_hosts:
            self._named_hosts.add(host)
        if self.is_host_named(host, task):
            task.is_host_named = True
        elif lease.host_metadata.get_entry(ADDRESSES_KEY).get("local"):
            if isinstance(task, RobotsTask) and task.is_for_other_host:
                raise SkipRequest(SkipReason("robots", "robots.txt redirects to a local address"))
            detail = "its name resolves to a loopback or link-local address, and no seed names it"
            raise SkipRequest(SkipReason("local_address", detail))

    def is_host_named(self, host: str, task: RequestTask) -> bool:
        named = self._named_hosts
        if (
            task.is_host_named
            or host in named
            or host in (getattr(self._crawler.spider, "allowed_domains", None) or ())
        ):
            return True
        return is_loopback_literal(host) and any(map(is_loopback_literal, named))


class DnsMiddleware(CrawlerComponent):
    """Store a host's addresses, and retry its request, whose next lease then counts against that address.

    It runs after the middlewares that choose a proxy. A name is not resolved for a spider's own proxy.
    """

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._frontier, self._leases = services.frontier, services.leases
        self._executor = ThreadPoolExecutor(RESOLVER_THREADS, "resolver")
        crawler.signals.connect(self._stop_resolvers, signals.spider_closed)

    def process_request(self, request: Request) -> Any:
        lease = self._leases.get_lease(request)
        entry = lease.host_metadata.get_entry(ADDRESSES_KEY)
        # Addresses that were left to a proxy are not checked, so a direct request must resolve them.
        if entry.get("expires", 0) > self._frontier.now and (entry["list"] or request.meta.get("proxy")):
            return None
        return self._resolve_addresses(request, lease)

    async def _resolve_addresses(self, request: Request, lease: ActiveLease[Any]) -> Request:
        host, has_proxy = lease.url.host, bool(request.meta.get("proxy"))
        addresses = lease.host_metadata.addresses
        # Behind a proxy from the environment, addresses still tell which hosts share a server.
        if not has_proxy or request.meta.get("_scheme_proxy") or is_loopback_literal(host):
            try:
                addresses = await asyncio.get_running_loop().run_in_executor(
                    self._executor, resolve_host, host
                )
            except OSError as error:
                if not addresses and not has_proxy:
                    detail = f"its name does not resolve: {error}"
                    raise CannotResolveHostError(detail) from TransferError("dns", detail)
        entry = {
            "list": addresses,
            "local": has_local_address(addresses),
            "expires": self._frontier.now + ADDRESS_LIFETIME_MILLISECONDS,
        }
        self._frontier.update_host_metadata(
            host, ADDRESSES_KEY, entry, address=addresses[0] if addresses else host
        )
        self._leases.complete_lease(lease, Retry())
        return request

    def _stop_resolvers(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
