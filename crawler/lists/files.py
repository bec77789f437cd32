"""Parsing, validating and updating the four list files."""

import re
from collections.abc import Callable, Collection, Sequence

from campuscrawl.lists.lines import clean_line, split_list
from campuscrawl.lists.owners import parse_owners
from campuscrawl.lists.seeds import SeedEntry
from campuscrawl.lists.validation import validate_entry
from campuscrawl.localization import ENGLISH, InvalidValueError, LocalizedError, Translator
from campuscrawl.urls.patterns import SitePattern

LIST_FILES = {"seeds": "seeds.txt", "blacklist": "blacklist.txt", "words": "words.txt", "owners": "sites.csv"}
_PARSERS: dict[str, Callable[[str], object]] = {"seeds": SeedEntry.parse, "blacklist": SitePattern.parse}
#: Distinguishes a site from a title line. A single word may be a host on the local network.
_SITE_HINT = re.compile(r"[.。．]\s?[^\W\d]|^\d+\.\d|[/\\*]|^re:|^[a-z0-9_-]+(?::\d+)?$|^\[.*:", re.I)


class TitleNotice(str):
    """The message for a line above the first entry, which may be a title rather than a mistake."""


def normalize_entry(name: str, entry: str) -> object:
    """Return a value that is equal for all spellings of `entry`. Raise ValueError if `entry` is invalid."""
    validate_entry(name, entry)
    return _PARSERS.get(name, str.casefold)(entry)


def parse_entries(name: str, text: str, translator: Translator = ENGLISH) -> tuple[list[str], list[str]]:
    """Return the valid entries in `text`, and a message for each line that is left out."""
    if name == "owners":
        owners, problems = parse_owners(text, translator)
        return ["\t".join(cell.replace("\t", " ") for cell in owner) for owner in owners], problems
    entries, problems = [], []
    lines = split_list(text)
    hinted_lines = (line.number for line in lines if _SITE_HINT.search(line.text))
    first_entry_number = next(hinted_lines, 0) if name in _PARSERS else 0
    for line in lines:
        location = {"file": LIST_FILES[name], "number": line.number, "text": line.text[:80]}
        if line.number < first_entry_number:
            problems.append(TitleNotice(translator("lists", "title_line", **location)))
            continue
        try:
            normalize_entry(name, line.text)
            entries.append(line.text)
        except ValueError as error:
            problems.append(
                translator("lists", "invalid_line", cause=translator.format_error(error), **location)
            )
    return list(dict.fromkeys(entries)), problems


def validate_entries(name: str, lines: Sequence[str]) -> list[str]:
    """Return `lines` as they would be parsed from the list `name`. Raise CampusError for an invalid one."""
    entries = [clean_line(text) for text in lines]
    for text, entry in zip(lines, entries, strict=True):
        try:
            if not entry or len(text.strip().splitlines()) > 1:
                raise InvalidValueError("not_one_line")
            normalize_entry(name, entry)
        except ValueError as error:
            raise LocalizedError("invalid_entry", entry=text, file=LIST_FILES[name], cause=error) from None
    return entries


def update_lines(text: str, add: Sequence[str], remove: Collection[str]) -> str:
    """Return `text` with the entries `add` and without `remove`, preserving all other lines."""
    rows = [row for row in text.splitlines() if clean_line(row) not in remove]
    present = set(map(clean_line, rows))
    rows += [entry for entry in add if entry not in present]
    newline = "\r\n" if "\r\n" in text else "\n"
    return "".join(row + newline for row in rows)
