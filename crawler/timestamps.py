"""The format of stored timestamps."""

import time
from datetime import UTC, datetime


def format_timestamp(seconds: float | None = None) -> str:
    """Format the Unix time `seconds` (default: now) as fixed-width ISO 8601 in UTC, which sorts as text."""
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_timestamp(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
