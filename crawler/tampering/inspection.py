"""The tampering checks for every page, and the baseline that they keep between crawls."""

from collections.abc import Container, Sequence

from campuscrawl.reading.document import Document
from campuscrawl.sensitive.results import Detection
from campuscrawl.store.protocol import Record
from campuscrawl.tampering.cloaking import check_scripts
from campuscrawl.tampering.defacement import check_defacement
from campuscrawl.tampering.evidence import TextScanner
from campuscrawl.tampering.hidden_links import check_hidden_links, hash_domains
from campuscrawl.tampering.intruder_claims import check_intruder_claim
from campuscrawl.tampering.page_signature import PageSignature, is_home, is_placeholder_page
from campuscrawl.urls import NormalizedUrl, parse_url

_MAX_DOMAINS = 1000


def inspect_page(
    document: Document,
    url: NormalizedUrl,
    scanner: TextScanner,
    previous_record: Record | None,
    known_domains: Container[str] | None = None,
) -> list[Detection]:
    """Run the checks on `document`, against `previous_record`. `known_domains` are the domains in scope."""
    detections = []
    if document.hidden_links:
        detections.append(
            check_hidden_links(document, url, scanner, _get_seen_domains(previous_record), known_domains)
        )
    if document.scripts:
        detections.append(check_scripts(document.scripts, document.title, url, scanner, known_domains))
    previous_signature = (
        _get_previous_signature(url, previous_record) if previous_record and not document.unread else None
    )
    defacement = None
    if (
        previous_record
        and previous_signature
        and not _is_signature_defaced(previous_signature, previous_record, scanner)
    ):
        defacement = check_defacement(document, url, scanner, previous_signature, known_domains)
    if previous_record and not (defacement and defacement.severity == "high"):
        defacement = (
            check_intruder_claim(document, url, scanner, previous_record, known_domains) or defacement
        )
    detections.append(defacement)
    return [detection for detection in detections if detection]


def build_baseline(
    document: Document | None,
    url: NormalizedUrl,
    previous_record: Record | None,
    detections: Sequence[Detection],
) -> Record:
    """Return the page record's `baseline` field. Flagged content is excluded, so it stays flagged.

    If `document` is None, as after an error, the previous baseline is kept.
    """
    baseline: Record = dict((previous_record or {}).get("baseline") or {})
    if document is None or document.unread:
        # The new record will not show that the page was once read.
        if (seen := _get_seen_domains(previous_record)) is not None:
            baseline["domains"] = sorted(seen)[:_MAX_DOMAINS]
    else:
        baseline.pop("unseen", None)
        kinds = {detection.kind for detection in detections}
        if any((detection.kind, detection.location) == ("defacement", "page") for detection in detections):
            baseline["has_claim"] = True
        else:
            baseline.pop("has_claim", None)
        if document.hidden_links:
            seen = _get_seen_domains(previous_record)
            if seen is None or "hidden_link" not in kinds:
                seen = hash_domains(link.url for link in document.hidden_links).union(seen or ())
            baseline["domains"] = sorted(seen)[:_MAX_DOMAINS]
        elif (
            not document.links
            and not (previous_record and _has_been_seen(previous_record))
            and is_placeholder_page(document)
        ):
            baseline["unseen"] = True
        previous_signature = _get_previous_signature(url, previous_record) if previous_record else None
        if previous_signature and ("defacement" in kinds or is_placeholder_page(document)):
            baseline["outline"] = previous_signature.get_sample()
        elif (previous_signature or is_home(url)) and "unseen" not in baseline:
            baseline["outline"] = PageSignature.from_document(document).get_sample()
    return {"baseline": baseline} if baseline or (previous_record and "baseline" in previous_record) else {}


def _get_seen_domains(previous_record: Record | None) -> set[str] | None:
    """Return the domain hashes of `previous_record`; None if the page has never been read."""
    if not previous_record:
        return None
    if (domain_hashes := (previous_record.get("baseline") or {}).get("domains")) is not None:
        return set(domain_hashes)
    # No link was hidden then, so every link in the record was visible.
    visible_urls = filter(None, (parse_url(link[0]) for link in previous_record.get("links") or ()))
    return hash_domains(visible_urls) if _has_been_seen(previous_record) else None


def _get_previous_signature(url: NormalizedUrl, previous_record: Record) -> PageSignature | None:
    if sample := (previous_record.get("baseline") or {}).get("outline"):
        return PageSignature(*sample)
    is_entry_page = is_home(url) or previous_record.get("source") == "seed"
    return (
        PageSignature.from_record(previous_record)
        if is_entry_page and "links" in previous_record and _has_been_seen(previous_record)
        else None
    )


def _has_been_seen(previous_record: Record) -> bool:
    """Return whether `previous_record` is of the page itself, and not of an error or a placeholder."""
    is_placeholder = (previous_record.get("baseline") or {}).get("unseen")
    return previous_record.get("status") == 200 and not previous_record.get("unread") and not is_placeholder


def _is_signature_defaced(
    previous_signature: PageSignature, previous_record: Record, scanner: TextScanner
) -> bool:
    """Return whether `previous_signature` has a forbidden title, so that replacing it is a repair."""
    title = previous_record.get("title") or ""
    return set(previous_signature.title) == set(
        PageSignature.from_content(title, "", ()).title
    ) and scanner.has_words(title)
