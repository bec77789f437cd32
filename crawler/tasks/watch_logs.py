"""Queues the URLs that imported access logs show and that no crawl has met."""

import asyncio
import logging
from collections.abc import Iterable

from scrapy.crawler import Crawler

from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine import scrapy_compat
from campuscrawl.engine.serialization import build_request
from campuscrawl.engine.services import get_engine_services
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.urls import NormalizedUrl, parse_url

logger = logging.getLogger(__name__)

MAX_POLL_INTERVAL = 60.0


class LogWatcher:
    """Poll the log catalog. Every worker does, since the logs may be imported on any one machine."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._crawler, self._settings = crawler, engine.settings
        self._run_blocking = engine.supervisor.run_blocking
        self._workspace, self._policy = services.workspace, services.policy
        self._version: object = None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(min(self._settings.config["CAMPUS_WATCH_INTERVAL"], MAX_POLL_INTERVAL))
            for url in await self._run_blocking(self._list_new_urls):
                scrapy_compat.schedule_request(self._crawler, build_request(PageTask(url.href, 1), url.id))

    def _list_new_urls(self) -> list[NormalizedUrl]:
        from campuscrawl.logs.backends.catalog import compute_data_version, has_logs

        config, store, urls = self._settings.config, self._workspace.store, dict[str, NormalizedUrl]()

        def add_urls(hrefs: Iterable[str]) -> list[tuple[str, str]]:
            urls.update((url.id, url) for url in map(parse_url, hrefs) if url)
            return []

        try:
            if not has_logs(config):
                return []
            # An orphan's URL takes its scheme and port from the crawled pages of its host.
            version = compute_data_version(config), len(store.count_records(PAGES, "host"))
            if version == self._version:
                return []
            from campuscrawl.logs.reports.orphans import find_orphans, queue_orphans

            queue_orphans(find_orphans(config, store), add_urls)
        except BackendUnavailableError:
            raise
        except CampusError as error:
            logger.warning("The imported logs are not checked: %s", error)
            return []
        known_ids = {url_id for table in (PAGES, SKIPPED) for url_id in store.get(table, list(urls), ["id"])}
        self._version, url_filter = version, self._policy.url_filter
        return [
            url for url in urls.values() if url.id not in known_ids and not url_filter.get_skip_reason(url)
        ]
