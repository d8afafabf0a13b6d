import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance

import minimoo as mm
from minimoo.evolution import Population, find_nondominated, ranks, spea2
from minimoo.evolution.directions import generate_directions
from minimoo.evolution.hypervolume import compute_hypervolume
from minimoo.evolution.nsga2 import compute_crowding
from minimoo.evolution.subset_selection import order_coarse_to_fine, select_subset
from tests import toys

BASES = [mm.NSGA2(), mm.SPEA2(), mm.MOEAD()]


@st.composite
def generate_pools(draw, ties=True):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 30)), draw(st.integers(1, 5))
    objectives = rng.integers(4, size=shape) if ties and draw(st.booleans()) else rng.random(shape)
    violation = rng.integers(3, size=shape[0]) * (rng.random(shape[0]) < draw(st.floats(0, 1)))
    return Population(rng.random((shape[0], 2)), objectives.astype(float), violation / 2)


def sample_sphere(count, objective_count, seed=0):
    points = abs(np.random.default_rng(seed).normal(size=(count, objective_count)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@given(generate_pools())
def test_ranks_match_definition(pool):
    remaining, expected = set(range(len(pool))), np.zeros(len(pool), int)
    while remaining:
        remaining = {
            j
            for j in remaining
            if any(toys.is_better(pool.objectives, pool.violation, i, j) for i in remaining)
        }
        expected[list(remaining)] += 1
    assert ranks(pool.objectives, pool.violation).tolist() == expected.tolist()
    assert (find_nondominated(pool.objectives, pool.violation) == (expected == 0)).all()


@given(generate_pools(ties=False))
def test_crowding_matches_pymoo(pool):
    rank = ranks(pool.objectives, pool.violation)
    distances = compute_crowding(pool.objectives, rank)
    for front in (rank == front_rank for front_rank in set(rank)):
        points = pool.objectives[front]
        expected = calc_crowding_distance(points) * points.shape[1] if len(points) > 2 else np.inf
        assert distances[front] == pytest.approx(expected)


@given(generate_pools())
def test_raw_fitness_matches_definition(pool):
    rows = range(len(pool))
    dominates = [
        [toys.is_better(pool.objectives, pool.violation, i, j) for j in rows] for i in rows
    ]
    expected = [sum(sum(dominates[i]) for i in rows if dominates[i][j]) for j in rows]
    assert spea2.compute_raw_fitness(pool).tolist() == expected


@given(st.integers(0, 2**32), st.integers(2, 24))
def test_truncation_matches_definition(seed, count):
    points = sample_sphere(25, 3, seed)
    remaining = list(range(25))
    while len(remaining) > count:
        distances = {
            i: sorted(np.linalg.norm(points[remaining] - points[i], axis=1)) for i in remaining
        }
        remaining.remove(min(remaining, key=distances.get))
    is_kept = spea2.truncate_archive(spea2.compute_squared_distances(points), count)
    assert np.flatnonzero(is_kept).tolist() == remaining


@pytest.mark.parametrize("base", BASES, ids=repr)
@given(pool=generate_pools(), fraction=st.floats(0, 1))
def test_survivors_are_distinct_feasible_and_scale_invariant(base, pool, fraction):
    count = max(1, round(fraction * len(pool)))
    rows = base.survivors(pool, count, np.random.default_rng(0))
    assert len(set(rows.tolist())) == len(rows) == count
    assert sorted(pool.violation[rows]) == sorted(pool.violation)[:count]
    assert find_nondominated(pool.objectives, pool.violation)[rows].any()
    units = 1024.0 ** np.arange(pool.objectives.shape[1])
    rescaled = Population(pool.genes, pool.objectives * units, pool.violation)
    assert base.survivors(rescaled, count, np.random.default_rng(0)).tolist() == rows.tolist()


@given(st.integers(1, 60), st.integers(2, 10))
def test_directions_are_distinct_for_any_count(count, objective_count):
    directions = generate_directions(count, objective_count)
    assert directions.shape == (count, objective_count)
    assert directions.sum(axis=1) == pytest.approx(1)
    assert spea2.compute_squared_distances(directions).min() > (0.3 / count) ** 2


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_hypervolume_matches_inclusion_exclusion(seed, objective_count):
    points = np.random.default_rng(seed).random((6, objective_count)) * 1.2
    expected = sum(
        (-1) ** (size + 1) * np.maximum(1 - np.max(subset, axis=0), 0).prod()
        for size in range(1, 7)
        for subset in itertools.combinations(points, size)
    )
    assert compute_hypervolume(points, 1) == pytest.approx(expected)


def test_hypervolume_estimate_matches_monte_carlo():
    points, units = sample_sphere(60, 8), 10.0 ** np.arange(8)
    samples = np.random.default_rng(1).random((100_000, 8)) * 1.1
    expected = (points[:, None] <= samples).all(axis=2).any(axis=0).mean() * 1.1**8
    estimate = compute_hypervolume(points * units, 1.1 * units) / units.prod()
    assert estimate == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("objective_count", [2, 3, 5])
def test_select_subset_beats_arbitrary_subsets(objective_count):
    points = np.repeat(sample_sphere(300, objective_count), 2, axis=0)
    kept = points[select_subset(points, 30)]
    assert len(np.unique(kept, axis=0)) == len(kept) == 30
    baseline_volumes = [compute_hypervolume(points[start::20], 1.1) for start in range(20)]
    assert compute_hypervolume(kept, 1.1) > max(baseline_volumes)


def test_order_coarse_to_fine_is_a_permutation_with_a_dominated_point():
    points = np.array([[0.0, 0.0], [0.5, 0.5], [1.0, 1.0]])
    assert order_coarse_to_fine(points).tolist() == [0, 1, 2]
