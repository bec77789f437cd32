"""Finds the parameters and path segments of a URL whose value looks like a session id."""

import re
from collections.abc import Iterator

from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.normalize import compute_digest

MAX_SLOTS = 4

_TOKEN = re.compile(
    r"""(?<=[=/]) (?: (?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{8,} | \d{6,} | [A-Za-z]{16,}
                    | (?=[\w-]*?[a-z][\w-]*?[A-Z])[\w-]{8,}
                    | (?<==) (?: (?=\w*\d)(?=\w*[A-Za-z])\w{6,} | [a-f]{6,} )
                  ) (?=[/&?;]|$)""",
    re.X,
)


def iter_session_slots(url: NormalizedUrl) -> Iterator[tuple[str, str]]:
    """Yield the name of each slot that holds a token, and the id that `url` has with that token removed."""
    tokens = list(_TOKEN.finditer(url.path))
    names = [_get_slot_name(url.path[: token.start()]) for token in tokens]
    for name, token in zip(names[:MAX_SLOTS], tokens, strict=False):
        yield name, compute_digest(f"{url.origin}{url.path[: token.start()]}\0{url.path[token.end() :]}")
    if len(tokens) > 1:
        yield " ".join(names), compute_digest(url.origin + _TOKEN.sub("\0", url.path))


def has_session_slot(href: str, slot: str) -> bool:
    """Return whether `href` has a token in `slot`, as every page of a session has."""
    url = parse_url(href)
    return url is not None and any(name == slot for name, _ in iter_session_slots(url))


def _get_slot_name(prefix: str) -> str:
    if prefix.endswith("="):
        return re.split(r"[?&;/]", prefix[:-1])[-1]
    return f"path segment {prefix.count('/')}"
