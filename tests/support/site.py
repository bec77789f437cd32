"""A real web server for tests, whose log is the evidence for politeness."""

import asyncio
import inspect
import random
import socket
import struct
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.client import parse_headers
from io import BytesIO
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

from tests.support.servers import find_free_port

HTML = {"Content-Type": "text/html; charset=utf-8"}


@dataclass
class RecordedRequest:
    """A request in the log of `SiteServer`. `start` and `end` are on the monotonic clock."""

    host: str
    address: str
    method: str
    #: The path and the query, as sent.
    target: str
    headers: object = field(repr=False)
    body: bytes = b""
    start: float = 0.0
    #: Just before the response is written.
    end: float = float("inf")
    status: int = 0

    @property
    def path(self):
        return urlsplit(self.target).path

    def get_parameter(self, name, default=None):
        return parse_qs(urlsplit(self.target).query).get(name, [default])[0]


class RawResponse:
    """Bytes, or an iterable or async iterable of them, written verbatim before the connection closes."""

    def __init__(self, content):
        self.content = [content] if isinstance(content, bytes) else content


def build_page(text="", *links, title="", head=""):
    anchors = "".join(f'<li><a href="{link}">more</a></li>' for link in links)
    return (
        f"<html><head><title>{title}</title>{head}</head><body><p>{text}</p><ul>{anchors}</ul></body></html>"
    )


def build_redirect(location, status=302, **headers):
    return status, {"Location": location, **{name.replace("_", "-"): v for name, v in headers.items()}}, ""


def generate_words(seed, count=12):
    """Return `count` random words, determined by `seed`."""
    rng = random.Random(str(seed))
    return " ".join("".join(rng.choices("abcdefghijklmnoprstuvw", k=rng.randint(4, 8))) for _ in range(count))


class SiteServer:
    """Serve `pages`, a mutable mapping from a target or path to a response, or itself a response.

    A response is None (404), a body, (status, headers, body), a `RawResponse`, or a function that takes the
    `RecordedRequest` and returns a response.
    """

    def __init__(self, pages, addresses=("127.0.0.1",), tls=None):
        self.pages = pages
        self.log = []
        self.addresses = list(addresses)
        self.port = find_free_port()
        self.url = self.get_host_url(self.addresses[0], tls)
        self._tls = tls
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._servers, self._connections = [], {}

    def get_host_url(self, host, tls=None):
        return f"http{'s' if tls else ''}://{f'[{host}]' if ':' in host else host}:{self.port}"

    def start_listening(self):
        async def open_sockets():
            self._servers = [
                await asyncio.start_server(self._serve_connection, self.addresses, self.port, ssl=self._tls)
            ]

        asyncio.run_coroutine_threadsafe(open_sockets(), self._loop).result()

    def stop_listening(self):
        async def close():
            for server in self._servers:
                server.close()
            await asyncio.sleep(0.01)
            tasks = list(self._connections)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.sleep(0.01)

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()

    def list_targets(self, start="/"):
        """Return the requested targets that begin with `start`, except robots.txt and the guessed sitemap."""
        targets = (
            request.target
            for request in list(self.log)
            if request.target not in ("/robots.txt", "/sitemap.xml")
        )
        return [target for target in targets if target.startswith(start)]

    def is_idle(self):
        count = len(self.log)
        time.sleep(0.6)
        return len(self.log) == count

    def list_repeated_requests(self):
        return [
            key
            for key, count in Counter((request.host, request.target) for request in self.log).items()
            if count > 1
        ]

    def get_min_interval(self, by="host", since="start"):
        """Return the shortest time from a request's `since` to the start of the next with the same `by`."""
        return min(
            b.start - getattr(a, since)
            for requests in self._group_requests(by)
            for a, b in pairwise(requests)
        )

    def get_max_concurrency(self, by="host"):
        return max(
            sum(other.start <= request.start < other.end for other in requests[max(0, n - 50) : n + 1])
            for requests in self._group_requests(by)
            for n, request in enumerate(requests)
        )

    def _group_requests(self, by):
        groups = {}
        for request in sorted(self.log, key=lambda request: request.start):
            groups.setdefault(getattr(request, by), []).append(request)
        return groups.values()

    def __enter__(self):
        self._thread.start()
        self.start_listening()
        return self

    def __exit__(self, *_):
        self.stop_listening()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _serve_connection(self, reader, writer):
        self._connections[asyncio.current_task()] = writer
        try:
            while await self._handle_request(reader, writer):
                pass
            writer.close()
            await writer.wait_closed()
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            writer.transport.abort()
        finally:
            del self._connections[asyncio.current_task()]

    async def _handle_request(self, reader, writer):
        line, _, rest = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
        start = _get_arrival_time(writer)
        method, target, version = line.decode("latin-1").split(" ")
        headers = parse_headers(BytesIO(rest))
        host, address = headers["Host"].rpartition(":")[0], writer.get_extra_info("sockname")[0]
        request = RecordedRequest(host, address, method, target, headers, start=start)
        self.log.append(request)
        request.body = await reader.readexactly(int(headers.get("Content-Length", 0)))
        response = self.pages
        if isinstance(response, dict):
            response = response.get(target, response.get(request.path))
        while callable(response) or inspect.isawaitable(response):
            response = response(request) if callable(response) else await response
        request.end = time.monotonic()
        if isinstance(response, RawResponse):
            async for chunk in _iter_chunks(response.content):
                writer.write(chunk)
                await writer.drain()
            return False
        if not isinstance(response, tuple):
            response = (404, HTML, "Not found") if response is None else (200, HTML, response)
        request.status, fields, body = response
        body = body.encode() if isinstance(body, str) else body
        head = "".join(
            f"{name}: {value}\r\n" for name, value in {"Content-Length": len(body), **fields}.items()
        )
        writer.write(f"HTTP/1.1 {request.status} X\r\n{head}\r\n".encode("latin-1") + body)
        await writer.drain()
        return version == "HTTP/1.1"


def _get_arrival_time(writer):
    """Return the kernel's time of the request's arrival, since a stalled server reads several at once."""
    try:
        info = writer.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 56)
    except (AttributeError, OSError):  # the client has disconnected
        return time.monotonic()
    (milliseconds,) = struct.unpack_from("I", info, 52)  # tcpi_last_data_recv
    # Subtract the kernel's longest tick, so that the result is never earlier than the arrival.
    return time.monotonic() - max(0, milliseconds - 11) / 1000


async def _iter_chunks(content):
    if hasattr(content, "__aiter__"):
        async for chunk in content:
            yield chunk
    else:
        for chunk in content:
            yield chunk
            await asyncio.sleep(0)
