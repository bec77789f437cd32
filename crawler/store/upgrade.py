"""Upgrade of records from store format 1, which kept the record around a sensitive value.

Every step is idempotent, so an interrupted upgrade is run again from the start.
"""

from collections.abc import Collection

from campuscrawl.config import Config
from campuscrawl.sensitive import Hit, SensitiveDataScanner, Text
from campuscrawl.sensitive.files import load_words
from campuscrawl.sensitive.redaction import (
    MASK_PATTERN,
    has_mask,
    redact_description,
    redact_links,
    strip_record,
)
from campuscrawl.sensitive.results import TAMPERING_KINDS, is_confidential
from campuscrawl.sensitive.samples import find_label, format_sample
from campuscrawl.store.masking import build_patch, mask_stored_records, register_url_values
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.store.url_values import load_url_values

#: The lengths of each kind's mask, which select the finding's own value among those in its sample.
_MASK_LENGTHS = {
    "cn_id": (15, 18),
    "kr_rrn": (13,),
    "us_ssn": (9,),
    "card": range(12, 20),
    "iban": range(15, 35),
    "mobile": (10, 11),
    "passport": (8, 9, 10),
    "secret": (8,),
}


def upgrade_records(store: StoreBackend, config: Config) -> None:
    register_url_values(store, config)
    scanner = SensitiveDataScanner(config, load_words(config), url_values=load_url_values(store))
    confidential_pages: dict[str, bool] = {}
    for finding in store.scan_records(FINDINGS, {"severity": "high"}, ["page", "kind", "severity", "state"]):
        if is_confidential(finding["kind"], finding["severity"]):
            page_id = finding["page"]
            confidential_pages[page_id] = confidential_pages.get(page_id) or finding["state"] == "open"
    for findings in iter_batches(store.scan_records(FINDINGS)):
        save_records(
            store, [w for each in findings for w in _build_sample_patch(each, scanner, confidential_pages)]
        )
    for page_ids in iter_batches(confidential_pages):
        pages = store.get(PAGES, page_ids, ["fetched_at", "description", *PAGES.large_fields]).values()
        # After a fix, the stored text is that of the corrected page.
        _remove_text(
            store, [p for p in pages if confidential_pages[p["id"]] or has_mask(p.get("text") or "")]
        )
    mask_stored_records(store, scanner)


def _build_sample_patch(
    finding: Record, scanner: SensitiveDataScanner, confidential_pages: Collection[str]
) -> list[WriteOperation]:
    sample, kind = finding["sample"], finding["kind"]
    if kind not in TAMPERING_KINDS:
        sample = _strip_value_sample(sample, kind)
    elif kind != "word":
        sample = strip_record(sample)
    elif finding["page"] in confidential_pages or has_mask(sample):
        detection = scanner.find_words(sample, is_confidential=True)
        sample = detection.sample if detection else ""
    return list(build_patch(FINDINGS, finding, {"sample": sample}))


def _strip_value_sample(sample: str, kind: str) -> str:
    text = Text(sample)
    if not (masks := list(MASK_PATTERN.finditer(text.plain))):
        return "*" * 8
    mask = next((mask for mask in masks if len(mask[0]) in _MASK_LENGTHS.get(kind, ())), masks[0])
    return format_sample(find_label(text, Hit(kind, *mask.span(), mask[0])), mask[0])


def _remove_text(store: StoreBackend, pages: list[Record]) -> None:
    # Two transactions: the first needs the text, and Elasticsearch does not patch a page atomically.
    patches: list[WriteOperation] = []
    for page in pages:
        text = page.get("text") or ""
        fields = {
            "description": redact_description(page.get("description") or "", text),
            "links": [list(link) for link in redact_links(page.get("links") or (), text)],
        }
        patches += build_patch(PAGES, page, {name: fields[name] for name in fields if page.get(name)})
    save_records(store, patches)
    save_records(store, [patch for page in pages for patch in build_patch(PAGES, page, {"text": None})])
