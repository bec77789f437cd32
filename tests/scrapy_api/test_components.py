"""Scrapy's stats, signals, cache, pipelines and settings work with the add-on."""

import csv
import io

import pytest

from tests.scrapy_api.project import get_warnings, read_jsonl
from tests.support.crawling import build_article, get_stored_pages
from tests.support.site import HTML

EXTENSIONS = """
from scrapy import signals
from scrapy.exceptions import StopDownload

class StatsExtension:
    @classmethod
    def from_crawler(cls, crawler):
        extension = cls()
        extension.crawler = crawler
        crawler.signals.connect(extension.record_stats, signals.engine_stopped)
        return extension

    def record_stats(self):
        record_event(**self.crawler.stats.get_stats())

class SignalExtension:
    @classmethod
    def from_crawler(cls, crawler):
        extension = cls()
        for name in ("request_reached_downloader", "headers_received", "bytes_received",
                     "response_downloaded", "request_left_downloader"):
            crawler.signals.connect(getattr(extension, name), getattr(signals, name))
        return extension

    def request_reached_downloader(self, request, spider):
        record_event(signal="reached", url=request.url)

    def headers_received(self, headers, body_length, request, spider):
        record_event(signal="headers", url=request.url, length=body_length,
                     content_type=headers["Content-Type"].decode())
        if request.url.endswith("/stop-headers"):
            raise StopDownload(fail=False)

    def bytes_received(self, data, request, spider):
        record_event(signal="bytes", url=request.url, length=len(data))
        if request.url.endswith(("/stop-bytes", "/stop-fail")):
            raise StopDownload(fail=request.url.endswith("/stop-fail"))

    def response_downloaded(self, response, request, spider):
        record_event(signal="downloaded", url=request.url, length=len(response.body),
                     address=response.ip_address, address_type=type(response.ip_address).__name__)

    def request_left_downloader(self, request, spider):
        record_event(signal="left", url=request.url)

class StopSpider(scrapy.Spider):
    name = "stop"

    async def start(self):
        for path in ("stop-headers", "stop-bytes", "stop-fail"):
            yield scrapy.Request(self.settings["START_URL"] + path, errback=self.handle_error)

    def parse(self, response):
        yield {"url": response.url, "length": len(response.body), "flags": response.flags}

    def handle_error(self, failure):
        yield {"url": failure.request.url, "error": failure.type.__name__}

class DepartmentPipeline:
    def process_item(self, item):
        item["department"] = "Physics"
        item["title_length"] = len(item["title"])
        return item
"""


def test_stats_have_exact_values(start_site, create_project, spider_name):
    failures = [(500, HTML, "Error")]
    site = start_site(
        {
            "/robots.txt": "User-agent: *\nDisallow: /private",
            "/": build_article("home", "/child", "/flaky", "/private", "/missing"),
            "/child": build_article("child", "/flaky"),
            "/flaky": lambda hit: failures.pop() if failures else build_article("flaky"),
        }
    )
    project = create_project(f"{site.url}/", EXTENSIONS, EXTENSIONS={"custom.StatsExtension": 0})
    project.run_crawl(spider=spider_name)
    (stats,) = read_jsonl(project)
    sitemap_count = sum(hit.path == "/sitemap.xml" for hit in site.log)
    expected = {
        "downloader/request_count": 6 + sitemap_count,
        "downloader/request_method_count/GET": 6 + sitemap_count,
        "downloader/response_count": 6 + sitemap_count,
        "downloader/response_status_count/200": 4,
        "downloader/response_status_count/404": 1 + sitemap_count,
        "downloader/response_status_count/500": 1,
        "dupefilter/filtered": 1,
        "robotstxt/request_count": 1,
        "robotstxt/response_count": 1,
        "robotstxt/response_status_count/200": 1,
        "robotstxt/forbidden": 1,
        "retry/count": 1,
        "retry/reason_count/500 Internal Server Error": 1,
        # Five URLs and one retry; robots.txt is not counted.
        "scheduler/enqueued": 6 + sitemap_count,
        "scheduler/dequeued": 6 + sitemap_count,
    }
    assert len(site.log) == 6 + sitemap_count
    assert {name: stats.get(name) for name in expected} == expected
    assert stats["downloader/request_bytes"] > 0
    assert stats["downloader/response_bytes"] > len(site.pages["/"])


