"""One-to-one character mappings, which preserve offsets. Full NFKC would join ① and ² to a number."""

import unicodedata
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

CodePoints = NDArray[np.uint32]

#: Replaces every zero-width character.
INVISIBLE = "\0"
#: Separates the parts of a document. No value or label spans it.
BARRIER = "\f"

_INVISIBLES = (
    0xAD, 0x34F, 0x61C, 0x180E, 0xFEFF, *range(0x200B, 0x2010), *range(0x202A, 0x202F),
    *range(0x2060, 0x2070), *range(0xFE00, 0xFE10),
)  # fmt: skip
_SPACES = (0xA0, 0x202F, 0x205F, 0x3000, 0x3164, *range(0x2000, 0x200B))
_DASHES = (0x2212, 0x2500, 0x30FC, 0x3161, 0xFE58, 0xFE63, *range(0x2010, 0x2016))
_WIDE_AND_STYLED = (*range(0xFF01, 0xFF5F), *range(0x1D400, 0x1D800))
#: Arabic, Persian and Devanagari.
_ZEROS = (0x660, 0x6F0, 0x966)
_HAN = range(0x3400, 0xA000)


def to_code_points(text: str) -> CodePoints:
    # NumPy's strings are UTF-32, and convert twice as fast as the codec.
    return np.array([text]).view(np.uint32)[: len(text)]


def from_code_points(codes: CodePoints) -> str:
    # NumPy drops trailing NULs.
    return str(codes.view(f"U{len(codes)}").item()).ljust(len(codes), "\0") if len(codes) else ""


def normalize_width(text: str) -> str:
    """Return `text` with variant digits, letters, spaces and dashes replaced by their ASCII forms."""
    if text.isascii():
        return text
    codes = to_code_points(text)
    # Most Latin text has few other characters, and often none that needs a replacement.
    offsets = (codes > 0x7F).nonzero()[0]
    originals = codes.take(offsets)
    replacements = _build_width_table().take(originals)
    if originals.tobytes() == replacements.tobytes():
        return text
    codes[offsets] = replacements
    return from_code_points(codes)


def normalize_letters(text: str) -> CodePoints:
    """Return the code points of `text`: lowercase simplified letters, digits, and 0 for the rest."""
    return _build_letter_table().take(to_code_points(text))


@cache
def _build_width_table() -> CodePoints:
    table = np.arange(0x110000, dtype=np.uint32)
    for codes, character in (_INVISIBLES, INVISIBLE), (_SPACES, " "), (_DASHES, "-"):
        table[list(codes)] = ord(character)
    for zero in _ZEROS:
        table[zero : zero + 10] = to_code_points("0123456789")
    _assign_forms(table, _WIDE_AND_STYLED, (unicodedata.normalize("NFKC", chr(c)) for c in _WIDE_AND_STYLED))
    return table


@cache
def _build_letter_table() -> CodePoints:
    from opencc import OpenCC

    table = np.arange(0x110000, dtype=np.uint32)
    # Emoji end here; the planes above hold rare Han characters.
    mixed = table[:0x20000]
    mixed[~np.strings.isalnum(mixed.view("U1"))] = 0
    capitals = np.flatnonzero(np.strings.isupper(mixed.view("U1"))).tolist()
    _assign_forms(table, capitals, (chr(code).lower() for code in capitals))
    han = [code for code in _HAN if chr(code).isalpha()]
    _assign_forms(table, han, OpenCC("t2s").convert("\n".join(map(chr, han))).split("\n"))
    return table


def _assign_forms(table: CodePoints, codes: Iterable[int], forms: Iterable[str]) -> None:
    table[list(codes)] = [ord(form[0]) for form in forms]
