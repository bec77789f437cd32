"""The phrases that mark a removal notice, a login prompt or a maintenance notice."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from ahocorasick_rs import AhoCorasick

_MAX_SEARCHED_LENGTH = 20_000
#: The text allowed between a subject and its predicate, or between a verb and its object.
_SUBJECT_GAP = re.compile(r"[\w ']{0,35}")
_MAX_OBJECT_GAP = 1


def find_markers(text: str) -> set[tuple[str, str]]:
    """Return the group and phrase of each match. `absence` next to `content` counts as `removal`."""
    automaton, markers = _load_markers()
    text = f"\n{text[:_MAX_SEARCHED_LENGTH].lower()}"
    matches = [
        (*markers[index], start, end)
        for index, start, end in automaton.find_matches_as_indexes(text, overlapping=True)
        if not (_is_latin(text[start]) and _is_latin(text[start - 1]))
    ]
    subjects = [(start, end) for group, _, start, end in matches if group == "content"]
    found = {(group, phrase) for group, phrase, _, _ in matches if group not in ("absence", "content")}
    for group, phrase, start, end in matches:
        if group == "absence" and any(
            _SUBJECT_GAP.fullmatch(text, subject_end, start) or 0 <= subject_start - end <= _MAX_OBJECT_GAP
            for subject_start, subject_end in subjects
        ):
            found.add(("removal", phrase))
    return found


def _is_latin(character: str) -> bool:
    return "a" <= character <= "z"


@cache
def _load_markers() -> tuple[AhoCorasick, list[tuple[str, str]]]:
    groups = tomllib.loads(files(__package__).joinpath("resources", "signs.toml").read_text("utf-8"))
    spellings = [
        (spelling, (group, phrase))
        for group, phrases in groups.items()
        for phrase in phrases
        for spelling in {phrase, phrase if phrase.isascii() else phrase.replace(" ", "")}
    ]
    return AhoCorasick([spelling for spelling, _ in spellings]), [marker for _, marker in spellings]
