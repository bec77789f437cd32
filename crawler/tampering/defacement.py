"""Detection of a replaced home page. News changes daily, but the title and menus are stable."""

from collections.abc import Container

from campuscrawl.reading.document import Document
from campuscrawl.sensitive.results import Detection, Severity
from campuscrawl.tampering.evidence import TextScanner, build_detection, is_external
from campuscrawl.tampering.page_signature import PageSignature, is_placeholder_page
from campuscrawl.urls import NormalizedUrl

#: At or below this retained ratio, a component of the page counts as removed.
_MAX_RETAINED_RATIO = 0.15
#: A page with fewer terms is a stub, too small to compare.
_MIN_TERMS = 5
#: A text with fewer characters is too short to be a news page.
_MIN_TEXT_LENGTH = 100


def check_defacement(
    document: Document,
    url: NormalizedUrl,
    scanner: TextScanner,
    previous: PageSignature,
    known_domains: Container[str] | None,
) -> Detection | None:
    title, terms, links = previous.compute_retained_ratios(PageSignature.from_document(document))
    is_retitled = title < 0.5 if previous.title else bool(document.title)
    if not is_retitled and terms >= 0.5:
        return None
    own_links = [link for link in document.links if not is_external(link.url, url, known_domains)]
    has_lost_links = bool(previous.links) and links <= _MAX_RETAINED_RATIO and not own_links
    has_lost_content = terms < 0.5 and (
        is_retitled
        or has_lost_links
        or (max(terms, links) <= _MAX_RETAINED_RATIO and len(document.text) < _MIN_TEXT_LENGTH)
    )
    severity: Severity = "high"
    if not (is_retitled and scanner.has_words(document.title)) and not (
        has_lost_content and scanner.has_words(document.text)
    ):
        is_replaced = (
            terms <= _MAX_RETAINED_RATIO
            and (is_retitled or has_lost_links)
            and len(previous.terms) >= _MIN_TERMS
        )
        is_redirect = any(link.kind == "redirect" for link in own_links)
        if not is_replaced or is_redirect or is_placeholder_page(document):
            return None
        severity = "medium"
    sample = f"{document.title}: {document.text}" if document.title else document.text
    return build_detection(
        scanner, "defacement", severity, [f"{severity} {document.title}"], sample, "home page"
    )
