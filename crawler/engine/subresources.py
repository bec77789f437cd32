"""The requests of a page in the browser. Each passes the downloader middlewares under a lease of its own."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from campuscrawl.download.browser import BrowserRequest, BrowserResponse
from campuscrawl.download.headers import get_header, get_location, get_referer
from campuscrawl.engine.active_lease import LeaseInterruptedError, SkipRequest
from campuscrawl.engine.services import get_engine_services
from campuscrawl.engine.worker_loop import POLL_INTERVAL
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.urls import NormalizedUrl, resolve_url
from campuscrawl.urls.actions import is_action_target

MAX_PAGE_REQUESTS = 200
MAX_REDIRECTS = 5
SCRIPT_CACHE_BYTES = 64 * 1024 * 1024
SCRIPT_CACHE_SECONDS = 600
#: Seconds that pages wait for a script from outside the scope, whose host may be unreachable.
EXTERNAL_SCRIPT_TIMEOUT = 30
_META = dict.fromkeys(
    ("verbatim_url", "dont_redirect", "dont_cache", "allow_offsite", "download_skip_media"), True
)
_ANALYTICS = re.compile(
    r"""^https?://(?:[^/]*\.)?(?: google-analytics\.com | googletagmanager\.com | googlesyndication\.com
          | doubleclick\.net | connect\.facebook\.net | hm\.baidu\.com | cnzz\.com | 51\.la | wcs\.naver\.\w+
          | clarity\.ms | hotjar\.com | sentry\.io | plausible\.io | cloudflareinsights\.com )/
      | /(?: (?:matomo|piwik)\.(?:js|php) | (?:analytics|gtag|gtm|ga)(?:\.min)?\.js | gtag/js
          | analytics | collect | beacon | track | telemetry | pixel )/?(?:\?|$)""",
    re.I | re.X,
)
_FORWARDED_HEADER = re.compile(r"accept$|authorization$|content-type$|x-(?!.*method)")
_RETURNED_HEADER = re.compile(r"content-type$|access-control-|x-|link$")

IsInScope = Callable[[NormalizedUrl], bool]


class Failure(NamedTuple):
    """A script or data request that got no usable response."""

    url: NormalizedUrl
    reason: SkipReason
    is_external_script: bool = False


_Result = Response | SkipReason


class SubresourceClient:
    """Download scripts and data, and keep the scripts for all pages."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._scripts: dict[str, asyncio.Task[_Result]] = {}
        self._cached_bytes, self._cache_expiry = 0, 0.0

    def clear_cache(self) -> None:
        self._scripts, self._cached_bytes = {}, 0
        self._cache_expiry = time.monotonic() + SCRIPT_CACHE_SECONDS

    async def fetch_script(
        self, url: NormalizedUrl, page_url: NormalizedUrl, is_in_scope: IsInScope
    ) -> _Result:
        if self._cached_bytes > SCRIPT_CACHE_BYTES or time.monotonic() > self._cache_expiry:
            self.clear_cache()
        if url.href not in self._scripts:
            self._scripts[url.href] = asyncio.create_task(self._download_script(url, page_url, is_in_scope))
        return await asyncio.shield(self._scripts[url.href])

    async def fetch_resource(
        self,
        url: NormalizedUrl,
        page_url: NormalizedUrl,
        is_in_scope: IsInScope,
        data_headers: dict[str, str] | None = None,
    ) -> _Result:
        """GET a script, or with `data_headers` data, and follow its redirects."""
        host = url.host
        for _ in range(MAX_REDIRECTS + 1):
            is_external = not is_in_scope(url)
            # The browser does not see a redirect, so it could not apply the same-origin policy to it.
            if data_headers is not None and (is_external or url.host != host):
                return SkipReason("out_of_scope")
            if is_action_target(url):
                return SkipReason("action", "a script requested it, and it looks like an action")
            headers = {"accept": "*/*", **(data_headers or {})}
            if referer := get_referer(page_url.href, url.href):
                headers["referer"] = referer
            meta = {**_META, "dont_merge_cookies": is_external}
            result = await self._download_request(Request(url.href, NO_CALLBACK, headers=headers, meta=meta))
            if isinstance(result, SkipReason) or not 300 <= result.status < 400:
                return result
            if not (target := resolve_url(url.href, get_location(result.headers))):
                break
            url = target
        return SkipReason("error", "its redirects lead nowhere")

    async def _download_script(
        self, url: NormalizedUrl, page_url: NormalizedUrl, is_in_scope: IsInScope
    ) -> _Result:
        try:
            async with asyncio.timeout(None if is_in_scope(url) else EXTERNAL_SCRIPT_TIMEOUT):
                result = await self.fetch_resource(url, page_url, is_in_scope)
        except TimeoutError:
            return SkipReason("timeout")
        if isinstance(result, Response):
            self._cached_bytes += len(result.body)
        elif result.reason == "interrupted":
            self._scripts.pop(url.href, None)
        return result

    async def _download_request(self, request: Request) -> _Result:
        try:
            response = await download_interruptibly(self._crawler, request)
        except LeaseInterruptedError:
            return SkipReason("interrupted")
        except SkipRequest as skip:
            return skip.reason
        except Exception as error:
            return SkipReason("error", type(error).__name__)
        if response.status >= 500 or response.status in (408, 429) or "dataloss" in response.flags:
            return SkipReason("error", f"status {response.status}")
        return response


