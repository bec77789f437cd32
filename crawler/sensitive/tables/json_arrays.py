"""The tables in JSON arrays, JSON Lines and JavaScript literals.

These are tokenized and not parsed: they occur inside scripts, and their escapes are already decoded.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from campuscrawl.sensitive.normalization import BARRIER
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.tables.model import Row, Table

_TOKEN = compile_lazily(
    r"""((?<!\\)"(?:[^"\\]|\\.){0,2000}+"|'[^'\n]{0,200}+'|[\w.+-]++)(\s*+:)?|[{}\[\]]""",
    re.S,
)
_NEXT_OBJECT = compile_lazily(
    r"""\}[\s,]++(?:"[^"\n]{1,40}": ?)?\{(?=\s*+(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[\w ]++)\s*+:)"""
)
_NEXT_ARRAY = compile_lazily(r"""\],\s*+\[(?=[\s\d,]*+["'])""")
_WINDOW_LENGTH = 400
_WINDOW_INTERVAL = 4_000
_MAX_DEPTH = 32
_MAX_COLUMNS = 100


@dataclass(slots=True)
class _Container:
    start: int
    #: The key in the nearest enclosing object.
    key: str
    fields: dict[str, str] = field(default_factory=dict)
    items: Row = field(default_factory=list)


def find_json_tables(text: str, is_candidate: Callable[[str], bool]) -> Iterator[Table]:
    """Yield the tables in each part of `text` in which `is_candidate` accepts a sample of the records."""
    parsed_spans = set()
    for character, pattern in ("}", _NEXT_OBJECT), ("]", _NEXT_ARRAY):
        # Bounding the search by `find` is much faster than letting the pattern scan all the text.
        position = text.find(character)
        last = text.rfind(character) + _WINDOW_LENGTH if position >= 0 else 0
        while position >= 0 and (boundary := pattern.search(text, position, last)):
            position = boundary.end() + _WINDOW_INTERVAL
            if is_candidate(text[boundary.end() : boundary.end() + _WINDOW_LENGTH]):
                start, position = _find_extent(text, pattern, boundary)
                if (start, position) not in parsed_spans:
                    parsed_spans.add((start, position))
                    yield from _build_tables(text, start, position)


def _find_extent(text: str, pattern: re.Pattern[str], boundary: re.Match[str]) -> tuple[int, int]:
    """Return the span to parse for the records at `boundary`: a whole JSON part, or the lines near them."""
    part_start = text.rfind(BARRIER, 0, boundary.start()) + 1
    part_end = end if (end := text.find(BARRIER, part_start)) >= 0 else len(text)
    if text[part_start : part_start + _WINDOW_LENGTH].lstrip().startswith(("{", "[")):
        return part_start, part_end
    line_start = text.rfind("\n", part_start, max(0, boundary.start() - 2 * _WINDOW_INTERVAL))
    end = boundary.end()
    while following := pattern.search(text, end, min(part_end, end + _WINDOW_INTERVAL)):
        end = following.end()
    line_end = text.find("\n", end + _WINDOW_INTERVAL, part_end)
    return max(part_start, line_start), line_end if line_end >= 0 else part_end


def _build_tables(text: str, start: int, end: int) -> Iterator[Table]:
    groups: dict[tuple[int, str, bool], list[_Container]] = {}
    for depth, container in _iter_containers(text, start, end):
        if container.fields or len(container.items) > 1:
            # Records may be keyed by their ID.
            key = "" if any(map(str.isdigit, container.key)) else container.key
            groups.setdefault((depth, key, bool(container.fields)), []).append(container)
    for (_, key, has_fields), records in groups.items():
        if len(records) > 1:
            headings = list({name: None for record in records for name in record.fields})[:_MAX_COLUMNS]
            rows = [[r.fields.get(name, "") for name in headings] if has_fields else r.items for r in records]
            yield Table(records[0].start, headings, rows, [key])


def _iter_containers(text: str, start: int, end: int) -> Iterator[tuple[int, _Container]]:
    """Yield each object and array with its depth. The fields of nested ones are copied to their parent."""
    stack: list[_Container] = []
    key = ""
    for token in _TOKEN.finditer(text, start, end):
        if token[2]:
            key = token[1].strip("\"'")
            continue
        if token[0] in "{[":
            stack.append(_Container(token.start(), key or (stack[-1].key if stack else "")))
        elif stack and token[1]:
            value = "" if token[1] == "null" else token[1].strip("\"'")
            if key:
                stack[-1].fields[key] = value
            else:
                stack[-1].items.append(value)
        elif stack:
            closed = stack.pop()
            yield len(stack), closed
            if 0 < len(stack) < _MAX_DEPTH and len(parent := stack[-1].fields) < _MAX_COLUMNS:
                if closed.items and stack[-1].key != closed.key:
                    parent.setdefault(closed.key, closed.items[0])
                for name, value in closed.fields.items():
                    parent.setdefault(name if "\n" in name else f"{name}\n{closed.key}", value)
        key = ""
