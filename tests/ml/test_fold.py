"""Truncations that are scored from running predictions, and trainings that stop at a deadline."""

import math
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import minimoo as mm
from minimoo.ml import ParetoSearchCV
from minimoo.ml.backends.base import RoundMonitor
from minimoo.ml.backends.truncation import list_truncation_params
from minimoo.ml.families import ModelSpec
from minimoo.ml.fold import Fold
from minimoo.ml.scoring import Scoring
from minimoo.ml.training_data import TrainingData

X, Y = make_classification(400, 8, n_informative=5, n_classes=3, random_state=0)
FRAME = pd.DataFrame(X).add_prefix("x").assign(kind=pd.Categorical((Y + (X[:, 0] > 0)) % 3))
SPLIT = np.arange(300), np.arange(300, 400)
SEEDED = {"random_state": 0, "n_jobs": 1}
LIGHTGBM = LGBMClassifier(verbose=-1, **SEEDED)
SCORING = {"loss": "neg_log_loss", "size": "neg_model_size"}


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (LIGHTGBM, FRAME, Y),
        (LIGHTGBM, FRAME, Y > 0),
        (LGBMRegressor(objective="poisson", verbose=-1, **SEEDED), X, Y),
        (XGBClassifier(**SEEDED), FRAME, Y),
        (XGBRegressor(**SEEDED), X, Y),
        (HistGradientBoostingClassifier(random_state=0), FRAME, Y > 0),
        (HistGradientBoostingClassifier(early_stopping=True, tol=9, n_iter_no_change=3), X, Y),
        (RandomForestClassifier(**SEEDED), X, Y),
        (ExtraTreesRegressor(**SEEDED), X, Y),
    ],
)
def test_running_predictions_match_training(model, rows, y):
    model = clone(model).set_params(random_state=0)
    names = ["neg_log_loss", "accuracy"] if is_classifier(model) else ["r2"]
    names += ["roc_auc"] * (y.dtype == bool)
    fold = Fold(TrainingData(rows, y, {}, Scoring(model, names)), SPLIT, trainer=None)
    name = list_truncation_params(model)[0]
    spec = ModelSpec(clone(model).set_params(**{name: 9}))
    fitted = fold.fit_model(spec, {1, 2, 5})
    for count in (9, 5, 2, 1):
        scores = fold.score_model(fitted, spec, {name: count}).scores
        assert sorted(fold.running_predictions._stages) == [1, 2, 5, 9]
        requested = clone(model).set_params(**{name: count})
        expected = cross_validate(requested, rows, y, cv=[SPLIT], scoring=names)
        assert scores == pytest.approx({key: expected[f"test_{key}"][0] for key in names})


def test_model_and_scorer_cannot_modify_the_cached_rows():
    def overwrite_rows(model, X, y):
        total, X[:] = X.sum(), 0
        return total

    model = make_pipeline(StandardScaler(copy=False), Ridge())
    scoring = Scoring(model, {"sum": overwrite_rows, "r2": "r2"})
    fold = Fold(TrainingData(X.copy(), Y, {}, scoring), SPLIT)
    first, second = (fold.evaluate_model(ModelSpec(model)).scores for _ in range(2))
    expected = cross_validate(model, X.copy(), Y, cv=[SPLIT])["test_score"][0]
    assert first == second == pytest.approx({"sum": X[300:].sum(), "r2": expected})


@pytest.mark.parametrize("model", [LIGHTGBM, XGBClassifier(**SEEDED)])
def test_late_training_reaches_a_checkpoint_only_if_a_result_is_needed(model):
    fold = Fold(TrainingData(X, Y, {}, Scoring(model, SCORING)), SPLIT)
    spec = ModelSpec(clone(model).set_params(n_estimators=9))
    assert fold.fit_model(spec, {3, 5}).stopped_round == math.inf
    assert fold.fit_model(spec, {3, 5}, seconds=0).stopped_round == 1
    fitted = fold.fit_model(spec, {3, 5}, seconds=0, needs_result=True)
    assert fitted.stopped_round == 3
    expected = fold.evaluate_model(ModelSpec(clone(model).set_params(n_estimators=3))).scores
    assert fold.score_model(fitted, spec, {"n_estimators": 3}).scores == pytest.approx(expected)


