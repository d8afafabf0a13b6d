"""The ladder's settings, and its choice between the evolutionary and the Bayesian mode."""

from collections.abc import Collection
from dataclasses import dataclass, field

from minimoo.evolution import Base, Hybrid
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Steps
from minimoo.methods.ladder.bayesian import BayesianState, BayesianStrategy
from minimoo.methods.ladder.config import LadderConfig
from minimoo.methods.ladder.diagnostics import SampleDiagnostics
from minimoo.methods.ladder.evolutionary import EvolutionaryStrategy
from minimoo.methods.ladder.generations import EvolutionaryState
from minimoo.methods.ladder.observations import Observations
from minimoo.methods.ladder.rung import Rung
from minimoo.methods.method import Method
from minimoo.methods.population import ScoredPopulation
from minimoo.space import Candidates
from minimoo.validation import reject_unknown_options

type LadderState = EvolutionaryState | BayesianState


@reject_unknown_options
@dataclass(frozen=True, kw_only=True)
class Ladder(Method[LadderState]):
    """Searches on growing samples, whose sizes it chooses itself, and ends on the full data.

    If the budget covers many evaluations, `base` evolves a population. If it covers few, as in
    model tuning, a surrogate chooses among the offspring that `base` proposes.
    """

    population: int = 50
    base: Base = field(default_factory=Hybrid)
    config: LadderConfig = field(default_factory=LadderConfig, repr=False)

    def state_classes(self) -> Collection[type]:
        own_classes = EvolutionaryState, Rung, SampleDiagnostics, BayesianState, Observations
        return *super().state_classes(), *own_classes

    def start(self, search: SearchContext) -> Steps[LadderState]:
        # Samples favour small trained models, and only the surrogate can correct for that.
        if search.problem.validation is None:
            initial = search.first(self.population)
            pilot = yield from self._run_pilot(initial, search)
            if not self._has_few_evaluations(pilot.sample.size, search):
                return (yield from self.create_evolutionary_strategy(search).start(initial, pilot))
        return (yield from self.create_bayesian_strategy(search).start())

    def step(self, state: LadderState, search: SearchContext) -> Steps[LadderState]:
        if isinstance(state, BayesianState):
            return self.create_bayesian_strategy(search).step(state)
        return self.create_evolutionary_strategy(search).step(state)

    def finish(self, state: LadderState, search: SearchContext) -> Steps[None]:
        if isinstance(state, BayesianState):
            return self.create_bayesian_strategy(search).finish(state)
        return self.create_evolutionary_strategy(search).finish(state)

    def create_bayesian_strategy(self, search: SearchContext) -> BayesianStrategy:
        return BayesianStrategy(self.base, self.population, self.config, search)

    def create_evolutionary_strategy(self, search: SearchContext) -> EvolutionaryStrategy:
        return EvolutionaryStrategy(self.base, self.population, self.config, search)

    def _run_pilot(self, initial: Candidates, search: SearchContext) -> Steps[ScoredPopulation]:
        """Score a few candidates on the smallest sample, to measure what that costs."""
        config, costs = self.config.pilot, search.costs
        sample = search.draw(config.get_smallest_size(search.full.size))
        if costs.left() < 1 + config.max_candidates * sample.fraction:
            sample = search.full
        yield from search.score(initial[:1], sample, "check")  # its time may include a warm-up
        pilot = yield from search.score(initial[:2], sample, "check")
        if search.problem.vectorized or not self._has_few_evaluations(sample.size, search):
            affordable = config.max_share * costs.count_affordable(sample.size)
            count = int(max(2, min(config.max_candidates, affordable)))
            pilot = yield from search.score(initial[:count], sample, "check")
        return pilot

    def _has_few_evaluations(self, row_count: int, search: SearchContext) -> bool:
        config, costs = self.config.pilot, search.costs
        count = costs.count_affordable(row_count)
        if not costs.is_timed:
            return count < config.bayesian_max_count
        is_slow = costs.estimate_seconds(row_count) >= config.bayesian_min_seconds
        return is_slow and count < config.bayesian_max_timed_count
