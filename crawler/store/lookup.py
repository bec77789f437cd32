"""Finds the record of a URL that may hold a session id."""

from campuscrawl.store.protocol import StoreBackend
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.urls import NormalizedUrl
from campuscrawl.urls.normalize import strip_possible_session


def resolve_stored_url(store: StoreBackend, url: NormalizedUrl) -> NormalizedUrl:
    """Return `url` with the id of its record: its own, or else the one without a possible session id."""
    stripped = strip_possible_session(url)
    if stripped is not url:
        for table in (PAGES, SKIPPED):
            if records := store.get(table, [url.id, stripped.id], ["id"]):
                return url if url.id in records else stripped
    return url
