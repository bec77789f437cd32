"""Streaming reader for office XML, which builds no tree in memory."""

import re
from collections.abc import Iterator
from xml.parsers import expat

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents.events import Hyperlink
from campuscrawl.reading.documents.text_layout import TextLayout
from campuscrawl.reading.documents.xml_roles import Attributes, ElementRole, RoleMap

_START_TAG = re.compile(rb"<(?:[\w.-]+:)?([\w.-]+)")


def read(xml: bytes | str, role_map: RoleMap, location: str = "") -> Iterator[Part | UnreadPart | Hyperlink]:
    """Yield the text of `xml`, laid out by `role_map`. Text before a syntax error is included."""
    layout = TextLayout()
    roles: dict[str, ElementRole | None] = {}
    in_text = [False]

    def start_element(name: str, attributes: Attributes) -> None:
        try:
            role = roles[name]
        except KeyError:
            role = roles[name] = role_map.get(name.rpartition(":")[2])
        if role:
            if role.start:
                role.start(layout, attributes)
            if role.has_text is not None:
                in_text.append(role.has_text)

    def end_element(name: str) -> None:
        if role := roles[name]:
            if role.end:
                role.end(layout)
            if role.has_text is not None:
                in_text.pop()

    def write_characters(text: str) -> None:
        if in_text[-1]:
            layout.write(text)

    parser = _create_parser()
    parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
    parser.CharacterDataHandler = write_characters
    try:
        parser.Parse(xml, True)
    except expat.ExpatError as error:
        is_out_of_memory = expat.errors.messages[error.code] == expat.errors.XML_ERROR_NO_MEMORY
        yield UnreadPart("too_large" if is_out_of_memory else "corrupt", location)
    yield from layout.iter_parts(location)
    yield from layout.links


def find_elements(xml: bytes, name: str) -> list[Attributes]:
    """Return the attributes of each element with the local name `name`. Intended for small files."""
    matches = []

    def start_element(tag: str, attributes: Attributes) -> None:
        if tag.rpartition(":")[2] == name:
            matches.append(attributes)

    parser = _create_parser()
    parser.StartElementHandler = start_element
    parser.Parse(xml, True)
    return matches


def get_root_name(xml: bytes) -> str:
    """Return the local name of the root element of `xml`, or an empty string."""
    match = _START_TAG.search(xml)
    return match[1].decode() if match else ""


def _create_parser() -> expat.XMLParserType:
    def check_entity(_name: str, _is_parameter: bool, value: str | None, *_: object) -> None:
        # Hangul Word Processor declares &nbsp;. External and nested entities are attack vectors.
        if value is None or "&" in value:
            raise UnreadableError("unsupported")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler = check_entity
    return parser
