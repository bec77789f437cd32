"""The protocol between the reader and its subprocess: one line of JSON for each message."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from campuscrawl.reading.document import Document, ExtractedLink, PageImage, PageResource, Part, UnreadPart
from campuscrawl.reading.documents.events import FieldEvent
from campuscrawl.urls import NormalizedUrl

#: Sent by the subprocess after startup and after each file.
READY = b"\n"


class ReaderOptions(NamedTuple):
    """The settings that the subprocess needs. `timeout` is in seconds and `memory_limit` in bytes."""

    timeout: float
    memory_limit: int
    legacy_encoding: str
    user_agent: str
    #: Where recognized text is cached. If it is empty, pictures are not recognized.
    ocr_cache_path: str = ""


def encode_message(*values: Any) -> bytes:
    return json.dumps(values, ensure_ascii=False, default=sorted).encode(errors="replace") + b"\n"


def encode_event(event: Part | UnreadPart | FieldEvent) -> bytes:
    return encode_message(type(event).__name__, *event)


def decode_event(line: bytes) -> Part | UnreadPart | FieldEvent:
    type_name, *values = json.loads(line)
    if type_name == FieldEvent.__name__:
        name, value = values
        return FieldEvent(name, _FIELD_DECODERS[name](value) if name in _FIELD_DECODERS else value)
    return Part(*values) if type_name == Part.__name__ else UnreadPart(*values)


def apply_event(document: Document, event: Part | UnreadPart | FieldEvent) -> None:
    """Apply `event` to `document`. A blank part is dropped."""
    if isinstance(event, FieldEvent):
        setattr(document, event.name, event.value)
    elif isinstance(event, UnreadPart):
        document.unread.append(event)
    elif event.text and not event.text.isspace():
        document.parts.append(event)


def _decode_links(rows: list[list[Any]]) -> list[ExtractedLink]:
    return [ExtractedLink(NormalizedUrl(*url), *rest) for url, *rest in rows]


_FIELD_DECODERS: dict[str, Callable[[Any], Any]] = {
    "links": _decode_links,
    "hidden_links": _decode_links,
    "resources": lambda rows: [PageResource(NormalizedUrl(*url), kind) for url, kind in rows],
    "images": lambda rows: [PageImage(url and NormalizedUrl(*url), *rest) for url, *rest in rows],
    "canonical": lambda url: url and NormalizedUrl(*url),
    "directives": frozenset,
}
