"""The base class of the campus spider's pipelines."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from scrapy.crawler import Crawler

from campuscrawl.crawl.items import PageContext, PageItem
from campuscrawl.crawl.services import get_crawl_services

#: A page with a longer text is processed in a thread, so that the event loop does not wait.
MAX_INLINE_TEXT_LENGTH = 500_000


class PagePipeline(ABC):
    """Pass each page, or an earlier pipeline's copy of one, to `process_page`. Other items pass unchanged."""

    def __init__(self, crawler: Crawler) -> None:
        services = get_crawl_services(crawler)
        self._contexts, self._policy, self._writer = services.contexts, services.policy, services.writer

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_item(self, item: Any) -> Any:
        if (context := self._contexts.find_context(item)) is None:
            return item
        if context.known_fields:
            context.custom_fields |= context.item.keys() - context.known_fields
        await self.process_page(context.item, context)
        context.known_fields = set(context.item)
        return context.item

    @abstractmethod
    async def process_page(self, page: PageItem, context: PageContext) -> None: ...


async def run_by_size(function: Callable[[PageItem, PageContext], None], context: PageContext) -> None:
    """Call `function` on the event loop, or in a thread if the page's text is long."""
    if len(context.text) > MAX_INLINE_TEXT_LENGTH:
        await asyncio.to_thread(function, context.item, context)
    else:
        function(context.item, context)
