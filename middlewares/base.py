"""The base class of the middlewares."""

from abc import ABC, abstractmethod
from typing import Self

from scrapy.crawler import Crawler


class CrawlerComponent(ABC):
    """A component whose constructor takes the crawler."""

    @abstractmethod
    def __init__(self, crawler: Crawler) -> None: ...

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)
