"""The ladder's Bayesian mode, for budgets that cover few evaluations."""

import numpy as np
import pytest

import minimoo as mm
from minimoo.methods.ladder.acquisition import Acquisition
from minimoo.methods.ladder.config import AcquisitionConfig
from minimoo.methods.ladder.multi_fidelity import MultiFidelityConfig
from minimoo.methods.ladder.normalization import ObjectiveNormalizer
from minimoo.methods.ladder.observations import Observations
from minimoo.methods.population import ScoredPopulation
from minimoo.space import Derivation

SPACE = {
    "size": mm.Float(1, 1000, log=True),
    "rate": mm.Float(0, 1),
    "unused": mm.Choice(["a", "b"]),
}
OBJECTIVES = {"loss": "min", "size": "min"}


def evaluate_model(params, rows, sample):
    """Simulate training: large models overfit small samples, and the best rate depends on size."""
    size, rate = params["size"], params["rate"]
    loss = size**-0.5 + 2 * size / len(rows) + (rate - 0.8 + 0.08 * np.log(size)) ** 2
    return {"loss": loss, "size": size}


def build_problem(evaluate=evaluate_model, row_count=100_000, space=SPACE, **options):
    data = np.zeros(row_count)
    return mm.Problem(
        evaluate, space=space, data=data, validation=data, objectives=OBJECTIVES, **options
    )


def compute_optimal_loss(sizes):
    """Return the loss of each size on the full data, at its optimal rate."""
    return sizes**-0.5 + sizes / 50_000


def compute_regret(result):
    """Return the mean excess loss of the front's best solution under each of 30 size limits."""
    max_sizes = np.geomspace(2, 500, 30)
    front = [solution.values for solution in result.front]
    losses = [
        min((values["loss"] for values in front if values["size"] <= max_size), default=1)
        for max_size in max_sizes
    ]
    return np.mean(losses - compute_optimal_loss(max_sizes))


@pytest.mark.parametrize("seed", range(3))
def test_twelve_passes_give_wide_near_optimal_front(seed):
    front = mm.optimize(build_problem(), passes=12, seed=seed).front
    sizes = np.array([solution.values["size"] for solution in front])
    losses = np.array([solution.values["loss"] for solution in front])
    assert len(front) >= 6
    assert sizes.max() > 100 * sizes.min()
    assert np.mean(losses - compute_optimal_loss(sizes)) < 0.02  # a random rate gives 0.1


def test_samples_grow_within_budget_deterministically():
    first, second = (mm.optimize(build_problem(), passes=8, seed=1) for _ in range(2))
    sizes = [batch.rows for batch in first.history]
    assert sizes == sorted(sizes)
    assert len(set(sizes)) > 2
    assert 7 <= first.passes <= 8
    assert first.front == second.front
    for solution in first.front:
        assert solution.values == evaluate_model(solution.params, range(100_000), None)
    assert "agreement_loss" in first.history[-1].notes


@pytest.mark.parametrize("passes", [1, 1.2, 2, 3])
def test_minimal_budget_returns_front(passes):
    result = mm.optimize(build_problem(), passes=passes, seed=0)
    assert result.front
    assert result.passes <= passes


def test_search_avoids_infeasible_and_failing_regions():
    def evaluate(params, rows, sample):
        if params["rate"] < 0.3:
            raise ArithmeticError
        return evaluate_model(params, rows, sample)

    result = mm.optimize(build_problem(evaluate, constraints={"size": (20, 40)}), passes=15, seed=0)
    assert len(result.front) >= 4
    assert all(20 <= solution.values["size"] <= 40 for solution in result.front)
    assert not [failure for failure in result.failures if failure.rows == 100_000]


def test_finite_space_converges_to_exact_front():
    space = {"size": mm.Int(1, 4), "rate": mm.Choice([0.2, 0.5, 0.8])}
    result = mm.optimize(build_problem(space=space), passes=100, seed=0)
    assert result.ending == "converged"
    expected = [{"size": size, "rate": 0.8} for size in (4, 3, 2, 1)]
    assert [solution.params for solution in result.front] == expected


def test_callback_stop_returns_front():
    result = mm.optimize(
        build_problem(), passes=50, seed=0, callback=lambda snapshot: snapshot.step > 20
    )
    assert result.ending == "callback"
    assert len(result.front) > 1


