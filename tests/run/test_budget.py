"""Budgets in `seconds`, measured on a fake clock."""

import numpy as np
import pytest

import minimoo as mm
from tests import toys

parametrize_methods = pytest.mark.parametrize(
    "method", [mm.FullData(), mm.Minions(), mm.Ladder()], ids=lambda method: type(method).__name__
)


@parametrize_methods
@pytest.mark.parametrize("seconds", [0.05, 0.4, 5])
@pytest.mark.parametrize("holdout", [None, toys.ROWS[:1000]], ids=["no holdout", "holdout"])
def test_seconds_include_final_evaluations(clock, method, seconds, holdout):
    def evaluate(params, rows):
        clock[0] += 0.0005 + 0.01 * len(rows) / 2000
        return toys.evaluate_wells(params, rows)

    result = mm.optimize(
        toys.build_problem(evaluate, holdout=holdout), method=method, seconds=seconds, seed=0
    )
    assert result.front
    assert seconds / 2 < result.seconds <= max(1.1 * seconds, seconds + 0.0105)


#: The seconds of a vectorised call with `count` candidates on a `fraction` of the rows.
COST_FUNCTIONS = {
    "linear": lambda count, fraction: 0.01 * count * fraction,
    "read per call": lambda count, fraction: fraction * (0.03 + 0.003 * count),
    "cache misses on full data": lambda count, fraction: (
        count * fraction * (0.01 if fraction == 1 else 0.004)
    ),
    "mostly fixed": lambda count, fraction: count * (0.009 + 0.001 * fraction),
}


@parametrize_methods
@pytest.mark.parametrize("seconds", [0.3, 1, 4])
@pytest.mark.parametrize("cost_name", COST_FUNCTIONS)
def test_seconds_hold_for_vectorized_cost_functions(clock, method, seconds, cost_name):
    def evaluate(params, rows):
        x, y = params["x"], params["y"]
        clock[0] += 0.0005 * len(x) + COST_FUNCTIONS[cost_name](len(x), len(rows) / 200_000)
        return {"a": x**2 + y**2, "b": (x - 2) ** 2 + y**2}

    problem = toys.build_problem(evaluate, data=range(200_000), vectorized=True)
    result = mm.optimize(problem, method=method, seconds=seconds, seed=0)
    assert result.front
    assert 0.85 * seconds < result.seconds <= 1.1 * seconds


@parametrize_methods
def test_slow_first_call_does_not_end_search(clock, method):
    def evaluate(params, rows):
        compile_seconds = 0 if clock[0] else 1
        clock[0] += compile_seconds + 0.001 + 0.01 * len(rows) / 2000
        return toys.evaluate_wells(params, rows)

    result = mm.optimize(toys.build_problem(evaluate), method=method, seconds=2, seed=0)
    assert result.seconds == pytest.approx(2, rel=0.1)


@parametrize_methods
@pytest.mark.parametrize("fixed_seconds", [0, 1])
def test_overrun_returns_solution_and_is_reported(clock, method, fixed_seconds, caplog):
    def evaluate(params, rows):
        clock[0] += fixed_seconds + len(rows) / 2000
        return {"a": np.mean(rows), "b": 0}

    result = mm.optimize(toys.build_problem(evaluate), method=method, seconds=0.5, seed=0)
    assert [solution.values["a"] for solution in result.front] == [np.mean(toys.ROWS)]
    assert result.overrun == pytest.approx(clock[0] - 0.5)
    assert "over the budget of 0.5 s" in result.format_headline()
    assert "over the budget of 0.5 s" in caplog.text
