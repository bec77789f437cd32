"""Classification of one table: whom it identifies, and what it says about them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from typing import NamedTuple

from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.person_names import (
    has_known_latin_name,
    has_name_form,
    is_known_name,
    is_labelled_name,
    is_masked_name,
)
from campuscrawl.sensitive.rosters import values
from campuscrawl.sensitive.rosters.headings import IDENTIFIER_ROLES, Heading, classify_heading
from campuscrawl.sensitive.rosters.values import get_share
from campuscrawl.sensitive.tables.model import Row, Table

_SAMPLE_ROWS = 200
_MAX_COLUMNS = 100
#: With fewer people, a table needs an explicit heading for both the name and the category.
_MIN_PEOPLE = 3
_NAME = compile_lazily(r"[^\W\d_][^\d@=/:<>{}]{0,39}\d{0,3}")
_STUDENT_NUMBER = compile_lazily(r"[A-Za-z]{0,3}-?\d{2,}-?\d{3,12}[A-Za-z]?")
_EXPLICIT_HEADING = compile_lazily("名|号|명|이름|번|name|id")
#: Only people have these, so a "name" beside one is a person's.
_PERSONAL_ROLES = frozenset({"number", "birth", "hardship", "income", "course_mark"})
#: In a PDF, only a space may separate a narrow cell from its neighbor.
_JOINED_CELLS = compile_lazily(r"(?<=\d{6}) (?=[^\W\d])|(?<=[^ -~]) (?=\d{6})")
_CLASS_WORDS = frozenset({"班级", "年级", "专业", "학년", "학과", "전공", "major"})
_PATIENT_WORDS = frozenset({"patient", "patient name", "患者", "病人", "来访者", "환자", "환자명", "내담자"})
_STUDENT_HEADING = compile_lazily(
    "[学考][生员]|학생|수강생|응시자|stu|pupil|learner|advisee|trainee|candidate|exam"
)
#: For people who are listed by a public role: the categories that are their own, and not of their work.
_CATEGORIES_BY_ROLE = {
    "teacher": ("income", "passwords", "birth_and_address", "discipline"),
    "other_person": ("passwords",),
}
#: The roles whose column may hold the subjects' names, as "injured player" does, in order of preference.
_SUBJECT_ROLES = (
    "",
    "contest",
    "discipline",
    "health",
    "hardship",
    "note",
    "assessment",
    *_CATEGORIES_BY_ROLE,
)
_OLD_YEAR = compile_lazily(r"1[7-9]\d\d[年년]?")
_LOGIN = compile_lazily(r"[\w.@+-]{2,60}")
_EXAMPLE_NAME = compile_lazily(
    r"[张張]三|李四|王五|홍길동|김철수|(?i:j\w+ (?:doe|smith)|alice|bob|.*(?:example|sample).*)|.*[示样]例.*"
)
_JOB_TITLE = compile_lazily(
    r"教授|讲师|主任|医师|研究员|咨询师|교수|전문[의가]|팀장|상담(?:심리)?사"
    r"|\b(?:Professor|Lecturer|Director|Dr|MD|PhD|PsyD|LCSW|Psychologist)\b"
)
_NEGATION = compile_lazily(r"否|健康|良好|正常|양호|정상|건강|(?i:no?|false|good|healthy|0)")


class Roster(NamedTuple):
    """The private data in one table."""

    start: int
    #: The name and number of each person. They are not masked.
    people: list[str]
    categories: set[str]
    #: The known words in the headings of the columns that identify people or hold a category.
    heading_words: list[str]
    #: False if only numbers or logins identify the people.
    has_names: bool


class _Column(NamedTuple):
    position: int
    role: str
    word: str
    #: The values in the first rows, except blank ones.
    sample: list[str]


def is_header(cells: Row) -> bool:
    """Return whether `cells` are the header of a table that may be about people."""
    if len(cells) < 2 or any(map(_STUDENT_NUMBER.fullmatch, cells)):
        return False
    cells = [cell for cell in cells[:_MAX_COLUMNS] if cell and "@" not in cell]
    headings = list(map(classify_heading, cells))
    if not (indexes := [index for index, each in enumerate(headings) if each.role in IDENTIFIER_ROLES]):
        return False
    # A form has a value after each heading, and a data row may have a cell such as "student".
    names = [index for index, cell in enumerate(cells) if not headings[index].role and is_known_name(cell)]
    is_explicit = any(_EXPLICIT_HEADING.search(headings[index].word) for index in indexes)
    role_count = sum(bool(each.role) for each in headings)
    return not names or (is_explicit and (indexes[0] + 1 not in names or role_count * 2 > len(cells)))


def classify_table(table: Table, document_titles: Sequence[str]) -> Roster | None:
    """Return the roster in `table`, or None. `document_titles` are the sheet's, page's and file's names."""
    if not table.rows:
        return None
    titles = values.normalize_titles([*table.titles, *document_titles])
    return next(filter(None, (_classify_layout(layout, titles) for layout in _iter_layouts(table))), None)


