"""Keeps the campus crawl within its seeds, blacklist and limits, and records each URL that it skips."""

from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from campuscrawl.crawl.services import get_crawl_services, is_page_request
from campuscrawl.engine.active_lease import SkipRequest
from campuscrawl.engine.addon import get_addon
from campuscrawl.engine.serialization import TASK_ID_KEY, get_request_task, get_request_url
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import DownloadTask, RequestTask, RobotsTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.address import LocalAddressMiddleware
from campuscrawl.urls import NormalizedUrl, from_href

#: A `Request.meta` key for the reason that one link is not followed, although its URL may be in scope.
LINK_SKIP_KEY = "link_skip_reason"
MAX_SUGGESTED_HOSTS = 200


class ScopeMiddleware:
    """Check each request when it is scheduled, and again when it is downloaded, since the lists may change.

    Like Scrapy's `OffsiteMiddleware`, it uses `request_scheduled`, so it also sees requests from extensions.
    """

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._crawler, self._frontier, self._leases = crawler, engine.frontier, engine.leases
        self._policy, self._seen_urls, self._skips = services.policy, services.seen_urls, services.skips
        self._is_dry_run = get_addon(crawler).is_dry_run
        self._suggested_hosts: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = cls(crawler)
        crawler.signals.connect(middleware.on_request_scheduled, signals.request_scheduled)
        return middleware

    def on_request_scheduled(self, request: Request) -> None:
        """Raise `IgnoreRequest` for a URL that is skipped, or that this worker has already scheduled."""
        task, url = get_request_task(request), get_request_url(request)
        if url is None or self._is_dry_run:
            return
        if TASK_ID_KEY not in request.meta:
            self._adopt_request(request, url, task)
        # A request with an id of its own, such as a recheck, is checked only when it is downloaded.
        if request.meta.get(TASK_ID_KEY) != url.id:
            return
        link_reason = request.meta.pop(LINK_SKIP_KEY, None)
        reason = self._policy.get_skip_reason(url, task) or link_reason
        # A better link may follow: one that is nearer to a seed, followable, or on a page with new content.
        if reason:
            provisional_state = (
                reason.reason if reason is link_reason or reason.reason == "depth_limit" else ""
            )
        else:
            provisional_state = "suspected" if task.is_suspected_trap else ""
        if not self._seen_urls.add_url(url.id, provisional_state):
            self._crawler.stats.inc_value("dupefilter/filtered")
            raise IgnoreRequest
        if reason:
            self._skips.record_skip(url, task, reason)
            if reason.reason == "out_of_scope":
                self._suggest_seed(url)
        # RobotsMiddleware has read robots.txt, which is not a page.
        if reason or url.path == "/robots.txt":
            raise IgnoreRequest

    def process_request(self, request: Request) -> None:
        lease, blacklist = self._leases.get_lease(request), self._policy.url_filter.blacklist
        task, reason = lease.task, None
        if isinstance(task, RobotsTask):
            if (page_url := from_href(task.page_url)) and blacklist.get(page_url):
                reason = SkipReason("blacklisted")
            elif task.is_for_other_host and blacklist.get(lease.url):
                reason = SkipReason("robots", "robots.txt redirects to a blacklisted URL")
        elif isinstance(task, DownloadTask) or self._is_dry_run:
            reason = SkipReason("blacklisted", rule) if (rule := blacklist.get(lease.url)) else None
        else:
            reason = self._policy.get_skip_reason(lease.url, task)
            if task.callback_name or is_page_request(request, self._crawler.spider):
                request.meta.update(download_skip_media=True, handle_httpstatus_all=True)
        if reason:
            raise SkipRequest(reason)

    def _adopt_request(self, request: Request, url: NormalizedUrl, task: RequestTask) -> None:
        """Give a subclass's request its depth and referrer. A plain GET counts as a link."""
        if not task.referrer and (parent := self._leases.find_parent_lease(request)):
            task.depth, task.referrer = parent.task.depth + 1, parent.url.href
        if request.method == "GET" and is_page_request(request, self._crawler.spider):
            request.meta[TASK_ID_KEY] = url.id

    def _suggest_seed(self, url: NormalizedUrl) -> None:
        """Report an out-of-scope host that lies under a seed's domain."""
        if url.host in self._suggested_hosts or len(self._suggested_hosts) >= MAX_SUGGESTED_HOSTS:
            return
        url_filter, labels = self._policy.url_filter, url.host.split(".")
        is_related = any(".".join(labels[index:]) in url_filter.scope.domains for index in range(len(labels)))
        if is_related and url.host not in url_filter.scope.named_hosts and not url_filter.blacklist.get(url):
            self._suggested_hosts.add(url.host)
            host = self._policy.mask_host(url)
            self._frontier.increment_stat_once(f"suggested:{host}", f"suggested {host}")


class SeedAddressMiddleware(LocalAddressMiddleware):
    """The campus spider's `LocalAddressMiddleware`, for which only the seed list names hosts."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._policy = get_crawl_services(crawler).policy

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def is_host_named(self, host: str, task: RequestTask) -> bool:
        return host in self._policy.url_filter.scope.named_hosts or host in self._requested_hosts
