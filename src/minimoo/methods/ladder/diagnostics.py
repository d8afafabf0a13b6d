"""How far a sample can be trusted, judged by candidates whose full-data scores are known."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minimoo.arrays import Floats
from minimoo.data import Sample
from minimoo.evolution.hypervolume import compute_relative_gain
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Steps
from minimoo.methods.ladder.config import DiagnosticsConfig
from minimoo.methods.population import ScoredPopulation

MIN_RELATIVE_SPAN = 0.01  # of the references' range, for the extent of a front of one point


@dataclass(frozen=True)
class SampleDiagnostics:
    """The same candidates in the same order, scored on the full data and on a sample."""

    actual: ScoredPopulation
    sampled: ScoredPopulation
    failure_count: int  # candidates that failed only on the sample, and are in neither population

    @classmethod
    def from_scores(cls, actual: ScoredPopulation, sampled: ScoredPopulation) -> Self:
        """`sampled` holds the candidates of `actual` that did not fail."""
        return cls(actual[actual.is_in(sampled)], sampled, len(actual) - len(sampled))

    def compute_agreement(self, config: DiagnosticsConfig) -> Floats | None:
        """Return Spearman's correlation for each objective and constraint; `None` for too few."""
        if len(self.actual) < config.min_references:
            return None
        return compute_correlations(
            rank_columns(self.actual.columns), rank_columns(self.sampled.columns)
        )

    def is_misleading(self, config: DiagnosticsConfig) -> bool:
        """Return whether many references fail on the sample, or it ranks an objective wrongly."""
        if self.failure_count > len(self.actual) / 2:
            return True
        if (agreement := self.compute_agreement(config)) is None:
            return False
        return bool(agreement[: self.actual.objectives.shape[1]].min() < config.min_agreement)

    def is_exact(self, config: DiagnosticsConfig) -> bool:
        """Return whether the sample's values equal those on the full data, up to their scale."""
        if len(self.actual) < config.min_references:
            return False
        correlations = compute_correlations(self.actual.columns, self.sampled.columns)
        return bool(correlations.min() > config.exact_correlation)

    def compute_margin(self, config: DiagnosticsConfig) -> Floats:
        """Return how much to tighten each constraint, so that most who meet it really do."""
        actual, sampled = self.actual.constraint_values, self.sampled.constraint_values
        if len(actual) < config.min_margin_references or not actual.shape[1]:
            return np.zeros(actual.shape[1])
        nearest = abs(actual).argsort(axis=0)[: config.margin_references]
        errors = np.take_along_axis(actual - sampled, nearest, axis=0)
        margin = np.quantile(errors, config.margin_quantile, axis=0)
        # A count of rare events is often 0 on a sample, and a tighter bound would exclude all.
        return np.where(margin + sampled.min(axis=0) < 0, margin, 0)

    def count_misjudged(self, config: DiagnosticsConfig) -> int:
        """Return the references on the wrong side of a bound. A false acceptance counts twice."""
        actual = self.actual.constraint_values
        accepted = self.sampled.constraint_values + self.compute_margin(config) <= 0
        false_acceptances = accepted & (actual > config.clear_distance)
        false_rejections = ~accepted & (actual < -config.clear_distance)
        return int(2 * false_acceptances.sum() + false_rejections.sum())

    def compute_objective_error(self) -> float:
        """Return the largest relative error of an objective, summed over the references."""
        actual, sampled = self.actual.objectives, self.sampled.objectives
        magnitudes = (abs(actual) + abs(sampled)).sum(axis=0)
        errors = abs(actual - sampled).sum(axis=0)
        return float((errors / np.where(magnitudes, magnitudes, 1)).max())


def diagnose_sample(
    sample: Sample, references: ScoredPopulation, config: DiagnosticsConfig, search: SearchContext
) -> Steps[SampleDiagnostics]:
    """Score the latest `references` on `sample`, and return the comparison."""
    latest = references[-config.reference_count :]
    sampled = yield from search.score(latest.candidates, sample, "check")
    return SampleDiagnostics.from_scores(latest, sampled)


def measure_progress(
    before: ScoredPopulation, after: ScoredPopulation, references: ScoredPopulation
) -> float:
    """Return the relative gain in hypervolume or, while nothing is feasible, in violation."""
    if not len(before) or not len(after):
        return float(np.sign(len(after) - len(before)))
    old_violation = float(before.population.violation.min())
    new_violation = float(after.population.violation.min())
    if old_violation or new_violation:
        return (old_violation - new_violation) / max(old_violation, new_violation)
    min_span = MIN_RELATIVE_SPAN * np.ptp(references.objectives, axis=0) if len(references) else 0
    old_front = before.objectives[before.find_nondominated()]
    new_front = after.objectives[after.find_nondominated()]
    return compute_relative_gain(old_front, new_front, min_span)


def compute_correlations(first: Floats, second: Floats) -> Floats:
    """Return Pearson's correlation of each pair of columns.

    It is 1 for two constant columns, and 0 if only one is constant.
    """
    first_span, second_span = np.ptp(first, axis=0), np.ptp(second, axis=0)
    first = (first - first.mean(axis=0)) / np.where(first_span, first_span, np.inf)
    second = (second - second.mean(axis=0)) / np.where(second_span, second_span, np.inf)
    norms = np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0))
    correlations: Floats = (first_span == second_span).astype(float)
    np.divide((first * second).sum(axis=0), norms, out=correlations, where=norms > 0)
    return correlations


def rank_columns(columns: Floats) -> Floats:
    """Return each column's ranks, centred on 0. Ties share their mean rank."""
    above, below = columns[:, None] > columns, columns[:, None] < columns
    ranks: Floats = (above.sum(axis=1) - below.sum(axis=1)) / 2
    return ranks
