"""An ordinary spider: `scrapy crawl headings -a url=URL -o headings.jsonl`."""

from urllib.parse import urlsplit

import scrapy
from scrapy.http import TextResponse


class HeadingsSpider(scrapy.Spider):
    """Yield the first heading of each page on the host of `url`."""

    name = "headings"

    def __init__(self, url, **arguments):
        super().__init__(**arguments)
        self.start_urls = [url]
        self.allowed_domains = [urlsplit(url).hostname]

    def parse(self, response, linked_as=None):
        if isinstance(response, TextResponse):
            yield {"url": response.url, "linked_as": linked_as, "heading": response.css("h1::text").get()}
            for link in response.css("a[href]"):
                yield response.follow(link, cb_kwargs={"linked_as": link.css("::text").get()})
