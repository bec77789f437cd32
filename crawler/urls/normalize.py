"""Resolving an href to the URL to request and its deduplication key."""

import re
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import quote

from ada_url import join_url

_PARTS = re.compile(r"(https?://)(?:[^/]*@)?((\[[^\]]*\]|[^/:]*)[^/]*)([^?#]*)(\?[^#]*)?")
#: A fragment that names a route of a single-page site, other than its root.
_ROUTE = re.compile(r"#(?:!/?|/)[^/?#].*")
_NEEDS_ESCAPING = re.compile(r"%[0-9A-Fa-f]{2}|[%\[\]^`|{}\\]")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*|/\((?:[A-Z]\([\w-]{24,}\))+\)(?=/)", re.I)
_IGNORED_PARAMETER = re.compile(
    r"""(?: utm_\w+ | gclid | dclid | gbraid | wbraid | fbclid | msclkid | yclid | igshid | mc_[ce]id | _ga
          | _gl | jsessionid | phpsessid | aspsessionid[a-z]{8} | cfid | cftoken ) (?:=.*)?""",
    re.I | re.X,
)
#: These parameters can also identify a page, so they stay in the key until content shows a session.
_POSSIBLE_SESSION = re.compile(r"[?&](?:sid=[0-9a-z]{32}|(?:session_?id|sessid)=[0-9a-z-]{24,})(?=&|$)", re.I)


class NormalizedUrl(NamedTuple):
    """An http or https URL with its canonical form."""

    #: The URL to request: the link as written, without credentials, or a fragment other than a route.
    href: str
    #: The canonical form, equal for all spellings of one URL.
    key: str
    #: The digest of `key`, which identifies the URL in the frontier and the store.
    id: str
    origin: str
    #: The host name, without port or trailing dot.
    host: str
    #: The key's path and query.
    path: str

    @property
    def authority(self) -> str:
        """The host, with any port."""
        return self.origin.partition("//")[2]

    @property
    def port(self) -> int:
        port = self.origin.rpartition(":")[2]
        return int(port) if port.isdigit() else 443 if self.origin.startswith("https") else 80


def resolve_url(base: str, href: str, encoding: str = "utf-8") -> NormalizedUrl | None:
    """Resolve `href` against `base` as a browser does. Return None unless it is a valid http(s) URL."""
    if not href.isascii() and encoding != "utf-8":
        href = _encode_query(href, encoding)
    try:
        return from_href(join_url(base, href).partition("#")[0])
    except ValueError:
        return None


def resolve_route(base: str, href: str, encoding: str = "utf-8") -> NormalizedUrl | None:
    """Like `resolve_url`, but keep a fragment that is a hash route, such as #/staff or #!/staff."""
    url = resolve_url(base, href, encoding)
    if url and "#" in href and _ROUTE.match(href, href.index("#")):
        return from_href(join_url(url.href, href[href.index("#") :]))
    return url


def parse_url(url: str) -> NormalizedUrl | None:
    """Parse the absolute `url`, with any hash route. Return None unless it is a valid http(s) URL."""
    return resolve_route("about:blank", url)


def compute_digest(text: str) -> str:
    """Return a 96-bit digest of `text`. The collision probability for 10^9 URLs is below 10^-11."""
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


@lru_cache(maxsize=30_000)
def from_href(url: str) -> NormalizedUrl | None:
    """Return the NormalizedUrl whose `href` is `url`. Unlike `parse_url`, assume that it is serialized."""
    match = _PARTS.match(url)
    if not match:
        return None
    scheme, authority, name, path, query = match.groups("")
    host = name.removesuffix(".")
    if not host:
        return None
    origin = scheme + host + authority[len(name) :]
    normalized_path = _escape_component(
        _SESSION_IN_PATH.sub("", path) if ";" in path or "(" in path else path
    )
    if query:
        normalized_path += _normalize_query(query[1:])
    route = url[match.end() :] if _ROUTE.match(url, match.end()) else ""
    key = origin + normalized_path + route
    href = scheme + authority + path + query + route
    return NormalizedUrl(
        key if href == key else href, key, compute_digest(key), origin, host, normalized_path
    )


def strip_possible_session(url: NormalizedUrl) -> NormalizedUrl:
    """Return `url` with the same `href`, but the key and id that it has without a possible session id."""
    if "?" not in url.path or not _POSSIBLE_SESSION.search(url.path):
        return url
    path, _, query = url.path.partition("?")
    path += _normalize_query(_POSSIBLE_SESSION.sub("", f"&{query}"))
    return url._replace(key=url.origin + path, id=compute_digest(url.origin + path), path=path)


def _normalize_query(query: str) -> str:
    pairs = [
        pair.removesuffix("=") if pair.count("=") == 1 else pair
        for pair in _escape_component(query).split("&")
        if pair not in ("", "=") and not _IGNORED_PARAMETER.fullmatch(pair)
    ]
    # Sort by name only, because the order of a repeated parameter's values can matter.
    pairs.sort(key=lambda pair: pair.partition("=")[0])
    return "?" + "&".join(pairs) if pairs else ""


def _escape_component(text: str) -> str:
    return _NEEDS_ESCAPING.sub(_normalize_escape, text)


def _normalize_escape(match: re.Match[str]) -> str:
    text = match[0]
    if len(text) == 1:
        return f"%{ord(text):02X}"
    character = chr(int(text[1:], 16))
    return character if _UNRESERVED.match(character) else text.upper()


def _encode_query(href: str, encoding: str) -> str:
    """Percent-encode the query of `href` in the page's `encoding`, as browsers do. The path stays UTF-8."""
    path, separator, query = href.partition("#")[0].partition("?")
    if encoding.lower().startswith(("utf", "u8")):
        return href

    def encode_character(character: str) -> str:
        try:
            return quote(character.encode(encoding), safe="")
        except UnicodeEncodeError:
            return f"%26%23{ord(character)}%3B"

    return path + separator + "".join(c if c.isascii() else encode_character(c) for c in query)
