"""The log directory, its catalog and the engines that process it."""

from contextlib import AbstractContextManager

from campuscrawl.config import Config
from campuscrawl.logs.backends.protocol import LogBackend
from campuscrawl.logs.backends.requirements import check_spark_requirements


def open_backend(config: Config) -> AbstractContextManager[LogBackend]:
    """Open Spark if `CAMPUS_SPARK_URL` is set, or else DuckDB. Only the selected engine is imported."""
    check_spark_requirements(config)
    if config["CAMPUS_SPARK_URL"]:
        from campuscrawl.logs.backends.spark_backend import open_spark_backend

        return open_spark_backend(config)
    from campuscrawl.logs.backends.duckdb_backend import open_duckdb_backend

    return open_duckdb_backend(config)
