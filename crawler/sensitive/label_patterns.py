"""Patterns for the labels of numbers: Chinese, Korean, English and common field names."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

Labels = frozenset[str]
NO_LABELS: Labels = frozenset()

#: The label of a non-sensitive number, such as an order, student or book number.
OTHER = "other"
#: The label of a phone number that is not necessarily a mobile number.
PHONE = "phone"
#: Accompanies OTHER for a column whose header is just "ID", which can contain any kind of number.
ANY_ID = "any_id"

# For each label, its Chinese and Korean words, then its Latin ones, in which _ is an optional space.
_WORDS = {
    "cn_id": (
        "身[份分][证證]件?|公民身份|身份[号號]|[证證]件[号號编編]|居住[证證]|永久居留|신분증",
        r"(?:resident|national|citizen|chinese|prc)_(?:id|identity)(?:_card)?|identity(?:_card)?|id_card"
        r"|id_(?:no|num|number)|identification_(?:no|number)|sfzh?m?|zjhm|shenfenzheng|cert_no",
    ),
    "kr_rrn": (
        "주민(?:등록|번호| ?no)|실명번호|(?:외국인|거소)(?:등록|신고)|외국인번호|居民登[记記]|住民登[录錄]",
        "rrn|jumin|(?:resident|alien|foreigner|foreign_resident)_registration",
    ),
    "us_ssn": ("社[会會]安全|社安|사회보장", "ssns?|ss(?=_#)|social_security|soc_sec"),
    "card": (
        "(?:[银銀]行|信用|借[记記]|[储儲]蓄|工[资資]|[银銀][联聯]|[工农農建中交招]行)卡|卡[号號]"
        "|[银銀]行[账帐帳賬][号號户戶]|카드",
        "cards?|cc|ccn|pan|visa|master_card|maestro|amex|american_express|diners(?:_club)?|jcb|union_pay"
        "|discover|yhkh?",
    ),
    "mobile": (
        "手[机機](?! ?qq)|(?:移[动動]|行[动動]|手提)[电電][话話]|휴대(?:폰|전화)|핸드폰|이동전화|携帯",
        "(?:mobile|cell|cellular|hand)_(?:tele)?phone|mobiles?|mob|cell|cellular|h_p|whats_app|sjhm?|shouji",
    ),
    PHONE: (
        # A label such as 电话/传真 is ambiguous, so the format of the number decides.
        "(?:[电電][话話]|手[机機]|微信)(?:[传傳]真| ?qq)|전화팩스"
        "|[电電][话話]|[联聯][系繫络絡]|致[电電]|[拨撥]打|微信|전화|연락|문의",
        "(?:tel|phone)_fax|tel|telephone|phones?|call|contact|sms|lxdh|lxfs",
    ),
    "account": (
        "[账帐帳賬][号號户戶]",
        "(?:bank_)?(?:account|acct|acnt|a c)|(?:checking|savings)(?:_acc(?:oun)?t)?|bank_(?:details|no|num"
        "|number)|yhzh",
    ),
    "driver_license": (
        "[驾駕](?:[驶駛](?:[证證]|[执執]照)|照)(?:[档檔]案)?(?:[编編]?[号號])?|운전면허",
        "(?:driv(?:ers?|er_s|ing)|drv|operator_s)_(?:licen[cs]e|lic)(?:_id)?|c?d_ln?|oln|jszh",
    ),
    "license": (
        "(?<![业業])[执執]照[号號]|면허증?번호",
        "lic(?:en[cs]e)?_(?:no|num|number|#)|licen[cs]e(?=_$)",
    ),
    # A person's or a company's, depending on the other headings.
    "registration": ("등[록기]번호", "registration_(?:no|number)"),
    "passport": ("[护護]照|여권|旅券", "passports?"),
    OTHER: (
        "(?:[学學工单單考票书書刊货貨批文]|考生|[报報]名|流水|序列|交易|登[记記]|注册|受理|申[请請]"
        "|[专專]利|[学學]籍|[证證])[号號]"
        "|(?:[会會][议議]|[资資][产產]|[项項]目|合同|[设設][备備])[号號]|(?:[运運工]|快[递遞])[单單]"
        "|[发發]票|存折|계좌|통장|운송장|청구기호"
        "|[编編][号號码碼]|代[码碼]|[条條]形?[码碼]|准考[证證]|一卡通卡?|(?:校[园園]|[学學]生|[会會][员員]"
        "|借[书書]|[饭飯])卡|[时時][间間]戳|金[额額]"
        "|[订訂][单單]|[传傳]真|群|학번|사번|교번|(?:수험|주문|접수|관리|일련|송장|승인|문서|과제|계좌|거래"
        "|예약|증서|출원|특허|상품|학수|고객)번호"
        "|(?:법인|사업자)(?:등록)?번호|학생증|바코드|코드|팩스|금액",
        "(?:student|staff|employee|library|campus|member|membership|candidate|applicant|application|order"
        "|invoice|receipt|tracking|serial|transaction|ticket|part|catalog|catalogue|grant|case|reference|ref"
        "|item|product|booking|confirmation|patent|accession|article|news|exam|award|project|asset|model"
        "|course|section|permit|contract|voucher|batch|lot|policy|requisition)"
        "s?(?:_id|_card)?|ids?|uid|isbn|issn|doi|orcid|imei|ean|upc|sku|qq|fax|bar_code|code|time_stamp|time"
        "|routing|aba|iban|date|amount|total|size|bytes|version|xh|xuehao",
    ),
}


@cache
def _compile_label_pattern() -> re.Pattern[str]:
    cjk = "|".join(f"(?P<{label}>{words})" for label, (words, _) in _WORDS.items())
    latin = "|".join(f"(?P<{label}_>{words.replace('_', ' ?')})" for label, (_, words) in _WORDS.items())
    return re.compile(f"(?=[^ -~])(?:{cjk})|(?<![a-z])(?=[a-z])(?:{latin})(?![a-z])")


@cache
def _compile_phrase_pattern() -> re.Pattern[str]:
    cjk = "|".join(words for words, _ in _WORDS.values())
    latin = "|".join(words.replace("_", " ?") for _, words in _WORDS.values())
    suffix = r"[编編]?[号號][码碼]?|[码碼]|方式|번호|처|증|(?: ?(?:numbers?|nos?|num)\b| ?#)"
    return re.compile(f"(?:(?:{cjk}|(?<![a-z])(?:{latin})(?![a-z]))(?:{suffix})?)+", re.I)


_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PUNCTUATION = re.compile(r"[^\w#]+|_")
_SPACE_IN_CJK = re.compile(r" (?=[^ -~])")
#: In these contexts the suffix only means "number", and is not an OTHER label.
_NUMBER_WORD = re.compile(r"(?<=[护護]照|份[证證]|行卡)[编編][号號]|(?<=passport) id\b")
_OWNER = re.compile(r" (?:of|for) the(?: [a-z]+){1,2}?(?: is)? ?$")
_LINKING_WORDS = re.compile(
    r"\b(?:numbers?|nos?|num|nr|is|are|was|at|on|me|value|content|phone|state|and(?= state))\b|[\s#]"
    r"|[号號码碼为為是]|如下|方式|번호|[은는이가처증]|\b(?:\d{1,2}|[a-z]{1,2})\b"
)


class LabelMatch(NamedTuple):
    """The labels that a string contains."""

    #: In order of occurrence.
    labels: tuple[str, ...]
    #: The number of letters of other words after the last label; a CJK character counts as three.
    distance: int


def find_label_phrases(text: str) -> list[str]:
    """Return the labels in `text` as they are written, without any other word."""
    return _compile_phrase_pattern().findall(_normalize_separators(text))


def _normalize_separators(text: str) -> str:
    return _SPACE_IN_CJK.sub("", _PUNCTUATION.sub(" ", _CAMEL_CASE_BOUNDARY.sub(" ", text)))


@lru_cache(maxsize=4096)
def match_labels(words: str) -> LabelMatch:
    words = _NUMBER_WORD.sub("", _normalize_separators(words).lower())
    # In "SSN of the applicant", the label is SSN and not applicant.
    if owner := _OWNER.search(words):
        head = match_labels(words[: owner.start()])
        if head.labels and not head.distance and set(match_labels(owner[0]).labels) <= {OTHER}:
            return head
    matches = list(_compile_label_pattern().finditer(words))
    rest = _LINKING_WORDS.sub("", words[matches[-1].end() :]) if matches else ""
    return LabelMatch(tuple(str(match.lastgroup).removesuffix("_") for match in matches), len(rest.encode()))
