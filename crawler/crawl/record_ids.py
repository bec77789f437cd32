"""Chooses the record of a URL whose parameter, such as `sid=`, may be a session id or may name the page.

The URLs that differ only in such a parameter are variants of one stripped URL. The first variant in a crawl
is stored under the stripped URL's id, so that a page keeps its record and findings from session to session.
Another variant is dropped if it has the same content, and is otherwise stored under its own id.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from campuscrawl.frontier.tasks import PageTask, get_record_url
from campuscrawl.store import Record, StoreBackend
from campuscrawl.store.tables import PAGES
from campuscrawl.tampering import is_home
from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.normalize import strip_possible_session


def find_distinct_variants(urls: Iterable[NormalizedUrl]) -> set[str]:
    """Return the ids of variants that one page links to side by side, since a page has only one session."""
    variant_ids = defaultdict(set)
    for url in urls:
        if (stripped := strip_possible_session(url)) is not url:
            variant_ids[stripped.id].add(url.id)
    return {url_id for ids in variant_ids.values() if len(ids) > 1 for url_id in ids}


def resolve_record_urls(store: StoreBackend, urls: Sequence[NormalizedUrl]) -> list[NormalizedUrl]:
    """Replace each of `urls` with its stripped URL if that URL's record was fetched from this variant."""
    stripped_urls = list(map(strip_possible_session, urls))
    ids = [stripped.id for url, stripped in zip(urls, stripped_urls, strict=True) if stripped is not url]
    records = store.get(PAGES, ids, ["url", "address"]) if ids else {}
    variant_ids = {record_id: _get_url_id(get_record_url(record)) for record_id, record in records.items()}
    return [
        stripped if variant_ids.get(stripped.id) == url.id else url
        for url, stripped in zip(urls, stripped_urls, strict=True)
    ]


def load_previous_records(
    store: StoreBackend, urls: Sequence[NormalizedUrl], watched_ids: Collection[str] = ()
) -> dict[str, Record]:
    """Return the stored pages by id, with the text and links of home pages and of `watched_ids`."""
    records = store.get(PAGES, [url.id for url in urls])
    ids = [url.id for url in urls if url.id in records and (is_home(url) or url.id in watched_ids)]
    for page_id, large_fields in (store.get(PAGES, ids, PAGES.large_fields) if ids else {}).items():
        records[page_id].update(large_fields)
    return records


def may_share_record(stripped: NormalizedUrl, task: PageTask, page: Record, record: Record | None) -> bool:
    """Return whether `page` may be stored under the id of `stripped`, which now holds `record`, if any."""
    if stripped.id in (_get_url_id(task.referrer), record and _get_url_id(get_record_url(record))):
        # The stripped URL is itself a page of the site.
        return False
    if task.is_sessionless or (record and record["fingerprint"] == page["fingerprint"]):
        return True
    if task.is_distinct_variant:
        return False
    if record is None or record["status"] >= 300:
        return True
    return bool(page["status"] < 300 and record["title"] == page["title"])


def _get_url_id(href: str) -> str | None:
    url = parse_url(href)
    return url.id if url else None
