"""The contract that every method must satisfy with every base algorithm."""

import itertools
import random
from functools import partial

import numpy as np
import pytest

import minimoo as mm
from tests import toys

METHODS = {
    "ladder": mm.Ladder,
    "full": mm.FullData,
    "bayes": partial(mm.Minions, transfer_interval=3),
    "equal": partial(mm.Minions, allocation="equal", transfer_interval=3),
}
BASES = {
    "hybrid": mm.Hybrid(),
    "nsga2": mm.NSGA2(),
    "spea2": mm.SPEA2(),
    "moead": mm.MOEAD(),
    "custom": toys.RandomWeights(),
}


@pytest.fixture(params=itertools.product(METHODS, BASES), ids="-".join)
def create_method(request):
    method_name, base_name = request.param
    return partial(METHODS[method_name], base=BASES[base_name], population=16)


MIXED_SPACE = {
    "kind": mm.Choice(["flat", "steep", None]),
    "slope": mm.Float(0.01, 10, log=True, when={"kind": "steep"}),
    "counts": mm.Int(-2, 5, size=2),
    "items": mm.Subset(["a", "b", "c", "d", "e"], min_size=1, max_size=3),
    "weights": mm.Simplex(5, max_weight=0.4, max_nonzero=4),
}


def evaluate_mixed(params, rows):
    level = params["weights"] @ np.arange(5) + params.get("slope", 1) * rows[:, 0].mean()
    size = len(params["items"]) + abs(params["counts"]).sum()
    return {"a": level + size / 4, "b": level + rows[:, 1].std(), "size": size, "rows": len(rows)}


def test_candidates_budget_and_front_on_mixed_space(create_method):
    spy = toys.Spy(evaluate_mixed)
    problem = toys.build_problem(
        spy, space=MIXED_SPACE, objectives={"a": "min", "b": "max"}, constraints={"size": (2, 6)}
    )
    result = mm.optimize(problem, method=create_method(), passes=90.5, seed=1)

    assert spy.count_passes() == pytest.approx(result.passes)
    assert result.passes <= 90.5
    assert len(set(spy.list_call_keys())) == len(spy.calls)
    for params, _ in spy.calls:
        assert ("slope" in params) == (params["kind"] == "steep")
        assert 0.01 <= params.get("slope", 1) <= 10
        assert params["counts"].dtype.kind == "i"
        assert set(params["counts"]) <= set(range(-2, 6))
        assert 1 <= len(set(params["items"])) == len(params["items"]) <= 3
        weights = params["weights"]
        assert weights.sum() == pytest.approx(1, abs=1e-12)
        assert 0 <= weights.min() <= weights.max() <= 0.4
        assert np.count_nonzero(weights) <= 4

    for solution in result.front:
        assert solution.values == evaluate_mixed(solution.params, toys.ROWS)
    evaluated = [
        evaluate_mixed(params, toys.ROWS) for params, sample in spy.calls if sample.is_full
    ]
    feasible = [(values["a"], -values["b"]) for values in evaluated if 2 <= values["size"] <= 6]
    front = [(solution.values["a"], -solution.values["b"]) for solution in result.front]
    assert front == sorted(toys.filter_dominated(feasible)) != []


def test_seeded_run_is_deterministic_without_side_effects(create_method):
    data = toys.ROWS.copy()
    method = create_method()
    numpy_state = np.random.get_state()[1].copy()  # noqa: NPY002
    python_state = random.getstate()
    first, repeated, other = (
        mm.optimize(toys.build_problem(data=data), method=method, passes=60, seed=seed).front
        for seed in (3, 3, 4)
    )
    assert first == repeated != other
    assert (np.random.get_state()[1] == numpy_state).all()  # noqa: NPY002
    assert random.getstate() == python_state
    assert (data == toys.ROWS).all()
    assert data.flags.writeable


def test_maximizing_equals_minimizing_the_negation(create_method):
    def evaluate_negated(params, rows):
        values = toys.evaluate_wells(params, rows)
        return values | {"b": -values["b"]}

    minimizing_spy = toys.Spy()
    maximizing_spy = toys.Spy(evaluate_negated)
    mm.optimize(toys.build_problem(minimizing_spy), method=create_method(), passes=60, seed=0)
    maximizing_problem = toys.build_problem(maximizing_spy, objectives={"a": "min", "b": "max"})
    mm.optimize(maximizing_problem, method=create_method(), passes=60, seed=0)
    assert minimizing_spy.list_call_keys() == maximizing_spy.list_call_keys()


