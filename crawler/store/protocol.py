"""The store interface. Calls block, are thread-safe, and raise BackendUnavailableError if retryable."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from campuscrawl.store.tables import TableDefinition

#: A record: JSON values, with its key in "id".
Record: TypeAlias = dict[str, Any]


class ValueRange(NamedTuple):
    """The half-open range from `start` to `stop`. None leaves that end unbounded."""

    start: Any = None
    stop: Any = None


#: A condition for each indexed field: a value, a list of values, or a ValueRange.
Where: TypeAlias = Mapping[str, Any]


class WriteOperation(NamedTuple):
    """One write. `put` replaces a record, `create` inserts it if absent, `patch` updates it if present."""

    action: Literal["put", "create", "patch", "delete"]
    table: TableDefinition
    record: Record


class RejectedWrite(NamedTuple):
    """A write that the store rejected, with the reason."""

    write: WriteOperation
    reason: str


class TextQuery(NamedTuple):
    """A full-text query."""

    #: Each must occur in the title, description or text. No phrase is parsed as query syntax.
    phrases: Sequence[str]
    #: Conditions on `host`, `format` and `changed_at`.
    where: Where
    #: The page ids to include, or None for all; and the page ids to exclude.
    only: Collection[str] | None
    without: Collection[str]
    #: Factors for the score, each with the ids of the pages that get it.
    boosts: Sequence[tuple[float, Sequence[str]]]


class SearchMatches(NamedTuple):
    """The result of a full-text query."""

    #: Pages with the same `fingerprint` count once.
    total: int
    #: Page ids and their scores, best first.
    best: list[tuple[str, float]]


class StoreBackend(Protocol):
    """The interface of the SQLite and Elasticsearch stores."""

    def write(self, writes: Sequence[WriteOperation]) -> list[RejectedWrite]:
        """Apply `writes` durably and in order. A rejected write does not affect the others."""

    def get(
        self, table: TableDefinition, ids: Sequence[str], fields: Sequence[str] | None = None
    ) -> dict[str, Record]:
        """Return the existing records of `ids`. If `fields` is None, omit only the large fields."""

    def scan_records(
        self,
        table: TableDefinition,
        where: Where | None = None,
        fields: Sequence[str] | None = None,
        order: str = "id",
        limit: int | None = None,
    ) -> Iterator[Record]:
        """Stream records in constant memory, including all earlier writes. `order="-name"` descends."""

    def count_records(self, table: TableDefinition, by: str, where: Where | None = None) -> dict[Any, int]:
        """Count the records for each value of the indexed field `by`, including all earlier writes."""

    def search(self, query: TextQuery, limit: int) -> SearchMatches:
        """Search the indexable pages with a 2xx status, including all earlier writes."""

    def reclaim_space(self) -> None:
        """Free the disk space of deleted records."""

    def upgrade_format(self, upgrade_records: Callable[[], None]) -> None:
        """Rebuild an old format's text index. For format 1, call `upgrade_records` and erase old text."""

    def close(self) -> None: ...
