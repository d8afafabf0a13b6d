"""Scorers for size, latency, per-label error and fairness, negated so that greater is better."""

import pickle
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from minimoo.arrays import Ints, Mask
from minimoo.data.containers import resolve_column
from minimoo.data.sampling import LabelIndex
from minimoo.ml.indexing import get_length, take_subset, to_dense
from minimoo.validation import (
    format_brief,
    reject_unknown_options,
    validate_choice,
    validate_integer,
)

GAPS = ("demographic_parity", "equal_opportunity", "equalized_odds")


@dataclass(frozen=True)
class ModelSize:
    """The negated size of the pickled model, in bytes."""

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        return -float(len(pickle.dumps(estimator, protocol=5)))


@reject_unknown_options
@dataclass(frozen=True)
class Latency:
    """The negated seconds to predict `batch_size` rows, as the minimum of `repeats` timings."""

    batch_size: int = 1000
    repeats: int = 3

    def __post_init__(self) -> None:
        validate_integer("batch_size", self.batch_size, 1)
        validate_integer("repeats", self.repeats, 1)

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        batch = take_subset(X, np.arange(self.batch_size) % (get_length(X) or 1))
        durations = []
        for _ in range(self.repeats):
            start_time = time.perf_counter()
            estimator.predict(batch)
            durations.append(time.perf_counter() - start_time)
        return -min(durations)  # noise can only increase a duration


class ProbabilityScorer(ABC):
    """A scorer that uses only `classes_` and `predict_proba(X)`, so it can share that call."""

    @abstractmethod
    def __call__(self, estimator: Any, X: Any, y: Any) -> float: ...


class PredictionScorer(ABC):
    """A scorer that uses only `predict(X)`, so it can share that call."""

    @abstractmethod
    def compute_loss(self, X: Any, y: Any, predicted: NDArray[Any], rows: Ints | None) -> float:
        """Return the loss. `rows` are the indices of `X` in the full data; `None` means all."""

    @abstractmethod
    def validate_data(self, X: Any, y: Any) -> None:
        """Raise `ValueError` if the scorer's arguments do not match the full data."""

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        self.validate_data(X, y)
        return -self.compute_loss(X, y, to_dense(estimator.predict(X)), None)


@dataclass(frozen=True)
class LabelError(PredictionScorer):
    """The negated error rate of `label`, the name or index of a column of a multi-label `y`.

    For a single target, `label` is a class, and the error rate is 1 minus its recall.
    """

    label: Any

    def validate_data(self, X: Any, y: Any) -> None:
        if _is_multi_label(y):
            self._get_column_index(y)
        else:
            validate_choice("class", self.label, np.unique(y).tolist())

    def compute_loss(self, X: Any, y: Any, predicted: NDArray[Any], rows: Ints | None) -> float:
        if _is_multi_label(y):
            column = self._get_column_index(y)
            return float((to_dense(y)[:, column] != predicted[:, column]).mean())
        is_missed = predicted.ravel()[to_dense(y).ravel() == self.label] != self.label
        return float(is_missed.sum() / max(1, len(is_missed)))

    def _get_column_index(self, y: Any) -> int:
        names = list(getattr(y, "columns", ()))
        if self.label in names:
            return names.index(self.label)
        validate_choice("label", self.label, [*names, *range(np.shape(y)[1])])
        return int(self.label)


@reject_unknown_options
@dataclass(frozen=True, eq=False)
class FairnessGap(PredictionScorer):
    """The negated maximum difference between groups in the rate of positive predictions.

    Args:
        sensitive: The name of a column of `X`, or the group of each row passed to `fit`.
        kind: "demographic_parity" uses all rows, "equal_opportunity" the true positive rate, and
            "equalized_odds" the larger gap of the true and the false positive rate.
        positive: The positive class. The default is the greater of two classes, or for more
            classes the one with the largest gap.
    """

    sensitive: Any
    kind: str = "demographic_parity"
    positive: Any = None

    def __post_init__(self) -> None:
        validate_choice("kind of gap", self.kind, GAPS)

    def validate_data(self, X: Any, y: Any) -> None:
        groups = self._get_group_codes(X, None)
        if len(groups) != get_length(X):
            raise ValueError(
                f"`sensitive` has {len(groups):,} entries; expected a column's name, or one entry "
                f"for each of the {get_length(X):,} rows."
            )
        if not 1 <= groups.max() < max(100, len(groups) // 20):
            raise ValueError(
                f"`sensitive` has {groups.max() + 1:,} distinct values: "
                f"{format_brief(self.sensitive)}. Expected two or more groups with many rows each; "
                "bin continuous values."
            )
        if _is_multi_label(y) or (to_dense(y).dtype.kind == "f" and (to_dense(y) % 1).any()):
            raise ValueError("FairnessGap requires a `y` that is a single column of classes.")
        if self.positive is not None:
            validate_choice("class", self.positive, np.unique(y).tolist())

    def compute_loss(self, X: Any, y: Any, predicted: NDArray[Any], rows: Ints | None) -> float:
        groups = self._get_group_codes(X, rows)
        y, predicted = to_dense(y).ravel(), predicted.ravel()
        classes = sorted({*pd.unique(y).tolist(), *pd.unique(predicted).tolist()})
        classes = classes[-1:] if len(classes) == 2 else classes
        gaps = [0.0]
        for positive in classes if self.positive is None else [self.positive]:
            for mask in filter(np.any, self.list_masks(y == positive)):
                sizes = np.bincount(groups[mask])
                positive_counts = np.bincount(groups[mask], predicted[mask] == positive)
                gaps.append(float(np.ptp(positive_counts[sizes > 0] / sizes[sizes > 0])))
        return max(gaps)

    def list_masks(self, is_positive: Mask) -> list[Mask]:
        """Return the sets of rows within which the groups' rates are compared."""
        masks_by_kind = [np.ones_like(is_positive)], [is_positive], [is_positive, ~is_positive]
        return masks_by_kind[GAPS.index(self.kind)]

    def _get_group_codes(self, X: Any, rows: Ints | None) -> Ints:
        if isinstance(self.sensitive, str):
            return LabelIndex(resolve_column(X, self.sensitive, "sensitive")).get_codes()
        return self._group_codes if rows is None else self._group_codes[rows]

    @cached_property
    def _group_codes(self) -> Ints:
        return LabelIndex(np.atleast_1d(self.sensitive)).get_codes()


def _is_multi_label(y: Any) -> bool:
    return np.ndim(y) == 2 and np.shape(y)[1] > 1
