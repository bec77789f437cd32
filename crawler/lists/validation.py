"""Detection of list entries that would parse, but not as their author intended."""

import re

from campuscrawl.localization import InvalidValueError

#: Each mistake is a pattern, and the name of its message in the catalog.
_COMMON_MISTAKES = [(r"\t", "multiple_columns"), (r"\ufffd", "lost_characters")]
_URL_MISTAKES = [
    (r"\?\?", "lost_characters"),
    # A separator after a directory, before another URL, or before words that are not part of a path.
    (r"^[^?]*/(?:[\s,，；、]|;(?![^=]{1,20}=))", "multiple_columns"),
    (
        r"[\s,;，；、](?:https?://|\*\.|[\w-]+\.[\w-]+[./][a-z]|[\w-]+\.(?:edu|com|org|net|cn|kr)\b)",
        "multiple_columns",
    ),
    (r"^[^?]*[\s,;，；](?!\d+$)[^\s,;，；/.=?*]+$|\s//", "space_in_url"),
    (r"\\", "backslash"),
    (r"(?i)^(?:https?://)?+(?:[a-z]+[:;：]?//|https?[/;：])", "mistyped_scheme"),
]
_PREFIX_MISTAKES = [
    (r"#[/!]", "fragment"),
    # A few Chinese or Korean characters in a legacy encoding can be valid UTF-8 for other alphabets.
    (r"[\u0250-\u07ff]", "misdecoded"),
]
_MISTAKE_PATTERNS = {
    "seeds": [*_COMMON_MISTAKES, *_URL_MISTAKES, (r"^(?!localhost/)[\w-]+/", "path_without_host")],
    "blacklist": _COMMON_MISTAKES + _URL_MISTAKES + _PREFIX_MISTAKES,
    "words": [
        *_COMMON_MISTAKES,
        (r"^[?\s]+$", "lost_characters"),
        (r"[^\W\d][,;、][^\W\d]", "multiple_columns"),
    ],
}


def validate_entry(name: str, entry: str) -> None:
    """Raise ValueError if `entry` matches a known mistake for the list `name`."""
    for pattern, cause in _COMMON_MISTAKES if entry[:3].lower() == "re:" else _MISTAKE_PATTERNS.get(name, ()):
        if re.search(pattern, entry):
            raise InvalidValueError(cause)