class PageLoader:
    """Decides which requests of one page are sent, and records their results."""

    def __init__(self, client: SubresourceClient, page_url: NormalizedUrl, is_in_scope: IsInScope) -> None:
        self._client, self._page_url, self._is_in_scope = client, page_url, is_in_scope
        self._request_count = 0
        self.data_responses: dict[str, Response] = {}
        self.failures: list[Failure] = []

    async def load_resource(self, request: BrowserRequest) -> BrowserResponse | None:
        url = resolve_url(self._page_url.href, request.url)
        if url is None or _ANALYTICS.search(url.href):
            return None
        self._request_count += 1
        result: _Result
        if self._request_count > MAX_PAGE_REQUESTS:
            result = SkipReason("too_large")
        elif request.method not in ("GET", "HEAD"):
            result = SkipReason("method")
        elif request.is_script:
            result = await self._client.fetch_script(url, self._page_url, self._is_in_scope)
        elif url.href in self.data_responses:
            result = self.data_responses[url.href]
        else:
            headers = {
                name: value for name, value in request.headers.items() if _FORWARDED_HEADER.match(name)
            }
            result = await self._client.fetch_resource(url, self._page_url, self._is_in_scope, headers)
        if isinstance(result, SkipReason):
            self.failures.append(Failure(url, result, request.is_script and not self._is_in_scope(url)))
            return None
        if not request.is_script:
            self.data_responses[url.href] = result
        names = (name.decode("latin-1").lower() for name in result.headers)
        headers = {name: get_header(result.headers, name) for name in names if _RETURNED_HEADER.match(name)}
        # Without this header, Playwright would allow any origin to read the response.
        headers.setdefault("access-control-allow-origin", url.origin)
        return BrowserResponse(result.status, headers, result.body)


async def download_interruptibly(crawler: Crawler, request: Request) -> Response:
    """Download `request` under a lease of its own. Raise `LeaseInterruptedError` if the worker stops."""
    supervisor = get_engine_services(crawler).supervisor
    download = asyncio.create_task(crawler.engine.download_async(request))
    try:
        # A paused host or a closed crawl window must not keep a stopping worker alive.
        while not (await asyncio.wait([download], timeout=POLL_INTERVAL))[0]:
            if supervisor.is_closing:
                raise LeaseInterruptedError
        return download.result()
    finally:
        download.cancel()
