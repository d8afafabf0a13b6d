"""A resumed run reports no stored value that the current problem would not return."""

import numpy as np
import pytest

import minimoo as mm
from tests import toys
from tests.evaluation.test_process_executor import SMALL_METHOD

HOLDOUT = toys.ROWS[:99]


def evaluate_rescaled(params, rows):
    values = toys.evaluate_wells(params, rows)
    return values | {"b": 1.001 * values["b"]}


@pytest.mark.parametrize(
    ("problem_options", "options", "message"),
    [
        (
            {"space": {"x": mm.Float(-3, 4), "y": mm.Float(-3, 3)}},
            {},
            r"another space: see \['x'\]",
        ),
        ({"space": {"y": mm.Float(-3, 3), "x": mm.Float(-3, 3)}}, {}, "another order"),
        ({"objectives": {"a": "min", "b": "max"}}, {}, "the objectives"),
        ({"constraints": {"a": (None, 9)}}, {}, "the constraints"),
        ({"data": toys.ROWS[1:]}, {}, "2,000 rows, not 1,999"),
        ({"data": toys.ROWS[::-1]}, {}, "other data"),
        ({"holdout": toys.ROWS}, {}, "other data"),
        ({"evaluate": evaluate_rescaled}, {}, "`evaluate` has changed.*'b' was"),
        ({"evaluate": lambda params, rows: 1 / 0}, {}, "is now a failure"),
        ({}, {"method": mm.Minions()}, "the method Ladder"),
        ({}, {"seed": 1}, "the seed 0, not 1"),
    ],
)
def test_changed_problem_is_rejected_without_writing(problem_options, options, message, store):
    mm.optimize(toys.build_problem(), passes=20, seed=0, store=store)
    content = store.read_bytes()
    with pytest.raises(ValueError, match=message):
        mm.optimize(toys.build_problem(**problem_options), passes=40, store=store, **options)
    assert store.read_bytes() == content
    assert mm.optimize(toys.build_problem(), passes=40, store=store).passes > 39


@pytest.mark.parametrize("row_count", [len(toys.ROWS), len(HOLDOUT)])
@pytest.mark.parametrize("front_index", [1, 7, -2])
def test_change_to_one_solution_is_rejected(front_index, row_count, store):
    first = mm.optimize(toys.build_problem(holdout=HOLDOUT), passes=60, seed=0, store=store)
    content = store.read_bytes()

    def evaluate(params, rows):
        values = toys.evaluate_wells(params, rows)
        is_changed = params == first.front[front_index].params and len(rows) == row_count
        return values | {"b": values["b"] + 0.01 * is_changed}

    with pytest.raises(ValueError, match=f"has changed.*on {row_count:,} rows, 'b' was"):
        mm.optimize(toys.build_problem(evaluate, holdout=HOLDOUT), passes=120, store=store)
    assert store.read_bytes() == content


@pytest.mark.parametrize("new_extras", [{"unit": 2}, {"other": 3}, {}])
def test_changed_extra_values_are_replaced(new_extras, store):
    def run_search(extras, passes):
        problem = toys.build_problem(
            lambda *args: toys.evaluate_wells(*args) | extras, holdout=HOLDOUT
        )
        return mm.optimize(problem, passes=passes, seed=0, store=store)

    run_search({"unit": 1}, 60)
    for result in (run_search(new_extras, 70), mm.load(store)):
        for solution in result.front:
            assert solution.values == toys.evaluate_wells(solution.params, toys.ROWS) | new_extras
            assert (
                solution.holdout_values
                == toys.evaluate_wells(solution.params, HOLDOUT) | new_extras
            )


def run_small_search(problem, passes, store):
    return mm.optimize(problem, method=SMALL_METHOD, passes=passes, seed=0, store=store)


@pytest.mark.usefixtures("clock")  # the number of repeats would depend on the machine's load
def test_noise_is_accepted_and_shift_is_rejected(store):
    rng = np.random.default_rng(0)

    def build_noisy_problem(shift):
        def evaluate(params, rows):
            values = toys.evaluate_wells(params, rows)
            return {name: value + rng.normal(shift, 0.01) for name, value in values.items()}

        return toys.build_problem(evaluate)

    for passes in range(10, 110, 10):
        run_small_search(build_noisy_problem(shift=0), passes, store)
    with pytest.raises(ValueError, match="has changed"):
        mm.optimize(build_noisy_problem(shift=0.5), method=SMALL_METHOD, passes=200, store=store)


@pytest.mark.usefixtures("clock")
def test_rare_noise_cold_start_and_masked_extra_are_accepted(store):
    rng = np.random.default_rng(0)
    cold_start_latency = iter([50])

    def evaluate(params, rows):
        latency = next(cold_start_latency, 1) + 0.01 * rng.random()
        rare_noise = rng.poisson(0.3)
        masked = np.ma.array([1, 2], mask=[0, 1])
        return {"a": params["x"] + rare_noise, "b": latency, "masked": masked}

    for passes in range(20, 200, 10):
        run_small_search(toys.build_problem(evaluate), passes, store)
    assert mm.load(store).front[0].values["masked"] == [1, None]
    # Outputs that are declared noisy are not compared with their stored values.
    changed = toys.build_problem(lambda params, rows: {"a": 99, "b": 99}, noisy=["a", "b"])
    assert mm.optimize(changed, method=SMALL_METHOD, passes=210, store=store).passes == 210
