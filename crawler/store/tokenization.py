"""Tokenization shared by both full-text indexes, so that they match the same pages.

Each CJK character becomes one token, and a query becomes a phrase of tokens. This gives a substring match
of any length without a dictionary. The engines split other text at spaces and punctuation.

- Traditional Han characters are indexed and searched in their simplified form.
- A number next to a CJK character also has a token for each digit, so a substring may begin or end in it.
- Korean spacing varies, so spaces between syllables are dropped. Two or three syllables often meet across
  words by chance, so such a query instead matches the bigrams within words, which follow the other tokens.

SQLite deletes a page from its index by its tokens, so any change to them needs a new FORMAT_VERSION.
"""

import re
import unicodedata
from array import array
from functools import cache
from importlib.resources import files

from campuscrawl.store.file_names import get_file_name
from campuscrawl.store.protocol import Record

#: The searched fields and their weights.
WEIGHTS = {"title": 8.0, "description": 3.0, "text": 1.0}
#: The other fields of the text index: those that a search filters by, and the key of exact duplicates.
FILTERS = ("host", "format", "changed_at", "fingerprint")

#: Hangul, kana, bopomofo and Han, as the inside of a character class.
CJK = (
    "\u1100-\u11ff\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3105-\u318e"
    "\u31f0-\u31ff\u3400-\u4dbf\u4e00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
#: A token that ends each CJK run, so that no phrase spans a space or a comma.
_END = "\u01c2"
#: The prefix of a digit's token, which distinguishes it from a number of one digit.
_DIGIT = "\u01c3"

_RUNS = re.compile(f"([{CJK}][{CJK}]*+)")
_DIGITS_BEFORE_RUN = re.compile(rf"[0-9](?<![0-9]{{2}})[0-9]*+(?=[\W_]*+[{CJK}])")
_DIGITS_AFTER_RUN = re.compile(rf"{_END} [\W_]*+([0-9]++)")
#: The tokens that would tie the ends of a phrase to the ends of a number or a run.
_PHRASE_EDGES = re.compile(rf"^[\W_]*+[0-9]++ +(?={_DIGIT})|(?:{_END}|(?<={_DIGIT}[0-9]) [0-9]++)[\W_]*+$")
HANGUL = "[\uac00-\ud7a3]"
_HANGUL_SPACE = re.compile(rf"\s(?<={HANGUL}\s)\s*+(?={HANGUL})")
_HANGUL_WORD = re.compile(f"{HANGUL}{HANGUL}++")
_SHORT_HANGUL_WORD = re.compile(rf"[\W_]*+{HANGUL}{{2,3}}[\W_]*+")
_ASCII = bytes(range(0x7F))
_BEYOND_LATIN = re.compile("[^\x00-\x7e\xa1-\xac\xae-\u02ff\u2010-\u2027\u2030-\u205e\u2190-\u27bf]")
# Radicals and ligatures come from PDFs; full-width letters and half-width kana from keyboards.
_VARIANT = re.compile("[\u2e80-\u2fdf\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f]")
# SQLite treats icon-font glyphs and recent emoji as letters; Elasticsearch does so for invisible marks.
_NO_LETTER = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\xa0\u200b-\u200f\u202a-\u202f\u2060-\u2069\ue000-\uf8ff\ufe00-\ufe0f\ufeff"
    "\U0001f000-\U0001faff]"
)


def fold_text(text: str) -> str:
    """Normalize the variant forms of characters in `text`."""
    text = _VARIANT.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return unicodedata.normalize("NFC", _NO_LETTER.sub(" ", text).replace("\xad", ""))


@cache
def load_simplified_forms() -> dict[str, str]:
    """Return the simplified form of each traditional Han character."""
    lines = files(__package__).joinpath("resources/han_variants.txt").read_text("utf-8").splitlines()
    return {pair[0]: pair[1] for line in lines if not line.startswith("#") for pair in line.split()}


def is_short_hangul_word(phrase: str) -> bool:
    """Return whether the folded `phrase` matches only within one Korean word."""
    return bool(_SHORT_HANGUL_WORD.fullmatch(phrase))


def tokenize_text(text: str) -> str:
    text = text.replace("\0", " ").replace("\xa0", " ")
    # Deleting the ASCII first is ten times as fast as searching through it.
    if text.isascii() or not _BEYOND_LATIN.search(
        text.encode(errors="replace").translate(None, _ASCII).decode()
    ):
        return text
    text = fold_text(text)
    return f"{_split_characters(text)} {_join_bigrams(text)}"


def tokenize_phrase(text: str) -> str:
    """Tokenize the query phrase `text`, which may begin and end in the middle of a CJK run."""
    text = fold_text(text)
    return _PHRASE_EDGES.sub("", (_join_bigrams if is_short_hangul_word(text) else _split_characters)(text))


def get_searchable_texts(page: Record | None) -> tuple[str, ...] | None:
    """Return the texts of `page` in the order of WEIGHTS; None if `page` is not searchable."""
    if not page or not 200 <= (page.get("status") or 0) < 300 or page.get("noindex"):
        return None
    title, *others = (str(page.get(field) or "") for field in WEIGHTS)
    return title or get_file_name(page).rpartition(".")[0], *others


def _split_characters(text: str) -> str:
    forms = load_simplified_forms()
    text = _compile_traditional_pattern().sub(lambda match: forms[match[0]], _HANGUL_SPACE.sub("", text))
    parts = _RUNS.split(_DIGITS_BEFORE_RUN.sub(lambda match: f"{match[0]} {_split_digits(match[0])}", text))
    parts[1::2] = [(run + _END).replace("", " ") for run in parts[1::2]]
    return _DIGITS_AFTER_RUN.sub(lambda match: f"{_END} {_split_digits(match[1])}{match[1]}", "".join(parts))


def _split_digits(digits: str) -> str:
    return "".join([f"{_DIGIT}{digit} " for digit in digits])


def _join_bigrams(text: str) -> str:
    """Return each pair of adjacent syllables in `text`, with `_END` between words."""
    words = _HANGUL_WORD.findall(text)
    firsts = array("H", " ".join([word[:-1] for word in words]).encode("utf-16-le"))
    seconds = array("H", _END.join([word[1:] for word in words]).encode("utf-16-le"))
    # Interleaving arrays creates no object for each syllable.
    units = array("H", "   ".encode("utf-16-le")) * len(firsts)
    units[0::3], units[1::3] = firsts, seconds
    return units.tobytes().decode("utf-16-le")


@cache
def _compile_traditional_pattern() -> re.Pattern[str]:
    return re.compile(f"[{''.join(load_simplified_forms())}]")
