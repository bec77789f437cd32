"""Divide a log file into byte ranges that yield the same blocks as the whole file, each on its own."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

from campuscrawl.errors import CampusError
from campuscrawl.logs.parsing import blocks
from campuscrawl.logs.parsing.blocks import LineBlock, is_encoded, open_log_file, read_blocks, split_lines
from campuscrawl.logs.parsing.fields import NotARequestError
from campuscrawl.logs.parsing.line_parser import LineParser

#: A task parses each distinct value again, so smaller splits cost more in total.
SPLIT_BYTES = 128 * 1024 * 1024

_STATEFUL_DIRECTIVE = re.compile(rb"#(?:fields|date):", re.I)


class FileSplit(NamedTuple):
    """The lines of `path` from the byte offset `start` to `stop`, or all lines if `stop` is None."""

    path: Path
    #: Has the state of the W3C directives that precede `start`.
    line_parser: LineParser
    start: int = 0
    stop: int | None = None
    line_number: int = 1

    def read_blocks(self) -> Iterator[LineBlock]:
        with open_log_file(self.path) as file:
            if self.stop is None:
                yield from read_blocks(file)
            else:
                chunks = _read_range(file, self.start, self.stop)
                yield from split_lines(chunks, self.line_number, b"\n" if self.start else b"")

    def read_line(self, block_start: int, index: int) -> bytes:
        """Return line `index` of the block whose first line number is `block_start`."""
        for block in self.read_blocks():
            if block.start == block_start and index < len(block.lines):
                return block.lines[index]
        raise CampusError("it changed during the import")


def split_file(path: Path, line_parser: LineParser, split_bytes: int) -> list[FileSplit]:
    """Return the splits of `path`, each of about `split_bytes`. Lines appended later belong to none."""
    line_parser = copy(line_parser)
    # A file that cannot be read has one split, which reports the error when it is read.
    with suppress(CampusError, OSError), open_log_file(path) as file:
        if not is_encoded(file.peek(8)):
            size, splits = path.stat().st_size, [FileSplit(path, copy(line_parser))]
            if size > split_bytes:
                for start, line_number in _scan_lines(file, size, line_parser):
                    if start - splits[-1].start >= split_bytes and start < size:
                        splits[-1] = splits[-1]._replace(stop=start)
                        splits.append(FileSplit(path, copy(line_parser), start, None, line_number))
            return [*splits[:-1], splits[-1]._replace(stop=size)]
    return [FileSplit(path, line_parser)]


def _scan_lines(file: BufferedReader, size: int, line_parser: LineParser) -> Iterator[tuple[int, int]]:
    """Yield the offset and number of the line after each block, passing its directives to `line_parser`."""
    offset, line_number, remainder = 0, 1, b""
    for chunk in _read_range(file, 0, size):
        text = remainder + chunk
        end = text.rfind(b"\n") + 1
        for directive in _STATEFUL_DIRECTIVE.finditer(text, 0, end):
            line = text[text.rfind(b"\n", 0, directive.start()) + 1 : text.find(b"\n", directive.end())]
            with suppress(NotARequestError):
                line_parser.parse_line(line.lstrip(b"\0"))
        offset, line_number = offset + len(chunk), line_number + chunk.count(b"\n")
        if end:
            yield offset - (len(text) - end), line_number
        remainder = text[end:].lstrip(b"\0")[: blocks.MAX_LINE_BYTES + 2]


def _read_range(file: BufferedReader, start: int, stop: int) -> Iterator[bytes]:
    """Yield the bytes from `start` to `stop` in the chunks that reading from offset 0 would have."""
    file.seek(start)
    while chunk := file.read(min(blocks.BLOCK_BYTES - start % blocks.BLOCK_BYTES, stop - start)):
        start += len(chunk)
        yield chunk
