"""The campus spider's item, and the unmasked state of a page that middlewares and pipelines share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from itemadapter import ItemAdapter, is_item
from scrapy import Request

from campuscrawl.crawl.fingerprints import ContentLookup
from campuscrawl.engine.active_lease import ActiveLease
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.reading.document import Document, ExtractedLink
from campuscrawl.reading.sitemaps import SitemapEntry
from campuscrawl.sensitive.results import Detection
from campuscrawl.store import Record
from campuscrawl.urls import NormalizedUrl


class PageItem(dict[str, Any]):
    """A page, with the fields of docs/records.md. None holds a sensitive value, so feeds are safe."""


class LinkTask(NamedTuple):
    """A link that this worker has not yet queued, and the task that fetches it."""

    link: ExtractedLink
    task: PageTask


@dataclass(slots=True, repr=False)
class PageContext:
    """What is known about one response besides its item. It is unmasked, and is never stored or exported."""

    lease: ActiveLease[Any]
    #: False for a request whose callback is not the one that yields pages.
    expects_page: bool = False
    #: The page's record from before this request.
    previous_record: Record | None = None
    item: PageItem = field(default_factory=PageItem)
    #: The findings of a flagged `previous_record` whose body hash is usable.
    previous_findings: Sequence[Record] = ()
    #: The open ones among them that an unchanged body has confirmed.
    confirmed_findings: Sequence[Record] = ()
    #: Whether `previous_record` stays valid if the body has the same hash.
    may_reuse_record: bool = False
    #: None after a 304, or if the body is unchanged.
    document: Document | None = None
    body: bytes = b""
    #: The document's text, which `MaskingPipeline` replaces with the masked text.
    text: str = ""
    #: The response headers that are stored, by the name of their field.
    headers: dict[str, str] = field(default_factory=dict)
    #: Whether the protocol marked the end of the body.
    is_framed: bool | None = True
    sets_cookie: bool = False
    #: Where an HTTP redirect leads, or the page's own URL if it only sets a cookie and reloads.
    redirect_target: NormalizedUrl | None = None
    link_tasks: list[LinkTask] = field(default_factory=list)
    #: The entries of a sitemap or a feed, and the watch's record of it from before this request.
    sitemap_entries: Sequence[SitemapEntry] = ()
    previous_sitemap: Record | None = None
    content_lookup: ContentLookup | None = None
    #: Whether its host had not shown its content before; None if that cannot be determined.
    has_new_content: bool | None = None
    #: Whether it has too much new content to be a near duplicate of a page of its own site.
    has_distinct_content: bool = False
    #: Whether it repeats a stored page under another session id, so that only its links are used.
    is_session_copy: bool = False
    detections: list[Detection] = field(default_factory=list)
    #: Whether `TamperingPipeline` wants it fetched as each client profile, and under which task id.
    comparison_id: str = ""
    #: The item's field names after the latest built-in pipeline, and those added between two of them.
    known_fields: set[str] = field(default_factory=set)
    custom_fields: set[str] = field(default_factory=set)


class PageContextRegistry:
    """The context of each request in the engine, found by its lease or by its item."""

    def __init__(self) -> None:
        self._by_lease: dict[ActiveLease[Any], PageContext] = {}
        self._by_item: dict[int, PageContext] = {}

    def get_context(self, lease: ActiveLease[Any]) -> PageContext:
        if (context := self._by_lease.get(lease)) is None:
            context = self._by_lease[lease] = PageContext(lease)
            self._by_item[id(context.item)] = context
        return context

    def find_context(self, item: Any) -> PageContext | None:
        """Return the context of `item`, or of the page that it is a copy of; None for any other item.

        The fields of a copy, which an earlier pipeline returned, replace those of the context's item.
        """
        if context := self._by_item.get(id(item)):
            return context
        fields = ItemAdapter(item) if not isinstance(item, Request) and is_item(item) else {}
        for context in self._by_lease.values() if "id" in fields else ():
            page = context.item
            if page.get("id") == fields["id"] and context.lease.outcome is None:
                # A pipeline may leave out the content, but the next crawl needs the other fields.
                if page.get("links") is not None:
                    page.update(text=None, description="", links=[])
                page.update(fields)
                return context
        return None

    def remove_context(self, lease: ActiveLease[Any]) -> None:
        if context := self._by_lease.pop(lease, None):
            del self._by_item[id(context.item)]
