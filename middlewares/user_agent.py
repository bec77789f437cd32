"""Identifies the crawler, and names whom a site's owner can contact."""

from functools import lru_cache
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from campuscrawl.engine.services import ClusterSettings, get_engine_services


class UserAgentMiddleware:
    """Set `User-Agent` and `From` from the cluster's `USER_AGENT` and `CAMPUS_CONTACT`."""

    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(get_engine_services(crawler).settings)

    def process_request(self, request: Request) -> None:
        config = self._settings.config
        for name, value in _build_headers(config["USER_AGENT"], config["CAMPUS_CONTACT"]).items():
            request.headers.setdefault(name, value)


@lru_cache(maxsize=1)
def _build_headers(user_agent: str, contact: str) -> dict[bytes, bytes]:
    if not contact:
        return {b"User-Agent": user_agent.encode()}
    user_agent = user_agent if contact in user_agent else f"{user_agent} (+{contact})"
    return {b"User-Agent": user_agent.encode(), b"From": contact.encode()}
