"""Detect which lines of a file were already imported, under any file name.

Equality is not sufficient: a log repeats lines, and two servers can log the same request in the same second.
A line is a duplicate only if it matches a line of an earlier source that this file overlaps.

Matching lines that are distinctive confirm an overlap. Repetitive ones do not, because a load balancer's
health checks are identical on all its servers. They are duplicates only if the two files do not diverge,
that is, have different lines before, between or after the matching ones.
"""

import sqlite3
from collections.abc import Callable, Iterator, Set
from functools import cache
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from campuscrawl.logs.backends.directory import LogDirectory
from campuscrawl.logs.backends.line_keys import KeyWriter
from campuscrawl.logs.backends.other_lines import read_other_lines, replace_other_lines
from campuscrawl.logs.importing.block_index import KeyArray
from campuscrawl.logs.importing.key_matching import IndexArray, align_keys, match_keys
from campuscrawl.logs.parsing.columns import BooleanMask

#: This many consecutive matching lines indicate an overlap, and this many distinctive ones confirm it.
MIN_MATCHING_RUN = 8
_ALL_MATCHED = np.zeros(1, bool)


class DivergenceError(Exception):
    """Lines were matched with `sources`, which then proved to be another server's log."""

    def __init__(self, sources: set[int]) -> None:
        self.sources = sources


class LineSegment(NamedTuple):
    """Consecutive lines of an earlier source."""

    id: int
    source: int
    source_line_count: int
    #: The ID of the preceding segment or 0, and its source unless it has been removed.
    follows: int
    preceding_source: int | None
    keys: KeyArray


