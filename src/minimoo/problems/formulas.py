"""The noise-free objectives, for one point.

All have one form: a term is summed over the last variables, and that sum `g` is combined with at
most three leading ones, `x`. DGT is from Deb and Gupta, "Introducing robustness in multi-objective
optimization" (2006); DTLZ from Deb, Thiele, Laumanns and Zitzler, in the numbering of 2005.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from minimoo.problems.fast_math import (
    compute_cos_pi,
    compute_gaussian,
    compute_quarter_sin,
    compute_tenth_root,
    mark_inline,
)

Values = tuple[float, ...]


class Formula(NamedTuple):
    objectives: Callable[[Values, float], Values]
    term: Callable[[float], float]
    first_index: int  # of the variables in the sum


@mark_inline
def _compute_rastrigin(t: float) -> float:
    return 10 + t * t - 10 * compute_cos_pi(4 * t)


@mark_inline
def _compute_quadratic(t: float) -> float:
    return 50 * t * t


@mark_inline
def _compute_valleys(t: float) -> float:
    """Return the depth of a wide, robust valley plus a deeper, narrow, noise-sensitive one."""
    wide = 0.8 * compute_gaussian((t - 0.35) * (1 / 0.25))
    return wide + compute_gaussian((t - 0.85) * (1 / 0.03))


@mark_inline
def _evaluate_m2_family(t: float, g: float, beta: float) -> Values:
    return t, 1 - t * t + (1 / (0.2 + t) + beta * t * t) * g


@mark_inline
def _evaluate_m2p1(x: Values, g: float) -> Values:
    return _evaluate_m2_family(x[0], g, 1.0)


@mark_inline
def _evaluate_m2p2(x: Values, g: float) -> Values:
    return _evaluate_m2_family(x[0], g, 10.0)


@mark_inline
def _evaluate_m2p3(x: Values, g: float) -> Values:
    return x[0], (2 - _compute_valleys(x[1])) * (1 - math.sqrt(x[0]) + g)


@mark_inline
def _evaluate_m2p4(x: Values, g: float) -> Values:
    return x[0], (2 - x[0] - _compute_valleys(x[0] + x[1])) * (1 - math.sqrt(x[0]) + g)


@mark_inline
def _evaluate_m3p1(x: Values, g: float) -> Values:
    a, b = x[0], x[1]
    sensitivity = 0.75 / (0.2 + a) + 0.75 / (0.2 + b) + 10 * (a**8 + b**8)
    return a, b, 2 - a * a - b * b + sensitivity * g


@mark_inline
def _evaluate_m3p2(x: Values, g: float) -> Values:
    return x[0], x[1], (2 - _compute_valleys(x[2])) * (10 - math.sqrt(x[0]) - math.sqrt(x[1]) + g)


@mark_inline
def _compute_dtlz2_term(t: float) -> float:
    return (t - 0.5) ** 2


@mark_inline
def _compute_dtlz1_term(t: float) -> float:
    return 100 * (1 + _compute_dtlz2_term(t) - compute_cos_pi(20 * (t - 0.5)))


@mark_inline
def _compute_dtlz7_term(t: float) -> float:
    """Return one variable's contribution to 9 times the mean of 20 variables."""
    return 9 / 20 * t


@mark_inline
def _evaluate_dtlz1(x: Values, g: float) -> Values:
    size = 0.5 * (1 + g)
    return size * x[0] * x[1], size * x[0] * (1 - x[1]), size * (1 - x[0])


@mark_inline
def _evaluate_dtlz2(x: Values, g: float) -> Values:
    radius = (1 + g) * compute_quarter_sin(1 - x[0])
    height = (1 + g) * compute_quarter_sin(x[0])
    return radius * compute_quarter_sin(1 - x[1]), radius * compute_quarter_sin(x[1]), height


@mark_inline
def _evaluate_dtlz4(x: Values, g: float) -> Values:
    return _evaluate_dtlz2((x[0] ** 100, x[1] ** 100), g)


@mark_inline
def _evaluate_dtlz5(x: Values, g: float) -> Values:
    return _evaluate_dtlz2((x[0], (0.5 + g * x[1]) / (1 + g)), g)


@mark_inline
def _evaluate_dtlz7(x: Values, g: float) -> Values:
    a, b = x[0], x[1]
    a_factor = 1 + compute_cos_pi(3 * a - 0.5)
    b_factor = 1 + compute_cos_pi(3 * b - 0.5)
    return a, b, 3 * (2 + g) - a * a_factor - b * b_factor


FORMULAS = {
    "DGT1M2P1": Formula(_evaluate_m2p1, _compute_rastrigin, 1),
    "DGT1M2P2": Formula(_evaluate_m2p2, _compute_rastrigin, 1),
    "DGT1M2P3": Formula(_evaluate_m2p3, _compute_quadratic, 2),
    "DGT1M2P4": Formula(_evaluate_m2p4, _compute_quadratic, 2),
    "DGT1M3P1": Formula(_evaluate_m3p1, _compute_rastrigin, 2),
    "DGT1M3P2": Formula(_evaluate_m3p2, _compute_rastrigin, 3),
    "DTLZ1D": Formula(_evaluate_dtlz1, _compute_dtlz1_term, 2),
    "DTLZ2D": Formula(_evaluate_dtlz2, _compute_dtlz2_term, 2),
    "DTLZ3D": Formula(_evaluate_dtlz2, _compute_dtlz1_term, 2),
    "DTLZ4D": Formula(_evaluate_dtlz4, _compute_dtlz2_term, 2),
    "DTLZ5D": Formula(_evaluate_dtlz5, _compute_dtlz2_term, 2),
    "DTLZ6D": Formula(_evaluate_dtlz5, compute_tenth_root, 2),
    "DTLZ7D": Formula(_evaluate_dtlz7, _compute_dtlz7_term, 2),
}
