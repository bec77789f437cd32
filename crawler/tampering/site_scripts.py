"""Selection and recognition of the script files that a site serves itself."""

from functools import lru_cache

from campuscrawl.lists.seeds import CrawlScope
from campuscrawl.reading.document import Document, ExtractedLink
from campuscrawl.urls import NormalizedUrl, parse_url

_EXTENSIONS = (".js", ".mjs")


def list_script_links(document: Document, scope: CrawlScope) -> list[ExtractedLink]:
    """Return a link to each script of `document` that is in `scope`."""
    links = (_build_link(resource.url) for resource in document.resources if resource.kind == "script")
    return [link for link in links if link.url in scope]


def is_script(url: NormalizedUrl, source: str, content_type: str) -> bool:
    """Return whether a response is JavaScript. `source` is that of its page record."""
    return source == "script" or "javascript" in content_type or url.path.endswith(_EXTENSIONS)


@lru_cache(maxsize=2000)
def _build_link(url: NormalizedUrl) -> ExtractedLink:
    """The query of a static file only defeats caches, and may differ on every page, so it is removed."""
    href, separator, _ = url.href.partition("?")
    static_url = parse_url(href) if separator and href.endswith(_EXTENSIONS) else None
    return ExtractedLink(static_url or url, kind="script")
