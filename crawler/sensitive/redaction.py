"""Removal of the record around a value, such as a name or a diagnosis, from text that is already masked."""

import re
from collections.abc import Sequence

from ahocorasick_rs import BytesAhoCorasick

#: Matches the output of `masking.mask_hit`.
MASK_PATTERN = re.compile(r"[0-9A-Za-z]{2}\*{5,}[0-9A-Za-z]{2}|\*{8,}")
#: A description that starts with this many characters of the body is an excerpt of it.
_EXCERPT_LENGTH = 20

LinkRecord = tuple[str, str, bool]


def has_mask(text: str) -> bool:
    return "*****" in text and bool(MASK_PATTERN.search(text))


def strip_record(text: str) -> str:
    """Return only the URLs and masked values of `text` if it holds a masked value outside a URL."""
    tokens = text.split()
    if not any(has_mask(token) for token in tokens if "://" not in token):
        return text
    return " ".join(re.findall(rf"https?://[!-~]+|{MASK_PATTERN.pattern}", text))


def redact_description(description: str, text: str) -> str:
    """Return a confidential page's `description`, or "" if it holds a value or is an excerpt of `text`."""
    prefix = "".join(description.split())[:_EXCERPT_LENGTH]
    return "" if has_mask(description) or prefix in "".join(text.split()) else description


def redact_links(links: Sequence[LinkRecord], text: str) -> list[LinkRecord]:
    """Return a confidential page's `links` without any anchor text from a line of `text` with a value."""
    records = "\n".join(" ".join(line.split()) for line in text.split("\n") if has_mask(line))
    anchors = {anchor: anchor.encode(errors="replace") for _, anchor, _ in links if anchor}
    patterns = [encoded for anchor, encoded in anchors.items() if not has_mask(anchor)]
    matches = BytesAhoCorasick(patterns).find_matches_as_indexes(
        records.encode(errors="replace"), overlapping=True
    )
    private = {patterns[index] for index, _, _ in matches}
    return [
        (target, "" if anchors.get(anchor) in private else strip_record(anchor), nofollow)
        for target, anchor, nofollow in links
    ]
