"""Query the lines that are not requests. Their text is never stored: unparsed text cannot be masked."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from campuscrawl.config import Config
from campuscrawl.logs.backends.catalog import open_catalog
from campuscrawl.logs.backends.directory import get_log_directory
from campuscrawl.logs.backends.other_lines import REJECTED, OtherLine, read_other_lines
from campuscrawl.logs.parsing.timestamps import get_time_zone
from campuscrawl.logs.reports.filters import NO_FILTER, LogFilter, find_import_sites

FIELDS = ("file", "line", "cause")


def list_rejected(config: Config, log_filter: LogFilter = NO_FILTER) -> Iterator[dict[str, Any]]:
    """Yield a record of `FIELDS` for each rejected line in `log_filter`."""
    time_range = log_filter.get_time_range(get_time_zone(config))
    for file, kind, path, *_ in _list_files(config, log_filter):
        if kind == REJECTED:
            for line, cause, _ in _read_lines(config, path, *time_range):
                yield dict(zip(FIELDS, (file, line, cause), strict=True))


def count_other_lines(config: Config, log_filter: LogFilter) -> Counter[str]:
    """Count the non-request lines in `log_filter` by kind. Only a file that it covers in part is read."""
    start, stop = log_filter.get_time_range(get_time_zone(config))
    counts: Counter[str] = Counter()
    for _, kind, path, count, first, last in _list_files(config, log_filter):
        counts[kind] += (
            count if start <= first and last < stop else len(_read_lines(config, path, start, stop))
        )
    return counts


def _list_files(config: Config, log_filter: LogFilter) -> list[list[Any]]:
    """Return the files that may have non-request lines in `log_filter`.

    Such a line has the time of the preceding request, and belongs to every site in its log.
    """
    query = """SELECT site, file, kind, path, count, first, last FROM other_lines JOIN sources ON id = source
               WHERE first = 0 OR (last >= ? AND first < ?) ORDER BY other_lines.rowid"""
    with open_catalog(config) as catalog:
        sites = find_import_sites(config, catalog, log_filter)
        rows = catalog.execute(query, log_filter.get_time_range(get_time_zone(config)))
        return [row for site, *row in rows if site in sites]


def _read_lines(config: Config, path: str, start: int, stop: int) -> list[OtherLine]:
    lines = read_other_lines(get_log_directory(config), path)
    return [line for line in lines if line[2] is None or start <= line[2] < stop]
