"""Rescanning of stored pages after the word list changes."""

from collections.abc import Iterator

from campuscrawl.findings.record import apply_detection, close_finding, compute_finding_id, get_value_hashes
from campuscrawl.findings.signature import ContentSigner
from campuscrawl.findings.snapshot import ResponseSnapshot
from campuscrawl.sensitive import Detection, SensitiveDataScanner
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.urls import parse_url

_FIELDS = ("id", "url", "host", "status", "referrer", "format", "title", "description", "text", "length",
           "fetched_at", "signature")  # fmt: skip


def rescan_words(store: StoreBackend, scanner: SensitiveDataScanner) -> int:
    """Update `word` findings to match the words of `scanner`. Return the number of changed findings."""
    changed = 0
    for pages in iter_batches(store.scan_records(PAGES, fields=_FIELDS)):
        batch = {compute_finding_id(page["id"], "word"): page for page in pages}
        stored = store.get(FINDINGS, list(batch))
        findings = [
            found for id, page in batch.items() for found in _rescan_page(scanner, page, stored.get(id))
        ]
        page_patches = [
            WriteOperation("patch", PAGES, {"id": finding["page"], "flagged": True}) for finding in findings
        ]
        if findings:
            save_records(
                store, [*page_patches, *(WriteOperation("put", FINDINGS, finding) for finding in findings)]
            )
        changed += len(findings)
    return changed


def _rescan_page(scanner: SensitiveDataScanner, page: Record, old: Record | None) -> Iterator[Record]:
    detection = _find_words(scanner, page)
    if old and old["state"] == "open":
        # The crawl also scanned text that is not stored, so the finding stays open while its word is listed.
        is_listed = scanner.has_words(old["sample"])
        if detection and is_listed and get_value_hashes(old).issuperset(detection.hashes):
            return
        if detection and is_listed and page.get("text") is None:
            detection = detection._replace(hashes=tuple(get_value_hashes(old).union(detection.hashes)))
        all_stored = page.get("text") is not None and not old["unconfirmed"]
        if not detection and not is_listed and (old["count"] == 1 or all_stored):
            yield close_finding(old, "fixed", old["checked_at"])
    if detection:
        yield apply_detection(
            old, page, detection, page.get("signature") or _sign_page(scanner, page, detection)
        )


def _sign_page(scanner: SensitiveDataScanner, page: Record, detection: Detection) -> Record:
    url = parse_url(page["url"]) or parse_url("http://masked.invalid/")
    assert url is not None
    page_format, title, text = (page.get(name) or "" for name in ("format", "title", "text"))
    snapshot = ResponseSnapshot(url, page["status"], page_format, title, text, [detection])
    return ContentSigner(scanner.hash_value, scanner.has_words).sign_snapshot(snapshot).encode()


def _find_words(scanner: SensitiveDataScanner, page: Record) -> Detection | None:
    parts = {name: page.get(name) or "" for name in ("title", "description", "text")}
    if not (detection := scanner.find_words("\n".join(parts.values()))):
        return None
    for name, text in parts.items():
        if first := scanner.find_words(text):
            return detection._replace(
                sample=first.sample, location=first.location if name == "text" else name
            )
    return detection
