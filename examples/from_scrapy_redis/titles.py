"""`scrapy crawl titles`, then `redis-cli lpush titles:start_urls URL`; the items go to `titles:items`."""

from urllib.parse import urlsplit

from scrapy.linkextractors import LinkExtractor
from scrapy_redis.spiders import RedisSpider


class TitlesSpider(RedisSpider):
    """Yield the title of each page on the site of a pushed URL."""

    name = "titles"

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
        same_site = LinkExtractor(allow_domains=urlsplit(response.url).netloc)
        yield from response.follow_all(same_site.extract_links(response))
