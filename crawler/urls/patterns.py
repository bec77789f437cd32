"""The site patterns of lists and settings: a host, `*.domain`, a URL prefix or `re:PATTERN`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import unquote

from campuscrawl.localization import InvalidValueError
from campuscrawl.urls.normalize import NormalizedUrl, parse_url

T = TypeVar("T")

_SYNTAX = re.compile(r"(?:(https?)://)?(\*?\.)?([^/\\?#\s“”‘’]+?)(?::(\d+))?([/?].*)?", re.I)
_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\]")
_FILE_TYPE = re.compile(r"(?:.*\.)?(?:pdf|docx?|xlsx?|pptx?|hwpx?|csv|txt|rar|jpg|png|html?|php|jsp|aspx?)")
_IPV4 = re.compile(r"[\d.]+")
_RANGE = re.compile(r"[\d.]+/[\d.]+")


class SitePattern(NamedTuple):
    """A pattern of URLs. It matches both schemes, which often serve one site, and any port if none is set."""

    host: str = ""
    subdomains: bool = False
    port: int | None = None
    prefix: str = "/"
    regex: re.Pattern[str] | None = None

    @classmethod
    def parse(cls, text: str) -> "SitePattern":
        """Parse `text`. Raise ValueError if it is invalid."""
        if text[:3].lower() == "re:":
            if not text[3:].strip():
                raise InvalidValueError("empty_regex")
            try:
                return cls(regex=re.compile(text[3:].strip()))
            except (re.error, OverflowError, RecursionError) as error:
                raise InvalidValueError("invalid_regex", cause=error) from None
        match = _SYNTAX.fullmatch(text)
        scheme, wildcard, name, port, path = match.groups("") if match else [""] * 5
        url = parse_url(f"http://{name}:{port}{path.removesuffix('*')}")
        if not url or not _HOST.fullmatch(url.host) or "@" in name:
            raise InvalidValueError("invalid_site")
        if "*" in url.path:
            raise InvalidValueError("misplaced_wildcard")
        if _IPV4.fullmatch(url.host) and (name.count(".") < 3 or (not scheme and _RANGE.fullmatch(text))):
            raise InvalidValueError("partial_address")
        if not scheme and (wildcard or "." in url.host) and _FILE_TYPE.fullmatch(url.host):
            raise InvalidValueError("file_name")
        if path and not (scheme or wildcard or port or re.search(r"[.:]|^localhost$", url.host)):
            raise InvalidValueError("path_without_host")
        return cls(url.host, bool(wildcard), int(port) if port else None, url.path)


class SitePatternMap(Generic[T]):
    """Maps site patterns to values. Lookup time is independent of the number of non-regex patterns."""

    def __init__(self, items: Iterable[tuple[SitePattern, T]]) -> None:
        self._by_host: dict[tuple[str, bool], list[tuple[SitePattern, T]]] = defaultdict(list)
        self._regexes: list[tuple[re.Pattern[str], T]] = []
        for pattern, value in sorted(items, key=lambda item: (-len(item[0].prefix), item[0].port is None)):
            if pattern.regex:
                self._regexes.append((pattern.regex, value))
            else:
                self._by_host[pattern.host, pattern.subdomains].append((pattern, value))

    def get(self, url: NormalizedUrl) -> T | None:
        return next(self.iter_matches(url), None) if self._by_host or self._regexes else None

    def iter_matches(self, url: NormalizedUrl) -> Iterator[T]:
        """Yield the values of the patterns that match `url`, most specific first."""
        name, subdomains = url.host, False
        while name:
            for pattern, value in self._by_host.get((name, subdomains), ()):
                if url.path.startswith(pattern.prefix) and pattern.port in (None, url.port):
                    yield value
            if subdomains:
                name = name.partition(".")[2]
            subdomains = True
        for regex, value in self._regexes:
            if regex.search(url.key) or regex.search(url.href) or regex.search(unquote(url.href)):
                yield value