def _iter_layouts(table: Table) -> Iterator[Table]:
    """Yield the readings of `table`: as it is, with joined cells split, and with a person in each column."""
    first, *rest = table.rows
    if not table.headings and len(rest) > 1 and _is_unknown_header(first, rest[0]):
        table = replace(table, headings=first, rows=rest)
    yield _stack_blocks(table)
    if _JOINED_CELLS.search("\t".join(table.rows[-1])):
        yield replace(table, rows=[_JOINED_CELLS.sub("\t", "\t".join(row)).split("\t") for row in table.rows])
    rows = [table.headings, *table.rows] if table.headings else table.rows
    if any(map(_is_row_of_names, rows[:3])):
        headings, *transposed = map(list, zip_longest(*rows[:_MAX_COLUMNS], fillvalue=""))
        yield replace(table, headings=headings, rows=transposed)


def _is_row_of_names(cells: Row) -> bool:
    """Return whether `cells` are a name's heading followed by values, and not by further headings."""
    if len(cells) <= _MIN_PEOPLE or classify_heading(cells[0]).role not in ("name", "label"):
        return False
    others = cells[1:_MAX_COLUMNS]
    return get_share(others, lambda cell: classify_heading(cell).role) < 0.5


def _is_unknown_header(cells: Row, next_row: Row) -> bool:
    """Return whether `cells` are a header, although no heading is known to identify people."""
    has_number, has_number_below = (any(cell[:1].isdigit() for cell in row) for row in (cells, next_row))
    if has_number or not any(classify_heading(cell).role for cell in cells[:_MAX_COLUMNS]):
        return False
    # A Korean noun for a person, such as 이용자, may start with a surname.
    names = (cell for cell in cells if is_known_name(cell) and not cell.endswith(("자", "인", "생", "명")))
    return has_number_below or all(classify_heading(name).role for name in names)


def _stack_blocks(table: Table) -> Table:
    """Return `table` with its side-by-side blocks, which repeat the headings, below each other."""
    headings = [heading.strip().partition("\n")[0] for heading in table.headings[:_MAX_COLUMNS]]
    for heading in headings:
        if headings.count(heading) > 1 and classify_heading(heading).role in ("name", "label", "number"):
            first = headings.index(heading)
            width = headings.index(heading, first + 1) - first
            if width > 1 and headings[first + 1] in headings[first + width :]:
                starts = range(0, len(headings), width)
                rows = [row[start : start + width] for start in starts for row in table.rows]
                return replace(table, headings=table.headings[:width], rows=rows)
    return table


def _classify_layout(table: Table, titles: list[str]) -> Roster | None:
    columns = _build_columns(table)
    if any(map(_is_historical, columns)):
        return None
    names = _find_name_columns(columns, titles)
    numbers = [
        c for c in columns if c.role == "number" and get_share(c.sample, _STUDENT_NUMBER.fullmatch) > 0.6
    ]
    if numbers and names and names[0].role == "other_person":
        # These are the advisors of the people whom the numbers identify.
        names = []
    elif not names and any(c.role in ("name", "label") and c.sample for c in columns):
        # The names are masked, or they are names of things.
        numbers = []
    logins = [c for c in columns if c.role == "login" and get_share(c.sample, _LOGIN.fullmatch) > 0.7]
    if not (identifiers := [*names, *numbers[:1]] or logins[:1]):
        return None
    others = [column for column in columns if column.sample and column not in identifiers]
    evidence = _find_evidence(columns, others, titles)
    if not names and not numbers:
        evidence = [(category, column) for category, column in evidence if category == "passwords"]
    if own_categories := _CATEGORIES_BY_ROLE.get(names[0].role if names else ""):
        evidence = [(category, column) for category, column in evidence if category in own_categories]
    is_explicit = bool(evidence) and bool(names) and names[0].role == "name"
    categories = {category for category, _ in evidence}
    if not categories and (names or numbers) and not own_categories:
        categories = _infer_categories(table, columns, others, titles, has_names=bool(names))
    if not categories:
        return None
    people = _list_people(table, identifiers, [column for _, column in evidence])
    if len(people) < _MIN_PEOPLE and not (
        is_explicit and people and not all(map(_EXAMPLE_NAME.fullmatch, names[0].sample))
    ):
        return None
    sample_columns = sorted([*identifiers, *(column for _, column in evidence)])
    return Roster(table.start, people, categories, [c.word for c in sample_columns if c.word], bool(names))


