"""Detection of personal bank account numbers, which have no common checksum and so require a label."""

import re
from collections.abc import Iterator

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.numbers import is_sequence
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.payments import is_common_card
from campuscrawl.sensitive.person_names import is_known_name, is_labelled_name
from campuscrawl.sensitive.samples import find_label
from campuscrawl.sensitive.secret_context import get_surroundings
from campuscrawl.sensitive.text import Text

_CONTEXT_LENGTH = 120
_CJK_KEYWORDS = "账帐帳賬折行좌뱅협행통금국한리나업일티토"
_WRAPPED_CARD = compile_lazily(r"\d[\d ]{7,22}\n[\d ]{0,12}\d")
_NUMBER = compile_lazily(
    r"\d{4}(?: \d{4}){1,3}(?: \d{1,4})?(?![\d-])|\d{2,6}(?: \d{2,8}){2,3}(?![\d-])|\d(?:-?\d)+"
)
_NOT_WHOLE = compile_lazily(r"[A-Za-z*]|[.,]\d")
#: Matched backwards. The last form is a code such as CVE-2019-11494.
_NOT_WHOLE_BEFORE = compile_lazily(rf"{_NOT_WHOLE.pattern}|-[A-Z]")
_NOT_ACCOUNT = compile_lazily(r"(?:19|20)\d\d-\d\d?-\d\d?|0\d\d?-\d{3,4}-\d{4}|1[5-8]\d\d-\d{4}")
_BANK_LABEL = compile_lazily("[银銀]行[账帐帳賬]|存折|계좌|통장|bank|yhzh", re.I)
#: These name a bank account only near a word of _BANKING, or if the number is that of a bank card.
_ACCOUNT_LABEL = compile_lazily("[账帐帳賬][号號户戶]|account|acct|acnt|^a c|checking|savings", re.I)
_BANKING = compile_lazily(
    r"[银銀]行|[开開][户戶]|[工农建中交招]行|支行|信用社|收款|[户戶]名|[工薪][资資]|[转汇][入至账]|退[款费]"
    r"|报销|劳务"
    r"|은행|예금주"
    r"|(?<!world )(?<!question )(?<!data )(?<!food )(?<!test )(?<![a-z])bank|routing"
    r"|(?:checking|savings).acc|refund|reimburs|payroll|deposit|stipend|honorari"
    r"|\b(?:chase|wells fargo|pnc|citibank|capital one|hsbc|barclays|lloyds|natwest|santander)\b"
    r"|\b(?:aba|ach|bsb|ifsc|swift|wire|payee|beneficiary)\b|sort.?code|credit union",
    re.I,
)
#: An account that is named as another kind.
_OTHER_ACCOUNT = compile_lazily(
    r"""(?: (?:会议|上网|登[录陆]|用户|邮箱|系统|平台|门户|微信|支付宝|qq|vpn)[账帐]
          | \b(?: student|user|customer|library|e-?mail|portal|login|online|cloud|aws|zoom|ledger|gl|grant
                | project|fund|expense|budget|fedex|ups|dhl|shipping|utility|electric|billing )[ _]acc )
        [^\n\t,.。]{0,16}\Z""",
    re.I | re.X,
)
_KOREAN_BANK = (
    "은행|뱅크|농협|신협|수협|우체국|새마을금고|(?<![가-힣])(?:국민|신한|우리|하나|기업|씨티|제일|토스|카뱅)"
)
_BANK_BEFORE = compile_lazily(rf"(?:{_KOREAN_BANK})[\s:)\]/,]{{0,3}}\Z")
_BANK_AFTER = compile_lazily(rf"[ (/]{{1,3}}[가-힣A-Z]{{0,4}}(?:{_KOREAN_BANK})(?![가-힣])")
_CHINESE_BANK_BEFORE = compile_lazily(r"(?:[银銀支分工农建中交招]行|信用社)[ :),\t]{0,3}\Z")
#: A label that the bank's name separates from its number.
_ACCOUNT_AT_BANK = compile_lazily(
    r"[Aa]ccount(?: number| no\.?)? (?:at|with)(?: [A-Z][\w.&]*){1,4}(?: is|:|,)? \Z"
)
#: A Korean word of three syllables, unless it ends as a noun of payment or with a particle.
_KOREAN_WORD = compile_lazily("(?<![가-힣])[가-힣]{3}(?<![금비처료좌는로을를의시서용])(?![가-힣])")
_OPENING_BANK = compile_lazily("[开開][户戶][银銀]?行")
_ORGANIZATION = (
    "大[学學]|[学學]院|公司|基金[会會]|[学學协協委员][会會]|中心|[财財][务務政]|대학|학회|협회|재단|협력단"
    "|주식회사|\\(주\\)|센터|학생회"
    r"|universit|college|foundation|institute|association|society|regents|trustees|\b(?:inc|llc|ltd)\b"
)
_HOLDER = compile_lazily(
    r"(?:[户戶] *名(?:称)?|收款(?:人|单位|方)|[账帐][户号]名称?|单位名称|开户名称?|예금주명?"
    r"|account (?:name|holder|title)"
    r"|beneficiary(?: name)?|payee|payable to)[ :\t]*([^\n\t,;。]{2,60})",
    re.I,
)
_BRANCH_NAME = compile_lazily(r"[一-鿿]{1,12}(?:[支分]行|分理[处處])|[가-힣]{1,10}(?:지점|출장소)")
_HAS_ORGANIZATION = compile_lazily(_ORGANIZATION, re.I)
_PAYMENT_REQUEST = compile_lazily(
    r"对公|捐[赠款]|汇款|缴[费纳]|(?<!劳)[学会务名册]费|입금 ?계좌|납부|후원|기부|기금|[가록]비|등록금"
    r"|가상 ?계좌"
    r"|donat|\bgifts?\b|tuition|wire (?:transfer|instruction)|remit|registration fee",
    re.I,
)
_PERSON_HEADING = compile_lazily("姓 *名|学号|工号|성 *명|이 *름|학번|사번|student|employee", re.I)
_NAMED_PERSON = compile_lazily(
    r"(?:姓 *名|[领收]款人|报销人|申请人|本人|성 *명|이 *름|신청인|^(?:Full )?[Nn]ame|Employee"
    r"|Student)[ :\t]*"
    r"([^\n\t,:(/]{2,30})",
    re.M,
)
_REFUND = compile_lazily(
    "退|发放|本人|个人|장학|환불|환급|지급|본인|refund|payroll|direct deposit|reimburs|stipend", re.I
)


