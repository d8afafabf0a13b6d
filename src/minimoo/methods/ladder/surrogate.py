"""The interface between the Bayesian mode and the model that predicts scores and costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from minimoo.arrays import Floats
from minimoo.methods.ladder.observations import Observations
from minimoo.space import Candidates, Space


@dataclass(frozen=True, eq=False)
class Posterior:
    """Independent normal distributions for transformed scores and for the logarithm of the cost.

    Scores are the minimised objectives, then the constraint values. Costs are budget shares.
    """

    means: Floats  # shape (candidates, scores)
    stds: Floats
    inverse_transform: Callable[[Floats], Floats]  # increasing; along the last axis
    log_cost_means: Floats  # shape (candidates,)
    log_cost_stds: Floats
    cost_scale: float = 1  # a factor on all costs

    def compute_scores(self, optimism: float = 0) -> Floats:
        """Return scores `optimism` standard deviations better than the median."""
        return self.inverse_transform(self.means - optimism * self.stds)

    def draw_scores(self, deviates: Floats) -> Floats:
        """Return shape (candidates, draws, scores), for `deviates` of shape (draws, scores)."""
        return self.inverse_transform(self.means[:, None] + deviates * self.stds[:, None])

    def compute_costs(self, caution: float = 0) -> Floats:
        """Return training costs `caution` standard deviations above the median."""
        costs: Floats = self.cost_scale * np.exp(self.log_cost_means + caution * self.log_cost_stds)
        return costs


class Surrogate(Protocol):
    """A model that has been fitted to observations."""

    @property
    def hyperparameters(self) -> tuple[Floats, ...]:
        """Arrays from which the next fit starts. A run file keeps nothing else of the model."""

    def predict_posterior(self, candidates: Candidates, fraction: float) -> Posterior:
        """Return the prediction for `candidates` on a sample with `fraction` of the rows."""

    def estimate_agreement(self, fraction: float) -> list[float]:
        """Return each score's correlation between such a sample and the full data."""


class SurrogateFactory(Protocol):
    def fit_observations(
        self, observations: Observations, space: Space, hyperparameters: Sequence[Floats]
    ) -> Surrogate:
        """Return a fitted model. `hyperparameters` are those of the previous fit, or empty."""
