"""CSV that Excel opens with CJK intact and with no cell turned into a formula."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO


def write_csv(out: TextIO, fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    out.write("\ufeff")
    writer = csv.writer(out)
    writer.writerow(fields)
    writer.writerows([_escape_cell(row.get(field)) for field in fields] for row in rows)


def _escape_cell(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.lstrip(" \n").startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return value
