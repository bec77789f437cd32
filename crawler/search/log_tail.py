"""Continuous import of logs that grow and rotate."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from io import BufferedReader
from pathlib import Path

from campuscrawl.errors import CampusError
from campuscrawl.logs.parsing.blocks import MAX_LINE_BYTES, find_files, read_blocks
from campuscrawl.search.log_import import SearchLogImporter

#: A service keeps writing to a renamed file until it is signalled to reopen its log.
_POLLS_AFTER_ROTATION = 60


class LogFollower:
    """Import the new lines of the files that match `names` on each call to `poll_files`."""

    def __init__(self, importer: SearchLogImporter, names: Sequence[str]) -> None:
        self._importer, self._names = importer, names
        self._tails: dict[tuple[int, int], _FileTail] = {}

    def poll_files(self) -> None:
        for tail in self._tails.values():
            tail.unmatched_poll_count += 1
        for name in self._names:
            # The path may not exist during a rotation.
            with contextlib.suppress(CampusError, FileNotFoundError):
                for path in find_files([name]):
                    self._watch_file(path)
        for key, tail in list(self._tails.items()):
            tail.read_new_lines(self._importer)
            if tail.unmatched_poll_count > _POLLS_AFTER_ROTATION:
                self._tails.pop(key).file.close()

    def close(self) -> None:
        for tail in self._tails.values():
            tail.file.close()

    def _watch_file(self, path: Path) -> None:
        status = path.stat()
        if (key := (status.st_dev, status.st_ino)) not in self._tails:
            self._tails[key] = _FileTail(path)
        self._tails[key].unmatched_poll_count = 0


class _FileTail:
    def __init__(self, path: Path) -> None:
        self.file = path.open("rb")
        self.unmatched_poll_count = 0
        self._version = (0, 0)
        self._repeats: Counter[str] = Counter()
        #: The resume offset and the line that ends there. Restarting at 0 is correct, but slower.
        self._offset, self._last_line = 0, b""

    def read_new_lines(self, importer: SearchLogImporter) -> None:
        status = os.fstat(self.file.fileno())
        if (version := (status.st_size, status.st_mtime_ns)) == self._version:
            return
        # The line is not there if the file was truncated, or is compressed.
        if not self._last_line or not self._read_before(self._offset).rstrip(b"\r\n").endswith(
            self._last_line
        ):
            self._offset, self._repeats = 0, Counter()
        last_line, self._last_line = self._last_line, b""
        # A reused reader would return stale data from its buffer.
        with open(self.file.fileno(), "rb", closefd=False) as file:
            file.seek(self._offset)
            for block in _iter_complete_lines(file):
                importer.import_lines(block, self._repeats)
                last_line = next(filter(None, reversed(block)), last_line)
            end = file.tell()
        self._offset = end - len(self._read_before(end).rpartition(b"\n")[2])
        self._version, self._last_line = version, last_line

    def _read_before(self, offset: int) -> bytes:
        size = min(offset, MAX_LINE_BYTES)
        return os.pread(self.file.fileno(), size, offset - size)


def _iter_complete_lines(file: BufferedReader) -> Iterator[list[bytes]]:
    # A rotated file that is still being compressed is truncated; it is read again once it has grown.
    with contextlib.suppress(CampusError):
        yield from (block.lines for block in read_blocks(file) if not block.unfinished)
