"""Requests that a middleware, a subclass or a proxy changes are sent as Scrapy documents."""

from base64 import b64encode

import pytest

from tests.scrapy_api.project import read_jsonl
from tests.support.crawling import build_article, get_stored_pages, get_target
from tests.support.site import HTML

PAGES = {
    "/robots.txt": "User-agent: *\nDisallow: /private",
    "/": build_article("home", "/old", "/private"),
    "/old": build_article("old"),
    "/new": build_article("new"),
    "/private": build_article("private"),
}

MIDDLEWARES = """
class HeaderMiddleware:
    dont_filter = True

    def process_request(self, request):
        if "X-Token" not in request.headers:
            headers = {**request.headers, "X-Token": "1"}
            return request.replace(headers=headers, dont_filter=self.dont_filter or request.dont_filter)

class FilteredHeaderMiddleware(HeaderMiddleware):
    dont_filter = False

class RewriteMiddleware:
    def process_request(self, request):
        if request.url.endswith("/old"):
            return request.replace(url=request.url.removesuffix("/old") + self.path)

class AllowedRewriteMiddleware(RewriteMiddleware):
    path = "/new"

class ForbiddenRewriteMiddleware(RewriteMiddleware):
    path = "/private/new"

class AuthenticationMiddleware:
    def process_response(self, request, response):
        if response.status == 401:
            return request.replace(headers={**request.headers, "X-Token": "1"}, dont_filter=True)
        return response
"""

CAMPUS_SUBCLASS = """
from campuscrawl.spiders.campus import CampusSpider

class SearchSpider(CampusSpider):
    name = "search"

    async def start(self):
        async for request in super().start():
            yield request
        for path in ("search", "missing"):
            yield scrapy.FormRequest(
                self.settings["START_URL"] + path, formdata={"q": "中"}, headers={"X-Token": "1"},
                callback=self.parse_results, errback=self.handle_error, cb_kwargs={"label": path},
            )

    def parse_results(self, response, label):
        record_event(callback=label, text=response.text)
        yield response.follow("/new")

    def handle_error(self, failure):
        record_event(errback=failure.request.cb_kwargs["label"], error=failure.type.__name__)

class OwnStartSpider(CampusSpider):
    name = "own_start"

    async def start(self):
        yield scrapy.Request(self.settings["START_URL"] + "new")
"""

PROXY_COMPONENTS = """
import socket

def resolve_host(host, *arguments, resolve=socket.getaddrinfo, **options):
    record_event(resolved=host)
    return resolve(host, *arguments, **options)

socket.getaddrinfo = resolve_host

class ProxyMiddleware:
    def process_request(self, request):
        request.meta["proxy"] = PROXY_URL

class ProxySpider(scrapy.Spider):
    name = "proxy"

    async def start(self):
        yield scrapy.Request(self.settings["START_URL"], meta={"proxy": PROXY_URL})

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a", meta={"proxy": PROXY_URL})
"""


def crawl_paths(project, spider):
    """Run `spider` and return the sorted paths of its items."""
    project.run_crawl("-O", "items.jsonl", spider=spider)
    return sorted(get_target(item["url"]) for item in read_jsonl(project, "items.jsonl"))


@pytest.mark.parametrize("middleware", ["HeaderMiddleware", "FilteredHeaderMiddleware"])
def test_replaced_request_has_the_new_header(start_site, create_project, spider_name, middleware):
    """Unlike in stock Scrapy, a replacement is no duplicate of the unsent request that it replaces."""
    site = start_site(PAGES)
    middlewares = {f"custom.{middleware}": 543}
    project = create_project(f"{site.url}/", MIDDLEWARES, DOWNLOADER_MIDDLEWARES=middlewares)
    assert crawl_paths(project, spider_name) == ["/", "/old"]
    assert site.log[0].path == "/robots.txt"
    assert {hit.headers["X-Token"] for hit in site.log} == {"1"}
    assert site.list_targets() == ["/", "/old"]


@pytest.mark.parametrize(
    ("middleware", "expected"),
    [("AllowedRewriteMiddleware", ["/", "/new"]), ("ForbiddenRewriteMiddleware", ["/"])],
)
def test_rewritten_url_is_checked_and_fetched(start_site, create_project, spider_name, middleware, expected):
    site = start_site(PAGES)
    middlewares = {f"custom.{middleware}": 543}
    project = create_project(f"{site.url}/", MIDDLEWARES, DOWNLOADER_MIDDLEWARES=middlewares)
    assert crawl_paths(project, spider_name) == expected
    assert site.list_targets() == expected


def test_request_from_process_response_is_fetched(start_site, create_project, spider_name):
    site = start_site(lambda hit: PAGES.get(hit.path) if "X-Token" in hit.headers else (401, HTML, "Log in"))
    middlewares = {"custom.AuthenticationMiddleware": 543}
    project = create_project(
        f"{site.url}/", MIDDLEWARES, DOWNLOADER_MIDDLEWARES=middlewares, DOWNLOAD_DELAY=0.2
    )
    assert crawl_paths(project, spider_name) == ["/", "/old"]
    assert site.list_targets() == ["/", "/", "/old", "/old"]
    assert site.get_min_interval() >= 0.18


def test_campus_subclass_sends_post_with_its_callbacks(start_site, create_project):
    site = start_site({**PAGES, "/search": "results"})
    project = create_project(f"{site.url}/", CAMPUS_SUBCLASS)
    project.run_crawl(spider="search")
    form_hits = [hit for hit in site.log if hit.path in ("/search", "/missing")]
    assert [(hit.method, hit.body, hit.headers["X-Token"]) for hit in form_hits] == [
        ("POST", b"q=%E4%B8%AD", "1")
    ] * 2
    assert sorted(read_jsonl(project), key=str) == [
        {"callback": "search", "text": "results"},
        {"errback": "missing", "error": "HttpError"},
    ]
    assert {"/", "/old", "/new"} <= set(get_stored_pages(project))


def test_campus_subclass_replaces_the_seeds_in_start(start_site, create_project):
    site = start_site(PAGES)
    project = create_project(f"{site.url}/", CAMPUS_SUBCLASS)
    project.run_crawl(spider="own_start")
    assert site.list_targets() == ["/new"]
    assert set(get_stored_pages(project)) == {"/new"}


@pytest.mark.parametrize(
    ("spider", "credentials"), [("proxy", ""), ("proxy", "user:secret"), ("campus", "user:secret")]
)
def test_proxy_covers_robots_txt_and_dns(start_site, create_project, spider, credentials):
    proxy = start_site(PAGES)
    proxy_url = proxy.url.replace("//", f"//{credentials}@") if credentials else proxy.url
    origin = "http://intranet.invalid:8080"
    project = create_project(
        f"{origin}/",
        f"PROXY_URL = {proxy_url!r}\n{PROXY_COMPONENTS}",
        DOWNLOADER_MIDDLEWARES={"custom.ProxyMiddleware": 350} if spider == "campus" else {},
    )
    assert crawl_paths(project, spider) == ["/", "/old"]
    targets = [hit.target for hit in proxy.log if hit.path != "/sitemap.xml"]
    assert targets == [f"{origin}{path}" for path in ("/robots.txt", "/", "/old")]
    expected = f"Basic {b64encode(credentials.encode()).decode()}" if credentials else None
    assert {hit.headers["Proxy-Authorization"] for hit in proxy.log} == {expected}
    assert {"resolved": "intranet.invalid"} not in read_jsonl(project)
