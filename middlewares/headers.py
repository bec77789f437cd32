"""Sets the request headers that follow from a task: its referrer, or the client that it imitates."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from campuscrawl.download.headers import get_referer
from campuscrawl.engine.leases import LeaseManager
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import ComparisonTask
from campuscrawl.tampering import CLIENT_PROFILES


class TaskHeadersMiddleware:
    """Set `Referer`, and for a `ComparisonTask` the headers of its client profile."""

    def __init__(self, leases: LeaseManager) -> None:
        self._leases = leases

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(get_engine_services(crawler).leases)

    def process_request(self, request: Request) -> None:
        task = self._leases.get_lease(request).task
        if referer := get_referer(task.referrer, task.url):
            request.headers.setdefault(b"Referer", referer.encode("latin-1", "replace"))
        if isinstance(task, ComparisonTask):
            request.headers.update(list(CLIENT_PROFILES.values())[task.profile_index])
