"""Extraction of the literal targets of event handlers, `javascript:` links and navigation menus."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from campuscrawl.reading.html.links import LinkCollector, get_label
from campuscrawl.reading.html.non_rendered_text import Attributes
from campuscrawl.reading.html.scripts import unescape_script
from campuscrawl.urls.actions import ACTION_WORDS, COMMAND_WORDS

HANDLER_ATTRIBUTES = ("onclick", "ondblclick", "onmousedown")
_NAVIGATION = r"""(?<![\w$]) (?: location (?: (?:\.href)?\s*= | \.(?:replace|assign|href)\s*\( )
    | (?:(?<!\.)|(?<=window\.)|(?<=top\.)|(?<=self\.)|(?<=parent\.)) (?:open|navigate|showModalDialog)\s*\( )
    \s*+ (?P<quote>["'`]) (?P<href>(?:(?!(?P=quote)|\$\{)[^\n]){0,2000}+) (?P=quote) \s*+"""
_LITERAL_TARGET = re.compile(_NAVIGATION + r"(?!\+)", re.X)
_OPTION_TARGET = re.compile(
    _NAVIGATION
    + r"""\+\s*+ (?:[\w.]{0,50}?options\[[\w.]{1,50}+\]\.|this\.)?value \s*+
    (?: \+\s*+["'](?P<suffix>[^"'\n]{0,500}+)["']\s*+ )?+ (?!\+)""",
    re.X,
)
_URL_VALUE = re.compile(r"https?://|\.{0,2}/\w|\?\w+=|[\w/%-]++\.(?:s?html?|php|aspx?|jsp|do|pdf)(?:\?|$)")
#: A longer text is a title or a table row, in which such a word does not name the handler's effect.
_MAX_ACTION_LABEL_LENGTH = 25


def add_handler_links(nodes: Iterable[tuple[LexborNode, Attributes]], links: LinkCollector) -> None:
    """Add the literal targets of each element in `nodes`, which is paired with its attributes."""
    for node, attributes in nodes:
        for name in HANDLER_ATTRIBUTES:
            if handler := attributes.get(name):
                _add_literal_targets(handler, node, links)
        if href := attributes.get("data-href"):
            links.add_href(href, is_action=_has_action_label(node))
    for node, href in links.script_anchors:
        _add_literal_targets(unquote(href), node, links)
    links.script_anchors.clear()


def add_menu_links(selects: Iterable[LexborNode], links: LinkCollector) -> None:
    """Add the target of each option of those `selects` that navigate."""
    for select in selects:
        attributes = select.attributes
        # A named select without a handler is a form field. A script elsewhere may handle an unnamed one.
        if (handler := attributes.get("onchange") or "") or "name" not in attributes:
            for option, href in _iter_option_targets(select, handler):
                links.add_href(href, is_action="confirm" in handler or _has_action_label(option))


def _iter_option_targets(select: LexborNode, handler: str) -> Iterator[tuple[LexborNode, str]]:
    template = _OPTION_TARGET.search(handler)
    for option in select.css("option[value]"):
        value = (option.attributes["value"] or "").strip()
        if value and template:
            yield option, template["href"] + value + (template["suffix"] or "")
        elif _URL_VALUE.match(value):
            yield option, value


def _add_literal_targets(code: str, node: LexborNode, links: LinkCollector) -> None:
    if hrefs := [match["href"] for match in _LITERAL_TARGET.finditer(code)]:
        is_action = "confirm" in code or _has_action_label(node)
        for href in hrefs:
            links.add_href(unescape_script(href), is_action=is_action)


def _has_action_label(node: LexborNode) -> bool:
    label = " ".join(node.text().split()) or node.attributes.get("value") or get_label(node)
    return len(label) <= _MAX_ACTION_LABEL_LENGTH and bool(
        ACTION_WORDS.search(label) or COMMAND_WORDS.search(label)
    )
