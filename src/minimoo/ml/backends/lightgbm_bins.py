"""Training LightGBM on cached bins, with recorded validation predictions.

For a small model, binning and predicting take several times as long as the boosting does.
"""

import pickle
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_array
lazy import lightgbm

from minimoo.arrays import Floats
from minimoo.ml.backends.base import MAX_RECORDED_VALUES, Backend, has_allowed_fit_params
from minimoo.ml.backends.lightgbm import (
    DATASET_PARAMS,
    LIGHTGBM,
    TRUNCATION_ONLY_PARAMS,
    is_lightgbm,
)
from minimoo.ml.backends.verification import ROUND_COUNT, Probe, is_verified

MAX_BIN_SETS = 3  # of one split; each takes up to one byte for each cell


def supports_cached_bins(model: Any, fit_params: Collection[str]) -> bool:
    """Return whether `BinnedTrainer` reproduces `model.fit`."""
    if is_lightgbm(model) and has_allowed_fit_params(fit_params):
        with suppress(Exception):  # resolving aliases uses private attributes too
            names = set(map(LIGHTGBM.resolve_alias, LIGHTGBM.get_params(model)))
            is_allowed = LIGHTGBM.has_allowed_params(model) and not names & TRUNCATION_ONLY_PARAMS
            return is_allowed and is_verified(_check_binned_training, LIGHTGBM, model)
    return False


@dataclass(frozen=True)
class _Bins:
    fitted_attributes: dict[str, Any]  # those that `fit` adds to the model, such as its classes
    training_set: Any
    validation_set: Any
    # LightGBM drops the features for which `min_child_samples` allows no split. If two values drop
    # the same features, so does every value between them.
    dropped_features: tuple[bool, ...]


class BinnedTrainer(threading.local):
    """Trains models on one split, which it bins once. Each thread and process has its own state."""

    def __init__(self) -> None:
        self.is_enabled = True
        self._key = b""  # the pickled values of `DATASET_PARAMS`
        self._bins: dict[tuple[bool, ...], _Bins] = {}  # by their dropped features
        self._leaf_sizes: dict[tuple[bool, ...], list[int]] = {}
        self._predictions: dict[int, Floats] = {}  # of the latest model, by round count

    def __reduce__(self) -> tuple[Any, ...]:
        return BinnedTrainer, ()

    def train_model(
        self,
        model: Any,
        fit: Callable[..., Any],
        load_validation: Callable[[], Any],
        checkpoints: Collection[int],
        callbacks: Sequence[Any] = (),
    ) -> Any:
        """Return a fitted clone of `model`.

        Args:
            fit: Returns a clone that is fitted on the training rows, given a model and `callbacks`.
            load_validation: Returns the validation rows.
            checkpoints: The round counts at which to record the validation predictions.
            callbacks: Those of `lightgbm.train`.
        """
        self._predictions = {}
        bins, model = self._get_bins(model, fit, load_validation), clone(model)
        vars(model).update(bins.fitted_attributes)
        params = model._process_params("fit")
        if not isinstance(params["metric"], list):  # as `fit` stores it
            params["metric"] = [params["metric"]] if params["metric"] else []
        bins.training_set.params["min_child_samples"] = model.min_child_samples
        callbacks = list(callbacks)
        if checkpoints:
            callbacks += self._create_callbacks(bins.validation_set, checkpoints)
        booster = lightgbm.train(params, bins.training_set, model.n_estimators, callbacks=callbacks)
        model._Booster = booster.free_dataset()
        return model

    def create_predictor(self, model: Any) -> Any:
        """Return a copy of `model` that replays its validation predictions, if they were recorded.

        `model` is the latest trained model or a truncation of it. Returns `None` without a record.
        """
        if not self._predictions or model.n_estimators not in self._predictions:
            return None
        predictor = copy(model)
        predictions = self._predictions[model.n_estimators]
        predictor._Booster = _RecordedBooster(model._Booster, predictions)
        return predictor

    def discard_predictions(self) -> None:
        """Call this when the latest model on the split is not trained by `train_model`."""
        self._predictions = {}

    def disable_cache(self) -> None:
        """Release the bins, and make later models on the split use a plain `fit`."""
        self.is_enabled, self._bins, self._predictions = False, {}, {}

    def _create_callbacks(self, validation_set: Any, checkpoints: Collection[int]) -> list[Any]:
        """These replace `valid_sets`, which `lightgbm.train` would evaluate after every round."""

        def add_validation_set(state: Any) -> None:
            if not state.iteration:
                state.model.add_valid(validation_set, "validation")

        def record_checkpoint(state: Any) -> None:
            round_count = state.iteration + 1
            if round_count in checkpoints:
                state.model.eval_valid(lambda values, _: store_predictions(values, round_count))

        def store_predictions(predictions: Floats, round_count: int) -> list[Any]:
            later_count = sum(round_count < checkpoint for checkpoint in checkpoints)
            if later_count * predictions.size <= MAX_RECORDED_VALUES:
                self._predictions[round_count] = predictions.copy()
            return []

        vars(add_validation_set)["before_iteration"] = True
        return [add_validation_set, record_checkpoint]

    def _get_bins(
        self, model: Any, fit: Callable[..., Any], load_validation: Callable[[], Any]
    ) -> _Bins:
        params = LIGHTGBM.get_params(model)
        leaf_size = params.pop("min_child_samples", 20)  # LightGBM's default
        names = sorted(name for name in params if LIGHTGBM.resolve_alias(name) in DATASET_PARAMS)
        key = pickle.dumps({name: params[name] for name in names})
        if key != self._key:
            self._key, self._bins, self._leaf_sizes = key, {}, {}
        for dropped_features, bins in self._bins.items():
            sizes = self._leaf_sizes[dropped_features]
            if min(sizes) <= leaf_size <= max(sizes) or params.get("feature_pre_filter") is False:
                return bins
        if len(self._bins) == MAX_BIN_SETS:  # before the next are allocated
            del self._bins[next(iter(self._bins))]
        bins = _create_bins(model, fit, load_validation())
        self._bins[bins.dropped_features] = bins
        self._leaf_sizes.setdefault(bins.dropped_features, []).append(leaf_size)
        return bins


