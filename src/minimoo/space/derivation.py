"""Declares that some candidates can be derived from the training of another."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from minimoo.arrays import Floats, Ints, Mask
from minimoo.space.space import Params, Space

LEVEL_COUNT = 22  # the values of a parameter to derive at resolution 1, evenly spaced on its scale


@dataclass(frozen=True)
class Derivation:
    """The ways in which a candidate can differ from a trained one, and still need no training.

    The search puts derived candidates directly after their source, in one job and on one worker,
    where `evaluate` can reuse the trained model. All parameters named here are ordered scalars.

    Attributes:
        parameters: Those that may be lower, such as the rounds and then the leaves of an ensemble.
        free_parameters: Those that may have any value, such as a decision threshold.
        resolution: The search may divide the steps between levels by this.
        can_reduce: Whether `parameters` may be lower for a trained candidate.
        can_stop: Whether a training stops at the deadline, with the lower values that it reached.
    """

    parameters: tuple[str, ...]
    free_parameters: tuple[str, ...] = ()
    resolution: int = 1
    can_reduce: Callable[[Params], bool] = bool
    can_stop: bool = False

    def get_levels(self, resolution: int = 1) -> Floats:
        """Return the genes that derived candidates have for a parameter, in descending order."""
        return np.linspace(1, 0, (LEVEL_COUNT - 1) * resolution + 1)

    def get_free_columns(self, space: Space) -> list[int]:
        return [space.get_columns(name).start for name in self.free_parameters]

    def group_points(self, space: Space, points: Floats) -> tuple[Ints, Mask]:
        """Return an order of `points` that forms derivation groups, and which are then derived."""
        columns = [space.get_columns(name).start for name in self.parameters[:1]]
        others = points.copy()
        others[:, [*columns, *self.get_free_columns(space)]] = 0
        group_keys = space.hash_points(others)
        order = np.lexsort((*-points[:, columns].T, group_keys))
        return order, np.append(False, group_keys[order][1:] == group_keys[order][:-1])


@dataclass(frozen=True)
class TrainingPlan:
    """What `evaluate` may know of a candidate's derivation group, and of the time budget."""

    is_derived: bool = False
    derived: Sequence[Params] = ()  # the rest of the group
    seconds: float = math.inf  # after which a training should stop
    needs_result: bool = False  # whether it must still reach one candidate of the group


class DeadlineError(Exception):
    """A training was stopped before it reached this candidate, which is cancelled, not failed."""
