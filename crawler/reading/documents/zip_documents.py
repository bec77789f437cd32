"""Reader for zip-based documents: Office Open XML, OpenDocument and HWPX."""

import functools
import html
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from zipfile import ZipFile

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents import archives, ooxml, sheets, xlsx, xml_roles, xml_stream
from campuscrawl.reading.documents.archives import read_entry, read_optional_entry
from campuscrawl.reading.documents.events import Event, FieldEvent, Hyperlink, handle_errors, mark_invisible
from campuscrawl.reading.documents.links import parse_formula_links
from campuscrawl.reading.documents.xml_roles import HWPX, ODF, OFFICE, PIVOT_CACHE, VALUES, RoleMap

_ODF_FORMATS = {b"text": "odt", b"spreadsheet": "ods", b"presentation": "odp", b"graphics": "odg"}
_ODF_TYPE = re.compile(rb"opendocument\.([a-z]+)")
_EMBEDDED_PATH = re.compile(
    r"(?:word|xl|ppt)/embeddings/.+|word/[^/]+\.(?:mht|html?|rtf|docx|txt|dat)|Object \d+|BinData/.+\.ole"
)
_IMAGE_PATH = re.compile(
    r"(?:(?:\w+/)?media|Pictures|BinData)/.+\.(?i:png|jpe?g|gif|bmp|tiff?|webp|[ew]mf|tmp)"
)
_DELETION = re.compile(rb"[:<](?:del |moveFrom |deletion>|deleteBegin )")
_ODS_DIGIT_MASK = re.compile(rb'<number:embedded-text|min-integer-digits="(?:9|\d\d)"')
_ODS_EXTRAS = re.compile(rb"<(?:office:annotation|draw:|text:a |table:tracked-changes)")

#: The entries other than the document body: path pattern, role map, location and visibility.
_AUXILIARY_ENTRIES: list[tuple[re.Pattern[str], RoleMap, str, bool]] = [
    (re.compile(pattern), role_map, location, visible)
    for pattern, role_map, location, visible in [
        (r"word/header\d*\.xml", OFFICE, "header", True),
        (r"word/footer\d*\.xml", OFFICE, "footer", True),
        (r"word/(?:foot|end)notes\.xml", OFFICE, "footnote", True),
        (r"word/comments\d*\.xml", OFFICE, "comment", False),
        (r"ppt/comments/[^/]+\.xml", VALUES, "comment", False),
        (r"ppt/slide(?:Master|Layout)s/[^/]+\.xml", OFFICE, "slide master", False),
        (r"xl/drawings/[^/]+\.xml", OFFICE, "text box", True),
        (r"\w+/diagrams/data\d*\.xml", OFFICE, "diagram", True),
        (r"\w+/charts/chart\d*\.xml", VALUES, "chart", False),
        (r"xl/pivotCache/[^/]+\.xml", PIVOT_CACHE, "pivot cache", False),
        (r"xl/externalLinks/[^/]+\.xml", VALUES, "linked workbook", False),
        (r"xl/revisions/[^/]+\.xml", VALUES, "tracked changes", False),
        (r"docProps/(?:core|custom)\.xml|meta\.xml|Contents/content\.hpf", VALUES, "properties", False),
        (r"(?:word|xl/worksheets|xl/drawings|ppt/slides)/_rels/[^/]+", xml_roles.LINKS, "link", False),
        (r"styles\.xml", ODF, "", True),
        (r"Object \d+/content\.xml", ODF, "embedded object", True),
        (r"Contents/masterpage\d*\.xml", HWPX, "master page", True),
    ]
]


def read(body: bytes, legacy_encoding: str) -> Iterator[Event]:
    with ZipFile(io.BytesIO(body)) as archive:
        ooxml.normalize_part_names(archive)
        format, body_events = _select_reader(archive, body)
        yield FieldEvent("format", format)
        if body_events is None:
            yield from archives.read_zip(archive, legacy_encoding)
            return
        if b"encryption-data" in read_optional_entry(archive, "META-INF/manifest.xml"):
            raise UnreadableError("encrypted")
        yield from handle_errors(body_events)
        for path in archive.namelist():
            yield from _read_auxiliary_entry(archive, path)


