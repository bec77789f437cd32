"""Turns a response into a `Document`, with what its headers add."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from scrapy.http import Response

from campuscrawl.crawl.links import list_header_links
from campuscrawl.download.headers import get_header, get_location
from campuscrawl.download.models import UNVERIFIED_END_FLAG
from campuscrawl.engine.services import ClusterSettings
from campuscrawl.engine.supervisor import TaskSupervisor
from campuscrawl.reading import Reader
from campuscrawl.reading.directives import parse_refresh_target, parse_robots_directives
from campuscrawl.reading.document import Document, ExtractedLink, UnreadPart
from campuscrawl.reading.json_links import list_json_links
from campuscrawl.urls import NormalizedUrl, resolve_url

REDIRECT_STATUSES = (301, 302, 303, 307, 308)
#: A redirect with a longer body is read, since a script that fails to exit after redirecting serves its page.
MAX_UNREAD_REDIRECT_BYTES = 1000
MAX_BACKLOG_COUNT, MAX_BACKLOG_BYTES = 4, 16 * 1024 * 1024


class ResponseReader:
    """Read light documents on the event loop, and the others in a thread."""

    def __init__(self, settings: ClusterSettings, supervisor: TaskSupervisor) -> None:
        self._settings, self._supervisor = settings, supervisor
        self._reader = Reader(settings.config, str(settings.config.root / "data" / "ocr-cache.sqlite"))
        self._executor = ThreadPoolExecutor(1, "reader")
        self._picture_executor = ThreadPoolExecutor(1, "ocr")
        #: The size of each body that is in the picture pass or waits for it.
        self._picture_backlog: list[int] = []

    @property
    def has_picture_backlog(self) -> bool:
        sizes = self._picture_backlog
        return len(sizes) >= MAX_BACKLOG_COUNT or sum(sizes) >= MAX_BACKLOG_BYTES

    async def read_document(
        self, response: Response, url: NormalizedUrl, *, is_attachment: bool = False
    ) -> Document:
        body, headers = response.body, response.headers
        location = get_location(headers) if response.status in REDIRECT_STATUSES else ""
        target = resolve_url(url.href, location) if location else None
        if target and len(body) < MAX_UNREAD_REDIRECT_BYTES:
            return Document("", links=[ExtractedLink(target, kind="redirect")])
        if (
            not target
            and b"Refresh" in headers
            and (href := parse_refresh_target(get_header(headers, "Refresh")))
        ):
            target = resolve_url(url.href, href)
        content_type = get_header(headers, "Content-Type")
        read = partial(self._reader.read_first_pass, body, url, content_type)
        is_light = self._reader.is_light(body, content_type)
        document = read() if is_light else await self._supervisor.run_blocking(read, self._executor)
        if document.format == "json":
            document.links += await self._supervisor.run_blocking(partial(list_json_links, body, url))
            document.links += list_header_links(response, url)
        if document.images or document.unread:
            await self._read_pictures(document, body, url, content_type)
        if target:
            document.links = [
                ExtractedLink(target, kind="redirect"),
                *(x for x in document.links if x.url.id != target.id),
            ]
        if tags := headers.getlist(b"X-Robots-Tag"):
            user_agent = self._settings.config["ROBOTSTXT_USER_AGENT"]
            document.directives |= parse_robots_directives(
                (tag.decode("latin-1") for tag in tags), user_agent
            )
        if "dataloss" in response.flags and not document.unread:
            document.unread.append(UnreadPart("corrupt", "the end, which the server cut off"))
        elif is_attachment and (document.has_password_field or response.status in (401, 403)):
            document.unread.append(UnreadPart("login"))
        return document

    async def _read_pictures(
        self, document: Document, body: bytes, url: NormalizedUrl, content_type: str
    ) -> None:
        read = partial(self._reader.picture_pass.read_pictures, document, body, url, content_type)
        if self._reader.picture_pass.is_light(document):
            return read()
        self._picture_backlog.append(len(body))
        try:
            return await self._supervisor.run_blocking(read, self._picture_executor)
        finally:
            self._picture_backlog.remove(len(body))

    def close(self) -> None:
        self._picture_executor.shutdown(wait=False, cancel_futures=True)
        self._executor.shutdown(wait=False, cancel_futures=True)
        self._reader.close()


def is_framed(response: Response) -> bool | None:
    """Return the `ResponseSnapshot.is_framed` of `response`."""
    if UNVERIFIED_END_FLAG in response.flags:
        return None
    is_chunked = "chunked" in get_header(response.headers, "Transfer-Encoding").lower()
    has_length = get_header(response.headers, "Content-Length").isdigit()
    return is_chunked or has_length or not (response.protocol or "").upper().startswith("HTTP/1")
