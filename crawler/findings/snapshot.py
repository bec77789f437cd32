"""Response snapshots for fix verification."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from campuscrawl.reading.document import Document
from campuscrawl.sensitive.results import Detection
from campuscrawl.urls import NormalizedUrl

#: Below this text length, a page with a refresh or a script redirect is only a redirect.
_MAX_STUB_LENGTH = 200
#: Images and frames in HTML, in the member names of Office and OpenDocument files, and in PDF.
_IMAGE = re.compile(rb"<(?i:img|embed|object|iframe)\b|/media/image|Pictures/|/Subtype ?/Image")
_START_TAG = re.compile(rb"<(?:html|body)\b", re.I)
_END_TAG = re.compile(rb"</(?:html|body)\s*>", re.I)


@dataclass(frozen=True, slots=True)
class ResponseSnapshot:
    """The properties of a response that fix verification compares."""

    url: NormalizedUrl
    #: 0 if the request failed without a response.
    status: int
    format: str = ""
    #: Both are masked.
    title: str = ""
    text: str = ""
    detections: Sequence[Detection] = ()
    links: Sequence[NormalizedUrl] = ()
    redirect: NormalizedUrl | None = None
    unread: str | None = None
    has_password_field: bool = False
    image_count: int | None = None
    #: Whether an `html` or `body` element is closed; None if the body opens neither.
    has_end_tag: bool | None = None
    #: Whether the protocol marked the end of the body, so that a truncation would have been reported.
    #: None if, moreover, the TLS connection ended without a verified `close_notify`.
    is_framed: bool | None = True

    @property
    def is_redirect(self) -> bool:
        return self.redirect is not None and (self.status >= 300 or len(self.text) < _MAX_STUB_LENGTH)


def create_snapshot(
    url: NormalizedUrl,
    status: int,
    body: bytes,
    document: Document,
    *,
    title: str,
    text: str,
    detections: Sequence[Detection],
    is_framed: bool | None,
) -> ResponseSnapshot:
    """Build the snapshot of `document`, whose masked `title` and `text` the scanner returned."""
    has_start_tag = document.format == "html" and _START_TAG.search(body)
    return ResponseSnapshot(
        url,
        status,
        document.format,
        title,
        text,
        detections,
        [link.url for link in document.links],
        next((link.url for link in document.links if link.kind == "redirect"), None),
        document.unread[0].reason if document.unread else None,
        document.has_password_field,
        len(_IMAGE.findall(body)),
        bool(_END_TAG.search(body)) if has_start_tag else None,
        is_framed,
    )
