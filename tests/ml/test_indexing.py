"""`take_subset` matches NumPy's indexing in every memory layout."""

import numpy as np
import pytest

from minimoo.ml.indexing import take_subset


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(30,), (30, 1), (30, 7), (30, 4, 3)])
def test_rows(order, shape):
    rng = np.random.default_rng(0)
    table, rows = np.asarray(rng.random(shape), order=order), rng.integers(30, size=12)
    assert np.array_equal(take_subset(table, rows), table[rows])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("rows", "columns"), [(2, 6), (25, 1)])
def test_rows_and_columns(order, rows, columns):
    rng = np.random.default_rng(0)
    table = np.asarray(rng.random((30, 7)), order=order)
    rows, columns = rng.permutation(30)[:rows], rng.permutation(7)[:columns]
    assert np.array_equal(take_subset(table, rows, columns), table[np.ix_(rows, columns)])
