"""Heuristics that classify a URL as an action, media or a crawler trap, without a request."""

import posixpath
import re
from collections.abc import Iterable
from urllib.parse import unquote

from campuscrawl.urls.normalize import NormalizedUrl

MAX_LENGTH = 2048
MAX_SEGMENTS = 20
MAX_PARAMETERS = 20
MAX_PATTERN_LENGTH = 300

_MEDIA_EXTENSIONS = """3gp aac apk avi dmg eot exe flac flv ico img iso m4a m4v mkv mov mp3 mp4 mpeg mpg msi
    ogg ogv otf ova psd qcow2 rm rmvb swf ttf vhd vmdk wav webm wma wmv woff woff2"""
_MEDIA = frozenset(_MEDIA_EXTENSIONS.split())
_LOGOUT_PATTERN = r"(?:(?:log|sign)(?:[_+-]|%20)?(?:out|off))"
_DELETE_PATTERN = r"(?:delete|del|remove|destroy|trash|unsubscribe)"
_SCRIPT = r"\.(?:do|action|php|jsp|aspx?|ashx|cgi)"
# A file in a numbered directory. Frameworks also append .html to routes, so that needs a year.
_STATIC_FILE = rf"(?:(?:19|20)\d\d/|\d[^/?]*+/(?![^?]*\.html?$))(?![^?]*{_SCRIPT}$)[^?]*\.[a-z]\w{{0,4}}$"
_ACTION_HINT = re.compile(r"out|off|del|remove|destroy|trash|unsubscribe", re.I)
_ACTION = re.compile(
    rf"""/{_LOGOUT_PATTERN}(?:\.\w+)?/?(?:\?|$) | {_LOGOUT_PATTERN}(?:[_-]?(?:action|proc\w*))?{_SCRIPT}
       | [?&](?:a|act|action|cmd|command|do|func|m|method|mode|op|task)=(?:\w+\.)?
         (?:{_LOGOUT_PATTERN}|{_DELETE_PATTERN})
         (?:[_-]\w+|(?-i:[A-Z])\w*)?(?:&|$)
       # A parameter with a false value is a filter, such as "not deleted".
       | [?&](?:{_LOGOUT_PATTERN}|{_DELETE_PATTERN})(?:=(?!(?:0|n|no|false|off)(?:&|$))|&|$)
       # An article about deletion is a page; a delete action has an argument.
       | /{_DELETE_PATTERN}(?:/(?!{_STATIC_FILE})\d|/?\?) | \d/{_DELETE_PATTERN}/?$
       | (?:[/_-]{_DELETE_PATTERN}|(?-i:Delete|Del|Remove))
         (?:[_-]\w{{1,80}}+|(?-i:[A-Z])\w{{0,80}}+)?{_SCRIPT}\?""",
    re.I | re.X,
)
_DELETE_DIRECTORY = re.compile(rf"[^/]/{_DELETE_PATTERN}/(?:\d[^?]*)?$", re.I)
# Numeric segments are excluded: /01/01/01/ is a date. Possessive quantifiers prevent minutes of backtracking.
_REPEATS = re.compile(r"((?:/\d*+[^/\d][^/]*+){1,6})\1\1(?:/|$)")
# Group 1 is preserved: an escape, or a long word, which is consumed so that it is scanned only once.
_VARIABLE = re.compile(
    r"(?=[a-z_-]*+\d)[\w-]{16,}|(?=[a-f]*+\d)[\da-f]{8,}|(%[\dA-F]{2}|[a-z_-]{16,})|\d+", re.I
)


def is_media(url: NormalizedUrl) -> bool:
    """Return whether `url` has a media extension. `File:a.mp4` is a wiki's page about the file."""
    if "?" in url.path or url.path.rpartition(".")[2].lower() not in _MEDIA:
        return False
    return ":" not in unquote(url.path.rpartition("/")[2])


def is_action(url: NormalizedUrl, referrer: str = "") -> bool:
    """Return whether requesting `url`, which `referrer` links to, would log out or delete something."""
    if not _ACTION_HINT.search(url.path) or not _ACTION.search(url.path):
        return False
    # `/remove/2020/` is a directory if the listing of `/remove/` links to it.
    is_listed = referrer.endswith("/") and re.fullmatch(rf"{re.escape(referrer)}[^/?]+/", url.href)
    return not (is_listed and _DELETE_DIRECTORY.search(referrer))


