"""An upper bound: aiohttp and selectolax with no checks or storage. Arguments: CONCURRENCY SEED..."""

import asyncio
import sys
from contextlib import suppress
from functools import cache

import aiohttp
import uvloop
from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser


@cache
def resolve_link(base_url, href):
    with suppress(ValueError):
        return join_url(base_url, href)
    return ""


async def main(concurrency, seeds):
    queue, seen = asyncio.Queue(), set(seeds)
    origins = tuple(join_url(seed, "/") for seed in seeds)

    async def run_worker(session):
        while True:
            url = await queue.get()
            try:
                async with session.get(url, ssl=False) as response:
                    page = LexborHTMLParser(await response.read())
                page.body.text()
                base_url = url[: url.rfind("/") + 1]
                for anchor in page.css("a[href]"):
                    href = (anchor.attrs["href"] or "").partition("#")[0]
                    if (
                        href
                        and (link := resolve_link(base_url, href)) not in seen
                        and link.startswith(origins)
                    ):
                        seen.add(link)
                        queue.put_nowait(link)
            finally:
                queue.task_done()

    for seed in seeds:
        queue.put_nowait(seed)
    async with aiohttp.ClientSession() as session:
        workers = [asyncio.create_task(run_worker(session)) for _ in range(concurrency)]
        await queue.join()
        for worker in workers:
            worker.cancel()


uvloop.run(main(int(sys.argv[1]), sys.argv[2:]))
