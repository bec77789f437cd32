"""Reader for RTF, including headers, comments, tracked deletions and embedded objects."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from olefile import MAGIC

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents.charsets import get_codec
from campuscrawl.reading.documents.events import Event, FieldEvent, MemberFile, list_picture_members
from campuscrawl.reading.documents.links import parse_field_links
from campuscrawl.reading.ocr.embedded import iter_rtf_pictures

_MAX_NESTING = 1000
_TOKEN = re.compile(
    rb"\\([a-zA-Z]+)(-?\d{1,10})? ?|((?:\\'[0-9a-fA-F]{2}|\\[\\{}]|[^\\{}]+)++)|([{}]|\\.)", re.S
)
_ESCAPE = re.compile(rb"\\'(..)|\\(.)|[\r\n]", re.S)
_CHARACTERS_BY_WORD = {
    **dict.fromkeys([b"row", b"nestrow", b"sect", b"page"], "\n"),
    **dict.fromkeys([b"cell", b"nestcell", b"tab"], "\t"),
    **dict.fromkeys([b"endash", b"emdash", b"\\_"], "-"),
    **dict.fromkeys([b"\\~", b"enspace", b"emspace"], " "),
}
_BREAKS = {b"par", b"line", b"\\\n", b"\\\r"}
_DROPPED, _OBJECT, _ORIGINAL = "dropped", "embedded object", "tracked changes"
_DESTINATIONS = {
    **dict.fromkeys([b"header", b"headerl", b"headerr", b"headerf"], "header"),
    **dict.fromkeys([b"footer", b"footerl", b"footerr", b"footerf"], "footer"),
    **dict.fromkeys([b"fonttbl", b"colortbl", b"stylesheet", b"pict", b"sp", b"nonesttables"], _DROPPED),
    **dict.fromkeys([b"info", b"subject", b"author", b"keywords", b"doccomm"], "properties"),
    b"title": "title",
    b"footnote": "footnote",
    b"annotation": "comment",
    b"fldinst": "field code",
    b"shptxt": "text box",
    b"objdata": _OBJECT,
}
_VISIBLE_LOCATIONS = {"", "header", "footer", "footnote", "text box"}
_CODE_PAGES = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 204: 1251, 238: 1250}


@dataclass(slots=True)
class _GroupState:
    destination: str = ""
    font: int = 0
    #: The number of fallback characters that follow each Unicode character.
    fallback_length: int = 1
    in_table: bool = False
    deleted: bool = False
    inserted: bool = False


def read(body: bytes) -> Iterator[Event]:
    parser = _RtfParser()
    parser.parse(body)
    for location, fragments in parser.texts.items():
        # Characters above U+FFFF arrive as surrogate pairs.
        text = "".join(fragments).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = text.replace("\t\n", "\n").strip("\n")
        if location == "title":
            yield FieldEvent("title", text.rpartition("\n")[2])  # An ANSI copy may come first.
        elif location == _OBJECT:
            for data in text.lower().replace(" ", "").split():
                if (start := data.find(MAGIC.hex())) >= 0:
                    yield MemberFile(_OBJECT, bytes.fromhex(data[start:]))
        elif location != _ORIGINAL or parser.has_deletions:
            yield Part(text, location, location in _VISIBLE_LOCATIONS)
        if location == "field code":
            yield from parse_field_links(text)
    yield from (pictures := list_picture_members(iter_rtf_pictures(body)))
    if parser.stack:
        yield UnreadPart("corrupt")
    elif not pictures and rb"\pict" in body and not "".join(parser.texts[""]).strip():
        yield UnreadPart("image_only")


class _RtfParser:
    def __init__(self) -> None:
        self.texts: dict[str, list[str]] = defaultdict(list, {"": []})
        self.stack: list[_GroupState] = []
        self.has_deletions = False
        self._group = _GroupState()
        self._codec = "cp1252"
        self._font_codecs: dict[int, str] = {}
        self._skip_count = 0

    def parse(self, body: bytes) -> None:
        offset = 0
        while token := _TOKEN.search(body, offset):
            offset = token.end()
            word, number, text, symbol = token.groups()
            if text:
                if self._group.destination != _DROPPED:
                    self._handle_text(text)
            elif word == b"bin":
                offset += max(0, int(number or 0))
            elif symbol == b"{":
                self.stack.append(self._group)
                self._group = replace(self._group)
                if len(self.stack) > _MAX_NESTING:
                    raise UnreadableError("too_deep")
            elif symbol == b"}":
                self._skip_count = 0
                self._group = self.stack.pop() if self.stack else self._group
            else:
                self._handle_control_word(word or symbol, int(number) if number else 1)

    def _handle_control_word(self, word: bytes, number: int) -> None:
        group = self._group
        if word == b"u":
            self._write_text(chr(number & 0xFFFF))
            self._skip_count = group.fallback_length
        elif word in _CHARACTERS_BY_WORD:
            self._write_text(_CHARACTERS_BY_WORD[word])
        elif word in _BREAKS:
            self._write_text(" " if group.in_table else "\n")
        elif word in _DESTINATIONS:
            group.destination, group.in_table = _DESTINATIONS[word], False
            self._write_text("\n")
        elif word == b"\\*":  # Skip this destination unless the next word is known.
            group.destination = _DROPPED
        elif word in (b"f", b"deff"):
            group.font = number
        elif word == b"fcharset" and number in _CODE_PAGES:
            self._font_codecs[group.font] = get_codec(_CODE_PAGES[number])
        elif word == b"ansicpg":
            self._codec = get_codec(number)
        elif word == b"uc":
            group.fallback_length = max(0, number)
        elif word in (b"intbl", b"pard"):
            group.in_table = word == b"intbl"
        elif word == b"deleted":
            group.deleted = bool(number)
            self.has_deletions = True
        elif word == b"revised":
            group.inserted = bool(number)
        elif word == b"plain":
            group.deleted = group.inserted = False

    def _handle_text(self, escaped: bytes) -> None:
        raw = _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]) if match[1] else match[2] or b"", escaped)
        raw, self._skip_count = raw[self._skip_count :], max(0, self._skip_count - len(raw))
        if raw:
            self._write_text(raw.decode(self._font_codecs.get(self._group.font, self._codec), "replace"))

    def _write_text(self, text: str) -> None:
        group = self._group
        if group.destination == _DROPPED:
            return
        if not group.deleted:
            self.texts[group.destination].append(text)
        if group.deleted or not (group.inserted or group.destination):
            self.texts[_ORIGINAL].append(text)
