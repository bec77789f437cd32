"""Rules for the national ID numbers of China, Korea and the United States."""

import re
from collections.abc import Iterator
from datetime import date
from operator import mul

from campuscrawl.id_patterns import CN_ID_PATTERN, has_valid_cn_checksum
from campuscrawl.sensitive.label_patterns import ANY_ID, OTHER
from campuscrawl.sensitive.numbers import MatchConfidence, NumberCandidate, NumberRule
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.tables.columns import is_person_heading

# A foreign permanent resident's number is a 9, the province and the country.
_CN_REGION = compile_lazily(r"9?(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3])")
_CN_FORM = compile_lazily(rf"(?=[1-8]\d{{5}}(?!19[0-2]))(?=({CN_ID_PATTERN}))")
_KR_WEIGHTS = (2, 3, 4, 5, 6, 7, 8, 9, 2, 3, 4, 5)
_KR_CENTURIES = dict.fromkeys("1256", "19") | dict.fromkeys("3478", "20")
_LIST_ITEM = compile_lazily(r"(?<![\d\t.-])[1-9]\d{0,2}\.$")
_BARE_ID = compile_lazily(r"(?:(?<![A-Za-z][ _-])|(?<=tax.)|(?<=taxpayer.))(?<![A-Za-z])ID\W{0,3}$", re.I)
_SSN = compile_lazily(r"(?!000|666|9)\d{3}(?!00)\d\d(?!0000)\d{4}")
#: One of the two separators is missing.
_PARTIAL_SSN_GROUPINGS = ((3, 6), (5, 4))
_FLOAT_EXPONENT = compile_lazily(r"[Ee]\+?17(?!\d)")
_COMPANY = compile_lazily(
    r"법인|회사|상호|업체|기업|사업자|\(주\)|㈜|\b(?:company|corporat|co\., ?ltd)", re.I
)
_REGISTRATION = compile_lazily(
    r"(?<!주민)(?<!주민 )(?<!외국인)(?<!외국인 )등[록기] ?번호|registration n", re.I
)
_NAMED_NUMBER = compile_lazily(
    r"""\b(?: [a-z]{2,}\.?\ (?:no\.?|number|\#)                 # any noun that is said to have a number
           | (?!.{0,4}(?:본인|개인|납세|식별))[가-힣]{2,4}\ ?번호
           | [a-z]{3,}(?:tion|ment|ance|ure|ogue)s?             # a noun by its suffix
           | (?: bulletin|notice|report|manual|standard|spec|form|memo|circular|advisory|directive|drawing
               | docket|bill|rule|revision|release|issue|volume|chapter|figure|table|parcel|unit|kit|sample
               | specimen|module|assembly|protocol|study|record|file|job|claim|route|flight|rev|doc )s?\.? )
        :?\ ?\Z""",
    re.I | re.X,
)
_PERSONAL_NOUN = compile_lazily(r"\b(?:social|tax|tin|identif|personal|his|her|my|clement|constance)", re.I)

#: Example values from standards, specimen documents and form placeholders.
_EXAMPLES = frozenset(
    {"11010519491231002X", "440524188001010014", "123456789", "078051120", "219099999", "111111111"}
)


def is_example_id(digits: str) -> bool:
    return digits in _EXAMPLES


def _is_birth_date(digits: str) -> bool:
    try:
        return date(1900, 1, 1) <= date(int(digits[:4]), int(digits[4:6]), int(digits[6:8])) <= date.today()
    except ValueError:
        return False


def is_plausible_cn_id(digits: str) -> bool:
    return len(digits) == 18 and bool(_CN_REGION.match(digits)) and _is_birth_date(digits[6:14])


def _is_recent(digits: str) -> bool:
    """Return whether the birth year is so recent that `digits` is more likely a dated serial number."""
    return int(digits[6:10]) > date.today().year - 12


def _find_cn_ids(row: str) -> Iterator[tuple[int, int]]:
    for match in _CN_FORM.finditer(row):
        if (
            is_plausible_cn_id(digits := match[1])
            and has_valid_cn_checksum(digits)
            and not _is_recent(digits)
        ):
            yield match.span(1)


def _classify_cn_id(number: NumberCandidate) -> MatchConfidence:
    digits = number.digits
    if not digits[:17].isdigit() or not _CN_REGION.match(digits):
        return MatchConfidence.NO
    if len(digits) == 15:
        if number.is_decimal or not _is_birth_date("19" + digits[6:12]):
            return MatchConfidence.NO
        return MatchConfidence.YES if "cn_id" in number.labels else MatchConfidence.MAYBE
    if not _is_birth_date(digits[6:14]):
        return MatchConfidence.NO
    if (
        number.is_decimal
        and not _LIST_ITEM.search(number.get_text_before(5))
        and "cn_id" not in number.labels
    ):
        return MatchConfidence.MAYBE
    if digits in _EXAMPLES:
        return MatchConfidence.MAYBE
    if has_valid_cn_checksum(digits):
        is_certain = not _is_recent(digits) or "cn_id" in number.labels or number.is_standalone
    else:
        # Excel keeps 15 digits of a number.
        in_cell = "\t" in number.get_text_before(1) + number.get_text_after(1)
        is_certain = digits.endswith("000") and (
            "cn_id" in number.labels or (in_cell and OTHER not in number.labels)
        )
    return MatchConfidence.YES if is_certain else MatchConfidence.MAYBE


