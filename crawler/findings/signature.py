"""Keyed hashes of a page's phrases, by which the page is recognised after an edit."""

import re
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, fields
from heapq import nsmallest
from typing import Self
from zlib import crc32

from campuscrawl.findings.page_markers import find_markers
from campuscrawl.findings.snapshot import ResponseSnapshot
from campuscrawl.store.protocol import Record

MASK = "**"
_MAX_TEXT_LENGTH = 100_000
_MAX_HASH_COUNTS = {"title": 20, "prose": 500, "records": 200, "markers": 100}
#: A phrase of this many UTF-8 bytes is a sentence rather than a label. Its hash has the prefix.
_MIN_SENTENCE_BYTES = 20
_SENTENCE_PREFIX = "s"
#: A JSON status code, or words between punctuation, digits, masks and cell boundaries.
_PHRASE = re.compile(r'(?:code|status|errno)" ?: ?"?-?\d{1,5}\b|[^\W\d_]+(?: [^\W\d_]+)*')
#: The tokens of a finding's `look`, in format version 1: Latin words and character bigrams.
_VERSION_1_TERM = re.compile(r"[a-z]{4,}|(?=([^\W\da-z_]{2}))")


@dataclass(frozen=True, slots=True)
class ContentSignature:
    """The phrase hashes and structural properties of one version of a page."""

    format: str
    length: int
    title: frozenset[str]
    #: From the lines that a fix leaves, and from the table rows and flagged lines that it may remove.
    prose: frozenset[str]
    records: frozenset[str] = frozenset()
    markers: frozenset[str] = frozenset()
    #: The offset in the text of the first masked value.
    value_offset: int | None = None
    image_count: int | None = None
    has_end_tag: bool | None = None
    asks_password: bool = False
    #: Whether this was a defaced page or an error page, which the repaired page need not resemble.
    is_substitute: bool = False
    is_version_1: bool = False

    @property
    def phrases(self) -> frozenset[str]:
        return self.title | self.prose | self.records

    def encode(self) -> Record:
        """Return the stored form. The smallest hashes of a long page are a uniform sample of it."""
        encoded = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, limit in _MAX_HASH_COUNTS.items():
            encoded[name] = " ".join(nsmallest(limit, encoded[name], key=lambda value: value[::-1]))
        return encoded

    @classmethod
    def decode(cls, encoded: Record) -> Self:
        values: Record = encoded | {name: frozenset(encoded[name].split()) for name in _MAX_HASH_COUNTS}
        return cls(**values)


class ContentSigner:
    """Computes signatures with the workspace's keyed hash function."""

    def __init__(self, hash_value: Callable[[str], str], has_words: Callable[[str], bool]) -> None:
        self._hash_value = hash_value
        self._has_words = has_words

    def hash_phrases(self, text: str, *, is_version_1: bool = False) -> frozenset[str]:
        text = text[:_MAX_TEXT_LENGTH].lower()
        if is_version_1:
            terms = {match[0] or match[1] for match in _VERSION_1_TERM.finditer(text)}
            return frozenset(str(crc32(term.encode())) for term in terms)
        return frozenset(map(self._hash_phrase, set(_PHRASE.findall(text)) - {"null"}))

    def find_new_markers(self, snapshot: ResponseSnapshot, signature: ContentSignature) -> set[str]:
        """Return the groups of the markers that `snapshot` has and the signed page did not."""
        markers = find_markers(f"{snapshot.title}\n{snapshot.text}")
        return {group for group, phrase in markers if self._hash_phrase(phrase) not in signature.markers}

    def sign_snapshot(self, snapshot: ResponseSnapshot) -> ContentSignature:
        text, detections = snapshot.text, snapshot.detections
        has_word_detection = any(detection.kind == "word" for detection in detections)
        prose: list[str] = []
        records: list[str] = []
        for line in text[:_MAX_TEXT_LENGTH].split("\n"):
            is_record = "\t" in line or MASK in line or (has_word_detection and self._has_words(line))
            (records if is_record else prose).append(line)
        return ContentSignature(
            snapshot.format,
            len(text),
            self.hash_phrases(snapshot.title),
            self.hash_phrases("\n".join(prose)),
            self.hash_phrases("\n".join(records)),
            self._hash_markers(phrase for _, phrase in find_markers(f"{snapshot.title}\n{text}")),
            text.index(MASK) if MASK in text else None,
            snapshot.image_count,
            snapshot.has_end_tag,
            snapshot.has_password_field,
            snapshot.status >= 400
            or any(f.kind == "defacement" or (f.kind, f.location) == ("word", "title") for f in detections),
        )

    def get_page_signature(self, page: Record, *, is_version_1: bool = False) -> ContentSignature:
        """Return the signature of a page record, which stores one only if it stores no text."""
        if page.get("signature") and not is_version_1:
            return ContentSignature.decode(page["signature"])
        title, text = (
            self.hash_phrases(page.get(name) or "", is_version_1=is_version_1) for name in ("title", "text")
        )
        return ContentSignature(page.get("format") or "", page.get("length") or 0, title, text)

    def get_finding_signature(self, finding: Record) -> ContentSignature:
        """Return the signature of the page as it was when the finding's values were last seen."""
        if "signature" in finding:
            return ContentSignature.decode(finding["signature"])
        signature = finding["look"]
        return ContentSignature(
            signature["format"] or "",
            signature["length"],
            self.hash_phrases(signature["title"], is_version_1=True),
            frozenset(map(str, signature.get("terms", ()))),
            markers=self._hash_markers(marker.partition(":")[2] for marker in signature["signs"]),
            asks_password=signature["asks_password"],
            is_substitute=signature["planted"],
            is_version_1=True,
        )

    def _hash_markers(self, phrases: Iterable[str]) -> frozenset[str]:
        return frozenset(map(self._hash_phrase, phrases))

    def _hash_phrase(self, phrase: str) -> str:
        is_sentence = len(phrase.encode(errors="replace")) >= _MIN_SENTENCE_BYTES
        return _SENTENCE_PREFIX * is_sentence + self._hash_value(phrase)[:6]


def get_share(hashes: Set[str], container: Set[str]) -> float:
    """Return the share of `hashes` that `container` holds; 0 if `hashes` is empty."""
    return len(hashes & container) / (len(hashes) or 1)


def is_retained(hashes: Set[str], container: Set[str]) -> bool:
    """Return whether `container` holds half of `hashes`, and half of the sentences among them."""
    return min(get_share(hashes, container), get_share(get_sentences(hashes) or hashes, container)) >= 0.5


def get_sentences(hashes: Set[str]) -> set[str]:
    return {value for value in hashes if value.startswith(_SENTENCE_PREFIX)}
