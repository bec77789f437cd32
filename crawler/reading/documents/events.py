"""The events that a format's reader yields.

Events are streamed, so an error loses only the content after it.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart

#: The maximum decompressed size of one member or stream.
MAX_MEMBER_SIZE = 256 * 1024 * 1024


class FieldEvent(NamedTuple):
    """A value for one of `Document`'s attributes."""

    name: str
    value: Any


class MemberFile(NamedTuple):
    """A file nested in the current file, which the dispatcher reads next."""

    name: str
    body: bytes
    content_type: str = ""


class Hyperlink(NamedTuple):
    """A link as the file stores it, which the dispatcher resolves."""

    href: str
    text: str = ""


Event = Part | UnreadPart | FieldEvent | MemberFile | Hyperlink
_EventT = TypeVar("_EventT", bound=Event)


def handle_errors(events: Iterable[_EventT], location: str = "") -> Iterator[_EventT | UnreadPart]:
    """Yield `events`, converting an exception into an unread entry for `location`.

    The exception's message is discarded, because it may quote the file.
    """
    try:
        yield from events
    except (GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except UnreadableError as error:
        yield UnreadPart(error.reason, location)
    except MemoryError:
        yield UnreadPart("too_large", location)
    except RecursionError:
        yield UnreadPart("too_deep", location)
    except BaseException:  # A panic in a Rust library is not an Exception.
        yield UnreadPart("corrupt", location)


def add_location(prefix: str, events: Iterable[Event]) -> Iterator[Event]:
    """Yield the `events` of a member or embedded object as its container's, located under `prefix`."""

    def add_prefix(location: str) -> str:
        return " > ".join(filter(None, [prefix, location]))

    for event in events:
        if isinstance(event, Part | UnreadPart):
            yield event._replace(location=add_prefix(event.location))
        elif isinstance(event, MemberFile):
            yield event._replace(name=add_prefix(event.name))
        elif isinstance(event, Hyperlink):
            yield event
        elif event.name in ("title", "description"):
            yield Part(event.value, add_prefix(event.name), visible=False)


def list_picture_members(pictures: Iterable[bytes]) -> list[MemberFile]:
    return [MemberFile(f"picture {number}", picture) for number, picture in enumerate(pictures, 1)]


def mark_invisible(events: Iterable[Event]) -> Iterator[Event]:
    return (event._replace(visible=False) if isinstance(event, Part) else event for event in events)


def decompress_zlib(compressed: bytes, window_bits: int = zlib.MAX_WBITS) -> bytes:
    return check_size(zlib.decompressobj(window_bits).decompress(compressed, MAX_MEMBER_SIZE + 1))


def check_size(content: bytes) -> bytes:
    """Return `content`, or raise `UnreadableError` if it exceeds `MAX_MEMBER_SIZE`."""
    if len(content) > MAX_MEMBER_SIZE:
        raise UnreadableError("too_large")
    return content
