"""The models of a front: training those that were not kept, and scoring them on test rows."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from minimoo.arrays import Ints
from minimoo.ml.backends.base import TruncationError
from minimoo.ml.backends.truncation import Limits, truncate_ensemble
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.families import ModelFamily, ModelSpec
from minimoo.ml.fold import FittedModel, Fold, FoldResult
from minimoo.ml.scorers import ModelSize
from minimoo.ml.training_data import Split
from minimoo.records import Solution

PREDICTION_RATIO = 0.15  # of predicting the test rows, to training on three times as many


@dataclass(frozen=True, eq=False)
class Trial:
    """One candidate that was evaluated on the full data."""

    solution: Solution
    fold_results: list[FoldResult]
    is_feasible: bool
    position: tuple[int, int]  # the number of its job, and its index in that job
    model_key: Hashable  # equal for trials that differ only in their decision rule
    training_key: Hashable  # equal for those that may also differ in their round count
    round_limit: Limits  # the round count, if it can be truncated

    @property
    def round_count(self) -> int:
        return max(self.round_limit.values(), default=0)


class FinalModels:
    """Trials that differ only in their rounds or rule share one training and one prediction.

    With one split and `test_rows`, the validated model is tested as it is. Other final models are
    trained again: without `test_rows`, on all rows.
    """

    def __init__(
        self, validator: CrossValidator, family: ModelFamily, test_rows: Ints | None
    ) -> None:
        self._validator, self._family, self._test_rows = validator, family, test_rows
        self.keeps_models = test_rows is not None and len(validator.splits) == 1
        self._rows = None if test_rows is None else get_final_rows(validator.splits)
        row_count = len(validator.data if self._rows is None else self._rows)
        self._row_ratio = row_count / validator.row_count
        #: The time for a final model and its test, over that for its validation.
        self.cost_ratio = PREDICTION_RATIO if self.keeps_models else self._row_ratio
        self._models: dict[Hashable, Any] = {}  # by `Trial.model_key`
        self._predict_times: dict[Hashable, float] = {}

    def set_models(self, models: Mapping[Trial, Any]) -> None:
        """Take the validated model of each trial, which is `None` if it was not kept."""
        self._models = {trial.model_key: x for trial, x in models.items() if x is not None}

    def get_model(self, trial: Trial) -> Any:
        """Return the fitted model with its decision rule."""
        spec = self._family.create_spec(trial.solution.params)
        model = self._get_fitted(trial, spec)
        return spec.rule.wrap_model(model, self._rows) if spec.rule else model

    def test_trials(self, trials: list[Trial]) -> list[dict[str, float]] | None:
        """Return each trial's values on the test rows, if there are any."""
        if self._rows is None or self._test_rows is None:
            return None
        fold, values = Fold(self._validator.data, (self._rows, self._test_rows), None), {}
        for group in _group_trials(trials):
            fold.clear_models()
            source = None
            for trial in group:
                spec = self._family.create_spec(trial.solution.params)
                model = self._get_fitted(trial, spec, source)
                source = source or FittedModel(model, 0, {x.round_count for x in group} - {0})
                values[trial] = fold.score_model(source, spec, truncated=model).scores
                values[trial] |= self._get_kept_sizes(trial) | dict(spec.values)
        return [values[trial] for trial in trials]

    def estimate_test_seconds(self, models: Mapping[Trial, Any]) -> float:
        """Return the duration of `test_trials`. The argument is that of `set_models`."""
        results = [result for trial in models for result in trial.fold_results]
        seconds = sum(result.score_time for result in results) / len(self._validator.splits)
        for largest, *_ in _group_trials(models):
            if models[largest] is None:
                seconds += self.estimate_fit_seconds(largest)
            else:  # `score_time` excludes the predictions if they were recorded during training
                seconds += self._estimate_predict_seconds(largest, models[largest])
        return seconds

    def estimate_fit_seconds(self, trial: Trial) -> float:
        return self._row_ratio * sum(result.fit_time for result in trial.fold_results)

    def _get_fitted(self, trial: Trial, spec: ModelSpec, source: FittedModel | None = None) -> Any:
        if trial.model_key not in self._models and source:
            with suppress(TruncationError):
                self._models[trial.model_key] = truncate_ensemble(source.model, trial.round_limit)
        if trial.model_key not in self._models:
            model = self._validator.data.train_model(spec.model, self._rows, spec.columns)
            self._models[trial.model_key] = model
        return self._models[trial.model_key]

    def _get_kept_sizes(self, trial: Trial) -> dict[str, float]:
        """A model that came from a worker has a slightly longer pickle."""
        scorers = self._validator.data.scoring.scorers if self.keeps_models else {}
        names = [name for name in scorers if isinstance(scorers[name], ModelSize)]
        return {name: trial.solution.values[name] for name in names}

    def _estimate_predict_seconds(self, trial: Trial, model: Any) -> float:
        if trial.model_key not in self._predict_times:
            data, rows = self._validator.data, self._validator.splits[0][1]
            columns = self._family.create_spec(trial.solution.params).columns
            self._predict_times[trial.model_key] = data.estimate_predict_time(model, rows, columns)
        return self._predict_times[trial.model_key]


def get_final_rows(splits: Sequence[Split]) -> Ints:
    """Return the training rows of a tested model: those of a single split, or of all k folds."""
    return splits[0][0] if len(splits) == 1 else np.concatenate(splits[0])


def _group_trials(trials: Iterable[Trial]) -> Iterable[list[Trial]]:
    """Return the trials of each training, in descending order of their round count."""
    groups: dict[Hashable, list[Trial]] = {}
    for trial in sorted(trials, key=lambda trial: -trial.round_count):
        groups.setdefault(trial.training_key, []).append(trial)
    return groups.values()
