"""Classification of a finding's URL, which determines its remedy and the incident that it can join."""

import re
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote_to_bytes

from w3lib.encoding import html_to_unicode

UrlType = Literal["revision", "feed", "print", "file", "page"]
#: The types of URL that repeat some or all of another page's content.
DERIVED_TYPES = ("revision", "feed", "print")

_EXTENSION = (
    r"\.(?:pdf|docx?|xls[xmb]?|pptx?|od[tsp]|hwpx?|wps|et|rtf|csv|tsv|txt|zip|rar|7z|tar|t?gz|sql|bak|db|log"
    r"|env|jpe?g|png|gif|tiff?|bmp|webp)"
)
_ENCODED_FILE_NAME = re.compile(rf"(?:^|(?<=[/=]))[^/=&?%]*%[^/=&?]*?{_EXTENSION}(?=[?&;]|$)", re.I)
_PATTERNS: dict[UrlType, str] = {
    "revision": r"[?&;](?:oldid|diff|rev\d?|revision|pageVersion|originalVersion)=|[?&](?:action|do)="
    r"(?:history|diff|revisions|recall)\b|[/:=](?:revisions?|diff|permalink|permanentlink)(?:[/?.&]|$)"
    r"|/history(?:/\d|\?)|/diffpages",
    "feed": r"/(?:feeds?|rss\d?|atom)(?:[/?.]|$)|[?&]feed(?:format)?=|[=.](?:rss\d?|atom)(?:[?&]|$)"
    r"|/wp-json/|[?&]rest_route=",
    "print": r"[/?&=_.-]print(?:able|view|er)?(?:[/=?&._-]|$)",
    "file": rf"{_EXTENSION}(?:[?&;]|$)",
}
_COMPILED_PATTERNS = {url_type: re.compile(pattern, re.I) for url_type, pattern in _PATTERNS.items()}


@lru_cache(maxsize=50_000)
def classify_url(url: str) -> UrlType:
    """Return the type of `url`, judged by its path and query."""
    target = "/" + url.partition("://")[2].partition("/")[2]
    return next((name for name, pattern in _COMPILED_PATTERNS.items() if pattern.search(target)), "page")


def is_derived_url(url: str) -> bool:
    return classify_url(url) in DERIVED_TYPES


def get_file_name(url: str) -> str:
    """Return the decoded name of the file in the path or query of `url`, if it is percent-encoded."""
    if not (match := _ENCODED_FILE_NAME.search(url)):
        return ""
    name = html_to_unicode(None, unquote_to_bytes(match[0]), url=url)[1].rpartition("/")[2]
    return "".join(character if character.isprintable() else " " for character in name)