def test_validation_size_follows_sample_size():
    validation_sizes = {}  # by sample size

    def evaluate(params, rows, sample):
        validation_sizes[len(rows)] = len(sample.validation)
        return evaluate_model(params, rows, sample)

    mm.optimize(build_problem(evaluate), passes=4, seed=0)
    assert validation_sizes.pop(100_000) == 100_000
    for sample_size, validation_size in validation_sizes.items():
        assert sample_size <= validation_size < 50_000


def test_unlimited_run_converges():
    result = mm.optimize(build_problem(row_count=100), seed=0)
    assert result.ending == "converged"
    assert result.passes < 110


def test_single_pass_uses_full_data_despite_spare_seconds(clock):
    def evaluate(params, rows, sample):
        clock[0] += 1e-4
        return evaluate_model(params, rows, sample)

    assert mm.optimize(build_problem(evaluate), passes=1, seconds=100).front


@pytest.mark.parametrize("seed", range(3))
def test_slow_evaluate_uses_surrogate_within_seconds(seed, clock):
    def evaluate(params, rows, sample):
        clock[0] += 0.02 + len(rows) * 1e-5 * params["size"] ** 0.3
        return evaluate_model(params, rows, sample)

    problem = mm.Problem(evaluate, space=SPACE, data=np.zeros(100_000), objectives=OBJECTIVES)
    result = mm.optimize(problem, seconds=60, seed=seed)
    assert 54 <= clock[0] <= 66
    assert compute_regret(result) < 0.15


def test_negative_prediction_keeps_log_scale():
    objectives = np.array([[3, -50], [2, 1e4], [1, 1e6]])
    candidates = build_problem().space.decode_genes(np.zeros((3, 3)), None)
    population = ScoredPopulation(candidates, objectives, objectives[:, :0], None)
    normalizer = ObjectiveNormalizer.from_population(
        population, np.array([1, 100]), AcquisitionConfig()
    )
    scaled = normalizer.scale_objectives(np.array([[1, 1e3], [1, 1e4], [1, 1e5]]))
    assert np.ptp(np.diff(scaled[:, 1])) < 1e-9


def draw_candidates(space, count, rng):
    return space.decode_genes(space.draw_genes(count, rng), rng)


def predict_scores(space, observed, scores, unobserved, optimism=0, **options):
    """Return the scores of `unobserved` under a surrogate fitted to the `scores` of `observed`."""
    ones = np.ones(len(scores))
    observations = Observations(observed, ones, scores, ones, ones == 0)
    surrogate = MultiFidelityConfig(**options).fit_observations(observations, space, ())
    return surrogate.predict_posterior(unobserved, 1).compute_scores(optimism)


@pytest.mark.parametrize(("tied_minimum", "can_improve"), [(0.41, True), (-0.76, True), (0, False)])
def test_tied_minimum_is_a_lower_bound_only_at_zero(tied_minimum, can_improve):
    space = build_problem().space
    rng = np.random.default_rng(0)
    scores = tied_minimum + np.array([[0, 0, 0, 0.1, 0.2, 0.3]]).T
    observed = draw_candidates(space, 6, rng)
    unobserved = draw_candidates(space, 50, rng)
    optimistic_scores = predict_scores(space, observed, scores, unobserved, optimism=2)
    assert (optimistic_scores.min() < tied_minimum) == can_improve


def build_boosting_problem(clock, cost_ratio, has_derivation=True, size=None):
    """Return a problem that simulates truncated ensembles, and the list of its derived candidates.

    A candidate that differs from the latest training only by a lower `size` costs `cost_ratio`
    times a training.
    """
    latest_training = {"size": 0}
    derived_params = []

    def evaluate(params, rows, sample):
        is_same_model = latest_training | {"size": 0} == params | {"size": 0, "rows": len(rows)}
        is_derived = is_same_model and params["size"] < latest_training["size"]
        if is_derived:
            derived_params.append(params)
        else:
            latest_training.update(params, rows=len(rows))
        clock[0] += len(rows) * 1e-5 * (cost_ratio if is_derived else 1)
        return evaluate_model(params, rows, sample)

    problem = build_problem(evaluate, space=SPACE | {"size": size or mm.Int(1, 1000, log=True)})
    problem.derivation = Derivation(("size",)) if has_derivation else None
    return problem, derived_params


