"""The categories of personal data that a column's values, or a table's title, show."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial

from campuscrawl.sensitive.password_hashes import is_example_hash
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.rosters.headings import normalize_heading
from campuscrawl.sensitive.rosters.statements import STATEMENTS

_BLANK = compile_lazily(r"[\s/_.*-]*|n/?a|null|none|nan|tb[ad]|无|없음|해당 ?없음", re.I)
_SCORE = compile_lazily(r"((?:1[0-6]\d0|\d{1,3})(?:\.\d+)?) ?(?:[%分점]|/ ?[\d.]+)?(?: ?\(?[A-F][+-]?\)?)?")
_LETTER_GRADE = compile_lazily(
    r"[A-DF][+0Oo-]?|[EPSUWI]|NP|HD|[优優]秀?|良好?|中等?|不?[及合]格|缺考|不?通过|불?합격"
    r"|(?i:pass(?:ed)?|fail(?:ed)?|merit|distinction|first|third|2:[12])"
)
_FAILURE = compile_lazily(r"F|不[及合]格|(?i:fail(?:ed)?)")
_WORKPLACE = compile_lazily(
    r"大[学學]|[学學]院|^\w{1,6}[楼馆]|대학교|^\w+관 ?\d|\b(?:Room|Hall|Building|University|Dept)\b"
)
#: What follows a statement's keyword if that is the head of the phrase, and not a topic as in "cancer care".
_PHRASE_END = compile_lazily(
    r"(?:[a-z]*|[症病炎증병]|状态|倾向|处分|户|家庭|가정|계층|수급자)(?: ?[,;(].*)?", re.I
)
_DURATION = compile_lazily(r"""\d\d?[:'′分]\d\d[\d:."″秒]*""")
_AMOUNT = compile_lazily(r"(?!.*\d-\d+-\d)\D{0,12}\d[\d,. ~-]*\D{0,8}(?:[\d,.]+\D{0,4})?")
_YEAR = compile_lazily(r"(?<!\d)(1\d{3}|20\d\d)(?:\D|$|[01]\d[0-3]\d)")
_SHORT_DATE = compile_lazily(r"\d\d[01]\d[0-3]\d|\d\d?[./-]\w{1,3}[./-]\d\d|\d{5}")
_FULL_DATE = compile_lazily(r"\d{4}\D{1,2}\d\d?\D{1,2}\d\d?\D?|\d\d?[./-]\d\d?[./-]\d{4}|(?:19|20)\d{6}")
_STREET = compile_lazily(
    r"[路街巷道村弄苑区區镇组][^\d]{0,8}\d|[镇乡].{1,8}村|[로길동읍면리] ?\d|아파트"
    r"|\d+[A-Za-z]?,? (?:[\w.'-]+ ){1,4}(?i:st|street|ave|avenue|rd|road|dr|drive|ln|lane|blvd|way|ct|court"
    r"|pl|place|terrace|close|circle|crescent)\b"
)
_PASSWORD = compile_lazily(r"(?![<{%]|\$\{|.*(?:\*\*|xxx|\.\.\.))(?=.*[0-9A-Za-z])[!-~]{4,255}")
_NOT_PASSWORD = compile_lazily(
    r"(?i:true|false|required|optional|\w*password|secret|hidden|unchanged|reset|test|pass|foo|bar"
    r"|changeme)\d?"
)
_MAX_AGE = 100
_MIN_AGE = 15

#: What being listed under a title says about a person. Matched against `normalize_heading`.
_TITLES = {
    "health": compile_lazily(
        "心理(?:危机|预警|问题|异常|重点|普查|筛查)|重点关注学生|残疾[学大]|患病|确诊|阳性|因病|病假"
        "|特殊体质|体检(?:异常|不合格|复查)|传染病"
        "|장애 ?학생|확진자|고위험군|유소견|질병 ?휴학|질환자|심리 ?상담 ?(?:대상|신청)"
        "|students? with disabilit|disability accommodation|counsell?ing (?:client|referral)|medical (?:leave"
        "|withdrawal)|tested positive|positive cases"
    ),
    "hardship": compile_lazily(
        "经济困难|困难(?:学?生|认定|补助|职工)|贫困[学生]|特困|低保|建档立卡|助学金|助学贷款|欠费"
        "|가계 ?곤란|저소득|기초생활|차상위|생활비 ?지원|hardship|need based|pell grant|emergency (?:fund|aid"
        "|grant)|low income"
    ),
    "discipline": compile_lazily(
        "处分|违纪|作弊|学业[预警]|通报批评|징계|학사경고|부정행위|제적"
        r"|\bdisciplinary|misconduct|academic (?:probation|dismissal)|(?:conduct|integrity|code) violation"
        "|(?:suspended|expelled) students"
    ),
    "grades": compile_lazily(
        r"成绩|分数|绩点|성적|점수|채점|\b(?:grades|grade ?book|marks|scores?|gpa|cj|cheng ?ji|(?:exam"
        r"|test) results)\b"
    ),
    "income": compile_lazily(r"工资|薪酬|급여|연봉|\b(?:payroll|salary|salaries)\b"),
}
#: The people listed work on the title's subject, or the title is that of a rule or an event.
_NOT_SUBJECTS = compile_lazily(
    "委员|小组|评审|工作人员|志愿者|先进|获奖|表彰|征文|培训|讲座|办法|规定|条例|值班|联系|咨询|捐|위원|담당"
    "|도우미|봉사|수상|규정|서포터|센터|기부"
    r"|\b(?:committee|panel|board|staff|team|office|officers|volunteers?|policy|workshop|seminar|donors?"
    r"|contacts?|winners?|research|speakers?|training|members)\b"
)
CONTEST = compile_lazily(
    "运动会|校运|田径|[比竞大联决预]赛|锦标|马拉松|越野|获奖|\\d米|跳[高远]|铅球|[篮足排]球|评比|排行|대회"
    "|경기(?![도대])|마라톤"
    "|공모전|수상|리그|경진|선수권|체전"
    r"|\b(?:race|marathon|\d+ ?k|\d+ ?m|tournament|championships?|league|contest|competition|leaderboard"
    r"|standings|athletics|regatta|olympiad|hackathon|cup|meet|golf|chess|winners|awards|games|jump"
    r"|shot put|benchmarks?|trivia|quiz (?:night|bowl)|bowling|gymnastics|archery|debate|invitational)\b"
)
_LIST_WORD = compile_lazily(
    "名[单册]|汇总|一览|统计|台账|公示|通报|决定|[记息况细]表|명단|명부|대상자|현황|내역|목록"
    r"|\b(?:list|roster|register|recipients|students|cases|log|records|applicants|clients|referrals)\b"
)
_SENTENCE = compile_lazily(r"[。;]|(?<=[^ -~])[,:]|(?<=[a-z다])\.(?: |$)")
_INTRODUCTION = compile_lazily(r"名单|如下|以下|명단|아래와|다음과|\b(?:following|below)\b", re.I)
_MAX_TITLE_LENGTH = 120


def select_filled(values: Sequence[str]) -> list[str]:
    return [value for value in values if not _BLANK.fullmatch(value)]


def get_share(values: Sequence[str], predicate: Callable[[str], object]) -> float:
    """Return the fraction of `values` that satisfy `predicate`; 0 if there are none."""
    return sum(1 for value in values if predicate(value)) / len(values) if values else 0


def are_marks(values: Sequence[str], *, may_be_small: bool = False) -> bool:
    """Return whether `values` are scores or grades, as opposed to times or row numbers.

    Without `may_be_small`, integers of up to 12 are taken for school years or credits.
    """
    if get_share(values, lambda value: _SCORE.fullmatch(value) or _LETTER_GRADE.fullmatch(value)) < 0.7:
        return False
    if not all(map(str.isdecimal, values)):
        return True
    numbers = [int(value[:9]) for value in values]
    return (may_be_small or max(numbers) > 12) and (
        len(numbers) < 3 or numbers != [*range(numbers[0], numbers[0] + len(numbers))]
    )


def are_exam_scores(values: Sequence[str]) -> bool:
    """Return whether `values` are distributed like marks out of 100 or 150, or like letter grades."""
    if not are_marks(values) or len(set(values)) < min(3, len(values)):
        return False
    scores = sorted(float(match[1]) for value in values if (match := _SCORE.fullmatch(value)))
    if not scores:
        return any(len(value) > 1 for value in values)
    return scores[0] <= 100 and scores[len(scores) // 2] >= 50 and scores[-1] <= 150


def are_outcomes(values: Sequence[str]) -> bool:
    """Return whether `values` are grades in letters or words, of which at least one is a failure."""
    return get_share(values, _LETTER_GRADE.fullmatch) >= 0.9 and any(map(_FAILURE.fullmatch, values))


def are_signed_grades(values: Sequence[str]) -> bool:
    """Return whether `values` are letter grades such as B+, and not groups or blood types."""
    has_modifier = any(re.fullmatch("[CD][+0-]|[AB]0", value) for value in values)
    return has_modifier and get_share(values, _LETTER_GRADE.fullmatch) >= 0.9


def are_durations(values: Sequence[str]) -> bool:
    return get_share(values, _DURATION.fullmatch) >= 0.7


def are_amounts(values: Sequence[str]) -> bool:
    return get_share(values, _AMOUNT.fullmatch) >= 0.6


def are_passwords(values: Sequence[str]) -> bool:
    def is_password(value: str) -> bool:
        return bool(_PASSWORD.fullmatch(value)) and not (
            _NOT_PASSWORD.fullmatch(value) or is_example_hash(value)
        )

    return get_share(values, is_password) >= 0.7


def are_birth_dates(values: Sequence[str], *, has_heading: bool) -> bool:
    """Return whether `values` are the birth dates of living people."""
    this_year = date.today().year

    def is_birth_date(value: str) -> bool:
        if "*" in value or not (has_heading or _FULL_DATE.fullmatch(value)):
            return False
        if _SHORT_DATE.fullmatch(value):
            return True
        year = _YEAR.search(value)
        return bool(year and (0 if has_heading else _MIN_AGE) <= this_year - int(year[1]) < _MAX_AGE)

    return get_share(values, is_birth_date) >= 0.7


def are_historical_dates(values: Sequence[str]) -> bool:
    last_year = date.today().year - _MAX_AGE
    return (
        get_share(values, lambda v: len(v) != 6 and (year := _YEAR.search(v)) and int(year[1]) <= last_year)
        >= 0.7
    )


def are_addresses(values: Sequence[str], *, has_heading: bool) -> bool:
    """Return whether `values` are distinct postal addresses. People who share one work there."""

    def is_address(value: str) -> bool:
        is_detailed = has_heading and len(value.encode()) > 14 and (" " in value or not value.isascii())
        is_public = "@" in value or "**" in value or _WORKPLACE.search(value)
        return not is_public and (is_detailed or bool(_STREET.search(value)))

    return get_share(values, is_address) >= 0.6 and len(set(values)) >= min(2, len(values))


def find_stated_categories(values: Sequence[str], *, has_heading: bool) -> list[str]:
    """Return the categories that `values` state in words. `has_heading` is for one such as "reason"."""

    def is_stated(pattern: re.Pattern[str], value: str) -> bool:
        return any(has_heading or _PHRASE_END.fullmatch(value, m.end()) for m in pattern.finditer(value))

    min_share = 0.3 if has_heading else 0.5
    return [
        category
        for category, pattern in STATEMENTS.items()
        if get_share(values, partial(is_stated, pattern)) >= min_share
    ]


def normalize_titles(lines: Sequence[str]) -> list[str]:
    """Return the normalized `lines` that are titles, or sentences that introduce a list."""
    titles = []
    for line in lines:
        if not _SENTENCE.search(line) and 0 < len(line) <= _MAX_TITLE_LENGTH:
            titles.append(normalize_heading(line))
        else:
            titles += map(normalize_heading, filter(_INTRODUCTION.search, _SENTENCE.split(line)))
    return titles


def find_title_categories(titles: Sequence[str], *, lists_students: bool) -> set[str]:
    """Return the categories that the normalized `titles` name, nearest first.

    Unless the table itself `lists_students`, a title must announce a list: a notice also has its contacts.
    """
    categories: set[str] = set()
    is_about_staff = False
    for index, title in enumerate(titles):
        named = {name for name, pattern in _TITLES.items() if pattern.search(title)}
        list_word = _LIST_WORD.search(title)
        # A site's name may follow.
        subject = title[: list_word.end()] if list_word and not title.isascii() else title
        is_about_staff |= bool((named or not index) and _NOT_SUBJECTS.search(subject))
        is_listed = not is_about_staff and (list_word or lists_students)
        categories |= named if is_listed else named & {"grades", "income"}
    return categories
