"""Weekly schedules, for CAMPUS_WINDOWS and the start times of a patrol."""

import re
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from campuscrawl.config import Config
from campuscrawl.errors import CampusError

MINUTES_PER_DAY = 24 * 60
MINUTES_PER_WEEK = 7 * MINUTES_PER_DAY
_DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_DAY_ALIASES = {"weekend": "sat-sun", "weekday": "mon-fri", "daily": "mon-sun"}
_SPAN_PATTERN = re.compile(r"([a-z][a-z, -]*?)?\s*(?:(\d\d?):([0-5]\d)(?:\s*-\s*(\d\d?):([0-5]\d))?)?")


class WeeklySchedule:
    """A set of minutes in the week, from texts such as "22:00-06:00", "Sat-Sun" or "Mon,Thu 02:30"."""

    def __init__(self, config: Config, spans: list[str], *, moments: bool = False) -> None:
        self._zone = _load_time_zone(config["CAMPUS_TIME_ZONE"])
        self._minutes: set[int] = set()
        for span in spans:
            try:
                self._minutes.update(_parse_span(str(span), moments))
            except ValueError:
                example = (
                    '"02:00" or "Sat 22:30"' if moments else 'CAMPUS_WINDOWS\' "22:00-06:00" or "Sat-Sun"'
                )
                raise CampusError(f'"{span}" is not a time like {example}.') from None

    def __contains__(self, seconds: float) -> bool:
        """Return whether the Unix time `seconds` is in the schedule. An empty schedule contains all times."""
        if not self._minutes:
            return True
        moment = datetime.fromtimestamp(seconds, self._zone)
        return moment.weekday() * MINUTES_PER_DAY + moment.hour * 60 + moment.minute in self._minutes

    def find_next_time(self, seconds: float) -> float:
        # Search two weeks, because a daylight saving transition can skip a minute once.
        first = int(seconds) // 60 + 1
        return next(
            minute * 60 for minute in range(first, first + 2 * MINUTES_PER_WEEK + 60) if minute * 60 in self
        )


def _load_time_zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise CampusError(f"CAMPUS_TIME_ZONE must be a name like Asia/Seoul, not {name!r}.") from None


def _parse_span(span: str, moment: bool) -> list[int]:
    match = _SPAN_PATTERN.fullmatch(re.sub("[–—~]", "-", " ".join(span.lower().split())))
    if not match or not span.strip() or (bool(match[2]) and not match[4]) != moment:
        raise ValueError(span)
    start = int(match[2] or 0) * 60 + int(match[3] or 0)
    end = start + 1 if moment else int(match[4] or 24) * 60 + int(match[5] or 0)
    if start >= MINUTES_PER_DAY or end > MINUTES_PER_DAY:
        raise ValueError(span)
    length = (end - start) % MINUTES_PER_DAY or MINUTES_PER_DAY
    return [
        (day * MINUTES_PER_DAY + start + n) % MINUTES_PER_WEEK
        for day in _parse_days(match[1] or "daily")
        for n in range(length)
    ]


def _parse_days(text: str) -> list[int]:
    days = []
    for part in re.split(r"[, ]+", re.sub(r"\s*-\s*", "-", text.strip(", "))):
        first, _, last = _DAY_ALIASES.get(part.removesuffix("s"), part).partition("-")
        start, end = _DAYS.index(first[:3]), _DAYS.index((last or first)[:3])
        days += [(start + n) % 7 for n in range((end - start) % 7 + 1)]
    return days
