import numpy as np
import pytest

import minimoo as mm
from tests import toys


def build_result(points, objectives=None):
    """Return a result whose front is exactly `points`."""
    objectives = objectives or {"a": "min", "b": "min"}
    problem = toys.build_problem(
        lambda params, rows: dict(zip(objectives, points[params["i"]], strict=True)),
        space={"i": mm.Int(0, len(points) - 1)},
        objectives=objectives,
    )
    return mm.optimize(problem, method=mm.FullData(), seed=0)


CONVEX_FRONT = [(0, 0), (1, 7000), (2, 8000), (5, 9000), (10, 10_000)]
COST_GAIN = {"cost": "min", "gain": "max"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 2),
        ({"best": "gain"}, 4),
        ({"best": "gain", "where": {"cost": (None, 5)}}, 3),
        ({"where": {"gain": (9500, None)}}, 4),
        ({"weights": {"cost": 5, "gain": 1}}, 1),
        ({"weights": {"cost": 1, "gain": 6}}, 3),
    ],
)
def test_pick_options(options, expected):
    assert build_result(CONVEX_FRONT, COST_GAIN).pick(**options).params == {"i": expected}


@pytest.mark.parametrize("power", [1, 2])
def test_knee_of_linear_or_concave_front_is_middle(power):
    points = [(x, 1 - x) for x in np.linspace(0, 1, 11)]
    assert build_result(np.power(points, 1 / power)).pick().params == {"i": 5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"best": "gian"}, "Did you mean 'gain'"),
        ({"where": {"cost": (20, 30)}}, "range from 0 to 10"),
        ({"weights": {"cost": -1}}, "at least 0"),
        ({"best": "cost", "weights": {"cost": 1}}, "not both"),
    ],
)
def test_invalid_pick_options_raise(options, message):
    with pytest.raises(ValueError, match=message):
        build_result(CONVEX_FRONT, COST_GAIN).pick(**options)


def test_hypervolume_uses_original_signs_and_units():
    result = build_result(CONVEX_FRONT, COST_GAIN)
    expected = 1 * 1000 + 3 * 2000 + 1 * 3000
    assert result.hypervolume([6, 6000]) == expected
    assert result.hypervolume({"gain": 6000, "cost": 6}) == expected
    with pytest.raises(ValueError, match="for each of"):
        result.hypervolume({"cost": 1})
