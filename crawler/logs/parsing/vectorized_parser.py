"""Parse a block of well-formed common and combined lines at once, by the offsets of their quotes.

Nearly all real lines are well formed, and this is several times faster than a regex match per line. All other
lines are left to the line parser, which gives identical results for well-formed lines.

    192.0.2.1 - - [03/Mar/2026:09:00:01 +0900] "GET / HTTP/1.1" 200 512 "referer" "agent" "chain"
    quote index:                               0              1         2       3 4     5 6     7
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from campuscrawl.logs.parsing.blocks import MAX_LINE_BYTES
from campuscrawl.logs.parsing.columns import BooleanMask, IntegerArray, TextColumn
from campuscrawl.logs.parsing.line_parser import extract_forwarded_for
from campuscrawl.logs.parsing.timestamps import INVALID_TIME, TimestampParser

ByteArray = NDArray[np.uint8]

_TIMESTAMP = b"[03/Mar/2026:09:00:01 +0900] "
_SEPARATORS = [index for index, character in enumerate(_TIMESTAMP) if character in b"[/: ]"]
_MINUTE, _SECOND = slice(16, 18), slice(19, 21)
_SIZE_DIGITS = 10
_PADDING = 32


def parse_vectorized(
    lines: list[bytes], time_parser: TimestampParser
) -> tuple[dict[str, IntegerArray], dict[str, TextColumn]]:
    """Return the numeric and text columns of `lines`. A line that is not well formed gets a negative time."""
    # The padding keeps every sliding window and quote lookahead within the array bounds.
    text = b"\n".join([b" " * _PADDING, *lines, b'"' * _PADDING])
    data = np.frombuffer(text, np.uint8)
    newlines, quotes = np.flatnonzero(data == ord("\n")), np.flatnonzero(data == ord('"'))
    start, end, first_quotes = newlines[:-1] + 1, newlines[1:], np.searchsorted(quotes, newlines)
    quote_count, quote = np.diff(first_quotes), sliding_window_view(quotes, 8)[first_quotes[:-1]].T
    timestamp_start = quote[0] - len(_TIMESTAMP)

    combined = (quote_count >= 6) & (quote_count % 2 == 0)
    valid = (quote_count == 2) | (combined & (quote[4] == quote[3] + 2) & (data[quote[2] - 1] == ord(" ")))
    valid &= (end - start <= MAX_LINE_BYTES) & (timestamp_start > start)
    valid &= ~np.isin(data[start], list(b"{#\xef \t"))
    if b"\\" in text:
        valid[np.searchsorted(end, quotes[data[quotes - 1] == ord("\\")])] = False
    if 0 in text:
        valid[np.searchsorted(end, np.flatnonzero(data == 0))] = False

    status, size = _parse_status_and_size(data, quote[1] + 1, np.where(combined, quote[2] - 1, end))
    valid &= (status >= 0) & (size >= 0)
    time = _parse_timestamps(sliding_window_view(data, len(_TIMESTAMP))[timestamp_start], valid, time_parser)
    valid &= time >= 0

    clients = TextColumn.from_slices(text, start, timestamp_start, valid)
    _add_proxy_chains(
        clients, TextColumn.from_slices(text, quote[6] + 1, quote[7], valid & (quote_count >= 8))
    )
    return {"time": time, "status": status, "bytes": size}, {
        "client": clients,
        "request": TextColumn.from_slices(text, quote[0] + 1, quote[1], valid),
        "referer": TextColumn.from_slices(text, quote[2] + 1, quote[3], valid & combined),
        "agent": TextColumn.from_slices(text, quote[4] + 1, quote[5], valid & combined),
    }


def _parse_timestamps(timestamps: ByteArray, mask: BooleanMask, time_parser: TimestampParser) -> IntegerArray:
    """Convert the `timestamps` in `mask` to Unix times, calling `time_parser` only when the hour changes."""
    minute, second = _parse_digits(timestamps[:, _MINUTE]), _parse_digits(timestamps[:, _SECOND])
    valid = mask & (timestamps[:, _SEPARATORS] == [_TIMESTAMP[index] for index in _SEPARATORS]).all(axis=1)
    valid &= (minute >= 0) & (minute < 60) & (second >= 0) & (second <= 60)
    timestamps[:, _MINUTE] = timestamps[:, _SECOND] = ord("0")
    hours = np.ascontiguousarray(timestamps[valid, 1:27]).view("S26")[:, 0]
    times = np.full(len(timestamps), INVALID_TIME)
    changes = np.ones(len(hours), bool)
    changes[1:] = hours[1:] != hours[:-1]
    times[valid] = np.fromiter(map(time_parser.parse, hours[changes].tolist()), np.int64)[
        changes.cumsum() - 1
    ]
    times += 60 * minute + second
    return times


def _parse_status_and_size(
    data: ByteArray, start: IntegerArray, end: IntegerArray
) -> tuple[IntegerArray, IntegerArray]:
    """Parse ` 200 512` or ` 304 -` between `start` and `end`. For other text, the status or size is -1."""
    head, length = sliding_window_view(data, 6)[start], end - start - len(" 200 ")
    valid = (head[:, 0] == ord(" ")) & (head[:, 4] == ord(" ")) & (length > 0) & (length <= _SIZE_DIGITS)
    length[(length == 1) & (head[:, 5] == ord("-"))] = 0
    digits = sliding_window_view(data, _SIZE_DIGITS)[end - _SIZE_DIGITS]
    digits[np.arange(_SIZE_DIGITS, 0, -1) > length[:, None]] = ord("0")
    return np.where(valid, _parse_digits(head[:, 1:4]), -1), _parse_digits(digits)


def _add_proxy_chains(clients: TextColumn, extras: TextColumn) -> None:
    """Replace each of `clients` that has a proxy chain in `extras` with a tuple, as the line parser does."""
    has_chain = np.array([bool(extract_forwarded_for(extra)) for extra in extras.values])[extras.indices]
    pairs = clients.indices[has_chain] * len(extras.values) + extras.indices[has_chain]
    distinct, positions = np.unique(pairs, return_inverse=True)
    clients.indices[has_chain] = len(clients.values) + positions
    for pair in distinct.tolist():
        client, extra = divmod(pair, len(extras.values))
        clients.values.append((clients.values[client], extras.values[extra], None))


def _parse_digits(characters: ByteArray) -> IntegerArray:
    """Return the decimal value of each row of `characters`, or -1 if it has a non-digit."""
    digits = np.ascontiguousarray(characters.T) - np.uint8(ord("0"))
    value = np.einsum("i,ij", 10 ** np.arange(len(digits))[::-1], digits)
    return np.where((digits < 10).all(axis=0), value, -1)
