"""Sampling from data that is larger than memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from minimoo.data.containers import count_bytes, join_rows, take_rows
from minimoo.data.fingerprint import Fingerprint
from minimoo.data.moment_matching import MomentMatcher
from minimoo.data.partitions import PartitionedDataset
from minimoo.data.sampling import Sample, Sampler

CACHE_ROWS, CACHE_BYTES = 2**21, 200 * 2**20


class Stream:
    """Reads a dataset once to cache evenly spaced rows, and draws samples from that cache."""

    def __init__(self, partitions: PartitionedDataset, min_rows: int) -> None:
        self.partitions = partitions
        self._starts = np.cumsum([0, *partitions.sizes])
        row_count = int(self._starts[-1])
        self.full = Sample(row_count, row_count)
        first_block = next(partitions.iter_blocks(0))
        rows_within_limit = CACHE_BYTES * len(first_block) // max(1, count_bytes(first_block))
        cache_size = min(CACHE_ROWS, rows_within_limit)
        self.cached_rows = Sampler(None, self.full, min_rows=min_rows).draw(cache_size, 0).indices
        self.cache, self.fingerprint = self._read_cache()
        self._sampler = Sampler(None, Sample(len(self.cache), len(self.cache)), min_rows=min_rows)

    def draw(self, size: int, seed: int, matcher: MomentMatcher | None = None) -> Sample:
        """Return a sample like `Sampler.draw`, limited to the cache. `matcher` is for `cache`."""
        cache_sample = self._sampler.draw(size, seed, matcher)
        if max(size, cache_sample.size) >= self.full.size:
            return self.full
        weights = cache_sample.weights * (self.full.size / len(self.cache))
        selection = self.cached_rows[cache_sample.indices], weights
        return replace(self.full, size=cache_sample.size, seed=seed, selection=selection)

    def get_rows(self, sample: Sample) -> Any:
        """Return the cached rows of `sample`, or an iterable of blocks for the full data."""
        if sample.is_full:
            return self.partitions
        return take_rows(self.cache, self.cached_rows.searchsorted(sample.indices))

    def iter_blocks(self, partition: int) -> Iterator[tuple[Sample, Any]]:
        """Yield (the sample that describes a block, its rows) for each block of `partition`."""
        start = int(self._starts[partition])
        for rows in self.partitions.iter_blocks(partition):
            selection = np.arange(start, start + len(rows)), np.ones(len(rows))
            yield replace(self.full, size=len(rows), selection=selection), take_rows(rows, None)
            start += len(rows)

    def _read_cache(self) -> tuple[Any, str]:
        """Return the rows at `cached_rows` and the fingerprint of all rows, in one pass."""
        fingerprint, cached_blocks, start = Fingerprint(), [], 0
        for partition in range(len(self.partitions.sizes)):
            for block in self.partitions.iter_blocks(partition):
                low, high = self.cached_rows.searchsorted([start, start + len(block)])
                cached_blocks.append(take_rows(block, self.cached_rows[low:high] - start))
                fingerprint.add(block)
                start += len(block)
        return join_rows(cached_blocks), str(fingerprint)
