"""Crawlee's AdaptivePlaywrightCrawler with in-memory storage. Arguments: CHROMIUM PROXY CONCURRENCY SEED...

It writes each page's URL and text to pages.jsonl.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee._utils import public_suffix
from crawlee.crawlers import AdaptivePlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient


async def main(chromium, proxy, concurrency, seeds):
    # The bundled suffix list is used instead of a download.
    snapshot = public_suffix.PUBLIC_SUFFIX_LIST_SNAPSHOT
    public_suffix.PublicSuffixList._download_list = staticmethod(lambda: snapshot.read_text("utf-8"))
    launch_options = {
        "executable_path": chromium,
        "chromium_sandbox": os.geteuid() != 0,
        "args": ["--disable-background-networking", "--disable-component-update"],
        # Chromium's remaining requests of its own go to `proxy`, which refuses them. Playwright also sends
        # loopback requests there unless `bypass` names 127.0.0.1.
        "proxy": {"server": proxy, "bypass": "127.0.0.1,127.0.0.0/8"},
    }
    crawler = AdaptivePlaywrightCrawler.with_parsel_static_parser(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(concurrency, concurrency, desired_concurrency=concurrency),
        configure_logging=False,
        playwright_crawler_specific_kwargs={"browser_launch_options": launch_options},
    )

    @crawler.router.default_handler
    async def handle_page(context):
        # On a static attempt without this element, it raises, and the page is rendered instead.
        main_element = await context.query_selector_one("main:has(h1)")
        text = " ".join(main_element.xpath(".//text()").getall())
        await context.push_data({"url": context.request.url, "text": text})
        await context.enqueue_links(strategy="same-hostname")

    await crawler.run(seeds)
    pages = (await crawler.get_data()).items
    Path("pages.jsonl").write_text("".join(f"{json.dumps(page)}\n" for page in pages))


asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4:]))
