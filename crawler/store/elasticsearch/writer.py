"""Bulk writes with optimistic concurrency control: read, merge the batch, write, retry on conflict."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orjson import loads

from campuscrawl.errors import BackendUnavailableError
from campuscrawl.store import records, tokenization
from campuscrawl.store.elasticsearch.client import INDEX_NOT_FOUND, ElasticsearchClient, get_error_type
from campuscrawl.store.elasticsearch.indices import INDEX_SUFFIX, IndexLayout
from campuscrawl.store.protocol import Record, RejectedWrite
from campuscrawl.store.records import PreparedWrite, RecordChange, encode_json
from campuscrawl.store.tables import PAGES, TableDefinition

BULK_BYTES = 4 * 1024 * 1024
_MAX_ATTEMPTS = 20
_CONFLICT_ERRORS = (INDEX_NOT_FOUND, "version_conflict_engine_exception")


class BulkAction(NamedTuple):
    """One action of a bulk request, encoded as NDJSON."""

    change: RecordChange
    alias: str
    lines: bytes


def fetch_documents(
    client: ElasticsearchClient, locations: Sequence[tuple[str, str]], fields: Sequence[str] = ()
) -> dict[str, Record]:
    """Return the document at each alias and id of `locations`, in real time, without a refresh."""
    if not locations:
        return {}
    path = f"/_mget?_source_includes={','.join(fields)}" if fields else "/_mget"
    hits = client.send_request("POST", path, {"docs": [{"_index": a, "_id": name} for a, name in locations]})[
        "docs"
    ]
    for hit in hits:
        if (kind := get_error_type(hit)) not in ("", INDEX_NOT_FOUND):
            raise client.build_error(403 if kind == "security_exception" else 503, hit)
    return {hit["_id"]: hit for hit in hits if hit.get("found")}


def unpack_large_fields(table: TableDefinition, body: Record) -> Record:
    """Decode the large fields of `body`. All but `text` are base64 JSON, which the server does not parse."""
    return {
        name: body[name] if name == "text" else loads(b64decode(body[name] + "=="))
        for name in table.large_fields
        if name in body
    }


class BulkWriter:
    """Writes one batch to one table."""

    def __init__(self, client: ElasticsearchClient, indices: IndexLayout, table: TableDefinition) -> None:
        self._client, self._indices, self._table = client, indices, table
        self._rejections: list[RejectedWrite] = []
        self._retry_entries: list[PreparedWrite] = []

    def write_entries(self, entries: list[PreparedWrite], aliases: dict[str, str]) -> list[RejectedWrite]:
        """Write `entries` and return the rejected writes. `aliases` maps each id to its alias."""
        for _ in range(_MAX_ATTEMPTS):
            hits = fetch_documents(
                self._client, [(aliases[name], name) for name in {e.small_fields["id"] for e in entries}]
            )
            changes = records.merge_writes(
                self._table, entries, {name: h["_source"] for name, h in hits.items()}
            )
            # Write bodies first: a record without its body would count as stored and never be rewritten.
            failed = self._send_actions(
                self._build_body_actions([change for change in changes if change.writes_body])
            )
            self._send_actions(
                _build_action(c, aliases[c.id], hits.get(c.id), c.new) for c in changes if c.id not in failed
            )
            entries, self._retry_entries = self._retry_entries, []
            if not entries:
                return self._rejections
        raise BackendUnavailableError(
            f"{self._client.name} could not be written: version conflicts in {_MAX_ATTEMPTS} attempts."
        )

    def _build_body_actions(self, changes: list[RecordChange]) -> Iterator[BulkAction]:
        table, alias = self._table, self._indices.get_body_alias(self._table)
        timestamp_fields = [table.timestamp_field] if table.timestamp_field else []
        hits = fetch_documents(
            self._client, [(alias, c.id) for c in changes if c.replaces], ["id", *timestamp_fields]
        )
        hits |= fetch_documents(self._client, [(alias, c.id) for c in changes if not c.replaces])
        for change in changes:
            hit = hits.get(change.id)
            stored = hit["_source"] if hit else {}
            if change.new is None:
                yield _build_action(change, alias, hit, None)
            elif not records.is_stale(table, change.new, stored):
                body = {name: stored[name] for name in table.large_fields if name in stored}
                body |= {
                    name: loads(v) if name == "text" else b64encode(v).decode()
                    for name, v in change.large_fields.items()
                }
                body |= records.select_fields(change.new, [*timestamp_fields, *tokenization.FILTERS])
                if table is PAGES and (texts := tokenization.get_searchable_texts(change.new | body)):
                    body["words"] = dict(
                        zip(tokenization.WEIGHTS, map(tokenization.tokenize_text, texts), strict=True)
                    )
                yield _build_action(change, alias, hit, body)

    def _send_actions(self, actions: Iterator[BulkAction]) -> set[str]:
        """Send `actions` in batches of BULK_BYTES. Return the ids that were not written."""
        failed: set[str] = set()
        batch: list[BulkAction] = []
        size = 0
        for action in actions:
            if batch and size + len(action.lines) > BULK_BYTES:
                failed |= self._send_bulk_request(batch)
                batch, size = [], 0
            batch.append(action)
            size += len(action.lines)
        return failed | self._send_bulk_request(batch) if batch else failed

    def _send_bulk_request(self, actions: list[BulkAction]) -> set[str]:
        path = "/_bulk?require_alias=true&filter_path=errors,items.*.status,items.*.error"
        response = self._client.send_request("POST", path, b"".join(a.lines for a in actions), allow=["413"])
        if "items" not in response:
            if len(actions) > 1:
                return self._send_bulk_request(actions[::2]) | self._send_bulk_request(actions[1::2])
            response = {"items": [{"index": {"status": 413, "error": {"type": "request_too_large"}}}]}
        failed, missing = set(), set()
        for action, item in zip(actions, response["items"], strict=True):
            [result] = item.values()
            if not (kind := get_error_type(result)) or (kind == INDEX_NOT_FOUND and "delete" in item):
                continue
            failed.add(action.change.id)
            failure = self._client.build_error(result["status"], result)
            if kind in _CONFLICT_ERRORS:
                self._retry_entries += action.change.entries
                missing |= {action.alias} if kind == INDEX_NOT_FOUND else set()
            elif isinstance(failure, BackendUnavailableError) or result["status"] in (401, 403):
                raise failure
            else:
                self._rejections += [RejectedWrite(entry.write, kind) for entry in action.change.entries]
        for alias in missing:
            self._client.create_index(
                alias + INDEX_SUFFIX,
                self._indices.build_definition(self._table, alias),
                self._indices.build_definition(self._table, alias, serverless=True),
            )
        return failed


def _build_action(change: RecordChange, alias: str, hit: Record | None, source: Record | None) -> BulkAction:
    target = {"_index": alias, "_id": change.id}
    if hit:
        target |= {"if_seq_no": hit["_seq_no"], "if_primary_term": hit["_primary_term"]}
    if source is None:
        return BulkAction(change, alias, b"%b\n" % encode_json({"delete": target}))
    return BulkAction(
        change,
        alias,
        b"%b\n%b\n" % (encode_json({"index" if hit else "create": target}), encode_json(source)),
    )
