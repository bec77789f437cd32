"""Extraction of the URLs that a JSON document lists."""

import re

from campuscrawl.reading.document import ExtractedLink
from campuscrawl.reading.html.links import LinkCollector
from campuscrawl.reading.html.scripts import unescape_script
from campuscrawl.urls import NormalizedUrl

MAX_JSON_LINKS = 50_000
# A whole string that is an absolute URL. Braces mark a URI template.
_URL_STRING = re.compile(rb'(?<!\\)"(https?:\\?/\\?/[^"{}<>\n]{1,2000}+)"')


def list_json_links(body: bytes, url: NormalizedUrl) -> list[ExtractedLink]:
    """Return a link for each string in the JSON `body`, fetched from `url`, that is an absolute URL."""
    links = LinkCollector(url, None, "utf-8")
    for href in list(dict.fromkeys(_URL_STRING.findall(body)))[:MAX_JSON_LINKS]:
        links.add_href(unescape_script(href.decode(errors="replace")))
    return list(links.by_id.values())
