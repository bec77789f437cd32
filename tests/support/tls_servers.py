"""TLS servers with faults that browsers tolerate, and certificates with a caIssuers URL."""

import ctypes
import socketserver
import struct
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.servers import skip_missing

_HEADERS, _RST_STREAM, _SETTINGS, _GOAWAY = 1, 3, 4, 7
_HTTP_1_1_REQUIRED = 13


class KeyPair(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    def encode_certificate(self, encoding="PEM"):
        return self.certificate.public_bytes(getattr(serialization.Encoding, encoding))

    def write_pem(self, path):
        """Write the key and its certificate, without the issuer's, and return `path`."""
        key = self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        path.write_bytes(key + self.encode_certificate())
        return path


def issue_certificate(name, issuer=None, issuer_url=None):
    """Return a server's `KeyPair` if `name` is an IP address, or else a CA's. A root has no `issuer`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.OID_COMMON_NAME, name)])
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(1),
        now + timedelta(1),
    ).add_extension(x509.BasicConstraints(not name[0].isdigit(), None), True)
    if name[0].isdigit():
        builder = builder.add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address(name))]), False
        )
    if issuer_url:
        access = x509.AccessDescription(x509.OID_CA_ISSUERS, x509.UniformResourceIdentifier(issuer_url))
        builder = builder.add_extension(x509.AuthorityInformationAccess([access]), False)
    return KeyPair(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


class _ThreadedServer(socketserver.ThreadingTCPServer):
    """Serve `pages`, a mapping from a target to its HTML, as HTTP/1.0 responses without a length."""

    daemon_threads = True

    def __init__(self, address, pages):
        super().__init__((address, 0), None)
        self.pages, self.targets = pages, []
        self.url = f"https://{address}:{self.server_address[1]}"

    def build_response(self, request):
        target = request.split()[1].decode()
        self.targets.append(target)
        page = self.pages.get(target)
        if isinstance(page, bytes):
            return page
        return f"HTTP/1.0 {200 if page else 404} X\r\nContent-Type: text/html\r\n\r\n{page or 'No'}".encode()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class GnuTlsServer(_ThreadedServer):
    """A TLS 1.2 server that closes without `close_notify`. Unlike OpenSSL, GnuTLS can disable RFC 5746."""

    def __init__(self, address, pages, pem_path, *, supports_rfc5746=True):
        try:
            self._library = ctypes.CDLL("libgnutls.so.30")
        except OSError:
            skip_missing("libgnutls30")
        super().__init__(address, pages)
        self.sends_close_notify = False
        self._priority = b"NORMAL:-VERS-TLS1.3" + (
            b"" if supports_rfc5746 else b":%DISABLE_SAFE_RENEGOTIATION"
        )
        self._credentials, path = ctypes.c_void_p(), bytes(pem_path)
        self._library.gnutls_certificate_allocate_credentials(ctypes.byref(self._credentials))
        assert self._library.gnutls_certificate_set_x509_key_file(self._credentials, path, path, 1) == 0

    def finish_request(self, connection, _):
        library, session, buffer = self._library, ctypes.c_void_p(), ctypes.create_string_buffer(16384)
        library.gnutls_init(ctypes.byref(session), 1)
        library.gnutls_priority_set_direct(session, self._priority, None)
        library.gnutls_credentials_set(session, 1, self._credentials)
        library.gnutls_transport_set_int2(session, connection.fileno(), connection.fileno())
        if (
            library.gnutls_handshake(session) == 0
            and library.gnutls_record_recv(session, buffer, ctypes.c_size_t(len(buffer))) > 0
        ):
            response = self.build_response(buffer.value)
            library.gnutls_record_send(session, response, ctypes.c_size_t(len(response)))
            if self.sends_close_notify:
                library.gnutls_bye(session, 1)
        library.gnutls_deinit(session)


class Http1RequiredServer(_ThreadedServer):
    """Negotiates HTTP/2, and then answers each request with HTTP_1_1_REQUIRED, in RST_STREAM or GOAWAY."""

    def __init__(self, address, pages, context, *, uses_goaway=False):
        super().__init__(address, pages)
        context.set_alpn_protocols(["h2", "http/1.1"])
        self._context, self._uses_goaway, self.refusal_count = context, uses_goaway, 0

    def finish_request(self, connection, _):
        with suppress(OSError), self._context.wrap_socket(connection, server_side=True) as stream:
            if stream.selected_alpn_protocol() == "h2":
                self._refuse_requests(stream)
            elif request := stream.recv(16384):
                stream.sendall(self.build_response(request))
                stream.unwrap()

    def _refuse_requests(self, stream):
        def send_frame(frame_type, stream_id, payload=b""):
            stream.sendall(len(payload).to_bytes(3) + struct.pack("!BBI", frame_type, 0, stream_id) + payload)

        with stream.makefile("rb") as reader:
            reader.read(24)  # the connection preface
            send_frame(_SETTINGS, 0)
            while header := reader.read(9):
                reader.read(int.from_bytes(header[:3]))
                if header[3] == _HEADERS:
                    self.refusal_count += 1
                    if self._uses_goaway:
                        send_frame(_GOAWAY, 0, struct.pack("!II", 0, _HTTP_1_1_REQUIRED))
                    else:
                        send_frame(_RST_STREAM, int.from_bytes(header[5:]), _HTTP_1_1_REQUIRED.to_bytes(4))
