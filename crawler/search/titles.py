"""The titles to display for pages. Most attachments have none of their own."""

from collections.abc import Collection, Container

from campuscrawl.store.file_names import get_file_name
from campuscrawl.store.protocol import Record, StoreBackend
from campuscrawl.store.tables import PAGES
from campuscrawl.urls import parse_url


def build_titles(
    store: StoreBackend, pages: Collection[Record], excluded_ids: Container[str] = ()
) -> dict[str, str]:
    """Return the title of each of `pages` by id. An untitled attachment gets its link's text and file name.

    No text is quoted from a referrer that is in `excluded_ids` or whose own text is not stored.
    """
    referrer_ids = {
        page["id"]: url.id
        for page in pages
        if not page.get("title")
        and page.get("format") != "html"
        and (url := parse_url(page.get("referrer") or ""))
        and url.id not in excluded_ids
    }
    referrers = store.get(PAGES, list(referrer_ids.values()), ["text", "links"]) if referrer_ids else {}
    titles = {}
    for page in pages:
        referrer = referrers.get(referrer_ids.get(page["id"], ""), {})
        links = referrer.get("links") or () if referrer.get("text") else ()
        link_text = next((text for target, text, _ in links if target == page["url"]), "")
        titles[page["id"]] = page.get("title") or _join_names(link_text, get_file_name(page))
    return titles


def _join_names(link_text: str, file_name: str) -> str:
    if link_text in file_name:
        return file_name
    return link_text if file_name in link_text else f"{link_text} ({file_name})"
