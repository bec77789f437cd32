"""Import on executors, in four stages. The driver handles only the catalog and the paths of files.

1. One task for each file divides it into splits.
2. One task for each split parses it, and stages its `BlockIndex` records.
3. One task deduplicates the indexes against a copy of the catalog, and stages the masks of new requests.
4. One task for each split that has new requests parses it again, masks them and writes Parquet.

A task writes only new, uniquely named files, and returns their paths. The output of a task that was killed is
therefore never listed in the catalog, and is deleted at the end of the transaction.
"""

import gc
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from xxhash import xxh3_64_digest

from campuscrawl.errors import CampusError
from campuscrawl.logs.backends.catalog import ParquetPart, add_parts, load_catalog
from campuscrawl.logs.backends.directory import STAGING, generate_path
from campuscrawl.logs.backends.protocol import LogBackend
from campuscrawl.logs.importing import splits
from campuscrawl.logs.importing.batch import MAX_VALUE_BYTES, RequestBuffer
from campuscrawl.logs.importing.block_index import BlockIndex, index_block
from campuscrawl.logs.importing.context import GC_THRESHOLD, ImportContext
from campuscrawl.logs.importing.source import ImportResult, SourceImporter, import_source
from campuscrawl.logs.importing.splits import FileSplit, split_file
from campuscrawl.logs.parsing.line_parser import LineParser

_STAGE_COUNT = 4
#: The fields of a `BlockIndex` that are staged as JSON. Its arrays follow as bytes.
_HEADER_FIELDS = "start", "unfinished", "hosts", "shared", "quote_count"
_DIGEST_BYTES = 8


class IndexedFile(NamedTuple):
    """The masked name of a file, and each of its splits with the path of its staged index."""

    name: str
    splits: list[tuple[FileSplit, str]]


class WriteTask(NamedTuple):
    """A split that has new requests."""

    name: str
    source: int
    split: FileSplit
    #: The staged file that has, for each block, the digest of its keys and the mask of its new requests.
    mask_path: str
    block_count: int


def import_distributed(
    backend: LogBackend,
    catalog: sqlite3.Connection,
    context: ImportContext,
    named_paths: list[tuple[str, Path]],
    line_parser: LineParser,
    progress: Callable[[int, int], None],
) -> list[ImportResult]:
    """Import `named_paths`, which every executor must be able to read, into `catalog`."""
    splits_by_file = backend.map_tasks(
        partial(split_file, line_parser=line_parser, split_bytes=splits.SPLIT_BYTES),
        [path.resolve() for _, path in named_paths],
    )
    progress(1, _STAGE_COUNT)
    all_splits = [split for file_splits in splits_by_file for split in file_splits]
    index_paths = iter(backend.map_tasks(partial(_index_split, context), all_splits))
    files = [
        IndexedFile(name, [(split, next(index_paths)) for split in file_splits])
        for (name, _), file_splits in zip(named_paths, splits_by_file, strict=True)
    ]
    progress(2, _STAGE_COUNT)
    [(content, results, tasks)] = backend.map_tasks(
        partial(_deduplicate_files, context, files), [catalog.serialize()]
    )
    catalog.deserialize(content)
    progress(3, _STAGE_COUNT)
    for task, parts in zip(tasks, backend.map_tasks(partial(_write_split, context), tasks), strict=True):
        add_parts(catalog, parts, task.source)
    progress(4, _STAGE_COUNT)
    return results


def _index_split(context: ImportContext, split: FileSplit) -> str:
    """Stage the indexes of the blocks of `split`, followed by any read error, and return the path."""
    gc.set_threshold(GC_THRESHOLD)
    path, clients = generate_path(STAGING, "index"), context.create_dictionaries()["client"]
    with context.directory.open_output(path) as file:
        try:
            for block, parsed in context.parse_blocks(split.read_blocks(), split.line_parser):
                index, _ = index_block(block, parsed, clients)
                header = {name: getattr(index, name) for name in _HEADER_FIELDS}
                header |= {"line_count": len(index.keys), "causes": list(index.causes.items())}
                file.write(orjson.dumps(header) + b"\n")
                for array in index.times, index.keys, index.find_distinctive_lines():
                    file.write(array.tobytes())
                if clients.size_bytes > MAX_VALUE_BYTES:
                    clients.clear_values()
        except CampusError as error:
            file.write(orjson.dumps({"error": str(error)}) + b"\n")
    return path


def _read_indexes(context: ImportContext, split: FileSplit, path: str) -> Iterator[BlockIndex]:
    with context.directory.open_input(path) as file:
        while header_line := file.readline():
            header = orjson.loads(header_line)
            if "error" in header:
                raise CampusError(header["error"])
            line_count = header["line_count"]
            yield BlockIndex(
                **{name: header[name] for name in _HEADER_FIELDS},
                times=np.frombuffer(file.read(8 * line_count), np.int64),
                keys=np.frombuffer(file.read(8 * line_count), np.uint64),
                causes=dict(header["causes"]),
                find_distinctive_lines=np.frombuffer(file.read(line_count), np.bool_).copy,
                read_line=partial(split.read_line, header["start"]),
            )


def _deduplicate_files(
    context: ImportContext, files: list[IndexedFile], content: bytes
) -> tuple[bytes, list[ImportResult], list[WriteTask]]:
    """Add `files` to the serialized catalog `content`, and return it with the results and tasks."""
    results, tasks, file_tasks = [], [], list[WriteTask]()

    def add_file(file: IndexedFile, source: SourceImporter) -> None:
        file_tasks.clear()
        for split, index_path in file.splits:
            mask_path, block_count = generate_path(STAGING, "masks"), 0
            with context.directory.open_output(mask_path) as output:
                for number, index in enumerate(_read_indexes(context, split, index_path), 1):
                    mask = source.add_block(index)
                    output.write(xxh3_64_digest(index.keys.tobytes()) + np.packbits(mask).tobytes())
                    block_count = number if mask.any() else block_count
            if block_count:
                file_tasks.append(WriteTask(file.name, source.id, split, mask_path, block_count))

    with closing(load_catalog(content)) as catalog:
        for file in files:
            results.append(import_source(catalog, context, file.name, partial(add_file, file)))
            tasks += [] if results[-1].error else file_tasks
        return catalog.serialize(), results, tasks


def _write_split(context: ImportContext, task: WriteTask) -> list[ParquetPart]:
    """Write the new requests of `task`. Raise `CampusError` unless its lines are those that were indexed."""
    gc.set_threshold(GC_THRESHOLD)
    blocks, block_count = islice(task.split.read_blocks(), task.block_count), 0
    with ThreadPoolExecutor(1) as writer, context.directory.open_input(task.mask_path) as masks:
        buffer = RequestBuffer(context, writer)
        try:
            for block, parsed in context.parse_blocks(blocks, task.split.line_parser):
                index, clients = index_block(block, parsed, buffer.dictionaries["client"])
                if masks.read(_DIGEST_BYTES) != xxh3_64_digest(index.keys.tobytes()):
                    break
                bits = np.frombuffer(masks.read((len(block.lines) + 7) // 8), np.uint8)
                mask = np.unpackbits(bits, count=len(block.lines)).astype(bool)
                buffer.add_requests(parsed, clients, mask, block.unfinished)
                block_count += 1
            if block_count < task.block_count:
                raise CampusError("it was rotated or rewritten during the import")
        except CampusError as error:
            raise CampusError(f"Nothing was imported, because of {task.name}: {error}.") from error
        return buffer.flush_requests()
