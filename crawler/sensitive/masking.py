"""Masking of all the strings of a document in one pass."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.normalization import BARRIER
from campuscrawl.sensitive.phrases import PhraseMatcher
from campuscrawl.sensitive.text import Text

_SEPARATOR = f"\n{BARRIER}\n"


def mask_hit(hit: Hit) -> str:
    """Return the URL-safe mask of `hit`. It keeps two characters at each end, unless secret or short."""
    value = hit.value
    if hit.kind == "secret" or len(value) < 9 or not (value.isascii() and value.isalnum()):
        return "*" * 8
    return value[:2] + "*" * (len(value) - 4) + value[-2:]


def is_masked(hit: Hit) -> bool:
    return "***" in hit.value or not hit.value.strip("*")


class TextBatch:
    """Strings that are scanned as one text and masked individually."""

    def __init__(self, strings: Sequence[str], continued: Iterable[int] = ()) -> None:
        """`continued` has the indexes of the strings to which the previous table header applies."""
        self._strings = strings
        if continued := set(continued):
            joined = "".join(("\n \n" if i in continued else _SEPARATOR) + s for i, s in enumerate(strings))
            self.text = Text(joined[len(_SEPARATOR) :])
        else:
            self.text = Text(_SEPARATOR.join(strings))
        self._masks: list[tuple[int, int, str]] = []

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(string) + len(_SEPARATOR) for string in self._strings), initial=0))

    def mask_hits(self, hits: Iterable[Hit]) -> None:
        masks: list[tuple[int, int, str]] = []
        for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end)):
            start, end = self.text.to_raw_span(hit.start, hit.end)
            if not masks or start >= masks[-1][1]:
                masks.append((start, end, mask_hit(hit)))
            elif end > masks[-1][1]:
                masks[-1] = masks[-1][0], end, "*" * 8
        self._masks = masks

    def get_masked_strings(self) -> Sequence[str]:
        if not self._masks:
            return self._strings
        return [
            self._get_masked_slice(start, start + len(s))
            for start, s in zip(self._starts, self._strings, strict=False)
        ]

    def locate_hit(self, hit: Hit) -> tuple[int, int]:
        """Return the index of the string that contains `hit`, and the offset of `hit` in it."""
        start = self.text.to_raw_span(hit.start, hit.end)[0]
        index = bisect_right(self._starts, start) - 1
        return index, start - self._starts[index]

    def get_masked_line(self, hit: Hit) -> str:
        raw = self.text.raw
        start, end = self.text.to_raw_span(hit.start, hit.end)
        line_end = raw.find("\n", end)
        return self._get_masked_slice(raw.rfind("\n", 0, start) + 1, line_end if line_end >= 0 else len(raw))

    def get_excerpt(self, hit: Hit, context_length: int = 40) -> str:
        """Return `hit` with up to `context_length` characters of its line on each side, masked."""
        raw = self.text.raw
        start, end = self.text.to_raw_span(hit.start, hit.end)
        left = len(raw[max(0, start - context_length) : start].rpartition("\n")[2])
        right = len(raw[end : end + context_length].partition("\n")[0])
        # Drop a number that the boundary cuts, because no detector would recognize the fragment.
        while left and raw[start - left].isdigit() and raw[start - left - 1 : start - left].isdigit():
            left -= 1
        while right and raw[end + right - 1].isdigit() and raw[end + right : end + right + 1].isdigit():
            right -= 1
        return " ".join(self._get_masked_slice(start - left, end + right).split())

    def _get_masked_slice(self, start: int, end: int) -> str:
        pieces: list[str] = []
        first = bisect_right(self._masks, start, key=lambda mask: mask[1])
        last = bisect_left(self._masks, end, key=lambda mask: mask[0])
        for mask_start, mask_end, mask in self._masks[first:last]:
            pieces += self.text.raw[start:mask_start], mask
            start = mask_end
        return "".join(pieces) + self.text.raw[start:end]


class KnownValues:
    """Finds the unlabelled occurrences of values that were detected elsewhere."""

    def __init__(self, hits: Iterable[Hit]) -> None:
        self._hits = {hit.value: hit for hit in hits}
        self._phrases = PhraseMatcher(list(self._hits)) if self._hits else None

    def find(self, text: Text) -> Iterator[Hit]:
        if not self._phrases:
            return
        for index, start, end in self._phrases.find(text.plain, whole=False):
            letters, value = self._phrases.entries[index]
            if len(letters) >= 8 and not letters.isalpha():
                is_match = end - start <= 4 * len(value) and b"\f" not in text.shape[start:end]
            else:
                # A password such as "root" is also a substring of other words.
                edges = text.shape[max(0, start - 1) : start] + text.shape[end : end + 1]
                is_match = text.plain[start:end] in value and b"A" not in edges and b"0" not in edges
            if is_match:
                yield self._hits[value]._replace(start=start, end=end)
