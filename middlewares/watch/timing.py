"""Holds a check back until it is due."""

from scrapy import Request
from scrapy.crawler import Crawler

from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import Retry
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.timestamps import parse_timestamp


class CheckTimingMiddleware(CrawlerComponent):
    """Delay a request until its `not_before`, and until an interval after the page's last fetch."""

    def __init__(self, crawler: Crawler) -> None:
        engine = get_engine_services(crawler)
        self._settings, self._frontier, self._leases = engine.settings, engine.frontier, engine.leases
        self._contexts = get_crawl_services(crawler).contexts

    def process_request(self, request: Request) -> Request | None:
        if "watch" not in self._frontier.crawl_metadata:
            return None
        lease = self._leases.get_lease(request)
        task, due_at = lease.task, lease.task.not_before / 1000
        is_page = isinstance(task, PageTask) and not task.redirect_chain
        if is_page and (record := self._contexts.get_context(lease).previous_record):
            interval = self._settings.config["CAMPUS_WATCH_INTERVAL"]
            due_at = max(due_at, parse_timestamp(record["fetched_at"]) + interval)
        if (delay := due_at - self._frontier.now / 1000) <= 0:
            return None
        self._leases.complete_lease(lease, Retry(delay))
        return request
