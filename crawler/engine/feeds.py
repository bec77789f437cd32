"""Feed exports (`-o`) that lose no acknowledged item."""

import logging
from contextlib import suppress
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.extensions import feedexport

from campuscrawl.engine.services import get_engine_services

_FAILURE_STAT_PREFIX = "feedexport/failed_count/"


class CheckedFeedExporter(feedexport.FeedExporter):
    """Flush each feed before its items are acknowledged, and fail the worker if a feed cannot be written.

    Scrapy's exporter would log a traceback for each lost item, and exit with status 0.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        services = get_engine_services(crawler)
        self._supervisor = services.supervisor
        services.hooks.flush_callbacks.append(self._flush_feeds)

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        try:
            await super().item_scraped(item, spider)
        except OSError as error:
            self._fail_worker(error)

    async def close_spider(self, spider: Spider) -> None:
        feedexport.logger.addFilter(_replace_traceback_with_cause)
        await super().close_spider(spider)
        if any(name.startswith(_FAILURE_STAT_PREFIX) for name in self.crawler.stats.get_stats()):
            self.crawler.stats.set_value("finish_reason_error", True)

    async def _close_slot(self, slot: feedexport.FeedSlot, spider: Spider) -> None:
        try:
            await super()._close_slot(slot, spider)
        except OSError as error:
            self._fail_worker(error)
            self.crawler.stats.inc_value(f"{_FAILURE_STAT_PREFIX}{type(slot.storage).__name__}")

    def _flush_feeds(self) -> None:
        try:
            for slot in self.slots:
                # A slot has no file before its first item, and a custom storage's may lack `flush`.
                with suppress(AttributeError):
                    slot.file.flush()  # type: ignore[union-attr]
        except OSError as error:
            self._fail_worker(error)

    def _fail_worker(self, error: OSError) -> None:
        self._supervisor.fail_worker(f"A feed cannot be written: {error}.")


def _replace_traceback_with_cause(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(error := record.exc_info[1], OSError):
        record.msg, record.args, record.exc_info = f"{record.getMessage()}: {error}.", (), None
    return True
