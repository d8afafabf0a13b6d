"""Selection of a representative subset of a front."""

import moocore
import numpy as np

from minimoo.arrays import Floats, Ints, Mask
from minimoo.evolution.dominance import scale_to_unit
from minimoo.evolution.hypervolume import UNIT_REFERENCE


def select_subset(front: Floats, count: int, fixed_count: int = 0) -> Ints:
    """Return the indices of `count` points, or of all distinct points if there are fewer.

    It greedily maximises the hypervolume, or beyond three objectives, where that is too slow,
    minimises the additive epsilon indicator. The first `fixed_count` rows have priority.
    """
    if len(front) <= count:
        return np.arange(len(front))
    rows = np.flatnonzero(moocore.is_nondominated(front))  # keeps the first of equal points
    if len(rows) <= count:
        return rows
    points = scale_to_unit(front[rows], front)
    if points.shape[1] > 3:
        return rows[_select_by_epsilon(points, count, int((rows < fixed_count).sum()))]
    order = points[:, 0].argsort()
    rows, points = rows[order], points[order]
    bonus = np.where(rows < fixed_count, np.inf, 0)
    bonus[points.argmin(axis=0)] += 2  # exceeds any contribution, so the extremes are removed last
    while len(rows) > count:
        is_kept = ~_find_least_contributors(points, bonus, len(rows) - count)
        rows, points, bonus = rows[is_kept], points[is_kept], bonus[is_kept]
    return rows


def order_coarse_to_fine(front: Floats) -> Ints:
    """Return a permutation of the rows in which every prefix covers the entire front."""
    return _select_by_epsilon(scale_to_unit(front, front), len(front), 0)


def _find_least_contributors(points: Floats, bonus: Floats, max_count: int) -> Mask:
    """Return a mask of up to `max_count` points with the smallest hypervolume contributions.

    It marks a limited batch, because removing a point raises the contributions of its neighbours.
    """
    is_removed = np.zeros(len(points), dtype=bool)
    if points.shape[1] == 3:
        contributions = bonus + moocore.hv_contributions(points, ref=np.full(3, UNIT_REFERENCE))
        batch_size = min(max_count // 2 + 1, len(points) // 8 + 1)
        is_removed[contributions.argsort()[:batch_size]] = True
        return is_removed
    contributions = bonus.copy()
    contributions[1:-1] += (points[2:, 0] - points[1:-1, 0]) * (points[:-2, 1] - points[1:-1, 1])
    smallest = contributions.argsort()[: min(max_count, len(points) // 2)]
    is_removed[smallest] = True
    # Only local minima are removed, so that no two of them are neighbours.
    is_removed[1:] &= contributions[1:] < contributions[:-1]
    is_removed[:-1] &= contributions[:-1] <= contributions[1:]
    is_removed[smallest[0]] = True
    return is_removed


def _select_by_epsilon(points: Floats, count: int, fixed_count: int) -> Ints:
    """Repeatedly select the point that the selected points are farthest from dominating."""
    columns = np.ascontiguousarray(points.T)
    selected = list(range(fixed_count)) or [int(points.sum(axis=1).argmin())]
    epsilons = np.full(len(points), np.inf)
    for step in range(count - 1):
        np.minimum(epsilons, (points[selected[step], :, None] - columns).max(axis=0), out=epsilons)
        if step + 1 == len(selected):
            epsilons[selected] = -np.inf
            selected.append(int(epsilons.argmax()))
    return np.array(selected[:count])
