"""Static signs that a page's text or links come from its scripts."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from campuscrawl.reading.document import Document
from campuscrawl.urls import NormalizedUrl, resolve_url
from campuscrawl.urls.actions import is_action_name

#: The hint of a page that is nearly empty without its scripts.
SHELL = "shell"
MAX_SHELL_TEXT_LENGTH = 30
#: The page's own scripts that are searched for its containers and handlers. Libraries come first.
MAX_INSPECTED_SCRIPTS = 12
MAX_TAG_LENGTH = 500

_DIGITS = re.compile(r"\d+")
_SCRIPT_TAG = re.compile(rb"<(?i:script)\b([^<>]*+)>")
_SOURCE = re.compile(rb"""\ssrc\s*=\s*["']?([^"'\s]+)""", re.I)
_DATA_TYPE = re.compile(rb"""\stype\s*=\s*["']?[\w/+-]*(?:json|template|html|rules)""", re.I)
_MARKERS = {
    **dict.fromkeys((b" id=", b"<tbody", b"<main", b"<app-root", b"<ul class", b"<table class"), "container"),
    **dict.fromkeys((b"lick=", b"CLICK=", b"cript:"), "handler"),
    **dict.fromkeys((b' v-for="', b' ng-repeat="', b" ng-view>", b' x-for="'), "directive"),
    b" data-": "data",
}
_MARKER_KINDS = list(_MARKERS.values())
_MARKER_MATCHER = BytesAhoCorasick(list(_MARKERS), MatchKind.LeftmostFirst)
#: A search page has no content until a query is typed.
_SEARCH_PAGE = re.compile(r"/search(?:\.\w+|/)?$")
_EMPTY_CONTAINER = re.compile(
    rb"""<(div|main|section|article|tbody|table|ul|ol|pre|p|td|span|[a-z]++-[a-z-]++)(\s[^<>]{0,300}+)?>\s*+
        (?:(?:<\w++[^<>]{0,100}+>\s*+)?(?:loading|please\ wait|%s)[^<>]{0,40}+(?:</\w++>\s*+)??)?</\1>"""
    % "로딩|불러오|加载|正在加载|载入".encode(),
    re.I | re.X,
)
_ID_OR_CLASS = re.compile(rb"""\s(id|class)\s*=\s*["']?([\w-]+)""", re.I)
_APPLICATION_ROOT = re.compile(rb"_*(?:app|root|next|nuxt|gatsby|q-app|app-root|react-root)", re.I)
_HANDLER_CALL = re.compile(
    rb"""(?:onclick|onClick|ONCLICK|javascript|JavaScript|Javascript)(?::|\s*=\s*["']?)[^<>()]{0,60}?
        (?:\(\)[^<>()]{0,20}?)?(?<![\w$])([\w$]++)\s*\(\s*(?:this\s*,\s*)?(?:["'\d]|&\#?\w+;)""",
    re.X,
)
#: An anchor without a target, whose listener reads a data attribute.
_DATA_ANCHOR = re.compile(
    rb"""<(?:a(?=[^<>]*\shref=["'](?:\#|javascript:)[^"'/]{0,10}["'])|tr|li)\s[^<>]*?
        \bdata-([\w-]*(?:id|idx|no|seq|sn|href|url|page))=""",
    re.X,
)
#: The HTML reader finds the targets of these without a browser, or they have none.
_KNOWN_FUNCTIONS = {"void", "open", "alert", "confirm", "replace", "assign", "go", "fn_egov_downFile"}
_NAVIGATES = re.compile(r"\.submit\s*\(|location(?:\.\w+)?\s*=[^=]|location\.(?:assign|replace)|\bopen\s*\(")
_REQUESTS_DATA = re.compile(
    r"\bfetch\s*\(|XMLHttpRequest|\baxios\b|(?:\$|jQuery)\.(?:ajax|get|post)|\)\.load\s*\(\s*[\"']"
)
_WRITES_DOM = re.compile(
    r"""(?:innerHTML|innerText|textContent)\s*\+?=[^=] | insertAdjacent | document\.write | \.mount\s*\(
      | \.(?:html|text|append|appendChild|prepend|replaceChildren|load|render|DataTable)\s*\(\s*[^)\s]""",
    re.X,
)
#: Markup or data that is written while the page loads, as opposed to a date or a counter's script.
_WRITES_CONTENT = re.compile(
    r"""document\.write(?:ln)?\s*\(\s*(?:["'`]\s*<(?:p|li|ul|t[rd]|table|h\d)\b|atob|decodeURI)
      | body\.(?:innerHTML\s*\+?=|insertAdjacentHTML)""",
    re.X,
)


class PageScripts:
    """The scripts of one HTML page, and the elements that they may fill or handle."""

    def __init__(self, body: bytes, document: Document, url: NormalizedUrl) -> None:
        tags = [tag for tag in _SCRIPT_TAG.findall(body) if not _DATA_TYPE.search(tag)]
        self.has_scripts = bool(tags)
        self._body, self._document, self._url, self._tags = body, document, url, tags
        self._container_names: set[str] = set()
        self.handler_names: set[str] = set()

    def find_markup_hints(self) -> set[str]:
        """Return the hints that the page gives without its external scripts."""
        body, inline = self._body, self._document.scripts
        offsets: dict[str, list[int]] = {kind: [] for kind in _MARKER_KINDS}
        for marker_index, start, _ in _MARKER_MATCHER.find_matches_as_indexes(body):
            offsets[_MARKER_KINDS[marker_index]].append(start + 1)
        has_root = False
        for match in _match_tags(body, offsets["container"], _EMPTY_CONTAINER):
            tag, attributes = match.groups(b"")
            names = {key.lower(): value for key, value in _ID_OR_CLASS.findall(attributes)}
            has_root |= tag == b"main" or bool(_APPLICATION_ROOT.fullmatch(names.get(b"id", tag)))
            # An empty span is mostly the target of a fragment.
            if tag == b"span" and not any(names.get(b"id", b"").decode() in source for source in inline):
                continue
            # Empty elements with only a class are mostly icons and spacers.
            if name := names.get(b"id") or (tag in (b"tbody", b"table", b"ul") and names.get(b"class", tag)):
                self._container_names.add(name.decode())
        is_empty = len(self._document.text) <= MAX_SHELL_TEXT_LENGTH and not self._document.links
        if is_empty and (has_root or self._list_own_scripts() or any(map(_WRITES_DOM.search, inline))):
            return {SHELL}
        if _SEARCH_PAGE.search(self._url.path) and not has_root:
            self._container_names.clear()
            return set()
        calls = {name.decode() for name in _HANDLER_CALL.findall(body if offsets["handler"] else b"")}
        self.handler_names = {name for name in calls - _KNOWN_FUNCTIONS if not is_action_name(name)}
        self.handler_names.update(
            match[1].decode() for match in _match_tags(body, offsets["data"], _DATA_ANCHOR)
        )
        hints = self.find_script_hints(inline)
        if has_root or offsets["directive"]:
            hints.add("application")
        if any(map(_loads_content, inline)):
            hints.add("content")
        return hints

    def compute_template_key(self) -> int:
        """Return a hash that is equal for pages with the same containers, handlers and loading scripts."""
        inline = filter(_loads_content, self._document.scripts)
        features = (*self._container_names, *self.handler_names, *inline)
        return hash(frozenset(_DIGITS.sub("", feature) for feature in features))

    def list_relevant_scripts(self) -> list[NormalizedUrl]:
        """Return the external scripts that `find_script_hints` needs, after `find_markup_hints`."""
        is_relevant = self._container_names or self.handler_names
        return self._list_own_scripts()[-MAX_INSPECTED_SCRIPTS:] if is_relevant else []

    def find_script_hints(self, sources: Sequence[str]) -> set[str]:
        """Return the names of the containers that `sources` fill, and of the handlers that navigate."""
        return {
            *(name for name in self._container_names for source in sources if _fills_element(source, name)),
            *(name for name in self.handler_names for source in sources if _navigates(source, name)),
        }

    def _list_own_scripts(self) -> list[NormalizedUrl]:
        hrefs = (match[1].decode("latin-1") for tag in self._tags if (match := _SOURCE.search(tag)))
        urls = (resolve_url(self._url.href, href.replace("&amp;", "&")) for href in hrefs)
        return [url for url in urls if url and url.host == self._url.host]


def _match_tags(body: bytes, offsets: Sequence[int], pattern: re.Pattern[bytes]) -> Iterator[re.Match[bytes]]:
    """Match `pattern` at the tag around each of `offsets`, which is far cheaper than at every tag."""
    for offset in offsets:
        start = body.rfind(b"<", max(0, offset - MAX_TAG_LENGTH), offset)
        if start >= 0 and (match := pattern.match(body, start, offset + MAX_TAG_LENGTH)):
            yield match


# A template repeats its scripts on every page.
@lru_cache(maxsize=256)
def _loads_content(source: str) -> bool:
    return bool(
        _WRITES_CONTENT.search(source) or (_REQUESTS_DATA.search(source) and _WRITES_DOM.search(source))
    )


@lru_cache(maxsize=1024)
def _fills_element(source: str, name: str) -> bool:
    selector = rf"""["'`#. ]{name}(?:["'`]| tbody)|\b{name}\.(?:inner|text|append)"""
    return name in source and bool(re.search(selector, source) and _WRITES_DOM.search(source))


@lru_cache(maxsize=1024)
def _navigates(source: str, name: str) -> bool:
    name = re.escape(name)
    usage = rf"""function\s+{name}\b|\b{name}\s*[=:]\s*(?:async|function|\()|data(?:set\.|-|\(["']){name}\b"""
    return bool(re.search(usage, source) and (_NAVIGATES.search(source) or _REQUESTS_DATA.search(source)))
