"""Report broken links, redirect chains, sitemap-only pages and external domains."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from campuscrawl.graph.destinations import DestinationResolver, get_url_host, get_url_id
from campuscrawl.graph.links import group_by_key
from campuscrawl.graph.model import IntegerArray
from campuscrawl.graph.ranks import SOURCE_FIELDS, links_to
from campuscrawl.graph.snapshots import load_link_table
from campuscrawl.store.filters import SiteFilter
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.records import iter_batches
from campuscrawl.store.tables import PAGES, SKIPPED


def find_broken_links(store: StoreBackend, site: str = "") -> list[Record]:
    """Return the URLs that fail directly or after redirects, with the `pages` of `site` that link to them."""
    site_links = _SiteLinks(store, site)
    links = site_links.links
    resolver = DestinationResolver(store, links)
    # Equivalent URLs of a stored page share its index. Other URLs are indexed after the pages.
    targets = np.where(links.targets >= 0, links.targets, links.url_indices + len(links.pages))
    problems = {}
    for target, url in resolver.list_suspect_urls().items():
        chain, status, reason, is_broken = resolver.resolve_destination(url)
        if is_broken:
            problems[target] = {"url": chain[0], "status": status, "reason": reason, "final": chain[-1]}
    # A redirect reached through a link is reported at the page that has the link.
    is_redirect = np.array(
        [page["status"] // 100 == 3 and page.get("source") in ("link", "redirect") for page in links.pages],
        bool,
    )
    mask = site_links.link_mask & ~is_redirect[links.sources] & np.isin(targets, list(problems))
    rows = [problems[target] | pages for target, pages in site_links.group_sources(targets, mask)]
    return _sort_by_count(rows, "url")


def find_redirect_chains(store: StoreBackend, site: str = "") -> list[Record]:
    """Return the redirect chains of `site`, longest first.

    A chain starts at its first URL, and at any other of its URLs that a page links to. `reason` tells
    why its last URL has no stored response.
    """
    site_links = _SiteLinks(store, site)
    links = site_links.links
    redirects = np.array(
        [links.find_page_index(page["redirect"]) if page.get("redirect") else -2 for page in links.pages],
        np.int64,
    )
    mask = (
        (links.targets >= 0) & (redirects[links.targets] != -2) & (redirects[links.sources] != links.targets)
    )
    linking_pages = dict(site_links.group_sources(links.targets, mask))
    redirected_to = set(redirects.tolist())
    resolver = DestinationResolver(store, links)
    rows = []
    for index in np.flatnonzero(site_links.page_mask & (redirects != -2)).tolist():
        page = links.pages[index]
        if index in linking_pages or index not in redirected_to or page.get("source") != "redirect":
            chain, status, reason, is_broken = resolver.resolve_destination(page["url"])
            fields = {
                "hops": len(chain) - 1,
                "loop": reason == "redirect_loop",
                "status": status,
                "reason": reason,
                "broken": is_broken,
                "chain": chain,
            }
            rows.append({"url": page["url"], **fields, **linking_pages.get(index, {"count": 0, "pages": []})})
    unfetched = [(row, get_url_id(row["chain"][-1])) for row in rows if row["reason"] == "not_fetched"]
    for batch in iter_batches(unfetched):
        skips = store.get(SKIPPED, [url_id for _, url_id in batch], ["reason"])
        for row, url_id in batch:
            row["reason"] = skips.get(url_id, row)["reason"]
    return sorted(rows, key=lambda row: (-row["hops"], row["url"]))


def find_sitemap_only_pages(store: StoreBackend, site: str = "") -> list[Record]:
    """Return the pages of `site` that were found in a sitemap and have no inbound links."""
    site_links = _SiteLinks(store, site)
    unlinked = site_links.page_mask.copy()
    unlinked[site_links.links.get_page_edges()[1]] = False
    pages = (site_links.links.pages[index] for index in np.flatnonzero(unlinked).tolist())
    ids = [page["id"] for page in pages if page.get("source") == "sitemap"]
    rows = [{name: page.get(name) for name in SOURCE_FIELDS} for page in _load_summaries(store, ids)]
    return sorted(rows, key=lambda row: str(row["url"]))


def find_external_domains(store: StoreBackend, site: str = "") -> list[Record]:
    """Return the hosts that were not crawled, with the `pages` of `site` that link to them."""
    site_links = _SiteLinks(store, site)
    links = site_links.links
    crawled = {page["host"] for page in links.pages}
    domains: dict[str, int] = {}
    domain_indices = np.full(len(links.urls), -1)
    for index in np.flatnonzero(links.page_indices < 0).tolist():
        if (host := get_url_host(links.urls[index])) and host not in crawled:
            domain_indices[index] = domains.setdefault(host, len(domains))
    names, targets = list(domains), domain_indices[links.url_indices]
    linking_pages = site_links.group_sources(targets, site_links.link_mask & (targets >= 0))
    return _sort_by_count([{"domain": names[index], **pages} for index, pages in linking_pages], "domain")


def find_linking_pages(store: StoreBackend, page_id: str) -> list[Record]:
    """Return every page that links to `page_id`: those that `links_to` ranks, then the others by URL."""
    links = load_link_table(store)
    target = links.indices_by_id.get(page_id)
    sources = set(links.sources[links.targets == target].tolist()) - {target}
    positions = {page["id"]: position for position, page in enumerate(links_to(store, page_id).pages)}
    pages = _load_summaries(store, [links.pages[index]["id"] for index in sources])
    return sorted(pages, key=lambda page: (positions.get(page["id"], len(positions)), page["url"]))


REPORTS: dict[str, Callable[[StoreBackend, str], list[Record]]] = {
    "broken": find_broken_links,
    "redirects": find_redirect_chains,
    "sitemap-only": find_sitemap_only_pages,
    "outside": find_external_domains,
}


class _SiteLinks:
    """All stored links, since a link can lead to any site, with masks of the pages and links of `site`."""

    def __init__(self, store: StoreBackend, site: str) -> None:
        scope = SiteFilter(site)
        self.links = load_link_table(store)
        self._urls = np.array([page["url"] for page in self.links.pages], object)
        hosts = scope.build_condition(store).get("host")
        hosts = {hosts} if isinstance(hosts, str) else hosts and set(hosts)
        self.page_mask = np.array(
            [
                (hosts is None or page["host"] in hosts) and (not scope.partial or page["url"] in scope)
                for page in self.links.pages
            ],
            bool,
        )
        self.link_mask = self.page_mask[self.links.sources]

    def group_sources(self, targets: IntegerArray, mask: NDArray[np.bool_]) -> Iterator[tuple[int, Record]]:
        """Yield each of the `targets` in `mask` with the count and URLs of the pages that link to it."""
        for target, sources in group_by_key(targets[mask], self.links.sources[mask]):
            yield target, {"count": len(sources), "pages": sorted(self._urls[sources])}


def _load_summaries(store: StoreBackend, ids: list[str]) -> Iterator[Record]:
    for batch in iter_batches(ids, 2000):
        yield from store.get(PAGES, batch, SOURCE_FIELDS).values()


def _sort_by_count(rows: list[Record], name: str) -> list[Record]:
    return sorted(rows, key=lambda row: (-row["count"], row[name]))
