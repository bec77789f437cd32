"""Extraction of highlighted snippets from a page's masked text."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from campuscrawl.store.tokenization import CJK, HANGUL, fold_text, is_short_hangul_word, load_simplified_forms

LENGTH = 200
_LEADING_CONTEXT = 50
_MAX_CANDIDATES = 30

_TOKEN = re.compile(rf"[{CJK}]+|[^\W_{CJK}]+")
_LETTER = re.compile(rf"[^\W_{CJK}]")
_HANGUL_PAIR = re.compile(f"{HANGUL}{{2}}")
_LEADING_NUMBER = re.compile(rf"[0-9]+[\W_]*[{CJK}]")
_TRAILING_NUMBER = re.compile(rf"[{CJK}][\W_]*[0-9]+$")
_UNACCENTED = {
    n: unicodedata.normalize("NFD", chr(n))[0] for n in (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))
}


class TextSnippet(NamedTuple):
    """An excerpt of a page and the spans that match the query."""

    text: str
    #: The start and end of each match in the text.
    highlights: list[tuple[int, int]]

    def to_html(self) -> str:
        pieces: list[str] = []
        position = 0
        for start, end in self.highlights:
            pieces += (
                html.escape(self.text[position:start]),
                f"<mark>{html.escape(self.text[start:end])}</mark>",
            )
            position = end
        return "".join(pieces) + html.escape(self.text[position:])


class SnippetHighlighter:
    """Build snippets that highlight `phrases`."""

    def __init__(self, phrases: Sequence[str]) -> None:
        patterns = map(_build_phrase_pattern, sorted(phrases, key=len, reverse=True))
        self._pattern = re.compile("|".join(filter(None, patterns)) or "(?!)", re.IGNORECASE)
        self._phrase_count = len(phrases)

    def build_snippet(self, text: str, description: str = "") -> TextSnippet:
        """Return the excerpt of `text`, or else of `description`, with the most distinct phrases."""
        for source in text, description:
            # Folding a long text is slow, and seldom needed.
            if not (offsets := self._find_spans(source, _MAX_CANDIDATES)) and not source.isascii():
                source = fold_text(source)
                offsets = self._find_spans(_normalize_text(source), _MAX_CANDIDATES)
            if offsets:
                return self._extract_snippet(
                    source,
                    max(offsets, key=lambda offset: self._count_distinct_phrases(source, offset[0]))[0],
                )
        return self._extract_snippet(description or text, 0)

    def _find_spans(self, text: str, limit: int | None = None) -> list[tuple[int, int]]:
        return [
            match.span() for match in islice(filter(_is_whole_match, self._pattern.finditer(text)), limit)
        ]

    def _count_distinct_phrases(self, text: str, start: int) -> int:
        if self._phrase_count == 1:
            return 1
        window = text[start : start + LENGTH - _LEADING_CONTEXT]
        return len({window[a:b].lower() for a, b in self._find_spans(window)})

    def _extract_snippet(self, source: str, offset: int) -> TextSnippet:
        start = max(0, offset - _LEADING_CONTEXT)
        end = min(len(source), start + LENGTH)
        start = next((n for n in range(start, offset) if _is_word_boundary(source, n)), offset)
        end = next((n for n in range(end, offset, -1) if _is_word_boundary(source, n)), end)
        words = " ".join(fold_text(source[start:end]).split())
        text = f"{'…' if start else ''}{words}{'…' if end < len(source) else ''}"
        return TextSnippet(text, self._find_spans(text.translate(_UNACCENTED)))


def _build_phrase_pattern(phrase: str) -> str:
    """Return a regular expression for every spelling of `phrase` that the index matches."""
    phrase = _normalize_text(phrase)
    syllable_gap = "" if is_short_hangul_word(phrase) else r"\s*"
    spellings = _load_han_spellings()

    def build_token_pattern(token: str) -> str:
        return "".join(
            (f"[{spellings[character]}]" if character in spellings else re.escape(character))
            + (syllable_gap if _HANGUL_PAIR.match(token, index) else "")
            for index, character in enumerate(token)
        )

    return r"[\W_]*".join(map(build_token_pattern, _TOKEN.findall(phrase)))


@cache
def _load_han_spellings() -> dict[str, str]:
    """Return, for each Han character with variants, all the characters that share its simplified form."""
    variants: dict[str, str] = defaultdict(str)
    for traditional, simplified in load_simplified_forms().items():
        variants[simplified] += traditional
    return {
        each: simplified + others for simplified, others in variants.items() for each in simplified + others
    }


def _is_whole_match(match: re.Match[str]) -> bool:
    """Return whether `match` splits no word. It may split a number that is next to a CJK character."""
    return bool(
        (_is_word_boundary(match.string, match.start()) or _LEADING_NUMBER.match(match[0]))
        and (_is_word_boundary(match.string, match.end()) or _TRAILING_NUMBER.search(match[0]))
    )


def _normalize_text(text: str) -> str:
    return fold_text(text).translate(_UNACCENTED)


def _is_word_boundary(text: str, offset: int) -> bool:
    """Return whether `offset` is a word boundary in `text`. Every CJK character is a word."""
    return not (offset and _LETTER.match(text, offset - 1) and _LETTER.match(text, offset))
