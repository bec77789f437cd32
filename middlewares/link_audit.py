"""Determines which stored pages may be requested conditionally.

A 304 carries no links, and an unchanged body is not parsed for them. Either is sufficient only if the crawl
reaches each of the page's links from that link's own record. A link has no such record after a backup was
restored, or once its URL is retired.
"""

from collections.abc import Callable, Collection, Iterable

from campuscrawl.reading.document import ExtractedLink
from campuscrawl.store import Record, StoreBackend
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.tasks.retirement import PAGE_FIELDS, is_retired
from campuscrawl.urls import parse_url

MAX_CACHED_LINKS = 150_000
_VALIDATOR_FIELDS = ("etag", "last_modified", "body_hash")

#: A stored link's URL, and whether it is nofollow.
_StoredLink = tuple[str, bool]


class LinkAudit:
    """Check that each link of a stored page is covered: the crawl reaches it without reading that page."""

    def __init__(
        self, store: StoreBackend, filter_unseen: Callable[[Iterable[ExtractedLink]], list[ExtractedLink]]
    ) -> None:
        """`get_unseen` removes the links that this worker has already queued or skipped."""
        self._store = store
        self._filter_unseen = filter_unseen
        self._covered_links: set[_StoredLink] = set()

    def drop_unsafe_validators(
        self, pages: Collection[Record], exhausted_traps: Collection[str], now: float, retire_days: float
    ) -> None:
        """Clear the validators and `body_hash` of each of `pages` that has an uncovered link. It blocks."""
        pages_with_validators = {page["id"]: page for page in pages if any(map(page.get, _VALIDATOR_FIELDS))}
        if not pages_with_validators:
            return
        if len(self._covered_links) > MAX_CACHED_LINKS:
            self._covered_links = set()
        links_by_page = {
            page_id: _get_links(record) - self._covered_links
            for page_id, record in self._store.get(
                PAGES, list(pages_with_validators), ["links", "canonical"]
            ).items()
        }
        links = {link for page_links in links_by_page.values() for link in page_links}
        uncovered = self._find_uncovered(links, exhausted_traps, now, retire_days) if links else set()
        self._covered_links |= links - uncovered
        for page_id, page in pages_with_validators.items():
            # An XML document may be a feed, whose entries are not among its stored links.
            has_stored_links = page_id in links_by_page and page["format"] != "xml"
            if not has_stored_links or not uncovered.isdisjoint(links_by_page[page_id]):
                page.update(dict.fromkeys(_VALIDATOR_FIELDS, ""))

    def _find_uncovered(
        self, links: set[_StoredLink], exhausted_traps: Collection[str], now: float, retire_days: float
    ) -> set[_StoredLink]:
        urls = {link: url for link in links if (url := parse_url(link[0])) and url.path != "/robots.txt"}
        ids = {link.url.id for link in self._filter_unseen(map(ExtractedLink, urls.values()))}
        pages = self._store.get(PAGES, list(ids), PAGE_FIELDS)
        skips = self._store.get(SKIPPED, list(ids - pages.keys()), ["reason", "has_page"])

        def is_covered(url_id: str, nofollow: bool) -> bool:
            if page := pages.get(url_id):
                return nofollow or not is_retired(page, exhausted_traps, now, retire_days)
            skip = skips.get(url_id)
            return bool(skip and not skip.get("has_page") and (nofollow or skip["reason"] != "nofollow"))

        return {link for link, url in urls.items() if url.id in ids and not is_covered(url.id, link[1])}


def _get_links(record: Record) -> set[_StoredLink]:
    links = {(href, bool(nofollow)) for href, _, nofollow in record.get("links") or ()}
    return links | {(record["canonical"], False)} if record.get("canonical") else links
