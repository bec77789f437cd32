"""Helpers for the black-box tests of Scrapy's documented behaviour."""

import asyncio
import json
import threading

from tests.support.workspace import BIN

SPIDERS = """
import json
from pathlib import Path

import scrapy

class OrdinarySpider(scrapy.Spider):
    name = "ordinary"

    async def start(self):
        yield scrapy.Request(self.settings["START_URL"])

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(css="a")

def record_event(**fields):
    with Path("events.jsonl").open("a") as file:
        print(json.dumps(fields, default=str), file=file)
"""


class BlockedResponse:
    """A response that is withheld until `released` is set, so that a signal arrives mid-crawl."""

    def __init__(self, response):
        self.response = response
        self.requested = threading.Event()
        self.released = threading.Event()

    async def __call__(self, hit):
        self.requested.set()
        while not self.released.is_set():
            await asyncio.sleep(0.02)
        return self.response

    def wait_for_request(self, worker):
        while not self.requested.wait(0.05):
            assert worker.poll() is None, f"the worker exited before the request:\n{worker.log.read_text()}"

    def kill_worker(self, worker):
        """Kill `worker` while it waits for this response, then release the response."""
        self.wait_for_request(worker)
        worker.kill()
        worker.wait()
        self.released.set()


def run_scrapy(project, *arguments):
    result = project.run_forked([BIN / "scrapy", *arguments], timeout=90)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def read_jsonl(project, filename="events.jsonl"):
    path = project.root / filename
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def get_warnings(output):
    return [line for line in output.splitlines() if "warning" in line.lower()]