def _classify_cn_id_float(number: NumberCandidate) -> MatchConfidence:
    """Classify the mantissa of an ID that was stored as a float, which keeps 15 to 17 of its digits."""
    if number.written[1] != "." or not _FLOAT_EXPONENT.match(number.get_text_after(5)):
        return MatchConfidence.NO
    digits = number.digits.ljust(18, "0")
    return MatchConfidence.YES if is_plausible_cn_id(digits) else MatchConfidence.NO


def _is_company_number(number: NumberCandidate) -> bool:
    """Return whether `number` is a Korean corporate registration number, which has an RRN's format."""
    line = number.get_text_before(80).rpartition("\n")[2]
    contexts = " ".join([line, *number.header_texts])
    return bool(_COMPANY.search(contexts)) and (
        bool(_REGISTRATION.search(contexts)) or not (is_person_heading(contexts) or "대표" in contexts)
    )


def _has_other_noun(number: NumberCandidate) -> bool:
    """Return whether the words before `number` name it as the number of a document or a thing."""
    words = _NAMED_NUMBER.search(number.get_text_before(40))
    return bool(words and not _PERSONAL_NOUN.search(words[0]))


def _has_id_label(number: NumberCandidate) -> bool:
    """Return whether `number` is labelled just "ID", which unlike "student ID" may be any kind."""
    return ANY_ID in number.labels or bool(_BARE_ID.search(number.get_text_before(20)))


def _has_valid_kr_checksum(digits: str) -> bool:
    total = sum(map(mul, map(int, digits), _KR_WEIGHTS))
    is_foreigner = digits[6] in "5678"
    return int(digits[-1]) in {(11 - total % 11) % 10, (11 + 2 * is_foreigner - total % 11) % 10}


def _classify_kr_rrn(number: NumberCandidate) -> MatchConfidence:
    digits = number.digits
    century = _KR_CENTURIES.get(digits[6])
    if not century or not digits.isdigit() or not _is_birth_date(century + digits[:6]) or number.is_decimal:
        return MatchConfidence.NO
    if len(set(digits[7:])) == 1:
        return MatchConfidence.MAYBE
    if number.labels & {"kr_rrn", "cn_id"}:
        return MatchConfidence.YES
    if _is_company_number(number):
        return MatchConfidence.MAYBE
    # Numbers issued since October 2020 have no check digit, so a failed checksum is inconclusive.
    has_valid_checksum = _has_valid_kr_checksum(digits)
    if number.groups == (6, 7) and "-" in number.written:
        is_unlabelled = OTHER not in number.labels or _has_id_label(number)
        is_certain = number.is_standalone or (has_valid_checksum and is_unlabelled) or number.is_in_path
    elif number.is_wrapped and len(number.groups) == 3 and number.written[6] == "-":
        is_certain = has_valid_checksum and OTHER not in number.labels
    else:
        # Millisecond timestamps start with 1, and serial numbers with a two-digit year.
        is_plausible = (
            has_valid_checksum and digits[0] not in "12" and len(number.groups) < 3 and not number.is_wrapped
        )
        is_certain = (
            is_plausible and OTHER not in number.labels and number.is_column_valid(_has_valid_kr_checksum)
        )
    return MatchConfidence.YES if is_certain else MatchConfidence.MAYBE


def _classify_us_ssn(number: NumberCandidate) -> MatchConfidence:
    if not _SSN.fullmatch(number.digits) or number.is_decimal:
        return MatchConfidence.NO
    if number.groups in _PARTIAL_SSN_GROUPINGS:
        is_labelled = "us_ssn" in number.adjacent_labels and number.digits not in _EXAMPLES
        return MatchConfidence.YES if is_labelled and "." not in number.written else MatchConfidence.NO
    if number.groups not in {(9,), (3, 2, 4), (3, 3, 3)}:
        return MatchConfidence.NO
    # Groups of three occur only as a spreadsheet's thousands separators.
    if number.groups == (3, 3, 3) and not ("," in number.written and "us_ssn" in number.labels):
        return MatchConfidence.NO
    is_hyphenated = number.written.count("-") == 2
    has_ssn_format = is_hyphenated and (
        (number.is_standalone and not _has_other_noun(number))
        or (number.is_whole and _has_id_label(number))
        or number.is_in_path
    )
    if number.digits not in _EXAMPLES and (has_ssn_format or "us_ssn" in number.labels):
        return MatchConfidence.YES
    # Nine ungrouped digits are more often a byte count, unless they are the entire text.
    return (
        MatchConfidence.MAYBE
        if len(number.groups) == 3 or not number.get_text_before(1) + number.get_text_after(1)
        else MatchConfidence.NO
    )


CN_ID = NumberRule(
    "cn_id",
    (15, 18),
    [
        *((split, 18 - split) for split in range(1, 18)),
        (6, 8, 4), (6, 8, 3, 1), (6, 4, 4, 4), (6, 4, 2, 2, 4), (3, 3, 8, 4), (3, 3, 4, 4, 4),
        (4, 4, 4, 4, 2), (6, 6, 6), (6, 6, 3),
    ],
    _classify_cn_id,
    within=_find_cn_ids,
)  # fmt: skip
CN_ID_FLOAT = NumberRule(
    "cn_id", range(13, 19), [(1, length) for length in range(12, 18)], _classify_cn_id_float
)
KR_RRN = NumberRule(
    "kr_rrn", (13,), [(6, 7), *((6, split, 7 - split) for split in range(1, 7))], _classify_kr_rrn
)
US_SSN = NumberRule("us_ssn", (9,), [(3, 2, 4), *_PARTIAL_SSN_GROUPINGS], _classify_us_ssn)
