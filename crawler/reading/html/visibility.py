"""Detection of hidden elements from a page's attributes, inline stylesheets and inline scripts."""

import re
from collections.abc import Sequence
from functools import lru_cache

from selectolax.lexbor import LexborNode

_HIDING_DECLARATION = re.compile(
    r"""(?<![\w-]) (?: display\s*:\s*none | visibility\s*:\s*(?:hidden|collapse)
      | (?:opacity\s*:\s*0?\.?0+ | font-size\s*:\s*[01](?:px|pt) | font-size\s*:\s*0[a-z%]*) \s*(?:[;!]|$)
      | (?:(?:margin-)?(?:left|top|right)|text-indent)\s*:\s*(?:-\d{3,}|-[5-9]\dr?em|expression)
      | color\s*:\s*transparent | clip\s*:\s*rect\(\s*[01](?:px)?[\s,]+[01](?:px)?\b
      | transform\s*:\s*scale\(0\) )""",
    re.X,
)
_ZERO_SIZE = re.compile(r"(?<![\w-])(?:max-)?(?:height|width)\s*:\s*[0-2](?:px)?\s*(?:[;!]|$)")
_COLOR = re.compile(r"(?<![\w-])color\s*:\s*([#\w]+)")
_BACKGROUND = re.compile(r"background(?:-color)?\s*:\s*([#\w]+)\s*(?:[;!]|$)")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.S)
# An element that a media rule hides in print or on some screens is visible on others.
_MEDIA_RULE = re.compile(r"@media[^{}@]*+\{(?:[^{}@]*+\{[^{}]*+\})*+")
_HIDDEN_BY_SCRIPT = re.compile(
    r"""getElementById\(([^()]{1,200})\)\.style\.(?:display|visibility)\s*=\s*([^;\n]{1,60})"""
)
_STRING_SYNTAX = re.compile(r"""["'+\s]""")
_TINY_SIZES = ("0", "1", "2", "3", "0px", "1px", "2px")
# A selector that ends in a class or an id, optionally followed by `a`.
_SELECTOR = re.compile(r"([.#][\w-]++)(?:[\s>]++a)?\s*+(?:,|$)")
_MAX_CACHED_STYLESHEET_LENGTH = 20_000


class VisibilityChecker:
    """Determines which elements of one page are hidden, given its inline `styles` and `scripts`."""

    def __init__(self, styles: Sequence[str], scripts: Sequence[str]) -> None:
        self._is_hidden_by_node: dict[int, bool] = {}
        stylesheet = "\n".join(styles)
        #: Each selector has the form `.class` or `#id`.
        self._selectors = (
            _find_hidden_selectors_cached
            if len(stylesheet) < _MAX_CACHED_STYLESHEET_LENGTH
            else _find_hidden_selectors
        )(stylesheet) | {
            "#" + _STRING_SYNTAX.sub("", name)
            for script in scripts
            for name, value in _HIDDEN_BY_SCRIPT.findall(script)
            if _STRING_SYNTAX.sub("", value).startswith(("none", "hidden"))
        }

    def is_hidden(self, element: LexborNode) -> bool:
        """Return whether `element` or one of its ancestors is hidden."""
        node_ids = []
        node: LexborNode | None = element
        hidden = None
        while node is not None and (hidden := self._is_hidden_by_node.get(node.mem_id)) is None:
            node_ids.append(node.mem_id)
            if hidden := self._has_hiding_attributes(node):
                break
            node = node.parent
        self._is_hidden_by_node.update(dict.fromkeys(node_ids, bool(hidden)))
        return bool(hidden)

    def _has_hiding_attributes(self, node: LexborNode) -> bool:
        attributes = node.attributes
        if not attributes:
            return False
        if "hidden" in attributes or _is_hiding_style(attributes.get("style") or ""):
            return True
        if self._selectors:
            classes = (attributes.get("class") or "").split()
            if not self._selectors.isdisjoint(
                [f"#{attributes.get('id')}", *(f".{name}" for name in classes)]
            ):
                return True
        is_tiny = attributes.get("height") in _TINY_SIZES or attributes.get("width") in _TINY_SIZES
        return is_tiny and node.tag in ("marquee", "iframe")


def _find_hidden_selectors(stylesheet: str) -> frozenset[str]:
    rules = (rule.rpartition("{") for rule in _MEDIA_RULE.sub("", _COMMENT.sub("", stylesheet)).split("}"))
    return frozenset(
        name
        for selectors, _, declarations in rules
        if _is_hiding_style(declarations.strip())
        for name in _SELECTOR.findall(selectors)
    )


_find_hidden_selectors_cached = lru_cache(maxsize=200)(_find_hidden_selectors)


def _is_hiding_style(style: str) -> bool:
    if not style:
        return False
    style = style.lower()
    if _HIDING_DECLARATION.search(style) or ("hidden" in style and _ZERO_SIZE.search(style)):
        return True
    background = _BACKGROUND.search(style)
    return background is not None and background[1] in _COLOR.findall(style)