class LineDeduplicator:
    """Matches the blocks of `source` against the segments of earlier sources in `catalog`.

    `excluded_sources` are never matched. None means that the file cannot be read again, so `DivergenceError`
    is not raised.
    """

    def __init__(
        self,
        catalog: sqlite3.Connection,
        directory: LogDirectory,
        source: int,
        site: str,
        excluded_sources: Set[int] | None,
    ) -> None:
        self._catalog, self._directory, self._source, self._site = catalog, directory, source, site
        self._excluded_sources, self._key_writer = excluded_sources, KeyWriter(directory)
        self._overlapped: set[int] = set()
        #: Each overlapped source that no distinctive line has confirmed, and the source that it continues.
        self._unconfirmed: dict[int, int | None] = {}
        #: The segment that matched the last line of the previous block, if its source is unconfirmed.
        self._open_segment: LineSegment | None = None
        #: For each segment with a match, the mask of its unmatched lines. Each matches at most one line.
        self._unmatched: dict[int, BooleanMask] = {}
        #: The ID of the segment that holds the latest lines of this file, or 0.
        self._latest_id = 0
        self._at_start = True

    def find_new_lines(
        self,
        keys: KeyArray,
        time_range: tuple[int, int],
        find_distinctive_lines: Callable[[], BooleanMask],
        unfinished: bool,
    ) -> BooleanMask:
        """Return the mask of the `keys` that no earlier source has within `time_range`."""
        is_new, find_distinctive_lines = np.ones(len(keys), bool), cache(find_distinctive_lines)
        # The segments of unconfirmed sources, by the index of the line after their last match.
        segments_by_end = {0: self._open_segment}
        for segment in self._iter_segments(time_range):
            unmatched = self._unmatched.get(segment.id, np.ones(len(segment.keys), bool))
            indices, known_indices = match_keys(keys, is_new, segment.keys, unmatched)
            if not len(indices) or not self._is_overlap(segment, keys, indices, known_indices):
                continue
            if self._is_confirmed(segment) or _is_distinctive(find_distinctive_lines()[indices]):
                self._unconfirmed.pop(segment.source, None)
            elif aligned := self._align_segment(segment, unmatched, keys, is_new, len(indices)):
                indices, known_indices = aligned
                self._unconfirmed.setdefault(segment.source, segment.preceding_source)
                segments_by_end[indices[-1] + 1] = segment
            else:
                continue
            self._overlapped.add(segment.source)
            self._latest_id = segment.id
            is_new[indices] = unmatched[known_indices] = False
            self._unmatched[segment.id] = unmatched if unmatched.any() else _ALL_MATCHED
            if not is_new.any():
                break
        self._at_start, self._open_segment = False, segments_by_end.pop(len(keys), None)
        for end, last_segment in segments_by_end.items():
            if last_segment and is_new[end] and not unfinished:
                self._check_divergence(last_segment)
        return is_new

    def is_older_copy(self) -> bool:
        """Return whether the lines read so far end inside an earlier import that has further lines."""
        return self._latest_id in self._unmatched and self._has_further_lines(self._latest_id)

    def record_segment(
        self, keys: KeyArray, time_range: tuple[int, int], shared: bool, unfinished: bytes | None
    ) -> None:
        """Record `keys` as a segment. `unfinished` is the line itself if it has no terminator.

        `shared` lines have a virtual host, so they match under any `--site`.
        """
        execute = self._catalog.execute
        location = self._key_writer.add_keys(keys.astype("<u8").tobytes())
        row = self._source, *time_range, shared, self._latest_id, bool(unfinished), *location
        cursor = execute("INSERT INTO segments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        self._latest_id = cursor.lastrowid or 0
        if unfinished:
            checksum = xxh3_64_hexdigest(unfinished)
            execute(
                "INSERT INTO unfinished_lines VALUES (?, ?, ?)", (self._source, len(unfinished), checksum)
            )
        else:
            execute("UPDATE sources SET lines = lines + ? WHERE id = ?", (len(keys), self._source))

    def flush_segments(self) -> None:
        """Write the keys of the recorded segments, so that later sources can match them."""
        self._key_writer.flush_keys()

    def delete_partial_line(self, read_line: Callable[[], bytes]) -> None:
        """Delete the prefix of a line that an earlier import stored while the server was still writing it."""
        query = """SELECT source, lines, length, checksum FROM unfinished_lines JOIN sources ON id = source
                   WHERE site = ?"""
        read_line = cache(read_line)
        for source, lines, length, checksum in self._catalog.execute(query, (self._site,)).fetchall():
            if lines and source not in self._overlapped:
                continue
            if length < len(read_line()) and checksum == xxh3_64_hexdigest(read_line()[:length]):
                self._catalog.execute("DELETE FROM unfinished_lines WHERE source = ?", (source,))
                for table in ("parts", "other_lines"):
                    statement = f"DELETE FROM {table} WHERE source = ? AND (unfinished OR ?)"
                    self._catalog.execute(statement, (source, not lines))

    def drop_known_skipped(self, cause: str) -> int:
        """Delete the already imported skipped lines with `cause`, and return the number that remain.

        Empty lines and directives are identical in all logs, so they are deduplicated by count: those in
        excess of the overlapped sources' total are new.
        """
        query = "SELECT path, count FROM other_lines WHERE source = ? AND kind = ? ORDER BY rowid"
        execute = self._catalog.execute
        known_count = sum(
            count for source in self._overlapped for _, count in execute(query, (source, cause))
        )
        for path, count in execute(query, (self._source, cause)).fetchall():
            if known_count > 0:
                lines = read_other_lines(self._directory, path)[known_count:] if known_count < count else []
                replace_other_lines(self._catalog, self._directory, path, lines)
            known_count -= count
        return max(-known_count, 0)

    def remove_source(self) -> None:
        """Delete this source, which added no lines and so can never be overlapped.

        Its skipped lines move to the latest source that it overlaps.
        """
        execute = self._catalog.execute
        if self._overlapped:
            execute(
                "UPDATE other_lines SET source = ? WHERE source = ?", (max(self._overlapped), self._source)
            )
        execute("DELETE FROM other_lines WHERE source = ?", (self._source,))
        execute("DELETE FROM sources WHERE id = ?", (self._source,))

    def _iter_segments(self, time_range: tuple[int, int]) -> Iterator[LineSegment]:
        query = """SELECT this.id, this.source, lines, this.follows, preceding.source,
                          this.path, this.start, this.size
                   FROM segments AS this INDEXED BY segments_by_time JOIN sources ON sources.id = this.source
                   LEFT JOIN segments AS preceding ON preceding.id = this.follows
                   WHERE this.last >= ? AND this.first <= ? AND this.source != ? AND (site = ? OR this.shared)
                   ORDER BY 1"""
        for row in self._catalog.execute(query, (*time_range, self._source, self._site)).fetchall():
            segment_id, source, line_count, follows, preceding_source, *location = row
            if self._unmatched.get(segment_id) is not _ALL_MATCHED and source not in (
                self._excluded_sources or ()
            ):
                keys = np.frombuffer(self._directory.read_bytes(*location), "<u8")
                yield LineSegment(segment_id, source, line_count, follows, preceding_source, keys)

    def _is_overlap(
        self, segment: LineSegment, keys: KeyArray, indices: IndexArray, known_indices: IndexArray
    ) -> bool:
        """Return whether the matches of `keys` at `indices` are too many to be a coincidence."""
        if (
            segment.source in self._overlapped
            or (segment.follows and segment.follows == self._latest_id and 0 in known_indices)
            or len(indices) >= segment.source_line_count
        ):
            return True
        steps = MIN_MATCHING_RUN - 1
        if len(indices) > steps and (indices[steps:] - indices[:-steps] == steps).any():
            return True
        # Fewer suffice if they are a prefix of this file, and either all of it or a suffix of the other.
        if not self._at_start or indices[-1] != len(indices) - 1:
            return False
        is_whole, is_varied = len(indices) == len(keys), len(np.unique(keys[indices])) > 1
        return bool(
            (is_whole and known_indices[0] == 0)
            or (is_varied and (is_whole or known_indices.max() == len(segment.keys) - 1))
        )

    def _is_confirmed(self, segment: LineSegment) -> bool:
        """Return whether `segment` belongs to or continues a source whose overlap has been confirmed."""
        sources = {segment.source, segment.preceding_source} & self._overlapped
        return bool(sources - self._unconfirmed.keys())

    def _align_segment(
        self,
        segment: LineSegment,
        unmatched: BooleanMask,
        keys: KeyArray,
        is_new: BooleanMask,
        match_count: int,
    ) -> tuple[IndexArray, IndexArray] | None:
        """Return the indices at which `keys` and `segment` are one run of lines, or None if they diverge."""
        indices, known_indices = np.flatnonzero(is_new), np.flatnonzero(unmatched)
        if not (spans := align_keys(keys[indices], segment.keys[known_indices])):
            return None
        indices, known_indices = indices[spans[0]], known_indices[spans[1]]
        has_earlier_lines = not self._at_start or indices[0] > 0
        has_other_earlier_lines = spans[1].start > 0 or segment.preceding_source not in {
            None,
            *self._overlapped,
        }
        if 2 * len(indices) < match_count or (has_earlier_lines and has_other_earlier_lines):
            return None
        return indices, known_indices

    def _check_divergence(self, segment: LineSegment) -> None:
        """Raise `DivergenceError` if the log of `segment` continues, where this file has a different line."""
        if self._excluded_sources is None or not self._has_further_lines(segment.id):
            return
        sources: set[int] = set()
        source: int | None = segment.source
        while source is not None and source in self._unconfirmed and source not in sources:
            sources.add(source)
            source = self._unconfirmed[source]
        if sources:
            raise DivergenceError(sources)

    def _has_further_lines(self, segment_id: int) -> bool:
        """Return whether the log of a segment has terminated lines after those that this file matched."""
        query = "SELECT 1 FROM segments WHERE follows = ? AND NOT unfinished"
        return bool(self._unmatched[segment_id][-1] or self._catalog.execute(query, (segment_id,)).fetchone())


def _is_distinctive(mask: BooleanMask) -> bool:
    """Return whether enough matching lines are distinctive, according to `mask`, to confirm an overlap."""
    return bool(mask.sum() >= min(MIN_MATCHING_RUN, len(mask) // 2 + 1))
