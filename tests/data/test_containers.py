from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import minimoo as mm
from minimoo.data import count_rows, take_rows

VALUES = np.arange(1.0, 301)
COLUMN = VALUES[:, None] * [1, 2]
Pair = namedtuple("Pair", "x y")


def import_torch():
    return pytest.importorskip("torch")


# For each container, a function that creates it and one that reads its first column.
CONTAINERS = {
    "array": (lambda: COLUMN, lambda rows: rows[:, 0]),
    "fortran": (lambda: np.asfortranarray(COLUMN), lambda rows: rows[:, 0]),
    "strided": (lambda: COLUMN[:, 0], lambda rows: rows),
    "list": (VALUES.tolist, lambda rows: rows),
    "csr": (lambda: sparse.csr_matrix(COLUMN), lambda rows: rows.toarray()[:, 0]),
    "csc": (lambda: sparse.csc_array(COLUMN), lambda rows: rows.toarray()[:, 0]),
    "coo": (lambda: sparse.coo_matrix(COLUMN), lambda rows: rows.toarray()[:, 0]),
    "pandas": (lambda: pd.DataFrame({"v": VALUES}, index=VALUES[::-1]), lambda rows: rows["v"]),
    "pandas unnamed": (lambda: pd.DataFrame(COLUMN), lambda rows: rows[0]),
    "pandas series": (lambda: pd.Series(VALUES, index=range(300, 0, -1)), lambda rows: rows),
    "polars": (lambda: pl.DataFrame({"v": VALUES}), lambda rows: rows["v"]),
    "polars series": (lambda: pl.Series(VALUES), lambda rows: rows),
    "arrow": (lambda: pa.table({"v": VALUES}), lambda rows: rows["v"]),
    "arrow array": (lambda: pa.array(VALUES), lambda rows: rows),
    "tuple": (lambda: (COLUMN, pl.Series(VALUES)), lambda rows: rows[1]),
    "named tuple": (lambda: Pair(COLUMN, VALUES), lambda rows: rows.y),
    "dict": (lambda: {"a": (VALUES, COLUMN), "b": COLUMN}, lambda rows: rows["a"][0]),
    "tensor": (lambda: import_torch().tensor(COLUMN), lambda rows: rows[:, 0].numpy()),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_evaluate_receives_sample_in_same_container(kind):
    create_data, read_column = CONTAINERS[kind]
    data, sizes = create_data(), set()

    def evaluate(params, rows, sample):
        assert type(rows) is type(data)
        assert np.asarray(read_column(rows)).tolist() == VALUES[sample.indices].tolist()
        sizes.add(sample.size)
        return {"f": params["x"]}

    problem = mm.Problem(evaluate, space={"x": mm.Float(0, 1)}, data=data, objectives={"f": "min"})
    result = mm.optimize(problem, method=mm.Minions(population=4), passes=8, seed=0)
    assert not result.failures
    assert sizes == {3, 300}


def test_take_rows_of_torch_dataset():
    data = import_torch().utils.data.TensorDataset(import_torch().tensor(VALUES))
    rows = take_rows(data, np.array([1, 5]))
    assert count_rows(data, "data") == 300
    assert isinstance(rows, import_torch().utils.data.Dataset)
    assert [float(rows[i][0]) for i in range(len(rows))] == [2, 6]


def test_take_rows_preserves_memory_layout():
    assert take_rows(np.asfortranarray(COLUMN), np.arange(5)).flags.f_contiguous
    assert take_rows(COLUMN, np.arange(5)).flags.c_contiguous


def test_take_rows_returns_read_only_arrays():
    with pytest.raises(ValueError, match="read-only"):
        take_rows({"x": VALUES}, None)["x"].sort()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.empty((0, 3)), "`data` is empty"),
        (pd.DataFrame(), "`data` is empty"),
        ((), "`data` is empty"),
        ((VALUES, VALUES[1:]), r"data\[0\] has 300, data\[1\] has 299"),
        ({"x": VALUES, "y": [1]}, r"data\['y'\] has 1"),
        (None, "must have rows"),
        ("prices.csv", "must have rows"),
        (pl.LazyFrame({"v": [1]}), "table in memory"),
    ],
)
def test_count_rows_rejects_invalid_data(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        count_rows(data, "data")
