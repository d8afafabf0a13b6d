"""Training, truncating and scoring models on one split."""

import math
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from minimoo.arrays import Ints
from minimoo.ml.backends.base import RoundMonitor
from minimoo.ml.backends.lightgbm_bins import BinnedTrainer, supports_cached_bins
from minimoo.ml.backends.stages import RunningPredictions
from minimoo.ml.backends.truncation import Limits, get_backend, truncate_ensemble
from minimoo.ml.decisions import DecisionCache, DecisionRule
from minimoo.ml.families import ModelSpec
from minimoo.ml.indexing import copy_table, take_subset, to_dense
from minimoo.ml.routing import select_rows
from minimoo.ml.training_data import PROBE_ROW_COUNT, Split, TrainingData, is_pairwise

# The keys of a `FoldResult` in run files, by attribute. They are part of the file format.
STORED_NAMES = {
    "scores": "scores",
    "fit_time": "fit_time",
    "score_time": "score_time",
    "is_constant": "constant",
    "model": "model",
}


@dataclass(frozen=True)
class FoldResult:
    """The scores of one model on one split. Times are in seconds."""

    scores: dict[str, float]
    fit_time: float
    score_time: float
    is_constant: bool  # whether the model predicted the same value for every validation row
    model: Any

    def to_stored(self) -> dict[str, Any]:
        """Return the fields under `STORED_NAMES`, with `None` for the model."""
        return {key: getattr(self, name) for name, key in STORED_NAMES.items()} | {"model": None}

    @staticmethod
    def from_stored(stored: Mapping[str, Any]) -> FoldResult:
        return FoldResult(**{name: stored[key] for name, key in STORED_NAMES.items()})


