"""The result of reading a body.

All values are raw: they must be masked before they are stored or displayed.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from campuscrawl.urls import NormalizedUrl

LinkKind = Literal["page", "redirect", "attachment", "script"]
ResourceKind = Literal["script", "frame", "form"]
UnreadReason = Literal[
    "encrypted", "image_only", "too_large", "too_deep", "too_slow", "corrupt", "unsupported", "login",
    "captcha", "needs_browser",
]  # fmt: skip
#: The reasons for which reading is given up at a limit.
LIMIT_REASONS = ("too_slow", "too_large", "too_deep")


class Part(NamedTuple):
    """A section of a document's text. A newline ends a block or a table row, and a tab ends a cell."""

    text: str
    #: Such as "page 3", "sheet Roster", "comment" or "2026/list.xlsx > sheet A". Empty for a page's body.
    location: str = ""
    #: False for text that is scanned but not stored: comments, hidden fields, inline JSON.
    visible: bool = True
    #: The text starts at cell A1 and keeps empty rows and cells, so an offset maps to a cell address.
    grid: bool = False


class ExtractedLink(NamedTuple):
    """A link extracted from a document."""

    url: NormalizedUrl
    text: str = ""
    nofollow: bool = False
    #: A redirect comes from a refresh or a script. An attachment is requested with the page's cookies.
    kind: LinkKind = "page"
    #: The target of a handler that asks for confirmation, or whose label says that it changes state.
    is_action: bool = False


class PageResource(NamedTuple):
    """The source of an external script or a frame, or the target of a form, on any host."""

    url: NormalizedUrl
    kind: ResourceKind


class PageImage(NamedTuple):
    """An image that a page displays."""

    #: None for an image that is embedded as `data_uri`.
    url: NormalizedUrl | None
    alt: str = ""
    #: The size that the markup states, in pixels.
    width: int | None = None
    height: int | None = None
    data_uri: str = ""


class UnreadPart(NamedTuple):
    """A document, or a section of one, that could not be read, and the reason."""

    reason: UnreadReason
    #: The member or pages that were not read; empty for the whole document.
    location: str = ""


class UnreadableError(Exception):
    """Raised by a format's reader when the content cannot be read for `reason`."""

    def __init__(self, reason: UnreadReason) -> None:
        self.reason = reason


@dataclass(slots=True)
class Document:
    """The text, links and metadata extracted from one body."""

    #: "html", "pdf", "xlsx" and so on, detected from the content.
    format: str
    title: str = ""
    description: str = ""
    parts: list[Part] = field(default_factory=list)
    unread: list[UnreadPart] = field(default_factory=list)
    links: list[ExtractedLink] = field(default_factory=list)
    #: The subset of noindex, nofollow and noarchive that applies to the crawler's user agent.
    directives: frozenset[str] = frozenset()
    canonical: NormalizedUrl | None = None
    #: The interval of the `revisit-after` meta tag, in seconds.
    revisit_after: float | None = None
    #: Links to other hosts that are not visible in a browser.
    hidden_links: list[ExtractedLink] = field(default_factory=list)
    #: The source of inline scripts.
    scripts: list[str] = field(default_factory=list)
    #: Each distinct script source, frame source and form target.
    resources: list[PageResource] = field(default_factory=list)
    #: Each distinct image, in document order.
    images: list[PageImage] = field(default_factory=list)
    has_password_field: bool = False
    #: The page is short, has no links and only reloads itself, typically after setting a cookie.
    is_reload_stub: bool = False

    @property
    def text(self) -> str:
        """The text of the visible parts."""
        return "\n".join(part.text for part in self.parts if part.visible)