def _build_columns(table: Table) -> list[_Column]:
    sample = replace(table, rows=table.rows[:_SAMPLE_ROWS])
    headings = [classify_heading(heading.strip()) for heading in table.headings[:_MAX_COLUMNS]]
    width = min(max(map(len, sample.rows)), _MAX_COLUMNS)
    headings += [Heading()] * (width - len(headings))
    return [
        _Column(index, *heading, values.select_filled(sample.get_column(index)))
        for index, heading in enumerate(headings)
    ]


def _find_name_columns(columns: list[_Column], titles: list[str]) -> list[_Column]:
    declared = [column for column in columns if column.role in ("name", "label") and column.sample]
    if any(get_share(column.sample, is_masked_name) >= 0.5 for column in declared):
        return []
    is_about_people = any(c.role in _PERSONAL_ROLES or c.word == "diagnosis" for c in columns) or any(
        "student" in title for title in titles
    )

    has_name_parts = {"first", "last"} <= {column.word for column in declared}

    def has_names(column: _Column) -> bool:
        if column.role != "name" and _share_last_word(column.sample):
            return False
        if column.role == "name" or (has_name_parts and column.role == "label"):
            return get_share(column.sample, _NAME.fullmatch) >= 0.7
        if column.role == "label" and is_about_people and get_share(column.sample, _may_be_name) >= 0.7:
            return True
        if column.role == "label" and get_share(column.sample, has_known_latin_name) >= 0.6:
            return get_share(column.sample, _NAME.fullmatch) >= 0.7
        return (
            get_share(column.sample, _may_be_name) >= 0.7
            and get_share(column.sample, is_known_name) >= (0.2 if column in declared else 0.4)
            and len(set(column.sample)) >= min(_MIN_PEOPLE, len(column.sample))
        )

    if names := list(filter(has_names, declared)):
        return names[:2]
    candidates = (c for role in _SUBJECT_ROLES for c in columns if c.role == role)
    return [] if declared else list(islice(filter(has_names, candidates), 1))


def _share_last_word(names: list[str]) -> bool:
    """Return whether all `names` end alike, as those of buildings do: "Young Hall", "Alvarez Hall"."""
    last_words = {name.rpartition(" ")[2] for name in names if name.isascii() and " " in name}
    return len(last_words) == 1 and len({name for name in names if " " in name}) > _MIN_PEOPLE


def _may_be_name(value: str) -> bool:
    return has_name_form(value) or is_labelled_name(value)


def _find_evidence(
    columns: list[_Column], others: list[_Column], titles: list[str]
) -> list[tuple[str, _Column]]:
    """Return each category that one of `others` holds, with that column."""
    is_contest = _is_contest(columns, titles)
    is_directory = _is_directory(columns)
    evidence = []
    for column in others:
        role, sample = column.role, column.sample
        if role in ("health", "hardship", "discipline"):
            is_held = get_share(sample, _NEGATION.fullmatch) < 1 and not (is_contest and role == "discipline")
            evidence += [(role, column)] * is_held
        elif role == "income" and values.are_amounts(sample):
            evidence.append(("income", column))
        elif role == "password" and values.are_passwords(sample):
            evidence.append(("passwords", column))
        elif role == "course_mark" or (role == "mark" and not is_contest):
            evidence += [("grades", column)] * values.are_marks(
                sample, may_be_small=column.word in ("quiz", "homework", "hw", "挂科")
            )
        elif role == "subject" and not is_contest:
            evidence += [("grades", column)] * values.are_exam_scores(sample)
        elif role in ("note", "") and not is_directory and (role or not is_contest) and len(sample) > 1:
            stated = values.find_stated_categories(sample, has_heading=bool(role))
            if is_contest:
                stated = [category for category in stated if category == "hardship"]
            elif role and (
                values.are_outcomes(sample)
                or (column.word in ("result", "results") and values.are_exam_scores(sample))
            ):
                stated.append("grades")
            evidence += [(category, column) for category in stated]
    births = [
        c
        for c in others
        if c.role in ("birth", "") and values.are_birth_dates(c.sample, has_heading=bool(c.role))
    ]
    addresses = [
        c
        for c in others
        if c.role in ("address", "") and values.are_addresses(c.sample, has_heading=bool(c.role))
    ]
    if births and addresses:
        evidence += [("birth_and_address", births[0]), ("birth_and_address", addresses[0])]
    return evidence


