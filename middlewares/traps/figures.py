"""Extracts the numbers by which a page without a new phrase, such as a roster, can have new content."""

import re
from collections.abc import Callable, Sequence

from campuscrawl.middlewares.traps.novelty import (
    CALENDAR_WORDS,
    CJK_COUNTER_PATTERN,
    COUNTER_WORDS,
    DATE_TIME,
    DIGIT_PATTERN,
    NEW_NUMBERS,
    WORD_PATTERN,
    get_url_words,
)
from campuscrawl.reading.document import ExtractedLink
from campuscrawl.urls import NormalizedUrl

MAX_FIGURES = 24
MIN_PROSE_LENGTH = 200

_EMPTY_RESULT = re.compile(
    "(?i)not found|not exist|no (?:more|such|results|items|entries)|不存在|未找到|暂无|没有|없습니다".encode()
)
#: Sorting a table gives each named row another ordinal.
_ORDINAL = re.compile(rb"^\s*\d{1,4}\.?\s(?=.*[a-z\x80-\xff])")
_FIGURE = re.compile(rb"(?<![\w.-])(?:\d{2,6}(?:-\d{2,8})?-\d{4,8}|[a-z]{0,3}\d++(?:\.\d+)?x?)(?!\w)")


def count_informative_numbers(numbers: list[bytes], text: bytes, links: Sequence[ExtractedLink]) -> int:
    """Return how many of `numbers` are content.

    A number from the URL of one of `links` may be an item's serial number, unless `text` reports no results.
    """
    if not numbers:
        return 0
    link_words, is_list = _get_link_words(links), not _EMPTY_RESULT.search(text)
    return sum((is_list and n.isdigit()) or not link_words.issuperset(n.split(b"-")) for n in numbers)


def _get_link_words(links: Sequence[ExtractedLink]) -> set[bytes]:
    return set(WORD_PATTERN.findall(" ".join(link.url.path for link in links).lower().encode()))


def extract_figures(
    url: NormalizedUrl, text: bytes, links: Sequence[ExtractedLink], mask: Callable[[str], str]
) -> dict[bytes, int]:
    """Return the figures in `text`, each with its weight towards `NEW_NUMBERS`.

    One number is enough if `mask` changes it. A row of small numbers, such as grades, is one figure, since
    each number alone is soon seen. So is the word order of prose with a small vocabulary.
    """
    url_words = get_url_words(url)
    link_words = url_words | {word for word in _get_link_words(links) if len(word) > 3}
    link_texts = {link.text.lower().encode(errors="replace") for link in links if len(link.text) > 3}
    figures: dict[bytes, int] = {}
    for line in text[:100_000].lower().split(b"\n"):
        if not DIGIT_PATTERN.search(line):
            if len(line) > MIN_PROSE_LENGTH and b"\t" not in line and sum(t in line for t in link_texts) < 4:
                words = [
                    word
                    for word in WORD_PATTERN.findall(line)
                    if word not in url_words and word not in CALENDAR_WORDS
                ]
                if len(set(words)) < 0.7 * len(words):
                    figures[b" ".join(words)] = NEW_NUMBERS
            continue
        if not COUNTER_WORDS.isdisjoint(WORD_PATTERN.findall(line)) or CJK_COUNTER_PATTERN.search(line):
            continue
        matches = _FIGURE.findall(DATE_TIME.sub(b" ", _ORDINAL.sub(b"", line)))
        row = [figure for figure in matches if figure not in link_words]
        for figure in row:
            if len(figure) > 5 and b"." not in figure:
                figures[figure] = NEW_NUMBERS if mask(figure.decode()) != figure.decode() else 2
        # Exclude calendar rows (a week number, then days up to 31) and facet counts in parentheses.
        if b"(" not in line and any(not f.isdigit() or len(f) > 2 or int(f) > 31 for f in row[1:]):
            prefixed_count = sum(not figure[:1].isdigit() for figure in row)
            figures[b" ".join(row)] = NEW_NUMBERS if prefixed_count > 5 else 1
    # The start and end of a page are mostly the site's template.
    start = max(0, len(figures) - MAX_FIGURES) // 2
    return dict(list(figures.items())[start : start + MAX_FIGURES])
