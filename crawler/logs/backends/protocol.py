"""The interface of DuckDB and Spark, and the settings that their tasks receive."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.settings import SETTINGS

if TYPE_CHECKING:
    import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")
Rows = Iterator[tuple[Any, ...]]


class LogBackend(Protocol):
    """An engine with its own namespace of views. Every `sql` is one SELECT in DuckDB's dialect.

    A `function` may run on another machine, and more than once, so it must be picklable and safe to repeat.
    """

    def load_parts(self, name: str, paths: Sequence[str], condition: str) -> None:
        """Define `name` as the rows that satisfy `condition` in the log directory's Parquet files `paths`."""

    def load_rows(self, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Define `name` as `rows`, which must not be empty."""

    def create_view(self, name: str, sql: str, *, materialize: bool = False) -> None:
        """Define `name` as `sql`. With `materialize`, the engine computes it once."""

    def run_query(self, sql: str) -> "pa.Table":
        """Return the whole result of `sql`."""

    def iter_rows(self, sql: str) -> Rows:
        """Stream the result of `sql`. Run no other query until it is consumed."""

    def reduce_rows(self, sql: str, function: Callable[[Rows], Result]) -> list[Result]:
        """Return the result of `function` for each partition of `sql`. No row reaches the driver."""

    def map_tasks(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return the result of `function` for each of `items`, in order."""


def build_task_config(config: Config) -> Config:
    """Return `config` without its secrets and Scrapy's settings, to be sent to executors."""
    values = {name: config[name] for name, setting in SETTINGS.items() if not setting.private}
    return Config(
        config.root.resolve(), {name: values[name] for name in values.keys() & config.explicit_values}
    )


def run_task(function: Callable[[Item], Result], item: Item) -> Result | CampusError:
    """Call `function` on an executor. A `CampusError` is returned, so that the task is not retried."""
    try:
        return function(item)
    except CampusError as error:
        return error
