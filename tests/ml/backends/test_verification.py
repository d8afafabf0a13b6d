"""Simulated changes in the libraries, after which every score must still match a plain fit."""

import pickle

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import cross_val_score

import minimoo as mm
from minimoo.data import Sample
from minimoo.ml.backends import verification
from minimoo.ml.backends.lightgbm_bins import supports_cached_bins
from minimoo.ml.backends.truncation import list_truncation_params
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.families import ModelFamily
from minimoo.ml.scoring import Scoring
from minimoo.ml.training import TrainingProblem
from minimoo.ml.tuning import create_model_factory
from minimoo.space.derivation import TrainingPlan

X, Y = make_regression(600, 5, noise=5, random_state=0)
LIGHTGBM = lightgbm.LGBMRegressor(n_jobs=1, verbose=-1)
XGBOOST = xgboost.XGBRegressor(n_jobs=1)
HISTOGRAM = HistGradientBoostingRegressor(random_state=0)


@pytest.fixture(autouse=True)
def clear_results(monkeypatch):
    monkeypatch.setattr(verification, "_results", {})


def assert_scores_match_plain_fit(model):
    """Evaluate decreasing round counts, which truncates wherever that is allowed."""
    name = "max_iter" if model is HISTOGRAM else "n_estimators"
    validator = CrossValidator(model, X, Y, Scoring(model, "r2"), 2)
    family = ModelFamily(
        create_model_factory(model), {name: mm.Int(1, 9)}, truncation_params=[name]
    )
    problem = TrainingProblem(validator, family, {"score": "max"})
    group = [{name: round_count} for round_count in (9, 6, 3)]
    for index, params in enumerate(group):
        sample = Sample(validator.row_count, validator.row_count)
        plan = TrainingPlan(is_derived=index > 0, derived=group[index + 1 :])
        score = problem.evaluate(params, None, sample, plan)["score"]
        expected = cross_val_score(clone(model).set_params(**params), X, Y, cv=2).mean()
        assert score == pytest.approx(expected)


def raise_error(original, *args, **kwargs):
    raise AttributeError("removed in this version")


def slice_extra_round(original, booster, rounds):
    return original(booster, slice(rounds.stop + 1))


def rename_section(original, booster, *args, **kwargs):
    return original(booster, *args, **kwargs).replace("tree_sizes=", "sizes=")


def ignore_iteration_range(original, booster, data, **kwargs):
    return original(booster, data)


def scale_recorded_predictions(original, booster, feval):
    return original(booster, lambda predictions, dataset: feval(predictions / 2, dataset))


def fail_above_probe_size(original, dataset, data, *args, **kwargs):
    if len(data) > verification.VALIDATION_ROW_COUNT:
        raise RuntimeError("fails on this input only")
    return original(dataset, data, *args, **kwargs)


def fail_above_probe_rounds(original, booster, rounds):
    if rounds.stop > verification.ROUND_COUNT:
        raise RuntimeError("fails on this input only")
    return original(booster, rounds)


@pytest.mark.parametrize(
    ("model", "owner", "name", "replacement"),
    [
        (XGBOOST, xgboost.Booster, "__getitem__", raise_error),
        (XGBOOST, xgboost.Booster, "__getitem__", slice_extra_round),
        (XGBOOST, xgboost.Booster, "__getitem__", fail_above_probe_rounds),
        (LIGHTGBM, lightgbm.Booster, "__setstate__", raise_error),
        (LIGHTGBM, lightgbm.Booster, "model_to_string", rename_section),
        (XGBOOST, xgboost.Booster, "predict", ignore_iteration_range),
        (LIGHTGBM, lightgbm.Booster, "add_valid", raise_error),
        (LIGHTGBM, lightgbm.Booster, "eval_valid", scale_recorded_predictions),
        (LIGHTGBM, lightgbm.Dataset, "create_valid", fail_above_probe_size),
    ],
)
def test_changed_method_falls_back_to_plain_fit(monkeypatch, model, owner, name, replacement):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: replacement(original, *args, **kwargs))
    assert_scores_match_plain_fit(model)


def test_ignored_private_attribute_falls_back_to_plain_fit(monkeypatch):
    def get_predictors(model):
        return vars(model).get("renamed", [])

    def set_predictors_once(model, predictors):  # `fit` appends to the first list
        vars(model).setdefault("renamed", predictors)

    attribute = property(get_predictors, set_predictors_once)
    monkeypatch.setattr(HistGradientBoostingRegressor, "_predictors", attribute, raising=False)
    assert list_truncation_params(HISTOGRAM) == []
    assert_scores_match_plain_fit(HISTOGRAM)


def test_fit_that_bypasses_process_params_disables_cached_bins(monkeypatch):
    original = lightgbm.sklearn.train

    def train_with_penalty(params, **kwargs):
        return original(params | {"lambda_l2": 50}, **kwargs)

    monkeypatch.setattr(lightgbm.sklearn, "train", train_with_penalty)
    assert not supports_cached_bins(LIGHTGBM, {})
    assert_scores_match_plain_fit(LIGHTGBM)


def test_numeric_values_share_one_verification(monkeypatch):
    assert list_truncation_params(clone(XGBOOST).set_params(subsample=0.5, min_child_weight=1e9))
    monkeypatch.setattr(xgboost.Booster, "__getitem__", raise_error)
    assert list_truncation_params(clone(XGBOOST).set_params(subsample=0.7, max_depth=3))
    assert not list_truncation_params(
        clone(XGBOOST).set_params(subsample=0.7, tree_method="approx")
    )


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0)])
def test_verification_draws_no_shared_random_numbers(random_state):
    def get_states():
        return pickle.dumps((np.random.get_state(), random_state))  # noqa: NPY002

    expected = get_states()
    assert list_truncation_params(RandomForestRegressor(random_state=random_state))
    assert get_states() == expected
