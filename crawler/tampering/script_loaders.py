"""The scripts, frames and form targets that a script's code adds to its page."""

import re

from campuscrawl.reading.document import ResourceKind
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.tampering.cloaking import URL_CONSTANT, normalize_script

_KEYWORDS = ("createElement", ".write", "getScript", ".action", "eval(", "HTML", "import")
_URL = r"""\\?["'`]?(?P<url>(?:https?:)?//[\w.:-]++[^\s"'`<>\\]*+)"""
_LOADERS = (
    rf"<(?P<tag>script|i?frame)\b[^<>]{{0,200}}?\bsrc\s*=\s*{_URL}",
    rf"""createElement\(\s*["'](?P<tag>script|iframe)["']\s*\)(?:(?!createElement).){{0,300}}?"""
    rf"""(?:\.src\s*=|setAttribute\(\s*["']src["']\s*,)\s*{_URL}""",
    rf"\.get(?P<tag>Script)\(\s*{_URL}",
    rf"\b(?P<tag>import)(?:\s*\(|[^;\n]{{0,200}}?\bfrom|)\s*(?=[\"']){_URL}",
    rf"\.(?P<tag>action)\s*=\s*{_URL}",
)
_KIND_BY_TAG: dict[str, ResourceKind] = {"script": "script", "import": "script", "action": "form"}
_SOURCE_VARIABLE = compile_lazily(r"\.src\s*=\s*([\w$]+)")
_COMMENT_LINE = compile_lazily(r"^[ \t]*(?://|\* ).*", re.M)


def find_loaded_resources(source: str) -> list[tuple[ResourceKind, str]]:
    """Return the kind and absolute URL of each resource that the JavaScript `source` names in a literal."""
    if not any(keyword in source for keyword in _KEYWORDS):
        return []
    script = normalize_script(_COMMENT_LINE.sub("", source))
    constants = dict(URL_CONSTANT.findall(script))
    script = _SOURCE_VARIABLE.sub(lambda match: f'.src="{constants.get(match[1], "")}"', script)
    return [
        (_KIND_BY_TAG.get(match["tag"].lower(), "frame"), match["url"])
        for pattern in _LOADERS
        for match in re.finditer(pattern, script, re.I | re.S)
    ]
