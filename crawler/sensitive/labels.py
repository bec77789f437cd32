"""Lookup of a value's labels in the preceding words and in its column header."""

import re
from functools import lru_cache

from campuscrawl.sensitive.label_patterns import OTHER, PHONE, Labels, match_labels
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.tables.columns import TableColumns, is_person_heading

_LOOKBEHIND_LENGTH = 60
_LIST_LOOKBEHIND_LENGTH = 300
#: In letters of other words.
_MAX_LABEL_DISTANCE = 16

# The scope of a label ends at the next value or at the end of its sentence.
_BEFORE_LABEL = compile_lazily(r".*(?:\d{5}|\d[ -]\d{4}|\*\*\*|[\f。!]|[a-z]{4}\. )", re.S)
#: Inside a sentence and before bare digits, these more often mean a brand or a table's cell than a phone.
_HOMONYM = compile_lazily(
    r"[a-z] (?<!\bmy )(?<!\bhis )(?<!\bher )(?:hp|cell(?:ular)?|mob)(?: is| was)? \Z", re.I
)
#: A remark between a label and its value, as in "account (your own):".
_REMARK = compile_lazily(r"\([^()\d]{1,20}\)\W*\Z")
_IN_DOI = compile_lazily(r"10\.\d{4,5}/[!-~]*$")


def find_labels(text: str, columns: TableColumns, start: int, end: int, adjacent: bool) -> Labels:
    column = columns.get_labels(start)
    # Under an "ID number" header, the previous cell may give another type, such as passport.
    if column and text[start - 1] == "\t" and "cn_id" not in column:
        return column
    words = _get_preceding_words(text, start, end)
    labels, distance = match_labels(words)
    if distance and (remark := _REMARK.search(words)) and not match_labels(remark[0]).labels:
        labels, distance = match_labels(words[: remark.start()])
    is_bare = text[start:end].replace(".", "", 1).isdigit()
    if not labels or (labels[-1] == "mobile" and is_bare and _HOMONYM.search(words)):
        return column
    label = labels[-1]
    if distance == 0 and label != PHONE:
        return frozenset([label])
    # "Order" and "code" are so common that they suppress only an adjacent number.
    is_near = distance <= (0 if adjacent or label == OTHER else _MAX_LABEL_DISTANCE)
    return column | {label} if is_near else column


def _get_preceding_words(text: str, start: int, end: int) -> str:
    before = text[max(0, start - _LIST_LOOKBEHIND_LENGTH) : start]
    if earlier_values := _compile_list_pattern(min(end - start, _LOOKBEHIND_LENGTH)).match(before[::-1]):
        before = before[: -earlier_values.end()]
    above, _, line = before[-_LOOKBEHIND_LENGTH:].rpartition("\n")
    above = above.rstrip().rpartition("\n")[2]
    if not line.strip() and "\t" not in line + above and not is_person_heading(above):
        # A value that starts a line, as under <dt>.
        line = above
    if _IN_DOI.search(line):
        return "DOI"
    line = "\t".join(line.rsplit("\t", 2)[-2:])
    return line[boundary.end() :] if (boundary := _BEFORE_LABEL.match(line)) else line


@lru_cache(maxsize=_LOOKBEHIND_LENGTH)
def _compile_list_pattern(length: int) -> re.Pattern[str]:
    """Compile a pattern for the reversed earlier values of a list such as "E12345678, E23456789 and"."""
    return re.compile(rf"(?:(?: dna ,?| ro | ?[,、/;和及] ?)(?=[A-Z]?\d)[0-9A-Z -]{{{length}}}(?![0-9A-Z]))+")
