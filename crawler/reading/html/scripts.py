"""Static analysis of inline scripts."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([/\\\"'nrt]))")
_CONTROL_ESCAPES = {"n": "\n", "r": "\n", "t": "\t"}
_NAVIGATION = re.compile(
    r"location(?:\.href)?\s*=\s*[\"'`]|location\.(?:replace|assign|href)\s*\(|\.navigate\s*\("
)
_TOKEN = re.compile(
    r"""(?P<comment> //[^\n]* | <!--[^\n]* | /\*.*?(?:\*/|\Z) )
      | (?: (?<![\w$.]) (?:(?:window|document|top|self|parent|this)\.){0,3}
            (?<!var\ )(?<!let\ )(?<!const\ )
            location (?: (?:\.href)?\s*= | \.(?:replace|assign|href)\s*\( ) | window\.navigate\s*\( )
        \s*+ (?P<quote>["'`]) (?P<href>(?:(?!(?P=quote)|\$\{)[^\n]){1,2000}+) (?P=quote) (?!\s*\+)
      | set(?:Timeout|Interval)\s*\(\s* (?: "(?P<code>[^"\n]*+)" | '(?P<other_code>[^'\n]*+)' )
      | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'? | `[^`]*+`?
      | (?P<function> \bfunction\b\s*+(?P<name>[\w$]*+) | => )
      | (?P<condition> \b(?:if|else|case|catch)\b | &&|\|\||\? )
      | (?P<punctuation> [{};] )
      | (?P<identifier> [\w$]++ )""",
    re.X | re.S,
)
# The code that precedes a function that runs without user interaction.
_AUTO_RUN_PREFIX = re.compile(
    r"""(?: (?:setTimeout|setInterval|ready|\$|jQuery|\.load)\s*\( | onload\s*= | (?:^|[;}\n])\s*[(!]
          | (?:load|DOMContentLoaded)["']\s*, ) \s*(?:\(\s*\)\s*)?\Z""",
    re.X,
)
_METHOD = re.compile(r"[{},]\s*(?!(?:if|for|while|switch|catch|with|function)\b)[\w$]+\s*\([^()]*\)\s*\Z")
_ASSIGNED_TO = re.compile(r"([\w$]+)\s*=\s*(?:\([^()]*\)\s*)?\Z")
#: A redirect takes a few lines; a longer script is a library.
_MAX_SCRIPT_LENGTH = 50_000
_MAX_TOTAL_SCRIPT_LENGTH = 200_000


class ScriptRedirect(NamedTuple):
    """A navigation that a script performs without user interaction."""

    href: str
    #: The redirect depends on a condition, so it applies only to some clients.
    conditional: bool


class _ScriptScope(NamedTuple):
    #: The function that must be called for this code to run: empty for none, "?" for an event handler.
    function: str = ""
    conditional: bool = False


def unescape_script(script: str) -> str:
    """Decode the JavaScript and JSON string escapes in `script`."""
    if "\\" not in script:
        return script
    # The UTF-16 round trip combines escaped surrogate pairs.
    return _ESCAPE.sub(_decode_escape, script).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def find_redirects(scripts: Sequence[str]) -> list[ScriptRedirect]:
    """Return the redirects that `scripts` perform without user interaction."""
    if not any("location" in script or ".navigate" in script for script in scripts):
        return []
    scripts = [script for script in scripts if len(script) <= _MAX_SCRIPT_LENGTH]
    if not any(map(_NAVIGATION.search, scripts)):
        return []
    steps: dict[str, list[tuple[str, str, bool]]] = {}
    remaining_length = _MAX_TOTAL_SCRIPT_LENGTH
    for script in scripts:
        remaining_length -= len(script)
        for kind, value, scope in _parse_script(script) if remaining_length > 0 else ():
            steps.setdefault(scope.function, []).append((kind, value, scope.conditional))
    redirects = []
    reachable_scopes = [_ScriptScope()]
    for caller in reachable_scopes:
        for kind, value, conditional in steps.pop(caller.function, ()):
            if kind == "href":
                redirects.append(ScriptRedirect(unescape_script(value), conditional or caller.conditional))
            elif value in steps:
                reachable_scopes.append(_ScriptScope(value, conditional or caller.conditional))
    return redirects


@lru_cache(maxsize=100)
def _parse_script(script: str) -> tuple[tuple[str, str, _ScriptScope], ...]:
    """Return the distinct steps of `script`. Cached, because a template repeats its scripts on every page."""
    return tuple(dict.fromkeys(_iter_steps(script, _ScriptScope())))


def _iter_steps(script: str, outermost: _ScriptScope) -> Iterator[tuple[str, str, _ScriptScope]]:
    """Yield the kind, value and scope of each navigation (`href`) and possible call (`identifier`)."""
    scopes = [outermost]
    scope = outermost
    for token in _TOKEN.finditer(script):
        prefix = script[max(0, token.start() - 60) : token.start()]
        if token["href"]:
            yield "href", token["href"], scope
        elif identifier := token["identifier"]:
            if identifier in ("confirm", "prompt"):
                scope = _ScriptScope("?")
            elif script.startswith(("(", " ("), token.end()) or (
                prefix.rstrip().endswith(("(", "=", ",")) and _AUTO_RUN_PREFIX.search(prefix)
            ):
                yield "identifier", identifier, scope
        elif code := token["code"] or token["other_code"]:
            yield from _iter_steps(code, scope)
        elif token["condition"]:
            scope = scope._replace(conditional=True)
        elif token["function"] and not _AUTO_RUN_PREFIX.search(prefix):
            assigned = _ASSIGNED_TO.search(prefix)
            scope = _ScriptScope(token["name"] or (assigned[1] if assigned else "?"))
        elif punctuation := token["punctuation"]:
            if punctuation == "{":
                scopes.append(_ScriptScope("?") if _METHOD.search(prefix) else scope)
            elif punctuation == "}" and len(scopes) > 1:
                scopes.pop()
            scope = scopes[-1]


def _decode_escape(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else _CONTROL_ESCAPES.get(escape[3], escape[3])
