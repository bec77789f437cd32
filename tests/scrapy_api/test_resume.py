"""The queue, the feeds and the cookies of an ordinary spider outlive its worker."""

import asyncio
import csv
import signal
from http.cookies import SimpleCookie
from urllib.parse import parse_qs

import pytest

from tests.scrapy_api.project import BlockedResponse, get_warnings, read_jsonl
from tests.support.crawling import build_article, get_target
from tests.support.servers import wait_until
from tests.support.site import HTML, build_redirect

PATHS = [f"/page/{index}" for index in range(20)]

STOCK_SPIDERS = """
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider

class RulesSpider(CrawlSpider):
    name = "rules"
    rules = [Rule(LinkExtractor(allow="/page/"), "parse_page", follow=True)]

    async def start(self):
        yield scrapy.Request(self.settings["START_URL"], dont_filter=True)

    def parse_page(self, response):
        yield {"url": response.url, "link_text": response.meta["link_text"]}

class IndexSpider(SitemapSpider):
    name = "sitemap"
    sitemap_rules = [("/page/", "parse_page")]

    def __init__(self, index_url, **arguments):
        super().__init__(sitemap_urls=[index_url], **arguments)

    def parse_page(self, response):
        yield {"url": response.url}
"""

UNSERIALIZABLE_SPIDER = """
class UnserializableSpider(OrdinarySpider):
    name = "unserializable"

    def parse(self, response):
        if self.field == "callback":
            yield response.follow("/local", lambda response: None)
        else:
            yield response.follow("/local", self.parse_page, **{self.field: {"handle": object()}})

    def parse_page(self, response, handle=None):
        yield {"url": response.url}
"""

LOGIN_SPIDER = """
class LoginSpider(scrapy.Spider):
    name = "login"
    allowed_domains = ["www.campus.invalid", "files.campus.invalid"]

    async def start(self):
        for user, meta in {"default": {}, "second": {"cookiejar": 2}}.items():
            yield scrapy.FormRequest(self.settings["START_URL"], formdata={"user": user}, meta=meta)

    def parse(self, response):
        meta = {key: response.meta[key] for key in ["cookiejar"] if key in response.meta}
        yield from response.follow_all(css="a", meta=meta)
"""


def create_pages():
    return {"/": build_article("home", *PATHS), **{path: build_article(path) for path in PATHS}}


def block_nth_page(pages, count):
    """Return a site function and the BlockedResponse that it uses for the `count`th request in PATHS."""
    blocked, requested_paths = BlockedResponse(build_article("blocked")), []

    def get_response(hit):
        if hit.path in PATHS:
            requested_paths.append(hit.path)
            if len(requested_paths) == count:
                return blocked
        return pages.get(hit.path)

    return get_response, blocked


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
@pytest.mark.parametrize("spider", ["rules", "sitemap"])
def test_stock_spider_resumes_with_every_page(start_site, create_project, spider, signal_name):
    pages = create_pages()
    get_response, blocked = block_nth_page(pages, 5)
    site = start_site(get_response)
    entries = "".join(f"<url><loc>{site.url}{path}</loc></url>" for path in PATHS)
    pages["/index.xml"] = (200, {"Content-Type": "application/xml"}, f"<urlset>{entries}</urlset>")
    project = create_project(f"{site.url}/", STOCK_SPIDERS, DOWNLOAD_DELAY=0.1)
    arguments = ("-o", "items.jsonl", "-a", f"index_url={site.url}/index.xml")
    worker = project.start_worker(*arguments, spider=spider)
    blocked.wait_for_request(worker)
    worker.send_signal(getattr(signal, signal_name))
    blocked.released.set()
    worker.wait(60)
    assert len(site.list_targets("/page/")) < len(PATHS)

    project.run_crawl(*arguments, spider=spider)
    assert set(site.list_targets("/page/")) == set(PATHS)
    assert len(site.list_targets("/page/")) <= len(PATHS) + 3
    items = read_jsonl(project, "items.jsonl")
    assert {get_target(item["url"]) for item in items} == set(PATHS)
    assert {item.get("link_text") for item in items} == {"more" if spider == "rules" else None}
    assert project.run_json("stats", "--spider", spider)["state"] == "finished"


@pytest.mark.parametrize(
    ("field", "expected_name"),
    [("meta", "meta['handle']"), ("cb_kwargs", "cb_kwargs['handle']"), ("callback", "callback")],
)
def test_unserializable_request_is_fetched_with_a_warning(start_site, create_project, field, expected_name):
    site = start_site({"/": build_article("home"), "/local": build_article("local")})
    project = create_project(f"{site.url}/", UNSERIALIZABLE_SPIDER)
    output = project.run_crawl("-a", f"field={field}", spider="unserializable")
    assert site.list_targets() == ["/", "/local"]
    assert any(expected_name in line for line in get_warnings(output)), output
    assert "incomplete" not in output


