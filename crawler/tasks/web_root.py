"""Records a web root's findings and unread files under their URLs.

Each recorded file has a *file record* in META, for the pair of directory and URL prefix. Only a scan of that
pair closes its findings, and only while its controls, a sample of the root's other files, are unchanged.
"""

import os
from collections.abc import Container
from heapq import nsmallest
from pathlib import Path
from typing import Literal

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.hash_key import record_hash_key
from campuscrawl.crawl.policy import CrawlPolicy
from campuscrawl.findings import PageObservation, build_finding_writes, list_findings
from campuscrawl.findings.fix_verification import FixVerdict, classify_response
from campuscrawl.findings.lifecycle import needs_verdict
from campuscrawl.findings.record import compute_finding_id, remove_body_text
from campuscrawl.findings.signature import ContentSigner
from campuscrawl.findings.snapshot import ResponseSnapshot, create_snapshot
from campuscrawl.reading import Reader
from campuscrawl.reading.document import Document, UnreadPart
from campuscrawl.sensitive.files import FileResult, describe_unread, is_media, read_file
from campuscrawl.sensitive.results import is_confidential
from campuscrawl.store import Record, WriteOperation
from campuscrawl.store.masking import apply_url_values
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import FINDINGS, META, PAGES
from campuscrawl.tasks.web_root_files import WebRoot, WebRootEntry
from campuscrawl.timestamps import format_timestamp, parse_timestamp

MAX_CONTROLS = 16
#: The crawl number of a page that only a scan has seen. Every crawl revisits it.
SCAN_CRAWL_NUMBER = 0


