"""Incremental copying of one store into another."""

from hashlib import blake2b

from campuscrawl.errors import CampusError
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import encode_json, iter_batches, save_records
from campuscrawl.store.tables import COPIES, META, PAGES, TABLES, TableDefinition


def migrate_store(source: StoreBackend, destination: StoreBackend) -> list[Record]:
    """Copy the records of `source` that changed since the last run. Return the counts for each table."""
    origin = _compute_checksum(source.get(META, ["identity"]))
    is_same = _compute_checksum(destination.get(META, ["identity"])) == origin
    if (
        not is_same
        and list(destination.scan_records(PAGES, limit=1))
        and not destination.get(COPIES, [origin])
    ):
        raise CampusError(
            "The destination already holds another crawl's pages: choose another CAMPUS_PREFIX."
        )
    save_records(destination, [WriteOperation("create", COPIES, {"id": origin, "origin": origin})])
    # META is copied last: without its identity record, workers reject a partly copied store.
    tables = [*(table for table in TABLES if table not in (META, COPIES)), META]
    return [_TableCopier(source, destination, table, origin).copy_table() for table in tables]


class _TableCopier:
    def __init__(
        self, source: StoreBackend, destination: StoreBackend, table: TableDefinition, origin: str
    ) -> None:
        self._source, self._destination, self._table, self._origin = source, destination, table, origin
        self._counts: Record = {"table": table.name, "copied": 0, "unchanged": 0, "removed": 0}

    def copy_table(self) -> Record:
        for records in iter_batches(self._source.scan_records(self._table)):
            self._copy_records(records)
        copy_records = self._destination.scan_records(
            COPIES, {"origin": self._origin, "table": self._table.name}
        )
        for batch in iter_batches(copy_records):
            self._remove_missing(batch)
        return self._counts

    def _copy_records(self, records: list[Record]) -> None:
        table = self._table
        if table.large_fields:
            large_fields = self._source.get(table, [record["id"] for record in records], table.large_fields)
            records = [record | large_fields.get(record["id"], {}) for record in records]
        copy_records = [self._build_copy_record(record) for record in records]
        stored = self._destination.get(COPIES, [copy_record["id"] for copy_record in copy_records])
        changed = [
            (record, copy_record)
            for record, copy_record in zip(records, copy_records, strict=True)
            if stored.get(copy_record["id"]) != copy_record
        ]
        save_records(self._destination, [WriteOperation("put", table, record) for record, _ in changed])
        save_records(
            self._destination, [WriteOperation("put", COPIES, copy_record) for _, copy_record in changed]
        )
        self._counts["copied"] += len(changed)
        self._counts["unchanged"] += len(records) - len(changed)

    def _remove_missing(self, copy_records: list[Record]) -> None:
        """Delete the records that the source no longer has, unless they changed at the destination."""
        present = self._source.get(self._table, [copy_record["record"] for copy_record in copy_records], [])
        missing = {
            copy_record["record"]: copy_record
            for copy_record in copy_records
            if copy_record["record"] not in present
        }
        copies = self._destination.get(self._table, list(missing))
        stale = [
            record for name, record in copies.items() if _compute_checksum(record) == missing[name]["light"]
        ]
        save_records(self._destination, [WriteOperation("delete", self._table, record) for record in stale])
        save_records(
            self._destination,
            [WriteOperation("delete", COPIES, copy_record) for copy_record in missing.values()],
        )
        self._counts["removed"] += len(stale)

    def _build_copy_record(self, record: Record) -> Record:
        table = self._table
        return {
            "id": _compute_checksum([self._origin, table.name, record["id"]]),
            "origin": self._origin,
            "table": table.name,
            "record": record["id"],
            "light": _compute_checksum(
                {name: value for name, value in record.items() if name not in table.large_fields}
            ),
            "bulky": _compute_checksum([record.get(name) for name in table.large_fields]),
        }


def _compute_checksum(value: object) -> str:
    return blake2b(encode_json(value), digest_size=12).hexdigest()
