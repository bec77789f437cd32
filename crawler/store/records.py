"""Validation and merging of write batches, shared by both backends."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import orjson

from campuscrawl.errors import CampusError
from campuscrawl.store.protocol import Record, RejectedWrite, StoreBackend, WriteOperation
from campuscrawl.store.tables import FORMAT_VERSION, PAGES, TableDefinition
from campuscrawl.store.tokenization import FILTERS, WEIGHTS

T = TypeVar("T")

# Elasticsearch's limits, which hold on SQLite too so that any store can be moved there.
MAX_ID_BYTES = 512
MAX_INDEXED_LENGTH = 8000
MAX_RECORD_BYTES = 64 * 1024 * 1024

_SEARCHED_FIELDS = frozenset({"status", "noindex", "url", *WEIGHTS, *FILTERS})


class PreparedWrite(NamedTuple):
    """A validated write, with its large fields separated and encoded as JSON."""

    write: WriteOperation
    small_fields: Record
    large_fields: dict[str, bytes]


@dataclass(slots=True)
class RecordChange:
    """The net effect of a batch on one record. `old` and `new` lack the large fields."""

    id: str
    old: Record | None
    new: Record | None
    entries: list[PreparedWrite] = field(default_factory=list)
    large_fields: dict[str, bytes] = field(default_factory=dict)
    #: Whether the stored large fields are dropped, as by a put.
    replaces: bool = False
    #: Whether the large fields or the full-text index need writing.
    writes_body: bool = False


def encode_json(value: Any) -> bytes:
    return orjson.dumps(value, default=_serialize_named_tuple)


def replace_surrogates(value: Any) -> Any:
    """Return a copy of `value` with "?" for each lone surrogate, which UTF-8 cannot encode."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def save_records(store: StoreBackend, writes: Sequence[WriteOperation]) -> None:
    """Apply `writes` to `store`, and raise CampusError if any is rejected."""
    if rejections := store.write(writes):
        raise CampusError(f"The store rejected a record: {rejections[0].reason}.")


def iter_batches(items: Iterable[T], size: int = 200) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def group_writes(
    writes: Iterable[WriteOperation],
) -> tuple[dict[TableDefinition, list[PreparedWrite]], list[RejectedWrite]]:
    entries, rejections = defaultdict(list), []
    for write in writes:
        try:
            try:
                entry = _prepare_write(write, write.record)
            except (TypeError, UnicodeError):
                entry = _prepare_write(write, replace_surrogates(write.record))
        except TypeError:
            rejections.append(RejectedWrite(write, "it contains a value that is not JSON-serializable"))
        except ValueError as error:
            rejections.append(RejectedWrite(write, str(error)))
        else:
            entries[write.table].append(entry)
    return entries, rejections


def merge_writes(
    table: TableDefinition, entries: Iterable[PreparedWrite], stored: Mapping[str, Record]
) -> list[RecordChange]:
    changes: dict[str, RecordChange] = {}
    for entry in entries:
        action, name = entry.write.action, entry.small_fields["id"]
        change = changes.get(name) or RecordChange(name, stored.get(name), stored.get(name))
        current = change.new
        if current is None and action in ("patch", "delete"):
            continue
        if current is not None and (action == "create" or is_stale(table, entry.small_fields, current)):
            continue
        if action == "patch" and current is not None:
            change.new = current | entry.small_fields
            change.large_fields.update(entry.large_fields)
            searched = _SEARCHED_FIELDS.intersection(entry.small_fields) if table is PAGES else ()
            change.writes_body |= bool(entry.large_fields) or any(
                current.get(f) != entry.small_fields[f] for f in searched
            )
        else:
            change.new, change.large_fields = (
                (None, {}) if action == "delete" else (entry.small_fields, dict(entry.large_fields))
            )
            change.replaces, change.writes_body = True, bool(table.large_fields)
        change.entries.append(entry)
        changes[name] = change
    return [change for change in changes.values() if change.old or change.new]


def is_stale(table: TableDefinition, record: Record, stored: Record) -> bool:
    time = record.get(table.timestamp_field) if table.timestamp_field else None
    return bool(time and table.timestamp_field and time < (stored.get(table.timestamp_field) or ""))


def select_large_fields(table: TableDefinition, fields: Sequence[str] | None) -> list[str]:
    return [name for name in table.large_fields if name in (fields or ())]


def select_fields(record: Record, fields: Sequence[str] | None) -> Record:
    return record if fields is None else {name: record[name] for name in ("id", *fields) if name in record}


def require_indexed_field(table: TableDefinition, name: str) -> str:
    if name != "id" and name not in table.indexed_fields:
        raise ValueError(f"{table.name} has no indexed field {name!r}")
    return name


def parse_allowed_values(condition: Any) -> tuple[list[Any], bool]:
    """Return the non-null values that `condition` allows, and whether it allows None."""
    values = list(condition) if isinstance(condition, list | tuple | set | frozenset) else [condition]
    return replace_surrogates([value for value in values if value is not None]), None in values


def check_format_version(version: int, store: str) -> None:
    if version > FORMAT_VERSION:
        raise CampusError(
            f"{store} was written by a newer campuscrawl (format {version}; this one reads up to "
            f"{FORMAT_VERSION}) and is left untouched: upgrade campuscrawl."
        )


def _prepare_write(write: WriteOperation, record: Record) -> PreparedWrite:
    table, name = write.table, record.get("id")
    if not isinstance(name, str) or not 0 < len(name.encode()) <= MAX_ID_BYTES:
        raise ValueError(f"its id is not a string of 1 to {MAX_ID_BYTES} bytes")
    for key, kind in table.indexed_fields.items():
        if (value := record.get(key)) is None:
            continue
        if not isinstance(value, kind) or (kind is int and not _is_int64(value)):
            raise ValueError(f"its {key} is not of type {kind.__name__}")
        if isinstance(value, str) and len(value) > MAX_INDEXED_LENGTH:
            raise ValueError(f"its {key} is longer than {MAX_INDEXED_LENGTH} characters")
    if table.daily and write.action in ("put", "create") and not record.get(table.daily):
        raise ValueError(f"it has no {table.daily}")
    small_fields = dict(record)
    large_fields = {
        key: encode_json(small_fields.pop(key)) for key in table.large_fields if key in small_fields
    }
    if len(encode_json(small_fields)) + sum(map(len, large_fields.values())) > MAX_RECORD_BYTES:
        raise ValueError(f"it is larger than {MAX_RECORD_BYTES >> 20} MiB")
    return PreparedWrite(write, small_fields, large_fields)


def _is_int64(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and abs(value) < 2**63


def _serialize_named_tuple(value: object) -> list[Any]:
    if isinstance(value, tuple):
        return list(value)
    raise TypeError
