"""Parsers for the directives that appear in a header or a meta tag: robots, refresh, revisit-after."""

import re
from collections.abc import Iterable

_EXPANSIONS = {
    "noindex": ("noindex",),
    "nofollow": ("nofollow",),
    "noarchive": ("noarchive",),
    "none": ("noindex", "nofollow"),
}
# These are followed by a colon, like a user agent prefix, but do not name an agent.
_DIRECTIVES_WITH_VALUE = {"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"}
_RULE = re.compile(r"\s*(?:([a-z*][\w.*/-]*+)\s*:)?(.*)", re.S)
_REFRESH = re.compile(r"\s*+[\d.]*+\s*+(?:[;,]\s*+|(?<=\s)|(?=url\s*=))(?:url\s*=\s*)?(.+)", re.I | re.S)
_PERIOD = re.compile(r"\s*(\d{1,6})\s*(hour|day|week|month|year|$)", re.I)
_DAYS_BY_UNIT = {"hour": 1 / 24, "day": 1, "": 1, "week": 7, "month": 30, "year": 365}


def parse_robots_directives(values: Iterable[str], agent: str) -> frozenset[str]:
    """Return the subset of noindex, nofollow and noarchive in `values` that applies to `agent`.

    The directive `all` cancels none of them.
    """
    directives: set[str] = set()
    for value in values:
        applies = True
        for name, tokens in (_RULE.findall(rule)[0] for rule in re.split("[,;]", value.lower())):
            if name in _DIRECTIVES_WITH_VALUE:
                continue
            if name:
                applies = name in (agent.lower(), "robots", "*")
            if applies:
                directives.update(*(_EXPANSIONS.get(token, ()) for token in tokens.split()))
    return frozenset(directives)


def parse_refresh_target(value: str) -> str | None:
    """Return the href in a refresh `value` such as `0; url=/home`, or None if it has no target."""
    match = _REFRESH.match(value)
    target = match[1].strip() if match else ""
    if target.startswith(("'", '"')):
        target = target[1:].partition(target[0])[0]
    return None if re.fullmatch(r"(url\s*=)?", target, re.I) else target


def parse_revisit_after(value: str) -> float | None:
    """Return a `value` such as `2 weeks` in seconds, or None if it is invalid."""
    match = _PERIOD.match(value)
    return int(match[1]) * _DAYS_BY_UNIT[match[2].casefold()] * 86400.0 if match else None
