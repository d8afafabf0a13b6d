"""The examples on real data, if it is available, and against a linear programme."""

import importlib

import numpy as np
import pytest

import minimoo as mm
from benchmarks import exact_portfolio


@pytest.mark.parametrize("name", ["portfolio", "drawdown", "battery", "flights", "scorecard"])
def test_example_finds_front(data_directory, name):
    problem = importlib.import_module(name).build_problem(data_directory, row_count=20_000)
    result = mm.optimize(problem, passes=200, seed=0)
    assert len(result.front) >= 15
    assert not result.failures


def test_portfolio_front_matches_linear_programme():
    rng = np.random.default_rng(0)
    deviations = np.linspace(0.01, 0.04, 10)
    asset_noise = rng.standard_t(5, (2000, 10))
    market_noise = rng.normal(size=(2000, 1))
    weeks = deviations * (0.1 + asset_noise + 0.5 * market_noise)
    problem = mm.Problem(
        exact_portfolio.portfolio.evaluate,
        space={"weights": mm.Simplex(10, max_weight=0.3)},
        data=weeks,
        objectives={"gain": "max", "cvar": "min"},
        vectorized=True,
    )
    front = mm.optimize(problem, passes=6000, seed=0).front
    for solution in front[:: len(front) // 5]:
        min_gain = solution.values["gain"] * (1 - 1e-9)
        min_cvar, _ = exact_portfolio.minimize_cvar(weeks, 0.3, min_gain)
        assert min_cvar * (1 - 1e-6) <= solution.values["cvar"] <= 1.02 * min_cvar
