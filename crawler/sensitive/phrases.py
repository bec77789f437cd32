"""Multi-phrase matching that ignores case, width, traditional forms and filler characters."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from ahocorasick_rs import AhoCorasick

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.normalization import BARRIER, from_code_points, normalize_letters, normalize_width
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.text import Text

#: Scripts below this code point put spaces between words.
_FIRST_UNSPACED_CODE_POINT = 0xE00
_MAX_FILLER_LENGTH = 4
_CLAUSE_BREAK = compile_lazily(r"[\n\t\f,;:!?。、()《》“”]|\. ")
_PIECE = compile_lazily(r"[^\W_]+")
_EDGES = compile_lazily(r"([+#$@]*).*?([+#$@]*)", re.S)


class PhraseMatcher:
    """Matches the letters and digits of each phrase, ignoring the characters between them."""

    def __init__(self, phrases: Sequence[str]) -> None:
        # Normalize all phrases in one call, since there may be 50,000.
        letters = normalize_letters(normalize_width("".join(phrases)))
        joined = from_code_points(letters)
        ends = np.cumsum([len(phrase) for phrase in phrases]).tolist()
        keys = (joined[start:end].replace("\0", "") for start, end in zip([0, *ends], ends, strict=False))
        #: Pairs of normalized letters and the original phrase.
        self.entries = [(key, phrase) for key, phrase in zip(keys, phrases, strict=True) if key]
        self._automaton = AhoCorasick([key for key, _ in self.entries])

    def find(self, plain: str, *, whole: bool) -> list[list[int]]:
        """Return each match's entry index, start and end. `whole` excludes parts of Latin words."""
        if not self.entries:
            return []
        letters = normalize_letters(plain)
        offsets = (letters != 0).nonzero()[0]
        letters_only = from_code_points(letters.take(offsets))
        if not (matches := self._automaton.find_matches_as_indexes(letters_only, overlapping=True)):
            return []
        found = np.fromiter(chain.from_iterable(matches), np.int64).reshape(-1, 3)
        found[:, 1] = offsets[found[:, 1]]
        found[:, 2] = offsets[found[:, 2] - 1] + 1
        if whole:
            spaced = np.concatenate(
                ([False], (letters > 0) & (letters < _FIRST_UNSPACED_CODE_POINT), [False])
            )
            inside = spaced[1:] & spaced[:-1]
            found = found[~(inside[found[:, 1]] | inside[found[:, 2]])]
        rows: list[list[int]] = found.tolist()
        return rows


class WordDetector:
    """Detects forbidden words, including obfuscated spellings."""

    def __init__(self, words: Sequence[str]) -> None:
        self._phrases = PhraseMatcher(words)

    def find(self, text: Text) -> Iterator[Hit]:
        for index, start, end in self._phrases.find(text.plain, whole=True):
            key, word = self._phrases.entries[index]
            if _is_word_match(normalize_width(word).strip(), len(key), text.plain, start, end):
                yield Hit("word", start, end, key, "medium")


def _is_word_match(word: str, letters: int, plain: str, start: int, end: int) -> bool:
    """Return whether `plain[start:end]` is `word` with filler, and not parts of two adjacent words."""
    edges = _EDGES.fullmatch(word)
    if edges and not (plain.endswith(edges[1], 0, start) and plain.startswith(edges[2], end)):
        return False
    written = plain[start:end]
    if len(written) == letters:
        return True
    if len(written) > len(word) + _MAX_FILLER_LENGTH * (letters - 1) or BARRIER in written:
        return False
    starts_word = not start or not plain[start - 1].isalnum()
    is_spread_out = len(_PIECE.findall(written)) == letters
    if is_spread_out and (letters > 2 or (starts_word and not plain[end : end + 1].isalnum())):
        return True
    breaks = _CLAUSE_BREAK.findall(written)
    # A line of a PDF may end in the middle of a long phrase.
    wraps = letters > 3 and breaks == ["\n"]
    if len(breaks) > len(_CLAUSE_BREAK.findall(word)) and not wraps:
        return False
    if ord(written[0]) < _FIRST_UNSPACED_CODE_POINT:
        # "The rapist" is not "therapist".
        return len(written.split()) <= len(_PIECE.findall(word))
    # Korean puts spaces between words too.
    return starts_word or len(written.split()) <= len(word.split()) or not "가" <= written[0] <= "힣"
