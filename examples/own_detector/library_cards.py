"""A detector for numbers with a check digit.

Put this file in a workspace, and in its settings.py: CAMPUS_DETECTORS = ["library_cards.LibraryCards"]
"""

import re

from campuscrawl.sensitive import Hit, Text


class LibraryCards:
    """Find library card numbers whose last digit is the sum of the others, modulo 10."""

    def find(self, text: Text):
        for match in re.finditer(r"LIB-(\d{7})(\d)(?!\d)", text.plain):
            if sum(map(int, match[1])) % 10 == int(match[2]):
                yield Hit("library_card", match.start(1), match.end(), match[0], "medium")
