"""The bounds and noise of each problem. `formulas` defines their objectives."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minimoo.arrays import Floats
from minimoo.problem import Problem
from minimoo.space import Float
from minimoo.validation import (
    format_brief,
    reject_unknown_options,
    validate_choice,
    validate_integer,
)
lazy from minimoo.problems.kernel import NoisyMean  # defers the import of Numba


class ProblemSpec(NamedTuple):
    objective_count: int
    lower: list[float]  # every upper bound is 1
    scale: list[float]
    has_normal_noise: bool  # otherwise uniform


def _define_dgt(objective_count: int, lower: list[float], delta: float) -> ProblemSpec:
    # Variables that are themselves objectives get half the neighbourhood of the others.
    scale = [delta if i < objective_count - 1 else 2 * delta for i in range(len(lower))]
    return ProblemSpec(objective_count, lower, scale, has_normal_noise=False)


def _define_dtlz(size: int) -> ProblemSpec:
    return ProblemSpec(3, [0.0] * size, [0.1] * size, has_normal_noise=True)


_SPECS = {
    "DGT1M2P1": _define_dgt(2, [0, -1, -1, -1, -1], delta=0.01),
    "DGT1M2P2": _define_dgt(2, [0, -1, -1, -1, -1], delta=0.007),
    "DGT1M2P3": _define_dgt(2, [0, 0, -1, -1, -1], delta=0.03),
    "DGT1M2P4": _define_dgt(2, [0, -0.15, -1, -1, -1], delta=0.03),
    "DGT1M3P1": _define_dgt(3, [0, 0, -1, -1, -1], delta=0.01),
    "DGT1M3P2": _define_dgt(3, [0, 0, 0, -1, -1], delta=0.03),
    "DTLZ1D": _define_dtlz(7),
    "DTLZ2D": _define_dtlz(12),
    "DTLZ3D": _define_dtlz(12),
    "DTLZ4D": _define_dtlz(12),
    "DTLZ5D": _define_dtlz(12),
    "DTLZ6D": _define_dtlz(12),
    "DTLZ7D": _define_dtlz(22),
}

NAMES = tuple(_SPECS)


@reject_unknown_options
def get(name: str, rows: int = 1000, seed: int = 0, scale: ArrayLike | None = None) -> Problem:
    """Return a problem whose objectives are the mean over rows of `f(clip(x + scale * row))`.

    Its kernel is compiled, or loaded from Numba's cache, before this returns.

    Args:
        name: One of `NAMES`.
        rows: The number of noise scenarios. They are the problem's `data`, of shape (rows, n).
        seed: The seed of the noise.
        scale: One number, or one per variable, that overrides the default. 0 removes the noise.

    >>> problem = get("DGT1M2P4", scale=0)
    >>> problem.evaluate({"x": [1, 1, 1, 1, 1]}, problem.data)
    {'f1': 1.0, 'f2': 150.0}
    """
    validate_choice("problem", name, NAMES)
    spec = _SPECS[name]
    size = len(spec.lower)
    shape = (validate_integer("rows", rows, 1), size)
    rng = np.random.default_rng(validate_integer("seed", seed, 0))
    scales = _parse_scale(spec.scale if scale is None else scale, size)

    objectives = {f"f{index + 1}": "min" for index in range(spec.objective_count)}
    lower, upper = np.array(spec.lower, dtype=float), np.ones(size)
    evaluate = NoisyMean(name, tuple(objectives), scales, lower, upper)
    noise = rng.standard_normal(shape) if spec.has_normal_noise else rng.uniform(-1, 1, shape)
    evaluate({"x": lower}, noise[:1])  # compiles the kernel outside any timed run
    return Problem(
        evaluate,
        space={"x": Float(lower.tolist(), upper.tolist(), size=size)},
        data=noise,
        objectives=objectives,
        vectorized=True,
        averaged=True,
    )


def _parse_scale(scale: ArrayLike, size: int) -> Floats:
    numbers = np.asarray(scale)
    usage = f"`scale` must be a number or {size} numbers, finite and at least 0"
    message = f"{usage}; got {format_brief(scale)}."
    if numbers.dtype.kind not in "iuf":
        raise TypeError(message)
    if numbers.shape not in ((), (size,)) or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise ValueError(message)
    return np.full(size, numbers, dtype=float)
