"""Delete imported logs by site or age."""

from datetime import UTC, date, datetime, time

from campuscrawl.config import Config
from campuscrawl.logs.backends.catalog import open_catalog_transaction
from campuscrawl.logs.backends.directory import get_log_directory
from campuscrawl.logs.backends.other_lines import read_other_lines, replace_other_lines

_SITE_FILTER = "source IN (SELECT id FROM sources WHERE site = coalesce(:site, site))"


def remove_logs(config: Config, site: str | None = None, before: date | None = None) -> int:
    """Delete the data imported with `--site` `site` before the UTC day `before`.

    Return the number of Parquet files deleted.
    """
    day = before or date.max
    directory, cutoff = get_log_directory(config), datetime.combine(day, time(), UTC).timestamp()
    values = {"site": site, "day": day.isoformat(), "time": cutoff}
    with open_catalog_transaction(config) as catalog:
        count = catalog.execute(f"DELETE FROM parts WHERE {_SITE_FILTER} AND day < :day", values).rowcount
        catalog.execute(f"DELETE FROM other_lines WHERE {_SITE_FILTER} AND last < :time", values)
        query = f"SELECT path FROM other_lines WHERE {_SITE_FILTER} AND first < :time"
        for (path,) in catalog.execute(query, values).fetchall():
            lines = [line for line in read_other_lines(directory, path) if (line[2] or 0) >= cutoff]
            replace_other_lines(catalog, directory, path, lines)
        for statement in (
            f"DELETE FROM segments WHERE {_SITE_FILTER} AND last < :time",
            "DELETE FROM unfinished_lines WHERE source NOT IN (SELECT source FROM segments)",
            "DELETE FROM sources WHERE id NOT IN (SELECT source FROM segments)",
            "DELETE FROM hosts WHERE site NOT IN (SELECT site FROM parts)",
        ):
            catalog.execute(statement, values)
    return count
