"""Crawlee's ParselCrawler with in-memory storage. Arguments: CONCURRENCY SEED..."""

import asyncio
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient


async def main(concurrency, seeds):
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        http_client=ImpitHttpClient(verify=False),
        concurrency_settings=ConcurrencySettings(concurrency, concurrency, desired_concurrency=concurrency),
        configure_logging=False,
    )

    @crawler.router.default_handler
    async def handle_page(context):
        page = context.selector
        text = " ".join(page.xpath("//body//text()").getall())
        await context.push_data(
            {"url": context.request.url, "title": page.xpath("//title/text()").get(), "text": text}
        )
        await context.enqueue_links(strategy="same-hostname")

    await crawler.run(seeds)


asyncio.run(main(int(sys.argv[1]), sys.argv[2:]))
