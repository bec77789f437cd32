"""Splits runs of digits into candidate numbers, and classifies each with the number rules."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from campuscrawl.sensitive.detector import UNVERIFIED, Hit
from campuscrawl.sensitive.label_patterns import OTHER
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.text import Text

# Matched against Text.shape.
_RUN = compile_lazily(
    rb"""0(?=[0 .()+,\t\r\n-]{8})                    # fail early on a short number
          (?<!00)(?: (?:\t0){16}\t[0A](?![0A]|\t0)   # an ID on a form, with a box for each digit
                   | 0{0,2}(?:,000){2,6}(?![0,]0|0)  # a spreadsheet's thousands
                   | 0{8,}+(?=\n0++\t)               # the last cell of a table's row
                   | (?:[ .()+\r\n-]{0,3}+0){8,}+ )""",
    re.X,
)
_GROUP = compile_lazily(r"[0-9]+(?:[Xx](?![0-9A-Za-z]))?|(?<=[\t\n -])[Xx](?![0-9A-Za-z])")
_TIMESTAMP = compile_lazily(r"(?:\s*(?:19|20)\d\d([-.])\d\d?\1\d\d?(?: \d\d?)?){1,9}")
# Matched backwards. The last form is a DOI's prefix.
_NAME_BEFORE = compile_lazily(r"-\d|\.\d+[^\d\n]|[\w/=.?&#-]*?(?:[A-Za-z]|/\d{4,5}\.01)", re.A)
_NAME_AFTER = compile_lazily(r"[.-]\d|[\d/_-]*\.?[A-Za-z]")
# Separate values next to a number, as in "name-ID-mobile" and "mobile/email address".
_ADJACENT_VALUE_BEFORE = compile_lazily(r"-[\dXx]\d{17}(?!\d)|/[A-Za-z0-9.-]+@|\.[MHT](?![\w/.=-])", re.A)
_ADJACENT_VALUE_AFTER = compile_lazily(r"-\d{17}[\dXx](?!\d)|/[\w.-]+@", re.A)
# The start of a URL or a path, up to a number in it.
_PATH_BEFORE = compile_lazily(r"(?:://|(?<![^\s\"'(=])\.{0,2}/)[^\s\"'<>?#]*(?<!\d[.-])\Z")
_FILE_NAME_BEFORE = compile_lazily(r"[^\t\n]*(?<!\d[.-])")
_FILE_EXTENSION = compile_lazily(r"(?:[_-][^\W\d]\w*)?\.[A-Za-z]{2,5}\n\f")
_CODE_AFTER = compile_lazily(r"[0-9A-Za-z]|[.-]\d")
# A directory such as /students/ is not a label for the number in a file name.
_PEOPLE_DIRECTORY = compile_lazily(r"(?:student|staff|employee|member|candidate|applicant)s?[/_-]\Z", re.I)
_MAX_PATH_LENGTH = 500
_FRACTION = compile_lazily(r"\.(?!0{1,2}(?!\d))\d")
_DECIMAL_LIST = compile_lazily(r"(?=[^.]*\.)\d++(?:\.\d++)?(?:\s++\d++(?:\.\d++)?)*")
_MEASUREMENT = compile_lazily(r"\d{1,2}\.\d+|\d+\.\d{1,3}")
#: A line of a numeric table, or an SVG path: decimal numbers, and no word.
_NUMERIC_DATA = compile_lazily(r"(?=(?:.*?\d\.\d){3})(?:[\d .,+-]|[A-Za-z](?![A-Za-z])){60}")
#: An operator between the operands of a drawing language, such as PostScript.
_OPERATOR = compile_lazily(r"(?<=[\d)]) ?[a-z](?![A-Za-z])|(?<![A-Za-z])[a-z](?= ?[\d(])")
#: A hash or a key, whose letters are no operators. The context may start or end inside one.
_RANDOM_TOKEN = compile_lazily(r"[0-9A-Za-z+/]{16,}|\A[0-9A-Za-z]+|[0-9A-Za-z]+\Z")
_DECIMAL_POINT = compile_lazily(r"\d\.\d")
_MAX_GROUPS = 6
#: Longer than any single number, but short enough that a chance match is rare.
_CONCATENATED = compile_lazily(r"[0-9][0-9Xx]{18,59}(?![0-9])")


class MatchConfidence(Enum):
    """Whether a candidate is a value. MAYBE produces an uncertain hit."""

    NO = 0
    MAYBE = 1
    YES = 2


class NumberRule(NamedTuple):
    """The format and the classifier of one kind of number."""

    kind: str
    lengths: Sequence[int]
    #: The accepted group lengths. Any other grouping matches only a whole run.
    groupings: Sequence[tuple[int, ...]]
    classify: Callable[["NumberCandidate"], MatchConfidence]
    normalize: Callable[[str], str] = str
    #: Returns the spans of values inside a longer digit string. Only for strict formats.
    within: Callable[[str], Iterable[tuple[int, int]]] = lambda digits: ()


class NumberCandidate:
    """Adjacent groups of digits, interpreted as one number."""

    def __init__(self, text: Text, start: int, end: int, digits: str, groups: tuple[int, ...]) -> None:
        self._text = text
        self._plain = text.plain
        self.start = start
        self.end = end
        self.digits = digits
        self.groups = groups
        self.written = self._plain[start:end]
        self._labels: frozenset[str] | None = None

    def get_text_before(self, count: int) -> str:
        return self._plain[max(0, self.start - count) : self.start]

    def get_text_after(self, count: int) -> str:
        return self._plain[self.end : self.end + count]

    @property
    def labels(self) -> frozenset[str]:
        if self._labels is None:
            self._labels = self._text.get_labels(self.start, self.end)
        return self._labels

    @property
    def adjacent_labels(self) -> frozenset[str]:
        return self._text.get_labels(self.start, self.end, adjacent=True)

    @property
    def header_texts(self) -> list[str]:
        return self._text.columns.get_header_texts(self.start)

    @property
    def is_wrapped(self) -> bool:
        """Whether the number contains a line break that is not next to a hyphen."""
        return "\n" in self.written and not re.search(r"-\s*\n|\n-", self.written)

    @property
    def is_decimal(self) -> bool:
        """Whether the number is next to a decimal point, other than the ".0" of a float."""
        if self.get_text_before(1) == ".":
            return self.get_text_before(2)[0].isdigit()
        return bool(_FRACTION.match(self._plain, self.end))

    @property
    def is_decimal_list(self) -> bool:
        """Whether the groups are decimal numbers, as in coordinates, with no label or "+" before them."""
        # A spreadsheet writes an ID with an exponent.
        is_match = _DECIMAL_LIST.fullmatch(self.written) and self.get_text_after(1).lower() != "e"
        return bool(is_match and self.get_text_before(1) != "+" and not self.adjacent_labels)

    @property
    def is_numeric_data(self) -> bool:
        """Whether the groups are one measurement or part of a series of numbers, whatever their label."""
        if _MEASUREMENT.fullmatch(self.written):
            return self.get_text_after(1).lower() != "e" and self.get_text_before(1) != "+"
        if self.written.replace("-", "").isalnum():
            return False
        sides = self.get_text_before(60), self.get_text_after(60)
        if self.is_decimal_list and any(map(_DECIMAL_POINT.search, sides)):
            return True
        operators = _OPERATOR.findall(_RANDOM_TOKEN.sub("", "\n".join(sides)))
        return any(map(_NUMERIC_DATA.match, sides)) or len(operators) > 2

    @property
    def is_standalone(self) -> bool:
        """Whether the number is whole and has no OTHER label."""
        return self.is_whole and OTHER not in self.labels

    @property
    def is_whole(self) -> bool:
        """Whether the number is not part of a URL, a file name, a hash or a longer code."""
        before, after = self.get_text_before(40)[::-1], self.get_text_after(40).removeprefix(".0")
        if _NAME_BEFORE.match(before) and not _ADJACENT_VALUE_BEFORE.match(before):
            return False
        return not _NAME_AFTER.match(after) or bool(_ADJACENT_VALUE_AFTER.match(after))

    @property
    def is_in_path(self) -> bool:
        """Whether the number is a complete token of a URL path or file name, with no OTHER label."""
        before = self.get_text_before(_MAX_PATH_LENGTH)
        is_file_name = _FILE_NAME_BEFORE.fullmatch(before) and _FILE_EXTENSION.match(self._plain, self.end)
        if _CODE_AFTER.match(self.get_text_after(2)) or not (is_file_name or _PATH_BEFORE.search(before)):
            return False
        return OTHER not in self.labels or bool(_PEOPLE_DIRECTORY.search(before))

    def is_column_valid(self, validate: Callable[[str], object]) -> bool:
        """Return whether half the column passes `validate`. One serial number in ten does by chance."""
        cells = self._text.columns.get_adjacent_cells(self.start)
        peers = [c for c in cells if c.isascii() and c.isdigit() and abs(len(c) - len(self.digits)) <= 3]
        return sum(bool(validate(peer)) for peer in peers) * 2 >= len(peers)


class NumberDetector:
    """Detects the numbers that `rules` describe. The first rule that returns YES sets the kind."""

    def __init__(self, rules: Sequence[NumberRule]) -> None:
        self._rules = rules
        self._by_length: dict[int, list[NumberRule]] = defaultdict(list)
        self._by_grouping: dict[tuple[int, ...], list[NumberRule]] = defaultdict(list)
        for rule in rules:
            for length in rule.lengths:
                self._by_length[length].append(rule)
            for grouping in {*rule.groupings, *((length,) for length in rule.lengths)}:
                self._by_grouping[grouping].append(rule)
        self._group_prefixes = {
            groups[:size] for groups in self._by_grouping for size in range(1, len(groups) + 1)
        }

    def find(self, text: Text) -> Iterator[Hit]:
        for run in _RUN.finditer(text.shape):
            start, end = run.span()
            if run[0].isdigit() and b"X" not in text.ascii[end : end + 2].upper():
                # Fast path for most rosters: a single group with no trailing X.
                rules = self._by_length.get(end - start)
                if rules and (
                    hit := _apply_rules(
                        NumberCandidate(text, start, end, text.plain[start:end], (end - start,)), rules
                    )
                ):
                    yield hit
                    if hit.certain:
                        continue
                if end - start > 18:
                    yield from self._scan_concatenated(text, start)
            elif not _TIMESTAMP.fullmatch(text.plain, start, end):
                yield from self._scan_run(text, start, end)

    def _scan_run(self, text: Text, start: int, end: int) -> Iterator[Hit]:
        plain = text.plain
        # Three more characters show whether an X ends the number or starts a word.
        groups = [group for group in _GROUP.finditer(plain, start, end + 3) if group.start() <= end + 1]
        groups = [g for g in groups if (g.start() < end or g[0] in "Xx") and not _is_mask_edge(g)]
        sizes = tuple(len(group[0]) for group in groups)
        first = 0
        while first < len(groups):
            step = 1
            for last, rules in self._list_candidates(plain, groups, sizes, first):
                digits = "".join([group[0] for group in groups[first:last]]).upper()
                number = NumberCandidate(
                    text, groups[first].start(), groups[last - 1].end(), digits, sizes[first:last]
                )
                if hit := _downgrade_decimals(_apply_rules(number, rules), number):
                    yield hit
                    if hit.certain:
                        step = last - first
                        break
            else:
                if sizes[first] > 16:
                    yield from self._scan_concatenated(text, groups[first].start())
            first += step

    def _scan_concatenated(self, text: Text, start: int) -> Iterator[Hit]:
        """Yield the values in concatenated digits, which adjacent inline elements produce."""
        if not (row := _CONCATENATED.match(text.plain, start)):
            return
        digits = row[0].upper()

        def build_candidate(first: int, last: int) -> NumberCandidate:
            return NumberCandidate(text, start + first, start + last, digits[first:last], (last - first,))

        spans = {span: rule for rule in self._rules for span in rule.within(digits)}
        whole = build_candidate(0, len(digits))
        if not spans or whole.is_decimal or not whole.is_standalone:
            return
        for (first, last), rule in spans.items():
            yield Hit(rule.kind, start + first, start + last, digits[first:last])
        for first, last in (0, min(spans)[0]), (max(spans)[1], len(digits)):
            if hit := _apply_rules(build_candidate(first, last), self._by_length.get(last - first, [])):
                yield hit

    def _list_candidates(
        self, plain: str, groups: list[re.Match[str]], sizes: tuple[int, ...], first: int
    ) -> list[tuple[int, list[NumberRule]]]:
        """Return the end index and rules of each candidate at group `first`, longest first."""
        candidates = {}
        for last in range(first + 1, min(first + _MAX_GROUPS, len(groups)) + 1):
            if sizes[first:last] not in self._group_prefixes:
                break
            if rules := self._by_grouping.get(sizes[first:last]):
                candidates[last] = rules
        if first == 0 or "\n" in plain[groups[first - 1].end() : groups[first].start()]:
            line_end = plain.find("\n", groups[first].start(), groups[min(first + 20, len(groups) - 1)].end())
            last = first + sum(line_end < 0 or g.start() < line_end for g in groups[first : first + 21])
            if rules := self._by_length.get(sum(sizes[first:last])):
                candidates[last] = rules
        return sorted(candidates.items(), reverse=True)


def is_sequence(digits: str) -> bool:
    """Return whether `digits` count up or repeat one digit, as the examples on forms do."""
    return digits.lstrip("0") in "12345678901234567890123" or len(set(digits[-6:])) == 1


def _is_mask_edge(group: re.Match[str]) -> bool:
    start, end = group.span()
    return end - start <= 2 and "**" in (group.string[max(0, start - 2) : start], group.string[end : end + 2])


def _apply_rules(number: NumberCandidate, rules: list[NumberRule]) -> Hit | None:
    hit = None
    for rule in rules:
        confidence = rule.classify(number)
        if confidence is MatchConfidence.YES or (confidence is MatchConfidence.MAYBE and hit is None):
            certain = confidence is MatchConfidence.YES
            hit = Hit(rule.kind, number.start, number.end, rule.normalize(number.digits), certain=certain)
            if certain:
                break
    return hit


def _downgrade_decimals(hit: Hit | None, number: NumberCandidate) -> Hit | None:
    """Make `hit` uncertain if `number` also reads as decimals. Outside numeric data it stays masked."""
    if not (hit and hit.certain):
        return hit
    if number.is_numeric_data:
        return hit._replace(certain=False)
    return hit._replace(kind=UNVERIFIED, certain=False) if number.is_decimal_list else hit
