"""Table definitions. Times are ISO 8601 in UTC, and all text is masked unless stated otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class TableDefinition:
    """The schema of one table."""

    name: str
    #: The fields to filter, order and count by, with their types.
    indexed_fields: Mapping[str, type]
    #: Large fields, read only when asked for and left alone by a patch of others.
    large_fields: tuple[str, ...] = ()
    #: A write is ignored if the stored record has a later time in this field, as after a slow worker.
    timestamp_field: str | None = None
    #: A date field that never changes for a record. Older Elasticsearch stores have an index per day.
    daily: str | None = None


#: One for each URL with a response; `id` is `NormalizedUrl.id`. docs/records.md describes the fields.
PAGES = TableDefinition(
    "pages",
    {"host": str, "status": int, "format": str, "fetched_at": str, "crawl": int, "change": str,
     "unread": str, "flagged": bool, "changed_at": str},
    large_fields=("text", "links"),
    timestamp_field="fetched_at",
)  # fmt: skip

#: One for each URL that was not fetched; `id` is `NormalizedUrl.id`.
SKIPPED = TableDefinition("skipped", {"host": str, "reason": str, "crawl": int})

#: One for each page and kind of detection. Only crawls write to this table.
FINDINGS = TableDefinition(
    "findings",
    {"page": str, "host": str, "kind": str, "severity": str, "state": str, "last_seen": str},
    timestamp_field="checked_at",
)

#: Operator decisions, by finding id. A separate table, so that no crawl can overwrite them.
DECISIONS = TableDefinition("decisions", {})

#: How often each finding's URL was downloaded, by finding id.
EXPOSURES = TableDefinition("exposures", {})

#: Digests to owners, pending and delivered.
MESSAGES = TableDefinition("messages", {"state": str, "recipient": str})

#: Logged searches.
QUERIES = TableDefinition("queries", {"word": str, "total": int, "category": str, "day": str}, daily="day")

#: Metadata by name, such as the store's identity and each crawl's summary.
META = TableDefinition("meta", {"kind": str})

#: The link ranks that `update_ranks` computes, packed into a few records.
RANKS = TableDefinition("ranks", {})
#: The id of the RANKS record that search reads.
BOOSTS_ID = "boosts"

#: The records that `campus migrate` copied, so that a rerun does not overwrite later changes.
COPIES = TableDefinition("copies", {"origin": str, "table": str})

TABLES = (PAGES, SKIPPED, FINDINGS, DECISIONS, EXPOSURES, MESSAGES, QUERIES, META, RANKS, COPIES)

#: Incremented on any change to the tables, the text indexing or the allowed content of a record.
FORMAT_VERSION = 3
