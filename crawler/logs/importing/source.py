"""Import one file, classifying each line as already imported, skipped, rejected or a request."""

import sqlite3
from collections.abc import Callable, Set
from dataclasses import dataclass, field

import numpy as np

from campuscrawl.errors import CampusError
from campuscrawl.logs.backends.other_lines import OtherLineWriter
from campuscrawl.logs.importing.block_index import BlockIndex
from campuscrawl.logs.importing.context import ImportContext
from campuscrawl.logs.importing.deduplication import DivergenceError, LineDeduplicator
from campuscrawl.logs.parsing.columns import BooleanMask, IntegerArray
from campuscrawl.logs.parsing.fields import DIRECTIVE, EMPTY_LINE, SKIPPED_CAUSES

#: A file that starts with this many rejected lines is not an access log.
MAX_LEADING_REJECTS = 10_000
_ALL_TIME = (0, 2**32)


@dataclass
class ImportResult:
    """The result of importing one file. The field names are keys of the JSON output."""

    file: str
    requests: int = 0
    rejected: int = 0
    directives: int = 0
    empty_lines: int = 0
    #: The number of lines that an earlier import counted.
    known: int = 0
    hosts: list[str] = field(default_factory=list)
    #: The reason that the file was not imported, or None.
    error: str | None = None


class SourceImporter:
    """One attempt to add the file `name` to `catalog`. The caller writes the requests that it selects.

    `excluded_sources` is passed to `LineDeduplicator`.
    """

    def __init__(
        self,
        catalog: sqlite3.Connection,
        context: ImportContext,
        name: str,
        excluded_sources: Set[int] | None,
    ) -> None:
        self._site, self._catalog = context.site, catalog
        cursor = catalog.execute("INSERT INTO sources (site, file) VALUES (?, ?)", (context.site, name))
        self.id = cursor.lastrowid or 0
        self._deduplicator = LineDeduplicator(
            catalog, context.directory, self.id, context.site, excluded_sources
        )
        self._other_lines = OtherLineWriter(catalog, context.directory, self.id)
        self._result = ImportResult(name)
        self._line_count = 0
        self._latest_time: int | None = None
        self._first_cause = ""
        self._expected_quote_count = 0
        self._is_previous_line_new = False

    def add_block(self, block: BlockIndex) -> BooleanMask:
        """Record the lines of `block` that are new, and return the mask of the requests among them."""
        self._line_count += len(block.times)
        valid, skipped = block.times >= 0, np.zeros(len(block.times), bool)
        skipped[[index for index, cause in block.causes.items() if cause in SKIPPED_CAUSES]] = True
        self._record_other_lines(block, skipped)
        if skipped.all():
            return valid
        if not self._first_cause and not valid[first := int(skipped.argmin())]:
            self._first_cause = f"line {block.start + first}: {block.causes[first]}"

        is_new = self._find_new_lines(block, ~skipped)
        self._result.hosts = sorted({*self._result.hosts, *block.hosts})
        self._result.rejected += self._record_other_lines(block, is_new & ~valid)
        self._result.requests += int((is_new & valid).sum())

        if valid.any():
            self._latest_time = int(block.times[valid][-1])
        elif self._result.rejected >= MAX_LEADING_REJECTS:
            self._require_request()
        return is_new & valid

    def finish_import(self) -> ImportResult:
        """Complete the source and return the result. Raise `CampusError` if no line is a request."""
        self._require_request()
        self._other_lines.flush_lines()
        self._deduplicator.flush_segments()
        result = self._result
        hosts = [(host, self._site) for host in result.hosts if result.requests]
        self._catalog.executemany("INSERT OR IGNORE INTO hosts VALUES (?, ?)", hosts)
        result.directives, result.empty_lines = map(
            self._deduplicator.drop_known_skipped, (DIRECTIVE, EMPTY_LINE)
        )
        result.known = (
            self._line_count - result.requests - result.rejected - result.directives - result.empty_lines
        )
        if not result.requests and not result.rejected:
            self._deduplicator.remove_source()
        return result

    def _find_new_lines(self, block: BlockIndex, counted: BooleanMask) -> BooleanMask:
        valid = block.times >= 0
        time_range, is_new = self._get_time_range(block.times[valid]), counted.copy()
        is_new[counted] = self._deduplicator.find_new_lines(
            block.keys[counted], time_range, lambda: block.find_distinctive_lines()[counted], block.unfinished
        )
        # A copy of a log may end in the middle of a line that an earlier import read completely.
        is_truncated = block.unfinished and (not valid[0] or block.quote_count < self._expected_quote_count)
        if is_truncated and self._deduplicator.is_older_copy():
            is_new[0] = False
        self._expected_quote_count = block.quote_count or self._expected_quote_count
        if is_new.any():
            # Only the first line of a run of new lines can complete a partial line.
            first_new = int(is_new.argmax())
            if not self._is_previous_line_new or first_new > counted.argmax():
                self._deduplicator.delete_partial_line(lambda: block.read_line(first_new))
            self._deduplicator.record_segment(
                block.keys[is_new], time_range, block.shared, block.read_line(0) if block.unfinished else None
            )
        self._is_previous_line_new = bool(is_new[counted][-1])
        return is_new

    def _get_time_range(self, times: IntegerArray) -> tuple[int, int]:
        """Return the range of `times`, extended back to the previous request to cover untimed lines."""
        if self._latest_time is not None:
            times = np.append(times, self._latest_time)
        return (int(times.min()), int(times.max())) if len(times) else _ALL_TIME

    def _record_other_lines(self, block: BlockIndex, mask: BooleanMask) -> int:
        """Record the lines in `mask` with the preceding request's time, and return their count."""
        times, indices = block.times, np.flatnonzero(mask)
        requests = np.flatnonzero(times >= 0)
        request_times = [self._latest_time] * len(indices)
        if len(requests):
            request_times = times[requests[np.maximum(np.searchsorted(requests, indices) - 1, 0)]].tolist()
        rows = [
            (block.start + index, block.causes[index], time)
            for index, time in zip(indices.tolist(), request_times, strict=True)
        ]
        self._other_lines.add_lines(rows, block.unfinished)
        return len(rows)

    def _require_request(self) -> None:
        if self._latest_time is None and self._first_cause:
            raise CampusError(
                f"no line is a request ({self._first_cause}); if it is an access log, pass its --format"
            )


def import_source(
    catalog: sqlite3.Connection,
    context: ImportContext,
    name: str,
    add_blocks: Callable[[SourceImporter], None],
    *,
    can_repeat: bool = True,
) -> ImportResult:
    """Add the file `name` to `catalog` entirely or not at all. `add_blocks` must add each block, in order.

    If `can_repeat`, it is called again when lines that seemed to be duplicates prove to be another server's.
    """
    excluded_sources: set[int] = set()
    while True:
        catalog.execute("SAVEPOINT file")
        try:
            source = SourceImporter(catalog, context, name, excluded_sources if can_repeat else None)
            add_blocks(source)
            return source.finish_import()
        except DivergenceError as error:
            catalog.execute("ROLLBACK TO file")
            excluded_sources |= error.sources
        except CampusError as error:
            catalog.execute("ROLLBACK TO file")
            return ImportResult(name, error=str(error))
        finally:
            catalog.execute("RELEASE file")
