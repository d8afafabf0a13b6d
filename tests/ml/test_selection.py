import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from minimoo.ml import ParetoFeatureSelector
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.forward_selection import rank_by_forward_selection
from minimoo.ml.indexing import to_dense
from minimoo.ml.rankings import rank_features
from minimoo.ml.scoring import Scoring
from minimoo.run.budget import Budget


def make_linear_data(rows, columns, informative):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X[:, informative].sum(axis=1) + rng.normal(0, 0.3, rows)


def create_selector(estimator=None, **options):
    defaults = {"cv": 3, "passes": 25, "random_state": 0}
    return ParetoFeatureSelector(Ridge() if estimator is None else estimator, **defaults | options)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_finds_sparse_signal(container):
    informative = [3, 200, 404, 777, 999]
    X, y = make_linear_data(1200, 1000, informative)
    fitted = create_selector().fit(container(X), y)
    assert fitted.get_support(indices=True).tolist() == informative
    assert fitted.result_.passes <= 25
    for solution in fitted.result_.front:
        selected = solution.params["features"]
        score = cross_val_score(Ridge(), container(X[:, selected]), y, cv=3).mean()
        assert solution.values == pytest.approx({"score": score, "n_features": len(selected)})


def test_finds_interaction_without_importances():
    X = np.random.default_rng(0).normal(size=(900, 10))
    fitted = create_selector(KNeighborsClassifier()).fit(X, X[:, 2] * X[:, 7] > 0)
    assert fitted.get_support(indices=True).tolist() == [2, 7]


def test_costs_favor_cheaper_duplicate():
    X, y = make_linear_data(500, 10, [0, 1])
    frame = pd.DataFrame(X, columns=list("abcdefghij")).assign(cheap=X[:, 0] + 0.02 * X[:, 9])
    fitted = create_selector(costs=dict.fromkeys(frame, 1) | {"a": 100}).fit(frame, y)
    assert fitted.get_feature_names_out().tolist() == ["b", "cheap"]
    assert fitted.result_.pick().values["cost"] == 2


def test_feature_groups_and_max_features_in_pipeline():
    X, y = make_linear_data(400, 12, [0, 7])
    selector = create_selector(feature_groups=np.arange(12) // 3, max_features=2, pick="score")
    model = make_pipeline(selector, Ridge()).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 6, 7, 8]
    assert selector.cv_results_["n_features"].max() == 2
    assert model.score(X, y) > 0.9


def test_categories_and_nan_pass_through():
    X, _ = make_linear_data(600, 10, [])
    X[::7, 3] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(town=pd.Categorical(np.arange(600) % 5))
    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1, min_data_per_group=5)
    fitted = create_selector(model, passes=10).set_output(transform="pandas")
    assert fitted.fit_transform(frame, frame["town"].isin([1, 3])).equals(frame[["town"]])


@given(st.integers(0, 1000))
def test_forward_selection_matches_refitting(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 5)) @ rng.normal(size=(5, 5)) + rng.normal(size=(50, 5))
    y, order = rng.normal(size=(50, 1)) + X[:, :1], []

    def compute_r2(column):
        subset = X[:, [*order, column]]
        return LinearRegression().fit(subset, y).score(subset, y)

    while len(order) < 5:
        order.append(max(set(range(5)) - set(order), key=compute_r2))
    assert rank_by_forward_selection(X, y).tolist() == order


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": [1, 2]}, "Expected 4 costs"),
        ({"costs": {0: 1}}, "no entry for"),
        ({"feature_groups": [0]}, "one for each of the 4"),
        ({"min_features": 9}, "from 1 to 4"),
        ({"seconds": "5"}, "must be a number"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        create_selector(**options).fit(*make_linear_data(50, 4, [0]))


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_transform_accepts_missing_values(container):
    X, y = make_linear_data(200, 4, [0, 2])
    X[::9, 0] = np.nan
    model = make_pipeline(SimpleImputer(), Ridge())
    fitted = create_selector(model, passes=8, max_features=2, pick="score").fit(container(X), y)
    selected = fitted.transform(container(X))
    np.testing.assert_array_equal(to_dense(selected), X[:, [0, 2]])
    np.testing.assert_array_equal(to_dense(fitted.inverse_transform(selected))[:, 0], X[:, 0])


@pytest.mark.parametrize("container", ["array", "pandas", "polars"])
def test_transform_accepts_strings_and_dates(container):
    index = np.arange(120)
    columns = {"town": np.array(list("abc"))[index % 3], "day": (index % 2).astype("M8[D]")}
    X = (pl.DataFrame if container == "polars" else pd.DataFrame)(columns | {"n": index % 5})
    X = X.to_numpy() if container == "array" else X
    model = make_pipeline(OneHotEncoder(), Ridge())
    fitted = create_selector(model, passes=5, min_features=3).fit(X, index % 3)
    assert fitted.transform(X)[:, 0].tolist() == columns["town"].tolist()
    if container != "array":
        assert fitted.set_output(transform=container).transform(X).equals(X)


@pytest.mark.parametrize(
    ("container", "fit_params"),
    [
        (np.asarray, {"categorical_feature": [2]}),
        (np.asarray, {"feature_name": list("abc"), "categorical_feature": ["c"]}),
        (lambda X: pd.DataFrame(X, columns=list("abc")), {"categorical_feature": ["c"]}),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_lightgbm_categorical_features_follow_the_subset(container, fit_params):
    X = np.random.default_rng(0).integers(6, size=(400, 3))
    y = X[:, 2] % 2
    model = LGBMClassifier(n_estimators=3, num_leaves=2, min_data_per_group=5, n_jobs=1, verbose=-1)
    fitted = create_selector(model, passes=6, scoring="neg_log_loss").fit(
        container(X), y, **fit_params
    )
    params = {"categorical_feature": [0]}
    expected = cross_val_score(model, X[:, 2:], y, cv=3, scoring="neg_log_loss", params=params)
    assert not fitted.result_.failures
    assert fitted.result_.pick(best="n_features").values["score"] == pytest.approx(expected.mean())


def test_ranking_prefers_a_useful_binary_column_to_continuous_noise():
    rng = np.random.default_rng(0)
    X = np.column_stack((rng.normal(size=(4000, 5)), rng.integers(2, size=(4000, 2))))
    y = rng.random(4000) < 0.25 + 0.5 * (X[:, 5] == X[:, 6])  # which least squares cannot see
    model = RandomForestClassifier(10, min_samples_leaf=3, random_state=0)
    assert model.fit(X, y).feature_importances_[:5].min() > model.feature_importances_[5:].min()
    validator = CrossValidator(model, X, y, Scoring(model, ["neg_model_size", "roc_auc"]), 5)
    _, backward = rank_features(model, validator, Budget(None, 100), seed=0)
    assert set(backward[:2]) == {5, 6}
