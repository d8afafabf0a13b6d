import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits, load_iris, make_classification

from minimoo.files import Table
from minimoo.tabular.dataset import prepare_dataset

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 5))
SCORE = X[:, 0] + X[:, 1] + RNG.normal(size=3000)
QUANTITIES = {
    "bell": (12 + 3 * SCORE).round().clip(0, 25),
    "flat": SCORE.argsort().argsort() // 300,
    "poisson": RNG.poisson(1.5 * np.exp(0.4 * X[:, 0])),
    "top-coded square": (2 * X[:, 0] ** 2 + RNG.random(3000)).clip(0, 9),
    "no signal": RNG.binomial(20, 0.4, 3000),
    "rating": SCORE.argsort().argsort() // 600,
}


def summarize_dataset(X, y, **options):
    frame = pl.DataFrame(X).with_columns(y=y.astype(int))
    return prepare_dataset(Table(frame), ["y"], **options).summarize_data()


@pytest.mark.parametrize("name", QUANTITIES)
def test_ordered_integers_are_a_regression(name):
    summary = summarize_dataset(X, QUANTITIES[name])
    assert summary["task"] == "regression"
    assert "--task classification" in " ".join(summary["notes"])


@pytest.mark.parametrize(
    "dataset",
    [
        load_digits(return_X_y=True),
        load_iris(return_X_y=True),
        make_classification(2000, 12, n_informative=8, n_classes=7, random_state=0),
        (X, RNG.permutation(10)[QUANTITIES["flat"]]),
    ],
)
def test_integer_codes_are_classes(dataset):
    summary = summarize_dataset(*dataset)
    assert summary["task"] == "classification"
    assert "--task regression" in " ".join(summary["notes"])


def test_objective_that_requires_classes_keeps_them():
    assert (
        summarize_dataset(X, QUANTITIES["rating"], prefer_classes=True)["task"] == "classification"
    )
