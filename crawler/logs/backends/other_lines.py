"""The lines that are not requests. Files hold their numbers and causes, and the catalog their counts."""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable

import orjson

from campuscrawl.logs.backends.directory import INDEX, LogDirectory, generate_path
from campuscrawl.logs.parsing.fields import SKIPPED_CAUSES

#: The line number, the cause, and the time of the preceding request if there is one.
OtherLine = tuple[int, str, int | None]

#: The kind of the lines whose cause is not in `SKIPPED_CAUSES`. Any other line's kind is its cause.
REJECTED = "rejected"
MAX_FILE_LINES = 100_000


class OtherLineWriter:
    """A buffer of the non-request lines of `source`, with one file for each kind."""

    def __init__(self, catalog: sqlite3.Connection, directory: LogDirectory, source: int) -> None:
        self._catalog, self._directory, self._source = catalog, directory, source
        self._buffers: dict[tuple[bool, str], list[OtherLine]] = defaultdict(list)

    def add_lines(self, lines: Iterable[OtherLine], unfinished: bool) -> None:
        for line in lines:
            buffer = self._buffers[unfinished, line[1] if line[1] in SKIPPED_CAUSES else REJECTED]
            buffer.append(line)
            if len(buffer) >= MAX_FILE_LINES:
                self.flush_lines()

    def flush_lines(self) -> None:
        for (unfinished, kind), lines in self._buffers.items():
            row = self._source, unfinished, kind, *_write_lines(self._directory, lines)
            self._catalog.execute("INSERT INTO other_lines VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        self._buffers.clear()


def read_other_lines(directory: LogDirectory, path: str) -> list[OtherLine]:
    lines: list[OtherLine] = orjson.loads(zlib.decompress(directory.read_bytes(path)))
    return lines


def replace_other_lines(
    catalog: sqlite3.Connection, directory: LogDirectory, path: str, lines: list[OtherLine]
) -> None:
    """Replace the file `path` in `catalog` with a new file of `lines`, or remove it if `lines` is empty."""
    if lines:
        statement = "UPDATE other_lines SET path = ?, count = ?, first = ?, last = ? WHERE path = ?"
        catalog.execute(statement, (*_write_lines(directory, lines), path))
    else:
        catalog.execute("DELETE FROM other_lines WHERE path = ?", (path,))


def _write_lines(directory: LogDirectory, lines: list[OtherLine]) -> tuple[str, int, int, int]:
    """Write `lines`, and return the path, their count and their time range. A missing time counts as 0."""
    path, times = generate_path(INDEX, "lines"), [time or 0 for _, _, time in lines]
    directory.write_bytes(path, zlib.compress(orjson.dumps(lines), 1))
    return path, len(lines), min(times), max(times)
