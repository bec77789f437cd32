"""Detection of injected SEO links. Menus use the same CSS, so a hidden link alone is not reported."""

from collections.abc import Container, Iterable
from urllib.parse import unquote

from campuscrawl.reading.document import Document
from campuscrawl.sensitive.results import Detection, Severity
from campuscrawl.tampering.evidence import (
    TextScanner,
    build_detection,
    get_domain,
    is_external,
    is_institution,
)
from campuscrawl.urls import NormalizedUrl
from campuscrawl.urls.normalize import compute_digest


def hash_domains(urls: Iterable[NormalizedUrl]) -> set[str]:
    """Return the domain hashes of `urls`, truncated so that a number in a name cannot be recovered."""
    return {_hash_domain(get_domain(url.host)) for url in urls}


def check_hidden_links(
    document: Document,
    url: NormalizedUrl,
    scanner: TextScanner,
    seen: Container[str] | None,
    known_domains: Container[str] | None,
) -> Detection | None:
    """Detect spam or new hidden links. `seen` has the page's earlier domain hashes; None if it is new."""
    links = [link for link in document.hidden_links if is_external(link.url, url, known_domains)]
    # A school or government notice may legitimately mention gambling.
    links = [link for link in links if not is_institution(get_domain(link.url.host))]
    labels = [f"{link.text} {unquote(link.url.href)}" for link in links]
    spam = []
    if links and scanner.has_words("\n".join(labels)):
        spam = [link for link, label in zip(links, labels, strict=True) if scanner.has_words(label)]
    # A new frame is an injected resource, whether it is hidden or not.
    frame_ids = {resource.url.id for resource in document.resources}
    links = [link for link in links if link.url.id not in frame_ids]
    new = [link for link in links if seen is not None and _hash_domain(get_domain(link.url.host)) not in seen]
    if not spam and not new:
        return None
    first = (spam or new)[0]
    severity: Severity = "high" if spam else "medium"
    domains = (get_domain(link.url.host) for link in spam + new)
    sample = f"{first.text} → {scanner.mask_url(first.url.href)}"
    return build_detection(scanner, "hidden_link", severity, domains, sample, "hidden link")


def _hash_domain(domain: str) -> str:
    return compute_digest(domain)[:6]
