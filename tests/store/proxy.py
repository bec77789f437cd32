"""A TLS proxy that demands a login, as Elasticsearch does, and can answer instead of the server."""

import contextlib
import http.client
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization


class ProxyHandler(BaseHTTPRequestHandler):
    def handle_method(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") not in self.server.logins:
            status, answer = 401, b'{"error": {"type": "security_exception"}}'
        else:
            status, answer = self.server.intercept(self.path, body) or self.send_upstream(body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = do_PUT = do_DELETE = handle_method

    def send_upstream(self, body):
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            headers = {name: self.headers.get(name) for name in ("Content-Type", "Content-Encoding")}
            upstream.request(self.command, self.path, body, {n: v for n, v in headers.items() if v})
            response = upstream.getresponse()
            return response.status, response.read()

    def log_message(self, *_):
        pass


def remove_key_usage(authority):
    """Return the PEM certificate of `authority` without keyUsage, like Elasticsearch's http_ca.crt."""
    original = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    builder = x509.CertificateBuilder(
        original.issuer,
        original.subject,
        original.public_key(),
        original.serial_number,
        original.not_valid_before_utc,
        original.not_valid_after_utc,
        [extension for extension in original.extensions if not isinstance(extension.value, x509.KeyUsage)],
    )
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@contextlib.contextmanager
def run_tls_proxy(upstream_url, authority_file, logins):
    authority = trustme.CA()
    authority_file.write_bytes(remove_key_usage(authority))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.upstream, server.logins = urlsplit(upstream_url).netloc, logins
        server.intercept = lambda path, body: None
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
