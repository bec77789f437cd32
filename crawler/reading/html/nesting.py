"""Protection against markup that would take the parser minutes.

HTML tree construction takes time proportional to tag count times depth and cannot be interrupted, so the
depth is estimated from the source.
"""

import re
from collections import defaultdict
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from campuscrawl.reading.document import UnreadPart

#: Browsers limit nesting to 512, but a legacy page may leave a div unclosed in every row.
MAX_DEPTH = 5000
MAX_TAGS = 2_000_000
MAX_ATTRIBUTES = 2000

# The parser copies each of these, and each anchor, into every later paragraph if it is unclosed.
_FORMATTING_TAGS = b"b big code em font i nobr s small strike strong tt u"
_FORMATTING_TAG_START = re.compile(rb"(</?)(?:%s)(?=[\s/>])" % _FORMATTING_TAGS.replace(b" ", b"|"), re.I)
_LONG_ANCHOR = re.compile(rb"<a\s[^<>]{900,}+>", re.I)
#: The limit on copied tags, in bytes of source. Each tag adds 100 bytes for the cost of its node.
_MAX_COPIED_BYTES = 1200
# These elements are void or almost never nested.
_FLAT_TAGS = b"""area base basefont bgsound body br button caption circle col colgroup ellipse embed form
    frame head hr html image img input keygen line link meta option param path polygon polyline rect source
    stop tbody tfoot thead track use wbr"""
_BLOCK_TAGS = b"""address article aside blockquote center details dir div dl fieldset figure footer h header
    main marquee menu nav object ol pre section table template ul"""
_NOT_MARKUP = re.compile(rb"<!--.*?(?:-->|\Z)|<(script|style|textarea)[\s>].*?(?:</\1|\Z)", re.I | re.S)
_TOO_MANY_ATTRIBUTES = re.compile(
    rb"""<[a-zA-Z][^\s/>]*+(?:[\s/]*+[^\s/>=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+){%d}"""
    % (MAX_ATTRIBUTES + 1)
)
_EACH_BYTE = 0x0101010101010101


def limit_parse_cost(source: bytes) -> bytes | UnreadPart:
    """Return `source`, rewritten if necessary to parse quickly, or the reason why it cannot be parsed."""
    tag_count = source.count(b"<")
    if tag_count < 1200 and len(source) < 65_536:
        return source
    if tag_count > MAX_TAGS:
        return UnreadPart("too_large")
    # Scripts and comments can contain tag-like text. Removing them is slow, so it is done only for a large
    # page or after a problem is found.
    needs_check = tag_count > 20_000 or _find_problem(source)
    problem = _find_problem(_NOT_MARKUP.sub(b"", source)) if needs_check else None
    if problem == "copies":
        # Replacing the tags with void elements does not change the text.
        return _LONG_ANCHOR.sub(rb"\g<0></a>", _FORMATTING_TAG_START.sub(rb"\1wbr", source))
    return UnreadPart(problem) if problem else source


def _find_problem(source: bytes) -> Literal["too_deep", "too_large", "copies"] | None:
    starts, names, closing = _scan_tags(source)
    ends = np.append(starts[1:], len(source))
    long_tags = np.flatnonzero(ends - starts > 2 * MAX_ATTRIBUTES) if len(starts) else ()
    if any(_TOO_MANY_ATTRIBUTES.match(source, starts[tag], ends[tag]) for tag in long_tags):
        return "too_large"
    # Adjacent start and end tags add no depth. Three passes remove most tags of a well-formed page.
    for _ in range(3):
        pair = np.flatnonzero((names[:-1] == names[1:]) & ~closing[:-1] & closing[1:])
        keep = names != 0
        keep[pair] = keep[pair + 1] = False
        starts, names, closing = starts[keep], names[keep], closing[keep]
    can_nest = _FLAT_NAMES.take(_FLAT_NAMES.searchsorted(names), mode="clip") != names

    elements = _OpenElements()
    # The weights of the unclosed tags that the parser copies, by name.
    unclosed: defaultdict[int, list[int]] = defaultdict(list)
    copied = max_copied = 0
    for start, name, is_end in zip(*(a[can_nest].tolist() for a in (starts, names, closing)), strict=True):
        if name not in _COPIED_NAMES:
            if elements.process_tag(name, is_end) > MAX_DEPTH:
                return "too_deep"
            continue
        weights = unclosed[name]
        if weights and (is_end or name == _ANCHOR):
            copied -= weights.pop()
        if not is_end:
            end = source.find(b">", start, start + _MAX_COPIED_BYTES)
            weights.append(100 + end - start if end > 0 else _MAX_COPIED_BYTES + 1)
            copied += weights[-1]
            max_copied = max(max_copied, copied)
    return "copies" if max_copied > _MAX_COPIED_BYTES else None


