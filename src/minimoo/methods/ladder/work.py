"""The work of a training, by which a timed search starts cheap and bounds the cost of large ones.

The surrogate underestimates those: it learns from small trainings, whose time is mostly overhead.
"""

import numpy as np

from minimoo.arrays import Floats
from minimoo.methods.context import SearchContext
from minimoo.methods.ladder.observations import Observations
from minimoo.problem import Problem
from minimoo.space import Candidates

MIN_TRAININGS = 5  # fewer may all be small, and then their cost per work is mostly overhead


def compute_log_work(candidates: Candidates, problem: Problem) -> Floats:
    """Return the logarithm of each candidate's work, by the problem's `work_exponents`."""
    space, log_work = problem.space, np.zeros(len(candidates))
    for name, exponent in problem.work_exponents.items():
        values = space[name].to_values(candidates.points[:, space.get_columns(name)])
        log_work += exponent * np.log(np.maximum(values, 1))
    return log_work


def limit_work(candidates: Candidates, share: float, search: SearchContext) -> Candidates:
    """Return `candidates` with each work parameter in the lowest `share` of its range."""
    for name in search.problem.work_exponents if search.costs.is_timed else ():
        candidates = search.space.reduce_parameter(
            candidates, name, np.full(len(candidates), share)
        )
    return candidates


def estimate_log_work_cost(
    observations: Observations,
    fraction: float,
    search: SearchContext,
    min_count: int = MIN_TRAININGS,
) -> float:
    """Return the logarithm of a low cost per work on `fraction` of the rows.

    It is -inf if costs are not times, or with fewer than `min_count` trainings (at least 2).
    """
    problem = search.problem
    if not problem.work_exponents or not search.costs.is_time_limit_binding():
        return -np.inf
    has_succeeded = np.isfinite(observations.scores[:, 0])
    is_on_rung = observations.fractions == fraction
    trained = observations[is_on_rung & has_succeeded & ~observations.is_derived]
    if len(trained) < min_count:
        return -np.inf
    log_costs = np.log(trained.costs) - compute_log_work(trained.candidates, problem)
    return float(np.sort(log_costs)[1])  # the lowest may have reused another training
