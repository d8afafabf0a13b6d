"""XGBoost: truncation, running predictions, and stopping at a deadline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
lazy import xgboost

from minimoo.ml.backends.base import Backend, RoundMonitor

SAMPLING_PARAMS = {"subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode"}
MATRIX_PARAMS = "missing", "enable_categorical", "feature_types"


def _truncate_booster(model: Any, round_count: int) -> None:
    model._Booster = model._Booster[:round_count]


@dataclass(frozen=True)
class _StagedBooster:
    predictions: Any

    def inplace_predict(self, **options: Any) -> Any:
        return self.predictions.copy()


def _iter_stages(model: Any, X: Any, round_counts: Sequence[int]) -> Iterator[dict[str, Any]]:
    """A booster caches its predictions for a `DMatrix`, and adds only the later rounds to them."""
    options = {name: getattr(model, name) for name in MATRIX_PARAMS}
    matrix = xgboost.DMatrix(X, nthread=model.n_jobs, **options)
    for count in round_counts:
        predictions = model._Booster.predict(matrix, iteration_range=(0, count))
        yield {"_Booster": _StagedBooster(predictions)}


def _fit_monitored(model: Any, fit: Callable[..., Any], monitor: RoundMonitor) -> Any:
    class Callback(xgboost.callback.TrainingCallback):  # type: ignore[misc]
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            return monitor.record_round(epoch + 1)  # a closure, since `fit` copies the callback

    fitted = fit(clone(model).set_params(callbacks=[Callback()]))
    fitted.callbacks = None
    return fitted


# Dropout (`rate_drop`, `one_drop`, ...) is not listed: it rescales the trees of earlier rounds.
XGBOOST = Backend(
    "xgboost",
    {"n_estimators": _truncate_booster},
    iter_stages=_iter_stages,
    fit_monitored=_fit_monitored,
    allowed_params={
        *SAMPLING_PARAMS,
        *("objective", "base_score", "eval_metric", "num_class", "scale_pos_weight"),
        *("quantile_alpha", "huber_slope", "tweedie_variance_power"),
        *("learning_rate", "eta", "gamma", "min_split_loss", "min_child_weight", "max_delta_step"),
        *("reg_alpha", "alpha", "reg_lambda", "lambda", "max_depth", "max_leaves", "max_bin"),
        *("grow_policy", "tree_method", "sampling_method", "num_parallel_tree", "multi_strategy"),
        *("monotone_constraints", "interaction_constraints", "feature_weights", "missing"),
        *("enable_categorical", "feature_types", "max_cat_threshold", "max_cat_to_onehot"),
        *("random_state", "seed", "n_jobs", "nthread", "verbosity", "validate_parameters"),
        "importance_type",
    },
    implicit_params={
        **{"n_estimators": 100, "max_depth": 6, "learning_rate": 0.3, "max_bin": 256},
        **dict.fromkeys(
            (*SAMPLING_PARAMS, "min_child_weight", "reg_lambda", "scale_pos_weight"), 1
        ),
        **dict.fromkeys(("gamma", "reg_alpha", "max_delta_step"), 0),
    },
    allowed_values={"booster": ["gbtree"], "device": ["cpu"]},
    probe_params={*SAMPLING_PARAMS, "num_parallel_tree", "num_class", "quantile_alpha"},
)