class _OpenElements:
    """An approximation of the parser's stack: a cell or a block closes the elements left open in it."""

    def __init__(self) -> None:
        self._stack: list[int] = []
        self._counts: defaultdict[int, int] = defaultdict(int)

    def process_tag(self, name: int, is_end: bool) -> int:
        """Apply the start or end tag `name` to the stack, and return the new depth."""
        stack, counts = self._stack, self._counts
        if name in _CELL_NAMES:
            while counts[_TABLE] and stack[-1] != _TABLE:
                self._pop_element()
        elif name == _PARAGRAPH or (name in _LIST_ITEM_GROUPS and not is_end):
            while stack and stack[-1] not in _BLOCK_NAMES:
                self._pop_element()
            if name in _LIST_ITEM_GROUPS:
                if stack and stack[-1] in _LIST_ITEM_GROUPS[name]:
                    self._pop_element()
                self._push_element(name)
        elif not is_end:
            self._push_element(name)
        else:
            while counts[name] and (name in _BLOCK_NAMES or stack[-1] not in _BLOCK_NAMES):
                if self._pop_element() == name:
                    break
        return len(stack)

    def _push_element(self, name: int) -> None:
        self._stack.append(name)
        self._counts[name] += 1

    def _pop_element(self) -> int:
        name = self._stack.pop()
        self._counts[name] -= 1
        return name


def _scan_tags(source: bytes) -> tuple[NDArray[np.intp], NDArray[np.uint64], NDArray[np.bool_]]:
    """Return three arrays with an entry for each `<` in `source`.

    They hold its offset, its tag name encoded as an integer (0 for none), and whether it is an end tag.
    """
    padded = source + bytes(10)
    data = np.frombuffer(padded, np.uint8)
    starts = np.flatnonzero(data == ord("<"))
    closing = data[starts + 1] == ord("/")
    eight_bytes: NDArray[np.uint64] = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    words = eight_bytes[starts + 1 + closing]
    # Letters have bit 6 set and bit 7 clear, and their low five bits ignore case.
    non_letters = (~words | words >> 1) & 0x40 * _EACH_BYTE
    name_mask = ((non_letters & -non_letters) >> 6) - 1
    return starts, words & name_mask & 0x1F * _EACH_BYTE, closing


def _encode_names(names: bytes) -> list[int]:
    return [int(name) for name in _scan_tags(b"<" + b"<".join(names.split()))[1]]


_ANCHOR, _TABLE, _PARAGRAPH = _encode_names(b"a table p")
_FLAT_NAMES = np.array(sorted(_encode_names(_FLAT_TAGS)), np.uint64)
_BLOCK_NAMES = set(_encode_names(_BLOCK_TAGS + b" li dd dt"))
_CELL_NAMES = set(_encode_names(b"td th tr"))
#: A list item closes the previous item of the same group.
_LIST_ITEM_GROUPS = {name: group for group in map(_encode_names, (b"li", b"dd dt")) for name in group}
_COPIED_NAMES = {_ANCHOR, *_encode_names(_FORMATTING_TAGS)}
