"""Several open jobs: results that arrive in any order, and workers that never wait."""

import heapq
import time
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minimoo as mm
from minimoo.evaluation.evaluator import Evaluator, Task
from minimoo.methods import Method
from minimoo.methods.jobs import Job, Wait
from minimoo.methods.ladder.acquisition import Acquisition
from minimoo.space import Derivation
from tests import toys
from tests.evaluation.test_process_executor import summarize_result


def evaluate_request(problem, request):
    """Return what `tell` takes. A vectorised function gets the whole request as one call."""
    options = {"sample": request.sample} if problem.takes_sample else {}
    if problem.vectorized:
        return problem.evaluate(request.stacked, request.rows, **options)
    values = []
    for params in request.candidates:
        try:
            values.append(problem.evaluate(params, request.rows, **options))
        except ArithmeticError as error:
            values.append(error)
    return values


def tell_in_random_order(optimizer, rng, max_count=np.inf):
    """Return the number of evaluations that were told."""
    open_requests, count = [], 0
    while not optimizer.done and count < max_count:
        open_requests += optimizer.ask_available()
        request = open_requests.pop(rng.integers(len(open_requests)))
        optimizer.tell(request, evaluate_request(optimizer.problem, request))
        count += len(request)
    return count


@pytest.mark.parametrize("case", toys.RUNS)
@settings(max_examples=3)
@given(max_open=st.integers(2, 80), seed=st.integers(0, 1000))
def test_result_is_independent_of_arrival_order(case, max_open, seed):
    problem, options = toys.RUNS[case]()
    optimizer = mm.Optimizer(problem, max_open_requests=max_open, **options)
    tell_in_random_order(optimizer, np.random.default_rng(seed))
    assert summarize_result(optimizer.result()) == summarize_result(mm.optimize(problem, **options))


