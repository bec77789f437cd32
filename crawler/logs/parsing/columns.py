"""Dictionary-encoded text columns. Log lines repeat their values, so a row stores only an index."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

IntegerArray = NDArray[np.int64]
BooleanMask = NDArray[np.bool_]


@dataclass
class TextColumn:
    """One text field of a block of lines. The value of row i is `values[indices[i]]`."""

    values: list[Any]
    indices: IntegerArray

    @classmethod
    def from_slices(cls, text: bytes, starts: IntegerArray, ends: IntegerArray, present: BooleanMask) -> Self:
        """Build a column from the slices `starts[i]:ends[i]` of `text`, with None where `present` is false.

        Only distinct slices are converted to Python objects.
        """
        offsets = np.column_stack([starts[present], ends[present]]).ravel()
        column = cls([None], np.zeros(len(present), np.int64))
        if len(offsets):
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
            slices_and_gaps = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
            slices = slices_and_gaps.take(np.arange(0, len(offsets), 2)).dictionary_encode()
            column.values += slices.dictionary.to_numpy(zero_copy_only=False).tolist()
            column.indices[present] = slices.indices.to_numpy() + 1
        return column

    def __getitem__(self, row: int) -> Any:
        return self.values[self.indices[row]]

    def __setitem__(self, row: int, value: Any) -> None:
        self.indices[row] = len(self.values)
        self.values.append(value)

    def filter_rows(self, mask: BooleanMask) -> "TextColumn":
        """Return a column of the rows in `mask`, without unused values."""
        indices, used = self.indices[mask], np.zeros(len(self.values), bool)
        used[indices] = True
        return TextColumn(list(compress(self.values, used.tolist())), (used.cumsum() - 1)[indices])
