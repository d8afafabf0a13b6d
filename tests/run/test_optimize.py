import subprocess
import sys
import traceback

import numpy as np
import pytest

import minimoo as mm
from minimoo.methods import cache
from minimoo.run import history
from tests import toys

SMALL_METHOD = mm.FullData(population=10)


def assert_full_data_values(result):
    for solution in result.front:
        assert solution.values == toys.evaluate_wells(solution.params, toys.ROWS)


def test_vectorized_and_scalar_fronts_match():
    scalar_result = mm.optimize(toys.build_problem(), passes=150, seed=0)
    vectorized_result = mm.optimize(
        toys.build_problem(toys.evaluate_stacked, vectorized=True), passes=150, seed=0
    )
    assert scalar_result.front == vectorized_result.front


def test_vectorized_call_gets_active_parameters_and_keeps_extras():
    space = {
        "scale": mm.Choice([1, 2]),
        "shift": mm.Float(0, 1, when={"scale": 2}),
        "items": mm.Subset(["p", "q", "r"]),
    }

    def evaluate(params, rows):
        assert ((params["scale"] == 2) == ("shift" in params)).all()
        a = params["scale"] + params.get("shift", 0) + params["items"] @ [1, 2, 4]
        return {"a": a, "b": -a, "label": [f"{value:.3f}" for value in a], "rows": len(rows)}

    result = mm.optimize(
        toys.build_problem(evaluate, space=space, vectorized=True), passes=99, seed=0
    )
    assert not result.failures
    for solution in result.front:
        items = sum({"p": 1, "q": 2, "r": 4}[item] for item in solution.params["items"])
        a = solution.params["scale"] + solution.params.get("shift", 0) + items
        assert solution.values == {"a": a, "b": -a, "label": f"{a:.3f}", "rows": 2000}


def test_failure_is_isolated_within_batch(caplog):
    def evaluate(params, rows):
        if (params["x"] > 2.5).any():
            raise OverflowError("too large")
        return toys.evaluate_stacked(params, rows)

    result = mm.optimize(toys.build_problem(evaluate, vectorized=True), passes=150, seed=0)
    failing_params = [
        params for batch in result.history for params in batch.params if params["x"] > 2.5
    ]
    assert [failure.params for failure in result.failures] == failing_params != []
    assert f"{len(failing_params)} x OverflowError: too large" in caplog.text


@pytest.mark.parametrize("passes", [5, 1000])
def test_all_failures_raise_first_cause_with_traceback(passes):
    def raise_key_error(params, rows):
        raise KeyError(len(spy.calls))

    spy = toys.Spy(raise_key_error)
    with pytest.raises(KeyError) as caught:
        mm.optimize(toys.build_problem(spy), method=mm.FullData(), passes=passes)
    assert caught.value.args == (1,)
    assert len(spy.calls) == min(20, passes)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "raise_key_error"


def test_all_nan_error_names_output():
    with pytest.raises(ValueError, match="'b' is nan"):
        mm.optimize(toys.build_problem(lambda params, rows: {"a": 0, "b": np.nan}))