def _create_bins(model: Any, fit: Callable[..., Any], X_validation: Any) -> _Bins:
    """Capture the dataset that a one-round `fit` constructs, and bin `X_validation` to match."""
    datasets: list[Any] = []
    fitted = fit(
        clone(model).set_params(n_estimators=1),
        callbacks=[lambda state: datasets.append(state.model.train_set)],
    )
    excluded, training_set = {*model.get_params(), "_other_params"}, datasets[0]
    attributes = {name: value for name, value in vars(fitted).items() if name not in excluded}
    if not hasattr(X_validation, "columns"):  # as `predict` does
        X_validation = check_array(X_validation, accept_sparse=True, ensure_all_finite=False)
    labels = np.ones(X_validation.shape[0])  # required, but predictions do not depend on them
    validation_set = training_set.create_valid(
        X_validation, labels, params=training_set.get_params()
    )
    validation_set.set_feature_name(training_set.feature_name)
    bin_counts = map(training_set.feature_num_bin, range(training_set.num_feature()))
    dropped_features = tuple(count == 0 for count in bin_counts)
    return _Bins(attributes, training_set, validation_set.construct(), dropped_features)


@dataclass(frozen=True)
class _RecordedBooster:
    """Replaces a booster whose `predict` is only called with all validation rows."""

    booster: Any
    predictions: Floats

    def predict(self, X: Any, raw_score: bool, **options: Any) -> Any:
        if not raw_score:
            return self.predictions.copy()
        return self.booster.predict(X, raw_score=True, **options)


def _check_binned_training(_: Backend, probe: Probe) -> bool:
    trainer = BinnedTrainer()

    def train_with(**params: Any) -> Any:
        model = clone(probe.model).set_params(**params)
        return trainer.train_model(model, probe.fit, lambda: probe.X_validation, {ROUND_COUNT})

    # An intermediate checkpoint must match too, although later rounds update the same buffer.
    train_with(n_estimators=ROUND_COUNT + 1)
    expected = probe.compute_outputs(probe.reference)
    if not probe.matches_outputs(trainer.create_predictor(probe.reference), expected):
        return False
    train_with(learning_rate=0.5, num_leaves=2)  # must leave no state in the cached bins
    model = train_with()
    predictor = trainer.create_predictor(model)
    return probe.matches_plain_fit(model) and probe.matches_outputs(predictor, expected)
