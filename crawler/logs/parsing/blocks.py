"""Read plain or compressed log files as blocks of lines, in constant memory."""

import bz2
import codecs
import glob
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple, cast

from campuscrawl.errors import CampusError

BLOCK_BYTES = 4 * 1024 * 1024
BLOCK_LINES = 50_000
#: Servers limit a request line or header to 8-16 KiB, and escaping can quadruple its length.
MAX_LINE_BYTES = 128 * 1024
STANDARD_INPUT = Path("-")

_DECOMPRESSORS: dict[bytes, Callable[[BufferedReader], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# PowerShell's redirection writes UTF-16.
_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


class LineBlock(NamedTuple):
    """Consecutive lines of one file, without line terminators."""

    #: The line number of the first line.
    start: int
    lines: list[bytes]
    #: Whether the block is only the file's unterminated last line, which the server may still be writing.
    unfinished: bool = False


def find_files(names: Iterable[str | Path]) -> list[Path]:
    """Return the files for `names`, expanding directories and the globs that the shell did not."""
    files = []
    for name in names:
        path = Path(name)
        if path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
            files.append(path)
            continue
        matches = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(name), recursive=True))  # noqa: PTH207
        if not (matching_files := sorted(filter(Path.is_file, matches))):
            raise CampusError(f"No file matches {name}.")
        files += matching_files
    return files


def open_log_file(path: Path) -> AbstractContextManager[BufferedReader]:
    """Open `path`, which may be `STANDARD_INPUT`."""
    if path == STANDARD_INPUT:
        return nullcontext(cast(BufferedReader, sys.stdin.buffer))
    try:
        return path.open("rb")
    except OSError as error:
        raise CampusError(f"it cannot be read ({error.strerror})") from error


def read_blocks(file: BufferedReader) -> Iterator[LineBlock]:
    """Yield the lines of `file`, which may be compressed, in blocks."""
    return split_lines(_read_chunks(file))


def split_lines(
    chunks: Iterable[bytes], line_number: int = 1, terminator: bytes = b""
) -> Iterator[LineBlock]:
    """Yield the lines of `chunks` in blocks, numbered from `line_number`. An empty `terminator` is detected.

    An overlong line is truncated just above `MAX_LINE_BYTES`, so that the parser still rejects it.
    """
    remainder = b""
    for chunk in chunks:
        text = remainder + chunk
        # CR is the line terminator only in a file without LF.
        terminator = terminator or (b"\r" if b"\r" in text[:MAX_LINE_BYTES] and b"\n" not in text else b"\n")
        lines = text.split(terminator)
        if 0 in text:
            # After logrotate's copytruncate, a server writes at its old offset, so NULs precede the line.
            lines = [line.lstrip(b"\0") or line[:MAX_LINE_BYTES] for line in lines]
        remainder = lines.pop()[: MAX_LINE_BYTES + 2]
        if b"\r" in text:
            lines = [line.rstrip(b"\r") for line in lines]
        for offset in range(0, len(lines), BLOCK_LINES):
            yield LineBlock(line_number + offset, lines[offset : offset + BLOCK_LINES])
        line_number += len(lines)
    if remainder.strip().strip(b"\0"):
        yield LineBlock(line_number, [remainder.rstrip(b"\r")], unfinished=True)


def is_encoded(prefix: bytes) -> bool:
    """Return whether a file that starts with `prefix` is compressed or UTF-16."""
    return prefix.startswith((*_DECOMPRESSORS, *_UTF16_MARKS))


def _read_chunks(file: BufferedReader) -> Iterator[bytes]:
    try:
        magic = file.peek(8)
        stream = next((opener(file) for key, opener in _DECOMPRESSORS.items() if magic.startswith(key)), file)
        if stream.peek(2).startswith(_UTF16_MARKS):
            stream = codecs.EncodedFile(stream, "utf-8", "utf-16", errors="replace")
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise CampusError(f"the file is corrupt or cut short ({error})") from error
