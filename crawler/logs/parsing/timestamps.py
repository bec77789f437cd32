"""Convert log timestamps to Unix times, independently of the locale."""

import re
from datetime import datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from campuscrawl.config import Config
from campuscrawl.errors import CampusError

SECONDS_PER_DAY = 86_400
#: The result for an invalid timestamp. It stays negative when minutes and seconds are added.
INVALID_TIME = -(10**12)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_COMMON = re.compile(r"(\d\d?)/(\w+)/(\d{4})[: ](.*)")


def get_time_zone(config: Config) -> tzinfo | None:
    """Return the zone in `CAMPUS_TIME_ZONE`, or None, which means the system's zone as in `datetime`."""
    name = config["CAMPUS_TIME_ZONE"]
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise CampusError(f"CAMPUS_TIME_ZONE must be an IANA time zone, got {name!r}.") from None


class TimestampParser:
    """A caching timestamp parser. `zone` applies to timestamps without a UTC offset."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        #: Returns the Unix time of a timestamp, or `INVALID_TIME`.
        self.parse = lru_cache(maxsize=20_000)(self._parse_timestamp)

    def _parse_timestamp(self, timestamp: bytes) -> int:
        text = timestamp.decode(errors="replace")
        try:
            if common := _COMMON.fullmatch(text):
                day, month, year, rest = common.groups()
                month_number = _MONTHS.index(month.lower()) + 1
                text = f"{year}-{month_number:02}-{day:0>2}T{rest.replace(' ', '')}"
            elif re.fullmatch(r"\d{9,19}(\.\d+)?", text):
                # Unix time in seconds, milliseconds, microseconds or nanoseconds.
                integer_part = text.partition(".")[0]
                text = datetime.fromtimestamp(int(integer_part[:10]), self._zone).isoformat()
            elif re.match(r"\d{4}/", text):
                text = text.replace("/", "-")
            parsed_time = datetime.fromisoformat(text)
        except ValueError:
            return INVALID_TIME
        if not 1990 <= parsed_time.year < 2100:
            return INVALID_TIME
        return int(parsed_time.replace(tzinfo=parsed_time.tzinfo or self._zone).timestamp())