def find_violated_rule(url: NormalizedUrl) -> str:
    """Return a description of the trap rule that `url` violates, or "" if there is none."""
    if len(url.key) > MAX_LENGTH:
        return f"longer than {MAX_LENGTH} characters"
    path, _, query = url.path.partition("?")
    segments = path.count("/")
    if segments > MAX_SEGMENTS:
        return f"more than {MAX_SEGMENTS} path segments"
    if segments > 2 and _REPEATS.search(path):
        return "its path repeats itself"
    if query.count("&") >= MAX_PARAMETERS:
        return f"more than {MAX_PARAMETERS} parameters"
    # One occurrence is a normal return URL; two indicate a recursively generated link.
    if query and unquote(unquote(unquote(query))).count(unquote(path) + "?") > 1:
        return "nested in its own query"
    return ""


def derive_patterns(url: NormalizedUrl) -> tuple[str, str]:
    """Return the narrow and the wide pattern that match `url`, with * for each variable part."""
    path, _, query = url.path.partition("?")
    site = url.authority
    path = _mask_variable_parts(path)
    if query:
        names = dict.fromkeys(_mask_variable_parts(pair.partition("=")[0]) for pair in query.split("&"))
        repeats = len(names) <= query.count("&")
        narrow = "**" if repeats else "&".join(f"{name}=*" for name in names)
        return f"{site}{path}?{narrow}", f"{site}{path}?**"
    directory, slash, _ = path[1:].partition("/")
    return site + path, f"{site}/{directory}/**" if slash else site + path


def get_narrowest_pattern(url: NormalizedUrl) -> str:
    """Return the narrowest pattern for a `url` that violates a rule. A path loop is cut after two cycles."""
    path = url.path.partition("?")[0]
    directories = path.split("/")[1:-1]
    if loop := _REPEATS.search(path):
        prefix = path[: loop.end(1)] + loop[1]
    elif len(directories) >= MAX_SEGMENTS:
        repeats = (i for i, name in enumerate(directories) if name in directories[:i] and not name.isdigit())
        prefix = "/" + "/".join(directories[: next(repeats, MAX_SEGMENTS - 1) + 1])
    else:
        narrow, wide = derive_patterns(url)
        return narrow if len(narrow) <= MAX_PATTERN_LENGTH else wide
    return f"{url.authority}{_mask_variable_parts(prefix)}/**"


def get_template(url: NormalizedUrl) -> str:
    """Return `url` with * for each number and token. Unlike a pattern, it keeps other parameter values."""
    return url.host + _mask_variable_parts(url.path)


def get_directory(url: NormalizedUrl) -> str:
    """Return the path of `url` up to, but without, its last slash."""
    return url.path.partition("?")[0].rpartition("/")[0]


def get_common_directory(urls: Iterable[NormalizedUrl]) -> str:
    """Return the deepest directory that holds all `urls`, without a final slash."""
    return posixpath.commonpath([get_directory(url) + "/" for url in urls]).rstrip("/")


def _mask_variable_parts(text: str) -> str:
    masked = _VARIABLE.sub(lambda match: match[1] or "*", text)
    return re.sub(r"\*+", "*", masked) if "**" in masked else masked


def to_blacklist_line(pattern: str) -> str:
    """Return a line for blacklist.txt or CAMPUS_TRAP_EXEMPT that matches the URLs of `pattern`."""
    stem, _, query = pattern.partition("?")
    pieces = re.split(r"(\*+)", stem)
    # A run of more than two stars is a masked value.
    regex = "".join(
        ".*" if piece == "**" else "[^/?]*" if "*" in piece else re.escape(piece) for piece in pieces
    )
    if query == "**":
        regex += r"\?.*"
    elif query:
        names = (re.escape(pair[:-2]).replace(r"\*", "[^&=]*") for pair in query.split("&"))
        regex += r"\?" + "&".join(f"{name}(=[^&]*)?" for name in names)
    return f"re:^https?://{regex}$"
