"""Weights that sum to one."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minimoo.arrays import Floats
from minimoo.space.choices import ValueIndex
from minimoo.space.parameter import MAX_COLUMNS, Column, Parameter, parse_numbers, to_ordered_tuple
from minimoo.validation import reject_unknown_options, validate_integer, validate_positive


@reject_unknown_options
@dataclass(frozen=True)
class Simplex(Parameter):
    """An array of weights that are at least 0 and sum to 1.

    `names` is their count, or a name for each, which labels tables. No weight exceeds
    `max_weight`, and at most `max_nonzero` are above 0.
    """

    names: int | Sequence[Any]
    max_weight: float | None = None
    max_nonzero: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.names, numbers.Real):
            names = tuple(range(validate_integer("Simplex's count", self.names, 1, MAX_COLUMNS)))
        else:
            names = to_ordered_tuple("Simplex's `names`", self.names)
            ValueIndex("Simplex", names)  # rejects duplicates
        object.__setattr__(self, "names", names)
        if self.max_weight is not None:
            validate_positive("max_weight", self.max_weight, 1)
        if self.max_nonzero is not None:
            validate_integer("max_nonzero", self.max_nonzero, 1)
        if self._max_count < self._min_count:
            raise ValueError(
                f"{self._max_count} weights of at most {self._max_weight:g} cannot sum to 1. "
                f"Allow at least {self._min_count} weights, or raise `max_weight` to "
                f"{1 / self._max_count:.4g} or more."
            )

    @property
    def _labels(self) -> Sequence[Any]:
        assert not isinstance(self.names, int)
        return self.names

    @property
    def _max_weight(self) -> float:
        return self.max_weight or 1.0

    @property
    def _min_count(self) -> int:
        """The number of nonzero weights that are needed to sum to 1."""
        return math.ceil(1 / self._max_weight - 1e-12)

    @property
    def _max_count(self) -> int:
        """The number of weights that may be nonzero."""
        return min(self.max_nonzero or MAX_COLUMNS, len(self._labels))

    def get_columns(self) -> list[Column]:
        return [Column(0, self._max_weight)] * len(self._labels)

    def to_batch(self, points: Floats) -> NDArray[Any]:
        return points.copy()

    def to_point(self, value: Any) -> Floats:
        if isinstance(value, Mapping):
            if unknown := [name for name in value if name not in self._labels]:
                raise ValueError(f"no weight is named {unknown[0]!r}")
            value = [value.get(name, 0) for name in self._labels]
        weights = parse_numbers(value, (len(self._labels),), 0, self._max_weight)
        if abs(weights.sum() - 1) > 1e-6:
            raise ValueError(f"expected weights that sum to 1, not {weights.sum():.7g}")
        if np.count_nonzero(weights) > self._max_count:
            raise ValueError(f"expected at most {self._max_count} nonzero weights")
        return weights

    def shape_random_genes(self, genes: Floats, rng: np.random.Generator) -> None:
        # Uniform genes give nearly equal weights; random powers of them also reach the vertices.
        log_exponents = rng.uniform(0, math.log(len(self._labels) + 1), (len(genes), 1))
        genes **= np.exp(log_exponents)

    def project_genes(self, genes: Floats, rng: np.random.Generator) -> None:
        """Remove a surplus by subtracting a constant, and fill a deficit by scaling.

        Subtraction creates zeros and scaling preserves them; good portfolios are often sparse.
        """
        min_count, max_count = self._min_count, self._max_count
        target_sum = 1 / self._max_weight  # a gene of 1 is a weight of `max_weight`
        is_invalid = abs(genes.sum(axis=1) - target_sum) > 1e-13 * target_sum
        is_invalid |= np.count_nonzero(genes, axis=1) > max_count
        weights = genes[is_invalid]

        top_sums = np.sort(weights, axis=1)[:, ::-1][:, :max_count].cumsum(axis=1)
        threshold = ((top_sums - target_sum) / np.arange(1, max_count + 1)).max(axis=1, initial=0)
        weights -= threshold[:, None]
        weights[weights < 1e-9] = 0

        for row in np.flatnonzero(np.count_nonzero(weights, axis=1) < min_count):
            zero_indices = np.flatnonzero(weights[row] == 0)
            missing_count = min_count - (weights.shape[1] - len(zero_indices))
            weights[row, rng.choice(zero_indices, missing_count, replace=False)] = 1e-9
        if max_count < weights.shape[1]:
            tie_breaker = 1e-12 * rng.random(weights.shape)
            smallest = (weights + tie_breaker).argsort(axis=1)[:, :-max_count]
            np.put_along_axis(weights, smallest, 0, axis=1)

        # If the k largest genes saturate at 1, the others must be scaled to sum to target_sum - k.
        # The correct k is the one that requires the largest factor.
        tail_sums = np.sort(weights, axis=1).cumsum(axis=1)[:, ::-1][:, :min_count]
        factor = ((target_sum - np.arange(min_count)) / tail_sums).max(axis=1, keepdims=True)
        genes[is_invalid] = np.minimum(weights * factor, 1)

    def to_cells(self, name: str, value: Any) -> dict[str, Any]:
        pairs = zip(self._labels, value.tolist(), strict=True)
        return {f"{name}[{label}]": weight for label, weight in pairs}
