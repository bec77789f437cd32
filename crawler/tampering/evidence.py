"""Domain classification and detection building, shared by the tampering checks."""

from collections.abc import Container, Iterable
from functools import lru_cache
from typing import Protocol

from campuscrawl.lists.seeds import get_registered_domain
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.redaction import strip_record
from campuscrawl.sensitive.results import Detection, Severity
from campuscrawl.urls import NormalizedUrl

# Only schools and governments can register these.
_INSTITUTION = compile_lazily(
    r"\.(?:edu|gov|mil|int|(?:edu|gov)\.[a-z]{2}|(?:ac|go)\.(?:kr|jp|th|id)|ac\.(?:uk|cn|nz|in))$"
)
_MAX_SAMPLE_LENGTH = 200


class TextScanner(Protocol):
    """The methods of SensitiveDataScanner that the tampering checks use."""

    def has_words(self, text: str, /) -> bool: ...
    def mask_text(self, text: str, /) -> str: ...
    def mask_url(self, url: str, /) -> str: ...
    def hash_value(self, value: str, /) -> str: ...


@lru_cache(maxsize=10_000)
def get_domain(host: str) -> str:
    return get_registered_domain(host) or host


def is_external(target: NormalizedUrl, page: NormalizedUrl, known_domains: Container[str] | None) -> bool:
    if target.host == page.host:
        return False
    domain = get_domain(target.host)
    return domain != get_domain(page.host) and not (known_domains is not None and domain in known_domains)


def is_institution(domain: str) -> bool:
    return _INSTITUTION.search(domain) is not None


def build_detection(
    scanner: TextScanner, kind: str, severity: Severity, values: Iterable[str], sample: str, location: str
) -> Detection:
    """Build a detection. `sample` is masked before truncation, which could hide a value from masking."""
    hashes = tuple(dict.fromkeys(map(scanner.hash_value, values)))
    return Detection(
        kind,
        severity,
        hashes,
        " ".join(strip_record(scanner.mask_text(sample)).split())[:_MAX_SAMPLE_LENGTH],
        location,
    )
