"""A stock CrawlSpider, run by `scrapy runspider` with or without scrapy-redis's scheduler."""

from urllib.parse import urlsplit

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class PeerSpider(CrawlSpider):
    """Follows every link from the space-separated `seeds`, and yields each page's title and text."""

    name = "peer"
    rules = (Rule(LinkExtractor(), callback="parse_page", follow=True),)

    def __init__(self, seeds: str, **arguments):
        self.start_urls = seeds.split()
        self.allowed_domains = [urlsplit(url).hostname for url in self.start_urls]
        super().__init__(**arguments)

    def parse_page(self, response):
        if hasattr(response, "xpath"):
            title = response.xpath("//title/text()").get()
            yield {
                "url": response.url,
                "title": title,
                "text": " ".join(response.xpath("//body//text()").getall()),
            }
