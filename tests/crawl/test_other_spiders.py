"""Spiders that import nothing from campuscrawl."""

import json
from functools import partial

import redis

from tests.support.crawling import build_article, build_tree_page
from tests.support.servers import RedisServer, wait_until
from tests.support.site import build_redirect

SHOP = """
import scrapy

class ShopSpider(scrapy.Spider):
    name = "shop"

    async def start(self):
        yield scrapy.Request(self.settings["SITE"], dont_filter=True)

    def parse(self, response):
        yield response.follow("/low", self.parse_item, priority=-5, cb_kwargs={"tag": "low"})
        yield response.follow("/moved", self.parse_item, priority=5,
                              cb_kwargs={"tag": (1, b"x")}, meta={"kept": {2: "two"}})
        yield scrapy.FormRequest(response.urljoin("/form"), self.parse_item, formdata={"q": "中"},
                                 cb_kwargs={"tag": "post"})
        yield response.follow("/closure", lambda response: {"closure": response.status})
        yield response.follow("/awaiting", self.parse_awaiting)
        yield response.follow("/busy", self.parse_item, cb_kwargs={"tag": "busy"})
        for path in ("/secret", "/missing", "/secret"):
            yield response.follow(path, errback=self.handle_error)
        yield scrapy.Request("file:///etc/hostname", self.parse_item, cb_kwargs={"tag": "file"})

    def parse_item(self, response, tag):
        yield {"tag": repr(tag), "kept": repr(response.meta.get("kept"))}

    async def parse_awaiting(self, response):
        yield {"awaited": (await scrapy.Request(response.urljoin("/awaited"))).status}

    def handle_error(self, failure):
        yield {"failed": failure.type.__name__}
"""

FOLLOWER = """
from scrapy_redis.spiders import RedisSpider

class FollowerSpider(RedisSpider):
    name = "follower"

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")
"""


def test_an_ordinary_spider_on_two_workers(start_site, make_workspace, frontier_settings):
    busy = [(503, {"Retry-After": "1"}, "")]
    pages = {
        path: build_article(path)
        for path in ("/", "/low", "/new", "/form", "/closure", "/awaiting", "/awaited")
    }
    pages |= {"/robots.txt": "User-agent: *\nDisallow: /secret", "/moved": build_redirect("/new")}
    site = start_site({**pages, "/busy": lambda _: busy.pop() if busy else build_article("busy")})
    workspace = make_workspace(
        SPIDER_MODULES=["shop"], SITE=site.url, DOWNLOAD_DELAY=0.2, **frontier_settings
    )
    workspace.append_lines("shop.py", SHOP)
    for worker in [workspace.start_worker("-O", f"{n}.jsonl", spider="shop") for n in range(2)]:
        workspace.wait_for_worker(worker)
    items = [
        json.loads(line) for path in workspace.root.glob("*.jsonl") for line in path.read_text().splitlines()
    ]
    assert sorted(items, key=str) == sorted(
        [
            *({"tag": repr(tag), "kept": "None"} for tag in ("low", "post", "busy")),
            {"tag": "(1, b'x')", "kept": "{2: 'two'}"},
            {"closure": 200},
            {"awaited": 200},
            {"failed": "IgnoreRequest"},
            {"failed": "HttpError"},
        ],
        key=str,
    )
    # A closure and an awaited request wait for the worker that made them, so they may come later.
    order = [target for target in site.list_targets() if target not in ("/closure", "/awaited")]
    assert (order[1], order[-1]) == ("/moved", "/low")
    assert [(hit.method, hit.body) for hit in site.log if hit.path == "/form"] == [("POST", b"q=%E4%B8%AD")]
    assert site.list_repeated_requests() == [("127.0.0.1", "/busy")]
    assert site.get_min_interval(since="end") >= 0.2
    assert workspace.run_json("stats", "--spider", "shop")["state"] == "finished"


def test_a_scrapy_redis_project_runs_unmodified(start_site, make_workspace):
    one, two = (
        start_site(partial(build_tree_page, 12), ["127.0.0.2"]),
        start_site(partial(build_tree_page, 3), ["127.0.0.3"]),
    )
    with RedisServer() as server, redis.Redis(port=server.port) as client:
        workspace = make_workspace(
            SPIDER_MODULES=["follower"],
            SCHEDULER="scrapy_redis.scheduler.Scheduler",
            DUPEFILTER_CLASS="scrapy_redis.dupefilter.RFPDupeFilter",
            ITEM_PIPELINES={"scrapy_redis.pipelines.RedisPipeline": 300},
            REDIS_HOST="127.0.0.1",
            REDIS_PORT=server.port,
            SCHEDULER_PERSIST=True,
            MAX_IDLE_TIME_BEFORE_CLOSE=4,
            DOWNLOAD_DELAY=0.05,
        )
        workspace.append_lines("follower.py", FOLLOWER)
        client.lpush("follower:start_urls", f"{one.url}/0")
        worker = workspace.start_worker(spider="follower")
        wait_until(lambda: one.log)
        client.lpush("follower:start_urls", json.dumps({"url": f"{two.url}/0"}))
        workspace.wait_for_worker(worker)
        assert len({json.loads(item)["url"] for item in client.lrange("follower:items", 0, -1)}) == 15
        assert one.get_min_interval(since="end") >= 0.05

        one.log.clear()
        client.lpush("follower:start_urls", f"{one.url}/0")
        workspace.run_crawl("-s", "MAX_IDLE_TIME_BEFORE_CLOSE=1", spider="follower")
        assert one.list_targets() == ["/0"]
