"""Import of log files. Each file is imported atomically, and each line at most once."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from campuscrawl.config import Config
from campuscrawl.logs.backends import open_backend
from campuscrawl.logs.backends.catalog import add_parts, open_catalog_transaction
from campuscrawl.logs.backends.requirements import check_spark_requirements
from campuscrawl.logs.importing.batch import RequestBuffer
from campuscrawl.logs.importing.block_index import index_block
from campuscrawl.logs.importing.context import ImportContext
from campuscrawl.logs.importing.distributed import import_distributed
from campuscrawl.logs.importing.remasking import MaskingContext, remask_parts
from campuscrawl.logs.importing.source import ImportResult, SourceImporter, import_source
from campuscrawl.logs.parsing.blocks import STANDARD_INPUT, find_files, open_log_file, read_blocks
from campuscrawl.logs.parsing.line_parser import LineParser
from campuscrawl.logs.parsing.log_format import LogFormat
from campuscrawl.logs.parsing.sites import parse_site
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.store import open_store
from campuscrawl.store.url_values import load_url_values


def import_logs(
    config: Config,
    files: Iterable[str | Path],
    site: str,
    *,
    log_format: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[ImportResult]:
    """Import `files`, with `site` as the host of lines that name none.

    `progress` receives the work done and the total, which is 0 for a pipe.
    """
    check_spark_requirements(config)
    site, paths = parse_site(site), find_files(files)
    line_parser = LineParser(
        LogFormat(log_format) if log_format and log_format not in ("common", "combined") else None
    )
    with closing(open_store(config)) as store:
        scanner = SensitiveDataScanner(config, url_values=load_url_values(store))
    masking = MaskingContext(config, scanner)
    context = ImportContext(config, masking, site)
    named_paths = [(scanner.mask_text(os.fsencode(path).decode(errors="replace")), path) for path in paths]
    with open_catalog_transaction(config) as catalog:
        remask_parts(config, catalog, masking)
        # Executors cannot read a pipe, and a staged copy would hold unmasked text.
        if config["CAMPUS_SPARK_URL"] and all(map(_is_regular_file, paths)):
            with open_backend(config) as backend:
                return import_distributed(backend, catalog, context, named_paths, line_parser, progress)
        return _import_sequentially(catalog, context, named_paths, line_parser, progress)


def _import_sequentially(
    catalog: sqlite3.Connection,
    context: ImportContext,
    named_paths: list[tuple[str, Path]],
    line_parser: LineParser,
    progress: Callable[[int, int], None],
) -> list[ImportResult]:
    """Import `named_paths` in this process, in one pass."""
    sizes = [path.stat().st_size if _is_regular_file(path) else 0 for _, path in named_paths]
    total_size = sum(sizes)

    def add_file(path: Path, preceding_size: int, source: SourceImporter) -> None:
        buffer.flush_requests()  # These are of a rolled back attempt, so the cleanup deletes their files.
        with open_log_file(path) as file:
            for block, parsed in context.parse_blocks(read_blocks(file), line_parser):
                index, clients = index_block(block, parsed, buffer.dictionaries["client"])
                buffer.add_requests(parsed, clients, source.add_block(index), block.unfinished)
                progress(preceding_size + (file.tell() if file.seekable() else 0), total_size)
        add_parts(catalog, buffer.flush_requests(), source.id)

    results, preceding_size = [], 0
    with ThreadPoolExecutor(1) as writer:
        buffer = RequestBuffer(context, writer)
        for (name, path), size in zip(named_paths, sizes, strict=True):
            add_blocks = partial(add_file, path, preceding_size)
            results.append(
                import_source(catalog, context, name, add_blocks, can_repeat=_is_regular_file(path))
            )
            preceding_size += size
        buffer.flush_requests()
    return results


def _is_regular_file(path: Path) -> bool:
    return path != STANDARD_INPUT and path.is_file()
