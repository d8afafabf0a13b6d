"""The data of a model search, and a plain `fit` on part of it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from minimoo.arrays import Ints
from minimoo.ml.backends.lightgbm import is_lightgbm, select_fit_params
from minimoo.ml.indexing import get_length, take_subset
from minimoo.ml.routing import select_rows
from minimoo.ml.scoring import ScoreParams, Scoring

Split = tuple[Ints, Ints]  # the indices of the training rows and of the validation rows
PROBE_ROW_COUNT = 200  # usually enough to show how a model predicts
MAX_TIMING_STRIDE = 20  # limited, since the stride multiplies the fixed cost of the timed call


@dataclass(frozen=True, eq=False)
class TrainingData:
    """`X` and `y`, with the scorers and the keyword arguments for training and scoring."""

    X: Any
    y: Any
    fit_params: Mapping[str, Any]
    scoring: Scoring
    score_params: ScoreParams = field(default_factory=dict)

    def __len__(self) -> int:
        return get_length(self.X) or 0

    def train_model(
        self, model: Any, rows: Ints | None, columns: Ints | None = None, **extra_params: Any
    ) -> Any:
        """Return a clone of `model` that is fitted on `rows` and `columns`; `None` means all."""
        X, y, fit_params = self.X, self.y, self.fit_params
        if rows is not None:
            X = take_subset(X, rows, rows if is_pairwise(model) else columns)
            y = take_subset(y, rows)
            fit_params = select_rows(fit_params, rows, len(self))
        if columns is not None and is_lightgbm(model):
            fit_params = select_fit_params(fit_params, self.X, columns)
        model = clone(model)
        model.fit(*((X,) if y is None else (X, y)), **fit_params, **extra_params)
        return model

    def estimate_predict_time(self, model: Any, rows: Ints, columns: Ints | None) -> float:
        """Return the seconds that predicting `rows` takes, extrapolated from a subset of them."""
        stride = int(np.clip(len(rows) // PROBE_ROW_COUNT, 1, MAX_TIMING_STRIDE))
        start_time = time.perf_counter()
        model.predict(take_subset(self.X, rows[::stride], columns))
        return stride * (time.perf_counter() - start_time)


def is_pairwise(model: Any) -> bool:
    return bool(get_tags(model).input_tags.pairwise)
