"""The base class of all parameter types."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minimoo.arrays import Floats
from minimoo.validation import format_brief

MAX_COLUMNS = 100_000


class Column(NamedTuple):
    """The range of one scalar component of a parameter."""

    low: float
    high: float
    log: bool = False
    integer: bool = False
    unordered: bool = False


@dataclass(frozen=True)
class Parameter(ABC):
    """A parameter occupies columns of two arrays of shape (candidates, columns).

    *Genes* lie in the unit cube and are varied by evolution. *Points* hold the exact numbers from
    which values are built, so that values from `start` or `repair` incur no rounding error.
    """

    when: Mapping[str, Any] | None = field(default=None, kw_only=True)

    @abstractmethod
    def get_columns(self) -> list[Column]:
        """Return the range of each column that the parameter occupies."""

    @abstractmethod
    def to_batch(self, points: Floats) -> NDArray[Any]:
        """Return the values as a new array with one row per candidate, for a vectorised call."""

    @abstractmethod
    def to_point(self, value: Any) -> Floats:
        """Return the 1-D point of `value`, or raise `ValueError` stating what was expected."""

    def to_values(self, points: Floats) -> list[Any]:
        """Return one value per candidate, with scalars as built-in Python types."""
        batch = self.to_batch(points)
        return list(batch) if batch.ndim > 1 else list(batch.tolist())

    def shape_random_genes(self, genes: Floats, rng: np.random.Generator) -> None:  # noqa: B027
        """Transform uniform genes in place, so that an initial population covers the values."""

    def project_genes(self, genes: Floats, rng: np.random.Generator) -> None:  # noqa: B027
        """Project genes in place onto the valid values. Valid rows are unchanged."""

    def compute_features(self, genes: Floats) -> Floats:
        """Return the inputs of a surrogate, of shape (candidates, features)."""
        return genes

    def compute_prior(self, genes: Floats) -> Floats:
        """Return each candidate's prior plausibility, from 0 to 1, of having a good value."""
        return np.ones(len(genes))

    def to_cells(self, name: str, value: Any) -> dict[str, Any]:
        """Return `value` as table cells, keyed by column name."""
        return {name: value}


def to_ordered_tuple(description: str, values: Any) -> tuple[Any, ...]:
    """Return a non-empty collection as a tuple. Sets are rejected: their order is not stable."""
    if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
        raise TypeError(
            f"{description} must be a list or another ordered collection; "
            f"got {format_brief(values)}."
        )
    if isinstance(values, np.ndarray) and values.ndim == 1:
        values = values.tolist()
    entries = tuple(values)
    if not entries:
        raise ValueError(f"{description} is empty; expected at least one entry.")
    return entries


def parse_numbers(value: Any, shape: tuple[int, ...], low: Any, high: Any) -> Floats:
    """Return `value` as a flat array in [low, high]. Only rounding errors are clipped."""
    try:
        numbers = np.asarray(value, dtype=float)
    except TypeError, ValueError:
        raise ValueError("expected numbers") from None
    if numbers.shape != shape:
        raise ValueError(f"expected shape {shape}, not {numbers.shape}")
    clipped: Floats = np.minimum(np.maximum(numbers, low), high)
    is_valid = abs(clipped - numbers) <= 1e-9 * np.subtract(high, low)
    if not is_valid.all():
        index = is_valid.argmin()
        low, high = (np.broadcast_to(bound, shape).flat[index] for bound in (low, high))
        location = f" at index {index}, not {numbers[index]}" if shape else ""
        raise ValueError(f"expected a value from {low} to {high}{location}")
    return clipped.ravel()
