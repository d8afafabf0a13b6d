import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from minimoo.data import MomentMatcher
from tests import toys

RNG = np.random.default_rng(0)
ROWS = RNG.standard_t(5, (50_000, 6)) @ RNG.normal(size=(6, 6)) * 10.0 ** np.arange(-3, 3) + 7
COLUMNS = {f"c{i}": ROWS[:, i] for i in range(6)}


def draw_samples(data, size=1000, balanced=True, count=30, **options):
    sampler, matcher = toys.build_problem(data=data, **options).sampler, MomentMatcher(data)
    return [sampler.draw(size, seed, matcher if balanced else None) for seed in range(count)]


def compute_errors(samples, values=ROWS):
    means = np.array([np.average(values[sample.indices], 0, sample.weights) for sample in samples])
    return (means - values.mean(axis=0)) / values.std(axis=0)


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        np.asfortranarray(ROWS),
        (ROWS[:, :4].reshape(-1, 2, 2).copy(), {"rest": ROWS[:, 4:]}),
        pd.DataFrame(COLUMNS | {"text": "a", "constant": 1, "missing": np.nan}),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        np.column_stack((ROWS, ROWS[:, 0], np.where(ROWS[:, 1] > 7, np.inf, 0))),
    ],
    ids=["array", "fortran", "nested", "pandas", "polars", "arrow", "repeated and infinite"],
)
def test_matching_reduces_error_of_means(data):
    assert (compute_errors(draw_samples(data)).std(axis=0) < 0.2 / np.sqrt(1000)).all()


def test_other_statistics_are_unbiased():
    tails = np.column_stack((abs(ROWS - 7) > 2 * ROWS.std(axis=0), (ROWS - 7) ** 2))
    errors = compute_errors(draw_samples(ROWS, count=200), tails)
    assert (abs(errors.mean(axis=0)) < 0.3 * errors.std(axis=0)).all()


def test_matching_preserves_sampling_invariants():
    labels, keep = np.minimum(np.arange(50_000) // 5, 3), [100, 40_000]
    unbalanced = draw_samples(ROWS, balanced=False, stratify=labels, keep=keep)
    balanced, repeated = (draw_samples(ROWS, stratify=labels, keep=keep) for _ in range(2))
    for sample, baseline, duplicate in zip(balanced, unbalanced, repeated, strict=True):
        assert (np.diff(sample.indices) > 0).all()
        assert set(keep) <= set(sample.indices)
        assert (np.bincount(labels[sample.indices])[:3] == 1).all()
        assert sample.key == duplicate.key != baseline.key


@pytest.mark.parametrize("data", [list(range(50_000)), np.zeros((50_000, 2)), ROWS.astype(str)])
def test_data_without_variable_numbers_is_unchanged(data):
    assert draw_samples(data, count=1)[0].key == draw_samples(data, balanced=False, count=1)[0].key
