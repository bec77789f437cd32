"""Comparison of the responses to search bot and mobile client profiles with the default response."""

from collections.abc import Container

from campuscrawl.reading.document import Document
from campuscrawl.sensitive.results import Detection, Severity
from campuscrawl.store.protocol import Record
from campuscrawl.tampering.evidence import (
    TextScanner,
    build_detection,
    get_domain,
    is_external,
    is_institution,
)
from campuscrawl.tampering.page_signature import PageSignature, is_placeholder_page
from campuscrawl.urls import NormalizedUrl, parse_url

_BOT = "search bot"
# Injected code searches the whole header for an engine's name, so one request can name several.
CLIENT_PROFILES: dict[str, dict[str, str]] = {
    _BOT: {
        "User-Agent": "Mozilla/5.0 (compatible; Googlebot/2.1; Baiduspider/2.0; bingbot/2.0; Yeti/1.1; "
        "Sogou web spider/4.0; 360Spider)",
    },
    "mobile visitor": {
        "User-Agent": "Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) "
        "Chrome/130.0.0.0 Mobile Safari/537.36",
        "Referer": "https://www.baidu.com/s?wd=www.google.com+search.naver.com",
    },
}


def compare_profile_response(
    name: str,
    document: Document | None,
    redirect: NormalizedUrl | None,
    url: NormalizedUrl,
    page: Record,
    scanner: TextScanner,
    known_domains: Container[str] | None = None,
) -> Detection | None:
    """Compare the `document` and `redirect` that profile `name` received with the default `page` record."""

    def is_unexpected(target: NormalizedUrl) -> bool:
        return is_external(target, url, known_domains) and not is_institution(get_domain(target.host))

    def build_result(severity: Severity, values: list[str], sample: str) -> Detection:
        return build_detection(
            scanner, "cloaking", severity, values, f"Only a {name} {sample}", f"as a {name}"
        )

    links = document.links if document else []
    default_redirect = parse_url(page.get("redirect") or "")
    for target in [redirect, *(link.url for link in links if link.kind == "redirect")]:
        if target and is_unexpected(target) and is_external(target, default_redirect or url, None):
            return build_result(
                "high", [get_domain(target.host)], f"is sent to {scanner.mask_url(target.href)}"
            )
    if document is None or document.unread:
        return None
    if line := _find_added_spam(document, page, scanner):
        return build_result("high", [f"{name} words"], f"is shown: {line}")
    # A mobile client may get a different layout, and a firewall may block an unverified bot.
    if name != _BOT or default_redirect or is_placeholder_page(document):
        return None
    default_content = {link[0] for link in page.get("links") or ()}
    default_domains = {get_domain(target.host) for target in map(parse_url, default_content) if target}
    added = [
        link.url
        for link in links
        if is_unexpected(link.url) and get_domain(link.url.host) not in default_domains
    ]
    if added := [target for target in added if scanner.mask_url(target.href) not in default_content]:
        domains = [get_domain(target.host) for target in added]
        return build_result("medium", domains, f"is given a link to {scanner.mask_url(added[0].href)}")
    default_signature = PageSignature.from_record(page)
    if (
        default_signature.title
        and default_signature.compute_retained_ratios(PageSignature.from_document(document))[0] < 0.5
    ):
        return build_result("medium", [document.title], f"is shown another page: {document.title}")
    return None


def _find_added_spam(document: Document, page: Record, scanner: TextScanner) -> str | None:
    """Return the first line of `document` that has forbidden words and is not in `page`."""
    default_content = "\n".join(page.get(field) or "" for field in ("title", "description", "text"))
    # Compare only the fields that the record stores.
    has_text = page.get("text") is not None or page.get("redirect")
    description = document.description if has_text or page.get("description") else ""
    profile_text = "\n".join((document.title, description, document.text if has_text else ""))
    if not scanner.has_words(profile_text):
        return None
    # A mobile layout may wrap the same headline differently, so compare by substring.
    lines = (line for line in scanner.mask_text(profile_text).split("\n") if line not in default_content)
    return next(filter(scanner.has_words, lines), None)