@pytest.mark.parametrize("budget", [{}, {"passes": 10_000}], ids=["unlimited", "passes"])
def test_finite_space_converges_to_exact_front(create_method, budget):
    spy = toys.Spy()
    problem = toys.build_problem(spy, space={"x": mm.Int(-1, 3), "y": mm.Choice([-2, -1, 0, 1, 2])})
    result = mm.optimize(problem, method=create_method(), seed=0, **budget)
    grid = itertools.product(range(-1, 4), range(-2, 3))
    values = [tuple(toys.evaluate_wells({"x": x, "y": y}, toys.ROWS).values()) for x, y in grid]
    front = [tuple(solution.values.values()) for solution in result.front]
    assert front == sorted(toys.filter_dominated(values))
    assert len(set(spy.list_call_keys())) == len(spy.calls)
    assert result.passes < 60
    assert result.ending == "converged"


@pytest.mark.parametrize(("population", "objective_count"), [(2, 3), (3, 1), (7, 10), (37, 5)])
def test_population_sizes_and_objective_counts(create_method, population, objective_count):
    corners = np.eye(10)[:objective_count]
    names = [str(index) for index in range(objective_count)]

    def evaluate_distances(params, rows):
        squares = ((params["x"][:, None] + rows.mean() - corners) ** 2).sum(axis=2)
        return dict(zip(names, squares.T, strict=True))

    problem = toys.build_problem(
        evaluate_distances,
        space={"x": mm.Float(-2, 2, size=10)},
        objectives=dict.fromkeys(names, "min"),
        vectorized=True,
    )
    snapshots = []
    method = create_method(population=population)
    result = mm.optimize(problem, method=method, passes=200, seed=0, callback=snapshots.append)
    for snapshot in snapshots:
        assert all(len(members) <= population for members in snapshot.populations.values())
    initial_sums = map(sum, zip(*result.history[0].values.values(), strict=True))
    assert min(sum(solution.values.values()) for solution in result.front) < min(initial_sums)


def test_hypervolume_approaches_optimum(create_method):
    result = mm.optimize(
        toys.build_problem(), method=create_method(population=20), passes=500, seed=0
    )
    true_front = [toys.evaluate_wells({"x": x, "y": 0}, toys.ROWS) for x in np.linspace(0, 2, 200)]
    a, b = np.array([(values["a"], values["b"]) for values in true_front]).T
    true_hypervolume = np.sum(np.diff(a, append=7) * (7 - b))
    assert result.hypervolume([7, 7]) > 0.97 * true_hypervolume


def test_failures_are_recorded_and_skipped(create_method):
    def evaluate_with_failures(params, rows):
        if params["x"] < -2:
            raise ArithmeticError("x is below -2")
        values = toys.evaluate_wells(params, rows)
        if params["x"] > 2:
            values["b"] = -np.inf
        return values | {"c": np.nan if params["y"] > 2 else 0}

    spy = toys.Spy(evaluate_with_failures)
    problem = toys.build_problem(spy, constraints={"c": (None, 1)})
    result = mm.optimize(problem, method=create_method(population=40), passes=150, seed=0)
    failing_params = [params for params, _ in spy.calls if abs(params["x"]) > 2 or params["y"] > 2]
    assert [failure.params for failure in result.failures] == failing_params
    assert {failure.reason for failure in result.failures} == {
        "ArithmeticError: x is below -2",
        "ValueError: 'b' is -inf; expected a finite number.",
        "ValueError: 'c' is nan; expected a finite number.",
    }
    assert result.front
    assert not any(solution.params in failing_params for solution in result.front)


def test_infeasible_problem_reports_nearest_solutions(create_method):
    problem = toys.build_problem(constraints={"a": (None, 0.5)})
    result = mm.optimize(problem, method=create_method(), passes=300, seed=0)
    nearest_values = [solution.values["a"] for solution in result.nearest]
    assert result.front == []
    assert nearest_values == sorted(nearest_values)
    assert nearest_values[0] == pytest.approx(toys.ROWS.var(axis=0).sum(), abs=0.1)


@pytest.mark.parametrize("passes", [1, 1.5, 2, 17])
def test_minimal_budget_returns_front(create_method, passes):
    result = mm.optimize(toys.build_problem(), method=create_method(), passes=passes, seed=0)
    assert result.front
    assert result.passes <= passes


@pytest.mark.parametrize("row_count", [1, 2, 200])
def test_minimal_row_counts(create_method, row_count):
    spy = toys.Spy()
    data = toys.ROWS[:row_count]
    result = mm.optimize(
        toys.build_problem(spy, data=data), method=create_method(), passes=80, seed=0
    )
    assert result.pick().values == toys.evaluate_wells(result.pick().params, data)
    assert len(set(spy.list_call_keys())) == len(spy.calls)


def test_optimal_start_is_on_front(create_method):
    optimum = {"x": 1.1 - toys.ROWS[:, 0].mean(), "y": -toys.ROWS[:, 1].mean()}
    result = mm.optimize(
        toys.build_problem(), method=create_method(), passes=40, seed=0, start=[optimum]
    )
    assert optimum in [solution.params for solution in result.front]
