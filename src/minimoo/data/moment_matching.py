"""Samples whose column means match those of the full data.

For most objectives, the error in the means causes most of a random sample's error. Removing it is
known as balanced sampling, or in scenario generation as moment matching.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minimoo.arrays import Floats, Ints, Mask
from minimoo.data.containers import get_numeric_blocks, take_rows

MAX_COLUMNS = 256  # the cost is quadratic in the columns
MIN_ROWS_PER_COLUMN = 8  # balancing fewer rows would distort the sample
CHUNK_ROWS = 2**15  # summed in the data's own precision; chunks are summed in float64


class MomentMatcher:
    """Balances samples of `data`. It reads all rows once, on first use."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def choose_swaps(self, rows: Ints, weights: Floats, alternates: Ints) -> Mask:
        """Return a mask of the `rows` to replace by `alternates` so that weighted means match."""
        is_swapped = np.zeros(len(rows), dtype=bool)
        column_count = sum(block.shape[1] for block in self._blocks)
        if not 0 < column_count <= min(MAX_COLUMNS, len(rows) / MIN_ROWS_PER_COLUMN):
            return is_swapped
        # The sums' error grows with the square root of the row count, so few swaps can cancel it.
        eligible_count = min(len(rows), 4 * math.isqrt(len(rows) * column_count))
        eligible = np.arange(eligible_count) * len(rows) // eligible_count
        weights = weights / weights.sum()
        sample_means, differences = [], []
        with np.errstate(all="ignore"):  # constant and non-finite columns are excluded below
            for block in self._blocks:
                values = take_rows(block, rows)
                alternate_values = take_rows(block, alternates[eligible])
                sample_means.append(weights @ values)
                differences.append(np.subtract(alternate_values, values[eligible], dtype=float))
            error = np.concatenate(sample_means) - self._means
            deltas = np.hstack(differences)
            deltas *= weights[eligible, None]  # the change in the means from each swap
            norms = np.sqrt(np.einsum("ij,ij->j", deltas, deltas))
            usable = np.flatnonzero(np.isfinite(error * norms) & (norms > 0))
        if len(usable):
            deltas = deltas if len(usable) == column_count else deltas[:, usable]
            deltas /= norms[usable]
            is_swapped[eligible] = _select_cancelling_deltas(deltas, error[usable] / norms[usable])
        return is_swapped

    @cached_property
    def _blocks(self) -> list[NDArray[Any]]:
        return get_numeric_blocks(self._data)

    @cached_property
    def _means(self) -> Floats:
        return np.concatenate([_sum_columns(block) / len(block) for block in self._blocks])


def _sum_columns(block: NDArray[Any]) -> Floats:
    ones = np.ones(CHUNK_ROWS, np.result_type(block, np.float32))
    chunks = (block[start : start + CHUNK_ROWS] for start in range(0, len(block), CHUNK_ROWS))
    total: Floats = np.sum([ones[: len(chunk)] @ chunk for chunk in chunks], axis=0, dtype=float)
    return total


def _select_cancelling_deltas(deltas: Floats, error: Floats) -> Mask:
    """Return a mask of the rows of `deltas` whose sum nearly cancels `error` after whitening."""
    precision = np.linalg.inv(deltas.T @ deltas + 1e-3 * np.eye(len(error)))
    whitening = np.linalg.cholesky(precision)
    deltas, error = deltas @ whitening, error @ whitening
    squared_norms = np.einsum("ij,ij->i", deltas, deltas)
    signs = np.ones(len(deltas))  # -1 for a selected row, which a later round may deselect
    for _ in range(6):
        # Sort the flips by their effect on the squared error, and apply the best prefix.
        effects = 2 * signs * (deltas @ error) + squared_norms
        count = min(len(deltas) - 1, math.ceil(math.sqrt(len(deltas) * (error @ error))))
        flips = effects.argpartition(count)[: count + 1]
        flips = flips[effects[flips].argsort()]
        prefix_errors = error + np.cumsum(deltas[flips] * signs[flips, None], axis=0)
        squared_errors = np.einsum("ij,ij->i", prefix_errors, prefix_errors)
        best = squared_errors.argmin()
        if squared_errors[best] >= error @ error:
            break
        error = prefix_errors[best]
        signs[flips[: best + 1]] *= -1
    return signs < 0
