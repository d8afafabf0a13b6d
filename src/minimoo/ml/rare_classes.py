"""Detecting, before any training, a class that is too rare for a scorer."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target

from minimoo.arrays import Floats, Ints
from minimoo.ml.indexing import take_subset, to_dense
from minimoo.ml.routing import select_rows
from minimoo.ml.training_data import Split, TrainingData

MAX_NAMED_CLASSES = 5

type ClassFormatter = Callable[[int, Any], str]  # takes a column index of `y` and a value in it


def check_rare_classes(
    data: TrainingData, splits: Iterable[Split], format_class: ClassFormatter | None = None
) -> None:
    """Raise `ValueError` if a scorer is undefined on a split because one side lacks a class.

    The evidence is a stub classifier that the scorer accepts on all rows, but not on that split.
    """
    if type_of_target(data.y) not in ("binary", "multiclass", "multilabel-indicator"):
        return
    y = to_dense(data.y).reshape(len(data), -1)
    columns = [pd.factorize(column, sort=True) for column in y.T]
    checked: set[object] = {((), ())}
    for split in splits:
        missing = tuple(_find_missing_classes(columns, rows) for rows in split)
        if missing in checked:
            continue
        checked.add(missing)
        all_rows = np.arange(len(y))
        for name in data.scoring.scorers:
            if _can_score(data, name, y, split):
                continue
            if _can_score(data, name, y, (all_rows, all_rows)):
                classes = sorted({*missing[0], *missing[1]})
                raise ValueError(_format_error(data, name, y, classes, format_class))


def _find_missing_classes(columns: list[Any], rows: Ints) -> tuple[tuple[int, Any], ...]:
    return tuple(
        (index, value)
        for index, (codes, values) in enumerate(columns)
        for value in values[np.bincount(codes[rows], minlength=len(values)) == 0].tolist()
    )


def _can_score(data: TrainingData, name: str, y: NDArray[Any], split: Split) -> bool:
    train, rows = split
    params = select_rows(data.score_params.get(name, {}), rows, len(y))
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        stub = _StubClassifier(y[train], len(rows))
        X_scored, y_scored = take_subset(data.X, rows), take_subset(data.y, rows)
        score = data.scoring.compute_score(name, stub, X_scored, y_scored, rows, params)
        return bool(np.isfinite(score))
    return False


def _format_error(
    data: TrainingData,
    scorer_name: str,
    y: NDArray[Any],
    classes: list[tuple[int, Any]],
    format_class: ClassFormatter | None,
) -> str:
    labels = getattr(data.y, "columns", range(y.shape[1]))
    descriptions = []
    for index, value in classes[:MAX_NAMED_CLASSES]:
        default = repr(value) if y.shape[1] == 1 else f"{value!r} of label {labels[index]!r}"
        text = format_class(index, value) if format_class else default
        descriptions.append(f"class {text} ({(y[:, index] == value).sum():,} of {len(y):,} rows)")
    if len(classes) > MAX_NAMED_CLASSES:
        descriptions.append(f"{len(classes) - MAX_NAMED_CLASSES:,} more")
    return (
        f"The score {scorer_name!r} is undefined, because the training or the scored rows of a "
        f"split lack {', '.join(descriptions)}. Add rows of each such class, merge or remove it, "
        "or use a score that does not need every class, such as 'accuracy'."
    )


class _StubClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Returns `row_count` predictions in the format of a classifier that is fitted on `y`."""

    def __init__(self, y: NDArray[Any], row_count: int) -> None:
        self.y, self.row_count = y, row_count
        self.classes_ = np.unique(y) if y.shape[1] == 1 else np.arange(y.shape[1])

    def predict(self, X: Any) -> NDArray[Any]:
        if self.y.shape[1] == 1:
            return np.resize(self.classes_, self.row_count)
        return np.resize(self.y, (self.row_count, self.y.shape[1]))

    def predict_proba(self, X: Any) -> Floats:
        return np.full((self.row_count, len(self.classes_)), 1 / len(self.classes_))

    def decision_function(self, X: Any) -> Floats:
        is_binary = self.y.shape[1] == 1 and len(self.classes_) <= 2
        return np.zeros(self.row_count) if is_binary else self.predict_proba(X)