def _infer_categories(
    table: Table, columns: list[_Column], others: list[_Column], titles: list[str], *, has_names: bool
) -> set[str]:
    """Return the categories that no heading states, from the title and the form of the values."""
    roles = {column.role for column in columns}
    if _is_contest(columns, titles):
        return set()
    unknown = [column.sample for column in others if column.role in ("", "note", "subject", "assessment")]
    has_numbers = "number" in roles or any(get_share(s, _STUDENT_NUMBER.fullmatch) > 0.8 for s in unknown)
    lists_students = has_numbers or any(column.word in _CLASS_WORDS for column in columns)
    stated = values.find_title_categories(titles, lists_students=lists_students)
    score_count = sum(map(values.are_exam_scores, unknown))
    categories = set() if _is_directory(columns) else stated - {"grades", "income"}
    # The tiers of a PDF's header may not be aligned with the columns.
    is_about_marks = "grades" in stated or any(
        c.role in ("mark", "course_mark")
        and not (c.sample and len(c.sample) == len(table.rows[:_SAMPLE_ROWS]))
        for c in columns
    )
    has_students = lists_students or any(_STUDENT_HEADING.search(c.word) for c in columns if c not in others)
    assessments = [c.sample for c in others if c.role == "assessment" and values.are_marks(c.sample)]
    is_about_marks |= len(assessments) + (has_students or "course" in " ".join(table.headings).lower()) > 1
    is_mark_sheet = has_names and ((has_students and score_count > 1) or (has_numbers and not table.headings))
    has_grades = any(map(values.are_outcomes, assessments)) or (
        has_students and any(values.are_signed_grades(s) or values.are_outcomes(s) for s in unknown)
    )
    if has_grades or (score_count and (is_about_marks or is_mark_sheet)):
        categories.add("grades")
    if has_names and any(column.role == "name" and column.word in _PATIENT_WORDS for column in columns):
        categories.add("health")
    if "income" in stated and any(values.are_amounts(s) and not values.are_marks(s) for s in unknown):
        categories.add("income")
    return categories


def _is_contest(columns: list[_Column], titles: list[str]) -> bool:
    """Return whether the table has the results of a race or a competition, which are public."""
    if any(map(values.CONTEST.search, titles)):
        return True
    # A class's marks may have a rank or a team too.
    if any(column.role in ("number", "course_mark", "subject") for column in columns):
        return False
    if any(c.role == "contest" or (not c.role and values.are_durations(c.sample)) for c in columns):
        return True
    is_class = any(c.word in _CLASS_WORDS or values.are_outcomes(c.sample) for c in columns)
    return not is_class and any(column.role == "rank" for column in columns)


def _is_historical(column: _Column) -> bool:
    is_date = column.role == "birth" or (
        column.role in ("", "other") and get_share(column.sample, _OLD_YEAR.fullmatch) > 0.9
    )
    return column.role == "death" or (is_date and values.are_historical_dates(column.sample))


def _is_directory(columns: list[_Column]) -> bool:
    """Return whether the people are listed with their jobs, so that a disease is their field of work."""
    return any(
        column.role == "job"
        or (column.role != "other_person" and get_share(column.sample, _JOB_TITLE.search) > 0.3)
        for column in columns
    )


def _list_people(table: Table, identifiers: list[_Column], evidence: list[_Column]) -> list[str]:
    """Return the distinct identities in the rows that have a value in one of the `evidence` columns."""
    identities = zip(*(table.get_column(column.position) for column in identifiers), strict=True)
    data = zip(*(table.get_column(column.position) for column in evidence or identifiers), strict=True)
    people = (
        "\t".join(identity).replace(" ", "")
        for identity, cells in zip(identities, data, strict=True)
        if identity[0] and any(cells) and not is_masked_name(identity[0]) and not _is_summary(identity[0])
    )
    return list(dict.fromkeys(people))


def _is_summary(name: str) -> bool:
    return name.lower() in ("合计", "总计", "平均", "平均分", "합계", "평균", "total", "average", "mean")
