"""The ladder for budgets that cover many evaluations: a population evolves on each sample."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from minimoo.evolution import Base
from minimoo.evolution.subset_selection import select_subset
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Job, Steps
from minimoo.methods.ladder.config import LadderConfig
from minimoo.methods.ladder.diagnostics import measure_progress
from minimoo.methods.ladder.generations import BackgroundEvolution, EvolutionaryState, Evolver
from minimoo.methods.ladder.promotion import promote_finalists
from minimoo.methods.ladder.rung import Rung, find_rung, report_sample
from minimoo.methods.ladder.schedule import EvolutionarySchedule
from minimoo.methods.population import ScoredPopulation
from minimoo.space import Candidates


class EvolutionaryStrategy:
    """One step is a generation, or the change to another rung at the end of an epoch."""

    def __init__(
        self, base: Base, population_size: int, config: LadderConfig, search: SearchContext
    ) -> None:
        self._base, self._population_size = base, population_size
        self._ladder_config, self._config, self._search = config, config.evolutionary, search
        self._evolver = Evolver(base, population_size, self._config.overlap, search)
        problem, costs = search.problem, search.costs
        self._is_parallel = costs.worker_count > 1
        generation_size = population_size
        if problem.vectorized and costs.is_timed:
            generation_size *= self._config.vectorized_generation_factor
        self._schedule = EvolutionarySchedule(
            config.schedule,
            costs,
            problem.rows,
            config.pilot.get_smallest_size(problem.rows),
            len(problem.signs),
            bool(len(problem.constraint_columns)),
            max(generation_size, self._config.offspring_per_worker * costs.worker_count),
        )

    def start(self, initial: Candidates, pilot: ScoredPopulation) -> Steps[EvolutionaryState]:
        """Measure the cost of a pass, find the first rung, and score `initial` on it."""
        search, schedule = self._search, self._schedule
        if self._is_parallel and not pilot.sample.is_full:
            return (yield from self._start_in_parallel(initial))
        yield from search.score(initial[:1], search.full, "check")
        references = yield from search.score(self._select_probes(initial), search.full, "check")
        if rung := (yield from self._find_rung(schedule.compute_scheduled_size(), references)):
            yield from self._score_on_rung(rung, pilot)  # which reports the agreement
        else:
            report_sample(search, search.full.size, None)
        scored = yield from search.score(initial, rung.sample if rung else search.full, "search")
        population = self._select_survivors(scored)
        return EvolutionaryState(population, references, rung, population)

    def step(self, state: EvolutionaryState) -> Steps[EvolutionaryState]:
        schedule, rung = self._schedule, state.rung
        if state.last_rung_size:
            size = max(state.last_rung_size, schedule.compute_scheduled_size())
            if schedule.count_generations(size) > self._config.epoch_generations:
                # The run was resumed with a larger budget, which samples use best.
                state = yield from self._end_epoch(replace(state, last_rung_size=0))
                rung = yield from self._find_rung(size, state.references)
                return (yield from self._move_to_rung(state, state.population, rung))
        if rung and self._should_begin_final_phase(state, rung):
            return (yield from self._begin_final_phase((yield from self._end_epoch(state)), rung))
        if rung and self._should_review(state, rung):
            return (yield from self._review_rung((yield from self._end_epoch(state)), rung))
        size = schedule.generation_size if rung else self._population_size
        if next_state := (yield from self._evolver.run_generation(state, size)):
            return next_state
        return (yield from self._move_to_full_data(state, self._population_size))

    def finish(self, state: EvolutionaryState) -> Steps[None]:
        """Score finalists for a run that ended on a sample."""
        if state.rung:
            yield from self._promote_finalists(state, 2 * self._population_size)

    def _start_in_parallel(self, initial: Candidates) -> Steps[EvolutionaryState]:
        """Evolution begins on a provisional sample, while one worker measures a pass."""
        search, schedule = self._search, self._schedule
        sample = search.draw(schedule.compute_scheduled_size(), balanced=True)
        population = self._select_survivors((yield from search.score(initial, sample, "search")))
        no_references = yield from search.score(initial[:0], search.full, "check")
        state = EvolutionaryState(population, no_references, None, population)
        with self._evolve_in_background(state) as background:
            references = yield from search.score(initial[:1], search.full, "check")
        state = replace(background.state, references=references)
        search.submit_job(Job(self._select_probes(initial)[1:], search.full, "check"))
        with self._evolve_in_background(state) as background:
            rung = yield from self._find_rung(schedule.compute_scheduled_size(), references)
        return (yield from self._move_to_rung(background.state, background.state.population, rung))

    def _should_begin_final_phase(self, state: EvolutionaryState, rung: Rung) -> bool:
        """Return whether the rest of the budget belongs to the finalists."""
        schedule, generation_count = self._schedule, len(state.generations)
        if (
            schedule.count_generations(rung.sample.size) < 1
            and generation_count >= state.recovery_generations
        ):
            return True
        if generation_count != self._config.epoch_generations or schedule.is_open_ended:
            return False
        if (state.population.population.violation > 0).all():
            return False
        gain = measure_progress(
            state.initial_population, state.population, rung.diagnostics.sampled
        )
        return schedule.should_promote(gain, int(state.collect_pool().find_nondominated().sum()))

    def _should_review(self, state: EvolutionaryState, rung: Rung) -> bool:
        """Return whether the epoch is over, or the schedule has moved far ahead of the rung."""
        config, schedule, generation_count = self._config, self._schedule, len(state.generations)
        is_over = generation_count >= config.epoch_generations
        if not is_over and (generation_count - 1) % config.growth_check_interval:
            return False
        scheduled_size = schedule.compute_scheduled_size()
        if not is_over and scheduled_size <= config.growth_factor * rung.size:
            return False
        return (
            schedule.count_generations(max(rung.size, scheduled_size))
            > config.min_review_generations
        )

    def _end_epoch(self, state: EvolutionaryState) -> Steps[EvolutionaryState]:
        """Collect the open offspring, unless that would leave workers idle."""
        if self._is_parallel:
            return state
        return (yield from self._evolver.finish_generation(state))

    def _review_rung(self, state: EvolutionaryState, old_rung: Rung) -> Steps[EvolutionaryState]:
        """Move to a new sample, which is larger if the epoch's gain does not hold on it."""
        config, schedule = self._config, self._schedule
        state = yield from self._check_front(state)
        population, stagnant_epochs = state.population, state.stagnant_epochs
        with self._evolve_in_background(state) as background:
            size = max(old_rung.size, schedule.compute_scheduled_size())
            rung = yield from self._find_rung(size, state.references)
            # The gain is tested only if the sample has not grown anyway, and still may grow.
            gain_test_limit = min(
                config.min_growth_factor * old_rung.size,
                schedule.compute_max_size() / config.min_growth_factor,
            )
            if (
                rung
                and len(state.generations) >= config.epoch_generations
                and rung.size < gain_test_limit
            ):
                before = yield from self._score_on_rung(rung, state.initial_population)
                after = yield from self._score_on_rung(rung, population)
                old_references = old_rung.diagnostics.sampled
                claimed_gain = measure_progress(
                    state.initial_population, population, old_references
                )
                actual_gain = measure_progress(before, after, rung.diagnostics.sampled)
                population = self._select_survivors(after.merge_new(before))
                stagnant_epochs = stagnant_epochs + 1 if actual_gain < config.min_gain else 0
                if self._has_converged(stagnant_epochs, rung):
                    self._search.finished = True
                    return replace(state, stagnant_epochs=stagnant_epochs)
                if actual_gain < max(claimed_gain / 2, config.min_gain):
                    size = int(min(config.growth_factor * rung.size, schedule.compute_max_size()))
                    rung = yield from self._find_rung(size, state.references)
        state = replace(background.state, stagnant_epochs=stagnant_epochs)
        return (yield from self._move_to_rung(state, population, rung))

    def _has_converged(self, stagnant_epochs: int, rung: Rung) -> bool:
        is_stagnant = stagnant_epochs >= self._config.max_stagnant_epochs
        is_exact = rung.diagnostics.is_exact(self._ladder_config.diagnostics)
        return self._schedule.is_open_ended and is_stagnant and is_exact

    def _check_front(self, state: EvolutionaryState) -> Steps[EvolutionaryState]:
        """Score a well-spread part of the population's front on the full data, if it is due."""
        search = self._search
        open_count = sum(len(job) for job in search.jobs.get_open_jobs() if job.sample.is_full)
        if not (count := self._schedule.count_checks(len(state.references) + open_count)):
            return state
        front = state.population[state.population.find_nondominated()]
        candidates = front.candidates[select_subset(front.objectives, count)]
        if self._is_parallel:  # a pass is long, so these references serve the next review
            search.submit_job(Job(candidates, search.full, "check"))
            return state
        checked = yield from search.score(candidates, search.full, "check")
        return replace(state, references=state.references.merge_new(checked))

    def _begin_final_phase(
        self, state: EvolutionaryState, old_rung: Rung
    ) -> Steps[EvolutionaryState]:
        """Spend the rest on finalists, unless the first few violate the constraints."""
        config, schedule = self._config, self._schedule
        recovery_passes = (
            self._search.costs.left() - config.trial_finalists
        ) / config.recovery_divisor
        affordable = recovery_passes / schedule.estimate_generation_passes(old_rung.size)
        recovery_generations = int(min(config.recovery_generations, affordable))
        if schedule.has_constraints and recovery_generations > 0:
            with self._evolve_in_background(state) as background:
                references = yield from self._promote_finalists(state, config.trial_finalists)
            trial_violations = references[len(state.references) :].population.violation
            state = replace(
                background.state, references=references.merge_new(background.state.references)
            )
            if (trial_violations > 0).sum() > config.trial_finalists / 2:
                with self._evolve_in_background(state) as background:
                    rung = yield from self._find_rung(old_rung.size, state.references)
                state = yield from self._move_to_rung(background.state, state.population, rung)
                return replace(state, recovery_generations=recovery_generations)
        state = yield from self._move_to_full_data(state, math.inf)
        return replace(state, last_rung_size=old_rung.size)

    def _move_to_rung(
        self, state: EvolutionaryState, population: ScoredPopulation, rung: Rung | None
    ) -> Steps[EvolutionaryState]:
        """Begin an epoch on `rung` with `population`, which may be scored on any sample."""
        if rung is None:
            return (yield from self._move_to_full_data(state, self._population_size))
        with self._evolve_in_background(state) as background:
            rescored = yield from self._score_on_rung(rung, population)
        survivors = self._select_survivors(rescored.merge_new(rung.diagnostics.sampled))
        if self._is_parallel:  # what the background evolution found joins the next generation
            latest = background.state.population.candidates
            immigrants = self._search.filter_unknown(latest, rung.sample)
            self._search.submit_job(Job(immigrants, rung.sample, "resample"))
        references = background.state.references
        return EvolutionaryState(survivors, references, rung, survivors, (), state.stagnant_epochs)

    def _move_to_full_data(
        self, state: EvolutionaryState, finalist_count: float
    ) -> Steps[EvolutionaryState]:
        search = self._search
        report_sample(search, search.full.size, None)
        max_open = search.costs.count_concurrent(search.full.size, self._population_size)
        references = yield from self._promote_finalists(state, finalist_count, max_open)
        population = self._select_survivors(references)
        return EvolutionaryState(population, references, None, population)

    @contextmanager
    def _evolve_in_background(self, state: EvolutionaryState) -> Iterator[BackgroundEvolution]:
        """Yield an object whose `state` evolves during the block if there are several workers."""
        background = BackgroundEvolution(self._evolver, state, self._schedule.generation_size)
        is_useful = self._is_parallel and not state.population.sample.is_full
        with (
            self._search.use_idle_workers(background.refill_workers) if is_useful else nullcontext()
        ):
            yield background

    def _select_probes(self, initial: Candidates) -> Candidates:
        return initial[: max(len(self._search.start_candidates), self._schedule.count_probes())]

    def _find_rung(self, size: int, references: ScoredPopulation) -> Steps[Rung | None]:
        return find_rung(size, references, self._schedule, self._ladder_config, self._search)

    def _score_on_rung(self, rung: Rung, population: ScoredPopulation) -> Steps[ScoredPopulation]:
        return rung.score_population(population, self._ladder_config.diagnostics, self._search)

    def _promote_finalists(
        self, state: EvolutionaryState, count: float, max_open: int = 0
    ) -> Steps[ScoredPopulation]:
        pool, config = state.collect_pool(), self._ladder_config
        return promote_finalists(pool, state.references, count, config, self._search, max_open)

    def _select_survivors(self, pool: ScoredPopulation) -> ScoredPopulation:
        return self._search.select_survivors(self._base, pool, self._population_size)
