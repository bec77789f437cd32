"""Detection of passport numbers, which have no checksum and so require a label."""

import re
from collections.abc import Iterator

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.text import Text

_NUMBER = compile_lazily(
    r"""(?<![0-9A-Za-z*])
        (?: (?P<lettered> [A-Z]{1,2}[ -]?\d{6,8} | [a-z]{1,2}\d{7,8} | [A-Z]\d{3}[A-Z]\d{4}
                        | \d\d[A-Z]{2}\d{5} | [A-Z]{2}\d{7}[A-Z] | [A-Z]{3}\d{6}
                        | [CFGHJK](?=[A-Z]{0,3}\d)[0-9CFGHJ-NPRTV-Z]{8} )
          | \d{9} )
        (?![0-9A-Za-z*]|[.-]\d)""",
    re.X,
)
_EXAMPLE = compile_lazily(r"\D*(?:(\d)\1+|0?1234567?8?9?)")


class PassportDetector:
    """Detects labelled passport numbers."""

    def find(self, text: Text) -> Iterator[Hit]:
        plain = text.plain
        # A search query may be a number and nothing else.
        if len(plain) > 12 and "passport" not in text.keywords:
            return
        for match in _NUMBER.finditer(plain):
            value = re.sub("[ -]", "", match[0]).upper()
            labels = text.get_labels(*match.span(), adjacent=not match["lettered"])
            is_labelled = "passport" in labels if match["lettered"] else labels == {"passport"}
            if is_labelled or match[0] == plain:
                yield Hit(
                    "passport", *match.span(), value, certain=is_labelled and not _EXAMPLE.fullmatch(value)
                )
