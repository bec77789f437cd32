"""Finds the rosters of a document, and grades them as one finding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.person_names import count_latin_names, is_known_name
from campuscrawl.sensitive.results import Detection, Severity
from campuscrawl.sensitive.rosters.classification import Roster, classify_table, is_header
from campuscrawl.sensitive.tables.json_arrays import find_json_tables
from campuscrawl.sensitive.tables.lines import find_spaced_tables, find_tabbed_tables
from campuscrawl.sensitive.tables.model import Table
from campuscrawl.sensitive.text import Text

#: Their disclosure harms a person most, so fewer people make a finding severe.
_SPECIAL_CATEGORIES = frozenset({"health", "hardship", "discipline", "passwords"})
_SMALL_ROSTER_SIZE = 5
_LARGE_ROSTER_SIZE = 20
_MAX_SAMPLE_WORDS = 8
_PROBE_LENGTH = 600
_PROBE_ROWS = 10
_PROBE_INTERVAL = 3_000
# A table with one of these is classified even if no common name is found in it.
_PERSON_WORDS = (
    "姓", "学号", "學號", "密码", "密碼", "성명", "학번", "비밀번호", "student", "patient", "employee",
    "surname", "last name", "last_name", "gpa", "passw", "\tpass\n", "pwd",
    "diagnos", "salary", "xh\t", "stu_",
    "score", "grade", "birth", "born\t", "\tborn", "dob\t", "\tmark", "income", "misconduct", "hardship",
)  # fmt: skip
_PERSON_MATCHER = BytesAhoCorasick([word.encode() for word in _PERSON_WORDS], MatchKind.LeftmostFirst)
_CELL_END = compile_lazily(rb"[\t\n]")
_CJK_CELL = compile_lazily(r"[\t\n] ?([一-鿿가-힣][一-鿿가-힣 ]{1,3}+)(?![^\t\n])")


def find_rosters(text: Text, get_titles: Callable[[int], Sequence[str]]) -> list[Roster]:
    """Return the rosters in `text`. `get_titles` returns the document's names at an offset."""
    plain = text.plain
    if not ("\t" in plain or "}" in plain or "[" in plain or text.keywords):
        return []
    rosters = (classify_table(table, get_titles(table.start)) for table in _find_tables(text))
    return list(filter(None, rosters))


def build_detection(rosters: Sequence[Roster], location: str, hash_value: Callable[[str], str]) -> Detection:
    """Return one detection for `rosters`, with a hash for each person and only headings as its sample."""
    categories = tuple(sorted({category for roster in rosters for category in roster.categories}))
    people = dict.fromkeys(person for roster in rosters for person in roster.people)
    # The categories are hashed too, so that a new one in an accepted table counts as new values.
    hashes = tuple(hash_value(f"{categories} {person}") for person in people)
    words = list(dict.fromkeys(word for roster in rosters for word in roster.heading_words))
    severity = _compute_severity(categories, len(people), has_names=any(r.has_names for r in rosters))
    sample = ", ".join(words[:_MAX_SAMPLE_WORDS]) or "(no header)"
    return Detection("roster", severity, hashes, sample, location, categories)


def _compute_severity(categories: Sequence[str], person_count: int, *, has_names: bool) -> Severity:
    level = (person_count >= _SMALL_ROSTER_SIZE) + (person_count >= _LARGE_ROSTER_SIZE)
    level += bool(_SPECIAL_CATEGORIES.intersection(categories)) - (not has_names)
    return "high" if level >= 2 else "medium" if level == 1 else "low"


def _find_tables(text: Text) -> Iterator[Table]:
    plain = text.plain
    dump = text.columns.sql_dump if "sql" in text.keywords else None
    if dump:
        yield from (
            table for table in dump.tables if table.rows and _may_list_people(_format_first_rows(table))
        )
    for table in find_tabbed_tables(plain, _may_list_people, is_header):
        if not (dump and dump.has_row_at(table.start)):
            yield table
    if offsets := text.keywords.get("name"):
        yield from find_spaced_tables(plain, offsets, _may_align_people, is_header)
    for table in find_json_tables(plain, _may_describe_person):
        has_header_row = not table.headings and is_header(table.rows[0])
        yield replace(table, headings=table.rows[0], rows=table.rows[1:]) if has_header_row else table


def _may_list_people(block: str) -> bool:
    """Return whether samples of the tab-separated lines in `block` have a person's heading or name."""
    for start in range(0, len(block), _PROBE_INTERVAL):
        probe = block[start : start + _PROBE_LENGTH]
        if _has_person_heading(probe.encode(errors="replace").lower()):
            return True
        if count_latin_names(probe[: _PROBE_LENGTH // 2]) > 1:
            return True
        if not probe.isascii() and sum(map(is_known_name, _CJK_CELL.findall("\n" + probe))) > 1:
            return True
    return False


def _has_person_heading(probe: bytes) -> bool:
    """Return whether one of _PERSON_WORDS is in a cell of `probe` that is too short to be a description."""
    matches = _PERSON_MATCHER.find_matches_as_indexes(probe)
    cells = (
        _CELL_END.split(probe[max(0, start - 40) : start + 1])[-1]
        + _CELL_END.split(probe[start + 1 : start + 41])[0]
        for _, start, _ in matches
    )
    return any(len(cell) < 40 for cell in cells)


def _may_describe_person(source: str) -> bool:
    return _may_list_people(source.replace('"', "\t").replace("'", "\t"))


def _may_align_people(lines: str) -> bool:
    return _may_list_people(lines.replace(" ", "\t").replace("|", "\t"))


def _format_first_rows(table: Table) -> str:
    return "\n".join(map("\t".join, [table.headings, *table.rows[:_PROBE_ROWS]]))
