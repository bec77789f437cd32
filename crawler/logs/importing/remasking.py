"""The masking of imported requests, including those imported before a value in their URLs was known."""

import sqlite3
import sys
from functools import partial
from typing import Any

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.logs.backends import open_backend
from campuscrawl.logs.backends.catalog import CATALOG_PATH, has_logs, open_catalog, open_catalog_transaction
from campuscrawl.logs.backends.directory import get_log_directory
from campuscrawl.logs.backends.protocol import build_task_config
from campuscrawl.logs.parsing.paths import PathParser
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.urls.normalize import compute_digest

_URL_COLUMNS = ("path", "referer_path")
_FILES_PER_TASK = 20


class MaskingContext:
    """A scanner and the log directory, in a form that can be sent to an executor."""

    def __init__(self, config: Config, scanner: SensitiveDataScanner) -> None:
        self.config, self.directory = build_task_config(config), get_log_directory(config)
        self._url_values = scanner.url_values
        self._scanner: SensitiveDataScanner | None = scanner
        self._signature = ""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scanner": None, "_signature": self.get_scanner().signature}

    def get_scanner(self) -> SensitiveDataScanner:
        """Return the scanner. An executor first checks that it masks and writes as the driver would."""
        if self._scanner is None:
            # As in `Config.load`, the modules of `CAMPUS_DETECTORS` may be in the workspace.
            if str(self.config.root) not in sys.path:
                sys.path.append(str(self.config.root))
            scanner = SensitiveDataScanner(self.config, url_values=self._url_values)
            if scanner.signature != self._signature:
                raise CampusError(
                    "An executor's detectors differ from the driver's. "
                    "Install the same campuscrawl and CAMPUS_DETECTORS on every worker."
                )
            if not self.directory.has_file(CATALOG_PATH):
                raise CampusError(
                    "CAMPUS_LOG_DIRECTORY must be on a file system that every executor shares, "
                    f"got {self.directory.location}."
                )
            self._scanner = scanner
        return self._scanner


def remask_logs(config: Config, scanner: SensitiveDataScanner) -> None:
    """Rewrite the Parquet files that hold a value, unless `scanner`'s URL values were already applied."""
    if not has_logs(config):
        return
    with open_catalog(config) as catalog:
        if _is_current(catalog, scanner):
            return
    with open_catalog_transaction(config) as catalog:
        remask_parts(config, catalog, MaskingContext(config, scanner))


def remask_parts(config: Config, catalog: sqlite3.Connection, masking: MaskingContext) -> None:
    """Do the work of `remask_logs` within the open transaction of `catalog`."""
    if _is_current(catalog, masking.get_scanner()):
        return
    if paths := [path for (path,) in catalog.execute("SELECT path FROM parts")]:
        batches = [paths[start : start + _FILES_PER_TASK] for start in range(0, len(paths), _FILES_PER_TASK)]
        with open_backend(config) as backend:
            backend.map_tasks(partial(_remask_files, masking), batches)
    catalog.execute("REPLACE INTO masking VALUES (1, ?)", [_get_version(masking.get_scanner())])


def _is_current(catalog: sqlite3.Connection, scanner: SensitiveDataScanner) -> bool:
    return bool(
        catalog.execute("SELECT 1 FROM masking WHERE url_values = ?", [_get_version(scanner)]).fetchone()
    )


def _get_version(scanner: SensitiveDataScanner) -> str:
    return compute_digest(" ".join(scanner.url_values.record_ids))


def _remask_files(masking: MaskingContext, paths: list[str]) -> None:
    # Every crawl ends with `remask_logs`, and few have a file to rewrite.
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    from campuscrawl.logs.backends.parquet import write_table

    parser = PathParser(masking.get_scanner())
    for path in paths:
        with pq.ParquetFile(pa.BufferReader(masking.directory.read_bytes(path))) as file:
            original = requests = file.read()
        for name in _URL_COLUMNS:
            distinct = pc.unique(requests[name])
            values = distinct.to_pylist()
            if (masked := parser.mask_paths(values)) != values:
                column = pa.array(masked).take(pc.index_in(requests[name], distinct))
                requests = requests.set_column(requests.column_names.index(name), name, column)
        if requests is not original:
            write_table(masking.directory, path, requests)
