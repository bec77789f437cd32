"""Fetches the pictures that pages display, and keeps the OCR backlog from delaying pages."""

import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.crawl.items import PageContext
from campuscrawl.crawl.responses import MAX_BACKLOG_BYTES
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import ActiveLease, Retry
from campuscrawl.engine.serialization import build_request
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.reading.document import PageImage
from campuscrawl.reading.html.attachments import is_download_url
from campuscrawl.reading.ocr import PICTURE_EXTENSIONS, is_icon_size
from campuscrawl.urls import NormalizedUrl

#: Below that of any page that is not a suspected trap.
PICTURE_PRIORITY = -1000
BACKLOG_DELAY = 2
MAX_PICTURES = 8
_TEMPLATE_PATH = re.compile(
    r"/(?:themes?|skins?|templates?|tpl|icons?|emojis?|avatars?)/"
    r"|(?<![a-z])(?:logo|icon|sprite|spacer|btn|button|bg|banner|qrcode)(?![a-z])[^/?]*$"
    r"|captcha|(?:verify|check|validate)_?code|\.(?:svg|ico)(?:\?|$)",
    re.I,
)


class _PictureComponent(CrawlerComponent):
    def __init__(self, crawler: Crawler) -> None:
        services = get_crawl_services(crawler)
        self._leases, self._contexts = get_engine_services(crawler).leases, services.contexts
        self._seen_urls, self._reader = services.seen_urls, services.reader


class PictureMiddleware(_PictureComponent):
    """A spider middleware that requests a page's pictures, and skips a picture without text as `media`."""

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        lease = self._leases.find_lease(response.request if response else None)
        context = lease and self._contexts.get_context(lease)
        async for output in result:
            if context and _is_textless_picture(context) and self._contexts.find_context(output) is context:
                context.lease.skip_reason = SkipReason("media", "a picture without text")
            else:
                yield output
        if context:
            for request in self._iter_requests(context):
                yield request

    def _iter_requests(self, context: PageContext) -> Iterator[Request]:
        lease, document = context.lease, context.document
        if not (document and document.images) or lease.task.is_recheck or context.item.get("status") != 200:
            return
        for image in document.images:
            if image.url and image.url.id not in self._seen_urls and not _is_decoration(image, image.url):
                task = PageTask(image.url.href, lease.task.depth, lease.url.href, source="picture")
                task.cookies = lease.cookies
                # The page has passed the pipelines, so its URL is masked.
                if (masked_referrer := context.item.get("url", lease.url.href)) != lease.url.href:
                    task.masked_urls = task.url, masked_referrer
                yield build_request(task, image.url.id, PICTURE_PRIORITY)


class PictureBacklogMiddleware(_PictureComponent):
    """A downloader middleware that returns pictures and attachments to the frontier while OCR is behind."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._picture_leases: list[ActiveLease[Any]] = []

    def process_request(self, request: Request) -> Request | None:
        lease = self._leases.get_lease(request)
        task, extension = lease.task, lease.url.path.partition("?")[0].rpartition(".")[2].lower()
        if not isinstance(task, PageTask) or task.local_id:
            return None
        is_picture = task.source == "picture" or extension in PICTURE_EXTENSIONS
        is_waiting = self._reader.has_picture_backlog and (is_picture or is_download_url(lease.url))
        if is_waiting or (is_picture and not self._admit_picture(lease)):
            self._leases.complete_lease(lease, Retry(BACKLOG_DELAY))
            return request
        return None

    def _admit_picture(self, lease: ActiveLease[Any]) -> bool:
        """Bound the pictures in the engine, since downloads can outrun the first pass and then await OCR."""
        leases = self._picture_leases = [other for other in self._picture_leases if other.is_in_engine]
        if len(leases) >= MAX_PICTURES or sum(other.response_size for other in leases) >= MAX_BACKLOG_BYTES:
            return False
        leases.append(lease)
        return True


def _is_textless_picture(context: PageContext) -> bool:
    """A picture that has a record stays a page, so that its findings can be closed."""
    document = context.document
    if not document or document.format != "image":
        return False
    return not (document.parts or document.unread or context.previous_record)


def _is_decoration(image: PageImage, url: NormalizedUrl) -> bool:
    """Return whether the markup or `url` shows `image` to be an icon or a part of the site's template."""
    # A thumbnail may be a large picture that the browser scales down.
    is_icon = image.width and image.height and is_icon_size(2 * image.width, 2 * image.height)
    return bool(is_icon or _TEMPLATE_PATH.search(url.path))
