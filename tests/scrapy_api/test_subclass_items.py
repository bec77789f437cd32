"""What a subclass of the campus spider, and a site's cookies, must not break."""

from tests.support.crawling import build_article, get_stored_pages
from tests.support.site import HTML, build_redirect

COPYING_SPIDER = """
from campuscrawl.spiders.campus import CampusSpider

class CopyingSpider(CampusSpider):
    name = "copying"
    start_urls = [{start_url!r}]

    async def parse(self, response):
        async for output in super().parse(response):
            yield {{**output, "faculty": "Physics"}} if isinstance(output, dict) else output
"""


def test_copied_items_keep_redirects_and_duplicates(start_site, make_workspace):
    pages = {"/": build_article("home", "/moved"), "/moved": build_redirect("/target")}
    site = start_site({**pages, "/target": build_article("same"), "/unlinked": build_article("same")})
    workspace = make_workspace(site.url, SPIDER_MODULES=["copying"])
    workspace.append_lines("copying.py", COPYING_SPIDER.format(start_url=f"{site.url}/unlinked"))
    workspace.run_crawl(spider="copying")
    stored = get_stored_pages(workspace)
    assert stored.keys() == {"/", "/moved", "/target", "/unlinked"}
    assert stored["/target"]["duplicate_of"] == f"{site.url}/unlinked"


def test_a_cookie_for_each_article_does_not_overflow_the_header(start_site, make_workspace):
    def serve_board(hit):
        if hit.path == "/":
            links = [f"/{number}" for number in range(120)]
            return 200, {**HTML, "Set-Cookie": "session=1; Path=/"}, build_article("home", *links)
        cookie = f"read_{hit.path[1:]}={'x' * 100}; Path=/"
        return (
            (200, {**HTML, "Set-Cookie": cookie}, build_article(hit.path)) if hit.path[1:].isdigit() else None
        )

    site = start_site(serve_board)
    make_workspace(site.url).run_crawl()
    headers = [hit.headers["Cookie"] for hit in site.log if hit.path[1:].isdigit()]
    assert len(headers) == 120
    assert all("session=1" in header and len(header) < 8000 for header in headers)
