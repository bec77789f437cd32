"""Write requests to Parquet files, partitioned by UTC day."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from campuscrawl.logs.backends.directory import LogDirectory, generate_path
from campuscrawl.logs.parsing.columns import IntegerArray
from campuscrawl.logs.parsing.timestamps import SECONDS_PER_DAY
from campuscrawl.timestamps import format_timestamp


def write_daily_files(
    directory: LogDirectory, site: str, fields: dict[str, IntegerArray], tables: dict[str, pa.Table]
) -> list[str]:
    """Write one file per day for `site` in `directory`, and return the paths.

    `fields` holds the numbers or codes of each field, and `tables` the parsed value of each code.
    """
    days = fields["time"] // SECONDS_PER_DAY
    order = np.argsort(days, kind="stable")
    files = []
    for rows in np.split(order, np.flatnonzero(np.diff(days[order])) + 1):
        day = format_timestamp(int(fields["time"][rows[0]]))[:10]
        files.append(generate_path(f"site={site}/day={day}", "parquet"))
        write_table(
            directory,
            files[-1],
            _build_request_table({name: column[rows] for name, column in fields.items()}, tables),
        )
    return files


def _build_request_table(fields: dict[str, IntegerArray], tables: dict[str, pa.Table]) -> pa.Table:
    columns = {"time": fields["time"], "status": fields["status"].astype(np.int16), "bytes": fields["bytes"]}
    for field, table in tables.items():
        codes = pa.array(fields[field]).dictionary_encode()
        used = table.take(codes.dictionary)
        for name, values in zip(used.column_names, used.columns, strict=True):
            # Parquet also dictionary-encodes text, so this saves it from hashing every row's value.
            compact = values.dictionary_encode() if values.type == pa.string() else values
            columns[name] = compact.take(codes.indices)
    columns["visitor"] = pc.bit_wise_xor(columns.pop("address_hash"), columns.pop("agent_hash"))
    has_own_referer = columns.pop("is_own_referer")
    return pa.table(columns | {name: pc.or_(columns[name], has_own_referer) for name in ("robot", "own")})


def write_table(directory: LogDirectory, path: str, requests: pa.Table) -> None:
    """Atomically write `requests` to `path` in `directory`."""
    content = pa.BufferOutputStream()
    dictionary_columns = [name for name in requests.column_names if name not in ("time", "bytes")]
    pq.write_table(
        requests, content, use_dictionary=dictionary_columns, write_statistics=["time"], store_schema=False
    )
    directory.write_bytes(path, content.getvalue())
