"""The URLs that this worker has already queued or skipped. Most links are to these, and cost nothing more."""

from collections.abc import Iterable

from campuscrawl.reading.document import ExtractedLink

MAX_CACHED_URLS = 150_000


class SeenCache:
    """A bounded cache in front of the frontier's seen-set."""

    def __init__(self) -> None:
        self._final_ids: set[str] = set()
        self._provisional: set[tuple[str, str]] = set()

    def __contains__(self, url_id: str) -> bool:
        return url_id in self._final_ids

    def filter_unseen(self, links: Iterable[ExtractedLink]) -> list[ExtractedLink]:
        final_ids = self._final_ids
        return [link for link in links if link.url.id not in final_ids]

    def add_url(self, url_id: str, provisional_state: str = "") -> bool:
        """Record `url_id`, and return whether that is news. With a `provisional_state` it stays unseen."""
        if url_id in self._final_ids or (url_id, provisional_state) in self._provisional:
            return False
        if len(self._final_ids) + len(self._provisional) > MAX_CACHED_URLS:
            self.clear_cache()
        if provisional_state:
            self._provisional.add((url_id, provisional_state))
        else:
            self._final_ids.add(url_id)
        return True

    def clear_cache(self) -> None:
        self._final_ids.clear()
        self._provisional.clear()