@pytest.mark.parametrize("field", ["meta", "callback"])
def test_lost_request_makes_the_crawl_incomplete(start_site, create_project, field):
    blocked = BlockedResponse(build_article("local"))
    site = start_site({"/": build_article("home"), "/local": blocked})
    # The delay lets the worker acknowledge "/", so that the next worker does not parse it again.
    project = create_project(f"{site.url}/", UNSERIALIZABLE_SPIDER, DOWNLOAD_DELAY=1)
    blocked.kill_worker(project.start_worker("-a", f"field={field}", spider="unserializable"))

    worker = project.start_worker("-a", f"field={field}", spider="unserializable")
    assert worker.wait(60) != 0, worker.log.read_text()
    assert "incomplete" in worker.log.read_text()
    assert "Traceback" not in worker.log.read_text()
    assert "finished" not in project.run_campus("stats", "--spider", "unserializable").stdout


def test_feeds_hold_every_acknowledged_item_after_sigkill(start_site, create_project, spider_name):
    get_response, blocked = block_nth_page(create_pages(), 15)
    site = start_site(get_response)
    project = create_project(f"{site.url}/", DOWNLOAD_DELAY=0.15, FEED_EXPORT_FIELDS=["url", "title"])
    blocked.kill_worker(project.start_worker("-o", "first.jsonl", "-o", "first.csv", spider=spider_name))
    project.run_crawl("-o", "second.jsonl", spider=spider_name)

    acknowledged = {"/", *PATHS} - {get_target(item["url"]) for item in read_jsonl(project, "second.jsonl")}
    assert acknowledged
    assert acknowledged <= {get_target(item["url"]) for item in read_jsonl(project, "first.jsonl")}
    with (project.root / "first.csv").open(newline="") as file:
        assert acknowledged <= {get_target(row["url"]) for row in csv.DictReader(file)}


def get_cookies(hit):
    return {name: morsel.value for name, morsel in SimpleCookie(hit.headers.get("Cookie", "")).items()}


@pytest.mark.parametrize("scenario", ["resumed", "second_worker"])
def test_login_cookies_outlive_the_worker(start_site, create_project, frontier_settings, scenario):
    blocked, page_hits = BlockedResponse(build_article("blocked")), []

    def get_response(hit):
        if hit.path == "/login":
            user = parse_qs(hit.body.decode())["user"][0]
            # Header names differ in case because a dict cannot repeat a key.
            cookies = {
                "Set-Cookie": f"host={user}",
                "set-cookie": f"shared={user}; Domain=campus.invalid; Path=/",
            }
            return build_redirect(f"/home?user={user}", **cookies)
        if hit.path == "/home":
            origins = [site.get_host_url(f"{label}.campus.invalid") for label in ("www", "files")]
            user = hit.get_parameter("user")
            return build_article(
                "home", *(f"{url}{path}?user={user}" for url in origins for path in PATHS[:4])
            )
        if hit.path in PATHS:
            page_hits.append(hit)
            return blocked if len(page_hits) == 4 else build_article(hit.target)
        return None

    site = start_site(get_response)
    login_url = f"{site.get_host_url('www.campus.invalid')}/login"
    project = create_project(login_url, LOGIN_SPIDER, DOWNLOAD_DELAY=0.25, **frontier_settings)
    project.set_settings(CAMPUS_IP_CONCURRENCY=1)
    first_worker = project.start_worker(spider="login")
    second_arguments = ("-s", 'DEFAULT_REQUEST_HEADERS={"X-Worker": "second"}')
    if scenario == "resumed":
        blocked.kill_worker(first_worker)
        project.run_crawl(*second_arguments, spider="login")
    else:
        blocked.wait_for_request(first_worker)
        second_worker = project.start_worker(*second_arguments, spider="login")
        wait_until(lambda: len(project.run_json("stats", "--spider", "login")["workers"]) == 2)
        first_worker.send_signal(signal.SIGINT)
        blocked.released.set()
        project.wait_for_worker(second_worker)

    assert len({(hit.host, hit.target) for hit in page_hits}) == 16
    assert any("X-Worker" in hit.headers for hit in page_hits)
    for hit in page_hits:
        names = ["host", "shared"] if hit.host.startswith("www.") else ["shared"]
        assert get_cookies(hit) == dict.fromkeys(names, hit.get_parameter("user")), hit


def test_cookies_honour_path_and_expiry(start_site, create_project, spider_name):
    set_cookies = {
        "/": "site=1; Path=/",
        "/a": "scoped=1; Path=/private",
        "/b": "expired=1; Expires=Thu, 01 Jan 2015 00:00:00 GMT",
        "/c": "deleted=1",
        "/d": "deleted=1; Max-Age=0",
        "/e": "brief=1; Max-Age=1",
    }
    links = dict(zip(set_cookies, [*list(set_cookies)[1:], "/wait"], strict=True))
    pages = {
        path: (200, {**HTML, "Set-Cookie": cookie}, build_article(path, links[path]))
        for path, cookie in set_cookies.items()
    }

    async def serve_after_expiry(hit):
        await asyncio.sleep(2.1)
        return build_article("wait", "/private/page", "/privateer")

    site = start_site({**pages, "/wait": serve_after_expiry})
    create_project(f"{site.url}/").run_crawl(spider=spider_name)
    cookie_names = {hit.path: set(get_cookies(hit)) for hit in site.log}
    assert cookie_names["/d"] == {"site", "deleted"}
    assert cookie_names["/private/page"] == {"site", "scoped"}
    assert cookie_names["/privateer"] == {"site"}
