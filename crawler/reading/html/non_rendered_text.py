"""Extraction of the text that a page contains but does not render."""

import re
from collections.abc import Iterable, Iterator
from html import unescape as unescape_entities
from typing import TypeAlias
from urllib.parse import unquote

from campuscrawl.reading.document import Part
from campuscrawl.reading.html.scripts import unescape_script
from campuscrawl.reading.html.text import ElementIndex

Attributes: TypeAlias = dict[str, str | None]

# CSS has no selector for all data-* attributes, so they are matched in the source.
_DATA_ATTRIBUTE = re.compile(
    rb"""data-([\w-]{1,60}+)\s*=\s*(?:"([^"]{6,}+)"|'([^']{6,}+)'|([^\s"'<>]{6,}+))"""
)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_BASE64_DATA = re.compile(r";base64,[A-Za-z0-9+/=]{100,}")
_LONG_NUMBER = re.compile(r"\d\d{5}-?\d{7}")
# ASP.NET's view state is long, opaque and present on every page.
_OPAQUE_FIELDS = ("__VIEWSTATE", "__EVENTVALIDATION")


def build_parts(**values_by_location: Iterable[str]) -> Iterator[Part]:
    """Yield an invisible part for each location that has text, deduplicated and unescaped."""
    for location, values in values_by_location.items():
        text = "\n".join(dict.fromkeys(values))
        if text and not text.isspace():
            if "&" in text:
                text = _ENTITY.sub(lambda entity: unescape_entities(entity[0]), text)
            yield Part(_BASE64_DATA.sub("", unescape_script(text)), location, visible=False)


def iter_fields(elements: ElementIndex) -> Iterator[str]:
    """Yield each form field's value, prefixed with its name, which detectors use as a label."""
    for tag in ("input", "textarea", "option", "param"):
        for node in elements[tag]:
            attributes = node.attributes
            name = attributes.get("name") or attributes.get("id") or ""
            value = node.text(deep=False) if tag == "textarea" else attributes.get("value")
            if value and not name.startswith(_OPAQUE_FIELDS):
                yield f"{name}: {value}" if name else value


def iter_attributes(source: bytes, elements: list[Attributes], hrefs: Iterable[str]) -> Iterator[str]:
    """Yield the attribute values of `elements` and `source` that may hold data, then the unquoted `hrefs`."""
    for name in ("title", "alt", "aria-label"):
        yield from {value: None for attributes in elements if (value := attributes.get(name))}
    # Student photos often have an ID number as their file name.
    yield from filter(_LONG_NUMBER.search, ((attributes.get("src") or "")[:500] for attributes in elements))
    for name, *values in _DATA_ATTRIBUTE.findall(source):
        yield (name + b": " + b"".join(values)).decode(errors="replace")
    yield from map(unquote, hrefs)
