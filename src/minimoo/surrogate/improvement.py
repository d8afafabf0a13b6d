"""Expected hypervolume improvement, for any number of objectives."""

import numpy as np

from minimoo.arrays import Floats
from minimoo.evolution.hypervolume import UNIT_REFERENCE

RAY_COUNT = 96


class HypervolumeImprovement:
    """Estimates the hypervolume that uncertain points add to `front`, all scaled to the unit box.

    A point's *reach* on a ray from the reference point is the length of the ray that it dominates,
    to the power of the number of objectives. The hypervolume of a set of points is proportional to
    the mean over rays of their maximum reach.
    """

    def __init__(self, front: Floats, rng: np.random.Generator) -> None:
        objective_count = front.shape[1]
        rays = abs(rng.normal(size=(RAY_COUNT if objective_count > 1 else 1, objective_count)))
        if objective_count == 2:  # even spacing is more accurate
            angles = (np.arange(RAY_COUNT) + rng.uniform(0.01, 0.99)) / RAY_COUNT * np.pi / 2
            rays = np.column_stack((np.cos(angles), np.sin(angles)))
        self._inverse_rays = (np.linalg.norm(rays, axis=1, keepdims=True) / rays).astype(np.float32)
        self._front_reach = self.compute_reach(front).max(axis=0, initial=0)

    def compute_reach(self, points: Floats) -> Floats:
        """Return the reach, of shape (..., rays), of `points` of shape (..., objectives)."""
        margins = np.clip(UNIT_REFERENCE - points, 0, 100).astype(np.float32)
        lengths = margins[..., :1] * self._inverse_rays[:, 0]
        for axis in range(1, points.shape[-1]):
            np.minimum(lengths, margins[..., axis, None] * self._inverse_rays[:, axis], out=lengths)
        reach: Floats = (lengths / 2) ** points.shape[-1]  # halved against float32 overflow
        return reach

    def compute_expected_gain(self, reach: Floats) -> Floats:
        """Return each candidate's mean gain, for `reach` of shape (candidates, draws, rays)."""
        gains: Floats = np.maximum(reach - self._front_reach, 0).mean(axis=(1, 2), dtype=float)
        return gains

    def add_points(self, reach: Floats) -> None:
        """Add one candidate's `reach`, of shape (draws, rays), so that the next choice differs."""
        self._front_reach = np.maximum(self._front_reach, reach)
