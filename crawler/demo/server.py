"""Serve the sample campus on loopback."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from campuscrawl.demo.campus import SITE_OWNERS, build_response


class _DemoRequestHandler(BaseHTTPRequestHandler):
    def __init__(self, site: str, origins: dict[str, str], *arguments: Any) -> None:
        self._site, self._origins = site, origins
        super().__init__(*arguments)

    def do_GET(self) -> None:
        status, content_type, body, location = build_response(self._site, self.path, self._origins)
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Suppress request logging, which would obscure the crawl's progress output."""


@contextmanager
def serve_campus() -> Iterator[dict[str, str]]:
    """Start a server for each site, and yield the origins by site name."""
    origins: dict[str, str] = {}
    with ExitStack() as stack:
        for number, site in enumerate(SITE_OWNERS, 1):
            handler = partial(_DemoRequestHandler, site, origins)
            try:
                server = ThreadingHTTPServer((f"127.0.0.{number}", 0), handler)
            except OSError:  # macOS has one loopback address
                server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
            origins[site] = f"http://{server.socket.getsockname()[0]}:{server.server_port}"
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(server.shutdown)
        yield origins
