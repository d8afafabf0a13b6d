"""Comparing an optimisation with a plain `fit` on a small synthetic input."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from minimoo.arrays import Floats
from minimoo.ml.backends.base import Backend

TRAINING_ROW_COUNT, VALIDATION_ROW_COUNT = 200, 40
ROUND_COUNT = 2  # of `Probe.model`, and the value of its other truncation parameters
SIZE_TOLERANCE = 100  # in bytes; the pickles of equal models differ in memoised strings

type Check = Callable[[Backend, Probe], bool]
_results: dict[object, bool] = {}


@dataclass(frozen=True)
class Probe:
    """An unfitted model, a synthetic split, and the result of a plain `fit` on that split."""

    model: Any
    reference: Any
    X_train: Any
    y_train: Any
    X_validation: Any

    def fit(self, model: Any, **fit_params: Any) -> Any:
        return clone(model).fit(self.X_train, self.y_train, **fit_params)

    def compute_outputs(self, model: Any) -> Floats:
        return np.asarray(getattr(model, "predict_proba", model.predict)(self.X_validation))

    def matches_outputs(self, model: Any, expected: Floats) -> bool:
        outputs = self.compute_outputs(model)
        return outputs.shape == expected.shape and np.allclose(outputs, expected, 1e-9, 1e-12)

    def matches_plain_fit(self, model: Any) -> bool:
        """Return whether `model` has the predictions and the pickled size of `reference`."""
        size_difference = abs(len(pickle.dumps(model)) - len(pickle.dumps(self.reference)))
        expected = self.compute_outputs(self.reference)
        return size_difference <= SIZE_TOLERANCE and self.matches_outputs(model, expected)


def is_verified(check: Check, backend: Backend, model: Any) -> bool:
    """Return whether `check` passes, without raising, for models configured like `model`.

    It runs once per process for each class, set of string and Boolean values, and set of names of
    numeric parameters. It draws from no shared random number generator.
    """
    options, numbers = {}, {}
    for name, value in backend.get_params(model).items():
        if isinstance(value, str | bool):
            options[name] = value
        elif isinstance(value, Real) and backend.resolve_alias(name) in backend.probe_params:
            numbers[name] = value
    key = check, type(model), frozenset(options.items()), frozenset(numbers)
    if key not in _results:
        limits = dict.fromkeys(backend.truncations, ROUND_COUNT)
        params = options | numbers | limits | {"random_state": 0}
        if hasattr(model, "n_jobs"):
            params["n_jobs"] = 1
        _results[key] = _run_check(check, backend, type(model)(**params))
    return _results[key]


def _run_check(check: Check, backend: Backend, model: Any) -> bool:
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        probes = list(_create_probes(model))
        return bool(probes) and all(check(backend, probe) for probe in probes)
    return False


def _create_probes(model: Any) -> Iterator[Probe]:
    """Yield a probe for each target type that `model` accepts, with categories if it takes them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(TRAINING_ROW_COUNT + VALIDATION_ROW_COUNT, 3))
    codes = rng.integers(3, size=len(X))
    signal = X.sum(axis=1) + 2 * (codes == 1)
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(category=pd.Categorical.from_codes(codes, [*"abc"]))
    )
    train, validation = slice(TRAINING_ROW_COUNT), slice(TRAINING_ROW_COUNT, None)
    # Another order of the categories detects a model that has lost their names.
    reordered = frame.assign(category=frame["category"].cat.reorder_categories([*"cab"]))
    inputs = [(frame[train], reordered[validation]), (X[train], X[validation])]
    if is_classifier(model):
        targets = [np.digitize(signal, [0.5]), np.digitize(signal, [0, 1.5])]
    else:
        targets = [1 / (1 + np.exp(-signal))]  # within the domain of every loss
    for y in targets:
        for X_train, X_validation in inputs:
            try:
                reference = clone(model).fit(X_train, y[train])
            except Exception:  # the parameters rule out this input or target type
                continue
            yield Probe(model, reference, X_train, y[train], X_validation)
            break
