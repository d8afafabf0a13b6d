"""Cheap feature rankings, best first, which guide the search for subsets."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.inspection import permutation_importance
from sklearn.pipeline import Pipeline

from minimoo.arrays import Floats, Ints
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.forward_selection import encode_features, encode_targets, rank_by_forward_selection
from minimoo.ml.indexing import take_subset, to_dense
from minimoo.ml.routing import select_rows
from minimoo.ml.scorers import Latency, ModelSize
from minimoo.run.budget import Budget

MIN_ROWS, MAX_ROWS, MAX_CELLS = 500, 8000, 4_000_000  # of the sample that the rankings use
MAX_FIT_FRACTION, MIN_PERMUTED_ROWS = 0.75, 100  # the other training rows measure the losses
KEPT_FRACTION = 0.7  # of the features, in each round of elimination
BUDGET_FRACTION = 0.15  # after which elimination stops with its current order
# Without a time budget, a prediction is assumed to cost this fraction of a training on its rows.
PREDICTION_COST = 0.05


def rank_features(
    estimator: Any, validator: CrossValidator, budget: Budget, seed: int
) -> list[Ints]:
    """Return permutations of the column indices, best first, and charge their cost to `budget`.

    Forward selection misses nonlinear effects, so elimination gives a second ranking.
    """
    column_count = validator.data.X.shape[1]
    if validator.data.y is None:
        return [np.arange(column_count)]
    source = _ImportanceSource(estimator, validator, budget, seed)
    forward = rank_by_forward_selection(source.X, source.y)
    backward = rank_by_elimination(column_count, source.compute_model_importances, KEPT_FRACTION)
    if backward is None:
        kept_fraction = KEPT_FRACTION**2
        backward = rank_by_elimination(column_count, source.compute_tree_importances, kept_fraction)
    return [forward] if backward is None else [forward, backward]


class _ImportanceSource:
    """Importances of columns, from training rows only. They are `None` once the budget is used.

    Attributes:
        X, y: A sample of those rows, encoded as numbers.
    """

    def __init__(
        self, estimator: Any, validator: CrossValidator, budget: Budget, seed: int
    ) -> None:
        self._estimator, self._validator, self._budget = estimator, validator, budget
        self._seed, self._data, self._train = seed, validator.data, validator.splits[-1][0]
        affordable_count = BUDGET_FRACTION * budget.passes * validator.row_count / 10
        row_count = int(min(MAX_ROWS, MAX_CELLS // self._data.X.shape[1], affordable_count))
        rows = validator.draw_rows(self._train, max(MIN_ROWS, row_count) / len(self._train), seed)
        self.y = encode_targets(take_subset(self._data.y, rows), is_classifier(estimator))
        self.X = encode_features(take_subset(self._data.X, rows), self.y)
        self._deviations, self._start_time = self.X.std(axis=0), budget.get_elapsed()

    def compute_model_importances(self, columns: Ints) -> Floats | None:
        """Return values that order `columns` by the score that their permutation costs.

        The estimator's own importances favour continuous columns. They break ties, and are used
        alone where permuting is too slow.
        """
        # Fewer columns leave time for more rows, which distinguish the best columns.
        row_factor = min(4, self.X.shape[1] / len(columns)) if self._budget.is_timed else 1
        fraction = min(row_factor * len(self.X) / len(self._train), MAX_FIT_FRACTION)
        fit_rows = self._validator.draw_rows(self._train, fraction, self._seed)
        cost = len(fit_rows) / self._validator.row_count
        if not self._is_affordable(0, cost):
            return None
        self._budget.charge_preparation(cost)
        keys: list[Floats | None] = []
        with suppress(Exception):  # the search raises the same error, and reports it
            model = self._data.train_model(self._estimator, fit_rows, columns)
            with suppress(Exception):  # the model has none
                keys.append(get_importances(model, self._deviations[columns]))
            keys.append(self._compute_permutation_losses(model, columns, fit_rows))
        available = [key for key in keys if key is not None]
        return np.lexsort(available).argsort().astype(float) if available else None

    def compute_tree_importances(self, columns: Ints) -> Floats | None:
        spent_seconds = self._budget.get_elapsed() - self._start_time
        if spent_seconds > 1.5 * BUDGET_FRACTION * self._budget.seconds:
            return None
        forest = ExtraTreesRegressor(
            8, max_features=0.3, max_leaf_nodes=64, min_samples_leaf=5, random_state=self._seed
        )
        return np.asarray(forest.fit(self.X[:, columns], self.y.squeeze()).feature_importances_)

    def _compute_permutation_losses(
        self, model: Any, columns: Ints, fit_rows: Ints
    ) -> Floats | None:
        data, rows = self._data, np.setdiff1d(self._train, fit_rows)
        scorers = data.scoring.scorers
        names = [name for name in scorers if not isinstance(scorers[name], ModelSize | Latency)]
        is_permutable = isinstance(data.X, np.ndarray | pd.DataFrame)
        if len(rows) < MIN_PERMUTED_ROWS or not names or not is_permutable:
            return None
        rows = self._validator.draw_rows(rows, min(1, len(fit_rows) / len(rows)), self._seed)
        X, y = take_subset(data.X, rows, columns), take_subset(data.y, rows)
        name = names[0]
        params = select_rows(data.score_params.get(name, {}), rows, len(data))

        def score_rows(model: Any, X: Any, y: Any) -> float:
            return data.scoring.compute_score(name, model, X, y, rows, params)

        start_time = time.perf_counter()
        score_rows(model, X, y)
        seconds = time.perf_counter() - start_time
        cost = PREDICTION_COST * len(rows) / self._validator.row_count
        count = len(columns) / (1 - KEPT_FRACTION)  # for the later rounds of the elimination too
        if not self._is_affordable(count * seconds, count * cost):
            return None
        self._budget.charge_preparation(len(columns) * cost)
        options = {"scoring": score_rows, "n_repeats": 1, "random_state": self._seed}
        return np.asarray(permutation_importance(model, X, y, **options).importances_mean)

    def _is_affordable(self, seconds: float, passes: float) -> bool:
        budget = self._budget
        spent_seconds = budget.get_elapsed() - self._start_time
        max_passes = min(BUDGET_FRACTION * budget.passes, budget.passes - 1)
        has_time = spent_seconds + seconds < BUDGET_FRACTION * budget.seconds
        return has_time and budget.preparation_passes + passes <= max_passes


def rank_by_elimination(
    column_count: int, compute_importances: Callable[[Ints], Floats | None], kept_fraction: float
) -> Ints | None:
    """Return the order of recursive elimination, which stops when the importances are `None`.

    Returns `None` if no round was completed.
    """
    order, size = np.arange(column_count), column_count
    while size > 1:
        columns = np.sort(order[:size])
        if (importances := compute_importances(columns)) is None:
            break
        order[:size] = columns[np.argsort(-importances, kind="stable")]
        size = int(kept_fraction * size)
    return order if size < column_count else None


def get_importances(model: Any, deviations: Floats) -> Floats | None:
    """Return the fitted `model`'s importance of each column, or `None` if it changes the columns.

    `deviations` holds each column's standard deviation, which makes coefficients comparable.
    """
    is_pipeline = isinstance(model, Pipeline)  # which presumably scales the columns itself
    model = model[-1] if is_pipeline else model
    if hasattr(model, "booster_"):  # LightGBM counts splits by default, which favours noise
        importances = model.booster_.feature_importance("gain")
    elif hasattr(model, "feature_importances_"):
        importances = model.feature_importances_
    else:
        importances = np.linalg.norm(np.atleast_2d(to_dense(model.coef_)), axis=0)
        importances = importances if is_pipeline else importances * deviations
    return np.asarray(importances, dtype=float) if len(importances) == len(deviations) else None
