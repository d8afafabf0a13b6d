import numpy as np
import pytest
from scipy import stats

import minimoo as mm
from minimoo.evolution import crossover, mutate, tournament
from minimoo.space import Space

CONTINUOUS = Space({"x": mm.Float(0, 1, size=10)}).encoding


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_tournament_matches_minimum_of_two_draws(rng):
    expected_winners = rng.integers(5, size=(2, 50_000)).min(axis=0)
    assert np.bincount(tournament(5, 50_000, rng)) == pytest.approx(
        np.bincount(expected_winners), rel=0.1
    )


def test_crossover_spread_factor_distribution(rng):
    children = crossover(
        np.full((4000, 10), 0.4), np.full((4000, 10), 0.6), CONTINUOUS, rng, 0.9, 20
    )
    crossed = children[children != 0.4]
    assert len(crossed) / children.size == pytest.approx(0.45, abs=0.02)
    assert (crossed > 0.5).mean() == pytest.approx(0.5, abs=0.02)
    spread_factors = abs(crossed - 0.5) / 0.1
    assert (
        stats.kstest(spread_factors, lambda b: np.where(b < 1, b**21, 2 - b**-21) / 2).pvalue > 0.01
    )


def test_mutation_step_distribution(rng):
    steps = mutate(np.full((8000, 10), 0.5), CONTINUOUS, rng) - 0.5
    assert np.count_nonzero(steps) / 8000 == pytest.approx(1, abs=0.07)
    assert stats.kstest(abs(steps[steps != 0]), lambda d: 1 - (1 - d) ** 21).pvalue > 0.01


def test_variation_of_discrete_genes(rng):
    space = Space({"i": mm.Int(0, 4), "c": mm.Choice(list("abcde"))})
    points = space.decode_genes(mutate(np.full((6000, 2), 0.5), space.encoding, rng), rng).points
    ordered, unordered = (np.bincount(column, minlength=5) for column in points.T.astype(int))
    assert min(ordered[[1, 3]]) > 1000 > 10 * max(ordered[[0, 4]])
    assert unordered[[0, 1, 3, 4]] == pytest.approx([590] * 4, rel=0.15)
    swapped = crossover(np.full((99, 2), 0.1), np.full((99, 2), 0.9), space.encoding, rng)
    assert set(swapped[:, 1].round(9)) == {0.1, 0.9}
