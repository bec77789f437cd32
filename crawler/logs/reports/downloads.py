"""Count the downloads of given URLs and their clients."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from campuscrawl.config import Config
from campuscrawl.logs.backends.protocol import Rows
from campuscrawl.logs.parsing.paths import truncate_text
from campuscrawl.logs.parsing.sites import get_host_aliases
from campuscrawl.logs.parsing.timestamps import SECONDS_PER_DAY
from campuscrawl.logs.reports.filters import open_requests
from campuscrawl.logs.reports.geoip import OUTSIDE, UNKNOWN, NetworkTable
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url
from campuscrawl.urls.normalize import strip_possible_session

# Servers return these files regardless of any query that a chat app or cache buster appends.
_PLAIN_FILE = re.compile(r"[^?]*\.(?:pdf|docx?|xls[xm]?|pptx?|od[tsp]|hwpx?|wps|et|csv|txt|zip)", re.I)
_SERVED_QUERY = "SELECT * FROM requests WHERE status IN (200, 206) AND method IN ('GET', 'POST') AND NOT own"
# Viewers fetch a file in many ranges, so an address's range requests on one day count as one download, unless
# it also downloaded the whole file that day.
_DOWNLOADS_QUERY = f"""
WITH matched AS (
    SELECT url, address, robot_of, status, time FROM served JOIN targets USING (host, path)
    UNION ALL
    SELECT url, address, robot_of, status, time
    FROM served JOIN targets ON targets.host = served.host AND any_query
    WHERE contains(served.path, '?') AND targets.path = split_part(served.path, '?', 1)
), days AS (
    SELECT url, address, robot_of, greatest(count(*) FILTER (status = 200), 1) AS downloads,
           min(time) AS first, max(time) AS last
    FROM matched GROUP BY url, address, robot_of, time // {SECONDS_PER_DAY}
)
SELECT url, address, sum(downloads), list(DISTINCT robot_of), min(first), max(last)
FROM days GROUP BY url, address
"""
_PERIODS_QUERY = """
SELECT url, min(first), max(last)
FROM (SELECT host, min(time) AS first, max(time) AS last FROM requests GROUP BY host) AS periods
JOIN targets USING (host) GROUP BY url
"""


@dataclass
class DownloadCounts:
    """The downloads of one URL by a set of addresses. Counts of disjoint sets can be added."""

    downloads: int = 0
    outside_downloads: int = 0
    addresses: int = 0
    outside_addresses: int = 0
    search_engines: set[str] = field(default_factory=set)
    first: int | None = None
    last: int | None = None

    def add_counts(self, other: "DownloadCounts") -> None:
        self.downloads += other.downloads
        self.outside_downloads += other.outside_downloads
        self.addresses += other.addresses
        self.outside_addresses += other.outside_addresses
        self.search_engines |= other.search_engines
        self.first = min(filter(None, (self.first, other.first)), default=None)
        self.last = max(filter(None, (self.last, other.last)), default=None)


def count_downloads(config: Config, urls: Collection[str]) -> dict[str, dict[str, Any]]:
    """Return the download statistics of each of `urls`.

    Logs record neither scheme nor port, so URLs are matched by host and normalized path.
    """
    networks = NetworkTable(config)
    counts = {url: DownloadCounts() for url in urls}
    periods: dict[str, list[Any]] = {}
    targets = [
        (url_text, host, truncate_text(path), bool(_PLAIN_FILE.fullmatch(path)))
        for url_text in urls
        if (url := parse_url(url_text)) and (path := strip_possible_session(url).path)
        for host in get_host_aliases(url.host)
    ]
    with open_requests(config) as requests:
        if requests and targets:
            requests.load_rows("targets", ("url", "host", "path", "any_query"), targets)
            requests.create_view("served", _SERVED_QUERY)
            for partition in requests.reduce_rows(_DOWNLOADS_QUERY, partial(_count_addresses, networks)):
                for url_text, partial_counts in partition.items():
                    counts[url_text].add_counts(partial_counts)
            periods = {url: rest for url, *rest in requests.iter_rows(_PERIODS_QUERY)}
    return {url: _build_record(counts[url], *periods.get(url, (None, None))) for url in urls}


def _count_addresses(networks: NetworkTable, rows: Rows) -> dict[str, DownloadCounts]:
    """Sum the `rows` of `_DOWNLOADS_QUERY` by URL."""
    counts: dict[str, DownloadCounts] = defaultdict(DownloadCounts)
    for url, address, downloads, engines, first, last in rows:
        is_outside = networks.get_network_name(address) in (OUTSIDE, UNKNOWN)
        counts[url].add_counts(
            DownloadCounts(downloads, downloads * is_outside, 1, is_outside, set(engines), first, last)
        )
    return counts


def _build_record(counts: DownloadCounts, logged_from: int | None, logged_to: int | None) -> dict[str, Any]:
    times = {"first": counts.first, "last": counts.last, "logged_from": logged_from, "logged_to": logged_to}
    record = vars(counts) | {"search_engines": sorted(filter(None, counts.search_engines))}
    return record | {name: time and format_timestamp(time) for name, time in times.items()}
