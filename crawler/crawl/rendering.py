"""Decides which pages of the campus crawl are rendered, and merges the result into their documents."""

import asyncio
import re
from collections import Counter
from typing import NamedTuple, cast

from scrapy.crawler import Crawler
from scrapy.http import Response
from w3lib.encoding import html_encoding

from campuscrawl.crawl.script_hints import SHELL, PageScripts
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.download.browser import DomSnapshot, RenderError
from campuscrawl.download.headers import get_header
from campuscrawl.engine.active_lease import LeaseInterruptedError
from campuscrawl.engine.addon import get_addon
from campuscrawl.engine.renderer import get_renderer
from campuscrawl.engine.services import get_engine_services
from campuscrawl.engine.subresources import Failure
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.reading.document import Document, ExtractedLink, Part, UnreadPart, UnreadReason
from campuscrawl.reading.html.attachments import is_download_url
from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.actions import is_action_target
from campuscrawl.urls.heuristics import derive_patterns
from campuscrawl.urls.normalize import resolve_route

#: After this many renderings that added nothing, one in `SAMPLE_INTERVAL` pages of a pattern is rendered.
TRIAL_COUNT = 3
SAMPLE_INTERVAL = 10
MAX_PATTERNS = 10_000
MAX_LINK_TEXT_LENGTH = 300
_WORD = re.compile(r"\w+")
_UNREAD_BY_FAILURE = {
    "too_large": UnreadPart("too_large", "its requests, which are too many or too large"),
    "method": UnreadPart("unsupported", "data that its scripts request with a method other than GET"),
    "action": UnreadPart("unsupported", "data that its scripts request from a URL that may change state"),
    "out_of_scope": UnreadPart("unsupported", "data that its scripts request from outside the scope"),
    "robots": UnreadPart("unsupported", "a script or data that robots.txt disallows"),
    "blacklisted": UnreadPart("unsupported", "a script or data on the blacklist"),
}
_FAILED_REQUEST = UnreadPart("corrupt", "a script or data whose request failed")

#: A URL pattern, and the hash of a template.
_PatternKey = tuple[str, int]


class PageReading(NamedTuple):
    """A page's document, and the markup that it was read from."""

    document: Document
    body: bytes
    #: Whether rendering added text, links or data; None if the page has no hint of scripted content.
    is_rendered: bool | None = None