class BankAccountDetector:
    """Detects labelled account numbers, except those that an organization publishes to be paid."""

    def find(self, text: Text) -> Iterator[Hit]:
        if not (text.long_numbers and _has_keyword(text)):
            return
        plain, end = text.plain, 0
        for start, _ in text.long_numbers:
            if start < end or not (number := _NUMBER.match(plain, start)):
                continue
            wrapped = _WRAPPED_CARD.match(plain, start)
            if wrapped and is_common_card(_remove_separators(wrapped[0])):
                number = wrapped
            end = number.end()
            hit = Hit("bank_account", start, end, _remove_separators(number[0]))
            if (
                8 <= len(hit.value) <= 21
                and not (_NOT_WHOLE.match(plain, end) or _NOT_ACCOUNT.fullmatch(number[0]))
                and not _NOT_WHOLE_BEFORE.match(plain[max(0, start - 2) : start][::-1])
                and _has_account_label(text, hit)
                and not is_sequence(hit.value)
            ):
                yield hit._replace(certain=not _is_organization_account(text, hit))


def resolve_account_overlaps(hits: list[Hit], text: Text) -> list[Hit]:
    """Return `hits` with one kind for each account number.

    It is an ID or a mobile number if it is valid as one. It is also a card if it is labelled as one.
    """
    if not (accounts := {hit.start: hit for hit in hits if hit.kind == "bank_account"}):
        return hits
    other_starts = {hit.start for hit in hits if hit.certain and hit.kind not in ("bank_account", "card")}

    def is_duplicate(hit: Hit) -> bool:
        if hit.kind == "card" and (account := accounts.get(hit.start)) and account.end >= hit.end:
            return "卡" not in find_label(text, hit)
        return hit.kind == "bank_account" and hit.start in other_starts

    return [hit for hit in hits if not is_duplicate(hit)]


