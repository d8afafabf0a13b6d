import numpy as np
import pytest

import minimoo as mm
from minimoo.methods import cache
from minimoo.run import archive
from tests import toys
from tests.evaluation.test_process_executor import summarize_result
from tests.run.test_optimizer import evaluate_request


def inject_interrupt(problem, call_count):
    """Make `problem.evaluate` raise `KeyboardInterrupt` after `call_count` calls."""
    evaluate = problem.evaluate
    remaining_calls = iter(range(call_count))

    def evaluate_or_interrupt(*args, **kwargs):
        if next(remaining_calls, None) is None:
            raise KeyboardInterrupt
        return evaluate(*args, **kwargs)

    problem.evaluate = evaluate_or_interrupt


@pytest.mark.parametrize("case", toys.RUNS)
def test_repeated_resumes_match_uninterrupted_run(case, store, monkeypatch):
    monkeypatch.setattr(cache, "MAX_SIZE", 300)
    monkeypatch.setattr(archive, "MAX_FRONT_SIZE", 1)  # forces thinning of the front during the run
    problem, options = toys.RUNS[case]()
    expected = mm.optimize(problem, **options)
    call_count = sum(1 if problem.vectorized else batch.count for batch in expected.history)
    for interrupt_count in range(100):
        recheck_count = 0
        if interrupt_count and not problem.vectorized:
            recheck_count = len(mm.load(store).front) * (1 + (problem.holdout is not None))
        problem, _ = toys.RUNS[case]()
        inject_interrupt(problem, call_count // 7 + 6 + recheck_count)
        result = mm.optimize(problem, store=store, **options)
        assert summarize_result(mm.load(store)) == summarize_result(result)
        if result.ending != "interrupted":
            assert interrupt_count >= 3
            break
    assert summarize_result(result) == summarize_result(expected)
    assert mm.load(store).ending == expected.ending
    assert [path.name for path in store.parent.iterdir()] == ["run.db"]


def test_finished_unseeded_run_is_only_rechecked(store):
    holdout = toys.ROWS[:99]
    first = mm.optimize(toys.build_problem(holdout=holdout), passes=60, store=store)
    spy = toys.Spy()
    resumed = mm.optimize(toys.build_problem(spy, holdout=holdout), passes=60, store=store)
    assert summarize_result(resumed) == summarize_result(first)
    # The calls are the reference evaluation, and the front on the full data and on the holdout.
    assert len(spy.calls) == 1 + 2 * len(first.front)


@pytest.mark.parametrize("case", ["ladder", "minions", "full data", "trained"])
def test_larger_budget_extends_finished_run(case, store):
    problem, options = toys.RUNS[case]()
    first = mm.optimize(problem, store=store, **options)
    extended = mm.optimize(problem, store=store, **options | {"passes": 4 * options["passes"]})
    assert 3.5 * options["passes"] < extended.passes <= 4 * options["passes"]
    first_params = [batch.params for batch in first.history[:-1]]
    assert [batch.params for batch in extended.history[: len(first_params)]] == first_params
    points = [[solution.values[name] for name in first.objectives] for solution in first.front]
    reference = np.max(points, axis=0) + 1
    assert extended.hypervolume(reference) > first.hypervolume(reference)
    assert summarize_result(mm.load(store)) == summarize_result(extended)
    if case == "ladder":  # the search returns from the full data to samples
        new_batches = extended.history[len(first.history) :]
        assert any(batch.purpose == "search" and batch.rows < 2000 for batch in new_batches)
    # A resume with the smaller budget discards no result.
    assert mm.optimize(problem, store=store, **options).front == extended.front


def test_seconds_accumulate_across_resumes(store, clock):
    def evaluate(params, rows):
        clock[0] += 0.0005 + 0.01 * len(rows) / 2000
        return toys.evaluate_wells(params, rows)

    mm.optimize(toys.build_problem(evaluate), seconds=2, store=store)
    clock[0] = 1000
    resumed = mm.optimize(toys.build_problem(evaluate), seconds=5, store=store)
    assert resumed.seconds == pytest.approx(5, rel=0.1)
    assert clock[0] == pytest.approx(1003, abs=0.3)


def test_run_without_success_restarts(store):
    with pytest.raises(ZeroDivisionError):
        mm.optimize(toys.build_problem(lambda params, rows: 1 / 0), passes=30, store=store)
    assert len(mm.load(store).failures) >= 20
    assert not mm.optimize(toys.build_problem(), passes=30, store=store).failures


def test_optimizer_holds_writer_lock_and_resumes(store):
    def evaluate_requests(optimizer, max_request_count):
        for _ in range(max_request_count):
            if request := optimizer.ask():
                optimizer.tell(request, evaluate_request(request))

    with mm.Optimizer(toys.build_problem(), passes=80, seed=0, store=store) as first:
        evaluate_requests(first, 25)
        with pytest.raises(ValueError, match="Another run is writing"):
            mm.optimize(toys.build_problem(), store=store)
    second = mm.Optimizer(toys.build_problem(), passes=80, store=store)
    assert second.result().passes == first.result().passes
    evaluate_requests(second, 10_000)
    assert second.result().front == mm.optimize(toys.build_problem(), passes=80, seed=0).front
    # `second` released the lock when it finished.
    assert mm.optimize(toys.build_problem(), passes=80, store=store).ending == "budget"