@pytest.mark.parametrize("case", ["ladder", "vectorised", "trained"])
@pytest.mark.parametrize("has_checkpoints", [True, False])
def test_resume_with_interleaved_jobs_loses_nothing(case, has_checkpoints, tmp_path, monkeypatch):
    if not has_checkpoints:  # as after a kill: every stored job is replayed
        monkeypatch.setattr(mm.Ladder, "state_classes", lambda self: ())
    problem, options = toys.RUNS[case]()
    problem.noisy = problem.output_names  # which skips the validation, so every call is recorded
    expected = mm.optimize(problem, **options)
    total = sum(batch.count for batch in expected.history)
    store, rng, told_count, ending = tmp_path / "run.db", np.random.default_rng(0), 0, "interrupted"
    while ending == "interrupted":
        with mm.Optimizer(problem, store=store, max_open_requests=30, **options) as optimizer:
            told_count += tell_in_random_order(optimizer, rng, total // 9)
        loaded = mm.load(store)
        assert sum(batch.count for batch in loaded.history) == told_count
        ending = loaded.ending
    assert summarize_result(loaded) == summarize_result(expected)


def test_ask_returns_the_oldest_open_request():
    optimizer = mm.Optimizer(toys.build_problem(), method=mm.FullData(), max_open_requests=3)
    first, second, third = optimizer.ask_available()
    assert (optimizer.ask(), optimizer.ask_available()) == (first, [])
    optimizer.tell(second, evaluate_request(optimizer.problem, second))
    with pytest.raises(ValueError, match=r"not waiting for values.*\[1, 3\]"):
        optimizer.tell(second, evaluate_request(optimizer.problem, second))
    optimizer.tell(first.id, evaluate_request(optimizer.problem, first))
    assert optimizer.ask() is third
    assert len(optimizer.ask_available()) == 2


def evaluate_model(params, rows, sample):
    x = params["x"]
    penalty = ((x[1:] - 0.4 + rows[:, 0].mean()) ** 2).sum()
    return {"a": x[0], "b": 1 - np.sqrt(x[0]) + penalty, "c": x[1] + rows[:, 1].mean()}


def build_model_problem(**options):
    data = np.random.default_rng(0).normal(size=(30_000, 2))
    return toys.build_problem(
        evaluate_model, space={"x": mm.Float(0, 1, size=5)}, data=data, **options
    )


def simulate_workers(clock, problem, worker_count, seconds, **options):
    """Return the result and the busy share, where a pass takes a log-normal time of mean 1 s."""
    clock[0], rng, running, busy_seconds = 0.0, np.random.default_rng(0), [], 0.0
    optimizer = mm.Optimizer(
        problem, seconds=seconds, seed=0, max_open_requests=worker_count, **options
    )
    while not optimizer.done:
        for request in optimizer.ask_available():
            duration = request.sample.fraction * rng.lognormal(-0.32, 0.8, len(request)).sum()
            busy_seconds += max(0, min(duration, seconds - clock[0]))
            heapq.heappush(running, (clock[0] + duration, request.id, request))
        if running:
            clock[0], _, request = heapq.heappop(running)
            optimizer.tell(request, evaluate_request(problem, request))
    return optimizer.result(), busy_seconds / (seconds * worker_count)


@pytest.mark.parametrize(
    "options",
    [{}, {"constraints": {"c": (None, 0.3)}}, {"validation": [0]}],
    ids=["evolutionary", "constrained", "bayesian"],
)
def test_simulated_workers_are_busy_and_the_front_is_true(options, clock):
    problem, seconds = build_model_problem(**options), 12 if "validation" in options else 25
    result, busy_share = simulate_workers(clock, problem, 16, seconds)
    assert busy_share > 0.9
    assert result.hypervolume([1.1, 1.1]) > 0.95 * (1.21 - 1 / 3)
    assert all(
        item.values == evaluate_model(item.params, problem.data, None) for item in result.front
    )


def test_generational_method_waits_for_each_generation(clock):
    method = mm.Minions(population=20)
    result, busy_share = simulate_workers(clock, build_model_problem(), 16, 25, method=method)
    steps = [batch.step for batch in sorted(result.history, key=lambda batch: batch.elapsed)]
    assert steps == sorted(steps)
    assert busy_share < 0.7


def test_surrogate_avoids_running_trials(clock, monkeypatch):
    def measure_hypervolume():
        problem = build_model_problem(validation=[0])
        return simulate_workers(clock, problem, 16, 4)[0].hypervolume([1.1, 1.1])

    with_running = measure_hypervolume()
    monkeypatch.setattr(Acquisition, "_list_running", lambda acquisition: [])
    assert with_running > measure_hypervolume()


def test_job_that_the_budget_cancels_is_not_open():
    open_jobs = []

    class SingleSubmission(mm.FullData):
        def step(self, state, search):
            yield from search.score(search.draw_candidates(100), search.full, "search")
            return state

        def finish(self, state, search):
            search.submit_job(Job(search.draw_candidates(1), search.full, "search"))
            open_jobs.append(search.jobs.get_open_jobs())
            yield Wait()

    mm.optimize(toys.build_problem(), method=SingleSubmission(population=4), passes=6, seed=0)
    assert open_jobs == [[]]


def test_running_evaluation_is_abandoned_at_the_deadline():
    def evaluate(params, rows):
        time.sleep(600 if params["x"] == 0.5 else 0.01)
        return toys.evaluate_wells(params, rows)

    start = [{"x": 0.1}, {"x": 0.2}, {"x": 0.5}]
    options = {"method": mm.FullData(population=10), "start": start, "seconds": 5, "workers": 2}
    result = mm.optimize(toys.build_problem(evaluate), **options)
    assert (result.ending, result.failures) == ("budget", [])
    evaluated = result.history[0].detail.points[:, 0].tolist()
    assert 0.1 in evaluated
    assert 0.5 not in evaluated


@dataclass(frozen=True)
class PipelineState:
    populations: dict


@dataclass(frozen=True, kw_only=True)
class RandomPipeline(Method):
    """A user's method that keeps five random candidates open."""

    def start(self, search):
        yield from ()
        return PipelineState({})

    def step(self, state, search):
        search.submit_job(Job(search.draw_candidates(4), search.full, "search"))
        results = yield Wait(5)
        search.notes = {"delivered": sum(len(result.job) for result in results)}
        return state


def test_wait_delivers_the_oldest_submissions():
    result = mm.optimize(toys.build_problem(), method=RandomPipeline(), passes=18, seed=0)
    assert [batch.notes.get("delivered") for batch in result.history] == [None, 0, 3, 4, 4]
    assert [batch.count for batch in result.history] == [4, 4, 4, 4, 2]


def test_derivation_groups_share_their_other_parameters():
    space = toys.build_problem(space={"x": mm.Float(0, 1), "rounds": mm.Int(1, 9)}).space
    points = np.array([[0.1, 2], [0.7, 5], [0.1, 9], [0.7, 6], [0.1, 4], [0.3, 1]])
    order, is_derived = Derivation(("rounds",)).group_points(space, points)
    groups = np.split(points[order], np.flatnonzero(~is_derived)[1:])
    assert sorted(group.tolist() for group in groups) == [
        [[0.1, 9], [0.1, 4], [0.1, 2]],
        [[0.3, 1]],
        [[0.7, 6], [0.7, 5]],
    ]


def test_time_slice_never_splits_a_derivation_group():
    problem, is_derived = toys.build_problem(), np.array([False, True, True, False, True])
    task = Task(np.arange(5), np.zeros((5, 2)), 1, problem.full, ("full", 0), is_derived=is_derived)
    assert len(Evaluator(problem).run_task(task, time_slice=0)) == 3


def test_scoring_a_candidate_that_the_deadline_cancels_ends_the_step(clock):
    scored = []

    class ScoresOpenJob(RandomPipeline):
        def step(self, state, search):
            candidates = search.draw_candidates(50)
            search.submit_job(Job(candidates, search.full, "check"))
            scored.append((yield from search.score(candidates, search.full, "final")))
            return state

    def evaluate(params, rows):
        clock[0] += 1
        return toys.evaluate_wells(params, rows)

    result = mm.optimize(toys.build_problem(evaluate), method=ScoresOpenJob(), seconds=10)
    assert (result.ending, scored) == ("budget", [])
    assert 5 < result.passes < 12
