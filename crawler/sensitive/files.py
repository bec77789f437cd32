"""Scanning of local files and directories."""

import os
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.lists.lines import read_list, split_list
from campuscrawl.reading import Reader
from campuscrawl.reading.document import Document, UnreadPart
from campuscrawl.sensitive.results import Detection
from campuscrawl.sensitive.scanner import SensitiveDataScanner
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.normalize import compute_digest

#: The base URL for resolving relative links. It is never requested.
_BASE_URL = parse_url("http://localhost/")


class FileResult(NamedTuple):
    """The scan result of one file. All its strings are masked."""

    path: str
    findings: list[dict[str, Any]]
    #: Each unread reason, with the archive member or pages that it applies to.
    unread: list[str]
    #: Whether the file is an image, audio or video that was not read.
    is_media: bool = False


def load_default_words() -> list[str]:
    text = files("campuscrawl").joinpath("templates", "words.txt").read_text("utf-8")
    return [line.text for line in split_list(text)]


def scan_files(config: Config, paths: Sequence[Path]) -> Iterator[FileResult]:
    scanner = SensitiveDataScanner(config, load_words(config))
    for path in paths:
        if not os.path.lexists(path):
            raise CampusError(f"{scanner.mask_text(_decode_path(path))} does not exist.")
    with Reader(config) as reader:
        for index, path in enumerate(_walk_files(paths)):
            try:
                _, document = read_file(reader, path, _BASE_URL, config["DOWNLOAD_MAXSIZE"])
            except OSError as error:
                document, unread = Document(""), [str(error.strerror or error)]
            else:
                unread = list(map(describe_unread, document.unread))
            scan = scanner.scan_document(document, _decode_path(path))
            findings = [_build_record(index, scan.url, detection) for detection in scan.detections]
            yield FileResult(scan.url, findings, list(map(scanner.mask_text, unread)), is_media(document))


def describe_unread(part: UnreadPart) -> str:
    return f"{part.reason} ({part.location})" if part.location else part.reason


def is_media(document: Document) -> bool:
    return document.format in ("image", "media") and bool(document.unread)


def load_words(config: Config) -> list[str]:
    """Return the workspace's forbidden words, or the default words outside a workspace."""
    path = config.root / "words.txt"
    if not (path.exists() and (config.root / "scrapy.cfg").exists()):
        return load_default_words()
    return [line.text for line in read_list(path, config["CAMPUS_LEGACY_ENCODING"])]


def _walk_files(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield the files under `paths`, following symlinks and visiting each directory once.

    A directory that cannot be listed is yielded itself, so that reading it reports the error.
    """
    visited = set()
    pending = list(dict.fromkeys(paths))[::-1]
    while pending:
        path = pending.pop()
        try:
            if not path.is_dir():
                yield path
            elif (real_path := path.resolve()) not in visited:
                visited.add(real_path)
                pending += sorted(path.iterdir(), reverse=True)
        except OSError:
            yield path


def read_file(reader: Reader, path: Path, url: NormalizedUrl | None, max_size: int) -> tuple[bytes, Document]:
    """Return the content of `path` and its document, whose links are resolved against `url`."""
    # Reading a pipe or a device may never end.
    if path.exists() and not path.is_file() and not path.is_dir():
        raise OSError("not a regular file")
    if path.stat().st_size > max_size:
        return b"", Document("", unread=[UnreadPart("too_large")])
    body = path.read_bytes()
    return body, reader.read(body, url, name=_decode_path(Path(path.name)))


def _decode_path(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _build_record(index: int, masked_path: str, detection: Detection) -> dict[str, Any]:
    now = format_timestamp()
    # `index` distinguishes files with equal masked names; a digest of the name could be brute-forced.
    return {
        "id": compute_digest(f"{masked_path} {index} {detection.kind}")[:16],
        "url": masked_path,
        "kind": detection.kind,
        "severity": detection.severity,
        "count": len(detection.hashes),
        "categories": list(detection.categories),
        "sample": detection.sample,
        "location": "name" if detection.location == "URL" else detection.location,
        "referrer": None,
        "state": "open",
        "first_seen": now,
        "last_seen": now,
    }
