"""Detection of scripts that serve different content to search bots or to search traffic."""

import re
from base64 import b64decode
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from urllib.parse import unquote

from campuscrawl.reading.html.scripts import unescape_script
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.results import Detection, Severity
from campuscrawl.tampering.evidence import (
    TextScanner,
    build_detection,
    get_domain,
    is_external,
    is_institution,
)
from campuscrawl.urls import NormalizedUrl, resolve_url

_KEYWORDS = ("userAgent", "referrer", "document.title", "fromCharCode", "atob(", "unescape(", "\\x", "\\u00")
_VISITOR_CHECK = compile_lazily(r"userAgent|\.referrer")
_MOBILE = compile_lazily(r"android|iphone|mobile", re.I)
_BOT = compile_lazily(
    r"baidu(?!box|browser|hd)|spider|(?<![a-z])bots?\b|(?:google|bing|yandex)bot|crawl|slurp|yeti|daumoa",
    re.I,
)
_ENGINE = compile_lazily(
    r"baidu|google|sogou|soso|haosou|\bbing\b|naver|daum|yahoo|yandex|duckduckgo|\bso\\?\.com|\bsm\\?\.cn",
    re.I,
)
_SETS_TITLE = compile_lazily(r"""document\.title\s*=(?!=)\s*(?:["']([^"'\n]*+)["'](?!\s*\+))?""")
_URL = compile_lazily(r"(?:https?:)?//[\w.-]+\.[\w-]+[^\s\"'<>\\]*")
_NAVIGATION = compile_lazily(
    r"""(?: location(?:\.href)?\s*=(?!=) | (?:location\.(?:replace|assign)|window\.(?:open|navigate))\s*\( )
            \s*+ (?: ["'`](?P<href>[^"'`\n]++) | (?P<variable>[\w$]++) )
      | <(?:script|i?frame)\b[^<>]{0,200}?src\s*=\s*\\?["']?(?P<source>[^\s"'<>\\]++)""",
    re.X,
)
URL_CONSTANT = compile_lazily(r"""(?<![\w$])([\w$]++)\s*=\s*["'`]((?:https?:)?//[^"'`\s]++)""")
_SCRIPT_ELEMENT = compile_lazily(
    r"""createElement\(["'](?:script|iframe)["']\).{0,200}?\.src\s*=\s*["']([^"'\s]++)""", re.S
)
_ENCODED = compile_lazily(r"""(?:window\.)?(atob|unescape|decodeURIComponent)\(\s*["']([^"'\n]++)["']\s*\)""")
_CHARACTER_CODES = compile_lazily(r"String\.fromCharCode\(((?:\s*+\d{1,5}+\s*+,?+)++)\)")
_INDEXED = compile_lazily(r"""\[["'](\w+)["']\]""")
_JOINED = compile_lazily(r"""["']\s*+\+\s*+["']""")
_USER_ACTION = compile_lazily(r"click|submit|touch(?:start|end)|confirm\(|download|share", re.I)
#: The app stores, messengers and map services to which a site sends phones on purpose.
_APP_SERVICE = compile_lazily(
    r"//(?:[\w-]+\.)*(?:apple|qq|kakao|amap|microsoft|whatsapp|line|weibo|alipay)\."
)
_ANALYTICS = compile_lazily(r"analytic|matomo|piwik|track|stat|cnzz|51\.la|polyfill", re.I)
_SEARCH, _PHONES = "search traffic", "mobile visitors"
#: The characters examined on each side of a visitor check. More distant code is unrelated.
_CONTEXT_LENGTH = 400
_MAX_VISITOR_CHECKS = 500


