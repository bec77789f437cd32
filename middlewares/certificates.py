"""Downloads the intermediate certificates that a server omits, from its certificate's caIssuers URL."""

import asyncio
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK

from campuscrawl.download.certificates import list_issuer_urls, parse_certificates
from campuscrawl.download.headers import get_location
from campuscrawl.download.models import MissingIssuerError
from campuscrawl.engine.active_lease import LeaseInterruptedError, Retry
from campuscrawl.engine.services import get_engine_services
from campuscrawl.engine.worker_loop import POLL_INTERVAL
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.urls import resolve_url

#: The limit of issuer URLs for one chain, and of requests for one of them, including redirects.
MAX_ISSUER_URLS = 5
MAX_REQUESTS_PER_URL = 3
#: Each worker completes a chain for itself, so a task may be retried once for each worker that leases it.
MAX_CHAIN_RETRIES = 32
#: Seconds for one issuer URL, including the wait for its host's robots.txt and slot.
ISSUER_TIMEOUT = 60
_META = {
    **dict.fromkeys(("dont_redirect", "dont_cache", "dont_merge_cookies", "allow_offsite"), True),
    "download_maxsize": 64 * 1024,
}


class MissingIssuerMiddleware(CrawlerComponent):
    """Complete a server's certificate chain, and requeue the request whose handshake failed.

    `ThrottleMiddleware` has already released the slot, which the issuer's URL may need.
    """

    def __init__(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._crawler, self._leases, self._supervisor = crawler, services.leases, services.supervisor
        self._downloads: dict[str, asyncio.Task[bytes]] = {}

    def process_exception(self, request: Request, exception: Exception) -> Any:
        error = exception.__cause__
        return self._complete_chain(request, error) if isinstance(error, MissingIssuerError) else None

    async def _complete_chain(self, request: Request, error: MissingIssuerError) -> Request | None:
        lease, chain = self._leases.get_lease(request), parse_certificates(error.chain_pem)
        if not chain or lease.task.count_retry("certificates") > MAX_CHAIN_RETRIES:
            return None
        tried_urls: list[str] = []
        while not await asyncio.to_thread(error.trust_store.complete_chain, lease.url.origin, chain):
            urls = (url for each in reversed(chain) for url in list_issuer_urls(each))
            url = next((url for url in urls if url.startswith("http://") and url not in tried_urls), None)
            if url is None or len(tried_urls) == MAX_ISSUER_URLS:
                return None
            tried_urls.append(url)
            try:
                chain += parse_certificates(await self._wait_for_download(url, request))
            except LeaseInterruptedError:
                break
        self._leases.complete_lease(lease, Retry())
        return request

    async def _wait_for_download(self, url: str, parent: Request) -> bytes:
        """Return the body of `url`, which this worker requests once for all servers."""
        if url not in self._downloads:
            self._downloads[url] = asyncio.create_task(self._download_issuer(url, parent))
        download = self._downloads[url]
        while not (await asyncio.wait([download], timeout=POLL_INTERVAL))[0]:
            if self._supervisor.is_closing:
                download.cancel()
        if download.cancelled() or download.exception():
            self._downloads.pop(url, None)
            raise LeaseInterruptedError
        return download.result()

    async def _download_issuer(self, url: str, parent: Request) -> bytes:
        """Return the body of `url`, or an empty one if it cannot be downloaded."""
        try:
            async with asyncio.timeout(ISSUER_TIMEOUT):
                for _ in range(MAX_REQUESTS_PER_URL):
                    request = Request(url, NO_CALLBACK, meta=_META)
                    # `LocalAddressMiddleware` may exempt a request without a parent.
                    request.parent_id = parent.id
                    response = await self._crawler.engine.download_async(request)
                    location = get_location(response.headers) if 300 <= response.status < 400 else ""
                    if not location or not (target := resolve_url(url, location)):
                        return response.body
                    url = target.href
        except LeaseInterruptedError:
            raise
        except Exception:  # the handshake's own error is reported
            return b""
        return b""
