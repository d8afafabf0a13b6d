"""Starting a search from known good settings."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import minimoo as mm
from minimoo.ml import ParetoSearchCV
from minimoo.ml.backends.truncation import get_default_params
from minimoo.ml.families import ModelFamily, ModelSpec
from minimoo.ml.portfolios import REFERENCE_ROW_COUNT, DataProfile, load_portfolio
from minimoo.ml.spaces import clip_to_space, parse_space
from minimoo.problem import PortfolioMember
from minimoo.space import Derivation

FAMILY = ModelFamily(ModelSpec, {})
ENSEMBLES = LGBMRegressor, XGBRegressor, HistGradientBoostingRegressor, ExtraTreesRegressor


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_portfolio_has_valid_names_and_starts_with_the_cheapest(kind):
    portfolio = load_portfolio(kind(), FAMILY, DataProfile(REFERENCE_ROW_COUNT))
    members, costs, *_ = zip(*portfolio, strict=True)
    assert len(members) >= 5
    assert costs[0] == min(costs) < max(costs) / 5
    assert all(params.keys() <= kind().get_params().keys() for params in members)


def test_trees_grow_with_the_rows():
    leaf_counts = [
        max(
            member.params["num_leaves"]
            for member in load_portfolio(LGBMRegressor(), FAMILY, profile)
        )
        for profile in map(DataProfile, (1000, 30_000, 1_000_000))
    ]
    assert leaf_counts == sorted(set(leaf_counts))
    assert load_portfolio(Ridge(), FAMILY, DataProfile(1000)) == []


def test_search_begins_with_the_portfolio_clipped_to_the_space():
    model = make_pipeline(StandardScaler(), LGBMRegressor(verbose=-1, n_jobs=1))
    rounds, rate = "lgbmregressor__n_estimators", "lgbmregressor__learning_rate"
    space = {rounds: mm.Int(1, 9), rate: mm.Float(0.001, 1)}
    search = ParetoSearchCV(model, space, cv=2, passes=2, random_state=0)
    first = search.fit(*make_regression(200, 4, random_state=0)).cv_results_["params"][0]
    most_accurate = load_portfolio(
        model, replace(FAMILY, truncation_params=[rounds]), DataProfile(100, 4)
    )[-1].params
    assert first == {rounds: 9, rate: most_accurate[rate]}


def test_member_that_cannot_finish_in_time_is_skipped(clock):
    sizes = []

    def evaluate(params, rows, sample):
        sizes.append((params["size"], len(rows)))
        clock[0] += params["size"] * len(rows) / 50_000
        return {"loss": 1 / params["size"], "size": params["size"]}

    data, objectives = np.zeros(50_000), {"loss": "min", "size": "min"}
    space = {"size": mm.Int(1, 1000, log=True)}
    problem = mm.Problem(evaluate, space=space, data=data, validation=data, objectives=objectives)
    problem.portfolio = [PortfolioMember({"size": size}, size) for size in (1, 5, 25, 125)]
    result = mm.optimize(problem, seconds=100, seed=0)
    assert sizes[:3] == [(1, 50_000), (5, 50_000), (25, 50_000)]
    assert (125, 50_000) not in sizes
    assert not result.describe_overrun()


@pytest.mark.parametrize("seed", range(3))
def test_large_training_is_not_started_shortly_before_the_deadline(clock, seed):
    def evaluate(params, rows, sample):
        work = params["rounds"] * params["leaves"] ** 0.5
        clock[0] += 0.1 + work / 2000
        return {"loss": work**-0.3 + 0.01 * params["rate"], "size": work}

    space = {"rounds": mm.Int(1, 1000, log=True), "leaves": mm.Int(2, 256, log=True)}
    space["rate"] = mm.Float(0.01, 1, log=True)
    data, objectives = np.zeros(1000), {"loss": "min", "size": "min"}
    problem = mm.Problem(evaluate, space=space, data=data, validation=data, objectives=objectives)
    members = (4, 2, 1), (7, 8, 1), (11, 10, 1), (50, 32, 0.6), (41, 199, 0.2), (150, 24, 0.1)
    problem.portfolio = [
        PortfolioMember(dict(zip(space, member, strict=True)), 1) for member in members
    ]
    problem.work_exponents = {"rounds": 1, "leaves": 0.5}
    assert mm.optimize(problem, seconds=3.5, seed=seed).seconds <= 3.5 * 1.1


def test_learning_rate_is_lower_for_rare_classes_and_small_tables():
    def get_rate(*profile, penalty=0):
        params = {"learning_rate": 1.0, "max_depth": 6}
        return DataProfile(*profile).scale_params(params, penalty)["learning_rate"]

    assert get_rate(100_000, 10) == 1
    assert get_rate(100_000, 10, [0.96, 0.04]) == 0.4
    assert get_rate(300, 1000) < get_rate(300, 10) < 1
    # The penalty damps the step for a class with few rows.
    assert get_rate(10_000, 10, [0.996, 0.004], penalty=10) == 1


def test_unlimited_and_absent_defaults_do_not_restrict_the_portfolio():
    space = {"n_estimators": mm.Int(1, 9), "max_depth": [2, 4, 8], "reg_alpha": mm.Float(0, 9)}
    space["scale_pos_weight"] = mm.Float(0.1, 9)
    search = ParetoSearchCV(LGBMRegressor(verbose=-1, n_jobs=1), space, cv=2, passes=2)
    search.set_params(scoring="neg_model_size").fit(*make_regression(200, 4, random_state=0))
    first = search.cv_results_["params"][0]
    assert first == {"n_estimators": 9, "max_depth": 8, "reg_alpha": 0, "scale_pos_weight": 1}


def test_class_weight_is_swept_for_scores_of_labels():
    space = {"n_estimators": mm.Int(1, 9), "scale_pos_weight": mm.Float(1 / 16, 16, log=True)}
    options = {"scoring": ["precision", "recall"], "cv": 2, "passes": 22, "random_state": 0}
    search = ParetoSearchCV(LGBMClassifier(verbose=-1, n_jobs=1), space, **options)
    with warnings.catch_warnings(action="ignore"):  # a model may predict no positive
        search.fit(*make_classification(200, random_state=0))
    weights = np.log2(search.cv_results_["param_scale_pos_weight"].astype(float)).round(6)
    assert set(weights) >= set(range(-4, 5, 2))


def build_boosting_problem(clock, calls, best_rounds=1000):
    """A training takes a second for 100 rounds, and its loss rises after `best_rounds`."""

    def evaluate(params, rows, sample, plan):
        if not plan.is_derived:
            calls.append(params["rounds"])
        clock[0] += 1e-3 if plan.is_derived else params["rounds"] / 100
        return {"loss": abs(np.log(params["rounds"] / best_rounds)), "size": params["rounds"]}

    space = {"rounds": mm.Int(1, 1000, log=True), "kind": mm.Float(0, 1)}
    data, objectives = np.zeros(1000), {"loss": "min", "size": "min"}
    problem = mm.Problem(
        lambda params, rows, sample, plan=None: evaluate(params, rows, sample, plan),
        space=space,
        data=data,
        validation=data,
        objectives=objectives,
    )
    problem.derivation, problem.takes_plan = Derivation(("rounds",)), True
    problem.work_exponents = {"rounds": 1}
    return problem


@pytest.mark.parametrize(("best_rounds", "expected"), [(5, 250), (1000, 200)])
def test_branch_follows_whether_the_last_common_member_overfits(clock, best_rounds, expected):
    calls, members = [], [(4, None), (8, None), (40, None), (200, False), (250, True)]
    problem = build_boosting_problem(clock, calls, best_rounds)
    problem.portfolio = [PortfolioMember({"rounds": n, "kind": n / 300}, n, b) for n, b in members]
    mm.optimize(problem, seconds=10, seed=0, callback=lambda _: len(calls) >= 4)
    assert calls[:4] == [4, 8, 40, expected]


def test_short_budget_skips_a_member_to_reach_a_larger_one(clock):
    calls = []
    problem = build_boosting_problem(clock, calls)
    members = 4, 8, 200, 300
    problem.portfolio = [PortfolioMember({"rounds": n, "kind": n / 300}, n) for n in members]
    mm.optimize(problem, seconds=4.6, seed=0, callback=lambda _: len(calls) >= 3)
    assert calls[:3] == [4, 8, 300]


def test_timed_search_without_a_portfolio_starts_cheap(clock):
    calls = []
    problem = build_boosting_problem(clock, calls)
    problem.default_params = {"rounds": 1000, "kind": 0.5}
    assert not mm.optimize(problem, seconds=3, seed=0).describe_overrun()
    assert calls[0] <= 6
    assert 1000 not in calls


@pytest.mark.parametrize(
    ("name", "parameter", "value", "expected"),
    [
        ("max_features", mm.Int(1, 10), 0.8, 8),
        ("min_samples_leaf", mm.Float(0.001, 0.5), 10, 0.001),
        ("max_depth", [-1, 4, 8], -1, -1),
        ("max_depth", mm.Int(1, 16), None, 16),
        ("max_depth", mm.Int(1, 16), get_default_params(XGBRegressor())["max_depth"], 6),
    ],
)
def test_clipping_respects_the_meaning_of_a_value(name, parameter, value, expected):
    assert clip_to_space(parse_space({name: parameter}), {name: value}) == {name: expected}
