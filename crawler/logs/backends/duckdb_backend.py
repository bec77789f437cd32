"""The default `LogBackend`: DuckDB in this process, with a memory limit."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.logs.backends.directory import LogDirectory, RemoteDirectory, get_log_directory
from campuscrawl.logs.backends.protocol import Item, Result, Rows

if TYPE_CHECKING:
    import pyarrow as pa

_SETTINGS: dict[str, Any] = {
    "memory_limit": "500MB",
    # Memory use grows with the thread count.
    "threads": 2,
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
}
_SMALL_FILE_BYTES = 100_000


class DuckDbBackend:
    """A `LogBackend` on `database`. Callers must load only masked text, because it may spill to disk."""

    def __init__(self, database: duckdb.DuckDBPyConnection, directory: LogDirectory) -> None:
        self._database, self._directory = database, directory

    def load_parts(self, name: str, paths: Sequence[str], condition: str) -> None:
        files = [f"{self._directory.root}/{path}" for path in paths]
        if isinstance(self._directory, RemoteDirectory):
            from pyarrow.dataset import dataset

            parts = dataset(files, filesystem=self._directory.filesystem)
            self._database.from_arrow(parts).filter(condition).create_view(name)
            return
        # DuckDB interprets file names as globs.
        globs = ["".join(f"[{char}]" if char in "[*?" else char for char in file) for file in files]
        relation = self._database.read_parquet(globs, hive_partitioning=False).filter(condition)
        # Opening a small file costs more than reading it, so small files are loaded once into a table.
        has_small_files = sum(Path(file).stat().st_size for file in files) < len(files) * _SMALL_FILE_BYTES
        (relation.create if has_small_files else relation.create_view)(name)

    def load_rows(self, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        import numpy as np  # Imported lazily: the traffic report does not need NumPy.

        # DuckDB loads NumPy arrays much faster than query parameters.
        arrays = {
            column: np.fromiter(
                map(itemgetter(index), rows), object if isinstance(first, str) else type(first)
            )
            for index, (column, first) in enumerate(zip(columns, rows[0], strict=True))
        }
        self._database.register(name, arrays)

    def create_view(self, name: str, sql: str, *, materialize: bool = False) -> None:
        self._database.execute(f"CREATE {'TABLE' if materialize else 'VIEW'} {name} AS {sql}")

    def run_query(self, sql: str) -> "pa.Table":
        return self._database.sql(sql).to_arrow_table()

    def iter_rows(self, sql: str) -> Rows:
        result = self._database.execute(sql)
        while rows := result.fetchmany(10_000):
            yield from rows

    def reduce_rows(self, sql: str, function: Callable[[Rows], Result]) -> list[Result]:
        return [function(self.iter_rows(sql))]

    def map_tasks(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return list(map(function, items))


@contextmanager
def open_duckdb_backend(config: Config) -> Iterator[DuckDbBackend]:
    """Yield a backend with an in-memory database that spills to the workspace's data/."""
    try:
        spill_directory = config.get_data_path(f"spill-{uuid.uuid4().hex}")
        with duckdb.connect(config={**_SETTINGS, "temp_directory": str(spill_directory)}) as database:
            database.execute("SET enable_progress_bar = false")
            yield DuckDbBackend(database, get_log_directory(config))
    except duckdb.Error as error:
        raise CampusError(f"Cannot query the log data: {str(error).splitlines()[0]}") from error
