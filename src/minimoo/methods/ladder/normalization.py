"""Scaling the objectives, so that a hypervolume weighs the parts of a front evenly."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minimoo.arrays import Floats
from minimoo.evolution import find_nondominated
from minimoo.evolution.dominance import scale_to_unit
from minimoo.methods.ladder.config import AcquisitionConfig
from minimoo.methods.population import ScoredPopulation


@dataclass(frozen=True)
class ObjectiveNormalizer:
    """Maps objectives to the unit box that the expected front spans."""

    log_floors: Floats  # the smallest value of an objective on a log scale; 0 for a linear one
    low: Floats
    span: Floats

    @classmethod
    def from_population(
        cls, population: ScoredPopulation, observed_minima: Floats, config: AcquisitionConfig
    ) -> Self:
        """`population` includes predictions, which can be negative for a positive objective, so
        `observed_minima` decide whether a log scale is possible."""
        front = population.objectives[population.find_nondominated()]
        is_wide = front.max(axis=0) > config.log_scale_ratio * observed_minima
        log_floors = np.where((observed_minima > 0) & is_wide, observed_minima / 2, 0)
        front = _apply_log_scale(front, log_floors)
        # Adding a little of every objective to each makes the nearly flat ends dominated.
        unit_front = scale_to_unit(front, front)
        tilted = unit_front + config.min_trade_off * unit_front.sum(axis=1, keepdims=True)
        front = front[find_nondominated(tilted, np.zeros(len(front)))]
        low = front.min(axis=0)
        medians = np.median(_apply_log_scale(population.objectives, log_floors), axis=0)
        span = np.maximum(np.ptp(front, axis=0), config.min_extent * (medians - low))
        return cls(log_floors, low, np.where(span, span * (1 + config.extent_margin), 1))

    def scale_objectives(self, objectives: Floats) -> Floats:
        """Return `objectives`, whose last axis runs over the objectives, in the unit box."""
        scaled: Floats = (_apply_log_scale(objectives, self.log_floors) - self.low) / self.span
        return scaled


def _apply_log_scale(objectives: Floats, log_floors: Floats) -> Floats:
    is_log = log_floors > 0
    return np.where(
        is_log, np.log(np.maximum(objectives, np.where(is_log, log_floors, 1))), objectives
    )
