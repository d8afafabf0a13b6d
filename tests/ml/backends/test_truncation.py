"""Truncated ensembles, compared with models that are trained for the same round count."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.model_selection import cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

import minimoo as mm
from minimoo.ml import ModelSize, ParetoSearchCV
from minimoo.ml.backends.base import TruncationError
from minimoo.ml.backends.truncation import list_truncation_params, truncate_ensemble
from minimoo.ml.tuning import create_model_factory

X, Y = make_classification(400, 8, n_informative=5, n_classes=3, random_state=0)
FRAME = pd.DataFrame(X).add_prefix("x").assign(kind=pd.Categorical((Y + (X[:, 0] > 0)) % 3))
LABELS = np.column_stack((Y == 0, Y == 1, Y < 0)).astype(int)  # the last never occurs
SEEDED = {"random_state": 0, "n_jobs": 1}
LIGHTGBM_PARAMS = SEEDED | {"verbose": -1}
BAGGED = LIGHTGBM_PARAMS | {"subsample": 0.5, "subsample_freq": 1, "colsample_bytree": 0.5}
STOPPING = {"early_stopping": True, "n_iter_no_change": 1, "learning_rate": 0.9, "random_state": 0}
SCORING = {"loss": "neg_log_loss", "size": "neg_model_size"}


def compute_outputs(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows).tolist(), ModelSize()(model, rows)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize(
    ("model", "rows", "target"),
    [
        (RandomForestClassifier(max_samples=0.5, **SEEDED), X, Y),
        (ExtraTreesRegressor(**SEEDED), X, Y),
        (HistGradientBoostingClassifier(**STOPPING), FRAME, Y),
        (HistGradientBoostingRegressor(max_features=0.5, random_state=0), X, Y),
        (LGBMClassifier(**BAGGED), FRAME, Y),
        (LGBMRegressor(data_sample_strategy="goss", learning_rate=0.5, **LIGHTGBM_PARAMS), X, Y),
        (LGBMRegressor(linear_tree=True, **LIGHTGBM_PARAMS), X, Y),
        (LGBMRegressor(eta=0.3, min_data=5, min_child_samples=None, **LIGHTGBM_PARAMS), X, Y),
        (XGBRegressor(), X, Y),
        (XGBClassifier(**SEEDED), FRAME, Y),
        (XGBRegressor(tree_method="exact", **SEEDED), X, Y),
        (XGBClassifier(subsample=0.5, **SEEDED), X, Y),
        (XGBRegressor(objective="reg:absoluteerror", **SEEDED), X, X[:, 0]),
        (XGBRegressor(multi_strategy="multi_output_tree", **SEEDED), X, X[:, :2]),
        (XGBRegressor(colsample_bytree=0.5, num_parallel_tree=2, **SEEDED), FRAME.iloc[:, :8], Y),
        (make_pipeline(StandardScaler(), RandomForestClassifier(**SEEDED)), X, Y),
        (OneVsRestClassifier(LGBMClassifier(**LIGHTGBM_PARAMS)), FRAME, LABELS),
        (MultiOutputRegressor(LGBMRegressor(**LIGHTGBM_PARAMS)), X, X[:, :2]),
    ],
)
def test_truncation_matches_trained_predictions_and_size(model, rows, target):
    name = list_truncation_params(model)[0]

    def create_model(rounds):
        return create_model_factory(model)({name: rounds}).model

    long = clone(create_model(12)).fit(rows, target)
    before = compute_outputs(long, rows)
    for rounds in (11, 4, 1):
        trained = clone(create_model(rounds)).fit(rows, target)
        predicted, size = compute_outputs(
            truncate_ensemble(long, {name.split("__")[-1]: rounds}), rows
        )
        assert predicted == compute_outputs(trained, rows)[0]
        assert size == pytest.approx(
            compute_outputs(trained, rows)[1], abs=8
        )  # a generator's state
    assert compute_outputs(long, rows) == before


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (RandomForestClassifier(4, max_depth=6, **SEEDED), X),
        (RandomForestClassifier(4, categorical_features=["kind"], **SEEDED), FRAME),
        (ExtraTreesRegressor(4, min_samples_leaf=3, **SEEDED), np.where(X > 2, np.nan, X)),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_forest_grid_matches_trained_forests(model, rows):
    y = Y > 0
    large = clone(model).set_params(max_leaf_nodes=500).fit(rows, y)
    for tree_count, leaf_count in itertools.product((4, 1), (499, 20, 3, 2)):
        limits = {"n_estimators": tree_count, "max_leaf_nodes": leaf_count}
        truncated, trained = truncate_ensemble(large, limits), clone(model).set_params(**limits)
        assert compute_outputs(truncated, rows) == compute_outputs(trained.fit(rows, y), rows)
        assert truncated[0].get_depth() == trained[0].get_depth()
        assert truncated.feature_importances_ == pytest.approx(trained.feature_importances_)


def test_pruned_forest_keeps_its_leaves():
    assert list_truncation_params(RandomForestClassifier(ccp_alpha=0.01)) == ["n_estimators"]


def test_truncated_booster_is_parsed_only_when_used():
    model = LGBMClassifier(n_estimators=9, **BAGGED)
    truncated = truncate_ensemble(clone(model).fit(FRAME, Y), {"n_estimators": 4})
    trained = clone(model.set_params(n_estimators=4)).fit(FRAME, Y)
    assert pickle.dumps(truncated) == pickle.dumps(trained)
    assert "_handle" not in vars(truncated.booster_)
    assert truncated.booster_.dump_model() == trained.booster_.dump_model()
    assert copy.deepcopy(truncated).predict(FRAME).tolist() == trained.predict(FRAME).tolist()


def test_round_without_tree_prevents_truncation():
    model = LGBMRegressor(min_split_gain=5, colsample_bytree=0.1, **LIGHTGBM_PARAMS)
    long, short = (clone(model).set_params(n_estimators=n).fit(X, Y) for n in (40, 8))
    assert short.booster_.num_trees() < 8 < long.booster_.num_trees()
    with pytest.raises(TruncationError):
        truncate_ensemble(long, {"n_estimators": 8})
    space, scoring = {"n_estimators": mm.Int(1, 40)}, {"fit": "r2", "size": "neg_model_size"}
    search = ParetoSearchCV(model, space, scoring=scoring, cv=2, seconds=1, random_state=0)
    results = search.fit(X, Y).cv_results_
    for params, score in zip(results["params"], results["mean_test_fit"], strict=True):
        expected = cross_validate(model.set_params(**params), X, Y, cv=2)["test_score"].mean()
        assert score == pytest.approx(expected)


class Forest(RandomForestClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "fit_params"),
    [
        (LGBMClassifier(boosting_type="dart"), {}),
        (LGBMClassifier(boosting="dart"), {}),
        (LGBMClassifier(num_iterations=7), {}),
        (LGBMClassifier(), {"callbacks": [early_stopping(2)]}),
        (XGBClassifier(booster="dart"), {}),
        (XGBRegressor(rate_drop=0.3), {}),
        (XGBRegressor(one_drop=1), {}),
        (XGBRegressor(booster="gblinear"), {}),
        (XGBRegressor(early_stopping_rounds=2), {}),
        (XGBRegressor(future_parameter=1), {}),
        (LGBMRegressor(future_parameter=1), {}),
        (LGBMRegressor(n_iter_no_change=2), {}),
        (LGBMRegressor(boost="rf", subsample=0.5, subsample_freq=1), {}),
        (XGBRFClassifier(), {}),
        (RandomForestClassifier(oob_score=True), {}),
        (Forest(), {}),
        (make_pipeline(StandardScaler(), "passthrough"), {}),
    ],
)
def test_unlisted_params_disable_truncation(model, fit_params):
    assert list_truncation_params(model, fit_params) == []


def find_truncated_rows(fitted):
    """The rows of `cv_results_` whose training time is a share of that of the row before."""
    rounds = fitted.cv_results_["param_n_estimators"].astype(float)
    seconds_per_round = fitted.cv_results_["mean_fit_time"] / rounds
    return 1 + np.flatnonzero(
        np.isclose(seconds_per_round[1:], seconds_per_round[:-1], rtol=1e-9, atol=0)
    )


@pytest.mark.parametrize(
    ("rounds", "options"),
    [(mm.Int(1, 60, log=True), {}), ([2, 5, 10, 20, 40, 60], {"workers": 2})],
)
def test_truncated_scores_match_cross_validation(rounds, options):
    model, space = LGBMClassifier(**BAGGED), {"n_estimators": rounds, "num_leaves": mm.Int(2, 40)}
    options = options | {"scoring": SCORING, "cv": 2, "seconds": 10 if options else 1.5}
    fitted = ParetoSearchCV(model, space, random_state=0, **options).fit(X, Y)
    results, truncated_rows = fitted.cv_results_, find_truncated_rows(fitted)
    assert len(truncated_rows) >= 2
    scoring = SCORING | {"size": ModelSize()}
    for row in truncated_rows[:12]:
        expected = cross_validate(
            clone(model).set_params(**results["params"][row]), X, Y, cv=2, scoring=scoring
        )
        assert results["mean_test_loss"][row] == pytest.approx(expected["test_loss"].mean())
        assert results["mean_test_size"][row] == pytest.approx(expected["test_size"].mean(), abs=30)


def test_resume_search_with_truncation(tmp_path):
    model = HistGradientBoostingClassifier(random_state=0)
    space = {"max_iter": mm.Int(1, 30, log=True), "max_leaf_nodes": mm.Int(2, 20)}
    options = {"scoring": SCORING, "cv": 2, "random_state": 0, "store": tmp_path / "run.db"}
    first, second = (
        ParetoSearchCV(model, space, seconds=seconds, **options).fit(X, Y).cv_results_["params"]
        for seconds in (1.5, 4)
    )
    assert len(second) > len(first)
    assert all(params in second for params in first)


def test_mixed_space_truncates_only_allowed_models():
    model = LGBMClassifier(**LIGHTGBM_PARAMS)
    space = {"n_estimators": mm.Int(1, 40, log=True), "boosting_type": ["gbdt", "dart"]}
    fitted = ParetoSearchCV(model, space, scoring=SCORING, cv=2, seconds=1.5, random_state=0)
    boosting_types = fitted.fit(X, Y).cv_results_["param_boosting_type"]
    assert set(boosting_types[find_truncated_rows(fitted)]) == {"gbdt"}
    assert "dart" in boosting_types


@pytest.mark.parametrize("seconds", [None, 10_000])
def test_pass_budget_is_not_spent_on_truncations(seconds):
    space = {"n_estimators": mm.Int(1, 30, log=True), "learning_rate": mm.Float(0.01, 1)}
    options = {"scoring": SCORING, "cv": 2, "passes": 8, "seconds": seconds, "random_state": 0}
    fitted = ParetoSearchCV(LGBMClassifier(**LIGHTGBM_PARAMS), space, **options).fit(X, Y)
    truncated_count = len(find_truncated_rows(fitted))
    assert truncated_count > 8
    assert len(fitted.cv_results_["params"]) - truncated_count <= fitted.result_.passes <= 8
    assert fitted.result_.passes >= 7