@dataclass(frozen=True)
class FittedModel:
    """A model from which truncations can be scored, until the next is trained on its fold."""

    model: Any
    fit_time: float
    checkpoints: Collection[int] = ()  # the round counts of those truncations
    stopped_round: float = math.inf  # that of `model`, if the deadline stopped its training


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of `data`. `trainer` caches LightGBM's bins for later models on that split."""

    data: TrainingData
    split: Split
    trainer: BinnedTrainer | None = field(default_factory=BinnedTrainer)
    decision_cache: DecisionCache = field(default_factory=DecisionCache)
    running_predictions: RunningPredictions = field(default_factory=RunningPredictions)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fold, (self.data, self.split, self.trainer)  # without the cached rows

    def clear_models(self) -> None:
        """Release what is cached of the latest model."""
        self.decision_cache.clear_entries()
        self.running_predictions.clear_stages()

    def evaluate_model(self, spec: ModelSpec, check_constant: bool = False) -> FoldResult:
        return self.score_model(self.fit_model(spec), spec, check_constant=check_constant)

    def fit_model(
        self,
        spec: ModelSpec,
        checkpoints: Collection[int] = (),
        seconds: float = math.inf,
        needs_result: bool = False,
    ) -> FittedModel:
        """Train `spec.model`. If it has `checkpoints`, boosting stops after `seconds`.

        With `needs_result`, it reaches at least the first checkpoint.
        """
        start_time, backend = time.perf_counter(), get_backend(spec.model)
        fit = partial(self._fit_model, columns=spec.columns, checkpoints=checkpoints)
        stopped_round = math.inf
        if checkpoints and backend and backend.fit_monitored:
            monitor = RoundMonitor(start_time + seconds, min(checkpoints) if needs_result else 0)
            model = backend.fit_monitored(spec.model, fit, monitor)
            if monitor.round_count < getattr(model, backend.rounds_param):
                stopped_round = monitor.round_count
                model = truncate_ensemble(model, {backend.rounds_param: monitor.round_count})
        else:
            model = fit(spec.model)
        return FittedModel(model, time.perf_counter() - start_time, checkpoints, stopped_round)

    def score_model(
        self,
        fitted: FittedModel,
        spec: ModelSpec,
        limits: Limits = frozendict(),
        check_constant: bool = False,
        truncated: Any = None,
    ) -> FoldResult:
        """Return the result of `fitted` within `limits`, for the columns and rule of `spec`.

        The result's model has no rule. Pass it as `truncated` to score further rules, which then
        reuse its predictions, and the scores that need no labels.
        """
        start_time = time.perf_counter()
        model = truncated
        if model is None:
            model = truncate_ensemble(fitted.model, limits) if limits else fitted.model
        X, predictor = self._validation_rows, None
        if spec.columns is not None or self._is_pairwise(model):
            columns = self.split[0] if spec.columns is None else spec.columns
            X = take_subset(X, None, columns)
        elif self.data.scoring.uses_predictions:
            predictor = self.trainer.create_predictor(model) if self.trainer else None
            if predictor is None and fitted.checkpoints:
                running = self.running_predictions
                predictor = running.create_predictor(fitted.model, model, X, fitted.checkpoints)
        scores, is_constant = self._apply_rule(model, spec.rule, X, predictor, check_constant)
        score_time = time.perf_counter() - start_time
        return FoldResult(scores, fitted.fit_time, score_time, is_constant, model)

    @cached_property
    def _validation_rows(self) -> Any:
        return take_subset(self.data.X, self.split[1])

    def _is_pairwise(self, model: Any) -> bool:
        shape = getattr(self.data.X, "shape", ())
        return shape[:1] == shape[1:] and is_pairwise(model)  # the shape is faster to test

    def _apply_rule(
        self, model: Any, rule: DecisionRule | None, X: Any, predictor: Any, check_constant: bool
    ) -> tuple[dict[str, float], bool]:
        """Return the scores, and whether the predictions are constant.

        `predictor` replays the predictions of `model`, and accepts only all validation rows.
        """
        data, (train, rows), cache = self.data, self.split, self.decision_cache
        stride, shared_scores = 1, dict[str, float]()
        if predictor is None:  # a model may modify the rows that it predicts
            predictor, X = model, copy_table(X)
            stride = len(rows) // PROBE_ROW_COUNT if rule is None else 1
        if rule:
            cache.get_predictor(model, predictor)
            predictor = rule.wrap_model(model, train, cache.get_predictor)
            shared_scores = cache.get_scores(model, type(predictor))
            model = rule.wrap_model(model, train)
        params = {
            name: select_rows(kwargs, rows, len(data)) for name, kwargs in data.score_params.items()
        }
        y = take_subset(data.y, rows)
        scores = data.scoring.compute_scores(model, predictor, X, y, rows, params, shared_scores)
        shared_scores |= {
            name: scores[name] for name in scores if not data.scoring.uses_labels(name)
        }
        return scores, check_constant and _is_constant(predictor, X, len(rows), stride)

    def _fit_model(
        self, model: Any, columns: Ints | None, checkpoints: Collection[int], **options: Any
    ) -> Any:
        data, trainer = self.data, self.trainer
        fit = partial(data.train_model, rows=self.split[0], columns=columns)
        if trainer:
            trainer.discard_predictions()
        if not trainer or not trainer.is_enabled or columns is not None:
            return fit(model, **options)
        if not supports_cached_bins(model, data.fit_params):
            return fit(model, **options)
        # Raw scores cannot be recorded.
        is_recorded = data.scoring.uses_predictions and not data.scoring.uses_raw_scores
        recorded = {*checkpoints, model.n_estimators} if is_recorded else ()
        with suppress(Exception):  # the plain fit raises again if the model is at fault
            return trainer.train_model(
                model, fit, lambda: self._validation_rows, recorded, **options
            )
        fitted = fit(model, **options)
        trainer.disable_cache()
        return fitted


def _is_constant(model: Any, X: Any, row_count: int, stride: int) -> bool:
    """Return whether all predictions are equal. It tries every `stride`-th row before all rows."""
    if row_count < 2 or not hasattr(model, "predict"):
        return False
    for rows in (take_subset(X, np.arange(0, row_count, stride)), X) if stride > 1 else (X,):
        predicted = to_dense(model.predict(rows))
        if (predicted != predicted[0]).any():
            return False
    return True
