"""Extracts the phrases and numbers by which a page can have content that is new on its host.

A phrase is normalized by removing what a trap varies by itself: dates, words from the page's own URL, and
word order. Numbers are counted separately, and only several together are new content, so that a roster is new
but a visitor counter is not. Most pages have three new phrases at once; only the others need further checks.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote_to_bytes
from zlib import crc32

from campuscrawl.reading.document import ExtractedLink
from campuscrawl.urls import NormalizedUrl

#: How many of a page's unseen phrases and numbers are looked up, and how many of the numbers must be new.
PHRASE_SAMPLE = 3
NUMBER_SAMPLE = 8
NEW_NUMBERS = 4
MAX_EXAMINED_PHRASES = 400
MAX_CACHED_HASHES = 250_000
#: A pager shows the page numbers within this distance of the one in the URL.
PAGER_RANGE = 20

_PHRASE_ENDS = bytes.maketrans(b"\t\r,;|!?()[]", b"\n" * 11)
#: Dates, times, years and Unix timestamps. The lookahead rejects most bytes before any alternative is tried.
DATE_TIME = re.compile(
    rb"(?=[\d\xe3-\xed])(?:(?<!\d)(?:\d\d?:\d\d(?::[\d.]+)?"
    rb"|(?<!\d-)(?:\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    rb"|(?:19|20)\d\d(?:(?:0[1-9]|1[0-2])(?:[0-3]\d(?:\d{6})?)?)?|1[5-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?)"
    rb"|\d{4}[-/.]\d\d?[-/.]\d\d?)(?!\d)[tz]?"
    + "|(?:星期|周)(?:一|二|三|四|五|六|日|天)|(?:월|화|수|목|금|토|일)요일".encode()
    + "|(?:〇|零|一|二|三|四|五|六|七|八|九|十)+(?:年|月|日))".encode()
)
_DECIMAL = re.compile(rb"\d+\.\d+")
_UUID = re.compile(rb"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
# Digits split a run of CJK text, which has no spaces to do so, but not a Latin word or a hexadecimal token.
WORD_PATTERN = re.compile(rb"[a-z0-9_]+|[\x80-\xff]+")
DIGIT_PATTERN = re.compile(rb"\d")
_CALENDAR_NAMES = """january february march april may june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday"""
CALENDAR_WORDS = frozenset(name[:length].encode() for name in _CALENDAR_NAMES.split() for length in (3, 9))
#: Words that mark a number as a counter or token that the server generates.
COUNTER_WORDS = frozenset(
    b"""bytes counter csrf generated hits nonce online queries ref rendered request served session timestamp
    token total trace views visitor visitors visits""".split()
)
CJK_COUNTER_PATTERN = re.compile("访问|访客|浏览|点击|在线|방문|조회|접속".encode())
_LABELLED_TOKEN = re.compile(rb"\b(?:csrf|nonce|request|session|trace)(?: id| is| token)*\W{1,3}[\w-]{6,}")


class PhraseSample(NamedTuple):
    """The phrases and numbers of a page that this worker had not yet seen."""

    phrases: list[bytes]
    numbers: list[bytes]
    #: The original text of each of `phrases`.
    lines: list[bytes]


def split_phrases(url: NormalizedUrl, text: bytes) -> list[bytes]:
    """Split `text` into lines, and also at punctuation if `url` has a query, which may reorder a line."""
    return (text.translate(_PHRASE_ENDS) if "?" in url.path else text).split(b"\n")


class PhraseCache:
    """The hashes of the phrases that this worker has seen, which limit a page to a few frontier lookups."""

    def __init__(self) -> None:
        self._by_site: dict[str, set[int]] = {}
        self._size = 0

    def sample_phrases(self, url: NormalizedUrl, phrases: list[bytes]) -> PhraseSample:
        """Return a sample of the `phrases` that are unseen on the site of `url`, and cache all of them."""
        if self._size > MAX_CACHED_HASHES:
            self._by_site, self._size = {}, 0
        known_hashes = self._by_site.setdefault(url.authority, set())
        size_before = len(known_hashes)
        sample = PhraseSample([], [], [])
        unseen_phrases = (phrase for phrase in phrases if hash(phrase) not in known_hashes)
        for count, (line, words, numbers) in enumerate(_tokenize_phrases(url, unseen_phrases)):
            for sampled, units in ((sample.phrases, [words] if words else []), (sample.numbers, numbers)):
                for unit in units:
                    if (unit_hash := hash(unit) + 1) not in known_hashes:
                        known_hashes.add(unit_hash)
                        sampled.append(unit)
            if len(sample.lines) < len(sample.phrases):
                sample.lines.append(line)
            if len(sample.phrases) >= PHRASE_SAMPLE or count >= MAX_EXAMINED_PHRASES:
                break
        known_hashes.update(map(hash, phrases[:20_000]))
        self._size += len(known_hashes) - size_before
        needs_numbers = len(sample.numbers) >= NEW_NUMBERS and len(sample.phrases) < PHRASE_SAMPLE
        sample = sample._replace(numbers=sample.numbers[:NUMBER_SAMPLE] if needs_numbers else [])
        if 0 < len(sample.phrases) < PHRASE_SAMPLE:
            return self._drop_token_variants(url, sample, title=phrases[0])
        return sample

    def _drop_token_variants(self, url: NormalizedUrl, sample: PhraseSample, title: bytes) -> PhraseSample:
        """Remove each phrase that differs from a known one by a single token, such as a captcha or a nonce.

        `title` is exempt, since one word may be all that distinguishes two real pages.
        """
        known_hashes = self._by_site.setdefault(url.authority, set())
        size_before = len(known_hashes)
        phrases, lines = [], []
        for phrase, line in zip(sample.phrases, sample.lines, strict=True):
            template_hashes = {hash(template) + 3 for template in _get_phrase_templates(phrase)}
            if line == title or known_hashes.isdisjoint(template_hashes):
                phrases.append(phrase)
                lines.append(line)
            known_hashes.update(template_hashes)
        self._size += len(known_hashes) - size_before
        return PhraseSample(phrases, sample.numbers, lines)

    def has_only_regrouped_links(
        self, url: NormalizedUrl, sample: PhraseSample, links: Sequence[ExtractedLink]
    ) -> bool:
        """Return whether the phrases of `sample` only recombine known `links`, as facet lists do."""
        known_hashes = self._by_site.setdefault(url.authority, set())
        size_before = len(known_hashes)
        hrefs_by_text = {link.text.encode(errors="replace"): link.url.href for link in links}
        # A link's text is uninformative if it was seen before, or is part of the link's URL.
        uninformative_texts = [
            text
            for text, href in hrefs_by_text.items()
            if hash(text) + 2 in known_hashes or text in href.encode()
        ]
        known_hashes.update(hash(text) + 2 for text in hrefs_by_text)
        parts = {part.strip() for text in uninformative_texts for part in split_phrases(url, text)}
        longest_first = sorted((part for part in parts if len(part) > 1), key=len, reverse=True)
        is_regrouped = True
        for phrase, line in zip(sample.phrases, sample.lines, strict=True):
            for part in longest_first:
                line = line.replace(part, b" ", 1)
            _, remaining_words, _ = next(_tokenize_phrases(url, iter([line])))
            is_regrouped &= remaining_words != phrase and (
                not remaining_words or hash(remaining_words) + 1 in known_hashes
            )
            known_hashes.add(hash(remaining_words) + 1)
        self._size += len(known_hashes) - size_before
        return is_regrouped


def get_url_words(url: NormalizedUrl) -> set[bytes]:
    return set(WORD_PATTERN.findall(unquote_to_bytes(url.href).lower()))


def _get_phrase_templates(phrase: bytes) -> Iterator[bytes]:
    """Yield `phrase` without each of its ASCII words in turn. Its single letters count as one word."""
    words = [word for word in phrase.split() if len(word) > 1]
    yield b" ".join(words)
    for index, word in enumerate(words):
        if word.isascii():
            yield b" ".join(words[:index] + words[index + 1 :])


def compute_shape(url: NormalizedUrl, phrases: list[bytes]) -> str:
    """Return a digest of `phrases` that is equal for pages that differ only in what a trap varies."""
    outer_phrases = phrases[:MAX_EXAMINED_PHRASES] + phrases[MAX_EXAMINED_PHRASES:][-MAX_EXAMINED_PHRASES:]
    distinct_phrases = {words for _, words, _ in _tokenize_phrases(url, iter(outer_phrases))}
    return f"{crc32(b'|'.join(sorted(distinct_phrases))):x}"


def _tokenize_phrases(
    url: NormalizedUrl, phrases: Iterator[bytes]
) -> Iterator[tuple[bytes, bytes, list[bytes]]]:
    """Yield each of `phrases` with its normalized words and its numbers."""
    url_words = get_url_words(url)
    url_numbers = [int(word) for word in url_words if word.isdigit() and len(word) < 16]
    non_ascii_url_words = [word for word in url_words if word[0] > 127]
    for phrase in phrases:
        text = phrase[:500].lower()
        for url_word in non_ascii_url_words:
            text = text.replace(url_word, b" ")
        has_digit = DIGIT_PATTERN.search(text)
        if has_digit and text.count(b"-") > 3:
            text = _UUID.sub(b" ", text)
        if has_digit or not text.isascii():
            text = DATE_TIME.sub(b" ", text)
        if has_digit and b"." in text:
            text = _DECIMAL.sub(b" ", text)
        words, numbers, tokens = set(), [], WORD_PATTERN.findall(text)
        if has_counter_word := not COUNTER_WORDS.isdisjoint(tokens):
            tokens = WORD_PATTERN.findall(_LABELLED_TOKEN.sub(b" ", text))
        for word in tokens:
            if word in url_words or word in CALENDAR_WORDS:
                continue
            if not has_digit or not DIGIT_PATTERN.search(word):
                words.add(word)
            elif not (
                word.isdigit()
                and any(int(word) > 31 and abs(int(word) - n) <= PAGER_RANGE for n in url_numbers)
            ):
                numbers.append(word)
        if 0 < len(numbers) < 7 and (has_counter_word or CJK_COUNTER_PATTERN.search(text)):
            numbers = []
        elif 2 < len(numbers) < 7:
            # Every small number is soon seen, but their combination in a row can still be new.
            numbers.append(b"-".join(numbers))
        yield phrase, b" ".join(sorted(words)), numbers
