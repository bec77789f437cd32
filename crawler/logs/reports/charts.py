"""Prepare the traffic report's series for charts."""

from collections.abc import Mapping
from datetime import date
from typing import Any


def fill_empty_days(report: Mapping[str, Any]) -> dict[str, Any]:
    """Return `report` with a row in `daily` for every day from its first to its last, for a linear axis."""
    rows = {date.fromisoformat(row["name"]).toordinal(): row for row in report["daily"]}
    daily = [
        rows.get(day) or {"name": date.fromordinal(day).isoformat(), "requests": 0, "page_views": 0}
        for day in range(min(rows, default=1), max(rows, default=0) + 1)
    ]
    return {**report, "daily": daily}
