"""HTTP transfers with libcurl, which supports HTTP/2, proxies and legacy TLS at a low cost per request."""

import re
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, cast

import pycurl

from campuscrawl.download.certificates import CaBundle
from campuscrawl.download.models import (
    CONNECT_TIMEOUT,
    STALL_TIMEOUT,
    ResponseBuffer,
    TransferError,
    TransferRequest,
    TransferResponse,
    classify_tls_error,
)

#: CURLE_HTTP2_STREAM, which pycurl does not name.
_E_HTTP2_STREAM = 92
_MISSING_CLOSE_NOTIFY = re.compile(r"unexpected (?:TLS )?EOF", re.I)
_REASONS = {
    pycurl.E_COULDNT_RESOLVE_HOST: "dns",
    pycurl.E_COULDNT_RESOLVE_PROXY: "connect",
    pycurl.E_COULDNT_CONNECT: "connect",
    pycurl.E_FTP_WEIRD_SERVER_REPLY: "malformed",  # despite its name, for every protocol
    pycurl.E_UNSUPPORTED_PROTOCOL: "malformed",
    pycurl.E_BAD_CONTENT_ENCODING: "malformed",
    pycurl.E_URL_MALFORMAT: "invalid",
    pycurl.E_FILESIZE_EXCEEDED: "too_large",
}


