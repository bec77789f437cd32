"""Detection of driver's license numbers of China, Korea, the United States and Great Britain."""

import re
from collections.abc import Iterator

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.national_ids import is_example_id
from campuscrawl.sensitive.numbers import is_sequence
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.secret_context import get_surroundings
from campuscrawl.sensitive.text import Text

_NUMBER = compile_lazily(
    r"""(?<![0-9A-Za-z*-])
        (?: (?P<korean> (?: (?:1[1-9]|2[0-8])[ -]               # the region, by code or by name
                          | (?<=서울|부산|경기|강원|[충전경][북남]|제주|대구|인천|광주|대전|울산)[ -]?
                        ) \d\d[ -]\d{6}[ -]\d\d )
          | \d{17}[\dXx]                                        # China: the holder's ID number
          | (?P<british> [A-Z][A-Z9]{4}\ ?\d{6}\ ?[A-Z][A-Z9]\d[A-Z\d]{2} )
          | (?:[A-Z]{1,3}[ -]?)?\d(?:-?\d){5,14}[A-Z]?          # most states
          | [A-Z]?\ ?\d{2,4}(?:\ \d{2,5}){2,4}                  # in groups, as in New York
          | (?=[A-Z*]{0,9}\d)(?:WDL[A-Z\d]{9}|[A-Z*]{7}\d{3}[A-Z\d]{2})  # Washington
          | \d{2,3}[A-Z]{2,3}\d{4,5} )                          # Iowa and New Hampshire
        (?![0-9A-Za-z*]|[.-]\d)""",
    re.X,
)
#: Matched at a keyword: a label that names a driver's license, or that a number or another cell follows.
_LABEL = compile_lazily(
    r"""(?: (?:_l|[rs]\ l|l)?ic(?:en[cs]e)? | jszh | ol
          | [\t"`]?(?<![abd-z])(?<!(?-i:[A-Z]{3})\ )d[./]?l )
        (?: [\W_]{0,3}(?:n|no|num|number|id)(?![a-z]) | \.?\ ?[#\t"'`] | [^\d\f]{0,40}\d[\d -]{5} )
      | (?<=\tl)icen[cs]e$
      | [^ -~]""",
    re.I | re.X | re.M,
)
#: Near these, a bare "license number" is a driver's, unless a word of _OTHER_LICENSE is near too.
_DRIVING = compile_lazily(
    r"driv(?:er|ing)|vehicle|\b(?:plate|dmv|mvr|motor|van|bus|fleet|parking|rental)\b|issuing state"
    r"|lic\w*.state|운전|차량|[12]종|[驾駕]|司机",
    re.I,
)
_OTHER_LICENSE = compile_lazily(
    r"software|site lic|printer|download|device|product|business|health|fishing|contractor|dealer|\brn\b"
    r"|nurs|medic|pharm|营业|经营|사업|[간의약]호?사",
    re.I,
)
#: The words between a license's name and its number, on a card or in a lost-property notice.
_CHINESE_MENTION = compile_lazily(
    r"[驾駕](?:[驶駛][证證]|照)[^\d\f。]{0,30}(?:(?<!身份)[证證][号號]|\W[编編]?[号號][码碼]?)[ :\t]*\Z"
)
_KOREAN_DIGITS = compile_lazily(r"(?:1[1-9]|2[0-8])\d{10}")
#: In minified code and in URLs, "dl" is a variable or a download parameter.
_CODE_BEFORE = compile_lazily(r"(?:\)\{\S*|[Dd]l[=:])\Z")
_CONTEXT_LENGTH = 200
# Matched against Text.shape.
_DIGITS = compile_lazily(rb"000[0A -]*+")
_MAX_PREFIX_LENGTH = 12
_DATE = compile_lazily(r"(?:19|20)\d\d-?[01]\d-?[0-3]\d|\d\d-\d\d-(?:19|20)\d\d|(?:19|20)\d\d-20\d\d")
_PHONE = compile_lazily(r"\d{3}-\d{3,4}-\d{4}|1[3-9]\d{9}")
_STATE = compile_lazily(r"^[A-Z]{2} (?=\d)")
_MIN_LENGTH = 7


class DriverLicenseDetector:
    """Detects labelled license numbers, and Korean ones by format in a text that mentions a license."""

    def find(self, text: Text) -> Iterator[Hit]:
        plain = text.plain
        offsets = [
            offset
            for offset in text.keywords.get("driver", ())
            if _LABEL.match(plain, offset) or "driv" in plain[max(0, offset - 12) : offset].lower()
        ]
        if not offsets:
            return
        lists_drivers = any(_is_about_driving(plain, offset) for offset in offsets)
        for match in _find_numbers(text):
            written = _STATE.sub("", match[0]).lstrip(" -")
            value = re.sub("[ -]", "", written).upper()
            if len(value) < _MIN_LENGTH or _DATE.fullmatch(written) or _PHONE.fullmatch(written):
                continue
            start = match.end() - len(written)
            if _CODE_BEFORE.search(plain, max(0, start - 60), start):
                continue
            labels = text.get_labels(start, match.end(), adjacent=value.isdigit() and len(value) < 18)
            is_korean = match["korean"] or _KOREAN_DIGITS.fullmatch(value)
            if (
                "driver_license" in labels
                or ("license" in labels and (lists_drivers or is_korean))
                or (match["british"] and lists_drivers and not labels)
                or (match["korean"] and not labels and not plain.isascii())
                or (
                    len(value) == 18
                    and "cn_id" not in labels
                    and _CHINESE_MENTION.search(plain, max(0, start - 40), start)
                )
            ):
                digits = re.sub(r"\D", "", written[-9:-3] if match["korean"] else written)
                is_example = is_example_id(value) or (len(digits) > 5 and is_sequence(digits))
                yield Hit("driver_license", start, match.end(), value, certain=not is_example)


def _is_about_driving(plain: str, offset: int) -> bool:
    context = get_surroundings(plain, offset, _CONTEXT_LENGTH, _CONTEXT_LENGTH // 2)
    return bool(_DRIVING.search(context)) and not _OTHER_LICENSE.search(context)


def _find_numbers(text: Text) -> Iterator[re.Match[str]]:
    """Search only around runs of three digits, which are found many times faster than `_NUMBER`."""
    position = 0
    for digits in _DIGITS.finditer(text.shape):
        start = max(position, digits.start() - _MAX_PREFIX_LENGTH)
        for match in _NUMBER.finditer(text.plain, start, digits.end() + 2):
            if match.end() <= digits.end():
                position = match.end()
                yield match
