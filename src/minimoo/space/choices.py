"""Categorical parameters: one value, or a subset, of a list."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minimoo.arrays import Floats, to_object_array
from minimoo.space.parameter import Column, Parameter, to_ordered_tuple
from minimoo.validation import format_brief, reject_unknown_options, validate_integer


class ValueIndex:
    """Maps distinct objects, hashable or not, to their indices. Duplicates raise `ValueError`."""

    def __init__(self, owner_name: str, values: Sequence[Any]) -> None:
        self._values = values
        self._indices: dict[Any, int] = {}
        for index, value in enumerate(values):
            if self._indices.setdefault(self._get_key(value), index) != index:
                raise ValueError(f"{owner_name} lists {format_brief(value)} twice; remove one.")

    @staticmethod
    def _get_key(value: Any) -> Any:
        # The type distinguishes 1, 1.0 and True, which are equal but differ as model settings.
        value = value.item() if isinstance(value, np.generic) else value
        try:
            return type(value), hash(value), value
        except TypeError:
            return type(value), id(value)

    def get_index(self, value: Any) -> int:
        """Return the index of `value`, or else of the first entry that compares equal to it."""
        if (index := self._indices.get(self._get_key(value))) is not None:
            return index
        for index, entry in enumerate(self._values):
            if np.array_equal(entry, value) if isinstance(entry, np.ndarray) else entry == value:
                return index
        raise ValueError(f"{format_brief(value)} is not among {format_brief(list(self._values))}")


@reject_unknown_options
@dataclass(frozen=True)
class Choice(Parameter):
    """One of `values`, which have no order and may be any objects."""

    values: Sequence[Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", to_ordered_tuple("Choice's `values`", self.values))
        _ = self._value_index  # rejects duplicates at construction

    @cached_property
    def _value_index(self) -> ValueIndex:
        return ValueIndex("Choice", self.values)

    @cached_property
    def _object_values(self) -> NDArray[Any]:
        return to_object_array(self.values)

    @cached_property
    def _batch_values(self) -> NDArray[Any]:
        # Numbers of one type make a numeric array, so that vectorised arithmetic works on them.
        is_numeric = {type(value) for value in self.values} in ({bool}, {int}, {float})
        return np.array(self.values) if is_numeric else self._object_values

    def get_columns(self) -> list[Column]:
        return [Column(0, len(self.values) - 1, integer=True, unordered=True)]

    def to_batch(self, points: Floats) -> NDArray[Any]:
        return self._batch_values.take(points[:, 0].astype(int))

    def to_values(self, points: Floats) -> list[Any]:
        return list(self._object_values.take(points[:, 0].astype(int)).tolist())

    def to_point(self, value: Any) -> Floats:
        return np.array([self._value_index.get_index(value)], dtype=float)

    def compute_features(self, genes: Floats) -> Floats:
        # One-hot encoding.
        return np.where(np.floor(genes * len(self.values)) == np.arange(len(self.values)), 1.0, 0)


@reject_unknown_options
@dataclass(frozen=True)
class Subset(Parameter):
    """From `min_size` to `max_size` of `items`, as a list in their given order.

    A vectorised function gets a boolean array instead, with one column per item.
    """

    items: Sequence[Any]
    min_size: int = 0
    max_size: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", to_ordered_tuple("Subset's `items`", self.items))
        _ = self._value_index  # rejects duplicates at construction
        validate_integer("min_size", self.min_size, 0, len(self.items))
        if self.max_size is not None:
            validate_integer("max_size", self.max_size, self.min_size)

    @cached_property
    def _value_index(self) -> ValueIndex:
        return ValueIndex("Subset", self.items)

    @property
    def _max_count(self) -> int:
        return len(self.items) if self.max_size is None else min(self.max_size, len(self.items))

    def get_columns(self) -> list[Column]:
        return [Column(0, 1, integer=True, unordered=True)] * len(self.items)

    def to_batch(self, points: Floats) -> NDArray[Any]:
        return points > 0

    def to_values(self, points: Floats) -> list[Any]:
        items = to_object_array(self.items)
        return [items[selected].tolist() for selected in self.to_batch(points)]

    def to_point(self, value: Any) -> Floats:
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise ValueError("expected a list of items")
        selected = np.zeros(len(self.items))
        selected[[self._value_index.get_index(item) for item in value]] = 1
        size = np.count_nonzero(selected)
        if not self.min_size <= size <= self._max_count:
            raise ValueError(f"expected {self.min_size} to {self._max_count} items, not {size}")
        return selected

    def compute_features(self, genes: Floats) -> Floats:
        # The number of items often matters more than any one of them.
        selected = genes > 0.5
        log_size = np.log1p(selected.sum(axis=1)) / math.log1p(len(self.items))
        return np.column_stack((selected, math.sqrt(len(self.items)) * log_size))

    def shape_random_genes(self, genes: Floats, rng: np.random.Generator) -> None:
        # Independent draws per item would only produce subsets of about half of the items.
        sizes = rng.integers(self.min_size, self._max_count + 1, len(genes))
        genes[:] = select_highest(genes, sizes)

    def project_genes(self, genes: Floats, rng: np.random.Generator) -> None:
        selected = genes >= 0.5
        sizes = selected.sum(axis=1)
        valid_sizes = sizes.clip(self.min_size, self._max_count)
        is_invalid = sizes != valid_sizes
        if is_invalid.any():
            selected = selected[is_invalid]
            tie_breaker = rng.random(selected.shape)
            genes[is_invalid] = select_highest(selected + tie_breaker, valid_sizes[is_invalid])


def select_highest(priority: Floats, sizes: NDArray[Any]) -> Floats:
    """Return `Subset` genes that select the `sizes[i]` items of highest `priority` in row `i`."""
    ranks = (-priority).argsort(axis=1).argsort(axis=1)
    return np.where(ranks < sizes[:, None], 0.75, 0.25)
