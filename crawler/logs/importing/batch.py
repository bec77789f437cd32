"""Buffer requests and write them to Parquet in a background thread."""

from concurrent.futures import Executor, Future

import numpy as np

from campuscrawl.logs.backends.catalog import ParquetPart
from campuscrawl.logs.backends.parquet import write_daily_files
from campuscrawl.logs.importing.context import ImportContext
from campuscrawl.logs.parsing.block_parser import ParsedBlock
from campuscrawl.logs.parsing.columns import BooleanMask, IntegerArray

MAX_ROWS = 200_000
#: The approximate memory limit of the value dictionaries. Above it, the largest is cleared.
MAX_VALUE_BYTES = 400 * 1024 * 1024


class RequestBuffer:
    """A request buffer that keeps filling while the thread `writer` writes its previous contents."""

    def __init__(self, context: ImportContext, writer: Executor) -> None:
        self.dictionaries = context.create_dictionaries()
        self._context, self._writer = context, writer
        #: Each maps a field to its numbers, or to its codes in `dictionaries`.
        self._blocks: list[dict[str, IntegerArray]] = []
        self._pending_write: Future[list[str]] | None = None
        self._written_paths: list[str] = []
        self._unfinished_parts: list[ParquetPart] = []

    def add_requests(
        self, parsed: ParsedBlock, clients: IntegerArray, mask: BooleanMask, unfinished: bool
    ) -> None:
        """Append the requests of `parsed` in `mask`. `clients` has the client code of every request."""
        if mask.any():
            columns = {name: numbers[mask] for name, numbers in parsed.numbers.items()}
            columns["client"] = clients[mask[parsed.numbers["time"] >= 0]]
            for name in ("request", "referer", "agent"):
                columns[name] = self.dictionaries[name].encode(parsed.texts[name].filter_rows(mask))
            if unfinished:
                # It has its own file, which is deleted when the complete line is imported.
                paths = self._submit_write(columns).result()
                self._unfinished_parts += [ParquetPart(path, True) for path in paths]
            else:
                self._blocks.append(columns)
        self._start_writing_if_full()

    def flush_requests(self) -> list[ParquetPart]:
        """Write the buffered requests and return the files written since the previous call."""
        self._start_writing()
        self._wait_for_write()
        parts = [ParquetPart(path, False) for path in self._written_paths] + self._unfinished_parts
        self._written_paths, self._unfinished_parts = [], []
        return parts

    def _start_writing_if_full(self) -> None:
        size_bytes = sum(dictionary.size_bytes for dictionary in self.dictionaries.values())
        if size_bytes > MAX_VALUE_BYTES or sum(len(block["time"]) for block in self._blocks) >= MAX_ROWS:
            self._start_writing()
        if size_bytes > MAX_VALUE_BYTES:
            max(self.dictionaries.values(), key=lambda dictionary: dictionary.size_bytes).clear_values()

    def _start_writing(self) -> None:
        blocks, self._blocks = self._blocks, []
        if blocks:
            self._wait_for_write()
            columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
            self._pending_write = self._submit_write(columns)

    def _submit_write(self, columns: dict[str, IntegerArray]) -> Future[list[str]]:
        tables = {name: dictionary.get_table() for name, dictionary in self.dictionaries.items()}
        return self._writer.submit(
            write_daily_files, self._context.directory, self._context.site, columns, tables
        )

    def _wait_for_write(self) -> None:
        pending_write, self._pending_write = self._pending_write, None
        if pending_write:
            self._written_paths += pending_write.result()
