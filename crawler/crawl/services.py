"""The services of a campus crawl. Each component takes the ones that it uses."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.config import Config
from campuscrawl.crawl.fingerprints import ContentIndex
from campuscrawl.crawl.items import PageContextRegistry
from campuscrawl.crawl.policy import CrawlPolicy
from campuscrawl.crawl.responses import ResponseReader
from campuscrawl.crawl.seen_cache import SeenCache
from campuscrawl.crawl.skips import SkipRecorder
from campuscrawl.crawl.writer import StoreWriter
from campuscrawl.engine.addon import get_addon
from campuscrawl.engine.services import get_engine_services
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.store import open_store


class CrawlServices:
    """Create the services, and connect them to the engine's."""

    def __init__(self, crawler: Crawler) -> None:
        engine = get_engine_services(crawler)
        self._leases = engine.leases
        self.workspace = WorkspaceContext(engine.settings.config, worker=True)
        self.policy = CrawlPolicy()
        self.seen_urls = SeenCache()
        self.contexts = PageContextRegistry()
        self.content_index = ContentIndex(engine.frontier, self.policy)
        self.reader = self.workspace.enter_context(
            closing(ResponseReader(engine.settings, engine.supervisor))
        )
        self.writer = StoreWriter(self.workspace, engine.supervisor, engine.frontier)
        self.skips = SkipRecorder(engine.frontier, self.writer, self.policy, self.contexts)
        engine.leases.call_after_commit = self.writer.call_after_commit
        engine.dispatcher.choose_outcome = self.skips.choose_outcome
        engine.hooks.backpressure_checks.append(self.writer.is_full)
        if get_addon(crawler).is_dry_run:
            # `scrapy parse` gets a temporary store. Its pipelines need each context after its request.
            directory = Path(self.workspace.enter_context(TemporaryDirectory()))
            store = open_store(Config(directory, {"ELASTICSEARCH_URL": ""}))
            self.workspace.store = self.workspace.enter_context(closing(store))
        else:
            engine.dispatcher.finish_listeners.append(self.contexts.remove_context)
        crawler.signals.connect(self._on_error, signals.spider_error)
        crawler.signals.connect(self._on_error, signals.item_error)
        crawler.signals.connect(self._on_item_dropped, signals.item_dropped)

    def _on_error(self, response: Response | None, failure: Failure) -> None:
        if lease := self._leases.find_lease(getattr(response, "request", None)):
            lease.skip_reason = SkipReason("error", f"{type(failure.value).__name__}: {failure.value}")

    def _on_item_dropped(self, item: Any, exception: Exception) -> None:
        if (context := self.contexts.find_context(item)) and not context.lease.skip_reason:
            context.lease.skip_reason = SkipReason("dropped_by_pipeline", str(exception))


def get_crawl_services(crawler: Crawler) -> CrawlServices:
    return get_addon(crawler).get_instance(CrawlServices)


def is_page_request(request: Request, spider: Spider | None) -> bool:
    """Return whether the response goes to `parse`, and not to another callback of the campus spider."""
    return request.callback is None or request.callback == getattr(spider, "parse", None)
