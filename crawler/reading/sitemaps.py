"""Parser for the sitemaps.org formats: XML, sitemap index, RSS, Atom and text, optionally gzipped."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from xml.parsers import expat

from w3lib.encoding import html_to_unicode

from campuscrawl.file_signatures import match_signature
from campuscrawl.urls import NormalizedUrl, parse_url, resolve_url

MAX_ENTRIES = 50_000
MAX_BYTES = 50 * 1024 * 1024
MAX_DEPTH = 100
#: Enough for a full sitemap in which every entry lists its images and translations.
MAX_ELEMENTS = 2_000_000

_ENTRY_TAGS = {"urlset": "url", "sitemapindex": "sitemap", "rss": "item", "rdf": "item", "feed": "entry"}
_DATE_TAGS = ("lastmod", "updated", "pubdate", "date", "published")
_HEAD_SIZE = 8192
_ROOT = re.compile(
    rb"""(?:\xef\xbb\xbf)? (?: \s++ | <\?.*?\?> | <!--.*?--> | <!doctype\s(?!html)[^\[>]*+(?:\[.*?\]\s*)?> )*+
        <(?:\w+:)?(?: (?:urlset|sitemapindex|rss|feed)[\s/>] | rdf\s[^>]*purl\.org/rss )""",
    re.I | re.S | re.X,
)
_TEXT_SITEMAP_PATH = re.compile(r"site[_-]?map|url[_-]?list|/urls\.txt", re.I)
_ONLY_URLS = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+https?://[^\s<>]++[ \t]*+(?:[\r\n]|\Z))++\s*+", re.I)
_URL_LINE = re.compile(r"(?<![^\r\n])[ \t]*+(https?://[^\r\n]++)", re.I)
# Many sitemaps do not escape the & in a query. Escaping it also disables references to declared entities.
_BARE_AMPERSAND = re.compile(
    r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)", re.S
)
_CHUNK_LENGTH = 1 << 18


class SitemapEntry(NamedTuple):
    """A URL listed in a sitemap."""

    url: NormalizedUrl
    #: Seconds since the epoch.
    lastmod: float | None = None
    #: The entry is from a sitemap index, so `url` is another sitemap.
    is_sitemap: bool = False


def is_sitemap(body: bytes, url: NormalizedUrl) -> bool:
    """Return whether `body` is a sitemap. A text sitemap must also have a conventional name in `url`."""
    head = _decompress_body(body[:_HEAD_SIZE], _HEAD_SIZE)[0]
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = html_to_unicode(None, head)[1].encode()
    if _ROOT.match(head):
        return True
    return bool(_ONLY_URLS.match(head) and _TEXT_SITEMAP_PATH.search(url.path)) and bool(
        _ONLY_URLS.fullmatch(html_to_unicode(None, _decompress_body(body, MAX_BYTES)[0])[1].encode())
    )


def read_sitemap(body: bytes, url: NormalizedUrl) -> Iterator[SitemapEntry]:
    """Yield the readable entries of `body`, then raise ValueError if it is malformed or over a limit."""
    content, truncation_error = _decompress_body(body, MAX_BYTES)
    text = html_to_unicode(None, content)[1].lstrip()
    if text.startswith("<"):
        entries = _XmlReader(url).iter_entries(text)
    else:
        entries = _iter_text_entries(text.rpartition("\n")[0] if truncation_error else text)
    try:
        for count, entry in enumerate(entries):
            if count == MAX_ENTRIES:
                raise ValueError(f"the sitemap has more than {MAX_ENTRIES:,} entries")
            if entry:
                yield entry
    except ValueError:
        # If the content is truncated, report that instead of the resulting syntax error.
        if not truncation_error:
            raise
    if truncation_error:
        raise ValueError(truncation_error)


def _decompress_body(body: bytes, limit: int) -> tuple[bytes, str]:
    """Return up to `limit` bytes of `body`, gunzipped, and an error message if they are incomplete."""
    truncation_error = ""
    if match_signature(body[:3]) == "gzip":
        decompressor, content = zlib.decompressobj(wbits=31), bytearray()
        with suppress(zlib.error):
            for start in range(0, len(body), _HEAD_SIZE):
                content += decompressor.decompress(body[start : start + _HEAD_SIZE], limit + 1 - len(content))
                if decompressor.eof or len(content) > limit:
                    break
        body = bytes(content)
        truncation_error = "" if decompressor.eof else "the sitemap's gzip data is corrupt or cut short"
    if len(body) > limit:
        return body[:limit], f"the sitemap is larger than {limit >> 20} MiB"
    return body, truncation_error


def _iter_text_entries(text: str) -> Iterator[SitemapEntry | None]:
    if not _URL_LINE.search(text):
        raise ValueError("the sitemap is neither XML nor a list of URLs")
    for line in _URL_LINE.finditer(text):
        url = parse_url(line[1])
        yield SitemapEntry(url) if url else None


class _XmlReader:
    """Parses an XML sitemap by local names, because sitemaps often declare the wrong namespace."""

    def __init__(self, url: NormalizedUrl) -> None:
        self._url = url
        self._entry_name = ""
        self._path: list[str] = []
        self._element_count = 0
        self._text: list[str] = []
        self._fields: dict[str, str] = {}
        self._pending_entries: list[SitemapEntry | None] = []

    def iter_entries(self, text: str) -> Iterator[SitemapEntry | None]:
        """Yield each entry in `text`, or None for an entry without a valid URL."""
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._text.append
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._reject_declaration
        text = _BARE_AMPERSAND.sub(lambda match: match[1] or "&amp;", text)
        try:
            for start in range(0, len(text), _CHUNK_LENGTH):
                parser.Parse(text[start : start + _CHUNK_LENGTH], start + _CHUNK_LENGTH >= len(text))
                yield from self._pending_entries
                self._pending_entries.clear()
        except (expat.ExpatError, ValueError) as error:
            yield from self._pending_entries
            if isinstance(error, ValueError):
                raise
            # Ignore output that a server appends after the root element.
            if self._path or not self._entry_name:
                raise ValueError(f"the sitemap is not well-formed XML ({error})") from None

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(":")[2].lower()
        if not self._path:
            if name not in _ENTRY_TAGS:
                raise ValueError("the sitemap's root element must be urlset, sitemapindex, rss or feed")
            self._entry_name = _ENTRY_TAGS[name]
        elif name == self._entry_name and len(self._path) <= 2:
            self._fields = {}
        elif (
            name == "link" and self._path[-1] == "entry" and attributes.get("rel", "alternate") == "alternate"
        ):
            self._fields.setdefault("link", attributes.get("href", ""))
        elif name == "guid" and attributes.get("isPermaLink") == "false":
            name = "id"
        self._path.append(name)
        self._text.clear()
        self._element_count += 1
        if len(self._path) > MAX_DEPTH:
            raise ValueError(f"the sitemap is nested more than {MAX_DEPTH} elements deep")
        if self._element_count > MAX_ELEMENTS:
            raise ValueError(f"the sitemap has more than {MAX_ELEMENTS:,} elements")

    def _end_element(self, tag: str) -> None:
        name = self._path.pop()
        text = "".join(self._text).strip()
        self._text.clear()
        if name == self._entry_name and len(self._path) <= 2:
            self._pending_entries.append(self._build_entry(self._fields, text))
        elif text and self._path and self._path[-1] == self._entry_name:
            self._fields.setdefault(name, text)

    def _build_entry(self, fields: dict[str, str], own_text: str) -> SitemapEntry | None:
        href = fields.get("loc") or fields.get("link")
        # A guid or the entry's own text is used only if it is an absolute URL.
        url = resolve_url(self._url.href, href) if href else parse_url(fields.get("guid", own_text))
        if url is None:
            return None
        date = next((fields[name] for name in _DATE_TAGS if name in fields), None)
        return SitemapEntry(url, _parse_date(date) if date else None, self._entry_name == "sitemap")

    def _reject_declaration(self, *_: object) -> None:
        raise ValueError("the sitemap declares entities or attributes, which are not expanded")


def _parse_date(date: str) -> float | None:
    """Return a W3C `date`, which may end at the year or month, or an RSS one, as a Unix timestamp."""
    for parse_date in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            parsed = parse_date(date + {4: "-01-01", 7: "-01"}.get(len(date), ""))
            return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    return None
