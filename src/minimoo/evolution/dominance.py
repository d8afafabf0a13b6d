"""Constrained Pareto dominance: a solution dominates every solution with a larger violation."""

import moocore
import numpy as np

from minimoo.arrays import Floats, Ints, Mask


def ranks(objectives: Floats, violation: Floats) -> Ints:
    """Return each solution's non-domination rank, from 0. Equal points have equal ranks."""
    if not violation.any():
        return np.asarray(moocore.pareto_rank(objectives))
    rank = np.zeros(len(violation), dtype=int)
    feasible = violation == 0
    rank[feasible] = moocore.pareto_rank(objectives[feasible]) if feasible.any() else 0
    first_infeasible_rank = rank[feasible].max(initial=-1) + 1
    violation_rank = np.unique(violation[~feasible], return_inverse=True)[1]
    rank[~feasible] = first_infeasible_rank + violation_rank
    return rank


def find_nondominated(objectives: Floats, violation: Floats) -> Mask:
    """Return a mask of the solutions of rank 0."""
    is_nondominated: Mask = violation == violation.min(initial=np.inf)
    if is_nondominated.any() and not violation[is_nondominated].any():
        feasible = objectives[is_nondominated]
        is_nondominated[is_nondominated] = moocore.is_nondominated(feasible, keep_weakly=True)
    return is_nondominated


def scale_to_unit(objectives: Floats, reference_points: Floats) -> Floats:
    """Return `objectives` scaled so that `reference_points` span [0, 1] in each column."""
    low = reference_points.min(axis=0)
    span = reference_points.max(axis=0) - low
    if not span.all():
        span = np.where(span, span, np.ptp(objectives, axis=0))
        span[span == 0] = 1
    scaled: Floats = (objectives - low) / span
    return scaled
