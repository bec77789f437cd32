"""Payment cards and IBANs."""

import re
from collections.abc import Iterator

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.national_ids import is_plausible_cn_id
from campuscrawl.sensitive.numbers import MatchConfidence, NumberCandidate, NumberRule
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.text import Text

_COMMON_CARD = compile_lazily(
    r"""4\d{15}                                                          # Visa
      | (?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12} # Mastercard
      | 3[47]\d{13}                                                      # American Express
      | 62\d{14,17}                                                      # UnionPay
      | 35(?:2[89]|[3-8]\d)\d{12}                                        # JCB
      | (?:6011|64[4-9]\d|65\d\d)\d{12}                                  # Discover""",
    re.X,
)
_RARE_CARD = compile_lazily(
    r"""4\d{12} | 4\d{17,18}                     # Visa
      | 3(?:0[0-59]|[689]\d)\d{11,16}            # Diners Club
      | (?:2131|1800)\d{11} | 35\d{15,17}        # JCB
      | (?:5[06-8]|6\d)\d{10,17}                 # Maestro, Discover, RuPay
      | 220[0-4]\d{12,15}                        # Mir
      | (?:8[12]|9\d)\d{14,17}                   # UnionPay and national schemes""",
    re.X,
)
_DATED_SERIAL = compile_lazily(r"2\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:[01]\d|2[0-3])[0-5]")
_FOURS_BEFORE = compile_lazily(r"\b(?:\d[\dA-F]{3} ){1,40}\Z")
_FOURS_AFTER = compile_lazily(r"(?: \d[\dA-F]{3}\b){1,40}")
_DOUBLED = str.maketrans("0123456789", "0246813579")
# From payment gateways' manuals. Those that repeat a few digits, such as 4111 1111 1111 1111, need no entry.
_TEST_CARDS = """378282246310005 371449635398431 378734493671000 30569309025904 38520000023237 36227206271667
    6011000990139424 3530111333300000 3566002020360505 4012888888881881 5610591081018250 4000056655665556
    2223003122003222 2223000048400011 5200828282828210 6011981111111113 3056930009020004 6759649826438453
    4444333322221111 4917610000000000 6205500000000000004 4111111145551142 5555341244441115"""

_IBAN_START = compile_lazily(rb"00(?<=AA00)(?=[A0 -]{11})")
_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK",
        21: "CH HR LI LV", 22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL",
        24: "AD CZ ES MD PK RO SA SE SK TN VG", 25: "LY PT ST", 26: "IS TR", 27: "BI DJ FR GR IT MC MR SM",
        28: "AL AZ BY CY DO GT HN HU LB NI PL SV", 29: "BR EG PS QA UA", 30: "JO KW MT MU YE", 31: "SC",
        32: "LC", 33: "RU",
    }.items()
    for country in countries.split()
}  # fmt: skip
_EXAMPLE_IBANS = """GB82WEST12345698765432 GB29NWBK60161331926819 GB33BUKB20201555555555
    DE89370400440532013000 FR1420041010050500013M02606 NL91ABNA0417164300
    BE68539007547034 CH9300762011623852957"""


def is_example_account(value: str) -> bool:
    """Return whether `value` is a test card or an example IBAN."""
    if value in _TEST_CARDS.split() or value in _EXAMPLE_IBANS.split():
        return True
    return (
        value.isdigit()
        and _has_valid_luhn_checksum(value)
        and (len(set(value[:-1])) <= 3 or "0" * 9 in value)
    )


def is_common_card(digits: str) -> bool:
    return bool(_COMMON_CARD.fullmatch(digits)) and _has_valid_luhn_checksum(digits)


def _has_valid_luhn_checksum(digits: str) -> bool:
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0


def _has_only_adjacent_cards(number: NumberCandidate) -> bool:
    """Return whether the four-digit groups around `number`, if any, also form valid cards."""
    before, after = (
        _FOURS_BEFORE.search(number.get_text_before(201)),
        _FOURS_AFTER.match(number.get_text_after(201)),
    )
    rows = [fours[0].replace(" ", "") for fours in (before, after) if fours]
    cards = [row[start : start + 16] for row in rows for start in range(0, len(row), 16)]
    return all(len(card) == 16 and is_common_card(card) for card in cards)


def _classify_card(number: NumberCandidate) -> MatchConfidence:
    digits = number.digits
    common = _COMMON_CARD.fullmatch(digits)
    if (
        not (common or _RARE_CARD.fullmatch(digits))
        or not _has_valid_luhn_checksum(digits)
        or number.is_decimal
    ):
        return MatchConfidence.NO
    if is_example_account(digits):
        return MatchConfidence.MAYBE
    if "card" in number.labels:
        return MatchConfidence.YES
    if common and "account" in number.labels:
        return (
            MatchConfidence.YES
            if number.is_wrapped or number.is_column_valid(_has_valid_luhn_checksum)
            else MatchConfidence.MAYBE
        )
    if number.is_wrapped or number.groups not in _CARD_GROUPINGS:
        return MatchConfidence.MAYBE if common else MatchConfidence.NO
    if len(number.groups) > 1:
        # A table of years or counts has groups of four too, but more of them.
        is_isolated = " " not in number.written or _has_only_adjacent_cards(number)
        is_certain = is_isolated and bool(common or number.groups == (4, 6, 4)) and "." not in number.written
    else:
        is_serial = is_plausible_cn_id(digits) or _DATED_SERIAL.match(digits)
        is_certain = bool(common) and not is_serial and number.is_column_valid(_has_valid_luhn_checksum)
    return MatchConfidence.YES if is_certain and number.is_standalone else MatchConfidence.MAYBE


_CARD_GROUPINGS = (
    *((length,) for length in range(12, 20)),
    *((4, 4, 4, last) for last in range(1, 8)),
    *((4, 4, 4, 4, last) for last in range(1, 4)),
    (4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 5), (6, 13),
)  # fmt: skip
_WRAPPED = [(split, length - split) for length in (16, 19) for split in range(8, length)]
CARD = NumberRule("card", range(12, 20), [*_CARD_GROUPINGS, *_WRAPPED], _classify_card)


class IbanDetector:
    """Detects IBANs by country length and checksum."""

    def find(self, text: Text) -> Iterator[Hit]:
        for digits in _IBAN_START.finditer(text.shape):
            start = digits.start() - 2
            length = _IBAN_LENGTHS.get(text.plain[start : start + 2].upper())
            if not length or (text.shape[start - 1 : start] == b"0" and start):
                continue
            match = re.compile(rb"A(?:[ \n-]{0,2}[A0]){%d}(?![A0])" % (length - 1)).match(text.shape, start)
            if not match:
                continue
            value = re.sub(r"\W", "", text.plain[start : match.end()]).upper()
            # Words that follow a code such as "NO12" are not an account number.
            if sum(map(str.isdigit, value)) * 2 > length and _has_valid_iban_checksum(value):
                yield Hit("iban", start, match.end(), value, "medium", not is_example_account(value))


def _has_valid_iban_checksum(value: str) -> bool:
    return int("".join(str(int(character, 36)) for character in value[4:] + value[:4])) % 97 == 1
