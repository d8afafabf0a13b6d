"""Confidence intervals for the sampling error in a front's values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, overload

import numpy as np

from minimoo.arrays import Floats
from minimoo.records import Solution

Interval = tuple[float, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Sequence[dict[str, Interval]]):
    """For each solution, a `(low, high)` interval for each objective's and constraint's value on
    unlimited rows from the same distribution, or `None` if samples cannot estimate that value."""

    front: list[Solution]
    names: list[str]
    level: float
    #: Shape (solutions, names, batches). The norm along the last axis is an interval's half-width,
    #: also for the difference of two solutions. NaN marks a value without an interval.
    errors: Floats

    @staticmethod
    def from_batch_means(
        front: list[Solution], names: list[str], batch_values: Floats, fraction: float, level: float
    ) -> Intervals:
        """Return intervals from `batch_values`, shape (solutions, names, batches), which are
        measured on disjoint random batches that each hold `fraction` of the rows."""
        degrees_of_freedom = batch_values.shape[2] - 1
        values = np.array([[solution.values[name] for name in names] for solution in front], float)
        means = batch_values.mean(axis=2)
        # A total or a maximum differs systematically between a batch and the full data.
        tolerance = batch_values.std(axis=2, ddof=1) + 1e-5 * abs(values)
        is_biased = (abs(means - values) > tolerance).mean(axis=0) > 0.5
        quantile = compute_t_quantile(level, degrees_of_freedom)
        deviations = batch_values - means[..., None]
        errors = quantile * math.sqrt(fraction / degrees_of_freedom) * deviations
        return Intervals(front, names, level, np.where(is_biased[:, None], np.nan, errors))

    def difference(self, first: Solution | int, second: Solution | int) -> dict[str, Interval]:
        """Return the intervals of `first` minus `second`; one that includes 0 may be only noise.

        They are often far narrower than either solution's own, since both use the same rows.
        """
        i, j = self._get_index(first), self._get_index(second)
        values = [self.front[i].values[name] - self.front[j].values[name] for name in self.names]
        return self._build_intervals(values, self.errors[i] - self.errors[j])

    def __len__(self) -> int:
        return len(self.front)

    @overload
    def __getitem__(self, key: Solution | int) -> dict[str, Interval]: ...
    @overload
    def __getitem__(self, key: slice) -> list[dict[str, Interval]]: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return [self[index] for index in range(len(self))[key]]
        index = self._get_index(key)
        values = [self.front[index].values[name] for name in self.names]
        return self._build_intervals(values, self.errors[index])

    def __repr__(self) -> str:
        return f"<Intervals at {self.level:.0%} for {len(self):,} solutions: {self.names}>"

    def _get_index(self, key: Solution | int) -> int:
        if isinstance(key, Solution) and key not in self.front:
            raise ValueError("The solution is not on the front of these intervals' result.")
        return self.front.index(key) if isinstance(key, Solution) else key

    def _build_intervals(self, values: list[float], errors: Floats) -> dict[str, Interval]:
        half_widths = np.linalg.norm(errors, axis=1).tolist()
        return {
            name: None if math.isnan(half_width) else (value - half_width, value + half_width)
            for name, value, half_width in zip(self.names, values, half_widths, strict=True)
        }


def compute_t_quantile(level: float, degrees_of_freedom: int) -> float:
    """Return the two-sided quantile of Student's t, by the Cornish-Fisher expansion."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / degrees_of_freedom**power for power, term in enumerate(terms, 1))
