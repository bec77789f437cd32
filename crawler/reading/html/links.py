"""Collection of a page's links, one for each distinct target."""

import re
from collections.abc import Iterable
from functools import lru_cache

from selectolax.lexbor import LexborNode

from campuscrawl.reading.document import ExtractedLink, LinkKind
from campuscrawl.reading.html.attachments import get_viewer_file_url, is_download_url
from campuscrawl.urls import NormalizedUrl, resolve_url

_MAX_TEXT_LENGTH = 300
# Anchors can be nested, so the text of each may be the whole page.
_MAX_TOTAL_TEXT_LENGTH = 10_000_000
# A partial value would not be masked, so truncation also removes the last word and any number before it.
_PARTIAL_TOKEN = re.compile(r"[!-~]*+[\d\W]*+")
_NOFOLLOW = re.compile(r"\bnofollow\b", re.I)
_USERINFO = re.compile(r"[^/]*//[^/]*@")
_MAX_CACHED_LENGTH = 500


class LinkCollector:
    """Resolves the links of the page at `page_url` and merges those with the same target."""

    def __init__(self, page_url: NormalizedUrl | None, base: str | None, encoding: str) -> None:
        self._page_url = page_url
        self._host = page_url.host if page_url else ""
        self._encoding = encoding
        self._base = page_url.href if page_url else "about:blank"
        if base and (base_url := resolve_url(self._base, base, encoding)):
            self._base = base_url.href
        self._directory = self._root = self._base
        if self._base.startswith("http"):
            self._directory = self._base.partition("?")[0].rpartition("/")[0] + "/"
            self._root = "/".join(self._directory.split("/", 3)[:3]) + "/"
        self.by_id: dict[str, ExtractedLink] = {}
        #: The elements that link to other hosts.
        self.outbound: list[tuple[LexborNode, ExtractedLink]] = []
        #: Hrefs that are not http(s) URLs, such as `javascript:` and `tel:`, or that contain credentials.
        self.scanned_hrefs: list[str] = []
        #: The anchors whose href is a script, each with that href.
        self.script_anchors: list[tuple[LexborNode, str]] = []

    def build_link(self, href: str, text: str = "", rel: str | None = None) -> ExtractedLink | None:
        """Return a link to `href`, or None if it does not resolve to an http(s) URL."""
        href = href.partition("#")[0]
        # Use the shortest prefix of the base that determines the result, so that pages share cache entries.
        if href.startswith(("/", "http://", "https://")):
            base = self._root
        else:
            base = self._directory if href[:1] > " " and href[0] != "?" and ":" not in href else self._base
        build = _build_link_cached if len(href) + len(text) < _MAX_CACHED_LENGTH else _build_link
        return build(base, href, self._encoding, text, rel)

    def resolve_href(self, href: str | None) -> NormalizedUrl | None:
        """Return the URL of `href`, or None if it is blank, only a fragment or not an http(s) URL."""
        link = self.build_link(href) if href and href.partition("#")[0].strip() else None
        return link and link.url

    def add_anchors(self, anchors: Iterable[LexborNode]) -> None:
        """Add a link for each `a` or `area` element in `anchors`."""
        # Another anchor with one of these hrefs cannot change the result.
        completed_hrefs = {""}
        remaining_length = _MAX_TOTAL_TEXT_LENGTH
        for anchor in anchors:
            attributes = anchor.attributes
            raw_href = attributes.get("href") or ""
            href = raw_href.partition("#")[0]
            if href in completed_hrefs:
                continue
            text = anchor.text() if remaining_length > 0 else ""
            remaining_length -= len(text)
            link = self.build_link(href, text if text.strip() else get_label(anchor), attributes.get("rel"))
            if link is None or ("@" in href and _USERINFO.match(href)):
                self.scanned_hrefs.append(raw_href)
            if link is None:
                if href.lstrip()[:11].lower() == "javascript:":
                    self.script_anchors.append((anchor, raw_href))
                continue
            if "download" in attributes:
                link = link._replace(kind="attachment")
            self._merge_link(link)
            if link.url.host != self._host:
                self.outbound.append((anchor, link))
            elif link.text and not link.nofollow:
                completed_hrefs.add(href)

    def add_href(
        self,
        href: str | None,
        kind: LinkKind | None = None,
        element: LexborNode | None = None,
        *,
        is_action: bool = False,
    ) -> None:
        """Add a link to `href`, unless it redirects to the page itself.

        `kind` overrides the inferred kind.
        """
        link = self.build_link(href) if href and href.partition("#")[0].strip() else None
        if link is None or (kind == "redirect" and self._page_url and link.url.id == self._page_url.id):
            return
        if is_action and link.url.id in self.by_id:
            return
        self._merge_link(link._replace(kind=kind or link.kind, is_action=is_action))
        if element is not None and link.url.host != self._host:
            self.outbound.append((element, link))

    def _merge_link(self, link: ExtractedLink) -> None:
        existing = self.by_id.setdefault(link.url.id, link)
        if existing is not link:
            kind = existing.kind if link.kind == "page" or existing.kind == "redirect" else link.kind
            nofollow, is_action = existing.nofollow and link.nofollow, existing.is_action and link.is_action
            self.by_id[link.url.id] = ExtractedLink(
                existing.url, existing.text or link.text, nofollow, kind, is_action
            )
        elif "file=" in link.url.path and (file_url := get_viewer_file_url(link.url)):
            self.by_id.setdefault(file_url.id, link._replace(url=file_url, kind="attachment"))


def get_label(anchor: LexborNode) -> str:
    """Return the `alt`, `title` or `aria-label` of `anchor` or of a child, for a link without text."""
    for node in (anchor, *anchor.iter()):
        attributes = node.attributes
        if label := attributes.get("alt") or attributes.get("title") or attributes.get("aria-label"):
            return label
    return ""


def _build_link(base: str, href: str, encoding: str, text: str, rel: str | None) -> ExtractedLink | None:
    resolve_target = _resolve_target_cached if len(href) < _MAX_CACHED_LENGTH else _resolve_target
    target = resolve_target(base, href, encoding)
    if target is None:
        return None
    text = " ".join(text.split())
    if len(text) > _MAX_TEXT_LENGTH:
        text = _PARTIAL_TOKEN.sub("", text[_MAX_TEXT_LENGTH - 1 :: -1], count=1)[::-1]
    return ExtractedLink(target[0], text, rel is not None and _NOFOLLOW.search(rel) is not None, target[1])


def _resolve_target(base: str, href: str, encoding: str) -> tuple[NormalizedUrl, LinkKind] | None:
    url = resolve_url(base, href, encoding)
    return url and (url, "attachment" if is_download_url(url) else "page")


# Menu links repeat with the same text on every page; other links share only their target.
_build_link_cached = lru_cache(maxsize=10_000)(_build_link)
_resolve_target_cached = lru_cache(maxsize=30_000)(_resolve_target)
