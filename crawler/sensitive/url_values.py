"""Values in URLs that only a label on some page identifies, such as the passport number in /p/E12345678.

Each is kept as a digest with its shape, so that it can be masked wherever else it occurs. The digest needs no
key: a reader of the store can already see the whole URL in its record's `address`.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.redaction import MASK_PATTERN
from campuscrawl.sensitive.text import Text
from campuscrawl.urls.normalize import compute_digest

RECORD_KIND = "url_value"
#: A shorter value, or one without a digit, also occurs by chance.
_MIN_LENGTH = 6


class UrlValues:
    """The known values. `add_records` may be called while other threads call `find`."""

    def __init__(self, records: Iterable[dict[str, Any]] = ()) -> None:
        self._records: dict[str, dict[str, Any]] = {}
        self._shapes: frozenset[bytes] = frozenset()
        self.add_records(records)

    @property
    def record_ids(self) -> list[str]:
        return sorted(self._records)

    def add_records(self, records: Iterable[dict[str, Any]]) -> None:
        for record in records:
            self._records[record["id"]] = record
            self._shapes |= {record["shape"].encode()}

    def find(self, text: Text) -> Iterator[Hit]:
        for shape in self._shapes:
            start = -1
            while (start := text.shape.find(shape, start + 1)) >= 0:
                end = start + len(shape)
                if b"00" in (text.shape[max(0, start - 1) : start + 1], text.shape[end - 1 : end + 1]):
                    continue
                written = text.plain[start:end]
                if record := self._records.get(_get_record_id(written)):
                    kind = "secret" if record["is_secret"] else RECORD_KIND
                    yield Hit(kind, start, end, re.sub("[ +-]", "", written).upper(), certain=False)


def build_url_value_records(
    address: str, masked_url: str, masked_without_context: str
) -> Iterator[dict[str, Any]]:
    """Yield a record for each value of `address` that only `masked_url` masks."""
    visible = Text(masked_without_context).plain
    for written, mask in _align_masks(Text(address).plain, Text(masked_url).plain):
        shape = Text(written).shape
        if written in visible and len(shape) >= _MIN_LENGTH and b"0" in shape:
            yield {
                "id": _get_record_id(written),
                "kind": RECORD_KIND,
                "shape": shape.decode(),
                "is_secret": not mask.strip("*"),
                "is_applied": False,
            }


def _align_masks(address: str, masked_url: str) -> Iterator[tuple[str, str]]:
    """Yield each substring of `address` that `masked_url` replaces, with its mask."""
    prefix, *literals = MASK_PATTERN.split(masked_url)
    if not address.startswith(prefix):
        return
    start = len(prefix)
    for index, (mask, literal) in enumerate(zip(MASK_PATTERN.findall(masked_url), literals, strict=True), 1):
        min_end = start + (len(mask) if mask.strip("*") else 1)
        end = address.rfind(literal, min_end) if index == len(literals) else address.find(literal, min_end)
        if end < 0:
            return
        yield address[start:end], mask
        start = end + len(literal)


def _get_record_id(written: str) -> str:
    return f"{RECORD_KIND}-{compute_digest(written.upper())}"
