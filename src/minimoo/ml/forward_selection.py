"""Ranking features by forward selection for least squares, on a numeric encoding of any table."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from minimoo.arrays import Floats, Ints
from minimoo.ml.indexing import to_dense

MAX_TARGETS = 30  # classes or labels
MAX_FORWARD_STEPS, MAX_FORWARD_COLUMNS = 200, 1500


def rank_by_forward_selection(X: Floats, y: Floats) -> Ints:
    """Return the order of forward selection for least squares; `y` has shape (rows, targets).

    It sweeps the correlation matrix. Unselected columns follow by their univariate correlation.
    """
    X = X - X.mean(axis=0, dtype=float)
    X /= np.maximum(np.sqrt(np.einsum("ij,ij->j", X, X)), 1e-30)
    covariances = X.T @ (y - y.mean(axis=0))
    univariate_order = np.argsort(-(covariances**2).sum(axis=1), kind="stable")
    columns = np.sort(univariate_order[:MAX_FORWARD_COLUMNS])
    X, covariances = X.take(columns, axis=1), covariances[columns]
    correlations = X.T @ X
    variances = correlations.diagonal().copy()  # that the selected columns leave unexplained
    swept = np.zeros((min(MAX_FORWARD_STEPS, len(columns)), len(columns)))
    selected = []
    for step in range(len(swept)):
        explained = (covariances**2).sum(axis=1) / np.maximum(variances, 1e-4)
        gains = np.where(variances > 1e-4, explained, 0)
        if not gains.any():
            break
        best = gains.argmax()
        selected.append(columns[best])
        norm = np.sqrt(variances[best])
        swept[step] = (correlations[best] - swept[:step, best] @ swept[:step]) / norm
        covariances -= np.outer(swept[step], covariances[best] / norm)
        variances -= swept[step] ** 2
    return np.array([*selected, *univariate_order[~np.isin(univariate_order, selected)]], dtype=int)


def encode_targets(y: Any, has_classes: bool) -> Floats:
    """Return at most `MAX_TARGETS` columns for least squares. Classes are one-hot encoded."""
    y = to_dense(y)
    y = y.reshape(len(y), -1)
    if has_classes and (y.shape[1] == 1 or y.dtype.kind not in "biuf"):
        codes = pd.factorize(y[:, 0])[0]
        y = codes[:, None] == np.argsort(-np.bincount(codes))[:MAX_TARGETS]
    y = y.astype(np.float32)
    targets: Floats = y[:, np.argsort(-y.std(axis=0))[:MAX_TARGETS]]
    return targets


def encode_features(X: Any, y: Floats) -> Floats:
    """Return `X` as centred floats, with missing values as 0 and categories target-encoded."""
    if issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
        numbers = to_dense(X).astype(float)
    else:
        frame = pd.DataFrame(X if isinstance(X, pd.DataFrame) else np.asarray(X)).infer_objects()
        numbers = np.column_stack([_encode_column(column, y[:, 0]) for _, column in frame.items()])
    is_finite = np.isfinite(numbers)
    numbers -= numbers.sum(axis=0, where=is_finite) / np.maximum(is_finite.sum(axis=0), 1)
    numbers[~is_finite] = 0
    return numbers


def _encode_column(values: Any, target: Floats) -> Floats:
    if pd.api.types.is_numeric_dtype(values):
        return np.asarray(values.to_numpy(float, na_value=np.nan))
    codes = pd.factorize(values.astype(str) if values.dtype == object else values)[0] + 1
    target = target - target.mean()
    # Even rows get the means of the odd rows and vice versa, so that no row leaks its own target.
    bins = 2 * codes + np.arange(len(codes)) % 2
    bin_count = 2 * codes.max() + 2
    means = np.bincount(bins, target, bin_count) / (np.bincount(bins, minlength=bin_count) + 5)
    return np.asarray(means[bins ^ 1])