class PageRenderer:
    """Render the pages whose markup hints at scripted content, for the URL patterns that gain by it."""

    def __init__(self, crawler: Crawler) -> None:
        services = get_crawl_services(crawler)
        self._settings, self._renderer = get_engine_services(crawler).settings, get_renderer(crawler)
        self._policy, self._reader, self._skips = services.policy, services.reader, services.skips
        #: The pages of each pattern, until rendering adds to one of them.
        self._static_counts = Counter[_PatternKey]()
        self._dynamic_patterns: set[_PatternKey] = set()
        self._pattern_locks: dict[_PatternKey, asyncio.Lock] = {}

    async def read_page(
        self,
        response: Response,
        url: NormalizedUrl,
        task: PageTask,
        *,
        is_required: bool = False,
        is_sampled: bool = True,
    ) -> PageReading:
        """Read `response`, rendered if need be. Raise `LeaseInterruptedError` if the worker stops.

        With `is_required`, any script is reason to render. Without `is_sampled`, any hint is.
        """
        document = await self._reader.read_document(response, url, is_attachment=task.is_attachment)
        static = PageReading(document, response.body)
        is_unread = any(part.reason != "image_only" for part in document.unread)
        if document.format != "html" or response.status != 200 or is_unread:
            return static
        scripts = PageScripts(response.body, document, url)
        if not scripts.has_scripts:
            return static
        if task.is_recheck:
            self._renderer.client.clear_cache()
        mode = self._settings.site_limits.get_limits(url).render
        is_required = is_required or mode == "always" or "#" in url.href
        hints = {SHELL} if is_required else await self._find_hints(scripts, url)
        if not hints:
            return static
        if mode == "never":
            document.unread.insert(0, UnreadPart("needs_browser"))
            return static._replace(is_rendered=False)
        is_top_level = url.path.count("/") == 1 and "?" not in url.path
        key = url.origin if is_top_level else derive_patterns(url)[1], scripts.compute_template_key()
        if is_sampled and SHELL not in hints and key not in self._dynamic_patterns:
            return await self._render_sample(key, response, url, task, static)
        return await self._render_page(response, url, task, document)

    async def _render_sample(
        self, key: _PatternKey, response: Response, url: NormalizedUrl, task: PageTask, static: PageReading
    ) -> PageReading:
        if len(self._pattern_locks) > MAX_PATTERNS:
            self._pattern_locks, self._static_counts, self._dynamic_patterns = {}, Counter(), set()
        # Each page waits for what the one before it shows.
        async with self._pattern_locks.setdefault(key, asyncio.Lock()):
            count = self._static_counts[key] = self._static_counts[key] + 1
            if key not in self._dynamic_patterns and count > TRIAL_COUNT and count % SAMPLE_INTERVAL:
                return static._replace(is_rendered=False)
            reading = await self._render_page(response, url, task, static.document)
            if reading.is_rendered or reading.document.unread:
                self._dynamic_patterns.add(key)
            return reading

    async def _find_hints(self, scripts: PageScripts, url: NormalizedUrl) -> set[str]:
        hints = scripts.find_markup_hints()
        for script_url in () if hints else scripts.list_relevant_scripts():
            result = await self._renderer.client.fetch_script(script_url, url, self._is_in_scope)
            if isinstance(result, Response):
                hints |= scripts.find_script_hints([getattr(result, "text", "")])
            elif result.reason == "interrupted":
                raise LeaseInterruptedError
            else:
                hints |= scripts.handler_names
        return hints

    async def _render_page(
        self, response: Response, url: NormalizedUrl, task: PageTask, static: Document
    ) -> PageReading:
        try:
            page = await self._renderer.render_response(response, url, self._is_in_scope, runs_handlers=True)
        except RenderError as error:
            static.unread.insert(0, UnreadPart(cast(UnreadReason, error.reason), error.detail))
            return PageReading(static, response.body, False)
        body = b"<!doctype html>" + page.dom.html.encode()
        dom_response = Response(url.href, headers={"Content-Type": "text/html; charset=utf-8"}, body=body)
        document = await self._reader.read_document(dom_response, parse_url(page.dom.url) or url)
        has_new_text = not set(_WORD.findall(document.text)) <= set(_WORD.findall(static.text))
        links = {
            link.url.id: link for link in (*_list_targets(page.dom, response), *document.links, *static.links)
        }
        if has_new_text:
            _merge_static_content(document, static)
        else:
            document, body = static, response.body
        document.links = [links.pop(link.url.id) for link in static.links if link.url.id in links]
        document.links += links.values()
        data_responses = [data for data in page.data_responses if data.status < 300 and data.body]
        await self._add_data(document, data_responses)
        for failure in page.failures:
            self._report_failure(failure, document, url, task, has_new_text)
        if not page.dom.is_complete:
            document.unread.append(UnreadPart("too_large", "its handlers, which are too many"))
        return PageReading(document, body, has_new_text or bool(data_responses or links.keys() - {url.id}))

    async def _add_data(self, document: Document, responses: list[Response]) -> None:
        """Add each data response as a part that is scanned but not stored."""
        for response in responses:
            if url := parse_url(response.url):
                data, location = await self._reader.read_document(response, url), f"response of {url.path}"
                document.parts += [part._replace(location=location, visible=False) for part in data.parts]
                document.unread += [UnreadPart(part.reason, location) for part in data.unread]

    def _report_failure(
        self, failure: Failure, document: Document, url: NormalizedUrl, task: PageTask, has_new_text: bool
    ) -> None:
        # A page that shows its content evidently does not depend on the other site's script.
        if failure.is_external_script and has_new_text:
            return
        document.unread.append(_UNREAD_BY_FAILURE.get(failure.reason.reason, _FAILED_REQUEST))
        if failure.reason.reason in ("robots", "out_of_scope") and not failure.is_external_script:
            skipped_task = PageTask(failure.url.href, task.depth + 1, url.href)
            self._skips.record_skip(failure.url, skipped_task, failure.reason)

    def _is_in_scope(self, url: NormalizedUrl) -> bool:
        return url in self._policy.url_filter.scope


def get_page_renderer(crawler: Crawler) -> PageRenderer:
    return get_addon(crawler).get_instance(PageRenderer)


def _list_targets(dom: DomSnapshot, response: Response) -> list[ExtractedLink]:
    encoding = html_encoding(get_header(response.headers, "Content-Type"), response.body, url=response.url)
    links = []
    for href, text in dom.targets:
        if (url := resolve_route(dom.url, href, encoding)) and not is_action_target(url):
            # A truncated text could end in part of a value, which would not be masked.
            label = " ".join(text.split()) if len(text) <= MAX_LINK_TEXT_LENGTH else ""
            links.append(ExtractedLink(url, label, kind="attachment" if is_download_url(url) else "page"))
    return links


def _merge_static_content(document: Document, static: Document) -> None:
    """Keep what the server sent and the scripts removed, since anyone can still read it."""
    lines = {line for part in document.parts for line in part.text.split("\n")}
    for part in static.parts:
        if not lines.issuperset(filter(None, part.text.split("\n"))):
            document.parts.append(Part(part.text, part.location or "markup", visible=False))
    document.resources = list(dict.fromkeys(static.resources + document.resources))
    document.directives |= static.directives
    document.hidden_links = list({x.url.id: x for x in document.hidden_links + static.hidden_links}.values())
