"""The values so far, so that no candidate is evaluated twice on one sample."""

from itertools import repeat

import numpy as np

from minimoo.arrays import Floats, Ints, take_array_rows
from minimoo.data import Sample

MAX_SIZE = 2_000_000  # evaluations, which take about 250 MB
PENDING, UNKNOWN = -1, -2  # in place of an index


class EvaluationCache:
    """Maps a sample and a candidate's key to its values, or to the fact that they are pending."""

    def __init__(self, output_count: int) -> None:
        self._rows: dict[str, dict[int, int]] = {}  # sample key -> candidate key -> index
        self._values = np.empty((1024, output_count))
        self._size = 0

    def add_values(self, sample_key: str, keys: Ints, values: Floats) -> None:
        start, self._size = self._size, self._size + len(keys)
        if self._size > len(self._values):
            self._values = np.resize(self._values, (2 * self._size, values.shape[1]))
        self._values[start : self._size] = values
        rows = self._rows.setdefault(sample_key, {})
        rows.update(zip(keys.tolist(), range(start, self._size), strict=True))

    def mark_pending(self, sample: Sample, keys: Ints) -> None:
        self._rows.setdefault(sample.key, {}).update(dict.fromkeys(keys.tolist(), PENDING))

    def discard_pending(self, sample: Sample, keys: Ints) -> None:
        for key in keys[self.find_indices(sample, keys) == PENDING].tolist():
            del self._rows[sample.key][key]

    def find_indices(self, sample: Sample, keys: Ints) -> Ints:
        """Return each key's index in the cache, or else `PENDING` or `UNKNOWN`."""
        rows = self._rows.get(sample.key, {})
        return np.fromiter(map(rows.get, keys.tolist(), repeat(UNKNOWN)), int, len(keys))

    def find_unknown(self, sample: Sample, keys: Ints) -> Ints:
        """Return the first index of each key that is neither evaluated nor pending on `sample`."""
        indices = np.flatnonzero(self.find_indices(sample, keys) == UNKNOWN)
        ordered = np.sort(keys[indices])
        if (ordered[1:] == ordered[:-1]).any():
            indices = np.sort(indices[np.unique(keys[indices], return_index=True)[1]])
        return indices

    def get_values(self, sample: Sample, keys: Ints) -> Floats:
        """Return the values, of shape (keys, outputs), of candidates that were evaluated."""
        return take_array_rows(self._values, self.find_indices(sample, keys))

    def is_full(self, pending_count: int) -> bool:
        """Return whether the cache exceeds `MAX_SIZE` once `pending_count` more results arrive."""
        return self._size + pending_count > MAX_SIZE

    def clear_values(self) -> None:
        """Forget everything. No candidate may be pending."""
        self._rows, self._size = {}, 0
