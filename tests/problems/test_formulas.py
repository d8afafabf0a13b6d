import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pymoo.problems import get_problem

from benchmarks.kernels import compute_numpy_means
from minimoo import problems

quick_settings = settings(max_examples=25, derandomize=True, deadline=None)


def evaluate_points(problem, x):
    return np.transpose(list(problem.evaluate({"x": x}, problem.data).values()))


def assert_matches_numpy(name, problem, x):
    evaluate = problem.evaluate
    bounds = evaluate.lower, evaluate.upper
    expected = compute_numpy_means(name, x, problem.data, evaluate.scale, *bounds)
    np.testing.assert_allclose(evaluate_points(problem, x), expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", problems.NAMES)
@pytest.mark.parametrize(("rows", "scale"), [(1, None), (10, 1), (1000, None), (17_000, None)])
def test_means_match_numpy(name, rows, scale):
    problem = problems.get(name, rows, scale=scale)
    lower, upper = problem.evaluate.lower, problem.evaluate.upper
    x = np.random.default_rng(0).uniform(lower, upper, (5, len(lower)))
    assert_matches_numpy(name, problem, np.vstack([x, lower, upper]))


@pytest.mark.parametrize("name", problems.NAMES)
@quick_settings
@given(data=st.data(), rows=st.integers(1, 600), scale=st.just(0) | st.floats(0, 2))
def test_any_point_and_scale_match_numpy(name, data, rows, scale):
    problem = problems.get(name, rows, scale=scale)
    x = data.draw(arrays(float, (2, problem.data.shape[1]), elements=st.floats(-1, 1)))
    assert_matches_numpy(name, problem, x)


@pytest.mark.parametrize("number", range(1, 8))
def test_noise_free_dtlz_matches_pymoo(number):
    problem = problems.get(f"DTLZ{number}D", rows=3, scale=0)
    size = problem.data.shape[1]
    x = np.random.default_rng(number).random((200, size))
    x[100:, :2] **= 0.01  # near 1, where the exponent of DTLZ4 matters
    expected = get_problem(f"dtlz{number}", n_var=size, n_obj=3).evaluate(x)
    np.testing.assert_allclose(evaluate_points(problem, x), expected, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "at_zero", "at_one"),
    [
        ("DGT1M2P1", 1, 22 / 3),
        ("DGT1M2P2", 1, 130 / 3),
        ("DGT1M2P3", 1.8873132633, 299.8608924970),
        ("DGT1M2P4", 1.8873132633, 150),
    ],
)
def test_noise_free_dgt_at_the_corners(name, at_zero, at_one):
    actual = evaluate_points(problems.get(name, scale=0), [[0] * 5, [1] * 5])
    np.testing.assert_allclose(actual, [[0, at_zero], [1, at_one]], rtol=1e-10)


@pytest.mark.parametrize(("name", "beta", "d"), [("DGT1M2P1", 1, 0.02), ("DGT1M2P2", 10, 0.014)])
def test_mean_converges_to_integral(name, beta, d):
    problem = problems.get(name, rows=200_000, scale=[0, d, d, d, d])
    mean_term = 10 + d**2 / 3 - 10 * np.sin(4 * np.pi * d) / (4 * np.pi * d)
    expected = 1 - 0.5**2 + (1 / 0.7 + beta * 0.5**2) * 4 * mean_term
    assert evaluate_points(problem, [0.5, 0, 0, 0, 0]) == pytest.approx([0.5, expected], rel=3e-3)


@pytest.mark.parametrize("name", problems.NAMES)
def test_nan_propagates(name):
    problem = problems.get(name, rows=40)
    x = np.where(np.eye(problem.data.shape[1]), np.nan, 0.5)
    assert np.isnan(evaluate_points(problem, x)).any(axis=1).all()
