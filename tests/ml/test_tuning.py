import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import minimoo as mm
from minimoo.ml import FairnessGap, LabelError, ParetoFeatureSelector, ParetoSearchCV
from minimoo.ml.spaces import parse_space

X, Y = make_classification(600, 8, n_informative=5, random_state=0)
TREE, DEPTH = DecisionTreeClassifier(random_state=0), {"max_depth": mm.Int(1, 12)}
SCORING = {"accuracy": "accuracy", "size": "neg_model_size"}


def create_search(estimator=TREE, space=DEPTH, **options):
    defaults = {"scoring": SCORING, "cv": 3, "passes": 8, "random_state": 0}
    return ParetoSearchCV(estimator, space, **defaults | options)


@parametrize_with_checks(
    [
        ParetoSearchCV(
            LogisticRegression(), {"alpha": [0.001, 0.01]}, cv=2, passes=2, random_state=0
        ),
        ParetoSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, cv=2, passes=2, random_state=0),
        ParetoFeatureSelector(TREE, cv=2, passes=2, random_state=0),
    ]
)
def test_sklearn_estimator_checks(estimator, check):
    with warnings.catch_warnings(action="ignore"):
        check(estimator)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_front_matches_cross_validate(container):
    scoring = {"accuracy": "accuracy", "loss": "neg_log_loss"}
    fitted = create_search(scoring=scoring).fit(container(X), Y)
    for solution in fitted.result_.front:
        expected = cross_validate(
            clone(TREE).set_params(**solution.params), X, Y, cv=3, scoring=scoring
        )
        assert solution.values == pytest.approx({n: expected[f"test_{n}"].mean() for n in scoring})
    best = clone(TREE).set_params(**fitted.best_params_).fit(X, Y)
    np.testing.assert_array_equal(fitted.predict_proba(container(X)), best.predict_proba(X))
    assert pickle.loads(pickle.dumps(fitted)).score(container(X), Y) == best.score(X, Y)


def test_groups_and_weights_match_grid_search():
    rng, grid = np.random.default_rng(0), {"max_depth": [1, 2, 4, 8]}
    fit_params = {"groups": rng.integers(9, size=600), "sample_weight": rng.random(600)}
    options = {"scoring": {"a": "accuracy", "b": "f1"}, "cv": GroupKFold(3), "refit": "b"}
    actual = create_search(space=grid, n_jobs=2, **options).fit(X, Y, **fit_params)
    expected = GridSearchCV(TREE, grid, **options).fit(X, Y, **fit_params)
    results, expected_results = (pd.DataFrame(fitted.cv_results_) for fitted in (actual, expected))
    scores = [name for name in expected_results if "test" in name]
    np.testing.assert_allclose(
        results.sort_values("param_max_depth")[scores], expected_results[scores]
    )
    assert (actual.best_params_, actual.best_score_) == (
        expected.best_params_,
        expected.best_score_,
    )
    assert actual.cv_results_["params"][actual.best_index_] == actual.best_params_


def test_sampled_splits_keep_classes_without_leakage():
    calls = []

    class SpyClassifier(ClassifierMixin, BaseEstimator):
        def __init__(self, x=0):
            self.x = x

        def fit(self, X, y, sample_weight):
            assert (sample_weight == X[:, 0]).all()
            self.rows_, self.classes_ = X[:, 0], np.unique(y)
            return self

    def record_rows(model, X, y):
        calls.append((set(model.rows_), set(X[:, 0]), len(model.classes_), len(set(y))))
        return model.x

    rows = np.arange(30_000)
    y = np.where(rows % 3001 == 0, 2, rows % 2)
    cv = list(KFold(3).split(rows))
    fitted = create_search(
        SpyClassifier(), {"x": mm.Float(0, 1)}, scoring=record_rows, cv=cv, passes=3
    )
    assert not fitted.fit(rows[:, None], y, sample_weight=rows).result_.failures
    for train, test, *classes in calls:
        assert classes == [3, 3]
        assert any(train <= set(first) and test <= set(second) for first, second in cv)
    assert min(len(train) for train, *_ in calls) < 5000
    assert min(len(test) for _, test, *_ in calls) < 5000


def test_regression_multi_label_and_precomputed_kernels():
    features, y = make_regression(300, 5, random_state=0)
    scoring = {"r2": "r2", "speed": "neg_latency"}
    assert (
        create_search(DecisionTreeRegressor(), scoring=scoring).fit(features, y).score(features, y)
        > 0
    )
    features, y = make_multilabel_classification(4000, n_classes=3, random_state=0)
    fitted = create_search(scoring={f"e{n}": LabelError(n) for n in range(3)}, passes=3).fit(
        features, y
    )
    assert fitted.predict(features).shape == y.shape
    kernel = create_search(SVC(kernel="precomputed"), {"C": [0.01]}, scoring="accuracy").fit(
        X @ X.T, Y
    )
    linear = create_search(SVC(kernel="linear"), {"C": [0.01]}, scoring="accuracy").fit(X, Y)
    assert kernel.best_score_ == pytest.approx(linear.best_score_)


