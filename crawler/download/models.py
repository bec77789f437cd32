"""The request, response and error types of an HTTP transfer."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from campuscrawl.config import Config
from campuscrawl.download.certificates import TrustStore
from campuscrawl.file_signatures import MEDIA_FILE_TYPES, match_signature
from campuscrawl.urls import NormalizedUrl

#: The connect timeout, and the timeout of a response that transfers almost no data, in seconds.
CONNECT_TIMEOUT = 10
STALL_TIMEOUT = 30

#: Failures of the transport rather than the URL. The retry uses another parser, connection or protocol.
TRANSPORT_FALLBACK_REASONS = ("malformed", "stale_connection")
#: The flag of a response whose body ended with its TLS connection, without a verified `close_notify`.
UNVERIFIED_END_FLAG = "unverified_end"

_TLS_REASONS = {
    "expired": "tls_expired",
    "self-signed": "tls_self_signed",
    "subject name": "tls_wrong_name",
    "mismatch": "tls_wrong_name",
    "protocol version": "tls_too_old",
    "unsupported protocol": "tls_too_old",
    "too small": "tls_too_old",
    "too weak": "tls_too_old",
    "legacy": "tls_too_old",
}

_MEDIA_TYPES = (
    b"image/",
    b"video/",
    b"audio/",
    b"font/",
    b"application/x-iso9660",
    b"application/x-apple-disk",
)


class TransferOptions(NamedTuple):
    """The data of a request's lease that a download handler needs."""

    url: NormalizedUrl
    addresses: Sequence[str]
    config: Config
    verify_tls: bool
    may_send: Callable[[], bool]


#: Set by the downloader for the task that calls the handler. `Request.meta` would pass it on to redirects.
current_transfer_options: ContextVar[TransferOptions] = ContextVar("current_transfer_options")


class TransferObserver(Protocol):
    """Receives a response as it arrives. Each method returns whether to continue the transfer."""

    def on_headers(self, pairs: list[tuple[bytes, bytes]]) -> bool: ...

    def on_data(self, data: bytes) -> bool: ...


@dataclass(slots=True)
class TransferRequest:
    """An HTTP request with its transfer options."""

    url: str
    host: str
    port: int
    #: The validated IP addresses; no other address is connected to.
    addresses: Sequence[str]
    headers: list[bytes]
    timeout: float
    max_size: int
    #: Called just before the request is sent. If it returns False, the transfer is aborted.
    may_send: Callable[[], bool]
    method: str = "GET"
    body: bytes = b""
    proxy: str = ""
    proxy_headers: Sequence[bytes] = ()
    verify_tls: bool = True
    reject_media: bool = False
    #: Whether a body over `max_size` is truncated rather than rejected.
    allow_truncation: bool = False
    observer: TransferObserver | None = None
    offers_http2: bool = False


class TransferResponse(NamedTuple):
    """An HTTP response whose body is not yet decompressed."""

    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes
    protocol: str
    #: The connection ended before the body did.
    truncated: bool = False
    #: The IP address that was connected to.
    address: str = ""
    #: See `UNVERIFIED_END_FLAG`.
    has_unverified_end: bool = False


class TransferError(Exception):
    """A failed transfer. `reason` is its skip reason, such as "timeout"."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason = reason
        self.detail = detail


class MissingIssuerError(TransferError):
    """The issuer of the certificates in `chain_pem`, which the server sent, is not in `trust_store`."""

    def __init__(self, detail: str, chain_pem: bytes, trust_store: TrustStore) -> None:
        super().__init__("tls_untrusted", detail)
        self.chain_pem, self.trust_store = chain_pem, trust_store


def classify_tls_error(message: str, *, is_verification: bool) -> str:
    """Return the skip reason for OpenSSL's `message`, from certificate verification or else the handshake."""
    default = "tls_untrusted" if is_verification else "tls_handshake"
    return next((reason for phrase, reason in _TLS_REASONS.items() if phrase in message.lower()), default)


def to_transfer_error(error: BaseException) -> TransferError:
    """Return the TransferError that caused the Scrapy exception `error`, or an equivalent one."""
    cause = error.__cause__
    if isinstance(cause, TransferError):
        return cause
    if "DOWNLOAD_MAXSIZE" in str(error):
        return TransferError("too_large", "it decompresses to more than DOWNLOAD_MAXSIZE")
    return TransferError("error", f"{type(error).__name__}: {error}")


class ResponseBuffer:
    """Accumulates one response, and aborts as soon as it is rejected or exceeds `max_size`."""

    def __init__(self, request: TransferRequest) -> None:
        self._request = request
        self.lines: list[bytes] = []
        self.chunks: list[bytes] = []
        self._size = 0
        self.error: TransferError | None = None
        self.address = ""
        self._has_reported_headers = False

    def write(self, chunk: bytes) -> int | None:
        """Append `chunk` to the body. Return 0 to abort the transfer, as libcurl expects."""
        if not self.chunks and self._request.reject_media and self._is_media(chunk):
            self.error = TransferError("media")
            return 0
        observer = self._request.observer
        if observer and not self._report_headers(observer):
            self.error = TransferError("stopped")
            return 0
        self.chunks.append(chunk)
        if observer and not observer.on_data(chunk):
            self.error = TransferError("stopped")
            return 0
        self._size += len(chunk)
        if self._size > self._request.max_size:
            self.error = TransferError("too_large", f"more than {self._request.max_size} bytes")
            return 0
        return None

    def build_response(self, *, truncated: bool = False) -> TransferResponse:
        if self.error and self.error.reason != "stopped" and not self._request.allow_truncation:
            raise self.error
        if self._request.observer:
            self._report_headers(self._request.observer)
        start, headers = self.parse_head()
        protocol, status = [*start.split(None, 2), b"", b""][:2]
        if not protocol.upper().startswith(b"HTTP") or not status[:3].isdigit():
            raise TransferError("bad_response", "the response has no HTTP status line")
        return TransferResponse(
            int(status[:3]),
            headers,
            b"".join(self.chunks),
            protocol.decode("latin-1"),
            truncated,
            self.address,
        )

    def parse_head(self) -> tuple[bytes, list[tuple[bytes, bytes]]]:
        """Return the last status line and the headers after it. Malformed lines are ignored."""
        start = b""
        headers: list[tuple[bytes, bytes]] = []
        for line in self.lines:
            name, colon, value = line.partition(b":")
            if name[:5].upper() == b"HTTP/":
                start, headers = line, []
            elif colon:
                headers.append((name.strip(), value.strip()))
        return start, headers

    def is_close_delimited(self) -> bool:
        """Return whether only the end of the connection can end the body."""
        start, pairs = self.parse_head()
        headers = {name.lower(): value.lower() for name, value in pairs}
        return (
            start.upper().startswith(b"HTTP/1")
            and not headers.get(b"content-length", b"").isdigit()
            and b"chunked" not in headers.get(b"transfer-encoding", b"")
        )

    def _report_headers(self, observer: TransferObserver) -> bool:
        was_reported, self._has_reported_headers = self._has_reported_headers, True
        return was_reported or observer.on_headers(self.parse_head()[1])

    def _is_media(self, chunk: bytes) -> bool:
        """Return whether the body is media. Its signature overrides Content-Type, which is often wrong."""
        if chunk[:256].lstrip().startswith((b"<", b"\xef\xbb\xbf")):
            return False
        if file_type := match_signature(chunk):
            return file_type in MEDIA_FILE_TYPES
        headers = {name.lower(): value.lower() for name, value in self.parse_head()[1]}
        return headers.get(b"content-type", b"").startswith(_MEDIA_TYPES)
