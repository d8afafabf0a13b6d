"""A rung is a sample that has passed the diagnostics. This module finds the next one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from minimoo.data import Sample
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Steps
from minimoo.methods.ladder.config import DiagnosticsConfig, LadderConfig
from minimoo.methods.ladder.diagnostics import SampleDiagnostics, diagnose_sample
from minimoo.methods.ladder.schedule import EvolutionarySchedule
from minimoo.methods.population import ScoredPopulation


@dataclass(frozen=True)
class Rung:
    size: int  # as scheduled; the sample may have more rows for its classes, or fewer for memory
    diagnostics: SampleDiagnostics

    @property
    def sample(self) -> Sample:
        return self.diagnostics.sampled.sample

    def score_population(
        self, population: ScoredPopulation, config: DiagnosticsConfig, search: SearchContext
    ) -> Steps[ScoredPopulation]:
        """Return `population` scored on this rung's sample, with its tightened constraints."""
        rescored = yield from search.score(population.candidates, self.sample, "resample")
        if len(self.diagnostics.actual) < config.min_references:
            # The previous sample stands in for the full data.
            agreement = SampleDiagnostics.from_scores(population, rescored).compute_agreement(
                config
            )
            report_sample(search, self.sample.size, agreement)
        return replace(rescored, margin=self.diagnostics.compute_margin(config))


def find_rung(
    size: int,
    references: ScoredPopulation,
    schedule: EvolutionarySchedule,
    config: LadderConfig,
    search: SearchContext,
) -> Steps[Rung | None]:
    """Return a new rung of at least `size` rows, or `None` if the full data is better."""
    thresholds = config.diagnostics
    while not schedule.is_too_large(size):
        draws: list[SampleDiagnostics] = []
        while not draws or _should_draw_again(draws, thresholds):
            sample = search.draw(min(size, schedule.max_copy_size), balanced=True)
            cost = search.costs.estimate_passes(sample.size)
            if sample.is_full or cost > config.schedule.max_sample_cost:
                return None
            draws.append((yield from diagnose_sample(sample, references, thresholds, search)))
        best = min(
            draws,
            key=lambda draw: (draw.count_misjudged(thresholds), draw.compute_objective_error()),
        )
        report_sample(search, best.sampled.sample.size, best.compute_agreement(thresholds))
        if not best.is_misleading(thresholds):
            return Rung(size, best)
        size *= config.evolutionary.growth_factor
    return None


def _should_draw_again(draws: list[SampleDiagnostics], config: DiagnosticsConfig) -> bool:
    if all(draw.count_misjudged(config) for draw in draws):
        return len(draws) < config.constraint_draws
    is_inaccurate = draws[-1].compute_objective_error() > config.max_objective_error
    return is_inaccurate and len(draws) < config.objective_draws


def report_sample(search: SearchContext, row_count: int, agreement: Iterable[float] | None) -> None:
    """Put the sample's size, and its agreement if that is known, in the notes of the history."""
    problem, notes = search.problem, {**search.notes, "sample_rows": row_count}
    if agreement is not None:
        constrained = [problem.output_names[column] for column in problem.constraint_columns]
        pairs = zip([*problem.objectives, *constrained], agreement, strict=True)
        notes |= {f"agreement_{name}": float(value) for name, value in pairs}
    search.notes = notes
