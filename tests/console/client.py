"""`campus serve` in a workspace, and a plain HTTP client for it."""

import http.client
import json
import signal
import subprocess
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

from tests.support.workspace import BIN


class HttpResponse(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)


class ConsoleClient:
    def __init__(self, root):
        self.root = root
        self.log = root / "console.log"
        with self.log.open("wb") as log:
            command = [BIN / "campus", "serve", "--port", "0"]
            self.process = subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=log, text=True)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.log.read_text()
        parts = urlsplit(self.link)
        self.port, self.origin = parts.port, f"http://{parts.netloc}"
        self.token = parse_qs(parts.query).get("token", [""])[0]

    def send_anonymous(self, path, headers=None, method="GET", body=None, **query):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=200)
        headers = {**(headers or {}), **({} if body is None else {"Content-Type": "application/json"})}
        try:
            target = f"{path}?{urlencode(query)}" if query else path
            connection.request(method, target, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            return HttpResponse(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, headers=None, **options):
        return self.send_anonymous(
            path, {"Authorization": f"Bearer {self.token}", **(headers or {})}, **options
        )

    def post_json(self, path, body=None, **options):
        return self.get(path, method="POST", body=body, **options)

    def get_json(self, path, **options):
        reply = self.get(path, **options)
        assert reply.status == 200, reply.text
        return reply.json

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        try:
            self.output = self.process.communicate(timeout=60)[0] + self.log.read_text()
        finally:
            self.process.kill()
        assert self.process.returncode == 0, self.output
        assert "failed with" not in self.output, self.output