def test_estimators_in_space_are_not_modified():
    linear, boosted = LogisticRegression(), LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    space = {
        "model": [linear, boosted],
        "model__alpha": mm.Float(1e-4, 0.1, log=True, when={"model": linear}),
        "model__num_leaves": mm.Int(2, 20, when={"model": boosted}),
    }
    fitted = create_search(Pipeline([("scale", StandardScaler()), ("model", linear)]), space).fit(
        X, Y
    )
    assert {params["model"] for params in fitted.cv_results_["params"]} == {linear, boosted}
    assert linear.get_params() == LogisticRegression().get_params()
    assert not hasattr(linear, "coef_")


def test_gap_constraint_with_external_groups():
    groups = X[:, 0] > 0
    scoring = SCORING | {"gap": FairnessGap(groups)}
    fitted = create_search(
        scoring=scoring, objectives=list(SCORING), constraints={"gap": (-0.9, None)}
    )
    best = fitted.fit(X, Y).result_.pick()
    gaps = []
    for train, test in fitted._create_validator(X, Y, None, {}).splits:
        predicted = clone(TREE).set_params(**best.params).fit(X[train], Y[train]).predict(X[test])
        gaps.append(abs(predicted[groups[test]].mean() - predicted[~groups[test]].mean()))
    assert best.values["gap"] == pytest.approx(-np.mean(gaps))
    assert list(fitted.result_.objectives) == list(SCORING)


@pytest.mark.parametrize("signal", [True, False])
def test_constant_model_is_not_default_pick(signal):
    """Without a signal the constant model dominates all others."""
    y = Y if signal else np.random.default_rng(0).random(600) < 0.1
    scoring = SCORING | {"gap": FairnessGap(X[:, 0] > 0)}
    fitted = create_search(space={"min_samples_leaf": [1, 2, 600]}, scoring=scoring).fit(X, y)
    assert any(solution.caveat for solution in fitted.result_.front)
    assert len(set(fitted.predict(X))) == 2


def test_refit_options():
    smallest = create_search(refit="size").fit(X, Y)
    assert smallest.best_params_ == smallest.result_.pick(best="size").params
    assert create_search(refit=lambda table: 2).fit(X, Y).best_index_ == 2
    assert create_search(refit={"where": {"accuracy": (0.75, None)}}).fit(X, Y).best_score_ >= 0.75
    assert not hasattr(create_search(refit=False).fit(X, Y), "predict")


def test_parse_space():
    specs = {
        "a": stats.loguniform(0.1, 10),
        "b": stats.randint(2, 5),
        "c": stats.uniform(1, 2),
        "d": stats.poisson(3),
        "e": [8, 2, 4, 2],
        "f": [None, 3],
    }
    space = parse_space(specs)
    assert [space[n] for n in "abc"] == [mm.Float(0.1, 10, True), mm.Int(2, 4), mm.Float(1, 3)]
    assert [space[n].values[:3] for n in "def"] == [(0, 1, 2), (2, 4, 8), (None, 3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": {"a": "acuracy"}}, "Did you mean 'accuracy'"),
        ({"refit": "sise"}, "Did you mean 'size'"),
        ({"constraints": {"sise": (0, 1)}}, "Did you mean 'size'"),
        ({"space": {"max_dept": [1, 2]}}, "max_dept"),
        ({"space": {"max_depth": 3}}, "must be a list"),
        ({"constraints": {"accuracy": (2, None)}}, "met the constraints"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        create_search(**options).fit(X, Y)


def test_time_budget_includes_refit(clock):
    class SlowTree(DecisionTreeClassifier):
        def fit(self, X, y):
            clock[0] += len(X) * 0.01
            return super().fit(X, y)

    cv = [(np.arange(100), np.arange(100, 200))]  # the refit costs as much as six candidates
    options = {"scoring": "accuracy", "cv": cv, "seconds": 20, "passes": None}
    create_search(SlowTree(), {"ccp_alpha": mm.Float(0, 0.02)}, **options).fit(X, Y)
    assert 18 <= clock[0] <= 22


def test_default_params_are_evaluated_on_full_data():
    X, y = make_classification(300, random_state=0)
    model = DecisionTreeClassifier(min_samples_leaf=500, min_samples_split=7, criterion="entropy")
    space = {
        "min_samples_leaf": mm.Int(1, 20),
        "min_samples_split": [2, 8, 32],
        "criterion": ["gini", "entropy"],
        "max_depth": mm.Int(1, 9),
    }
    candidates = (
        ParetoSearchCV(model, space, passes=8, random_state=0).fit(X, y).cv_results_["params"]
    )
    assert candidates[0] == dict(zip(space, (20, 8, "entropy", 9), strict=True))
