"""scikit-learn: truncated ensembles, thresholds, scorers and the `set_output` setting."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn import get_config

from minimoo.ml.backends.base import Backend, TruncationError

TREE_PARAMS = {
    *("max_depth", "max_features", "max_leaf_nodes", "min_samples_leaf", "monotonic_cst"),
    *("categorical_features", "class_weight", "random_state", "verbose", "warm_start"),
}


def get_output_format(transformer: Any) -> str:
    """Return "default", or the data frame library that `set_output` or `set_config` selects."""
    config = getattr(transformer, "_sklearn_output_config", {})
    return str(config.get("transform", get_config()["transform_output"]))


def get_response_methods(scorer: Any) -> list[str]:
    """Return the prediction methods of which a scorer from `make_scorer` calls one."""
    methods = scorer._response_method
    return [methods] if isinstance(methods, str) else list(methods)


def is_negated(scorer: Any) -> bool:
    """Return whether a scorer from `make_scorer` negates its metric."""
    return bool(scorer._sign < 0)


def replace_metric(scorer: Any, convert: Callable[[Any], Any]) -> Any:
    """Return a copy of a scorer from `make_scorer` that calls `convert(metric)` as its metric."""
    scorer = copy(scorer)
    scorer._score_func = convert(scorer._score_func)
    return scorer


def assemble_threshold_classifier(classifier: Any, fitted: Any) -> Any:
    """Return what fitting a `FixedThresholdClassifier` gives, if its estimator becomes `fitted`."""
    classifier = copy(classifier)
    classifier.estimator_ = fitted
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(fitted, name):
            setattr(classifier, name, getattr(fitted, name))
    return classifier


def _truncate_forest(model: Any, round_count: int) -> None:
    model.estimators_ = model.estimators_[:round_count]


def _can_truncate_forest(model: Any, name: str) -> bool:
    """Pruning and monotonic constraints change a tree's first nodes as it grows further."""
    return name == "n_estimators" or not (model.ccp_alpha or model.monotonic_cst is not None)


def _truncate_leaves(model: Any, leaf_count: int) -> None:
    model.estimators_ = [_truncate_tree(tree, leaf_count) for tree in model.estimators_]


def _truncate_tree(estimator: Any, leaf_count: int) -> Any:
    """A tree that grows best first appends two nodes for each split, so a prefix is a tree."""
    estimator, node_count = copy(estimator), 2 * leaf_count - 1
    estimator.max_leaf_nodes = leaf_count
    if node_count < estimator.tree_.node_count:
        create_tree, arguments, state = estimator.tree_.__reduce__()
        nodes = state["nodes"][:node_count].copy()
        is_cut = nodes["left_child"] >= node_count
        leaf = state["nodes"][-1]
        for name in ("left_child", "right_child", "feature", "threshold", "split_kind"):
            nodes[name][is_cut] = leaf[name]
        estimator.tree_ = create_tree(*arguments)
        values = state["values"][:node_count]
        estimator.tree_.__setstate__(
            state | {"node_count": node_count, "nodes": nodes, "values": values}
        )
        estimator.tree_.max_depth = int(estimator.tree_.compute_node_depths().max()) - 1
    return estimator


def _iter_forest_stages(model: Any, X: Any, counts: Sequence[int]) -> Iterator[dict[str, Any]]:
    if model.n_outputs_ > 1:
        raise TruncationError("A forest with several targets has no running predictions.")
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    X, total = model._validate_X_predict(X), 0
    for count, estimator in enumerate(model.estimators_[: counts[-1]], 1):
        total += getattr(estimator, method)(X, check_input=False)
        if count in counts:
            yield {method: _replay_output(total / count)}


def _iter_histogram_stages(model: Any, X: Any, counts: Sequence[int]) -> Iterator[dict[str, Any]]:
    stages = model._staged_raw_predict(X)
    for count in range(1, counts[-1] + 1):
        if count <= model.n_iter_:  # which is lower after early stopping
            raw_scores = next(stages)
        if count in counts:
            yield {"_raw_predict": _replay_output(raw_scores)}


def _replay_output(output: Any) -> Callable[..., Any]:
    return lambda X: np.copy(output)


def _truncate_histogram_boosting(model: Any, round_count: int) -> None:
    model._predictors = model._predictors[:round_count]
    model.train_score_ = model.train_score_[: round_count + 1]
    model.validation_score_ = model.validation_score_[: round_count + 1]


FOREST = Backend(
    "forest",
    {"n_estimators": _truncate_forest, "max_leaf_nodes": _truncate_leaves},
    iter_stages=_iter_forest_stages,
    can_truncate=_can_truncate_forest,
    allowed_params={
        *TREE_PARAMS,
        *("criterion", "min_samples_split", "min_weight_fraction_leaf", "min_impurity_decrease"),
        *("bootstrap", "max_samples", "ccp_alpha", "n_jobs"),
    },
    allowed_values={"oob_score": [False]},
)
HISTOGRAM_BOOSTING = Backend(
    "histogram",
    {"max_iter": _truncate_histogram_boosting},
    iter_stages=_iter_histogram_stages,
    allowed_params={
        *TREE_PARAMS,
        *("loss", "quantile", "learning_rate", "l2_regularization", "max_bins", "interaction_cst"),
        *("early_stopping", "scoring", "validation_fraction", "n_iter_no_change", "tol"),
    },
    probe_params={"quantile", "max_features"},
)
