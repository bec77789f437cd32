"""The download handler for http and https."""

from functools import lru_cache
from ipaddress import ip_address
from typing import Any

from pydispatch import dispatcher
from scrapy import Request, exceptions, signals
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from campuscrawl.download.certificates import TrustStore
from campuscrawl.download.curl import CurlClient
from campuscrawl.download.lenient import fetch_chain_leniently, fetch_leniently
from campuscrawl.download.models import (
    UNVERIFIED_END_FLAG,
    MissingIssuerError,
    TransferError,
    TransferOptions,
    TransferRequest,
    TransferResponse,
    current_transfer_options,
)

_EXCEPTION_TYPES: dict[str, type[Exception]] = {
    "dns": exceptions.CannotResolveHostError,
    "connect": exceptions.DownloadConnectionRefusedError,
    "timeout": exceptions.DownloadTimeoutError,
    "too_slow": exceptions.DownloadTimeoutError,
    "too_large": exceptions.DownloadCancelledError,
    "media": exceptions.DownloadCancelledError,
}
_LINE_BREAKS = bytes.maketrans(b"\r\n\0", b"   ")


class CurlDownloadHandler(BaseDownloadHandler):
    """Download with libcurl, under the `TransferOptions` that the downloader sets for the request's lease."""

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        config = current_transfer_options.get().config
        self._client, self._trust_store = CurlClient(), TrustStore(config)
        self._offers_http2 = config["CAMPUS_HTTP2"]
        self._fail_on_dataloss = crawler.settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        #: The origins whose response headers or TLS handshake libcurl has rejected.
        self._lenient_origins: set[str] = set()
        #: The origins that have failed a request while HTTP/2 was offered, as with HTTP_1_1_REQUIRED.
        self._http1_origins: set[str] = set()

    async def download_request(self, request: Request) -> Response:
        options, observer = current_transfer_options.get(), _TransferObserver(self.crawler, request)
        transfer, origin = _build_transfer(request, options), options.url.origin
        if has_receivers(self.crawler, signals.headers_received, signals.bytes_received):
            transfer.observer = observer
        try:
            result = await self._send_transfer(transfer, origin)
        except TransferError as error:
            raise _EXCEPTION_TYPES.get(error.reason, exceptions.DownloadFailedError)(str(error)) from error
        if result.truncated and request.meta.get("download_fail_on_dataloss", self._fail_on_dataloss):
            raise exceptions.ResponseDataLossError(f"The body of {request.url} is truncated.")
        response = _build_response(request, result)
        if observer.stop_error:
            response.flags.append("download_stopped")
            if observer.stop_error.fail:
                observer.stop_error.response = response
                raise observer.stop_error
        return response

    async def close(self) -> None:
        await self._client.close()
        self._trust_store.close()

    async def _send_transfer(self, transfer: TransferRequest, origin: str) -> TransferResponse:
        """Send `transfer` in the way that `origin` needs, and learn that way from a failure."""
        bundle = self._trust_store.get_bundle(origin)
        is_lenient = origin in self._lenient_origins and not transfer.proxy
        transfer.offers_http2 = self._offers_http2 and origin not in self._http1_origins
        try:
            return await (fetch_leniently if is_lenient else self._client.send_request)(transfer, bundle)
        except TransferError as error:
            if error.reason == "malformed":
                self._lenient_origins.add(origin)
                error.reason = "bad_response" if transfer.proxy else error.reason
            elif error.reason == "stale_connection" and transfer.offers_http2:
                self._http1_origins.add(origin)
            elif "legacy renegotiation" in error.detail and not is_lenient and not transfer.proxy:
                # The handshake failed before any request was sent, so the slot is still unused.
                self._lenient_origins.add(origin)
                return await self._send_transfer(transfer, origin)
            elif "unable to get local issuer" in error.detail:
                fetch_chain = fetch_chain_leniently if is_lenient else self._client.fetch_chain
                chain_pem = await fetch_chain(transfer, bundle)
                raise MissingIssuerError(error.detail, chain_pem, self._trust_store) from None
            raise


class _TransferObserver:
    """Sends `headers_received` and `bytes_received`, whose receivers may raise `StopDownload`."""

    def __init__(self, crawler: Crawler, request: Request) -> None:
        self._crawler, self._request = crawler, request
        self.stop_error: exceptions.StopDownload | None = None

    def on_headers(self, pairs: list[tuple[bytes, bytes]]) -> bool:
        headers = Headers(pairs)
        length = headers.get(b"Content-Length") or b""
        return self._send_signal(
            signals.headers_received, headers=headers, body_length=int(length) if length.isdigit() else None
        )

    def on_data(self, data: bytes) -> bool:
        return self._send_signal(signals.bytes_received, data=data)

    def _send_signal(self, signal: object, **arguments: Any) -> bool:
        crawler = self._crawler
        for _, result in crawler.signals.send_catch_log(
            signal, request=self._request, spider=crawler.spider, **arguments
        ):
            if isinstance(error := getattr(result, "value", None), exceptions.StopDownload):
                self.stop_error = error
        return self.stop_error is None


def has_receivers(crawler: Crawler, *signal_types: object) -> bool:
    """Return whether any of `signal_types` is connected, which costs a tenth of sending it to nobody."""
    for sender in (crawler.signals.sender, dispatcher.Any):
        if not dispatcher.connections.get(id(sender), {}).keys().isdisjoint(signal_types):
            return True
    return False


def _build_transfer(request: Request, options: TransferOptions) -> TransferRequest:
    meta, url, config = request.meta, options.url, options.config
    headers: list[bytes] = []
    proxy_headers: list[bytes] = []
    for name, values in dict.items(request.headers):
        for value in values:
            line = (name + b": " + value).translate(_LINE_BREAKS)
            (proxy_headers if name == b"Proxy-Authorization" else headers).append(line)
    return TransferRequest(
        url.href,
        url.host,
        url.port,
        options.addresses,
        headers,
        meta.get("download_timeout") or config["DOWNLOAD_TIMEOUT"],
        meta.get("download_truncate_size") or meta.get("download_maxsize") or config["DOWNLOAD_MAXSIZE"],
        options.may_send,
        request.method,
        request.body,
        meta.get("proxy") or "",
        proxy_headers,
        options.verify_tls,
        meta.get("download_skip_media", False),
        "download_truncate_size" in meta,
    )


def _build_response(request: Request, result: TransferResponse) -> Response:
    headers = Headers(result.headers)
    if headers.get(b"Content-Encoding") == b"gzip" and not result.body.startswith(b"\x1f\x8b"):
        del headers[b"Content-Encoding"]  # old servers declare it for bodies that they do not compress
    response_class = responsetypes.from_args(headers=headers, url=request.url, body=result.body)
    flags = ["dataloss"] if result.truncated else [UNVERIFIED_END_FLAG] if result.has_unverified_end else None
    response = response_class(
        request.url, result.status, body=result.body, flags=flags, protocol=result.protocol
    )
    response.headers = headers
    response.ip_address = _parse_address(result.address) if result.address else None
    return response


_parse_address = lru_cache(maxsize=1000)(ip_address)
