"""The population of the evolutionary mode, and its overlapping generations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from minimoo.evolution import Base
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Job, JobResult, Steps, Wait
from minimoo.methods.ladder.rung import Rung
from minimoo.methods.population import ScoredPopulation


@dataclass(frozen=True)
class EvolutionaryState:
    population: ScoredPopulation  # on the rung's sample
    references: ScoredPopulation  # the checks and finalists so far, on the full data
    rung: Rung | None  # None on the full data
    initial_population: ScoredPopulation  # at the start of this epoch
    generations: tuple[ScoredPopulation, ...] = ()  # the offspring of this epoch
    stagnant_epochs: int = 0  # in a row
    recovery_generations: int = 0  # to run at the expense of the finalists' budget
    last_rung_size: int = 0  # the rung that was left only because the budget was ending

    @property
    def populations(self) -> Mapping[str, ScoredPopulation]:
        return {"ladder": self.population}

    def collect_pool(self) -> ScoredPopulation:
        """Return the population together with all offspring of this epoch."""
        if not self.generations:
            return self.population
        return self.population.merge_new(ScoredPopulation.concatenate(self.generations))


@dataclass(frozen=True)
class Evolver:
    """Creates each generation while the end of the previous one is still being evaluated."""

    base: Base
    population_size: int
    overlap: float  # the fraction of a generation that stays open without a time budget
    search: SearchContext

    def count_max_open(self, row_count: int, generation_size: int) -> int:
        """Return how many offspring may be open when the next generation is created."""
        if self.search.costs.is_timed:
            return self.search.costs.count_concurrent(row_count, generation_size)
        return int(self.overlap * generation_size)

    def submit_offspring(self, population: ScoredPopulation, count: int) -> int:
        """Return the number submitted, which is less than `count` in a nearly exhausted space."""
        offspring = self.search.create_offspring(self.base, population, count)
        self.search.submit_job(Job(offspring, population.sample, "search"))
        return len(offspring)

    def run_generation(
        self, state: EvolutionaryState, size: int
    ) -> Steps[EvolutionaryState | None]:
        """Return the next state, or `None` if the sample yields no more successful offspring."""
        population, max_open = state.population, 0
        if self.submit_offspring(population, size):
            max_open = self.count_max_open(population.sample.size, size)
        results = yield Wait(max_open)
        next_state, offspring = self.merge_results(state, results)
        if state.rung is None:
            return next_state
        has_ended = bool(results) or not max_open
        if (
            has_ended
            and len(population)
            and not len(offspring)
            and not self._has_open_offspring(state)
        ):
            return None
        return replace(next_state, generations=(*state.generations, offspring))

    def finish_generation(self, state: EvolutionaryState) -> Steps[EvolutionaryState]:
        """Wait for the open offspring, and count them towards the last generation."""
        return self.extend_generation(state, (yield Wait()))

    def extend_generation(
        self, state: EvolutionaryState, results: list[JobResult]
    ) -> EvolutionaryState:
        """Return `state` with late `results`, which do not count as a generation of their own."""
        if not results:
            return state
        state, offspring = self.merge_results(state, results)
        if not state.generations:
            return state
        *earlier, last = state.generations
        return replace(state, generations=(*earlier, last + offspring))

    def merge_results(
        self, state: EvolutionaryState, results: Iterable[JobResult]
    ) -> tuple[EvolutionaryState, ScoredPopulation]:
        """Return the state after selection, and the offspring among `results`.

        Full-data checks become references. Results on an earlier rung's sample are dropped.
        """
        population, references, parts = state.population, state.references, []
        for result in results:
            if result.job.sample.key == population.sample.key:
                parts.append(self.search.to_population(result))
            elif result.job.sample.is_full:
                references = references.merge_new(self.search.to_population(result))
        pool = ScoredPopulation.concatenate([population, *parts])
        survivors = self.search.select_survivors(self.base, pool, self.population_size)
        return replace(state, population=survivors, references=references), pool[len(population) :]

    def _has_open_offspring(self, state: EvolutionaryState) -> bool:
        sample_key = state.population.sample.key
        return any(job.sample.key == sample_key for job in self.search.jobs.get_open_jobs())


class BackgroundEvolution:
    """Keeps workers busy with offspring on the present sample while the next one is examined."""

    def __init__(self, evolver: Evolver, state: EvolutionaryState, generation_size: int) -> None:
        self.state, self._evolver, self._generation_size = state, evolver, generation_size

    def refill_workers(self) -> None:
        evolver, jobs = self._evolver, self._evolver.search.jobs
        max_open = evolver.count_max_open(self.state.population.sample.size, self._generation_size)
        if jobs.count_unfinished_groups() <= max_open:
            self.state = evolver.extend_generation(self.state, jobs.take_results())
            # Few at a time, since the jobs of the examination queue behind them.
            evolver.submit_offspring(self.state.population, max(1, max_open // 3))
