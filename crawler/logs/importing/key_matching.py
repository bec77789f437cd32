"""Compare two sequences of line keys."""

import numpy as np
from numpy.typing import NDArray

from campuscrawl.logs.importing.block_index import KeyArray

IndexArray = NDArray[np.intp]


def match_keys(
    keys: KeyArray, mask: NDArray[np.bool_], known_keys: KeyArray, known_mask: NDArray[np.bool_]
) -> tuple[IndexArray, IndexArray]:
    """Match the equal keys within both masks one to one, and return their indices in the order of `keys`."""
    known_indices = np.flatnonzero(known_mask & _find_candidates(known_keys, keys))
    indices = np.flatnonzero(mask & _find_candidates(keys, known_keys[known_indices]))
    _, left, right = np.intersect1d(
        _make_keys_unique(keys[indices]),
        _make_keys_unique(known_keys[known_indices]),
        assume_unique=True,
        return_indices=True,
    )
    order = np.argsort(left)
    return indices[left[order]], known_indices[right[order]]


def align_keys(keys: KeyArray, known_keys: KeyArray) -> tuple[slice, slice] | None:
    """Return the longest equal slices that extend, on each side, to the end of either sequence."""
    offsets = [(0, int(start)) for start in np.flatnonzero(known_keys == keys[0])]
    offsets += [(int(start), 0) for start in np.flatnonzero(keys == known_keys[0])]
    candidates = [(min(len(keys) - left, len(known_keys) - right), left, right) for left, right in offsets]
    for length, left, right in sorted(candidates, key=lambda candidate: -candidate[0]):
        span, known_span = slice(left, left + length), slice(right, right + length)
        if keys[span][-1] == known_keys[known_span][-1] and (keys[span] == known_keys[known_span]).all():
            return span, known_span
    return None


def _find_candidates(keys: KeyArray, others: KeyArray) -> NDArray[np.bool_]:
    """Return the mask of the `keys` that may be in `others`. Low bits exclude most without sorting."""
    bitmap = np.zeros(1 << 19, bool)
    bitmap[others.view(np.int64) & len(bitmap) - 1] = True
    return bitmap.take(keys.view(np.int64) & len(bitmap) - 1)


def _make_keys_unique(keys: KeyArray) -> KeyArray:
    """Add its occurrence number to each of `keys`, so that repeated keys are distinct and match in order."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    numbered = keys.copy()
    numbered[order] += (np.arange(len(keys)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
    return numbered
