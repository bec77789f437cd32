"""Import access logs into Parquet, and query them with DuckDB or Spark.

An import reads each file in blocks of lines, parses the blocks into columns, drops the lines of earlier
imports, and masks and parses each distinct value once. It writes the requests to Parquet files, which become
visible when the catalog lists them. Reports query the files that match a site and date range.

Importing this module loads neither Arrow nor an engine.
"""

from campuscrawl.logs.backends.catalog import has_logs, list_sites
from campuscrawl.logs.reports.exposure import list_exposures, update_exposures

__all__ = ["has_logs", "list_exposures", "list_sites", "update_exposures"]
