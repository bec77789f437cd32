"""Parsing of response headers. Dates are relative to the server's Date header, not the local clock."""

import re
from email.utils import mktime_tz, parsedate_tz
from typing import Protocol
from urllib.parse import quote

from campuscrawl.urls import parse_url


class HeaderMapping(Protocol):
    """Response headers, looked up by name."""

    def get(self, key: str, /) -> bytes | None: ...


def get_header(headers: HeaderMapping, name: str) -> str:
    return (headers.get(name) or b"").decode("latin-1")


def get_location(headers: HeaderMapping) -> str:
    """Return the Location header with non-ASCII bytes percent-encoded, preserving the server's encoding."""
    raw = headers.get("Location") or b""
    return re.sub(rb"[\x80-\xff]+", lambda match: quote(match[0]).encode(), raw).decode("ascii")


def get_referer(referrer: str, url: str) -> str:
    """Return the Referer for a request to `url`, by the policy strict-origin-when-cross-origin."""
    if not referrer or (referrer.startswith("https:") and url.startswith("http:")):
        return ""
    # The scheme and the authority are the first three segments.
    if referrer.split("/", 3)[:3] == url.split("/", 3)[:3]:
        return referrer.partition("#")[0]
    source = parse_url(referrer)
    return f"{source.origin}/" if source else ""


def parse_retry_after(headers: HeaderMapping, now: float) -> float | None:
    value = get_header(headers, "Retry-After").strip()
    return (
        min(float(value), 1e9)
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value)
        else _compute_seconds_until(value, headers, now)
    )


def parse_cache_lifetime(headers: HeaderMapping, now: float) -> float | None:
    """Return the response's cache lifetime in seconds, or None if `headers` specify none."""
    control = get_header(headers, "Cache-Control").lower()
    if age := re.search(r"(?<!-)max-age=\"?([0-9]{1,10})", control):
        return float(age[1])
    return (
        0
        if "no-cache" in control or "no-store" in control
        else _compute_seconds_until(get_header(headers, "Expires"), headers, now)
    )


def _compute_seconds_until(date: str, headers: HeaderMapping, now: float) -> float | None:
    moment = _parse_http_date(date)
    return (
        None if moment is None else max(0.0, moment - (_parse_http_date(get_header(headers, "Date")) or now))
    )


def _parse_http_date(date: str) -> float | None:
    try:
        parts = parsedate_tz(date)
        return mktime_tz((*parts[:9], parts[9] or 0)) if parts else None
    except (ValueError, OverflowError):
        return None
