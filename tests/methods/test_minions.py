from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minimoo as mm
from minimoo.data import Sample
from minimoo.methods.allocation import compute_equation_13, estimate_correlation
from minimoo.methods.population import ScoredPopulation
from minimoo.space import Candidates
from tests import toys

FULL = Sample(9, 9)
SAMPLE = Sample(1, 9, selection=(np.array([0]), np.array([9.0])))


def build_population(points, sample, first_key=0):
    points = np.array(points, dtype=float)
    keys = np.arange(len(points)) + first_key
    return ScoredPopulation(Candidates(points, points, keys), points, points[:, :0], sample)


def estimate_from_points(target, target_on_sample, minions):
    return estimate_correlation(
        build_population(target, FULL),
        build_population(target_on_sample, SAMPLE),
        build_population(minions, SAMPLE, 100),
    )


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((5, 30, 32, 4, 90, 100), 4 * 30 / (32 * 5) + 1 * 60 / (68 * 5)),
        ((10, 90, 100, 10, 90, 100), 0.9),  # all on the joint front: 0/0 counts as 0
        ((4, 1, 60, 0, 50, 100), 49 / 40),  # may exceed 1
    ],
)
def test_equation_13_examples(counts, expected):
    names = "target_front", "minion_front", "joint_front", "agreed", "minions", "joint"
    assert compute_equation_13(**dict(zip(names, counts, strict=True))) == pytest.approx(expected)


@given(st.integers(0, 2**32))
def test_correlation_matches_equation_10(seed):
    target, noise, minions = np.random.default_rng(seed).random((3, 8, 2)).tolist()
    target_on_sample = (np.array(target) + 0.3 * np.array(noise)).tolist()
    joint_front = toys.filter_dominated(target_on_sample + minions)
    target_front = [
        target_on_sample[target.index(point)] for point in toys.filter_dominated(target)
    ]
    agreed_count = sum(point in joint_front for point in target_front)
    likelihood = Fraction(agreed_count, len(target_front))  # Eq. 12
    prior = Fraction(len(joint_front), 16)  # Eq. 11
    minion_front_size = len(toys.filter_dominated(minions))
    nondominated_term = likelihood * minion_front_size / prior
    dominated_term = (1 - likelihood) * (8 - minion_front_size) / (1 - prior)
    expected = (nondominated_term + dominated_term) / 16
    assert estimate_from_points(target, target_on_sample, minions) == pytest.approx(float(expected))


def test_result_1_divergent_minions_have_zero_correlation():
    minions = [(0, 2), (1, 1), (2, 0)]
    assert estimate_from_points([(0, 1), (1, 0)], [(5, 6), (6, 5)], minions) == 0


def test_result_2_correlated_minions_keep_their_share():
    line = [(x, 9 - x) for x in range(10)]
    assert estimate_from_points(line[:3], line[:3], line[3:]) == pytest.approx(0.7)


def test_populations_on_different_samples_cannot_be_joined():
    with pytest.raises(ValueError, match="different samples"):
        build_population([(0, 0)], FULL) + build_population([(1, 1)], SAMPLE)


def run_minions(sample_optimum, passes=4000, **settings):
    """Return the history of a run whose optimum is 0.2 on the full data."""

    def evaluate(params, rows):
        x = params["x"]
        optimum = 0.2 if len(rows) == 1000 else sample_optimum
        penalty = ((x[:, 1:] - optimum) ** 2).sum(axis=1)
        return {"a": x[:, 0] + penalty, "b": 1 - x[:, 0] + penalty}

    space = {"x": mm.Float(0, 1, size=4)}
    problem = toys.build_problem(evaluate, space=space, data=np.zeros(1000), vectorized=True)
    return mm.optimize(problem, method=mm.Minions(**settings), passes=passes, seed=0).history


def test_minion_size_shrinks_on_biased_samples():
    correlated = run_minions(sample_optimum=0.2)
    biased = run_minions(sample_optimum=0.9)
    assert min(batch.notes["minion_size"] for batch in correlated) >= 30
    assert max(batch.notes["minion_size"] for batch in biased if batch.step > 20) == 5
    assert biased[0].notes == {"target_size": 10, "minion_size": 90}
    assert biased[-1].notes == {"target_size": 95, "minion_size": 5, "correlation": 0}


@pytest.mark.parametrize(("allocation", "target_size"), [("bayes", 10), ("equal", 50)])
def test_default_steps_match_algorithm_1(allocation, target_size):
    history = run_minions(sample_optimum=0.2, passes=2500, allocation=allocation)

    def list_batches(step):
        return [(batch.purpose, batch.rows, batch.count) for batch in history if batch.step == step]

    for step in range(20):
        assert list_batches(step) == [
            ("search", 1000, target_size),
            ("search", 10, 100 - target_size),
        ]
    transfer = list_batches(20)
    assert transfer[:2] == [("transfer", 10, 10), ("transfer", 1000, 10)]
    assert transfer[2] == ("resample", 10, 100 - target_size)
    assert (transfer[3][:2] == ("allocation", 10)) == (allocation == "bayes")
    assert transfer[-1][2] + transfer[-2][2] == 100
    assert (history[-1].purpose, history[-1].rows) == ("final", 1000)
    minion_sizes = {batch.notes["minion_size"] for batch in history}
    assert minion_sizes == {50} if allocation == "equal" else max(minion_sizes) == 90
