import numpy as np
import pytest
from scipy import stats

import minimoo as mm
from minimoo.report.intervals import compute_t_quantile
from tests import toys


def evaluate_statistics(params, rows):
    mean = (rows + params["x"]).mean()
    quantile = np.quantile(rows, 0.9) - params["x"]
    return {"a": mean, "b": quantile, "total": abs(rows).sum(), "max": rows.max()}


def run_two_points(rows, **options):
    constraints = dict.fromkeys(["total", "max"], (None, None))
    problem = toys.build_problem(evaluate_statistics, data=rows, constraints=constraints, **options)
    result = mm.optimize(problem, method=mm.FullData(), passes=2, start=[{"x": 0}, {"x": 1}])
    return result, result.intervals(problem, level=0.9)


@pytest.mark.parametrize("degrees_of_freedom", [7, 19])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.99])
def test_t_quantile_matches_scipy(level, degrees_of_freedom):
    expected = stats.t.ppf((1 + level) / 2, degrees_of_freedom)
    assert compute_t_quantile(level, degrees_of_freedom) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("group_size", [1, 10], ids=["rows", "groups"])
def test_coverage_matches_level(group_size):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(2000), group_size)
    expected = {"a": 0, "b": stats.norm.ppf(0.9)}
    covered = []
    for _ in range(150):
        rows = rng.normal(size=2000)[groups]
        _, intervals = run_two_points(rows, groups=groups if group_size > 1 else None)
        bounds = intervals[0]
        covered.append([bounds[name][0] <= expected[name] <= bounds[name][1] for name in expected])
    assert np.mean(covered, axis=0) == pytest.approx([0.9, 0.9], abs=0.06)


def test_no_interval_for_total_or_maximum():
    _, intervals = run_two_points(np.random.default_rng(0).normal(size=20_000))
    assert intervals[0]["total"] is intervals[0]["max"] is None


def test_shared_noise_cancels_in_difference():
    result, intervals = run_two_points(np.random.default_rng(0).normal(size=20_000))
    assert np.ptp(intervals[0]["a"]) > 0.01
    assert intervals.difference(*result.front)["a"] == pytest.approx((-1, -1))


def test_invalid_arguments_raise():
    result, intervals = run_two_points(np.arange(200.0))
    with pytest.raises(ValueError, match="too few rows"):
        run_two_points(np.arange(50.0))
    with pytest.raises(ValueError, match="this one differs"):
        result.intervals(toys.build_problem())
    with pytest.raises(ValueError, match="scenario problems"):
        result.intervals(toys.RUNS["trained"]()[0])
    with pytest.raises(ValueError, match="this result's"):
        mm.optimize(toys.build_problem(), passes=3).plot(intervals=intervals)
