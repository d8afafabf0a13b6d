"""scikit-learn's most common metrics without its input validation, which takes most of their time.

Each function returns `None` for input other than the common case, which scikit-learn then handles.
"""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics

type Array = NDArray[Any]


def accelerate_metric(metric: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that equals `metric` up to rounding; `metric` itself if none is faster."""
    for reference, compute in FAST_METRICS:
        if metric is reference:
            return update_wrapper(partial(_call_metric, metric, compute), metric)
    return metric


def _call_metric(
    metric: Callable[..., Any], compute: Callable[..., Any], y: Any, predicted: Any, **options: Any
) -> Any:
    value = None
    if np.ndim(y) == 1 and isinstance(predicted, np.ndarray) and len(y) == len(predicted):
        try:
            with np.errstate(all="ignore"):
                value = compute(np.asarray(y), predicted, **options)
        except TypeError:  # an option that `compute` lacks, or values of another type
            pass
    return metric(y, predicted, **options) if value is None or not np.isfinite(value) else value


def _list_classes(*arrays: Array) -> list[Any] | None:
    """Return the sorted labels, if they are all integers, all Booleans or all strings."""
    labels = {label for array in arrays for label in pd.unique(array).tolist()}
    return sorted(labels) if set(map(type, labels)) in ({int}, {bool}, {str}) else None


def _compute_log_loss(y: Array, probabilities: Array) -> Any:
    classes = _list_classes(y) or ()
    if probabilities.ndim == 1 and len(classes) == 2:
        likelihoods = np.where(y == classes[1], probabilities, 1 - probabilities)
    elif probabilities.shape[1:] == (len(classes),) and len(classes) > 2:
        likelihoods = probabilities[np.arange(len(y)), pd.Index(classes).get_indexer(y)]
    else:
        return None
    if not 0 <= probabilities.min() <= probabilities.max() <= 1 or likelihoods.dtype.kind != "f":
        return None
    epsilon = np.finfo(likelihoods.dtype).eps
    return -np.log(likelihoods.clip(epsilon, 1 - epsilon)).mean()


def _compute_roc_auc(y: Array, scores: Array) -> Any:
    """It is the probability that a positive row outscores a negative one. A tie counts half."""
    classes = _list_classes(y) or ()
    if len(classes) != 2 or scores.ndim != 1 or not np.isfinite(scores).all():
        return None
    is_positive = y == classes[1]
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    wins = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return wins.mean() / (2 * len(negatives))


def _compute_accuracy(y: Array, predicted: Array) -> Any:
    return (y == predicted).mean() if predicted.ndim == 1 and _list_classes(y, predicted) else None


def _compute_f_score(
    y: Array, predicted: Array, beta: float, average: str = "binary", pos_label: Any = 1
) -> Any:
    """It is the precision for a `beta` of 0, and the recall for an infinite one."""
    classes = _list_classes(y, predicted) if predicted.ndim == 1 else None
    if average != "binary" or not beta >= 0 or len(classes or ()) != 2:
        return None
    is_positive, is_predicted = y == pos_label, predicted == pos_label
    precision_weight = 1 / (1 + beta**2)
    count = precision_weight * is_predicted.sum() + (1 - precision_weight) * is_positive.sum()
    return (is_positive & is_predicted).sum() / count


def _compute_error(y: Array, predicted: Array, power: int, root: int = 1) -> Any:
    is_numeric = y.dtype.kind in "if" and predicted.dtype.kind == "f" and predicted.ndim == 1
    if not is_numeric or min(y.itemsize, predicted.itemsize) < 4:
        return None
    return (abs(predicted - y) ** power).mean() ** (1 / root)


def _compute_r2(y: Array, predicted: Array) -> Any:
    squared_error = _compute_error(y, predicted, 2)
    return None if squared_error is None else 1 - squared_error / y.var(dtype=float)


FAST_METRICS: list[tuple[Any, Callable[..., Any]]] = [
    (metrics.log_loss, _compute_log_loss),
    (metrics.roc_auc_score, _compute_roc_auc),
    (metrics.accuracy_score, _compute_accuracy),
    (metrics.fbeta_score, _compute_f_score),
    (metrics.f1_score, partial(_compute_f_score, beta=1)),
    (metrics.precision_score, partial(_compute_f_score, beta=0)),
    (metrics.recall_score, partial(_compute_f_score, beta=np.inf)),
    (metrics.mean_absolute_error, partial(_compute_error, power=1)),
    (metrics.mean_squared_error, partial(_compute_error, power=2)),
    (metrics.root_mean_squared_error, partial(_compute_error, power=2, root=2)),
    (metrics.r2_score, _compute_r2),
]
