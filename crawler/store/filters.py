"""Conversion of site and date arguments to store conditions."""

import contextlib
import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from campuscrawl.errors import CampusError
from campuscrawl.store.protocol import StoreBackend, ValueRange, Where
from campuscrawl.store.tables import PAGES
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url
from campuscrawl.urls.patterns import SitePattern, SitePatternMap


class SiteFilter:
    """Matches URLs by host, `*.domain` or URL prefix. An empty pattern matches every URL."""

    def __init__(self, text: str = "") -> None:
        try:
            self._pattern = SitePattern.parse(text.strip()) if text.strip() else None
            if self._pattern and self._pattern.regex:
                raise ValueError("a regular expression cannot be used here")
        except ValueError as error:
            raise CampusError(f"site must be a host, *.domain or URL prefix: {error}.") from None
        self._map = SitePatternMap([(self._pattern, True)] if self._pattern else [])
        #: Whether only some pages of a host match, so that `build_condition` selects a superset.
        self.partial = bool(self._pattern and (self._pattern.port or self._pattern.prefix != "/"))

    def __contains__(self, address: str) -> bool:
        return not self._pattern or bool((url := parse_url(address)) and self._map.get(url))

    def build_condition(self, store: StoreBackend) -> Where:
        if not self._pattern:
            return {}
        name = self._pattern.host
        if not self._pattern.subdomains:
            return {"host": name}
        return {
            "host": [host for host in store.count_records(PAGES, "host") if f".{host}".endswith(f".{name}")]
        }


def load_time_zone(name: str) -> ZoneInfo | None:
    """Return the time zone `name`, or None for the local zone if `name` is empty."""
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise CampusError(f"CAMPUS_TIME_ZONE must be a zone such as Asia/Seoul, not {name}.") from None


def parse_date_range(from_date: str | None, to_date: str | None) -> ValueRange:
    """Return the range from `from_date` to `to_date`, inclusive. Either may be empty."""
    first, last = _parse_date("from_date", from_date), _parse_date("to_date", to_date)
    if first and last and first > last:
        raise CampusError(f"from_date {first} is after to_date {last}.")
    return ValueRange(first and first.isoformat(), last and (last + timedelta(1)).isoformat())


def parse_time_range(from_date: str | None, to_date: str | None, zone: str = "") -> ValueRange:
    """Return the range of timestamps from `from_date` to `to_date`, inclusive, in `zone`."""
    start, stop = (
        day
        and format_timestamp(
            datetime.combine(date.fromisoformat(day), time(), load_time_zone(zone)).timestamp()
        )
        for day in parse_date_range(from_date, to_date)
    )
    return ValueRange(start, stop)


def _parse_date(name: str, text: str | None) -> date | None:
    if not text:
        return None
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with contextlib.suppress(ValueError):
            # Clamp the date so that adding a day or a UTC offset cannot overflow.
            return min(max(date.fromisoformat(text), date(1, 1, 3)), date(9999, 12, 28))
    raise CampusError(f"{name} must be a date as YYYY-MM-DD, not {text[:40]!r}.")