def test_downloader_signals_are_sent_in_order(start_site, create_project, spider_name):
    body = build_article("home")
    site = start_site({"/": body}, ["127.0.0.2"])
    project = create_project(f"{site.url}/", EXTENSIONS, EXTENSIONS={"custom.SignalExtension": 0})
    project.run_crawl(spider=spider_name)
    all_events = read_jsonl(project)
    assert sum(event["signal"] == "left" for event in all_events) == len(site.log)
    assert [event for event in all_events if event.pop("url") == f"{site.url}/"] == [
        {"signal": "reached"},
        {"signal": "headers", "length": len(body), "content_type": HTML["Content-Type"]},
        {"signal": "bytes", "length": len(body)},
        {"signal": "downloaded", "length": len(body), "address": "127.0.0.2", "address_type": "IPv4Address"},
        {"signal": "left"},
    ]


def test_stop_download_truncates_the_response(start_site, create_project):
    body = "x" * 4_000_000
    site = start_site(lambda hit: body if hit.path.startswith("/stop") else None)
    project = create_project(f"{site.url}/", EXTENSIONS, EXTENSIONS={"custom.SignalExtension": 0})
    project.run_crawl("-o", "items.jsonl", spider="stop")
    items = {item.pop("url").removeprefix(site.url): item for item in read_jsonl(project, "items.jsonl")}
    assert items["/stop-headers"] == {"length": 0, "flags": ["download_stopped"]}
    assert 0 < items["/stop-bytes"]["length"] < len(body)
    assert "download_stopped" in items["/stop-bytes"]["flags"]
    assert items["/stop-fail"] == {"error": "StopDownload"}
    assert site.list_repeated_requests() == []


def test_second_crawl_is_served_from_the_http_cache(start_site, create_project, spider_name):
    site = start_site({"/": build_article("home", "/child"), "/child": build_article("child")})
    project = create_project(f"{site.url}/", HTTPCACHE_ENABLED=True)
    project.run_crawl(spider=spider_name)
    assert site.list_targets() == ["/", "/child"]
    site.log.clear()
    project.run_crawl("-o", "items.jsonl", spider=spider_name)
    assert site.list_targets() == []
    assert {item["url"] for item in read_jsonl(project, "items.jsonl")} == {
        f"{site.url}/",
        f"{site.url}/child",
    }


def test_export_includes_the_fields_of_a_user_pipeline(start_site, create_project):
    site = start_site({"/": build_article("home")})
    project = create_project(f"{site.url}/", EXTENSIONS, ITEM_PIPELINES={"custom.DepartmentPipeline": 500})
    project.run_crawl()
    record = get_stored_pages(project)["/"]
    assert (record.get("department"), record.get("title_length")) == ("Physics", len(record["title"]))
    output = project.run_campus("export", "pages", "--format", "csv").stdout
    (row,) = csv.DictReader(io.StringIO(output))
    assert (row.get("department"), row.get("title_length")) == ("Physics", str(len(record["title"])))


OVERRIDDEN_SETTINGS = {"ROBOTSTXT_OBEY": False, "AUTOTHROTTLE_ENABLED": True, "JOBDIR": "job"}


@pytest.mark.parametrize(
    ("spider_name", "source"),
    [("campus", "default"), ("campus", "command_line"), ("ordinary", "default"), ("ordinary", "settings.py")],
)
def test_overridden_settings_are_reported(start_site, create_project, spider_name, source):
    site = start_site(
        {"/robots.txt": "User-agent: *\nDisallow: /private", "/": build_article("home", "/private")}
    )
    project = create_project(f"{site.url}/", **(OVERRIDDEN_SETTINGS if source == "settings.py" else {}))
    arguments = [f"--set={name}={value}" for name, value in OVERRIDDEN_SETTINGS.items()]
    output = project.run_crawl(*(arguments if source == "command_line" else []), spider=spider_name)
    reported = {name for name in OVERRIDDEN_SETTINGS for line in get_warnings(output) if name in line}
    assert reported == (set() if source == "default" else set(OVERRIDDEN_SETTINGS)), output
    assert site.list_targets() == ["/"]