def test_search_reports_only_the_rounds_that_a_stopped_training_reached(clock, monkeypatch):
    def record_slowly(monitor, round_count):
        clock[0] += 0.5
        return record_round(monitor, round_count)

    record_round = RoundMonitor.record_round
    monkeypatch.setattr(RoundMonitor, "record_round", record_slowly)
    space = {"n_estimators": mm.Int(1, 400, log=True), "num_leaves": mm.Int(2, 40)}
    options = {"scoring": SCORING, "cv": 2, "seconds": 10, "refit": False, "random_state": 0}
    search = ParetoSearchCV(LIGHTGBM, space, **options).fit(X, Y)
    assert not search.result_.failures
    assert not search.result_.describe_overrun()
    assert 2 <= max(search.cv_results_["param_n_estimators"]) < 10
    for solution in search.result_.front:
        model = clone(LIGHTGBM).set_params(**solution.params)
        expected = cross_validate(model, X, Y, cv=2, scoring="neg_log_loss")["test_score"].mean()
        assert solution.values["loss"] == pytest.approx(expected)


@pytest.mark.parametrize("model", [LIGHTGBM, RandomForestClassifier(**SEEDED)])
def test_derived_front_under_passes_is_the_same_with_workers(model):
    leaves = "num_leaves" if model is LIGHTGBM else "max_leaf_nodes"
    space = {"n_estimators": mm.Int(1, 20, log=True), leaves: mm.Int(2, 40, log=True)}
    options = {"scoring": SCORING, "cv": 2, "passes": 8, "refit": False, "random_state": 0}
    serial, parallel = (
        ParetoSearchCV(model, space, workers=workers, **options).fit(X, Y) for workers in (None, 2)
    )
    assert len(serial.cv_results_["params"]) > 16
    assert serial.result_.front == parallel.result_.front


def test_stopped_training_keeps_the_refit_in_budget_and_stores_no_failure(
    clock, monkeypatch, tmp_path
):
    def update_slowly(booster, **options):
        clock[0] += 0.01 * (booster.train_set.num_data() > 200)  # not for the verification
        return update(booster, **options)

    update = lightgbm.Booster.update
    monkeypatch.setattr(lightgbm.Booster, "update", update_slowly)
    model, space = (
        clone(LIGHTGBM).set_params(learning_rate=0.001),
        {"n_estimators": mm.Int(300, 50_000, log=True)},
    )
    options = {"scoring": SCORING, "cv": [SPLIT], "refit": "loss", "store": tmp_path / "run.db"}
    space["num_leaves"] = mm.Int(2, 3)
    result = ParetoSearchCV(model, space, seconds=40, random_state=0, **options).fit(X, Y).result_
    assert len(result.front) > 2
    assert not result.describe_overrun()
    assert not mm.load(tmp_path / "run.db").failures


def test_stopped_model_can_be_truncated_in_another_process():
    fold = Fold(TrainingData(X, Y, {}, Scoring(LIGHTGBM, SCORING)), SPLIT, trainer=None)
    fitted = fold.fit_model(ModelSpec(LIGHTGBM), {5, 20}, seconds=0, needs_result=True)
    result = fold.score_model(
        pickle.loads(pickle.dumps(fitted)), ModelSpec(LIGHTGBM), {"n_estimators": 3}
    )
    assert result.model.booster_.current_iteration() == 3


def test_leaf_limit_that_depends_on_the_round_count_is_not_inherited():
    leaves = mm.Int(2, 8, when={"n_estimators": [4, 8]})
    model, space = (
        RandomForestClassifier(**SEEDED),
        {"n_estimators": [1, 2, 4, 8], "max_leaf_nodes": leaves},
    )
    results = (
        ParetoSearchCV(model, space, scoring=SCORING, cv=2, passes=6, random_state=0)
        .fit(X, Y)
        .cv_results_
    )
    assert {"n_estimators": 2} in results["params"]
    for params, loss in zip(results["params"], results["mean_test_loss"], strict=True):
        expected = cross_validate(
            clone(model).set_params(**params), X, Y, cv=2, scoring=SCORING["loss"]
        )
        assert loss == pytest.approx(expected["test_score"].mean())
