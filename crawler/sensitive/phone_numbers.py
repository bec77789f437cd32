"""The rule for mobile numbers: Chinese and Korean ones by prefix, others by label."""

import re

from campuscrawl.sensitive.label_patterns import PHONE
from campuscrawl.sensitive.numbers import MatchConfidence, NumberCandidate, NumberRule
from campuscrawl.sensitive.patterns import compile_lazily

_CN_MOBILE = compile_lazily(r"(?:(?:00|0)?86)?(1(?:3\d|4[5-9]|5[0-35-9]|6[2567]|7[0-8]|8\d|9[0-35-9])\d{8})")
_KR_MOBILE = compile_lazily(r"(?:(?:00)?820?|0)(10\d{8}|1[16-9]\d{7,8})")
#: A Korean mobile number whose leading zero a spreadsheet dropped.
_NO_ZERO = compile_lazily(r"10[2-9]\d{7}")
_CN_GROUPINGS = [(11,), (3, 4, 4), (3, 8), (7, 4), (4, 4, 3), (4, 3, 4), (3, 3, 5)]
_KR_GROUPINGS = [(3, 4, 4), (3, 3, 4), (2, 4, 4), (2, 3, 4), (10,), (2, 8), (1, 2, 4, 4)]
_GROUPINGS = {(*code, *groups) for code in ((), (2,), (4,)) for groups in _CN_GROUPINGS + _KR_GROUPINGS}
_LANDLINE = compile_lazily(
    r"(?:00)?8[26]\D.*|0\d{2,3}\D+\d{7,8}|0(?:2\d?|[3-6][1-5]|[17]0)\D+\d{3,4}\D\d{4}|[48]00\D?\d{3}\D?\d{4}",
    re.S,
)
_DATE = compile_lazily(r"(?:19|20)\d\d[-.][01]?\d[-.]|\d{1,3}(?:\.\d{1,3}){3}$")
_CURRENCY_BEFORE = compile_lazily(r"(?:[$¥₩€£]|RMB|CNY|KRW|USD) ?\Z")
_UNIT_AFTER = compile_lazily(r" ?(?:[万亿美]?元|원(?![가-힣])|字节|(?:bytes|yuan|won)\b)")
_LABEL_AFTER = compile_lazily(r" ?\((?:mobile|cell)\)", re.I)
_EXAMPLE = compile_lazily(r"13800138000|13800000000|01[01]12345678|01\d(\d)\1+|\d{3}55501\d\d")


def is_landline(written: str) -> bool:
    return bool(_LANDLINE.fullmatch(written))


def is_example_mobile(digits: str) -> bool:
    return bool(_EXAMPLE.fullmatch(_to_national_format(digits)))


def _to_national_format(digits: str) -> str:
    if match := _CN_MOBILE.fullmatch(digits):
        return match[1]
    if _NO_ZERO.fullmatch(digits):
        return f"0{digits}"
    return f"0{match[1]}" if (match := _KR_MOBILE.fullmatch(digits)) else digits


def _classify_mobile(number: NumberCandidate) -> MatchConfidence:
    digits = number.digits
    if not digits.isdigit() or (number.is_decimal and len(number.groups) == 1):
        return MatchConfidence.NO
    international = "+" in number.get_text_before(2)
    if _CN_MOBILE.fullmatch(digits) and not (international and digits[0] == "1") and number.groups[0] != 1:
        confidence = _classify_cn_mobile(number, international)
    elif _KR_MOBILE.fullmatch(digits):
        confidence = _classify_kr_mobile(number, international)
    elif _NO_ZERO.fullmatch(number.written) and PHONE in number.labels and _is_korean_cell(number):
        confidence = MatchConfidence.YES
    elif number.is_wrapped or is_landline(number.written) or _is_other_notation(number):
        return MatchConfidence.NO
    else:
        is_labelled = number.adjacent_labels == {"mobile"} or _LABEL_AFTER.match(number.get_text_after(10))
        confidence = MatchConfidence.YES if is_labelled and len(set(digits)) > 2 else MatchConfidence.NO
    return (
        MatchConfidence.MAYBE
        if confidence is MatchConfidence.YES and is_example_mobile(digits)
        else confidence
    )


def _is_other_notation(number: NumberCandidate) -> bool:
    """Return whether `number` is a date, a product's version, or two numbers that a parenthesis separates."""
    before = number.get_text_before(2)
    is_version = before.endswith("/") and "." in number.written
    is_unbalanced = ")" in number.written and "(" not in before + number.written
    return is_version or is_unbalanced or bool(_DATE.match(number.written))


def _classify_cn_mobile(number: NumberCandidate, international: bool) -> MatchConfidence:
    if international or number.labels & {"mobile", PHONE}:
        return MatchConfidence.YES
    if number.is_wrapped or number.groups not in _GROUPINGS or number.groups == (13,):
        return MatchConfidence.NO
    is_quantity = _CURRENCY_BEFORE.search(number.get_text_before(4)) or _UNIT_AFTER.match(
        number.get_text_after(7)
    )
    # Only a country code may precede the usual groups.
    is_regular = number.groups in _CN_GROUPINGS or len(number.digits) > 11
    is_certain = (
        is_regular
        and number.is_standalone
        and not is_quantity
        and number.is_column_valid(_CN_MOBILE.fullmatch)
    )
    return MatchConfidence.YES if is_certain else MatchConfidence.MAYBE


def _classify_kr_mobile(number: NumberCandidate, international: bool) -> MatchConfidence:
    if number.digits[0] == "8":
        is_labelled = international or number.labels & {"mobile", PHONE}
        return (
            MatchConfidence.YES
            if is_labelled or (len(number.groups) > 2 and number.is_standalone)
            else MatchConfidence.NO
        )
    if "mobile" in number.labels:
        return MatchConfidence.YES
    if number.is_wrapped or number.groups not in _GROUPINGS:
        return MatchConfidence.NO
    if _is_possible_beijing_landline(number):
        return MatchConfidence.NO
    if PHONE in number.labels:
        return MatchConfidence.YES
    has_common_format = len(number.groups) > 1 or number.digits.startswith("010")
    return MatchConfidence.YES if has_common_format and number.is_standalone else MatchConfidence.MAYBE


def _is_korean_cell(number: NumberCandidate) -> bool:
    return "\t" in number.get_text_before(1) + number.get_text_after(1) and bool(
        re.search("[가-힣]", number.get_text_before(200))
    )


def _is_possible_beijing_landline(number: NumberCandidate) -> bool:
    """Beijing's area code is 010 too, and its landlines start with 5, 6 or 8."""
    if not re.match("010[568]", number.digits):
        return False
    context = number.get_text_before(200) + number.get_text_after(200)
    hangul, han = len(re.findall("[가-힣]", context)), len(re.findall("[一-鿿]|Beijing|China", context))
    if number.groups == (3, 4, 4):
        return (
            not re.search("[가-힣]", number.get_text_before(30) + number.get_text_after(30)) and han > hangul
        )
    return hangul <= han


MOBILE = NumberRule(
    "mobile",
    range(9, 16),
    [*_GROUPINGS, *((split, 11 - split) for split in range(6, 11)), (1, 3, 3, 4), (2, 4, 6), (5, 6)],
    _classify_mobile,
    _to_national_format,
)
