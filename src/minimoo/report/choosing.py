"""Selection of one solution from a front."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minimoo.arrays import Floats
from minimoo.evolution.dominance import scale_to_unit
from minimoo.records import Solution
from minimoo.validation import format_brief, parse_bounds, validate_choice

Limits = Mapping[str, tuple[float | None, float | None]]


def get_signs(objectives: Mapping[str, str]) -> Floats:
    """Return 1 for each minimised objective and -1 for each maximised one."""
    return np.array([1.0 if direction == "min" else -1.0 for direction in objectives.values()])


def to_minimized(solutions: Sequence[Solution], objectives: Mapping[str, str]) -> Floats:
    """Return values of shape (solutions, objectives), with maximised objectives negated."""
    values = [[solution.values[name] for name in objectives] for solution in solutions]
    points: Floats = np.array(values, float).reshape(-1, len(objectives))
    return points * get_signs(objectives)


def pick_solution(
    front: Sequence[Solution],
    objectives: Mapping[str, str],
    where: Limits | None = None,
    best: str | None = None,
    weights: Mapping[str, float] | None = None,
) -> Solution:
    """Return the solution within `where` that is best in the objective `best`, or by `weights`.

    With neither, return the knee, preferring solutions without a caveat.
    """
    if best is not None and weights is not None:
        raise ValueError("Pass `best` or `weights`, not both.")
    indices = _find_within_limits(front, where or {})
    values = to_minimized(front, objectives)
    if best is not None:
        validate_choice("objective", best, objectives)
        weights = {best: 1}
    if weights is None:
        indices = [index for index in indices if not front[index].caveat] or indices
        return front[indices[find_knee(scale_to_unit(values[indices], values[indices]))]]
    points = scale_to_unit(values, values)[indices]
    # Unlike a weighted sum, the Chebyshev loss can select the interior of a concave front.
    losses = (points * _parse_weights(weights, objectives)).max(axis=1)
    return front[indices[int(np.lexsort((points.sum(axis=1), losses))[0])]]


def find_knee(points: Floats) -> int:
    """Return the index of the unit-scaled point with the smallest sum. If that point is an
    extreme of the front, return the one with the smallest maximum instead."""
    sums = points.sum(axis=1)
    maxima = points.max(axis=1)
    index = (sums + 0.01 * maxima).argmin()  # `maxima` selects the middle of a linear front
    return int(index if maxima[index] < 0.9 else np.lexsort((sums, maxima))[0])


def _find_within_limits(front: Sequence[Solution], where: Any) -> list[int]:
    if not isinstance(where, Mapping):
        raise TypeError(
            f"`where` must be a dict such as {{'risk': (None, 0.1)}}; got {format_brief(where)}."
        )
    indices = list(range(len(front)))
    for name, bounds in where.items():
        validate_choice("value", name, front[0].values)
        low, high = parse_bounds(name, bounds)
        values = {index: front[index].values[name] for index in indices}
        indices = [index for index, value in values.items() if low <= value <= high]
        if not indices:
            raise ValueError(
                f"No solution has {name!r} within {bounds}; those within the preceding bounds "
                f"range from {min(values.values()):.6g} to {max(values.values()):.6g}. "
                "Relax `where`."
            )
    return indices


def _parse_weights(weights: Any, objectives: Mapping[str, str]) -> Floats:
    is_valid = isinstance(weights, Mapping) and all(
        isinstance(weight, numbers.Real) and 0 <= float(weight) < np.inf
        for weight in weights.values()
    )
    if not is_valid or not any(weights.values()):
        raise ValueError(
            "`weights` must map objectives to numbers that are at least 0 and not all 0; "
            f"got {format_brief(weights)}."
        )
    for name in weights:
        validate_choice("objective", name, objectives)
    return np.array([weights.get(name, 0) for name in objectives], dtype=float)
