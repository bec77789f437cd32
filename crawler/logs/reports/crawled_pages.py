"""Crawl data for the logged sites. A page is identified by host and path, as in a log."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np

from campuscrawl.graph.snapshots import load_link_table
from campuscrawl.logs.parsing.paths import truncate_text
from campuscrawl.logs.parsing.sites import get_host_aliases
from campuscrawl.store import StoreBackend
from campuscrawl.store.tables import PAGES
from campuscrawl.urls import parse_url
from campuscrawl.urls.normalize import strip_possible_session

_SAMPLE_SIZE = 200
#: A serialized URL whose host and path need no normalization.
_PLAIN_URL = re.compile(r"https?://(?:www\.)?([a-z0-9.-]*[a-z0-9])(?::[0-9]+)?(/[\w/.~-]{0,200})", re.ASCII)


def get_page_key(url: str) -> tuple[str, str] | None:
    if match := _PLAIN_URL.fullmatch(url):
        return match[1], match[2]
    parsed = parse_url(url)
    return parsed and (get_host_aliases(parsed.host)[0], truncate_text(strip_possible_session(parsed).path))


def find_origins(store: StoreBackend, hosts: Iterable[str]) -> dict[str, str]:
    """Return the most common origin of the crawled pages of each of `hosts`."""
    origins = {}
    for host in hosts:
        # With a condition on the status, SQLite would scan that index, which is not selective.
        sample = list(
            store.scan_records(PAGES, {"host": get_host_aliases(host)}, ["url", "status"], limit=_SAMPLE_SIZE)
        )
        pages = [page for page in sample if page["status"] == 200] or sample
        if counts := Counter("/".join(page["url"].split("/", 3)[:3]) for page in pages):
            origins[host] = counts.most_common(1)[0][0]
    return origins


def find_linked_pages(store: StoreBackend, hosts: Iterable[str]) -> set[tuple[str, str]]:
    """Return the keys of the pages on `hosts` that another crawled page links to."""
    base_hosts = {get_host_aliases(host)[0] for host in hosts}
    links = load_link_table(store)
    get_key = cache(get_page_key)
    mask = links.targets != links.sources
    sources, url_indices = links.sources[mask], links.url_indices[mask]
    sample_sources = np.full(len(links.urls), -1)
    sample_sources[url_indices] = sources
    linked, self_links = set(), {}
    for index, (url, source) in enumerate(zip(links.urls, sample_sources.tolist(), strict=True)):
        if source < 0 or not (page_key := get_key(url)) or page_key[0] not in base_hosts:
            continue
        # A page can link to itself under another scheme, port or host alias.
        if page_key != get_key(links.pages[source]["url"]):
            linked.add(page_key)
        else:
            self_links[index] = page_key
    mask = np.isin(url_indices, list(self_links))
    for index, source in zip(url_indices[mask].tolist(), sources[mask].tolist(), strict=True):
        if self_links[index] != get_key(links.pages[source]["url"]):
            linked.add(self_links[index])
    return linked