@pytest.mark.parametrize("seed", range(2))
def test_derived_candidates_improve_front_in_equal_time(seed, clock):
    def run_search(has_derivation):
        problem, _ = build_boosting_problem(clock, 0.05, has_derivation)
        return mm.optimize(problem, seconds=12, seed=seed)

    baseline = run_search(has_derivation=False)
    result = run_search(has_derivation=True)
    assert len(result.front) > 1.5 * len(baseline.front)
    assert compute_regret(result) < compute_regret(baseline)


def test_expensive_derived_candidates_are_chosen_less_often(clock):
    counts = []
    for cost_ratio in (0.01, 0.6):
        problem, derived_params = build_boosting_problem(clock, cost_ratio)
        mm.optimize(problem, seconds=12, seed=0)
        counts.append(len(derived_params))
    assert counts[0] > 4 * counts[1]


def test_batch_is_cancelled_when_evaluations_slow_down(clock, monkeypatch):
    batch_sizes = []
    slow_batch_indices = []  # one for each slow evaluation

    def choose_job_slowly(acquisition, count, *arguments):
        clock[0] += 0.05
        batch_sizes.append(count)
        return choose_job(acquisition, count, *arguments)

    def evaluate(params, rows, sample):
        is_slow = clock[0] > 5
        if is_slow:
            slow_batch_indices.append(len(batch_sizes) - 1)
        clock[0] += 2 if is_slow else 0.02
        return evaluate_model(params, rows, sample)

    choose_job = Acquisition.choose_job
    monkeypatch.setattr(Acquisition, "choose_job", choose_job_slowly)
    mm.optimize(build_problem(evaluate, row_count=100), seconds=20, seed=0)
    assert batch_sizes[slow_batch_indices[0]] > 20
    assert len(set(slow_batch_indices)) == len(slow_batch_indices) > 3


def build_observations(fractions, costs):
    """Return observations whose scores are their indices. A cost of NaN marks a derived one."""
    candidates = draw_candidates(build_problem().space, len(costs), np.random.default_rng(0))
    scores = np.arange(len(costs), dtype=float)[:, None]
    return Observations(candidates, fractions, scores, costs, np.isnan(costs))


@pytest.mark.parametrize("seed", range(20))
def test_observation_subset_is_bounded_ordered_and_has_latest(seed):
    rng = np.random.default_rng(seed)
    fractions = np.repeat([1, 1 / 16, 1 / 4, 1], rng.integers(1, [5, 200, 200, 400]))
    derived_draw = rng.random(len(fractions))
    derived_probability = rng.random()
    costs = np.where(derived_draw < derived_probability, np.nan, 1)
    subset = build_observations(fractions, costs).select_subset(160, 50)
    assert min(len(costs), 50) <= len(subset) <= 160
    assert (subset.fractions < 1).sum() <= 50
    assert (np.diff(subset.scores[:, 0]) > 0).all()
    assert subset.scores[-1, 0] == len(costs) - 1


def test_observation_subset_drops_derived_candidates_first():
    costs = np.tile([1, *[np.nan] * 9], 50)
    subset = build_observations(np.ones(500), costs).select_subset(160, 50)
    assert np.isfinite(subset.costs).sum() == 50


def test_paired_features_model_parameter_product():
    space = build_problem(space={name: mm.Float(1, 1000, log=True) for name in "abcd"}).space
    rng = np.random.default_rng(0)
    observed = draw_candidates(space, 30, rng)
    unobserved = draw_candidates(space, 200, rng)

    def compute_scores(candidates):
        products = [params["a"] * params["b"] for params in space.to_params(candidates.points)]
        return np.sin(np.log(products))[:, None]

    def compute_error(**options):
        predicted = predict_scores(space, observed, compute_scores(observed), unobserved, **options)
        return abs(predicted - compute_scores(unobserved)).mean()

    assert compute_error() < compute_error(max_paired_features=0) / 2


def test_sample_that_groups_make_smaller_than_scheduled_is_drawn_once():
    sample_keys = {}

    def evaluate(params, rows, sample):
        sample_keys.setdefault(sample.size, set()).add(sample.key)
        return evaluate_model(params, rows, sample)

    mm.optimize(build_problem(evaluate, groups=np.arange(100_000) // 1000), passes=20, seed=0)
    counts = {size: len(keys) for size, keys in sample_keys.items()}
    assert counts == {6000: 1, 25_000: 1, 100_000: 1}