def check_scripts(
    sources: Iterable[str],
    title: str | None,
    url: NormalizedUrl,
    scanner: TextScanner,
    known_domains: Container[str] | None,
) -> Detection | None:
    """Detect cloaking in the script `sources`. `title` is their page's, or None for a script file."""
    for source in sources:
        if not any(keyword in source for keyword in _KEYWORDS):
            continue
        script = normalize_script(source)
        if title is not None and _has_title_replacement(script, title, scanner):
            severity: Severity = "high" if scanner.has_words(title) else "medium"
            sample = f"A script switches the title that search bots see: {title}"
            return build_detection(scanner, "cloaking", severity, [title], sample, "script")
        for code, audience in _iter_visitor_checks(script):
            for target in _iter_redirect_targets(code, url, audience):
                domain = get_domain(target.host)
                if is_external(target, url, known_domains) and not is_institution(domain):
                    sample = f"A script sends {audience} to {scanner.mask_url(target.href)}"
                    return build_detection(scanner, "cloaking", "high", [domain], sample, "script")
    return None


def _has_title_replacement(script: str, title: str, scanner: TextScanner) -> bool:
    if "eval(function(p,a,c,k,e," in script:
        # A packed script exposes only its list of identifiers.
        words = set(re.findall(r"\w+", script))
        return len(words) < 150 and {"userAgent", "document", "title"} <= words and bool(_BOT.search(script))
    assignment = _SETS_TITLE.search(script)
    if not assignment:
        return False
    if assignment[1] and scanner.has_words(title) and not scanner.has_words(assignment[1]):
        return True
    return any(
        _SETS_TITLE.search(code) for code, audience in _iter_visitor_checks(script) if audience == _SEARCH
    )


def _iter_visitor_checks(script: str) -> Iterator[tuple[str, str]]:
    """Yield the code around each check for a bot, a search engine referrer or a phone, and its audience."""
    for check in islice(_VISITOR_CHECK.finditer(script), _MAX_VISITOR_CHECKS):
        code = script[max(0, check.start() - _CONTEXT_LENGTH) : check.end() + _CONTEXT_LENGTH]
        # An engine's name inside a URL is usually an analytics script.
        conditions = _URL.sub("", code)
        if (_BOT if check[0] == "userAgent" else _ENGINE).search(conditions):
            yield code, _SEARCH
        elif check[0] == "userAgent" and _MOBILE.search(conditions):
            yield code, _PHONES


def _iter_redirect_targets(code: str, url: NormalizedUrl, audience: str) -> Iterator[NormalizedUrl]:
    if audience == _PHONES:
        # Sites load other scripts for phones, and open apps on a click, so only an automatic redirect counts.
        hrefs = [href for href in _list_automatic_redirects(code) if not _APP_SERVICE.search(href)]
    else:
        constants = dict(URL_CONSTANT.findall(code))
        hrefs = [
            match["href"] or match["source"] or constants.get(match["variable"], "")
            for match in _NAVIGATION.finditer(code)
        ]
        hrefs += [href for href in _SCRIPT_ELEMENT.findall(code) if not _ANALYTICS.search(href)]
    for href in filter(None, hrefs):
        if (target := resolve_url(url.href, href)) and not _ENGINE.search(get_domain(target.host)):
            yield target


def _list_automatic_redirects(code: str) -> list[str]:
    if _USER_ACTION.search(code):
        return []
    constants = dict(URL_CONSTANT.findall(code))
    matches = (match for match in _NAVIGATION.finditer(code) if match[0].startswith("location"))
    return [match["href"] or constants.get(match["variable"], "") for match in matches]


def normalize_script(script: str) -> str:
    """Deobfuscate `script`: escapes, encodings, concatenated strings and bracket notation."""
    script = _CHARACTER_CODES.sub(_decode_character_codes, script)
    script = _ENCODED.sub(_decode_string, _JOINED.sub("", unescape_script(script)))
    return _INDEXED.sub(r".\1", script)


def _decode_string(call: re.Match[str]) -> str:
    try:
        text = b64decode(call[2] + "==").decode() if call[1] == "atob" else unquote(call[2])
    except ValueError:
        return call[0]
    return f'"{text}"'


def _decode_character_codes(call: re.Match[str]) -> str:
    text = "".join(chr(int(code)) for code in re.findall(r"\d+", call[1]))
    return '"' + text.encode(errors="replace").decode() + '"'
