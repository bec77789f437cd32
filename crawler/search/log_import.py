"""Import of another search service's log."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from pathlib import Path

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.lists.textfile import decode_text
from campuscrawl.logs.parsing.blocks import read_blocks
from campuscrawl.search.popular import sanitize_query
from campuscrawl.sensitive.scanner import SensitiveDataScanner
from campuscrawl.store.protocol import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import QUERIES
from campuscrawl.urls.normalize import compute_digest

MAX_LINE_LENGTH = 4096
_BATCH_SIZE = 2000
#: Identical lines have the same timestamp, so they are never this many lines apart.
_MAX_TRACKED_LINES = 400_000

# The word is arbitrary user input, so it extends to the last "total".
_LINE = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[ T]\s*+(\d\d?:\d\d:\d\d)(?:[,.](\d+))?[^{]*+"
    r"\{\s*+word\s*+:(.*),\s*+total\s*+:\s*+(\d{1,15})\s*+(?:,\s*+category\s*+:(.*))?\}\s*+$",
    re.IGNORECASE | re.ASCII,
)
_UNDECODED = re.compile(r"[\udc80-\udcff]")


@dataclass
class ImportCounts:
    """Line counts by outcome. Their sum is the number of non-empty lines."""

    imported: int = 0
    #: Searches that an earlier import counted.
    known: int = 0
    passed_over: int = 0
    #: Searches that are neither UTF-8 nor in CAMPUS_LEGACY_ENCODING.
    undecodable: int = 0


class SearchLogImporter:
    """Import searches idempotently: a record's id is derived from the content of its line."""

    def __init__(self, store: StoreBackend, config: Config) -> None:
        self.counts = ImportCounts()
        self._store = store
        self._legacy_encoding = config["CAMPUS_LEGACY_ENCODING"]
        self._sanitize_query = lru_cache(50_000)(partial(sanitize_query, SensitiveDataScanner(config)))

    def import_file(self, path: Path) -> None:
        repeats: Counter[str] = Counter()
        try:
            with path.open("rb") as file:
                for block in read_blocks(file):
                    self.import_lines(block.lines, repeats)
        except CampusError as error:
            raise type(error)(f"{path} was not read to its end: {error}") from error
        except OSError as error:
            raise CampusError(f"{path} cannot be read: {error.strerror}.") from error

    def import_lines(self, lines: list[bytes], repeats: Counter[str]) -> None:
        """Import `lines`. `repeats` counts the identical lines of one file, to give them distinct ids."""
        # Lines are decoded together, since one short word can be valid in both encodings.
        content = b"\n".join(lines)
        text = decode_text(content, self._legacy_encoding) if self._legacy_encoding else None
        texts = (text or content.decode(errors="surrogateescape")).replace("\r", "\n").split("\n")
        records = [record for line in texts if line.strip() and (record := self._parse_line(line))]
        for record in records:
            if len(repeats) > _MAX_TRACKED_LINES:
                for name in list(repeats)[: _MAX_TRACKED_LINES // 2]:
                    del repeats[name]
            name = f"{record['day']}-{compute_digest(repr(tuple(record.values())))}"
            repeats[name] += 1
            record["id"] = f"{name}-{repeats[name]}"
        for batch in iter_batches(records, _BATCH_SIZE):
            known = self._store.get(QUERIES, [record["id"] for record in batch], [])
            save_records(
                self._store,
                [WriteOperation("create", QUERIES, record) for record in batch if record["id"] not in known],
            )
            self.counts.known += len(known)
            self.counts.imported += len(batch) - len(known)

    def _parse_line(self, line: str) -> Record | None:
        if len(line) <= MAX_LINE_LENGTH and (match := _LINE.search(line)):
            year, month, day, time, fraction, word, total, category = match.groups("")
            if _UNDECODED.search(word + category):
                self.counts.undecodable += 1
                return None
            with contextlib.suppress(ValueError):
                when = date(int(year), int(month), int(day)).isoformat()
                if term := self._sanitize_query(word.strip()):
                    return {
                        "day": when,
                        "time": f"{when}T{time:0>8}.{fraction:0<3}",
                        "word": term,
                        "total": int(total),
                        "category": self._sanitize_query(category.strip()),
                    }
        self.counts.passed_over += 1
        return None
