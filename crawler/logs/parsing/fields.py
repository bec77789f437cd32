"""The fields common to all log formats, and their names in JSON, W3C and nginx logs."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

#: The causes of valid lines that are not requests. A line with any other cause is rejected.
SKIPPED_CAUSES = DIRECTIVE, EMPTY_LINE = "directives", "empty_lines"


class NotARequestError(Exception):
    """Raised for a line that is not a request. The message is the stored cause and never quotes the line."""


class RawFields(NamedTuple):
    """The raw fields of a log line. None means that the format lacks the field, unlike a logged `-`."""

    #: The text before the timestamp in a common log: the address, and optionally a host or proxy chain.
    client: bytes | None
    time: bytes
    #: The method, the target and optionally the protocol.
    request: bytes
    status: int
    size: int
    referer: bytes | None
    agent: bytes | None
    forwarded: bytes | None
    host: bytes | None = None


# Aliases in order of preference. They are compared ignoring case and punctuation.
_FIELD_ALIASES = {
    "client": """client_ip remote_addr remote_ip c-ip remote_address ClientHost client_addr remote_host client
                 remote ip downstream_remote_address""",
    "time": """time_iso8601 time_local timestamp ts datetime time_iso StartUTC time msec StartLocal start_time
               EdgeStartTimestamp""",
    "date": "date",
    "request": "request request_line",
    "method": "request_method method cs-method http_method verb ClientRequestMethod",
    "target": "request_uri cs-uri uri url cs-uri-stem path request_path document_uri ClientRequestURI",
    "query": "query_string args cs-uri-query query",
    "status": """status sc-status status_code response_status http_status response_code DownstreamStatus
                 EdgeResponseStatus response code""",
    "size": """body_bytes_sent bytes_sent sc-bytes size bytes body_bytes response_size DownstreamContentSize
               EdgeResponseBytes""",
    "referer": """http_referer http_referrer referer referrer cs(Referer) cs(Referrer) request_Referer
                  ClientRequestReferer""",
    "agent": "http_user_agent user_agent cs(User-Agent) request_User-Agent ClientRequestUserAgent agent ua",
    "forwarded": """http_x_forwarded_for x_forwarded_for cs(X-Forwarded-For) request_X-Forwarded-For
                    forwarded_for xff http_x_real_ip""",
    "host": "host http_host cs-host cs(Host) vhost server_name RequestHost ClientRequestHost authority",
}
_REQUEST_LINE = re.compile(rb"([A-Z_-]{1,20}) +(.*) HTTP/[\d.]{1,3}|([A-Z_-]{1,20}) +(.*)", re.S)
_STATUS = re.compile(rb"\d{1,3}(?:\.0)?")
_SIZE = re.compile(rb"\d{1,15}(?:\.0)?")


def compute_checksum(value: bytes) -> int:
    """Return a 63-bit hash of `value`, which fits a signed 64-bit integer."""
    return xxh3_64_intdigest(value) >> 1


def split_request(line: bytes) -> tuple[bytes, bytes]:
    """Return the method and target of the request `line`, both empty if it is `-` or not HTTP."""
    match = _REQUEST_LINE.fullmatch(line)
    return (match[1] or match[3], match[2] or match[4] or b"") if match else (b"", b"")


def convert_record(record: Mapping[str, Any]) -> RawFields:
    """Convert `record`, which maps a log format's field names to values, to `RawFields`."""
    values = {
        field: value if isinstance(value, bytes) else str(value).encode(errors="surrogateescape")
        for field, name in resolve_field_names(tuple(record)).items()
        if (value := record[name]) is not None
    }
    if not _STATUS.fullmatch(values.get("status", b"")):
        raise NotARequestError("no status")
    request = values.get("request", b"")
    if b" " not in request:
        target = values.get("target", request)
        if b"?" not in target and (query := values.get("query", b"")) not in (b"", b"-"):
            target += b"?" + query.removeprefix(b"?")
        request = values.get("method", b"GET").upper() + b" " + target
    time, size = values.get("time", b""), values.get("size", b"")
    if "date" in values and len(time) < len("2026-03-03T09:00"):
        time = (values["date"] + b" " + time).strip()
    return RawFields(
        values.get("client"), time, request, int(float(values["status"])),
        int(float(size)) if _SIZE.fullmatch(size) else 0,
        values.get("referer"), values.get("agent"), values.get("forwarded"), values.get("host"),
    )  # fmt: skip


@lru_cache(maxsize=64)
def resolve_field_names(names: tuple[str, ...]) -> dict[str, str]:
    """Map each known field to the item of `names` that holds it."""
    names_by_alias = {_normalize_name(name): name for name in names}
    return {
        field: name
        for field, aliases in _NORMALIZED_ALIASES.items()
        if (name := next((names_by_alias[alias] for alias in aliases if alias in names_by_alias), None))
    }


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


_NORMALIZED_ALIASES = {
    field: [_normalize_name(name) for name in names.split()] for field, names in _FIELD_ALIASES.items()
}
