import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

import minimoo as mm
from minimoo.methods.allocation import predict_from_neighbours
from minimoo.methods.population import ScoredPopulation
from minimoo.paper.uncertainty import runs
from tests import toys


def draw_population(space, size, rng):
    candidates = space.decode_genes(rng.random((size, 2)), rng)
    return ScoredPopulation(candidates, rng.random((size, 2)), np.empty((size, 0)), None)


def test_equation_4_matches_brute_force():
    target, minions = np.random.default_rng(0).random((2, 30, 3))
    front = toys.filter_dominated([*map(tuple, target), *map(tuple, minions)])
    expected = np.mean([point in set(map(tuple, minions)) for point in front])
    assert runs.compute_exact_correlation(target, minions) == pytest.approx(expected)


def test_footnote_6_prediction_matches_sklearn():
    rng = np.random.default_rng(0)
    space = toys.build_problem().space
    target = draw_population(space, 7, rng)
    minions = draw_population(space, 12, rng)
    regressor = KNeighborsRegressor(3, weights="distance")
    regressor.fit(minions.candidates.genes, minions.objectives)
    expected = regressor.predict(target.candidates.genes)
    assert np.allclose(predict_from_neighbours(target, minions, 3, space).objectives, expected)


def test_minions_with_neighbours_and_fixed_sample():
    spy = toys.Spy()
    method = mm.Minions(population=20, transfer_interval=2, neighbours=3, redraw=False)
    history = mm.optimize(toys.build_problem(spy), method=method, passes=100, seed=0).history
    assert "correlation" in history[-1].notes
    assert not {"allocation", "resample"} & {batch.purpose for batch in history}
    assert len({sample.key for _, sample in spy.calls}) == 2


def test_stage_stays_within_budget():
    early, late = runs.run_with_snapshots("DTLZ2D", mm.Minions(), [100, 103], seed=0)
    assert not early[1]  # initialisation costs 10 + 0.9 passes, and the minions are charged 90
    assert late[1]
