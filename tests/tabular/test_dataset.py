from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minimoo.files import Table
from minimoo.tabular.dataset import prepare_dataset


def build_table(rows=300, seed=0, **extra_columns):
    rng = np.random.default_rng(seed)
    columns = {"a": rng.random(rows), "y": rng.choice(["u", "v"], rows)}
    return Table(pl.DataFrame(columns | extra_columns))


@given(st.integers(0, 1000), st.integers(1, 6))
def test_rare_class_is_in_every_training_set(seed, count):
    y = np.random.default_rng(seed).permutation(["rare"] * count + ["u", "v"] * 50)
    data = prepare_dataset(build_table(len(y), seed, y=y), ["y"])
    assert all("rare" in y[train] for train, _ in data.split.splits)


@pytest.mark.parametrize(
    ("y", "task", "expected"),
    [
        (np.arange(300) % 7, None, "classification"),
        (np.arange(300) % 7, "regression", "regression"),
        (np.arange(300) % 70, None, "regression"),
        (np.arange(300) % 7 / 2, None, "regression"),
        (np.arange(300) % 2 == 0, None, "classification"),
    ],
)
def test_task_inference_and_label_round_trip(y, task, expected):
    data = prepare_dataset(build_table(y=y), ["y"], task)
    assert data.summarize_data()["task"] == expected
    np.testing.assert_array_equal(data.target.decode_labels(data.y), y)


def test_feature_detection():
    extra_columns = {
        "id": np.arange(300),
        "year": np.arange(300),
        "name": [f"n{row}" for row in range(300)],
        "day": [date(2024, 1, 1) + timedelta(row) for row in range(300)],
        "flag": [True, False, None] * 100,
        "y": ["u", "v", "v", None] * 75,
    }
    summary = prepare_dataset(build_table(**extra_columns), ["Y"]).summarize_data()
    assert (summary["numeric"], summary["categorical"]) == (["a", "year", "day"], ["flag"])
    assert summary["rows"] == 225
    assert "Dropped 75 rows without a target." in summary["notes"]


def test_other_labels_are_excluded():
    frame = build_table(b=[True, False] * 150, c=[False] * 300, y=[True, True, False] * 100).frame
    labelled = Table(frame, labels=("y", "b", "c"))
    assert prepare_dataset(labelled, ["y"]).X.shape == (300, 1)
    assert prepare_dataset(labelled, []).y.sum(axis=0).tolist() == [200, 150, 0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (build_table(), {"targets": ["yy"]}, "Did you mean 'y'"),
        (build_table(), {"targets": []}, "--target"),
        (build_table(y=["u"] * 300), {}, "one value only"),
        (build_table(y=list(map(str, range(300)))), {}, "too many to be classes"),
        (build_table(), {"task": "regression"}, "holds text"),
        (build_table(), {"drop": ["a"]}, "No column is left"),
        (build_table(5), {}, "at least 10"),
        (build_table(g=[1, 2] * 150), {"group": "g"}, "cannot be split"),
        (build_table(t=["early", "late"] * 150), {"time": "t"}, "has text"),
    ],
)
def test_invalid_dataset_error(table, options, message):
    with pytest.raises(ValueError, match=message):
        prepare_dataset(table, **{"targets": ["y"]} | options)
