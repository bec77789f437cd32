"""Filter requests by site and date, and expose them as views of a `LogBackend`."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Self

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.logs.backends import open_backend
from campuscrawl.logs.backends.catalog import list_sites, open_catalog
from campuscrawl.logs.backends.protocol import LogBackend
from campuscrawl.logs.parsing.sites import get_host_aliases, parse_site
from campuscrawl.logs.parsing.timestamps import get_time_zone
from campuscrawl.timestamps import format_timestamp


@dataclass(frozen=True)
class LogFilter:
    """An optional site and an inclusive date range in `CAMPUS_TIME_ZONE`."""

    site: str | None = None
    first_day: date | None = None
    last_day: date | None = None

    @classmethod
    def parse(cls, site: str | None = None, from_date: str | None = None, to_date: str | None = None) -> Self:
        """Build a filter from user input. `from_date` and `to_date` have the form YYYY-MM-DD."""
        first, last = _parse_date(from_date), _parse_date(to_date)
        if first and last and first > last:
            raise CampusError(f"The start date must not be after the end date, got {first} and {last}.")
        return cls(parse_site(site) if site else None, first, last)

    def get_time_range(self, zone: tzinfo | None) -> tuple[int, int]:
        """Return the date range in `zone` as Unix times, with an exclusive end."""
        start = self.first_day or date(1980, 1, 1)
        stop = (self.last_day or date(2200, 1, 1)) + timedelta(days=1)
        return _get_day_start(start, zone), _get_day_start(stop, zone)


NO_FILTER = LogFilter()


@contextmanager
def open_requests(config: Config, log_filter: LogFilter = NO_FILTER) -> Iterator[LogBackend | None]:
    """Yield a backend with the views `requests`, which match `log_filter`, and `stored`, of whole UTC days.

    If no Parquet file matches, yield None without starting an engine.
    """
    start, stop = log_filter.get_time_range(get_time_zone(config))
    with open_catalog(config) as catalog:
        sites = find_import_sites(config, catalog, log_filter)
        days = format_timestamp(max(start, 0))[:10], format_timestamp(max(stop - 1, 0))[:10]
        parts = catalog.execute("SELECT path, site FROM parts WHERE day BETWEEN ? AND ?", days)
        paths = [path for path, site in parts if site in sites]
    if not paths:
        yield None
        return
    condition = "true"
    if log_filter.site:
        condition = "host IN ('{}', '{}')".format(*get_host_aliases(log_filter.site.replace("'", "''")))
    with open_backend(config) as backend:
        backend.load_parts("stored", paths, condition)
        backend.create_view("requests", f"SELECT * FROM stored WHERE time >= {start} AND time < {stop}")
        yield backend


def find_import_sites(config: Config, catalog: sqlite3.Connection, log_filter: LogFilter) -> set[str]:
    """Return the `--site` of each import that has requests for the site of `log_filter`."""
    aliases = log_filter.site and get_host_aliases(log_filter.site)
    sites = {site for host, site in catalog.execute("SELECT * FROM hosts") if not aliases or host in aliases}
    if aliases and not sites:
        known_sites = ", ".join(list_sites(config)[:20]) or "none"
        raise CampusError(f"No log of {log_filter.site} has been imported. Sites with logs: {known_sites}.")
    return sites


def _get_day_start(day: date, zone: tzinfo | None) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def _parse_date(text: str | None) -> date | None:
    try:
        day = date.fromisoformat(text.strip()) if text else None
    except ValueError:
        raise CampusError(f"A date must have the form YYYY-MM-DD, got {text!r}.") from None
    if day and not 1900 <= day.year < 3000:
        raise CampusError(f"A date's year must be between 1900 and 2999, got {text!r}.")
    return day
