"""Parse common, combined, JSON and W3C log lines. The format is detected per line, so a file may mix them."""

import codecs
import json
import re
from collections.abc import Callable
from typing import Any

import orjson

from campuscrawl.logs.parsing.blocks import MAX_LINE_BYTES
from campuscrawl.logs.parsing.fields import DIRECTIVE, EMPTY_LINE, NotARequestError, RawFields, convert_record

_ADDRESS_LIKE = re.compile(rb"(?:[0-9a-fA-F]*+[.:]){3}|unknown, ")
# Apache escapes a quote in the request line. The second alternative is for servers that escape nothing.
_COMMON = re.compile(
    rb"(?>(.*?)\[(\d\d?/\w+/\d{4}:[^\]]{5,30}|\d{4}-[^\]]{10,35})\])[^\"]*+"
    rb'"((?:[^"\\]++|\\.)*+|.*?)"\s++(\d{1,3})(?!\S)(?:\s++(?:(\d{1,15})|-)(?!\S))?(.*)',
    re.S,
)
# The closing quote is missing if the line was truncated.
_QUOTED = re.compile(rb'"((?:[^"\\]++|\\.?)*+)"?', re.S)
_DIRECTIVE = re.compile(rb"#(Software|Version|Date|Fields|Remark|Start-Date|End-Date):(.*)", re.I)
_W3C_VALUE = re.compile(rb'"((?:[^"]|"")*+)"(?!\S)|(\S+)')


class LineParser:
    """Parser for the lines of one file. It keeps the state of W3C `#Fields` and `#Date` directives."""

    def __init__(self, custom_parser: Callable[[bytes], RawFields] | None = None) -> None:
        self.custom_parser = custom_parser
        self._w3c_names: list[str] = []
        self._w3c_date = b""

    def parse_line(self, line: bytes) -> RawFields:
        """Return the fields of `line`, or raise `NotARequestError`."""
        if len(line) > MAX_LINE_BYTES:
            raise NotARequestError(f"longer than {MAX_LINE_BYTES >> 10} KiB")
        if 0 in line:
            raise NotARequestError("holds NUL bytes")
        # The first or last of a line's tab-separated values may be empty.
        unstripped_line = line.removeprefix(codecs.BOM_UTF8)
        if not (line := line.strip().removeprefix(codecs.BOM_UTF8).lstrip()):
            raise NotARequestError(EMPTY_LINE)
        if self.custom_parser:
            return self.custom_parser(line)
        if line.startswith(b"{"):
            return _parse_json(line)
        if directive := _DIRECTIVE.match(line):
            if directive[1].lower() == b"fields":
                self._w3c_names = directive[2].decode(errors="replace").lower().split()
            elif directive[1].lower() == b"date":
                self._w3c_date = directive[2].strip().partition(b" ")[0]
        if directive or (self._w3c_names and line.startswith(b"#")):
            raise NotARequestError(DIRECTIVE)
        return self._parse_w3c(unstripped_line) if self._w3c_names else _parse_common(line)

    def _parse_w3c(self, line: bytes) -> RawFields:
        values = line.split()
        if line.count(b"\t") == len(self._w3c_names) - 1:
            # Tab-separated values may contain spaces.
            values = [value.strip(b' "') for value in line.split(b"\t")]
        elif b'"' in line:
            values = [quoted or unquoted for quoted, unquoted in _W3C_VALUE.findall(line)]
        if len(values) != len(self._w3c_names):
            raise NotARequestError(f"{len(values)} fields where #Fields names {len(self._w3c_names)}")
        record = {"date": self._w3c_date, **dict(zip(self._w3c_names, values, strict=True))}
        # W3C times are UTC, and IIS encodes spaces as plus signs.
        record["time"] = record.get("time", b"") + b"Z"
        for name in record.keys() & {"cs(user-agent)", "cs-uri-stem"}:
            record[name] = record[name].replace(b"+", b" ")
        return convert_record(record)


def extract_forwarded_for(extra: bytes | None) -> bytes | None:
    """Return `extra`, the quoted field after the user agent, if it looks like X-Forwarded-For.

    nginx's default format logs that header there; other formats log other values.
    """
    return extra if extra and _ADDRESS_LIKE.match(extra) else None


def _parse_common(line: bytes) -> RawFields:
    if not (match := _COMMON.match(line)):
        raise NotARequestError("not in a known format")
    client, time, request, status, size, rest = match.groups()
    referer, agent, extra, *_ = [*_QUOTED.findall(rest), None, None, None]
    return RawFields(
        client, time, request, int(status), int(size or 0), referer, agent, extract_forwarded_for(extra)
    )


def _parse_json(line: bytes) -> RawFields:
    try:
        record = orjson.loads(line) if line.isascii() and b"\\x" not in line else _load_lenient_json(line)
        if isinstance(request := record.get("request"), dict):
            # Caddy nests the request and logs a list of values for each header that was sent.
            headers = {name: values[0] for name, values in (request.get("headers") or {}).items() if values}
            fields = {name: headers.get(name, "-") for name in ("User-Agent", "Referer", "X-Forwarded-For")}
            record = {**record, **request, **fields}
            del record["request"]
        return convert_record(record)
    except (ValueError, RecursionError, AttributeError, TypeError, KeyError):
        raise NotARequestError("not valid JSON") from None


def _load_lenient_json(line: bytes) -> Any:
    """Parse an nginx JSON `line` with non-UTF-8 bytes, or the hex escapes written without `escape=json`."""
    line = re.sub(rb"\\(.)", lambda escape: rb"\\x" if escape[1] == b"x" else escape[0], line)
    return json.loads(line.decode(errors="surrogateescape"))