class CurlClient:
    """An asynchronous HTTP client that reuses libcurl handles and connections."""

    def __init__(self) -> None:
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, 256)
        #: Idle handles, each with its current options.
        self._idle: list[tuple[pycurl.Curl, dict[int, Any]]] = []

    async def send_request(self, request: TransferRequest, bundle: CaBundle) -> TransferResponse:
        buffer = ResponseBuffer(request)
        sent = False

        def authorize_request(address: str, *_: object) -> int:
            # libcurl resends at once if a reused connection fails, but the frontier must schedule retries.
            nonlocal sent
            allowed = not sent and request.may_send()
            sent, buffer.address = True, address
            return pycurl.PREREQFUNC_OK if allowed else pycurl.PREREQFUNC_ABORT

        is_reusable = request.method == "GET" and not request.body
        handle, options = self._idle.pop() if is_reusable and self._idle else (self._create_handle(), {})
        try:
            self._configure_handle(handle, options, request, bundle)
            handle.setopt(pycurl.PREREQFUNCTION, authorize_request)
            handle.setopt(pycurl.HEADERFUNCTION, buffer.lines.append)
            handle.setopt(pycurl.WRITEFUNCTION, buffer.write)
            await self._multi.add_handle(handle)
        except pycurl.error as error:
            code, message = cast(tuple[int, str], error.args)
            has_head = bool(buffer.lines) and not buffer.lines[-1].strip()
            if has_head and _MISSING_CLOSE_NOTIFY.search(message) and buffer.is_close_delimited():
                return buffer.build_response()._replace(has_unverified_end=True)
            is_truncated = code in (pycurl.E_PARTIAL_FILE, pycurl.E_RECV_ERROR) and bool(buffer.chunks)
            if not buffer.error and not is_truncated:
                raise TransferError(
                    _classify_error(code, message, sent, bool(buffer.lines)), message
                ) from None
            return buffer.build_response(truncated=is_truncated)
        except BaseException:
            is_reusable = False  # a cancelled handle is not yet free
            raise
        else:
            return buffer.build_response()
        finally:
            if is_reusable:
                buffer.chunks = []
                self._idle.append((handle, options))

    async def fetch_chain(self, request: TransferRequest, bundle: CaBundle) -> bytes:
        """Return the server's certificates as PEM, from an unverified handshake that sends no request."""
        handle = self._create_handle()
        self._configure_handle(handle, {}, replace(request, verify_tls=False), bundle)
        handle.setopt(pycurl.PREREQFUNCTION, lambda *_: pycurl.PREREQFUNC_ABORT)
        handle.setopt(pycurl.OPT_CERTINFO, 1)
        # A reused connection or a resumed session has no certificates.
        handle.setopt(pycurl.FRESH_CONNECT, 1)
        handle.setopt(pycurl.SSL_SESSIONID_CACHE, 0)
        with suppress(pycurl.error):
            await self._multi.add_handle(handle)
        with closing(handle):
            return b"\n".join(dict(fields)[b"Cert"] for fields in handle.getinfo_raw(pycurl.INFO_CERTINFO))

    async def close(self) -> None:
        await self._multi.aclose()

    def _create_handle(self) -> pycurl.Curl:
        handle = pycurl.Curl()
        handle.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        handle.unsetopt(pycurl.CAPATH)
        handle.setopt(pycurl.CONNECTTIMEOUT, CONNECT_TIMEOUT)
        handle.setopt(pycurl.LOW_SPEED_LIMIT, 100)
        handle.setopt(pycurl.LOW_SPEED_TIME, STALL_TIMEOUT)
        handle.setopt(pycurl.BUFFERSIZE, 128 * 1024)
        handle.setopt(pycurl.NOSIGNAL, 1)
        handle.setopt(pycurl.PATH_AS_IS, 1)
        return handle

    def _configure_handle(
        self, handle: pycurl.Curl, current_options: dict[int, Any], request: TransferRequest, bundle: CaBundle
    ) -> None:
        handle.setopt(pycurl.URL, request.url.encode())
        handle.setopt(pycurl.HTTPHEADER, [*request.headers, b"Expect:"])
        name = request.host + "." * (f"//{request.host}." in request.url)
        addresses = ",".join(f"[{address}]" if ":" in address else address for address in request.addresses)
        pinned = addresses and addresses != request.host
        options = {
            pycurl.RESOLVE: [f"{name}:{request.port}:{addresses}"] if pinned else [],
            pycurl.TIMEOUT_MS: int(request.timeout * 1000),
            pycurl.MAXFILESIZE_LARGE: 0 if request.allow_truncation else request.max_size,
            pycurl.PROXY: request.proxy,
            pycurl.PROXYHEADER: list(request.proxy_headers),
            pycurl.HTTP_VERSION: (
                pycurl.CURL_HTTP_VERSION_2TLS if request.offers_http2 else pycurl.CURL_HTTP_VERSION_1_1
            ),
            pycurl.CAINFO: bundle.path,
            pycurl.SSL_OPTIONS: 0 if bundle.allows_partial_chain else pycurl.SSLOPT_NO_PARTIALCHAIN,
            pycurl.SSL_VERIFYPEER: request.verify_tls,
            pycurl.SSL_VERIFYHOST: 2 * request.verify_tls,
            pycurl.SSLVERSION: pycurl.SSLVERSION_TLSv1_2 if request.verify_tls else pycurl.SSLVERSION_TLSv1_0,
            pycurl.SSL_CIPHER_LIST: "DEFAULT" if request.verify_tls else "DEFAULT:@SECLEVEL=0",
        }
        if options != current_options:
            for option, value in options.items():
                if current_options.get(option) != value:
                    handle.setopt(option, value)
            current_options.update(options)
        if request.method == "HEAD":
            handle.setopt(pycurl.NOBODY, 1)
        elif request.method != "GET" or request.body:
            handle.setopt(pycurl.POSTFIELDS, request.body)
            handle.setopt(pycurl.CUSTOMREQUEST, request.method)


def _classify_error(code: int, message: str, sent: bool, has_headers: bool) -> str:
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return "too_slow" if has_headers else "timeout" if sent else "connect"
    if code in (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CONNECT_ERROR):
        return classify_tls_error(message, is_verification=code == pycurl.E_PEER_FAILED_VERIFICATION)
    if code in (pycurl.E_ABORTED_BY_CALLBACK, pycurl.E_HTTP2, _E_HTTP2_STREAM):
        return "stale_connection"
    return _REASONS.get(code, "malformed" if code == pycurl.E_RECV_ERROR and has_headers else "dropped")
