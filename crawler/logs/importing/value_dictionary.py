"""Dictionary-encode a field across blocks, so that each distinct value is masked and parsed once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from campuscrawl.logs.parsing.columns import IntegerArray, TextColumn

_BYTES_PER_VALUE = 170
_ARROW_TYPES = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}


class ValueDictionary:
    """The distinct values of one field, identified by integer codes.

    `parse_values` converts a list of raw values to named tuples. `get_attribute` extracts from each tuple the
    value to keep in `cached_attributes`.
    """

    def __init__(
        self,
        parse_values: Callable[[list[Any]], Sequence[Any]],
        get_attribute: Callable[[Any], Any] | None = None,
    ) -> None:
        self._parse_values, self._get_attribute = parse_values, get_attribute
        self.clear_values()

    def clear_values(self) -> None:
        self._codes: dict[Any, int] = defaultdict(count().__next__)
        self._tables: list[pa.Table] = []
        #: The results of `get_attribute`, indexed by code.
        self.cached_attributes: list[Any] = []
        #: The approximate memory use of the values.
        self.size_bytes = 0

    def encode(self, column: TextColumn) -> IntegerArray:
        """Return the code of each row of `column`, parsing the values that are new."""
        known_count = len(self._codes)
        codes = np.fromiter(map(self._codes.__getitem__, column.values), np.int64, len(column.values))
        if added := list(islice(reversed(self._codes), len(self._codes) - known_count))[::-1]:
            rows = self._parse_values(added)
            types = type(rows[0]).__annotations__
            arrays = map(pa.array, zip(*rows, strict=True), (_ARROW_TYPES[type_] for type_ in types.values()))
            self._tables.append(pa.table(list(arrays), list(types)))
            self.cached_attributes += map(self._get_attribute, rows) if self._get_attribute else ()
            self.size_bytes += _BYTES_PER_VALUE * len(added) + 3 * sum(map(len, filter(None, added)))
        return codes[column.indices]

    def get_table(self) -> pa.Table:
        """Return the parsed values, with one row per code."""
        self._tables = [pa.concat_tables(self._tables).combine_chunks()]
        return self._tables[0]
