"""Extraction of the scripts, frames, form targets and images that a page refers to."""

import re

from campuscrawl.reading.document import PageImage, PageResource, ResourceKind
from campuscrawl.reading.html.links import LinkCollector
from campuscrawl.reading.html.non_rendered_text import Attributes
from campuscrawl.reading.html.text import ElementIndex

_RESOURCE_ATTRIBUTES: tuple[tuple[str, str, ResourceKind], ...] = (
    ("script", "src", "script"),
    ("iframe", "src", "frame"),
    ("frame", "src", "frame"),
    ("embed", "src", "frame"),
    ("object", "data", "frame"),
    ("form", "action", "form"),
    ("button", "formaction", "form"),
    ("input", "formaction", "form"),
)
# With lazy loading, `src` is a placeholder.
_IMAGE_SOURCE_ATTRIBUTES = ("data-src", "data-original", "data-lazy-src", "src")
_PIXELS = re.compile(r"\s*([0-9]{1,6})(?:\.[0-9]*)?(?:px)?\s*")
_STYLE_SIZE = re.compile(r"(?<![\w-])(width|height)\s*:([^;!]*)")


def list_resources(elements: ElementIndex, links: LinkCollector) -> list[PageResource]:
    """Return the distinct script sources, frame sources and form targets in `elements`."""
    resources = {
        PageResource(url, kind): None
        for tag, attribute, kind in _RESOURCE_ATTRIBUTES
        for node in elements[tag]
        if (url := links.resolve_href(node.attributes.get(attribute)))
    }
    return list(resources)


def list_images(attribute_maps: list[Attributes], links: LinkCollector) -> list[PageImage]:
    """Return an image for each distinct source in `attribute_maps`, the attributes of `img` elements."""
    images: dict[str, PageImage] = {}
    for attributes in attribute_maps:
        source = next(filter(None, map(attributes.get, _IMAGE_SOURCE_ATTRIBUTES)), None)
        if not source or source in images:
            continue
        data_uri = source if source.startswith("data:image/") else ""
        url = None if data_uri else links.resolve_href(source)
        if url or data_uri:
            style = attributes.get("style")
            sizes = attributes | dict(_STYLE_SIZE.findall(style.lower())) if style else attributes
            width, height = _parse_pixels(sizes.get("width")), _parse_pixels(sizes.get("height"))
            images[source] = PageImage(url, attributes.get("alt") or "", width, height, data_uri)
    return list(images.values())


def _parse_pixels(length: str | None) -> int | None:
    return int(match[1]) if length and (match := _PIXELS.fullmatch(length)) else None