def _select_reader(archive: ZipFile, body: bytes) -> tuple[str, Iterable[Event] | None]:
    """Return the format of `archive` and the events of its body, which are None for a plain zip."""
    paths = archive.NameToInfo
    format, main_path = ooxml.find_main_part(archive)
    if format == "docx":
        return format, _read_body(archive, main_path, OFFICE, xml_roles.OFFICE_BEFORE)
    if format == "xlsx":
        return format, xlsx.read(archive, body, main_path)
    if format == "xlsb":
        return format, sheets.read_zipped(archive, body)
    if format == "pptx":
        return format, _read_slides(archive, main_path)
    if "Contents/section0.xml" in paths:
        return "hwpx", _read_hwpx(archive)
    if odf := _ODF_TYPE.search(read_optional_entry(archive, "mimetype")):
        format = _ODF_FORMATS.get(odf[1], "odf")
        if format == "ods":
            return format, _read_ods(archive, body)
        return format, _read_body(archive, "content.xml", ODF, xml_roles.ODF_BEFORE)
    if "[Content_Types].xml" in paths and any(path.startswith(("word/", "xl/", "ppt/")) for path in paths):
        return "ooxml", itertools.chain([UnreadPart("corrupt")], archives.read_zip(archive, ""))
    return "zip", None


def _read_xml(archive: ZipFile, path: str, role_map: RoleMap, location: str = "") -> Iterator[Event]:
    yield from _resolve_links(archive, path, xml_stream.read(read_entry(archive, path), role_map, location))


def _resolve_links(archive: ZipFile, path: str, events: Iterable[Event]) -> Iterator[Event]:
    """Yield the `events` of the entry at `path`, with each link's target relative to the file itself."""
    get_targets = functools.cache(lambda: ooxml.read_hyperlink_targets(archive, path))
    for event in events:
        if not isinstance(event, Hyperlink):
            yield event
        elif "mimetype" in archive.NameToInfo:  # ODF treats the package as a directory.
            yield event._replace(href=event.href.removeprefix("../"))
        elif event.href.startswith("#"):
            yield event._replace(href=get_targets().get(event.href[1:], ""))
        else:
            yield event


def _read_auxiliary_entry(archive: ZipFile, path: str) -> Iterator[Event]:
    if _EMBEDDED_PATH.fullmatch(path) or _IMAGE_PATH.fullmatch(path):
        yield from archives.extract_zip_member(archive, path, path.rpartition("/")[2])
    for pattern, role_map, location, visible in _AUXILIARY_ENTRIES:
        if pattern.fullmatch(path):
            events = handle_errors(_read_xml(archive, path, role_map, location), location)
            for event in events if visible else mark_invisible(events):
                if isinstance(event, Part) and event.location == "properties > title":
                    yield FieldEvent("title", event.text)
                else:
                    yield event


def _read_body(archive: ZipFile, path: str, roles: RoleMap, original_roles: RoleMap) -> Iterator[Event]:
    xml = read_entry(archive, path)
    yield from _resolve_links(archive, path, xml_stream.read(xml, roles))
    # If some digits were replaced with asterisks, only the original text contains the whole number.
    if _DELETION.search(xml):
        yield from _resolve_links(archive, path, xml_stream.read(xml, original_roles, "tracked changes"))


def _read_slides(archive: ZipFile, main_path: str) -> Iterator[Event]:
    targets = ooxml.read_relationships(archive, main_path)
    order = xml_stream.find_elements(read_entry(archive, main_path), "sldId")
    listed_paths = [targets[value] for slide in order for key, value in slide.items() if key.endswith(":id")]
    stored_paths = [path for path in archive.namelist() if re.fullmatch(r"ppt/slides/[^/]+\.xml", path)]
    for number, path in enumerate(dict.fromkeys(listed_paths + stored_paths), 1):
        location = f"slide {number}"
        yield from handle_errors(_read_xml(archive, path, OFFICE, location), location)
        for related in ooxml.read_relationships(archive, path).values():
            if "notesSlide" in related:
                notes = f"{location} > speaker notes"
                yield from mark_invisible(handle_errors(_read_xml(archive, related, OFFICE, notes), notes))


def _read_hwpx(archive: ZipFile) -> Iterator[Event]:
    sections = [path for path in archive.namelist() if re.fullmatch(r"Contents/section\d+\.xml", path)]
    for path in sorted(sections, key=lambda path: (len(path), path)):
        yield from handle_errors(_read_body(archive, path, HWPX, xml_roles.HWPX_BEFORE))


def _read_ods(archive: ZipFile, body: bytes) -> Iterator[Event]:
    yield from handle_errors(sheets.read_zipped(archive, body))
    xml = read_entry(archive, "content.xml")
    if _ODS_DIGIT_MASK.search(xml) or _ODS_DIGIT_MASK.search(read_optional_entry(archive, "styles.xml")):
        yield from _resolve_links(archive, "content.xml", xml_stream.read(xml, ODF, "shown values"))
    elif _ODS_EXTRAS.search(xml):
        events = xml_stream.read(xml, xml_roles.ODS_EXTRAS)
        extras = (event for event in events if isinstance(event, Hyperlink) or event.location)
        yield from _resolve_links(archive, "content.xml", extras)
    if b"HYPERLINK(" in xml:
        yield from parse_formula_links(html.unescape(xml.decode(errors="replace")))
