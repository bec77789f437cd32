"""Hash samples of a page, for measuring how much of it a later version retains.

Digits are dropped and hashes are truncated, so a signature contains no value and ignores dates and counters.
"""

import re
from collections.abc import Iterable
from heapq import nsmallest
from typing import NamedTuple
from zlib import crc32

from campuscrawl.findings.page_markers import find_markers
from campuscrawl.reading.document import Document
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.store.protocol import Record
from campuscrawl.urls import NormalizedUrl

_HOME = compile_lazily(r"/(?:(?:index|default|main|home)(?:\.\w{2,5})?)?", re.I)
# Latin words, and character bigrams in scripts without spaces.
_TERM = compile_lazily(r"[a-z]{4,}|(?=([^\W\da-z_]{2}))")
_DIGITS = compile_lazily(r"\d+")
_SAMPLE_SIZE = 64
_MAX_TEXT_LENGTH = 100_000


class PageSignature(NamedTuple):
    """The hashes of a page's title terms, text terms and links."""

    title: list[int]
    terms: list[int]
    links: list[int]

    @classmethod
    def from_content(cls, title: str, text: str, links: Iterable[str]) -> "PageSignature":
        return cls(
            _hash_items(_extract_terms(title)),
            _hash_items(_extract_terms(text)),
            _hash_items(_DIGITS.sub("", url) for url in links),
        )

    @classmethod
    def from_document(cls, document: Document) -> "PageSignature":
        return cls.from_content(document.title, document.text, (link.url.href for link in document.links))

    @classmethod
    def from_record(cls, page: Record) -> "PageSignature":
        links = (link[0] for link in page.get("links") or ())
        return cls.from_content(page.get("title") or "", page.get("text") or "", links)

    def get_sample(self) -> list[list[int]]:
        """Return the smallest hashes of each field, which are a uniform sample."""
        return [nsmallest(_SAMPLE_SIZE, hashes) for hashes in self]

    def compute_retained_ratios(self, later: "PageSignature") -> tuple[float, ...]:
        """Return the ratios of title, terms and links that `later` retains; 0 for an empty field."""
        return tuple(len(set(old) & set(new)) / (len(old) or 1) for old, new in zip(self, later, strict=True))


def is_home(url: NormalizedUrl) -> bool:
    return _HOME.fullmatch(url.path) is not None


def is_placeholder_page(document: Document) -> bool:
    """Return whether `document` is a firewall page, a maintenance notice or a login form."""
    text = f"{document.title}\n{document.text}"
    if len(text) > 1500:
        return False
    return document.has_password_field or any(group != "removal" for group, _ in find_markers(text))


def _extract_terms(text: str) -> Iterable[str]:
    return {match[0] or match[1] for match in _TERM.finditer(text[:_MAX_TEXT_LENGTH].lower())}


def _hash_items(items: Iterable[str]) -> list[int]:
    return list({crc32(item.encode(errors="replace")) >> 10 for item in items})
