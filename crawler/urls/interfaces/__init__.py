"""Recognition of the interface pages of wikis and WordPress from their URLs.

Such software links each page to a dozen forms and views of it. Some change state on a GET request, and the
others repeat content that has a URL of its own.
"""

import re

from campuscrawl.urls.interfaces import mediawiki, other_wikis, wordpress
from campuscrawl.urls.interfaces.models import InterfacePage, ParsedTarget
from campuscrawl.urls.normalize import NormalizedUrl

__all__ = ["InterfacePage", "classify_interface_page"]

#: Every interface URL matches, and most other URLs are rejected by this one search.
_HINT = re.compile(r"[?:]|%3A|wp-|xmlrpc|\.action|/bin/|/_export/")
_CLASSIFIERS = (
    mediawiki.classify_target,
    wordpress.classify_target,
    other_wikis.classify_dokuwiki,
    other_wikis.classify_moinmoin,
    other_wikis.classify_confluence,
    other_wikis.classify_twiki,
)


def classify_interface_page(url: NormalizedUrl) -> InterfacePage | None:
    """Return the kind of interface page at `url`, or None if it may have content of its own."""
    if not _HINT.search(url.path):
        return None
    target = ParsedTarget.from_url(url)
    return next(filter(None, (classify(target) for classify in _CLASSIFIERS)), None)
