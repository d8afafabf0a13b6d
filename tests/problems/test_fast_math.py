import numba
import numpy as np
import pytest

from minimoo.problems import fast_math


@pytest.mark.parametrize(
    ("name", "reference", "points", "rtol", "atol"),
    [
        ("quarter_sin", lambda t: np.sin(t * np.pi / 2), np.linspace(-1, 1, 2001), 1e-14, 0),
        ("cos_pi", lambda t: np.cos(t * np.pi), np.linspace(-10, 10, 2001), 0, 1e-14),
        ("gaussian", lambda t: np.exp(-t * t), np.linspace(-50, 50, 2001), 1e-12, 1e-300),
        ("tenth_root", lambda t: t**0.1, np.r_[0, np.geomspace(5e-324, 1, 2001)], 1e-13, 0),
    ],
)
def test_accuracy_over_domain(name, reference, points, rtol, atol):
    function = getattr(fast_math, f"compute_{name}")
    compiled = numba.njit(lambda t: function(t))
    np.testing.assert_allclose([compiled(t) for t in points], reference(points), rtol, atol)
