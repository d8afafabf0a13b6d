"""LightGBM: its parameters, truncation and running predictions, and stopping at a deadline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
lazy import lightgbm

from minimoo.arrays import Floats, Ints
from minimoo.ml.backends.base import Backend, RoundMonitor, TruncationError, get_family
from minimoo.ml.indexing import take_subset
lazy from minimoo.ml.backends import lightgbm_text

# These sets hold LightGBM's primary names; `_resolve_alias` maps the other names to them.
SAMPLING_PARAMS = {
    "bagging_fraction",
    "bagging_freq",
    "feature_fraction",
    "feature_fraction_bynode",
}
# Parameters that do not affect the bins.
TREE_PARAMS = {
    *SAMPLING_PARAMS,
    *("learning_rate", "num_leaves", "max_depth", "min_gain_to_split", "min_sum_hessian_in_leaf"),
    *("lambda_l1", "lambda_l2", "data_sample_strategy", "extra_trees"),
    *("cat_l2", "cat_smooth", "min_data_per_group", "max_cat_threshold", "max_cat_to_onehot"),
    *("scale_pos_weight", "is_unbalance", "max_delta_step", "alpha", "tweedie_variance_power"),
}
# Parameters whose change invalidates the cached bins.
DATASET_PARAMS = {
    *("boosting", "objective", "metric", "num_class", "class_weight", "importance_type"),
    *("max_bin", "min_data_in_bin", "bin_construct_sample_cnt", "feature_pre_filter"),
    *("min_data_in_leaf", "monotone_constraints", "seed", "num_threads", "verbosity"),
    *("deterministic", "force_row_wise", "force_col_wise"),
}
# Parameters that allow truncation, but not cached bins.
TRUNCATION_ONLY_PARAMS = {
    *("linear_tree", "linear_lambda", "path_smooth", "top_rate", "other_rate", "sigmoid", "fair_c"),
    *("pos_bagging_fraction", "neg_bagging_fraction", "boost_from_average", "reg_sqrt"),
    *("bagging_seed", "feature_fraction_seed", "extra_seed", "data_random_seed"),
    *("use_missing", "zero_as_missing", "enable_bundle", "max_bin_by_feature"),
    *("interaction_constraints", "monotone_constraints_method", "monotone_penalty"),
    "categorical_feature",
}
# The functions from raw scores to predictions, of all common objectives.
LINKS: Sequence[Callable[[Floats], Floats]] = np.copy, expit, np.exp, partial(softmax, axis=-1)
# By booster, the number of rounds that had added trees at the end of each round.
_iteration_counts: WeakKeyDictionary[Any, list[int]] = WeakKeyDictionary()


@cache
def _resolve_alias(name: str) -> str:
    config_aliases = lightgbm.basic._ConfigAliases
    primary_names = TREE_PARAMS | DATASET_PARAMS | TRUNCATION_ONLY_PARAMS
    return next((primary for primary in primary_names if name in config_aliases.get(primary)), name)


def _fit_monitored(model: Any, fit: Callable[..., Any], monitor: RoundMonitor) -> Any:
    def end_round(state: Any) -> None:
        _iteration_counts.setdefault(state.model, []).append(state.model.current_iteration())
        if monitor.record_round(state.iteration + 1):
            raise lightgbm.callback.EarlyStopException(-1, [])

    vars(end_round)["order"] = 100  # after the other callbacks
    return fit(model, callbacks=[end_round])


def _count_iterations(model: Any, round_count: int) -> int:
    """A round that finds no split adds no tree, and with sampling, later rounds still can."""
    if counts := _iteration_counts.get(model._Booster):
        return counts[round_count - 1]
    if model._Booster.current_iteration() < model.n_estimators:
        raise TruncationError(f"Fewer than n_estimators={model.n_estimators} rounds added a tree.")
    return round_count


def _truncate_booster(model: Any, round_count: int) -> None:
    iteration_count = _count_iterations(model, round_count)
    model._Booster = lightgbm_text.slice_booster(model._Booster, iteration_count, round_count)


@dataclass(frozen=True)
class _StagedBooster:
    raw_scores: Floats
    link: Callable[[Floats], Floats]

    def predict(self, X: Any, raw_score: bool, **options: Any) -> Floats:
        return self.raw_scores.copy() if raw_score else self.link(self.raw_scores)


def _iter_stages(model: Any, X: Any, round_counts: Sequence[int]) -> Iterator[dict[str, Any]]:
    booster, thread_count = model._Booster, model._process_n_jobs(model.n_jobs)
    predict = partial(booster.predict, num_threads=thread_count)
    if isinstance(X, pd.DataFrame):  # once, and not in each prediction
        X = lightgbm.basic._data_from_pandas(X, "auto", "auto", booster.pandas_categorical)[0]
    head = take_subset(X, np.arange(min(20, X.shape[0])))
    head_scores, expected = predict(head, raw_score=True), predict(head)
    with np.errstate(over="ignore"):
        (link,) = (link for link in LINKS if np.allclose(link(head_scores), expected, 1e-12, 0))
    raw_scores: Any = 0
    for start, end in pairwise([0, *(_count_iterations(model, count) for count in round_counts)]):
        if end > start:
            raw_scores = raw_scores + predict(X, start, end - start, raw_score=True)
        yield {"_Booster": _StagedBooster(raw_scores, link)}


LIGHTGBM = Backend(
    "lightgbm",
    {"n_estimators": _truncate_booster},
    iter_stages=_iter_stages,
    fit_monitored=_fit_monitored,
    allowed_params=(TREE_PARAMS | DATASET_PARAMS | TRUNCATION_ONLY_PARAMS) - {"boosting"},
    allowed_values={"boosting": ["gbdt"]},  # DART rescales the trees of earlier rounds
    probe_params={*SAMPLING_PARAMS, "verbosity"},
    implicit_params={"scale_pos_weight": 1.0, "max_delta_step": 0.0, "max_bin": 255},
    resolve_alias=_resolve_alias,
)


def is_lightgbm(model: Any) -> bool:
    return get_family(model) == ("lightgbm", "LGBM")


def select_fit_params(fit_params: Mapping[str, Any], X: Any, columns: Ints) -> dict[str, Any]:
    """Return `fit_params` with the feature names and indices adapted to those `columns` of `X`."""
    selected, names = dict(fit_params), list(getattr(X, "columns", ()))
    if not isinstance(fit_params.get("feature_name", "auto"), str | None):
        names = list(fit_params["feature_name"])
        selected["feature_name"] = [names[column] for column in columns]
    if not isinstance(fit_params.get("categorical_feature", "auto"), str | None):
        features = fit_params["categorical_feature"]
        if unknown := [name for name in features if isinstance(name, str) and name not in names]:
            raise ValueError(f"`categorical_feature` has {unknown}, which are not feature names.")
        indices = [names.index(item) if isinstance(item, str) else item for item in features]
        selected["categorical_feature"] = np.flatnonzero(np.isin(columns, indices)).tolist()
    return selected