def _remove_separators(written: str) -> str:
    return re.sub(r"\D", "", written)


def _has_keyword(text: Text) -> bool:
    if "account" in text.keywords:
        return True
    return not text.plain.isascii() and any(keyword in text.plain for keyword in _CJK_KEYWORDS)


def _get_context(text: Text, hit: Hit) -> str:
    return get_surroundings(text.plain, hit.start, _CONTEXT_LENGTH, hit.end - hit.start + _CONTEXT_LENGTH)


def _has_account_label(text: Text, hit: Hit) -> bool:
    label = find_label(text, hit)
    before = text.plain[max(0, hit.start - 60) : hit.start]
    if _ACCOUNT_AT_BANK.search(before):
        return bool(_BANKING.search(_get_context(text, hit)))
    is_adjacent = bool(text.get_labels(hit.start, hit.end, adjacent=True)) or ":" in before[-30:]
    if _BANK_LABEL.search(label):
        return is_adjacent or not label.isascii()
    if not label:
        if len(hit.value) >= 16 and _CHINESE_BANK_BEFORE.search(before):
            return True
        return len(hit.value) >= 10 and bool(
            _BANK_BEFORE.search(before) or _BANK_AFTER.match(text.plain, hit.end)
        )
    headers = text.columns.get_header_texts(hit.start)
    contexts = [_get_context(text, hit), *headers]
    if "卡" in label and not _ACCOUNT_LABEL.search(label):
        # A payee's details give a debit card's number as the account.
        return len(hit.value) >= 16 and any(map(_OPENING_BANK.search, contexts))
    if not _ACCOUNT_LABEL.search(label) or any(map(_OTHER_ACCOUNT.search, [before, *headers[:1]])):
        return False
    return is_common_card(hit.value) or (is_adjacent and any(map(_BANKING.search, contexts)))


def _is_organization_account(text: Text, hit: Hit) -> bool:
    context = _get_context(text, hit)
    line = (
        text.plain[max(0, hit.start - _CONTEXT_LENGTH) : hit.start].rpartition("\n")[2]
        + text.plain[hit.start : hit.end + _CONTEXT_LENGTH].partition("\n")[0]
    )
    # A branch is often named after the campus that it serves.
    line = _BRANCH_NAME.sub("", line)
    if holder := _HOLDER.search(line) or (line.count("\t") < 2 and _HOLDER.search(context)):
        if _HAS_ORGANIZATION.search(holder[1]):
            return True
        if is_labelled_name(holder[1].strip(" )")):
            return False
    if any(is_labelled_name(name.strip()) for name in _NAMED_PERSON.findall(context)):
        return False
    # Banks issue cards to people.
    if is_common_card(hit.value) and not _HAS_ORGANIZATION.search(line):
        return False
    if "\t" in line and any(map(_PERSON_HEADING.search, text.columns.get_header_texts(hit.start))):
        return False
    # The holder's name conventionally follows the number.
    cells = [*re.split("[\t,:()]", line), text.plain[hit.end : hit.end + 20].partition("\n")[0]]
    if any(is_known_name(cell.strip(" '\"")) for cell in cells):
        return False
    has_holder_column = "\t" in line and any(map(_HOLDER.search, text.columns.get_header_texts(hit.start)))
    if has_holder_column or any(map(is_known_name, _KOREAN_WORD.findall(line))):
        return bool(_HAS_ORGANIZATION.search(line))
    is_request = _PAYMENT_REQUEST.search(context) and not _REFUND.search(context)
    return bool(is_request or (_HAS_ORGANIZATION.search(line) and not _REFUND.search(line)))
