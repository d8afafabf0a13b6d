"""Checks a problem's claim of `averaged=True`."""

import numpy as np

from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Steps

ROW_COUNT = 200  # few, since the values on large halves agree whether or not they are means
CANDIDATE_COUNT = 3


def check_averaged(search: SearchContext) -> Steps[None]:
    """Raise `ValueError` unless the values on a sample are the mean of those on its halves."""
    problem = search.problem
    sample = search.draw(max(ROW_COUNT, 2 * problem.min_rows))
    middle = sample.size // 2
    if middle < problem.min_rows or search.costs.left() < 10 * sample.fraction + 1:
        return  # there are too few rows to halve, or the budget is too small
    samples = sample, sample.slice_rows(slice(middle)), sample.slice_rows(slice(middle, None))
    candidates = search.draw_candidates(CANDIDATE_COUNT)
    for part in samples:
        yield from search.score(candidates, part, "check")
    values, first, second = (search.cache.get_values(part, candidates.keys) for part in samples)
    first_shares = {middle / sample.size}
    if problem.takes_sample:  # the function may average by weights in place of rows
        first_shares.add(samples[1].weights.sum() / sample.weights.sum())
    means = [share * first + (1 - share) * second for share in first_shares]
    tolerance = 1e-4 * abs(first - second) + 1e-5 * (abs(first) + abs(second))  # allows float32
    differs = np.all([abs(mean - values) > tolerance for mean in means], axis=0)
    if differs.any():
        row, column = np.argwhere(differs)[0]
        raise ValueError(
            f"The problem has averaged=True, but {problem.output_names[column]!r} is "
            f"{values[row, column]:.6g} on {sample.size} rows, which is not the mean of "
            f"{first[row, column]:.6g} and {second[row, column]:.6g} on their halves. For sums, "
            "quantiles and other values that are not means over rows, leave `averaged` out."
        )
