"""Copied records stay in one part of the split; rows that are equal by chance do not."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minimoo.files import Table
from minimoo.tabular.dataset import prepare_dataset


def split_table(columns, **options):
    return prepare_dataset(Table(pl.DataFrame(columns)), ["y"], **options).split


@given(
    seed=st.integers(0, 1000),
    kind=st.sampled_from(["continuous", "binary", "regression"]),
    max_copies=st.sampled_from([2, 4, 30]),
    option=st.sampled_from([None, "group", "time"]),
)
def test_copies_never_straddle_a_split(seed, kind, max_copies, option):
    rng = np.random.default_rng(seed)
    features = {
        "continuous": rng.normal(size=(400, 1)),
        "binary": rng.integers(2, size=(400, 40)),
        "regression": rng.integers(5, size=(400, 1)),  # only the target identifies a record
    }[kind]
    y = rng.normal(size=400) if kind == "regression" else rng.choice(["u", "v"], 400)
    copy_counts = np.where(rng.random(400) < 0.3, rng.integers(1, max_copies + 1, 400), 1)
    records = rng.permutation(np.repeat(np.arange(400), copy_counts))
    columns = {f"x{index}": column[records] for index, column in enumerate(features.T)}
    key = rng.integers(40, size=len(records))
    options = {option: "key"} if option else {}
    split = split_table(columns | {"y": y[records], "key": key}, drop=["key"], **options)
    for train, validation in split.splits:
        for first, second in (train, validation), (train, split.test), (validation, split.test):
            assert not set(records[first]) & set(records[second])
            assert option != "group" or not set(key[first]) & set(key[second])
            assert option != "time" or key[first].max() < key[second].min()


@pytest.mark.parametrize("target", ["noisy", "deterministic", "continuous"])
@pytest.mark.parametrize(
    ("category_count", "has_attributes"), [(8, True), (50, False), (50, True), (300, False)]
)
def test_every_frequent_category_is_in_each_part(target, category_count, has_attributes):
    rng = np.random.default_rng(0)
    state = rng.integers(category_count, size=20_000)
    mean = rng.random(category_count)[state]
    y = {
        "noisy": rng.random(20_000) < mean,
        "deterministic": mean > 0.5,
        "continuous": rng.normal(mean),
    }[target]
    columns = {"state": state.astype(str), "y": y}
    if has_attributes:
        columns |= {"capital": (state * 7).astype(str), "latitude": np.sin(state)}
    split = split_table(columns)
    for rows in (*split.splits[0], split.test):
        assert len(set(state[rows])) == category_count


def test_varying_targets_expose_dependent_columns():
    rng = np.random.default_rng(0)
    town = rng.integers(400, size=20_000)
    split = split_table(
        {"east": np.sin(town), "north": np.cos(town), "y": rng.random(20_000) < 0.3}
    )
    assert len(set(town[split.splits[0][0]])) == 400


@pytest.mark.parametrize("option", ["group", "time"])
@pytest.mark.parametrize("level_count", [3, 12, 40])
def test_group_and_time_keep_rows_that_are_equal_by_chance(option, level_count):
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(level_count, size=9000) for name in "abc"}
    columns |= {"key": rng.integers(2000, size=9000), "y": rng.random(9000) < 0.3}
    split = split_table(columns, drop=["key"], **{option: "key"})
    assert len(split.test) > 1650
