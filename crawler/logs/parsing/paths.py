"""Parsing of request paths and referers, which are masked and normalized like crawled URLs."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from campuscrawl.logs.parsing.fields import split_request
from campuscrawl.logs.parsing.search_engines import extract_keywords, find_search_engine
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.sensitive.normalization import BARRIER
from campuscrawl.tampering import CLIENT_PROFILES
from campuscrawl.urls import parse_url
from campuscrawl.urls.normalize import compute_digest, strip_possible_session

MAX_STORED_LENGTH = 1000
#: `parse_url` caches thousands of results, so paths longer than any real link bypass it.
_MAX_NORMALIZED_LENGTH = 2100
ELLIPSIS = "…"

_ORIGIN = "http://site.invalid"
_SEPARATOR = f"\n{BARRIER}\n"
_OWN_REFERERS = {headers["Referer"].encode() for headers in CLIENT_PROFILES.values() if "Referer" in headers}
_ABSOLUTE = re.compile(r"[a-z][a-z-]*://(?:[^/?#]*@)?(\[[^\]/]*\]|[^/?#:]*)[^/?#]*/?([^#]*)", re.I)
_NEEDS_ENCODING = re.compile(rb"[^!-\[\]-~]")
_ESCAPED_OR_RAW = re.compile(rb'\\x([0-9a-fA-F]{2})|\\(["\\])|([^!-~])')
_ALREADY_NORMAL = re.compile(r"(?:/(?!\.)[\w.~-]*+)++", re.A)
_STATIC_EXTENSIONS = {
    "css", "js", "mjs", "map", "wasm", "webmanifest",
    "png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "ico", "bmp", "cur",
    "woff", "woff2", "ttf", "otf", "eot",
    "swf", "mp3", "mp4", "m4a", "m4s", "webm", "ogg", "wav", "flv", "m3u8", "ts",
}  # fmt: skip


class ParsedRequest(NamedTuple):
    """The stored fields of a request line."""

    method: str
    #: Includes the query. Empty if the request has no path.
    path: str
    #: Whether it is a page or a document, and not an image, script, style, font or stream.
    page: bool


class ParsedReferer(NamedTuple):
    """The stored fields of a Referer header."""

    referer_host: str
    referer_path: str
    engine: str
    keywords: str
    #: Whether the log format has the field, even if the client sent no value.
    referer_logged: bool
    #: Whether this crawler sent it, with the client profile of a search engine's visitor.
    is_own_referer: bool


class PathParser:
    """Parse and mask batches of request lines and referers."""

    def __init__(self, scanner: SensitiveDataScanner, legacy_encoding: str = "") -> None:
        self._scanner, self._legacy_encoding = scanner, legacy_encoding
        self._host = lru_cache(maxsize=10_000)(self._mask_host)

    def parse_requests(self, logged: list[bytes | None]) -> list[ParsedRequest]:
        parts = [split_request(line or b"") for line in logged]
        paths = self._normalize_paths([_extract_path(_to_percent_encoding(target)) for _, target in parts])
        return [
            ParsedRequest(method.decode(), path, bool(path) and not is_static(path))
            for (method, _), path in zip(parts, paths, strict=True)
        ]

    def parse_referers(self, logged: list[bytes | None]) -> list[ParsedReferer]:
        parts = [self._split_referer(referer or b"") for referer in logged]
        paths = self._normalize_paths([path for _, path, _, _ in parts])
        keywords = self._mask_all([words for *_, words in parts], self._scanner.mask_text)
        return [
            ParsedReferer(
                host, path, engine, truncate_text(words), referer is not None, referer in _OWN_REFERERS
            )
            for (host, _, engine, _), path, words, referer in zip(parts, paths, keywords, logged, strict=True)
        ]

    def mask_paths(self, paths: list[str]) -> list[str]:
        return self._mask_all(paths, lambda path: self._scanner.mask_url(_ORIGIN + path)[len(_ORIGIN) :])

    def _split_referer(self, logged: bytes) -> tuple[str, str, str, str]:
        absolute = _ABSOLUTE.match(_to_percent_encoding(logged))
        if not absolute or logged in _OWN_REFERERS or not (host := self._host(absolute[1])):
            return "", "", "", ""
        if engine := find_search_engine(host):
            keywords = extract_keywords(engine, absolute[2].partition("?")[2], self._legacy_encoding)
            return host, "", engine.name, keywords
        return host, "/" + absolute[2], "", ""

    def _normalize_paths(self, paths: list[str]) -> list[str]:
        # Masking comes first, as it did for the crawl's URLs that these are compared with.
        masked = self.mask_paths(paths)
        return [
            truncate_text(path if not path or _ALREADY_NORMAL.fullmatch(path) else _normalize_path(path))
            for path in masked
        ]

    def _mask_all(self, texts: list[str], mask: Callable[[str], str]) -> list[str]:
        """Mask `texts`. One conservative scan of the batch selects the few that need a call to `mask`."""
        scanned = self._scanner.mask_text(_SEPARATOR.join(texts)).split(_SEPARATOR)
        if len(scanned) != len(texts):
            scanned = [_SEPARATOR] * len(texts)
        return [text if text == result else mask(text) for text, result in zip(texts, scanned, strict=True)]

    def _mask_host(self, name: str) -> str:
        url = parse_url(f"http://{name}/")
        return self._scanner.mask_text(url.host) if url else ""


def is_static(path: str) -> bool:
    return path.partition("?")[0].partition(";")[0].rpartition(".")[2].lower() in _STATIC_EXTENSIONS


def truncate_text(text: str) -> str:
    """Shorten `text`, so that scanner payloads do not exhaust query memory. A digest keeps it distinct."""
    return text if len(text) <= MAX_STORED_LENGTH else f"{text[:200]}{ELLIPSIS}{compute_digest(text)}"


def _normalize_path(path: str) -> str:
    if len(path) > _MAX_NORMALIZED_LENGTH:
        return path
    url = parse_url(_ORIGIN + path)
    return strip_possible_session(url).path if url else ""


def _extract_path(target: str) -> str:
    if target.startswith("/"):
        return target
    absolute = _ABSOLUTE.match(target)
    return "/" + absolute[2] if absolute else ""


def _to_percent_encoding(logged: bytes) -> str:
    """Convert the server's escapes and the raw bytes in `logged` to percent-encoding."""
    if _NEEDS_ENCODING.search(logged):
        logged = _ESCAPED_OR_RAW.sub(
            lambda found: b"%" + (found[1] or (found[2] or found[3]).hex().encode()).upper(), logged
        )
    return logged.decode()
