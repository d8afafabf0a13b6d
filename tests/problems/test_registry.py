import pickle

import numpy as np
import pytest

from minimoo import problems

#: Lower bounds and default scales. Every upper bound is 1.
EXPECTED = {
    "DGT1M2P1": ([0, -1, -1, -1, -1], [0.01, 0.02, 0.02, 0.02, 0.02]),
    "DGT1M2P2": ([0, -1, -1, -1, -1], [0.007, 0.014, 0.014, 0.014, 0.014]),
    "DGT1M2P3": ([0, 0, -1, -1, -1], [0.03, 0.06, 0.06, 0.06, 0.06]),
    "DGT1M2P4": ([0, -0.15, -1, -1, -1], [0.03, 0.06, 0.06, 0.06, 0.06]),
    "DGT1M3P1": ([0, 0, -1, -1, -1], [0.01, 0.01, 0.02, 0.02, 0.02]),
    "DGT1M3P2": ([0, 0, 0, -1, -1], [0.03, 0.03, 0.06, 0.06, 0.06]),
} | {f"DTLZ{i}D": ([0] * n, [0.1] * n) for i, n in enumerate([7, 12, 12, 12, 12, 12, 22], 1)}


def test_names():
    assert tuple(EXPECTED) == problems.NAMES


@pytest.mark.parametrize("name", problems.NAMES)
def test_definition(name):
    lower, scale = EXPECTED[name]
    problem = problems.get(name)
    assert problem.evaluate.lower.tolist() == lower
    assert problem.evaluate.upper.tolist() == [1] * len(lower)
    assert problem.evaluate.scale.tolist() == scale
    assert list(problem.space) == ["x"]
    objectives = ["f1", "f2"] if "M2" in name else ["f1", "f2", "f3"]
    assert problem.objectives == dict.fromkeys(objectives, "min")
    assert problem.vectorized
    assert problem.averaged
    assert problem.data.shape == (1000, len(lower))
    assert problem.data.mean() == pytest.approx(0, abs=0.05)
    assert problem.data.var() == pytest.approx(1 / 3 if "DGT" in name else 1, rel=0.1)


def test_noise_is_seeded_and_prefix_stable():
    noise = problems.get("DTLZ2D", rows=50, seed=3).data
    assert np.array_equal(noise, problems.get("DTLZ2D", rows=80, seed=3).data[:50])
    assert not np.array_equal(noise, problems.get("DTLZ2D", rows=50, seed=4).data)


def test_pickle_round_trip():
    problem = problems.get("DTLZ2D")
    copy = pickle.loads(pickle.dumps(problem))
    params = {"x": np.linspace(0, 1, 12)}
    assert copy.evaluate(params, copy.data) == problem.evaluate(params, problem.data)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"name": "DTLZ2"}, ValueError, "Did you mean 'DTLZ2D'"),
        ({"rows": 0}, ValueError, "`rows` must be at least 1"),
        ({"rows": 1e3}, TypeError, "`rows` must be an integer"),
        ({"seed": -1}, ValueError, "`seed` must be at least 0"),
        ({"scale": -0.1}, ValueError, "`scale` must be a number or 7 numbers"),
        ({"scale": np.inf}, ValueError, "`scale`"),
        ({"scale": [0.1, 0.1]}, ValueError, "`scale`"),
        ({"scale": "0.1"}, TypeError, "`scale`"),
        ({"row": 10}, TypeError, "Did you mean 'rows'"),
    ],
)
def test_invalid_options_raise(options, error, message):
    with pytest.raises(error, match=message):
        problems.get(**{"name": "DTLZ1D"} | options)
