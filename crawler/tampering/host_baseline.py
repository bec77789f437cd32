"""Each host's baseline of external resources, and its one `injected_resource` finding.

A page lists its resources in `baseline.resources`. Three kinds of META record index them: one for the host,
with the crawl that began its baseline; one for each of its resources, which says whether that was new; and
one for each page with a new resource. All are created if absent, so that workers agree without a lock.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from campuscrawl.findings import PageObservation
from campuscrawl.sensitive.results import Detection, Severity
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import META, PAGES
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url

KIND = "injected_resource"
_DESCRIPTIONS = {"form": "A form posts to", "script": "A script is loaded from", "frame": "A frame shows"}


@dataclass(slots=True)
class _HostBaseline:
    host: str
    #: The id of the host's root page, under which its finding is stored.
    page_id: str
    #: Whether no crawl has yet finished with a baseline for the host, so that nothing is new.
    is_learning: bool
    #: Whether each resource was new, by its hash.
    resources: dict[str, bool]

    def get_record_id(self, resource_hash: str) -> str:
        return f"resource {self.host} {resource_hash}"


class ResourceTracker:
    """Updates the baselines from stored pages during one crawl. Its methods block on the store."""

    def __init__(self, store: StoreBackend, last_finished_crawl: int | None) -> None:
        self._store, self._last_finished_crawl = store, last_finished_crawl or 0
        self._baselines: dict[str, _HostBaseline] = {}

    def observe_pages(self, pages: Iterable[Record]) -> list[PageObservation]:
        """Index the committed `pages`, and return an observation of each host that has had a new resource."""
        pages_by_host = defaultdict(list)
        for page in pages:
            pages_by_host[page["host"]].append(page)
        observations = []
        for host, host_pages in pages_by_host.items():
            if baseline := self._baselines.get(host) or self._load_baseline(host, host_pages):
                self._index_resources(baseline, host_pages)
                if any(baseline.resources.values()):
                    observations.append(self._observe_host(baseline, host_pages[-1]))
        return observations

    def _load_baseline(self, host: str, pages: Sequence[Record]) -> _HostBaseline | None:
        """Return the baseline of `host`. Only a real page begins one, since an outage shows no resources."""
        record_id = f"resource_host {host}"
        page = next(filter(_is_real_page, pages), None)
        if page and (url := parse_url(page["url"])) and (root := parse_url(f"{url.origin}/")):
            record = {"id": record_id, "kind": "resource_host", "crawl": page["crawl"], "page": root.id}
            save_records(self._store, [WriteOperation("create", META, record)])
        if not (stored := self._store.get(META, [record_id]).get(record_id)):
            return None
        is_learning = stored["crawl"] > self._last_finished_crawl
        resources = {} if is_learning else self._load_resources(host)
        return self._baselines.setdefault(host, _HostBaseline(host, stored["page"], is_learning, resources))

    def _load_resources(self, host: str) -> dict[str, bool]:
        records = self._store.scan_records(META, {"kind": f"resources {host}"})
        return {record["hash"]: record["is_new"] for record in records}

    def _index_resources(self, baseline: _HostBaseline, pages: Sequence[Record]) -> None:
        writes = []
        for page in pages:
            for resource_hash in _get_resources(page):
                record_id = baseline.get_record_id(resource_hash)
                if resource_hash not in baseline.resources:
                    is_new = baseline.resources[resource_hash] = not baseline.is_learning
                    fields = {"kind": f"resources {baseline.host}", "hash": resource_hash, "is_new": is_new}
                    writes.append(WriteOperation("create", META, {"id": record_id, **fields}))
                if baseline.resources[resource_hash]:
                    occurrence = {"id": f"{record_id} {page['id']}", "kind": record_id, "page": page["id"]}
                    writes.append(WriteOperation("create", META, occurrence))
        if writes:
            save_records(self._store, writes)

    def _observe_host(self, baseline: _HostBaseline, last_page: Record) -> PageObservation:
        now = max(format_timestamp(), last_page["fetched_at"])
        # Another worker may have found other resources.
        baseline.resources = self._load_resources(baseline.host)
        examples = {
            resource_hash: page
            for resource_hash, is_new in baseline.resources.items()
            if is_new and (page := next(self._iter_pages(baseline, resource_hash), None))
        }
        fields = {"id": baseline.page_id, "status": 200, "fetched_at": now}
        if not examples:
            return PageObservation(last_page | fields, (), {KIND: "fixed"})
        pages_by_resource = {tuple(_get_resources(page)[key]): page for key, page in examples.items()}
        kind, target = min(pages_by_resource, key=lambda resource: list(_DESCRIPTIONS).index(resource[0]))
        severity: Severity = "medium" if kind == "frame" else "high"
        detection = Detection(KIND, severity, tuple(examples), f"{_DESCRIPTIONS[kind]} {target}", kind)
        return PageObservation(pages_by_resource[kind, target] | fields, [detection])

    def _iter_pages(self, baseline: _HostBaseline, resource_hash: str) -> Iterator[Record]:
        """Yield the stored pages that have the resource, and delete the index records of the others."""
        occurrences = self._store.scan_records(META, {"kind": baseline.get_record_id(resource_hash)})
        for batch in iter_batches(occurrences, 20):
            pages = self._store.get(PAGES, [occurrence["page"] for occurrence in batch])
            pages = {
                page_id: page for page_id, page in pages.items() if resource_hash in _get_resources(page)
            }
            if stale := [occurrence for occurrence in batch if occurrence["page"] not in pages]:
                save_records(self._store, [WriteOperation("delete", META, record) for record in stale])
            yield from (pages[occurrence["page"]] for occurrence in batch if occurrence["page"] in pages)


def _get_resources(page: Record) -> dict[str, list[str]]:
    """Return the kind and masked URL of each external resource of `page`, by its hash."""
    return (page.get("baseline") or {}).get("resources") or {}


def _is_real_page(page: Record) -> bool:
    is_placeholder = (page.get("baseline") or {}).get("unseen")
    is_html_page = page["status"] == 200 and page["format"] == "html"
    return is_html_page and not is_placeholder and not page.get("redirect")
