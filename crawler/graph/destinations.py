"""Where a link leads after its redirects, as of the latest attempt to fetch each URL."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from campuscrawl.download.models import TRANSPORT_FALLBACK_REASONS
from campuscrawl.graph.links import LinkTable
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.skips import iter_current_skips
from campuscrawl.store.tables import SKIPPED
from campuscrawl.urls import parse_url

#: Prefixes of the skip reasons for which a browser would also get no page.
FAILURE_PREFIXES = (
    "connect", "dns", "timeout", "dropped", "bad_response", "server_error", "host_down", "tls_",
    *TRANSPORT_FALLBACK_REASONS,
)  # fmt: skip
#: In the `detail` of a skip, the status of a response that did not replace the stored page.
_RESPONSE_STATUS = re.compile(r"it answered (\d{3})")


class LinkDestination(NamedTuple):
    """The end of a redirect chain."""

    #: The URLs in order. A loop ends in a repeated URL.
    chain: list[str]
    status: int | None
    #: `redirect_loop`, a skip reason, or `not_fetched`. None if the last URL's response is stored.
    reason: str | None
    is_broken: bool


class DestinationResolver:
    """Follow the redirects among the pages of `links`."""

    def __init__(self, store: StoreBackend, links: LinkTable) -> None:
        self._links = links
        reasons = [
            reason
            for reason in store.count_records(SKIPPED, "reason")
            if reason.startswith(FAILURE_PREFIXES) or reason == "outage"
        ]
        #: The URLs whose latest fetch failed, by id. The store may still have their earlier page.
        self.failures = {
            skip["id"]: skip
            for skip in iter_current_skips(store, {"reason": reasons})
            if skip["reason"] != "outage" or (_get_status(skip) or 0) >= 400
        }
        # A masked URL has another id than its record.
        self._failures_by_url = {skip.get("url"): skip for skip in self.failures.values()}

    def list_suspect_urls(self) -> dict[int, str]:
        """Return the URLs that may be broken, by page index, or by URL index plus the number of pages."""
        links = self._links
        suspects = {
            index: page["url"]
            for index, page in enumerate(links.pages)
            if page["status"] >= 400 or page.get("redirect") or page["id"] in self.failures
        }
        hosts = {get_url_host(url) for url in self._failures_by_url if url}
        for index in np.flatnonzero(links.page_indices < 0).tolist() if hosts else ():
            if get_url_host(links.urls[index]) in hosts:
                suspects[len(links.pages) + index] = links.urls[index]
        return suspects

    def resolve_destination(self, url: str) -> LinkDestination:
        chain: list[str] = []
        while (index := self._links.find_page_index(url)) >= 0:
            page = self._links.pages[index]
            is_loop = page["url"] in chain
            chain.append(page["url"])
            if failure := self.failures.get(page["id"]):
                return LinkDestination(chain, _get_status(failure), failure["reason"], True)
            if is_loop:
                return LinkDestination(chain, page["status"], "redirect_loop", True)
            if not page.get("redirect"):
                return LinkDestination(chain, page["status"], None, page["status"] >= 400)
            url = page["redirect"]
        failure = self._failures_by_url.get(url) or self.failures.get(get_url_id(url))
        return LinkDestination(
            [*chain, url], None, failure["reason"] if failure else "not_fetched", bool(failure)
        )


def get_url_id(text: str) -> str:
    return url.id if (url := parse_url(text)) else ""


def get_url_host(text: str) -> str:
    """Return the host of the serialized URL `text`. Each origin is parsed only once."""
    return _parse_host("/".join(text.split("/", 3)[:3]))


@lru_cache(maxsize=10_000)
def _parse_host(origin: str) -> str:
    return url.host if (url := parse_url(origin)) else ""


def _get_status(skip: Record) -> int | None:
    return int(match[1]) if (match := _RESPONSE_STATUS.match(skip.get("detail") or "")) else None
