"""Indexing every container that scikit-learn accepts as `X` or `y`."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing  # public, despite its name

from minimoo.arrays import Ints


def take_subset(table: Any, rows: Ints | None, columns: Ints | None = None) -> Any:
    """Return a copy of `table` at the indices `rows` and `columns`; `None` if `table` is `None`.

    One of `rows` and `columns` may be `None`, which means all.
    """
    if rows is None:
        assert columns is not None
        return _take_along(table, columns, 1)
    if columns is None and type(table) is np.ndarray and np.isfortran(table):
        return np.ascontiguousarray(table.T.take(rows, -1).T)  # a faster `table[rows]`
    if columns is None:
        return None if table is None else _safe_indexing(table, rows)
    # The order of the axes minimises the size of the intermediate copy.
    if len(rows) * table.shape[1] < table.shape[0] * len(columns):
        return _take_along(_take_along(table, rows, 0), columns, 1)
    return _take_along(_take_along(table, columns, 1), rows, 0)


def copy_table(table: Any) -> Any:
    """Return a copy of `table` that may be modified. That of a pandas object is copy-on-write."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.copy(deep=False)
    return table.copy() if issparse(table) else copy(table)


def _take_along(table: Any, indices: Ints, axis: int) -> Any:
    if isinstance(table, np.ndarray) and table.flags.c_contiguous:
        return table.take(indices, axis)  # several times as fast as indexing, for columns
    return _safe_indexing(table, indices, axis=axis)


def get_length(value: Any) -> int | None:
    """Return the row count of an array, data frame, list or tuple, and `None` for other values."""
    if shape := getattr(value, "shape", ()):
        return int(shape[0])
    return len(value) if isinstance(value, list | tuple) else None


def to_dense(values: Any) -> NDArray[Any]:
    return np.asarray(values.toarray() if issparse(values) else values)
