"""Masking of records that were stored before a value in them was known."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from campuscrawl.config import Config
from campuscrawl.reading.document import Document, Part
from campuscrawl.sensitive.results import is_confidential
from campuscrawl.sensitive.scanner import SensitiveDataScanner
from campuscrawl.sensitive.text import Text
from campuscrawl.sensitive.url_values import RECORD_KIND, UrlValues, build_url_value_records
from campuscrawl.store.link_snapshots import delete_link_snapshot
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import encode_json, iter_batches, save_records
from campuscrawl.store.tables import DECISIONS, FINDINGS, META, PAGES, QUERIES, SKIPPED, TableDefinition
from campuscrawl.store.url_values import load_url_values

_URL_FIELDS = ("url", "referrer", "redirect", "canonical", "duplicate_of", "pattern")
_TEXT_FIELDS = {
    PAGES: ("unread_location",),
    SKIPPED: ("detail",),
    FINDINGS: ("sample", "location"),
    DECISIONS: ("reason",),
    QUERIES: ("word",),
    # The events in the history of a finding.
    META: ("reason",),
}
_PAGE_FIELDS = (
    *_URL_FIELDS,
    *_TEXT_FIELDS[PAGES],
    "address",
    "fetched_at",
    "title",
    "description",
    *PAGES.large_fields,
)


def register_url_values(store: StoreBackend, config: Config) -> None:
    """Store a record for each value that is masked in a stored URL only because a page labels it."""
    scanner = SensitiveDataScanner(config)
    writes = [
        WriteOperation("create", META, record)
        for table in (PAGES, SKIPPED)
        for row in store.scan_records(table, fields=["url", "address"])
        if (address := row.get("address"))
        for record in build_url_value_records(address, row["url"], scanner.mask_url(address))
    ]
    for batch in iter_batches(writes):
        save_records(store, batch)


def apply_url_values(store: StoreBackend, config: Config, *, is_final: bool) -> None:
    """Mask new URL values in every record. They stay pending until `is_final`, when no worker is writing."""
    register_url_values(store, config)
    if not (
        pending := [row for row in store.scan_records(META, {"kind": RECORD_KIND}) if not row["is_applied"]]
    ):
        return
    pending_values = UrlValues(pending)
    mask_stored_records(
        store,
        SensitiveDataScanner(config, url_values=load_url_values(store)),
        lambda record: any(pending_values.find(Text(encode_json({**record, "address": None}).decode()))),
    )
    if is_final:
        save_records(
            store, [WriteOperation("patch", META, {"id": row["id"], "is_applied": True}) for row in pending]
        )


def mask_stored_records(
    store: StoreBackend,
    scanner: SensitiveDataScanner,
    is_candidate: Callable[[Record], bool] = lambda record: True,
) -> None:
    """Apply `scanner` to each stored record for which `is_candidate` is true. Idempotent."""
    # It holds a copy of every URL.
    delete_link_snapshot(store)
    masker = _RecordMasker(scanner)
    for table in _TEXT_FIELDS:
        records = filter(
            is_candidate, store.scan_records(table, fields=_PAGE_FIELDS if table is PAGES else None)
        )
        for batch in iter_batches(
            patch for record in records for patch in masker.build_patches(table, record)
        ):
            save_records(store, batch)


def build_patch(table: TableDefinition, record: Record, fields: Record) -> Iterator[WriteOperation]:
    """Yield a patch of the `fields` that differ, timestamped so that a newer write wins."""
    if changed := {name: value for name, value in fields.items() if value != record.get(name)}:
        keys = {
            name: record[name]
            for name in ("id", table.timestamp_field, table.daily)
            if name and name in record
        }
        yield WriteOperation("patch", table, keys | changed)


class _RecordMasker:
    def __init__(self, scanner: SensitiveDataScanner) -> None:
        self._scanner = scanner
        self._mask_url = lru_cache(maxsize=100_000)(scanner.mask_url)

    def build_patches(self, table: TableDefinition, record: Record) -> Iterator[WriteOperation]:
        fields: Record = {name: self._mask_url(record[name]) for name in _URL_FIELDS if record.get(name)}
        fields |= {name: self._mask_name(record[name]) for name in _TEXT_FIELDS[table] if record.get(name)}
        if table in (PAGES, SKIPPED) and fields.get("url") != record.get("url"):
            fields["address"] = record.get("address") or record["url"]
        if table is PAGES:
            fields |= self._mask_content(record)
        if title := (record.get("look") or {}).get("title"):
            fields["look"] = {**record["look"], "title": self._mask_name(title)}
        return build_patch(table, record, fields)

    def _mask_content(self, page: Record) -> Record:
        title, description, text = (page.get(name) or "" for name in ("title", "description", "text"))
        document = Document("text", title=title, description=description, parts=[Part(text)])
        scan = self._scanner.scan_document(document, page.get("url") or "")
        is_private = any(is_confidential(each.kind, each.severity) for each in scan.detections)
        fields = {
            "title": scan.title,
            "description": scan.description,
            "text": None if is_private else scan.text,
            "links": [
                [self._mask_url(target), self._mask_name(anchor), nofollow]
                for target, anchor, nofollow in page.get("links") or ()
            ],
        }
        return {name: value for name, value in fields.items() if page.get(name)}

    def _mask_name(self, text: str) -> str:
        """Mask a string without context only if it holds a path or a known value: a serial number stays."""
        if "/" in text or any(self._scanner.url_values.find(Text(text))):
            return self._mask_url(text)
        return text
