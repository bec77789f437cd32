"""The parts and relationships of an Office Open XML package."""

import posixpath
from collections.abc import Iterator
from zipfile import ZipFile

from campuscrawl.reading.documents import xml_stream
from campuscrawl.reading.documents.archives import read_entry, read_optional_entry
from campuscrawl.reading.documents.xml_roles import Attributes

_FORMAT_BY_ROOT = {"document": "docx", "workbook": "xlsx", "presentation": "pptx"}
_FORMAT_BY_DEFAULT_PATH = {
    "word/document.xml": "docx",
    "xl/workbook.xml": "xlsx",
    "xl/workbook.bin": "xlsb",
    "ppt/presentation.xml": "pptx",
}


def normalize_part_names(archive: ZipFile) -> None:
    """Rename the entries of a package whose writer used backslashes or leading slashes."""
    if any(name.lstrip("/\\") == "[Content_Types].xml" for name in archive.NameToInfo):
        for info in archive.infolist():
            info.filename = info.filename.replace("\\", "/").lstrip("/")
        archive.NameToInfo = {info.filename: info for info in archive.infolist()}


def find_main_part(archive: ZipFile) -> tuple[str, str]:
    """Return the format of `archive` and the path of its main part, or empty strings if it has none."""
    for path, format in _FORMAT_BY_DEFAULT_PATH.items():
        if path in archive.NameToInfo:
            return format, path
    if path := find_related_part(archive, "", "officeDocument"):
        xml = read_optional_entry(archive, path)
        return (
            "xlsb" if path.endswith(".bin") else _FORMAT_BY_ROOT.get(xml_stream.get_root_name(xml), "")
        ), path
    return "", ""


def find_related_part(archive: ZipFile, path: str, relationship_type: str) -> str:
    """Return the path of the part that the part at `path` refers to as `relationship_type`, if any."""
    for link in _iter_relationships(archive, path):
        if link.get("Type", "").endswith(f"/{relationship_type}"):
            return _resolve_target(path, link)
    return ""


def read_relationships(archive: ZipFile, path: str) -> dict[str, str]:
    """Return the paths of the package parts that the part at `path` refers to, by relationship id."""
    links = _iter_relationships(archive, path)
    return {link["Id"]: _resolve_target(path, link) for link in links if link.get("TargetMode") != "External"}


def read_hyperlink_targets(archive: ZipFile, path: str) -> dict[str, str]:
    """Return the hyperlink targets of the part at `path`, by relationship id."""
    links = _iter_relationships(archive, path)
    return {link["Id"]: link["Target"] for link in links if link.get("Type", "").endswith("/hyperlink")}


def _iter_relationships(archive: ZipFile, path: str) -> Iterator[Attributes]:
    directory, name = posixpath.split(path)
    relationships_path = posixpath.join(directory, "_rels", f"{name}.rels")
    if relationships_path in archive.NameToInfo:
        yield from xml_stream.find_elements(read_entry(archive, relationships_path), "Relationship")


def _resolve_target(path: str, link: Attributes) -> str:
    target = link["Target"].replace("\\", "/")
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), target)).lstrip("/")
