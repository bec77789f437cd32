import http.server
import json
import threading
import time

import pytest

from campuscrawl.alerts import notify_owners
from campuscrawl.lists.owners import OwnerRegistry, parse_owners
from tests.support.observations import ObservationRecorder
from tests.support.smtp import MailServer


@pytest.fixture
def recorder(store):
    """Its findings are an hour old, and so not overdue."""
    return ObservationRecorder(store, time.time() - 3600)


@pytest.fixture
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture
def webhook():
    class WebhookHandler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), WebhookHandler) as server:
        server.posts, server.status, server.url = [], 204, f"http://127.0.0.1:{server.server_port}/token"
        server.body = b""
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def send_digests(store, config, smtp):
    """Notifies, with settings to add; returns the deliveries."""

    def send_digests(
        sites="www.example.edu,Web team,web@example.edu",
        urgent_only=False,
        dry_run=False,
        coverage=None,
        **settings,
    ):
        owners = OwnerRegistry(parse_owners(sites)[0])
        settings = config.with_values({**smtp.settings, **settings})
        return notify_owners(
            store, settings, owners, coverage=coverage, urgent_only=urgent_only, dry_run=dry_run
        )

    return send_digests
