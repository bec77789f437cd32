"""The trusted CA certificates, and the intermediate certificates that servers fail to send."""

import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import certifi
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from OpenSSL import crypto

from campuscrawl.config import Config
from campuscrawl.errors import CampusError


class CaBundle(NamedTuple):
    """A PEM file of CA certificates. libcurl parses a single file once, rather than for each connection."""

    path: str
    #: Whether a chain may end at any certificate of the file, rather than only at a root.
    allows_partial_chain: bool


class TrustStore:
    """Selects the `CaBundle` of each origin. A downloaded certificate never becomes a trust anchor."""

    def __init__(self, config: Config) -> None:
        self._trusted_pem = load_ca_certificates(config)
        self._directory = tempfile.TemporaryDirectory()
        self._intermediates: set[bytes] = set()
        self._incomplete_origins: set[str] = set()
        self._default_bundle = self._extended_bundle = self._write_bundle()

    def get_bundle(self, origin: str) -> CaBundle:
        return self._extended_bundle if origin in self._incomplete_origins else self._default_bundle

    def complete_chain(self, origin: str, chain: Sequence[x509.Certificate]) -> bool:
        """Return whether `chain` links its leaf to a root. If so, use its intermediates for `origin`."""
        store = crypto.X509Store()
        store.load_locations(self._default_bundle.path)
        leaf, *untrusted = map(crypto.X509.from_cryptography, chain)
        try:
            verified = crypto.X509StoreContext(store, leaf, untrusted).get_verified_chain()
        except crypto.X509StoreContextError:
            return False
        intermediates = {each.to_cryptography().public_bytes(Encoding.PEM) for each in verified[1:-1]}
        if not intermediates <= self._intermediates:
            self._intermediates |= intermediates
            self._extended_bundle = self._write_bundle()
        self._incomplete_origins.add(origin)
        return True

    def close(self) -> None:
        self._directory.cleanup()

    def _write_bundle(self) -> CaBundle:
        # Each version has its own path, since parsed files are cached by path.
        path = Path(self._directory.name, f"{len(self._intermediates)}.pem")
        path.write_bytes(b"\n".join([self._trusted_pem, *self._intermediates]))
        return CaBundle(str(path), allows_partial_chain=not self._intermediates)


def load_ca_certificates(config: Config) -> bytes:
    paths = [ssl.get_default_verify_paths().cafile or certifi.where()]
    if config["CAMPUS_CA_CERTS"]:
        paths.append(config.root / config["CAMPUS_CA_CERTS"])
    try:
        return b"\n".join(Path(path).read_bytes() for path in paths)
    except OSError as error:
        raise CampusError(f"CAMPUS_CA_CERTS cannot be read: {error.strerror}.") from None


def parse_certificates(data: bytes) -> list[x509.Certificate]:
    """Return the certificates in `data`, which is DER, PEM or PKCS #7. Return none if it is malformed."""
    for load in (
        lambda data: [x509.load_der_x509_certificate(data)],
        x509.load_pem_x509_certificates,
        pkcs7.load_der_pkcs7_certificates,
    ):
        try:
            return load(data)
        except Exception:  # the exception types of malformed certificates have no common base
            continue
    return []


def list_issuer_urls(certificate: x509.Certificate) -> list[str]:
    """Return the caIssuers URLs in the Authority Information Access extension of `certificate`."""
    try:
        extension = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess)
    except (x509.ExtensionNotFound, x509.DuplicateExtension, x509.UnsupportedGeneralNameType, ValueError):
        return []
    return [
        entry.access_location.value
        for entry in extension.value
        if entry.access_method == x509.OID_CA_ISSUERS
        and isinstance(entry.access_location, x509.UniformResourceIdentifier)
    ]
