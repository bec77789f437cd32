"""A finding's sample: the masked value and its label, and nothing else of the record.

A label is always a match of a fixed pattern, so a data row that is mistaken for a header discloses nothing.
"""

import re

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.label_patterns import find_label_phrases, match_labels
from campuscrawl.sensitive.masking import TextBatch, mask_hit
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.redaction import has_mask
from campuscrawl.sensitive.text import Text

_LABEL_DISTANCE = 80
_SECRET_LABEL = compile_lazily(
    r"(private key|pass(?:word|wd)|pwd|secret|token|key)\W{1,12}(?:value\W+)?$", re.I
)


def build_value_sample(text: Text, hit: Hit) -> str:
    return format_sample(find_label(text, hit), mask_hit(hit))


def build_word_sample(batch: TextBatch, hit: Hit, *, is_confidential: bool) -> str:
    """Return the word in its line, or alone if the line holds a value or the document is confidential."""
    if is_confidential or has_mask(batch.get_masked_line(hit)):
        return batch.get_excerpt(hit, context_length=0)
    return batch.get_excerpt(hit)


def format_sample(label: str, masked_value: str) -> str:
    return f"{label}: {masked_value}" if label else masked_value


def find_label(text: Text, hit: Hit) -> str:
    """Return the label that precedes `hit` or heads its column or row, as written, or ""."""
    before = text.plain[max(0, hit.start - _LABEL_DISTANCE) : hit.start]
    if hit.kind == "secret":
        return match[1] if (match := _SECRET_LABEL.search(before)) else ""
    if not (labels := text.get_labels(hit.start, hit.end)):
        return ""
    own_cell = re.split("[\t\n]", before)[-1]
    for source in own_cell, *text.columns.get_header_texts(hit.start), before:
        for phrase in reversed(find_label_phrases(source)):
            if labels.intersection(match_labels(phrase).labels):
                return phrase
    return ""
