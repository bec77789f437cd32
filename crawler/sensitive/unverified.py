"""Labelled numbers that fail validation. They are masked but not reported as findings."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from campuscrawl.sensitive.detector import UNVERIFIED, Hit
from campuscrawl.sensitive.label_patterns import Labels
from campuscrawl.sensitive.national_ids import is_example_id
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.payments import is_example_account
from campuscrawl.sensitive.phone_numbers import is_example_mobile, is_landline
from campuscrawl.sensitive.samples import find_label
from campuscrawl.sensitive.text import Text

_IDENTIFYING_LABELS = frozenset({"cn_id", "kr_rrn", "us_ssn", "card", "passport", "mobile"})
_IBAN_CANDIDATE = compile_lazily(rb"(?<![A0])AA00(?: ?[A0]{4}){2,7}(?: ?0{1,3}|[A0]{1,3})?(?![A0])")
_DATE = compile_lazily(r"(?:19|20)\d\d[01]\d[0-3]\d|[0-3]\d-[0-3]\d-(?:19|20)\d\d|(?:19|20)\d\d-20\d\d")
_FRACTION = compile_lazily(r"(?<=\b0\.)")
_LETTER = ord("A")
_PREFIX = compile_lazily(r"(?<![0-9A-Za-z])[A-Za-z]{1,2}\Z")


def find_unverified_values(text: Text, verified: Sequence[Hit]) -> Iterator[Hit]:
    """Yield the labelled numbers of `text` that overlap none of `verified`, which is sorted by start."""
    starts = [hit.start for hit in verified]
    for start, end, is_iban in _find_candidates(text):
        index = bisect_right(starts, end - 1)
        if index and verified[index - 1].end > start:
            continue
        labels = _IDENTIFYING_LABELS & text.get_labels(start, end, adjacent=True)
        if not labels and not is_iban:
            continue
        written = text.plain[start:end]
        hit = Hit(UNVERIFIED, start, end, re.sub("[ -]", "", written).upper(), certain=False)
        if is_iban:
            is_labelled = find_label(text, hit).lower().startswith("iban")
        else:
            is_labelled = not (labels == {"mobile"} and is_landline(written))
        if is_labelled and not _is_example(hit.value, text.get_labels(start, end)):
            yield hit


def _find_candidates(text: Text) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of each candidate, and whether it has the form of an IBAN."""
    for start, end in text.long_numbers:
        if not _DATE.fullmatch(text.plain, start, end) and not _FRACTION.match(text.plain, start):
            has_prefix = text.shape[start - 1] == _LETTER
            prefix = has_prefix and _PREFIX.search(text.plain, max(0, start - 2), start)
            yield prefix.start() if prefix else start, end, False
    if "iban" in text.keywords:
        yield from ((*candidate.span(), True) for candidate in _IBAN_CANDIDATE.finditer(text.shape))


def _is_example(value: str, labels: Labels) -> bool:
    if "mobile" in labels:
        return is_example_mobile(value)
    return is_example_id(value) or (len(value) > 12 and "cn_id" not in labels and is_example_account(value))
