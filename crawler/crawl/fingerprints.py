"""The cluster's index of page content. Each fingerprint is looked up by key, so the cost does not grow."""

import hashlib
import struct
from collections.abc import Sequence
from typing import NamedTuple, Self
from zlib import crc32

import orjson

from campuscrawl.crawl.policy import CrawlPolicy
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.reading.document import Document
from campuscrawl.urls import NormalizedUrl
from campuscrawl.urls.normalize import compute_digest

#: MinHash keeps a page's smallest word hashes. Two pages that share a band of them are compared.
SKETCH_SIZE = 24
BANDS = (slice(0, 3), slice(3, 6))
NEAR_SIMILARITY = 0.8
#: The bytes that are sketched. They come from the middle of a page, whose ends are mostly its template.
SKETCHED_BYTES = 1200


class PageFingerprint(NamedTuple):
    """A page in the index. The frontier stores it by position."""

    id: str
    url: str
    canonical_id: str
    length: int = 0
    sketch: str = ""

    def encode(self) -> str:
        return orjson.dumps(tuple(self)).decode()

    @classmethod
    def decode(cls, text: str) -> Self:
        return cls(*orjson.loads(text))

    def is_on_site(self, url: NormalizedUrl) -> bool:
        return self.url.partition("//")[2].startswith(url.authority + "/")

    def is_similar(self, other: "PageFingerprint") -> bool:
        if abs(self.length - other.length) > 20 + 0.05 * self.length:
            return False
        own_hashes, other_hashes = _split_sketch(self.sketch), _split_sketch(other.sketch)
        return len(own_hashes & other_hashes) >= NEAR_SIMILARITY * max(len(own_hashes), len(other_hashes))


class ContentLookup(NamedTuple):
    """What the index held for a page when the page was added."""

    digest: str
    #: The first page with the same digest, which may be this one.
    original: PageFingerprint
    similar_pages: Sequence[PageFingerprint] = ()
    #: For each phrase that was looked up, whether the page is the first on its site to have it.
    is_new_phrase: Sequence[bool] = ()


class ContentIndex:
    """Add pages and phrases to the index. One sync answers both duplicate and trap detection."""

    def __init__(self, frontier: FrontierClient, policy: CrawlPolicy) -> None:
        self._frontier, self._policy = frontier, policy

    def compute_content_digest(self, document: Document, text: bytes, body: bytes) -> str:
        """Return the digest of the title and `text` of `document`, or of its `body` if it has no text."""
        return self._hash_content(
            document.title.encode(errors="replace") + b"\n" + text if text.strip() else body
        )

    async def add_page(
        self,
        url: NormalizedUrl,
        masked_url: str,
        document: Document,
        text: bytes,
        digest: str,
        phrases: Sequence[bytes] = (),
    ) -> ContentLookup:
        canonical_id = document.canonical.id if document.canonical and document.canonical.id != url.id else ""
        sketch, band_keys = _compute_sketch(document.title, text)
        plain = PageFingerprint(url.id, masked_url, canonical_id)
        sketched = plain._replace(length=len(text), sketch=sketch)
        encoded = sketched.encode()
        pairs = [(digest, plain.encode()), *((key, encoded) for key in band_keys)]
        values = await self._frontier.set_if_absent([*pairs, *self._build_phrase_pairs(url, phrases)])
        others = (PageFingerprint.decode(value) for value in values[1 : len(pairs)] if value != encoded)
        return ContentLookup(
            digest,
            PageFingerprint.decode(values[0]),
            [other for other in others if other.id != url.id and sketched.is_similar(other)],
            [value == url.id[:8] for value in values[len(pairs) :]],
        )

    async def add_unchanged_page(self, page: PageFingerprint, digest: str) -> ContentLookup:
        (value,) = await self._frontier.set_if_absent([(digest, page.encode())])
        return ContentLookup(digest, PageFingerprint.decode(value))

    async def add_phrases(self, url: NormalizedUrl, phrases: Sequence[bytes]) -> list[bool]:
        """Return, for each of `phrases`, whether `url` is the first page on its site to have it."""
        values = await self._frontier.set_if_absent(self._build_phrase_pairs(url, phrases)) if phrases else ()
        return [value == url.id[:8] for value in values]

    def _build_phrase_pairs(self, url: NormalizedUrl, phrases: Sequence[bytes]) -> list[tuple[str, str]]:
        site = url.authority.encode()
        return [(self._hash_content(site + phrase)[:14], url.id[:8]) for phrase in phrases]

    def _hash_content(self, content: bytes) -> str:
        """The hash is keyed, since the digest of a short text could otherwise be searched for its value."""
        state = hashlib.sha256(self._policy.hash_key)
        state.update(content)
        return state.hexdigest()[:24]


def _compute_sketch(title: str, text: bytes) -> tuple[str, list[str]]:
    """Return the sketch of `text`, and the keys under which similar pages with `title` are indexed."""
    start = max(0, len(text) - SKETCHED_BYTES) // 2
    smallest = sorted(map(crc32, set(text[start : start + SKETCHED_BYTES].split())))[:SKETCH_SIZE]
    if len(smallest) < 8:
        return "", []
    seed = crc32(title.encode(errors="replace"))
    keys = [f"~{compute_digest(str((seed, *smallest[band])))[:16]}" for band in BANDS]
    return struct.pack(f"<{len(smallest)}H", *[value & 0xFFFF for value in smallest]).hex(), keys


def _split_sketch(sketch: str) -> set[str]:
    return {sketch[start : start + 4] for start in range(0, len(sketch), 4)}
