"""HTTP/1.0 transfers with http.client, for legacy servers whose headers or handshake libcurl rejects."""

import asyncio
import io
import re
import ssl
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from http.client import HTTPException, HTTPResponse
from typing import Any, Self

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

MAX_HEAD_BYTES = 128 * 1024
#: Accepts a server without RFC 5746. The `ssl` module names it only from Python 3.12.
_OP_LEGACY_SERVER_CONNECT = 0x4
_FRAMING_LINE = re.compile(rb"\s*http\S*\s+(\d{3})|\s*(content-length|transfer-encoding)\s*:(.*)", re.I)


class _BlockingReader(io.RawIOBase):
    """Blocking reads of an asyncio stream, for use outside the event loop's thread."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self._loop = reader, asyncio.get_running_loop()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        future = asyncio.run_coroutine_threadsafe(self._reader.read(len(buffer)), self._loop)
        data = future.result(STALL_TIMEOUT)
        buffer[: len(data)] = data
        return len(data)


class _ResponseStream(io.BufferedReader):
    """The socket of an HTTPResponse. Appends each line of the response head to `head_lines`.

    http.client ignores all headers after a malformed one, so it gets only those that delimit the body.
    """

    def __init__(self, reader: asyncio.StreamReader, head_lines: list[bytes]) -> None:
        super().__init__(_BlockingReader(reader), 65536)
        self._head_lines, self._head_size, self._is_in_head = head_lines, 0, True

    def makefile(self, mode: str) -> Self:
        return self

    def readline(self, size: int | None = -1, /) -> bytes:
        while self._is_in_head:
            line = super().readline(MAX_HEAD_BYTES)
            self._head_size += len(line)
            if not line or self._head_size > MAX_HEAD_BYTES:
                raise TransferError("bad_response" if self._head_lines else "dropped", "incomplete headers")
            if line.strip():
                self._head_lines.append(line)
            elif self._head_lines and line in (b"\n", b"\r\n"):
                self._is_in_head = False
                return line
            if match := _FRAMING_LINE.match(line):
                return b"HTTP/1.1 %s\n" % match[1] if match[1] else b"%s: %s\n" % (match[2], match[3].strip())
        return super().readline(size)

    def read(self, size: int | None = -1, /) -> bytes:
        """Skip the line break after a chunk, which may be a bare LF. Body data goes through `read1`."""
        self.readline(2)
        return b"\r\n"


async def fetch_leniently(request: TransferRequest, bundle: CaBundle) -> TransferResponse:
    """Send `request` on a new connection, trusting the certificates in `bundle`."""
    buffer = ResponseBuffer(request)
    try:
        async with asyncio.timeout(request.timeout):
            reader, writer = await _open_connection(request, bundle)
            try:
                buffer.address = writer.get_extra_info("peername")[0]
                if not request.may_send():
                    raise TransferError("stale_connection")
                writer.write(_serialize_request(request))
                stream = _ResponseStream(reader, buffer.lines)
                response = await _receive_response(stream, buffer, request.method)
                # asyncio does not report whether `close_notify` was received.
                is_https = request.url.startswith("https:")
                return response._replace(has_unverified_end=is_https and buffer.is_close_delimited())
            finally:
                writer.transport.abort()
    except TimeoutError:
        raise TransferError("too_slow" if buffer.lines else "timeout", "the transfer timed out") from None
    except (OSError, HTTPException) as error:
        if buffer.chunks:
            return buffer.build_response(truncated=True)
        reason = "connect" if isinstance(error, ConnectionRefusedError) else "dropped"
        raise TransferError(reason if isinstance(error, OSError) else "bad_response", str(error)) from None


async def fetch_chain_leniently(request: TransferRequest, bundle: CaBundle) -> bytes:
    """Return the server's own certificate as PEM, from an unverified handshake that sends no request."""
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            _, writer = await _open_connection(replace(request, verify_tls=False), bundle)
    except (OSError, TransferError):
        return b""
    certificate = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.transport.abort()
    return ssl.DER_cert_to_PEM_cert(certificate or b"").encode()


async def _open_connection(
    request: TransferRequest, bundle: CaBundle
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    is_https = request.url.startswith("https:")
    try:
        return await asyncio.open_connection(
            request.addresses[0] if request.addresses else request.host,
            request.port,
            ssl=await asyncio.to_thread(_create_tls_context, request.verify_tls, bundle)
            if is_https
            else None,
            server_hostname=request.host.strip("[]") if is_https else None,
        )
    except ssl.SSLError as error:
        is_verification = isinstance(error, ssl.SSLCertVerificationError)
        reason = classify_tls_error(str(error), is_verification=is_verification)
        raise TransferError(reason, str(error)) from None


@lru_cache(maxsize=8)
def _create_tls_context(verify_tls: bool, bundle: CaBundle) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(bundle.path)
    context.options |= _OP_LEGACY_SERVER_CONNECT
    if bundle.allows_partial_chain:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify_tls:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    return context


def _serialize_request(request: TransferRequest) -> bytes:
    authority, _, path = request.url.partition("//")[2].partition("#")[0].partition("/")
    lines = [f"{request.method} /{path} HTTP/1.0\r\nHost: {authority}\r\nConnection: close".encode()]
    if request.body:
        lines.append(b"Content-Length: %d" % len(request.body))
    return b"\r\n".join([*lines, *request.headers, b"", request.body])


async def _receive_response(stream: _ResponseStream, buffer: ResponseBuffer, method: str) -> TransferResponse:
    response = HTTPResponse(stream, method=method)  # type: ignore[arg-type]
    # A thread for each transfer, so that slow servers cannot exhaust the default executor.
    loop, executor = asyncio.get_running_loop(), ThreadPoolExecutor(1)
    try:
        await loop.run_in_executor(executor, response.begin)
        if response.chunked and response.length is None:
            # Some servers declare a chunked body but send a plain one.
            start = await loop.run_in_executor(executor, stream.peek)
            response.chunked = bool(re.match(rb"[0-9a-fA-F]*+[ \t]*(?:[;\r\n]|$)", start.lstrip()))
        while response.length != 0 and (data := await loop.run_in_executor(executor, response.read1, 65536)):
            if buffer.write(data) == 0:
                break
    finally:
        # Closed in the thread, because a pending read holds the stream's lock.
        executor.submit(response.close)
        executor.shutdown(wait=False)
    return buffer.build_response(truncated=bool(response.length) and not buffer.error)
