"""Reducing a fairness gap by shifting each row's threshold, without knowing the row's group.

The most accurate classifier under a linear constraint on the groups' rates predicts 1 where
p(x) - t > w * E[z | x], where z is the row's coefficient in the constraint (Menon and Williamson,
2018). One regression of z on the features therefore serves every model, threshold and weight.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from xxhash import xxh3_64_intdigest

from minimoo.arrays import Floats, Ints
from minimoo.ml.indexing import take_subset
from minimoo.ml.scorers import FairnessGap
from minimoo.tabular.saved import predict_probabilities

# The auxiliary models are small, since the offset model is part of the saved model.
AUXILIARY_PARAMS = {"n_estimators": 40, "num_leaves": 16, "learning_rate": 0.25, "reg_lambda": 10}


class OffsetClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A fitted classifier of the classes 0 and 1. Saved models pickle it: add attributes only."""

    def __init__(self, estimator: Any, offset_model: Any, threshold: float, scale: float) -> None:
        self.estimator, self.offset_model = estimator, offset_model
        self.threshold, self.scale = threshold, scale

    @property
    def classes_(self) -> Ints:
        return np.arange(2)

    def predict_proba(self, X: Any) -> Floats:
        """Return the estimator's probabilities, which the offsets do not change."""
        return predict_probabilities(self.estimator, X, 2)

    def predict(self, X: Any) -> Ints:
        thresholds = self.threshold + self.scale * self.offset_model.predict(X)
        labels: Ints = (self.predict_proba(X)[:, 1] >= thresholds).astype(int)
        return labels


class OffsetTrainer:
    """Fits one offset model for each set of training rows, for all of `gaps` together."""

    def __init__(
        self, X: Any, y: NDArray[Any], gaps: Sequence[FairnessGap], model_params: dict[str, Any]
    ) -> None:
        self._X, self._y, self._gaps = X, y, gaps
        self._params = model_params | AUXILIARY_PARAMS
        self._models: dict[int, tuple[Any, float]] = {}  # by a hash of the rows

    def get_offset_model(self, rows: Ints | None) -> tuple[Any, float]:
        """Return the model, and the factor that gives its predictions a standard deviation of 1."""
        rows = np.arange(len(self._y)) if rows is None else rows
        key = xxh3_64_intdigest(rows.tobytes())
        if key not in self._models:
            X, y = take_subset(self._X, rows), self._y[rows]
            params = self._params | {"min_child_samples": int(np.clip(len(y) // 20, 2, 50))}
            probabilities = predict_probabilities(LGBMClassifier(**params).fit(X, y), X, 2)[:, 1]
            coefficients = sum(
                compute_coefficients(gap.sensitive[rows], mask, probabilities)
                for gap in self._gaps
                for mask in gap.list_masks(y == 1)
            )
            model = LGBMRegressor(**params).fit(X, coefficients)
            deviation = float(np.std(model.predict(X)))
            self._models[key] = model, 1 / deviation if deviation > 1e-9 else 0.0
        return self._models[key]


@dataclass(frozen=True)
class OffsetRule:
    """Raises the threshold where a favoured group is likely, and lowers it elsewhere."""

    trainer: OffsetTrainer
    threshold: float
    weight: float  # the standard deviation of the shifts

    def wrap_model(
        self, model: Any, rows: Ints | None, substitute: Callable[[Any], Any] = lambda model: model
    ) -> Any:
        offset_model, inverse_deviation = self.trainer.get_offset_model(rows)
        members = substitute(model), substitute(offset_model)
        return OffsetClassifier(*members, self.threshold, self.weight * inverse_deviation)


def compute_coefficients(groups: Ints, mask: NDArray[Any], probabilities: Floats) -> Floats:
    """Return z, for which mean(z * predicted) is a weighted sum of the groups' rates in `mask`.

    A group's weight is its mean probability minus the mean over the groups. The weights sum to 0,
    so the sum is 0 when the rates are equal.
    """
    coefficients = np.zeros(len(groups))
    if mask.any():
        _, codes, sizes = np.unique(groups[mask], return_inverse=True, return_counts=True)
        means = np.bincount(codes, probabilities[mask]) / sizes
        coefficients[mask] = ((means - means.mean()) * len(groups) / sizes)[codes]
    return coefficients
