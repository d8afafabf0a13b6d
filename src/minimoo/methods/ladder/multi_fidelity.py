"""The default surrogate: Gaussian processes with the sample size as an input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from minimoo.arrays import Floats
from minimoo.methods.ladder.observations import Observations, compute_fidelity
from minimoo.methods.ladder.surrogate import Posterior
from minimoo.space import Candidates, Space
from minimoo.surrogate import GaussianProcess

MAX_EXPONENT = 50  # keeps a transformed score finite when it is mapped back


@dataclass(frozen=True, kw_only=True)
class MultiFidelityConfig:
    #: With at most this many features, the sum of each pair is an input too. Parameters on a log
    #: scale often act through their product, as rounds and learning rate do.
    max_paired_features: int = 8
    #: An integer best score that this many observations share, such as a gap of 0, is a lower
    #: bound. Other ties are plateaus, such as those of models that have learnt nothing.
    bound_tie_count: int = 3
    #: The typical distance from the best score is the median's, or this much of the 90% quantile's.
    min_relative_gap: float = 0.02
    max_gap_in_units: float = 200  # bounds how strongly the logarithm compresses a score

    def fit_observations(
        self, observations: Observations, space: Space, hyperparameters: Sequence[Floats]
    ) -> MultiFidelitySurrogate:
        return MultiFidelitySurrogate(self, observations, space, hyperparameters)


class MultiFidelitySurrogate:
    """One Gaussian process for each score, and one for the logarithm of the cost per row.

    A score is modelled as `log1p((score - best) / unit)`, so that a few very bad ones do not hide
    the differences among the good ones. A failure counts as the worst score.
    """

    def __init__(
        self,
        config: MultiFidelityConfig,
        observations: Observations,
        space: Space,
        hyperparameters: Sequence[Floats],
    ) -> None:
        self._config, self._space = config, space
        scores = observations.scores
        scores = np.where(np.isnan(scores), np.nanmax(scores, axis=0), scores)
        self._best = best = scores.min(axis=0)
        min_gap = config.min_relative_gap * (np.quantile(scores, 0.9, axis=0) - best)
        gap = np.maximum(np.median(scores, axis=0) - best, min_gap)
        gap = np.where(gap, gap, np.maximum(abs(best), 1e-9) * 1e-6)
        # With the best score as the unit this is a plain logarithm, which suits sizes and times.
        self._unit = np.where(best > 0, best.clip(gap / config.max_gap_in_units, gap), gap)
        is_bound = ((scores == best).sum(axis=0) >= config.bound_tie_count) & (best % 1 == 0)
        self._lower_bound = np.where(is_bound, best, -np.inf)

        inputs = self._compute_inputs(observations.candidates, observations.fractions)
        datasets = [(inputs, column) for column in np.log1p((scores - best) / self._unit).T]
        is_trained = ~observations.is_derived
        trained = observations[is_trained]
        log_costs = np.log(np.maximum(trained.costs, 1e-12) / trained.fractions)
        datasets.append((inputs[is_trained], log_costs))
        self._processes = [
            GaussianProcess.fit(features, targets, initial)
            for (features, targets), initial in zip_longest(datasets, hyperparameters)
        ]

    @property
    def hyperparameters(self) -> tuple[Floats, ...]:
        return tuple(process.hyperparameters for process in self._processes)

    def predict_posterior(self, candidates: Candidates, fraction: float) -> Posterior:
        inputs = self._compute_inputs(candidates, np.full(len(candidates), fraction))
        predictions = np.array([process.predict(inputs) for process in self._processes])
        means, stds = predictions.transpose(1, 2, 0)  # each of shape (candidates, processes)
        return Posterior(
            means[:, :-1], stds[:, :-1], self._invert_transform, means[:, -1], stds[:, -1], fraction
        )

    def estimate_agreement(self, fraction: float) -> list[float]:
        fidelity = float(compute_fidelity(fraction))
        return [process.compute_correlation(fidelity) for process in self._processes[:-1]]

    def _invert_transform(self, values: Floats) -> Floats:
        scores: Floats = self._best + self._unit * np.expm1(np.minimum(values, MAX_EXPONENT))
        return np.maximum(scores, self._lower_bound)

    def _compute_inputs(self, candidates: Candidates, fractions: Floats) -> Floats:
        features = self._space.compute_features(candidates)
        feature_count = features.shape[1]
        paired_count = feature_count if feature_count <= self._config.max_paired_features else 0
        first, second = np.triu_indices(paired_count, 1)
        pair_sums = 0.5 + (features[:, first] + features[:, second] - 1) / math.sqrt(2)
        return np.column_stack((features, pair_sums, compute_fidelity(fractions)))
