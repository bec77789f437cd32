"""Body framing in the lenient HTTP client, against a server that sends raw bytes."""

import asyncio

import certifi
import pytest

from campuscrawl.download.certificates import CaBundle
from campuscrawl.download.lenient import fetch_leniently
from campuscrawl.download.models import TransferError, TransferRequest

HEAD = b"HTTP/1.1 200 OK\r\nno colon\r\n"
CHUNKED = HEAD + b"Transfer-Encoding : Chunked \r\n\r\n"


def fetch_raw_response(raw_response, *, keep_open=False, timeout=30):
    async def fetch_response():
        is_served = asyncio.Event()

        async def serve_request(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(raw_response)
            if keep_open:
                await reader.read()
            writer.close()
            is_served.set()

        async with await asyncio.start_server(serve_request, "127.0.0.1") as server:
            host, port = server.sockets[0].getsockname()
            request = TransferRequest(f"http://{host}:{port}/", host, port, [], [], timeout, 99, lambda: True)
            try:
                return await fetch_leniently(request, CaBundle(certifi.where(), True))
            finally:
                await is_served.wait()

    return asyncio.run(fetch_response())


@pytest.mark.parametrize(
    ("raw_response", "keep_open", "body", "truncated"),
    [
        (b"\r\nhttp/1.0 200OK\nContent-Length: many\n\ntext", False, b"text", False),
        (HEAD + b"X: y\r\n" * 200 + b"Content-Length: 4\r\n\r\ntext", True, b"text", False),
        (HEAD + b"Content-Length: 9\r\n\r\ntext", False, b"text", True),
        (CHUNKED + b"2;x=y\r\nte\r\n2\r\nxt\r\n0\r\n\r\n", True, b"text", False),
        (CHUNKED + b"2\nte\n10\n0123456789abcdef\n0\n\n", True, b"te0123456789abcdef", False),
        (CHUNKED + b"9\r\n0\r\n\r\n", False, b"0\r\n\r\n", True),
        (CHUNKED + b"4\r\ntext\r\n", False, b"text", True),
        (CHUNKED + b"<p>text", False, b"<p>text", False),
        (CHUNKED.replace(b"200", b"304"), True, b"", False),
    ],
)
def test_body_framing(raw_response, keep_open, body, truncated):
    response = fetch_raw_response(raw_response, keep_open=keep_open)
    assert (response.body, response.truncated) == (body, truncated)


@pytest.mark.parametrize(
    ("raw_response", "reason"),
    [
        (b"", "dropped"),
        (HEAD, "bad_response"),
        (b"<p>\n\n", "bad_response"),
        (HEAD + b"\n" * 200, "too_large"),
    ],
)
def test_error_reason(raw_response, reason):
    with pytest.raises(TransferError, match=reason):
        fetch_raw_response(raw_response)


def test_stalled_body_times_out():
    with pytest.raises(TransferError, match="too_slow"):
        fetch_raw_response(HEAD + b"\r\ntext", keep_open=True, timeout=1)
