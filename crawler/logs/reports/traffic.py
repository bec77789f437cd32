"""Build the traffic report. In every table, `requests` counts all clients and `page_views` only humans."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, tzinfo
from functools import partial
from typing import Any

from campuscrawl.config import Config
from campuscrawl.logs.backends.protocol import LogBackend, Rows, build_task_config
from campuscrawl.logs.parsing.timestamps import get_time_zone
from campuscrawl.logs.reports.bot_detection import create_visits
from campuscrawl.logs.reports.filters import NO_FILTER, LogFilter, open_requests
from campuscrawl.logs.reports.geoip import NetworkTable, open_geoip_database
from campuscrawl.logs.reports.rejections import count_other_lines

Row = dict[str, Any]

TOTALS = {
    "lines": "Lines", "requests": "Requests", "rejected": "Rejected lines", "directives": "W3C directives",
    "empty_lines": "Empty lines", "unique_ips": "Addresses",
    "page_views": "Page views", "visitors": "Visitors", "robot_requests": "Robot requests", "bytes": "Bytes",
}  # fmt: skip
TABLES = {
    "daily": "Days", "hourly": "Hours", "sites": "Sites", "pages": "Pages", "statuses": "Statuses",
    "referrers": "Referring domains", "search_engines": "Search engines", "keywords": "Keywords",
    "browsers": "Browsers", "systems": "Systems", "devices": "Devices", "robots": "Robots and scripts",
    "networks": "Networks", "countries": "Countries", "cities": "Cities",
}  # fmt: skip

_COUNTS = "count(*) AS requests, count(*) FILTER (is_page_view) AS page_views"
_RANKING = "GROUP BY ALL ORDER BY page_views DESC, requests DESC, name"
_OUTSIDE_REFERER = "referer_host NOT IN ('', host, 'www.' || host) AND 'www.' || referer_host != host"
_ADDRESS_TABLES = "networks", "countries", "cities"
#: Every time zone's UTC offset is a multiple of this many seconds.
_QUARTER_HOUR = 900


class TrafficCounter:
    """Request and page view counts by name. `names` are included even if their counts are zero."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._counts = defaultdict(lambda: [0, 0], {name: [0, 0] for name in names})

    def add_counts(self, name: str, requests: int, page_views: int) -> None:
        counts = self._counts[name]
        counts[0] += requests
        counts[1] += page_views

    def sort_by_name(self) -> list[Row]:
        counts = sorted(self._counts.items())
        return [{"name": name, "requests": total, "page_views": views} for name, (total, views) in counts]

    def sort_by_count(self) -> list[Row]:
        return sorted(self.sort_by_name(), key=lambda row: (-row["page_views"], -row["requests"]))


def build_report(config: Config, log_filter: LogFilter = NO_FILTER, limit: int = 100) -> Row:
    """Return the `TOTALS` and `TABLES` of the requests in `log_filter`.

    `limit` is the maximum row count of the unbounded tables: pages, referrers and keywords.
    """
    zone = get_time_zone(config)
    report: Row = {"site": log_filter.site, "time_zone": str(zone or datetime.now().astimezone().tzinfo)}
    report |= dict.fromkeys(TOTALS, 0) | {name: [] for name in TABLES}
    with open_requests(config, log_filter) as requests:
        if requests:
            create_visits(requests)
            report |= _aggregate_by_time(requests, zone) | _aggregate_by_category(requests)
            report |= _aggregate_by_address(requests, config) | _aggregate_by_page(requests, limit)
            report |= _aggregate_by_referer(requests, limit)
    other_line_counts = count_other_lines(config, log_filter)
    return report | other_line_counts | {"lines": report["requests"] + other_line_counts.total()}


def _aggregate_by_time(requests: LogBackend, zone: tzinfo | None) -> Row:
    daily, hourly = TrafficCounter(), TrafficCounter(f"{hour:02}" for hour in range(24))
    totals: Counter[str] = Counter()
    # A sum of decimals cannot overflow, whatever sizes a log claims.
    query = f"""SELECT time // {_QUARTER_HOUR} AS quarter, {_COUNTS}, sum(bytes::DECIMAL(18)) AS bytes,
                       count(*) FILTER (NOT is_human) AS robot_requests FROM visits GROUP BY ALL"""
    for quarter, total, views, size, robot_count in requests.iter_rows(query):
        local_time = datetime.fromtimestamp(quarter * _QUARTER_HOUR, zone)
        daily.add_counts(local_time.date().isoformat(), total, views)
        hourly.add_counts(f"{local_time.hour:02}", total, views)
        totals.update(requests=total, page_views=views, bytes=int(size), robot_requests=robot_count)
    [(totals["visitors"],)] = requests.iter_rows(
        "SELECT count(DISTINCT visitor) FROM visits WHERE is_page_view"
    )
    return {**totals, "daily": daily.sort_by_name(), "hourly": hourly.sort_by_name()}


