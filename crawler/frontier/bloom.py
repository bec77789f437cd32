"""The optional Bloom filter seen-set. pybloom-live computes the hashes; the frontier stores the bits."""

import math


class BloomHasher:
    """Maps a key to its bits in a Bloom filter of the given `capacity` and `error_rate`."""

    def __init__(self, capacity: int, error_rate: float) -> None:
        from pybloom_live import BloomFilter

        bloom_filter = BloomFilter(capacity, error_rate)
        self._hashes = bloom_filter.make_hashes
        self._slices: int = bloom_filter.num_slices
        self._slice_bits: int = bloom_filter.bits_per_slice

    def get_bit_indexes(self, key: str) -> list[int]:
        return list(self._hashes(key))

    def estimate_false_positives(self, url_count: int) -> float:
        """Return the expected number of new URLs rejected as seen while `url_count` URLs were added."""
        steps = 100
        fill_ratios = (
            1 - math.exp(-url_count * (step + 0.5) / steps / self._slice_bits) for step in range(steps)
        )
        probabilities = (min(ratio**self._slices, 0.999) for ratio in fill_ratios)
        return url_count / steps * sum(probability / (1 - probability) for probability in probabilities)
