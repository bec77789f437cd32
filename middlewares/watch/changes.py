"""Finds the stored pages that a source reports as changed, or onto which it has pushed new items."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from campuscrawl.reading.document import ExtractedLink
from campuscrawl.reading.sitemaps import SitemapEntry
from campuscrawl.urls import NormalizedUrl
from campuscrawl.watch.sources import get_url_group, is_pager_link, is_wiki_view

MAX_CHANGED_ROWS, MAX_PAGER_LINKS = 100, 3
#: A `lastmod` may be a date, in any time zone.
LASTMOD_PRECISION = 2 * 86400
#: If more entries than this, and more than half, change at once, `lastmod` is the time of the request.
MAX_SIMULTANEOUS_CHANGES = 5


def list_changed_rows(
    links: Sequence[ExtractedLink], rows: Sequence[tuple[str, str]], previous_hashes: Sequence[str]
) -> list[NormalizedUrl]:
    """Return the targets that are named in a row that is new. `rows` holds pairs of hash and text."""
    added = Counter(row_hash for row_hash, _ in rows) - Counter(previous_hashes)
    text = "\n".join(row for row_hash, row in rows if row_hash in added)
    urls = [link.url for link in links if link.text and link.text in text and not is_wiki_view(link.url)]
    return urls[:MAX_CHANGED_ROWS]


def list_overflow_pages(
    url: NormalizedUrl, links: Sequence[ExtractedLink], new_ids: Collection[str]
) -> list[NormalizedUrl]:
    """Return the next pages of a list if so many of its items are new that more may follow there."""
    if len(new_ids) < 2:
        return []
    sizes = Counter(get_url_group(link.url) for link in links)
    new_counts = Counter(get_url_group(link.url) for link in links if link.url.id in new_ids)
    if not any(count >= max(2, sizes[group] / 3) for group, count in new_counts.items()):
        return []
    return [link.url for link in links if is_pager_link(url, link.url, link.text)][:MAX_PAGER_LINKS]


def select_modified_entries(
    entries: Sequence[SitemapEntry], fetch_times: Mapping[str, float], previous: Mapping[str, float] | None
) -> tuple[list[SitemapEntry], dict[str, float]]:
    """Return the entries that changed after their time in `fetch_times`, and the next call's `previous`.

    A `lastmod` near that time is compared with the one in `previous`, since a date or a clock is not exact.
    """
    recent, modified = {}, []
    for entry in entries:
        url_id, lastmod = entry.url.id, entry.lastmod
        if lastmod and url_id in fetch_times and lastmod + LASTMOD_PRECISION > fetch_times[url_id]:
            recent[url_id] = lastmod
            if lastmod > fetch_times[url_id] if previous is None else lastmod != previous.get(url_id):
                modified.append(entry)
    return [] if len(modified) > max(MAX_SIMULTANEOUS_CHANGES, len(entries) / 2) else modified, recent
