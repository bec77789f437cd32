"""Detection of text that was decoded with the wrong encoding, which must not count as clean."""

import re

_MIN_MARKER_COUNT = 3
#: The characters that stand for invalid bytes, and their minimum share of the non-ASCII characters: the
#: replacement character, and the five bytes that Windows-1252 leaves undefined, which are rarer.
_MIN_RATIO_BY_MARKERS = {"\ufffd": 0.25, "\x81\x8d\x8f\x90\x9d": 0.02}


def is_misdecoded(text: str) -> bool:
    """Return whether many of the non-ASCII characters in `text` stand for invalid bytes.

    One that precedes ASCII is not counted: it is an accent or a truncated character, and hides no label.
    """
    for markers, min_ratio in _MIN_RATIO_BY_MARKERS.items():
        if any(marker in text for marker in markers):
            non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
            marker_count = len(re.findall(rf"[{markers}](?=[^\0-\x7f])", text))
            if marker_count >= max(_MIN_MARKER_COUNT, non_ascii_count * min_ratio):
                return True
    return False