def _aggregate_by_category(requests: LogBackend) -> Row:
    counters = {
        name: TrafficCounter() for name in ("browsers", "systems", "devices", "robots", "statuses", "sites")
    }
    query = f"SELECT browser, system, device, robot, is_human, {_COUNTS} FROM visits GROUP BY ALL"
    for browser, system, device, robot, is_human, *counts in requests.iter_rows(query):
        for table, name in ("browsers", browser), ("systems", system), ("devices", device):
            counters[table].add_counts(name, *counts)
        if not is_human:
            counters["robots"].add_counts(browser if robot else "Known by behaviour", *counts)
    query = f"SELECT host, status, {_COUNTS} FROM visits GROUP BY ALL"
    for host, status, *counts in requests.iter_rows(query):
        counters["sites"].add_counts(host, *counts)
        counters["statuses"].add_counts(str(status), *counts)
    statuses = counters.pop("statuses").sort_by_name()
    return {name: counter.sort_by_count() for name, counter in counters.items()} | {"statuses": statuses}


def _aggregate_by_address(requests: LogBackend, config: Config) -> Row:
    counters = {name: TrafficCounter() for name in _ADDRESS_TABLES}
    query = f"SELECT address, {_COUNTS} FROM visits GROUP BY ALL"
    partitions = requests.reduce_rows(query, partial(_locate_addresses, build_task_config(config)))
    for partition in partitions:
        for name, counter in counters.items():
            for row in partition[name]:
                counter.add_counts(**row)
    tables = {name: counter.sort_by_count() for name, counter in counters.items()}
    return {"unique_ips": sum(partition["unique_ips"] for partition in partitions), **tables}


def _locate_addresses(config: Config, rows: Rows) -> Row:
    """Return the number of `rows`, each an address with its counts, and their `_ADDRESS_TABLES`."""
    networks, address_count = NetworkTable(config), 0
    counters = {name: TrafficCounter() for name in _ADDRESS_TABLES}
    with open_geoip_database(config) as geoip:
        for address, total, views in rows:
            address_count += 1
            counters["networks"].add_counts(networks.get_network_name(address), total, views)
            if geoip:
                country, city = geoip.locate_address(address)
                counters["countries"].add_counts(country, total, views)
                counters["cities"].add_counts(city, total, views)
    return {"unique_ips": address_count} | {
        name: counter.sort_by_name() for name, counter in counters.items()
    }


def _aggregate_by_page(requests: LogBackend, limit: int) -> Row:
    # Distinct addresses are counted only for the top pages, which needs much less memory.
    query = (
        f"SELECT path AS name, host AS site, {_COUNTS} FROM visits WHERE page {_RANKING}, site LIMIT {limit}"
    )
    requests.create_view("top_pages", query, materialize=True)
    query = f"""SELECT name, site, top_pages.requests AS requests, page_views,
                       count(DISTINCT address) AS unique_ips
                FROM top_pages JOIN requests ON path = name AND host = site {_RANKING}, site"""
    return {"pages": _fetch_records(requests, query, "name", "site", "requests", "page_views", "unique_ips")}


def _aggregate_by_referer(requests: LogBackend, limit: int) -> Row:
    query = (
        f"SELECT referer_host, engine, keywords, {_COUNTS} FROM visits WHERE {_OUTSIDE_REFERER} GROUP BY ALL"
    )
    requests.create_view("referrals", query, materialize=True)
    query = f"""SELECT {{0}} AS name, sum(requests) AS requests, sum(page_views) AS page_views
                FROM referrals WHERE {{0}} != '' {_RANKING} LIMIT {limit}"""
    columns = {"referrers": "referer_host", "search_engines": "engine", "keywords": "keywords"}
    return {
        table: _fetch_records(requests, query.format(column), "name", "requests", "page_views")
        for table, column in columns.items()
    }


def _fetch_records(requests: LogBackend, query: str, *columns: str) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in requests.iter_rows(query)]
