import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import toys


def create_sampler(rows=1000, **options):
    return toys.build_problem(**{"data": np.zeros(rows)} | options).sampler


@given(st.integers(1, 400), st.integers(1, 450), st.integers(0, 2**31))
def test_samples_are_sorted_distinct_and_repeatable(rows, size, seed):
    sample = create_sampler(rows).draw(size, seed)
    assert sample.size == len(sample.indices) == min(size, rows)
    assert (np.diff(sample.indices, prepend=-1, append=rows) > 0).all()
    assert sample.weights.sum() == pytest.approx(rows)
    assert sample.is_full == (size >= rows)
    assert create_sampler(rows).draw(size, seed).key == sample.key


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stratify": np.arange(40) % 13 == 0},
        {"keep": [0, 7]},
        {"groups": np.arange(40) ** 2 // 100},
    ],
    ids=["plain", "stratify", "keep", "groups"],
)
def test_weighted_sums_are_unbiased(options):
    draw, total = create_sampler(40, **options).draw, np.zeros(40)
    for seed in range(1500):
        sample = draw(15, seed)
        total[sample.indices] += sample.weights
    assert total / 1500 == pytest.approx(1, abs=0.13)


def test_stratify_keeps_proportions_and_rare_classes():
    labels = np.random.default_rng(0).permutation(["a"] * 700 + ["b"] * 299 + ["c"])
    sampled_labels = labels[create_sampler(stratify=labels).draw(100, 0).indices]
    assert np.unique(sampled_labels, return_counts=True)[1].tolist() == [70, 30, 1]


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA])
def test_missing_labels_are_one_class(missing_value):
    frame = pd.DataFrame(
        {"text": pd.Series(["a", missing_value] * 500, dtype=object), "x": [1, np.nan] * 500}
    )
    for name in frame:
        indices = create_sampler(data=frame, stratify=name).draw(10, 0).indices
        assert np.bincount(indices % 2).tolist() == [5, 5]


@given(st.integers(0, 2**31), st.integers(1, 60))
def test_sampling_options_combine(seed, min_rows):
    rng = np.random.default_rng(seed)
    groups, labels = rng.integers(80, size=300), rng.geometric(0.5, 300)
    keep = rng.random(300) < 0.01
    sampler = create_sampler(300, groups=groups, stratify=labels, keep=keep, min_rows=min_rows)
    indices = sampler.draw(5, seed).indices
    assert len(indices) >= min_rows
    assert indices.tolist() == np.flatnonzero(np.isin(groups, groups[indices])).tolist()
    assert set(labels[indices]) == set(labels)
    assert keep[indices].sum() == keep.sum()


@pytest.mark.parametrize("option", [None, "stratify", "groups"])
def test_draw_memory_is_independent_of_row_count(option):
    labels = np.arange(10**6) // (10 if option == "groups" else 10**5)
    sampler = create_sampler(10**6, **({option: labels} if option else {}))
    sampler.draw(100, 1)
    tracemalloc.start()
    sampler.draw(100, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stratify": [0, 1]}, "one label for each of the 1,000 rows"),
        ({"stratify": np.arange(1000.0)}, "bins"),
        ({"groups": "shop"}, "no named columns"),
        ({"data": {"shop": np.zeros(9)}, "groups": "shops"}, "Did you mean 'shop'"),
        ({"keep": [1000]}, "from 0 to 999"),
        ({"keep": [True, False]}, "mask of 1,000"),
        ({"min_rows": 1001}, "from 1 to 1,000"),
    ],
)
def test_invalid_sampling_option_raises(options, message):
    with pytest.raises(ValueError, match=message):
        create_sampler(**options)
