"""Truncating a fitted ensemble to the model that fewer rounds or leaves would train."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import copy
from typing import Any

from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline

from minimoo.ml.backends.base import Backend, TruncationError, get_family, has_allowed_fit_params
from minimoo.ml.backends.lightgbm import LIGHTGBM
from minimoo.ml.backends.scikit_learn import FOREST, HISTOGRAM_BOOSTING
from minimoo.ml.backends.verification import ROUND_COUNT, Probe, is_verified
from minimoo.ml.backends.xgboost import XGBOOST

PER_TARGET_WRAPPERS = (OneVsRestClassifier, MultiOutputClassifier, MultiOutputRegressor)
BACKENDS = {
    ("sklearn", "RandomForest"): FOREST,
    ("sklearn", "ExtraTrees"): FOREST,
    ("sklearn", "HistGradientBoosting"): HISTOGRAM_BOOSTING,
    ("lightgbm", "LGBM"): LIGHTGBM,
    ("xgboost", "XGB"): XGBOOST,
}


type Limits = Mapping[str, int]  # values of the ensemble's own parameters, without a prefix


def get_backend(model: Any) -> Backend | None:
    return BACKENDS.get(get_family(model))


def get_default_params(estimator: Any) -> dict[str, Any]:
    """Return `estimator.get_params()`, with the implicit defaults of any ensemble in it."""
    params: dict[str, Any] = estimator.get_params()
    for prefix, model in [("", estimator), *((f"{name}__", x) for name, x in params.items())]:
        backend = get_backend(model)
        for name, value in backend.implicit_params.items() if backend else ():
            if params.get(prefix + name) is None:
                params[prefix + name] = value
    return params


def can_stop_training(model: Any) -> bool:
    backend = get_backend(model)
    return bool(backend and backend.fit_monitored)


def list_truncation_params(model: Any, fit_params: Collection[str] = ()) -> list[str]:
    """Return the parameters that can be lowered after training, starting with the round count."""
    if not has_allowed_fit_params(fit_params):
        return []
    if type(model) is Pipeline or type(model) in PER_TARGET_WRAPPERS:
        step, inner = model.steps[-1] if type(model) is Pipeline else ("estimator", model.estimator)
        return [f"{step}__{name}" for name in list_truncation_params(inner)]
    if backend := get_backend(model):
        with suppress(Exception):  # resolving aliases uses private attributes too
            if backend.has_allowed_params(model) and is_verified(_check_truncation, backend, model):
                return [name for name in backend.truncations if backend.can_truncate(model, name)]
    return []


def truncate_ensemble(fitted: Any, limits: Limits) -> Any:
    """Return the model that training with `limits` would give, without modifying `fitted`.

    No limit exceeds the value in `fitted`. Raises `TruncationError` if training is needed.
    """
    truncated = copy(fitted)
    if type(fitted) is Pipeline:
        name, last_step = fitted.steps[-1]
        truncated.steps = [*fitted.steps[:-1], (name, truncate_ensemble(last_step, limits))]
    elif type(fitted) in PER_TARGET_WRAPPERS:
        truncated.estimator = inner = _clone_with_limits(fitted.estimator, limits)
        truncated.estimators_ = [  # a target with a single class has a constant predictor
            truncate_ensemble(member, limits) if type(member) is type(inner) else member
            for member in fitted.estimators_
        ]
    else:
        for name, truncate in BACKENDS[get_family(fitted)].truncations.items():
            if name in limits and limits[name] != getattr(fitted, name):
                try:
                    truncate(truncated, limits[name])
                except Exception as error:
                    raise TruncationError(f"Truncation to {limits} failed: {error}") from error
                setattr(truncated, name, limits[name])
    return truncated


def _clone_with_limits(model: Any, limits: Limits) -> Any:
    prefix = "".join(list_truncation_params(model)[0].rpartition("__")[:2])
    params = {prefix + name: value for name, value in limits.items()}
    return clone(clone(model).set_params(**params))  # as for training: `set_params` leaves traces


def _check_truncation(backend: Backend, probe: Probe) -> bool:
    limits = {name: getattr(probe.model, name) for name in backend.truncations}
    fitted = probe.fit(clone(probe.model).set_params(**dict.fromkeys(limits, 2 * ROUND_COUNT)))
    outputs = probe.compute_outputs(fitted)
    truncated = truncate_ensemble(fitted, limits)
    return probe.matches_plain_fit(truncated) and probe.matches_outputs(fitted, outputs)