@pytest.mark.parametrize(
    ("return_value", "vectorized", "message"),
    [
        ({"a": 1, "B": 2}, False, r"no 'b'. Expected the keys \['a', 'b'\].*got \['a', 'B'\]"),
        ((1, 2), False, "must return a dict"),
        ({"a": 1, "b": np.ones(3)}, False, r"'b' has shape \(3,\); expected \(\)"),
        ({"a": 1, "b": "2"}, False, "must be real numbers"),
        ({"a": 1.0, "b": 1.0}, True, r"'a' has shape \(\); expected \(10,\)"),
        ({"a": np.ones((10, 1)), "b": np.ones(10)}, True, r"shape \(10, 1\); expected \(10,\)"),
    ],
)
def test_invalid_return_value_raises_at_first_call(return_value, vectorized, message):
    spy = toys.Spy(lambda params, rows: return_value)
    with pytest.raises((TypeError, ValueError), match=message):
        mm.optimize(toys.build_problem(spy, vectorized=vectorized), method=SMALL_METHOD)
    assert len(spy.calls) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mm.optimize(toys.build_problem(), second=1), "Did you mean 'seconds'"),
        (lambda: mm.optimize(toys.build_problem(), passes=0.5), "too few to score one"),
        (lambda: mm.Ladder(sample_size=5), "no option 'sample_size'"),
        (lambda: mm.optimize(toys.build_problem(), seconds=-1), "above 0"),
        (lambda: mm.optimize(toys.build_problem(), seconds=1e-9), "too little to score one"),
        (lambda: mm.optimize(toys.build_problem(), method=mm.Minions), "`method` must be"),
        (lambda: mm.optimize(toys.build_problem(), start=[{"z": 1}]), "Unknown parameter"),
        (lambda: mm.optimize(toys.build_problem(), start=[{"x": 9}]), "from -3 to 3"),
        (
            lambda: mm.optimize(toys.build_problem(repair=lambda p: None)),
            "`repair` must give a dict",
        ),
        (lambda: mm.Minions(allocation="bays"), "Did you mean 'bayes'"),
        (lambda: mm.FullData(populaton=5), "Did you mean 'population'"),
        (lambda: mm.FullData(population=0), "from 1 to"),
        (lambda: mm.FullData(base=mm.NSGA2), "such as NSGA2"),
        (lambda: toys.build_problem(vectorised=True), "Did you mean 'vectorized'"),
        (lambda: toys.build_problem(objectives={"a": "minimise"}), "Expected one of: min, max"),
        (lambda: toys.build_problem(objectives={}), "1 to 30 names"),
        (lambda: toys.build_problem(constraints={"a": 3}), r"must be \(low, high\)"),
        (lambda: toys.build_problem(constraints={"a": (3, 1)}), "low <= high"),
        (lambda: toys.build_problem(lambda params: {}), r"function of \(params, rows\)"),
        (lambda: toys.build_problem(validation=toys.ROWS), "sample.validation"),
    ],
)
def test_invalid_options_are_rejected(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("exception", [KeyboardInterrupt, None], ids=["ctrl-c", "invalid result"])
def test_interruption_keeps_completed_evaluations(exception):
    def evaluate(params, rows):
        if len(spy.calls) < 38:
            return toys.evaluate_wells(params, rows)
        if exception:
            raise exception
        return None

    spy = toys.Spy(evaluate)
    try:
        result = mm.optimize(toys.build_problem(spy), method=mm.FullData(), seed=0)
    except TypeError as error:
        result = error.result
    completed = [toys.evaluate_wells(params, toys.ROWS) for params, _ in spy.calls[:37]]
    expected = toys.filter_dominated([tuple(values.values()) for values in completed])
    assert [tuple(solution.values.values()) for solution in result.front] == sorted(expected)
    assert (result.ending, result.passes) == ("interrupted", 37)


def test_repaired_parameters_are_evaluated_and_reported():
    def repair(params):
        return {"x": round(params["x"], 1), "y": min(params["y"], round(params["x"], 1))}

    spy = toys.Spy()
    result = mm.optimize(toys.build_problem(spy, repair=repair), passes=150, seed=0)
    assert all(params == repair(params) for params, _ in spy.calls)
    assert_full_data_values(result)
    assert len(set(spy.list_call_keys())) == len(spy.calls)


def test_mutating_params_does_not_affect_result():
    def evaluate(params, rows):
        x = params["x"].copy()
        params["x"][:] = 0
        return {"a": x[0], "b": x[1]}

    result = mm.optimize(
        toys.build_problem(evaluate, space={"x": mm.Float(1, 2, size=2)}), passes=40
    )
    for solution in result.front:
        assert solution.params["x"].tolist() == list(solution.values.values())


def test_holdout_is_reported_without_affecting_search():
    holdout = toys.ROWS[:500] + 1
    result = mm.optimize(toys.build_problem(holdout=holdout), passes=100, seed=0)
    baseline = mm.optimize(toys.build_problem(), passes=100, seed=0)
    for solution, expected in zip(result.front, baseline.front, strict=True):
        assert solution.params == expected.params
        assert solution.holdout_values == toys.evaluate_wells(solution.params, holdout)
    assert baseline.front[0].holdout_values is None


def test_holdout_replaces_validation_rows():
    def evaluate(params, rows, sample):
        return {"a": params["x"], "b": len(rows), "validation_size": len(sample.validation)}

    problem = toys.build_problem(evaluate, validation=np.ones(7), holdout=np.ones(3))
    best = mm.optimize(problem, passes=30, seed=0).pick()
    assert best.values == {"a": best.params["x"], "b": 2000, "validation_size": 7}
    assert best.holdout_values == best.values | {"validation_size": 3}


def test_start_accepts_partial_params_and_result():
    spy = toys.Spy()
    earlier = mm.optimize(
        toys.build_problem(spy), method=SMALL_METHOD, passes=9, start=[{"x": 0.3}], seed=0
    )
    assert spy.calls[0][0]["x"] == 0.3
    later = mm.optimize(
        toys.build_problem(), method=SMALL_METHOD, passes=len(earlier.front), start=earlier
    )
    assert later.front == earlier.front


def test_callback_receives_populations_and_stops_search():
    snapshots = []

    def stop_at_step_3(snapshot):
        snapshots.append(snapshot)
        return snapshot.step == 3

    result = mm.optimize(toys.build_problem(), method=mm.Minions(), callback=stop_at_step_3)
    assert [snapshot.step for snapshot in snapshots] == [0, 1, 2, 3]
    populations = snapshots[0].populations
    sizes = {name: (len(members), members.rows) for name, members in populations.items()}
    assert sizes == {"target": (10, 2000), "minions": (90, 20)}
    target = populations["target"]
    assert target.values["b"][0] == toys.evaluate_wells(target.params[0], toys.ROWS)["b"]
    assert all(solution.params in target.params for solution in snapshots[0].front)
    assert (result.ending, result.history[-1].purpose) == ("callback", "final")


@pytest.mark.parametrize("objectives", [{"a": "min"}, {"a": "min", "b": "min"}])
@pytest.mark.parametrize("method", [mm.FullData(population=20), mm.Minions(population=20), None])
def test_unlimited_run_converges_near_optimum(method, objectives):
    result = mm.optimize(toys.build_problem(objectives=objectives), method=method, seed=0)
    assert result.ending == "converged"
    assert result.front[0].values["a"] == pytest.approx(toys.ROWS.var(axis=0).sum(), abs=0.01)


@pytest.mark.parametrize("statistic", [np.sum, np.median, np.std, np.max])
def test_averaged_rejects_other_statistics(statistic):
    def evaluate(params, rows):
        return {"a": np.mean(rows[:, 0] * params["x"]), "b": statistic(rows[:, 1] * params["y"])}

    with pytest.raises(ValueError, match="averaged=True, but 'b'"):
        mm.optimize(toys.build_problem(evaluate, averaged=True), passes=50, seed=0)


def test_averaged_accepts_float32_mean():
    problem = toys.build_problem(data=toys.ROWS.astype(np.float32), averaged=True)
    result = mm.optimize(problem, method=SMALL_METHOD, passes=50, seed=0)
    assert [batch.purpose for batch in result.history].count("check") == 3


def test_history_and_cache_eviction_keep_result_correct(monkeypatch):
    monkeypatch.setattr(history, "MAX_DETAIL_BYTES", 2000)
    monkeypatch.setattr(cache, "MAX_SIZE", 50)
    result = mm.optimize(toys.build_problem(), method=SMALL_METHOD, passes=300, seed=0)
    assert result.history[0].params is None
    assert len(result.history[-1].params) == 10
    assert sum(batch.passes for batch in result.history) == result.passes == 300
    assert_full_data_values(result)


def test_progress_writes_to_stderr_only_if_enabled(capsys):
    mm.optimize(toys.build_problem(), passes=30)
    assert capsys.readouterr() == ("", "")
    mm.optimize(toys.build_problem(), passes=30, progress=True)
    captured = capsys.readouterr()
    assert not captured.out
    assert "on the front" in captured.err


def test_import_loads_no_heavy_modules():
    heavy_modules = {"numba", "scipy", "pandas", "polars", "narwhals", "rich", "torch"}
    code = "import sys; from minimoo import *; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not heavy_modules & set(loaded_modules)


def test_annotations_of_evaluate_are_not_resolved():
    def evaluate(params: Undefined, rows: Undefined):  # noqa: F821
        return toys.evaluate_wells(params, rows)

    assert mm.optimize(toys.build_problem(evaluate), passes=5).front