class WebRootScanner:
    """Scans `root` into the store of `workspace`."""

    def __init__(self, workspace: WorkspaceContext, root: WebRoot) -> None:
        self._root, self._store, self._config = root, workspace.store, workspace.config
        record_hash_key(self._store, workspace.secret.decode())
        policy = CrawlPolicy()
        policy.load_lists(workspace)
        self._scanner, self._host = policy.scanner, policy.mask_host(root.url)
        self._signer = ContentSigner(self._scanner.hash_value, self._scanner.has_words)
        self._record_kind = f"web root {self._scanner.hash_value(ascii((root.path, root.url.key)))}"
        self._records = {r["id"]: r for r in self._store.scan_records(META, {"kind": self._record_kind})}
        self._entries = {self._compute_record_id(each.relative_path): each for each in root.iter_entries()}
        #: By record id: a keyed hash of the file's path and size.
        self._fingerprints = {
            record_id: self._scanner.hash_value(f"{record_id} {entry.size}")[:12]
            for record_id, entry in self._entries.items()
            if entry.kind in ("file", "script")
        }
        self._current_fingerprints = set(self._fingerprints.values())
        self.script_count = sum(entry.kind == "script" for entry in self._entries.values())
        #: The findings whose values this scan did not see, by whether it closed them.
        self.closed_count = self.unconfirmed_count = 0

    def scan_files(self) -> list[FileResult]:
        """Update the pages and findings of every file, and return each file's open findings."""
        results: dict[str, FileResult] = {}
        recorded: dict[str, Record] = {}
        with Reader(self._config) as reader:
            for record_id, entry in self._entries.items():
                if entry.kind in ("file", "error"):
                    results[entry.url.id], record = self._scan_file(reader, record_id, entry)
                    recorded |= {record_id: record} if record else {}
        self._verify_missing_files(results.keys())
        self._save_file_records(recorded)
        if any(
            results[entry.url.id].path != entry.url.href for entry in map(self._entries.__getitem__, recorded)
        ):
            apply_url_values(self._store, self._config, is_final=False)
        for finding in list_findings(self._store, state="open", host=self._host):
            if finding["page"] in results:
                results[finding["page"]].findings.append(finding)
        return list(results.values())

    def _scan_file(
        self, reader: Reader, record_id: str, entry: WebRootEntry
    ) -> tuple[FileResult, Record | None]:
        """Return the result of `entry`, and its new file record if it has a detection or is unread."""
        url, old = entry.url, self._records.get(record_id)
        body, document = self._read_entry(reader, entry)
        scan = self._scanner.scan_document(document, url.href)
        self._scanner.remember_url_values(url.href, scan.url)
        reasons = [self._scanner.mask_text(describe_unread(part)) for part in document.unread]
        result = FileResult(scan.url, [], reasons, is_media(document))
        unread = document.unread[0] if document.unread and document.format != "media" else None
        if not (scan.detections or unread or old):
            return result, None
        previous, findings = self._store.get(PAGES, [url.id]).get(url.id), self._load_unfixed_findings(old)
        if old and previous and _is_withheld_by_server(entry, old, previous, findings):
            return result._replace(unread=[]), None
        snapshot = create_snapshot(
            url,
            200,
            body,
            document,
            title=scan.title,
            text=scan.text,
            detections=scan.detections,
            is_framed=True,
        )
        health = self._check_controls(old) if old else "unknown"
        verdicts = {
            finding["kind"]: self._verify_file(snapshot, finding, health)
            for finding in findings
            if needs_verdict(finding, scan.detections, 200)
        }
        signature = self._signer.sign_snapshot(snapshot).encode()
        page = self._build_page(url.id, 200, previous) | {
            "url": scan.url,
            **({"address": url.href} if scan.url != url.href else {}),
            "format": document.format,
            "title": scan.title,
            "length": len(scan.text),
            "signature": signature,
            "unread": unread and unread.reason,
            "unread_location": unread and self._scanner.mask_text(unread.location),
            "flagged": bool(scan.detections or (previous and previous["flagged"])),
        }
        if scan.detections or unread or health != "failed":
            self._save_page(page, previous, PageObservation(page, scan.detections, verdicts, signature))
        else:
            self._save_observation(PageObservation(page, (), verdicts))
        kinds = {detection.kind for detection in scan.detections}
        unconfirmed_kinds = self._count_verdicts({k: v for k, v in verdicts.items() if k not in kinds})
        record = {"page": url.id, "kinds": sorted(kinds | unconfirmed_kinds)}
        if old and (unconfirmed_kinds or (health == "failed" and not kinds)):
            # Its controls are kept, or a second scan of the wrong content would match the first.
            return result, old | record
        if kinds or unread:
            return result, record
        save_records(self._store, [WriteOperation("delete", META, {"id": record_id})])
        return result, None

    def _read_entry(self, reader: Reader, entry: WebRootEntry) -> tuple[bytes, Document]:
        detail, path = entry.detail, self._root.path / entry.relative_path
        if entry.kind == "file":
            try:
                return read_file(reader, path, entry.url, self._config["DOWNLOAD_MAXSIZE"])
            except OSError as error:
                detail = str(error.strerror or error)
        return b"", Document("", unread=[UnreadPart("unsupported", detail)])

    def _verify_file(self, snapshot: ResponseSnapshot, finding: Record, health: str) -> FixVerdict:
        if health == "failed":
            return "outage"
        evidence = classify_response(snapshot, self._signer.get_finding_signature(finding), self._signer)
        # Unlike a response, an unrecognised file cannot be the error page of a server or a firewall.
        return "fixed" if evidence.verdict == "replaced" and health == "healthy" else evidence.verdict

    def _verify_missing_files(self, scanned_page_ids: Container[str]) -> None:
        populated_ids = {
            self._compute_record_id(each.relative_path.parent) for each in self._entries.values()
        }
        for record_id in self._records.keys() - self._entries.keys():
            record = self._records[record_id]
            verdict = self._verify_removal(record, populated_ids)
            writes = [WriteOperation("delete", META, {"id": record_id})] if verdict == "fixed" else []
            previous = self._store.get(PAGES, [record["page"]]).get(record["page"])
            # Another index file may now have the same URL.
            if previous and record["page"] not in scanned_page_ids:
                verdicts = {finding["kind"]: verdict for finding in self._load_unfixed_findings(record)}
                page = previous | self._build_page(record["page"], 404, previous)
                if verdict == "fixed":
                    self._save_page(page, previous, PageObservation(page, (), verdicts))
                else:
                    self._save_observation(PageObservation(page, (), verdicts))
                self._count_verdicts(verdicts)
            save_records(self._store, writes)

    def _verify_removal(self, record: Record, populated_ids: set[str]) -> FixVerdict:
        """Return `fixed` unless the root, or the file's nearest remaining directory, may be unmounted."""
        directory_id = next((each for each in record["directories"] if each in self._entries), None)
        directory = self._entries[directory_id] if directory_id else None
        if directory and directory.kind == "error":
            return "unread"
        is_emptied = directory_id in record["shared_directories"] and directory_id not in populated_ids
        is_other_device = (directory is None or directory.is_on_root_device) != record["is_on_root_device"]
        is_mounted = self._check_controls(record) == "healthy" and not is_emptied and not is_other_device
        return "fixed" if is_mounted else "outage"

    def _check_controls(self, record: Record) -> Literal["healthy", "failed", "unknown"]:
        if not (controls := record["controls"]):
            return "unknown"
        match_count = len(self._current_fingerprints.intersection(controls))
        return "healthy" if 2 * match_count >= len(controls) else "failed"

    def _save_file_records(self, recorded: dict[str, Record]) -> None:
        clean_ids = self._fingerprints.keys() - recorded.keys()
        controls = nsmallest(
            MAX_CONTROLS, map(self._fingerprints.__getitem__, clean_ids or self._fingerprints)
        )
        shared_paths = {parent for each in clean_ids for parent in self._entries[each].relative_path.parents}
        writes = []
        for record_id, record in recorded.items():
            entry = self._entries[record_id]
            parents = entry.relative_path.parents[:-1]
            current = {
                "id": record_id,
                "kind": self._record_kind,
                "controls": [each for each in controls if each != self._fingerprints.get(record_id)],
                "directories": [self._compute_record_id(parent) for parent in parents],
                # Those that also hold a file without a record.
                "shared_directories": [
                    self._compute_record_id(each) for each in parents if each in shared_paths
                ],
                "is_on_root_device": entry.is_on_root_device,
            }
            writes.append(WriteOperation("put", META, current | record))
        save_records(self._store, writes)

    def _build_page(self, page_id: str, status: int, previous: Record | None) -> Record:
        """Return a page record without content: a file that no link leads to must not become searchable."""
        now = format_timestamp()
        first = {"first_seen": now, "first_crawl": SCAN_CRAWL_NUMBER, "changed_at": now, "referrer": None}
        change = "new" if previous is None else "gone" if status == 404 else "changed"
        page = {name: (previous or first).get(name) for name in first}
        history = previous["history"] if previous else []
        if previous is None or previous["status"] != status:
            page["changed_at"], history = now, [*history, (now, status, change)]
        else:
            change = "same"
        return {
            **dict.fromkeys(("text", "redirect", "canonical", "duplicate_of", "duplicate", "fingerprint")),
            **dict.fromkeys(("unread", "unread_location")),
            **dict.fromkeys(("content_type", "description"), ""),
            **dict.fromkeys(("crawl", "read_crawl"), SCAN_CRAWL_NUMBER),
            **page,
            "id": page_id,
            "host": self._host,
            "status": status,
            "fetched_at": now,
            "change": change,
            "history": history,
            "links": [],
            "noindex": True,
            "depth": 1,
            "source": "scan",
        }

    def _save_page(self, page: Record, previous: Record | None, observation: PageObservation) -> None:
        """Store `page` with its findings. A page that a crawl has read keeps that crawl's record."""
        if previous and previous["crawl"] != SCAN_CRAWL_NUMBER and previous["status"] == 200:
            patch = {name: page[name] for name in ("id", "flagged", "unread", "unread_location")}
            if any(is_confidential(each.kind, each.severity) for each in observation.detections):
                patch["links"] = (
                    self._store.get(PAGES, [page["id"]], ["links"])[page["id"]].get("links") or []
                )
                remove_body_text(patch)
                patch["signature"] = page["signature"]
            write = WriteOperation("patch", PAGES, patch)
        else:
            write = WriteOperation("put" if page["flagged"] or page["unread"] else "delete", PAGES, page)
        save_records(self._store, [write, *build_finding_writes(self._store, [observation])])

    def _save_observation(self, observation: PageObservation) -> None:
        save_records(self._store, build_finding_writes(self._store, [observation]))

    def _count_verdicts(self, verdicts: dict[str, FixVerdict]) -> set[str]:
        """Add `verdicts` to the counts, and return the kinds that stay unconfirmed."""
        kinds = {kind for kind, verdict in verdicts.items() if verdict not in ("fixed", "restricted")}
        self.closed_count += len(verdicts) - len(kinds)
        self.unconfirmed_count += len(kinds)
        return kinds

    def _load_unfixed_findings(self, record: Record | None) -> list[Record]:
        ids = [compute_finding_id(record["page"], kind) for kind in record["kinds"]] if record else []
        findings = self._store.get(FINDINGS, ids).values() if ids else ()
        return [finding for finding in findings if finding["state"] != "fixed"]

    def _compute_record_id(self, relative_path: Path) -> str:
        return self._scanner.hash_value(f"{self._record_kind} {os.fsencode(relative_path)!r}")


def _is_withheld_by_server(entry: WebRootEntry, record: Record, page: Record, findings: list[Record]) -> bool:
    """Return whether a crawl has shown, since the file last changed, that its URL does not serve it."""
    if page["crawl"] == SCAN_CRAWL_NUMBER or parse_timestamp(page["fetched_at"]) < entry.changed_at:
        return False
    if record["kinds"]:
        return not any(finding["state"] == "open" for finding in findings)
    return bool(300 <= page["status"] < 500)
