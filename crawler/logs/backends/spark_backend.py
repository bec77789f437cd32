"""The `LogBackend` for a Spark cluster. sqlglot transpiles each query from DuckDB's dialect."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pyarrow as pa
import sqlglot
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.logs.backends.directory import LogDirectory, MountedDirectory, get_log_directory
from campuscrawl.logs.backends.protocol import Item, Result, Rows, run_task
from campuscrawl.logs.backends.spark_session import APPLICATION, LOG_NAME, SPARK_ERRORS

#: More items than this share tasks, which bounds the scheduler's state on the driver.
_MAX_TASKS = 5000
_PARTS_PER_SHUFFLE_PARTITION, _MAX_SHUFFLE_PARTITIONS = 10, 2000


class SparkBackend:
    """A `LogBackend` on `session`."""

    def __init__(self, session: SparkSession, directory: LogDirectory) -> None:
        self._session, self._directory = session, directory
        self._cached_frames: list[DataFrame] = []

    def load_parts(self, name: str, paths: Sequence[str], condition: str) -> None:
        context, property_name = self._session.sparkContext, "spark.sql.shuffle.partitions"
        if not context.getConf().contains(property_name):
            partition_count = min(len(paths) // _PARTS_PER_SHUFFLE_PARTITION, _MAX_SHUFFLE_PARTITIONS)
            self._session.conf.set(property_name, max(partition_count, 2 * context.defaultParallelism))
        prefix = "file://" if isinstance(self._directory, MountedDirectory) else ""
        root = prefix + re.sub("^s3:", "s3a:", self._directory.location)
        # Hadoop interprets file names as globs.
        globs = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", f"{root}/{path}") for path in paths]
        self._session.read.parquet(*globs).where(_transpile_sql(condition)).createTempView(name)

    def load_rows(self, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        table = pa.table(list(zip(*rows, strict=True)), list(columns))
        self._session.createDataFrame(table).createTempView(name)

    def create_view(self, name: str, sql: str, *, materialize: bool = False) -> None:
        frame = self._build_frame(sql)
        if materialize:
            self._cached_frames.append(frame.cache())
            # Later joins are planned with its actual size, so a large one is never broadcast by the driver.
            frame.count()
        frame.createTempView(name)

    def run_query(self, sql: str) -> pa.Table:
        return self._build_frame(sql).toArrow()

    def iter_rows(self, sql: str) -> Rows:
        return map(tuple, self._build_frame(sql).toLocalIterator(prefetchPartitions=True))

    def reduce_rows(self, sql: str, function: Callable[[Rows], Result]) -> list[Result]:
        rows: RDD[Any] = self._build_frame(sql).rdd
        return _raise_task_error(
            rows.mapPartitions(lambda partition: [run_task(function, iter(partition))]).collect()
        )

    def map_tasks(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if not items:
            return []
        tasks = self._session.sparkContext.parallelize(items, min(len(items), _MAX_TASKS))
        return _raise_task_error(tasks.map(partial(run_task, function)).collect())

    def release_cache(self) -> None:
        for frame in self._cached_frames:
            frame.unpersist()

    def _build_frame(self, sql: str) -> DataFrame:
        return self._session.sql(_transpile_sql(sql))


@contextmanager
def open_spark_backend(config: Config) -> Iterator[SparkBackend]:
    """Yield a backend in the process's shared Spark application."""
    directory = get_log_directory(config)
    try:
        with APPLICATION.open_session(config) as session:
            backend = SparkBackend(session, directory)
            try:
                yield backend
            finally:
                with suppress(*SPARK_ERRORS):
                    backend.release_cache()
    except SPARK_ERRORS as error:
        raise CampusError(
            f"The job on CAMPUS_SPARK_URL failed: {_summarize_error(error)} "
            f"The driver's log is {config.get_data_path(LOG_NAME)}."
        ) from error


def _transpile_sql(sql: str) -> str:
    return sqlglot.transpile(sql, read="duckdb", write="spark")[0]


def _raise_task_error(results: list[Result | CampusError]) -> list[Result]:
    values = []
    for result in results:
        if isinstance(result, CampusError):
            raise result
        values.append(result)
    return values


def _summarize_error(error: Exception) -> str:
    """Return the innermost exception in the Java and Python stack traces of `error`."""
    if re.search(
        "stopped SparkContext|SparkContext (?:was|has been) shut ?down|masters are unresponsive", str(error)
    ):
        return "the master is unreachable, or has stopped the application."
    causes = re.findall(r"^(?:: |Caused by: )?[\w.$]+(?:Error|Exception): .*", str(error), re.M)
    summary: str = causes[-1] if causes else str(error).strip().partition("\n")[0] or type(error).__name__
    return summary.removeprefix(": ").removeprefix("Caused by: ")[:500].rstrip(".") + "."
