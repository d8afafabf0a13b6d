"""The ladder's evolutionary mode, for budgets that cover many evaluations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

import minimoo as mm
from minimoo.methods.ladder.diagnostics import compute_correlations, rank_columns
from tests import toys

ROWS = np.random.default_rng(0).normal(size=(50_000, 2))
SPACE = {"x": mm.Float(0, 1, size=6)}


def compute_objectives(params, penalty):
    """Return objectives whose front is b = 1 - sqrt(a), reached where `penalty` is 0."""
    return {"a": params["x"][:, 0], "b": 1 - np.sqrt(params["x"][:, 0]) + penalty}


def evaluate_noisy(params, rows):
    offsets = params["x"][:, 1:] - 0.4 + np.median(rows[:, 0])
    return compute_objectives(params, (offsets**2).sum(axis=1))


def run_search(evaluate, data=ROWS, constraints=None, **options):
    problem = toys.build_problem(
        evaluate, space=SPACE, data=data, vectorized=True, constraints=constraints
    )
    return mm.optimize(problem, seed=0, **options)


def compute_hypervolume_ratio(result):
    """Return the hypervolume of `result` as a fraction of that of the true front."""
    return result.hypervolume([1.1, 1.1]) / (1.21 - 1 / 3)


def list_sample_sizes(result):
    return [batch.rows for batch in result.history if batch.purpose == "search"]


def test_default_method_outperforms_full_data():
    result = run_search(evaluate_noisy, passes=100)
    baseline = run_search(evaluate_noisy, passes=500, method=mm.FullData())
    assert compute_hypervolume_ratio(result) > 0.98 > compute_hypervolume_ratio(baseline)
    sizes = list_sample_sizes(result)
    assert sizes == sorted(sizes)
    assert sizes[0] < sizes[-1] < len(ROWS) / 10


def test_large_budget_reaches_full_data():
    small, large = (run_search(evaluate_noisy, passes=passes) for passes in (100, 2000))
    assert list_sample_sizes(large)[-1] == len(ROWS)
    assert large.passes > 1999
    assert compute_hypervolume_ratio(large) > compute_hypervolume_ratio(small)


def test_unlimited_run_converges_on_representative_samples():
    result = run_search(evaluate_noisy, data=np.tile(ROWS, (10, 1)))
    assert result.ending == "converged"
    assert compute_hypervolume_ratio(result) > 0.99
    assert result.passes < 600


@pytest.mark.parametrize("budget", [{"passes": 2500}, {}], ids=["passes", "unlimited"])
def test_anticorrelated_samples_are_skipped(budget):
    def evaluate(params, rows):
        penalty = ((params["x"][:, 1:] - 0.3) ** 2).sum(axis=1)
        return compute_objectives(params, 4 * penalty * (len(rows) / len(ROWS) - 0.5))

    result = run_search(evaluate, **budget)
    assert set(list_sample_sizes(result)) == {len(ROWS)}
    assert result.history[-1].notes["agreement_b"] < 0.3
    assert result.history[-1].notes["agreement_a"] == pytest.approx(1)
    assert compute_hypervolume_ratio(result) > 0.98


def test_failing_sample_sizes_are_skipped():
    def evaluate(params, rows):
        if len(rows) < 2000:
            raise ValueError("too few rows")
        return evaluate_noisy(params, rows)

    result = run_search(evaluate, passes=300)
    assert min(list_sample_sizes(result)) >= 2000
    assert compute_hypervolume_ratio(result) > 0.97


def test_rare_event_constraint_gives_feasible_front():
    def evaluate_plant(params, rows):
        capacity = params["x"][:, 0] * 20
        extra_load = params["x"][:, 1]
        shortfall_rate = (rows[None] + 3 * extra_load[:, None] > capacity[:, None]).mean(axis=1)
        return {"a": capacity, "b": -extra_load, "shortfall_rate": shortfall_rate}

    constraints = {"shortfall_rate": (None, 2e-4)}
    success_count = 0
    for seed in range(9):
        demand = np.random.default_rng(seed).exponential(size=100_000)
        result = run_search(evaluate_plant, demand, constraints, passes=150)
        min_capacity = np.sort(demand)[-21]  # the constraint allows a shortfall in 20 rows
        front = [solution.values for solution in result.front]
        excess_capacities = [values["a"] + 3 * values["b"] - min_capacity for values in front]
        assert front, f"seed={seed}"
        assert min(excess_capacities) >= 0, f"seed={seed}"
        success_count += len(front) >= 15 and np.median(excess_capacities) < 1
    assert success_count >= 7  # about one seed in eight misses these thresholds


def test_history_and_progress_show_agreement(capsys):
    result = run_search(evaluate_noisy, passes=80, progress=True)
    search_batches = [batch for batch in result.history if batch.purpose == "search"]
    assert all(batch.notes["sample_rows"] == batch.rows for batch in search_batches)
    agreements = [batch.notes["agreement_b"] for batch in search_batches]
    assert 0.5 < min(agreements) <= max(agreements) <= 1 + 1e-12  # small samples add noise
    assert agreements[-1] > 0.9
    assert "agreement b" in capsys.readouterr().err


def test_callback_stop_evaluates_finalists():
    result = run_search(
        evaluate_noisy, passes=10_000, callback=lambda snapshot: snapshot.step == 25
    )
    assert (result.ending, result.history[-1].purpose) == ("callback", "final")
    assert compute_hypervolume_ratio(result) > 0.95


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=3, max_size=24))
def test_agreement_matches_spearman_with_ties(pairs):
    first, second = np.array(pairs, dtype=float).T
    is_constant = np.ptp(first) == 0, np.ptp(second) == 0
    expected = float(all(is_constant)) if any(is_constant) else spearmanr(first, second)[0]
    actual = compute_correlations(rank_columns(first[:, None]), rank_columns(second[:, None]))
    assert actual == pytest.approx([expected])
