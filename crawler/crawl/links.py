"""The links that a response has besides those in its markup, and the reasons not to follow one link."""

import re

from scrapy.http import Response

from campuscrawl.lists.url_filter import SkipReason, UrlFilter
from campuscrawl.reading.document import Document, ExtractedLink
from campuscrawl.urls import NormalizedUrl, resolve_url

_NEXT_LINK = re.compile(rb"""<([^<>]++)>[^<]*?;\s*rel="?next\b""", re.I)


def list_header_links(response: Response, url: NormalizedUrl) -> list[ExtractedLink]:
    """Return the `rel=next` targets in the `Link` headers of `response`, by which APIs paginate."""
    hrefs = (href for value in response.headers.getlist(b"Link") for href in _NEXT_LINK.findall(value))
    return [
        ExtractedLink(target) for href in hrefs if (target := resolve_url(url.href, href.decode("latin-1")))
    ]


def get_link_skip_reason(link: ExtractedLink, document: Document, url_filter: UrlFilter) -> SkipReason | None:
    """Return why `link` of `document` is not followed, although another link to its URL may be."""
    if link.is_action:
        return SkipReason("action", "its handler asks for confirmation, or its label names an action")
    is_nofollow = link.nofollow or ("nofollow" in document.directives and link.kind != "redirect")
    return SkipReason("nofollow") if is_nofollow and not url_filter.is_audited(link.url) else None
