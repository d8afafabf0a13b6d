"""The ladder for budgets that cover few evaluations: a surrogate chooses each one."""

import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from minimoo.arrays import Floats
from minimoo.data import Sample
from minimoo.evolution import Base
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Job, JobResult, Steps, Wait
from minimoo.methods.ladder.acquisition import Acquisition
from minimoo.methods.ladder.batching import BatchSizer
from minimoo.methods.ladder.config import LadderConfig
from minimoo.methods.ladder.derived import estimate_derived_cost
from minimoo.methods.ladder.observations import Observations
from minimoo.methods.ladder.portfolio import PortfolioPlanner
from minimoo.methods.ladder.rung import report_sample
from minimoo.methods.ladder.schedule import BayesianSchedule
from minimoo.methods.ladder.surrogate import Surrogate
from minimoo.methods.ladder.variants import VariantSampler
from minimoo.methods.ladder.work import estimate_log_work_cost, limit_work
from minimoo.methods.population import ScoredPopulation
from minimoo.space import Candidates


@dataclass(frozen=True)
class BayesianState:
    observations: Observations
    population: ScoredPopulation  # the best on the present sample
    batch_size: int  # derivation groups to choose at once
    hyperparameters: tuple[Floats, ...] = ()  # of the surrogate's last fit
    scheduled_size: int = 0  # of the present sample, which has fewer rows if groups require that
    portfolio_queue: tuple[int, ...] = ()  # the indices of the members that are still to be trained

    @property
    def populations(self) -> Mapping[str, ScoredPopulation]:
        return {"ladder": self.population}

    @property
    def rung_size(self) -> int:
        return max(self.scheduled_size, self.population.sample.size)


class BayesianStrategy:
    """On each rung, evaluates what should add most to that rung's front for its cost.

    What lower rungs showed carries over through the surrogate, which learns how sample sizes
    differ. One step chooses a batch, submits it, and waits until workers need the next.
    """

    def __init__(
        self, base: Base, population_size: int, config: LadderConfig, search: SearchContext
    ) -> None:
        self._base, self._population_size = base, population_size
        self._ladder_config, self._config, self._search = config, config.bayesian, search
        self._schedule = BayesianSchedule(config.bayesian, search)
        self._sizer = BatchSizer(config.bayesian, search)
        self._portfolio = PortfolioPlanner(config.portfolio, search)
        self._worker_count = search.costs.worker_count

    def start(self) -> Steps[BayesianState]:
        """Evaluate the user's `start` on the first rung, or queue the portfolio in its place."""
        given = self._search.start_candidates.drop_duplicates()
        portfolio_queue = self._portfolio.order_members()
        size = (
            self._search.full.size if portfolio_queue else self._schedule.compute_scheduled_size()
        )
        sample = self._draw_sample(size)
        population = yield from self._search.score(given[:0], sample, "search")
        observations = Observations.create_empty(given, population.columns.shape[1])
        batch_size = self._config.batch_sizes[0]
        state = BayesianState(
            observations,
            population,
            batch_size,
            scheduled_size=size,
            portfolio_queue=portfolio_queue,
        )
        for job in self._split_job(Job(given, sample, "search")):
            state = yield from self.evaluate_job(state, job, self._worker_count - 1)
        return state

    def step(self, state: BayesianState) -> Steps[BayesianState]:
        search = self._search
        if state.portfolio_queue:
            return (yield from self._run_portfolio(state))
        if (size := self._compute_scheduled_size(state)) > state.rung_size:
            state = yield from self._move_to_rung(state, size)
        state = yield from self._run_batch(state)
        search.finished |= not search.costs.is_limited and self._schedule.get_spent_share() >= 1
        return state

    def finish(self, state: BayesianState) -> Steps[None]:
        """Score finalists for a run that was stopped on a sample."""
        if not state.population.sample.is_full:
            state = yield from self._move_to_sample(state, self._search.full)
            for _ in range(math.ceil(self._config.stopped_finalists / self._worker_count)):
                state = yield from self._run_batch(replace(state, batch_size=1))

    def evaluate_job(
        self, state: BayesianState, job: Job, max_open: int = 0
    ) -> Steps[BayesianState]:
        """Submit `job`, which may be on any sample, and return `state` with the next results."""
        self._search.submit_job(job)
        return self._record_results(state, (yield Wait(max_open)))

    def _compute_scheduled_size(self, state: BayesianState) -> int:
        sample, observations = state.population.sample, state.observations
        if self._worker_count > 1 and not sample.is_full:
            is_on_rung = (observations.fractions == sample.fraction) & ~observations.is_derived
            if is_on_rung.sum() >= self._config.max_rung_trainings:
                return self._schedule.compute_scheduled_size(exceeding=state.rung_size)
        return self._schedule.compute_scheduled_size()

    def _draw_sample(self, size: int) -> Sample:
        return self._search.problem.shrink_validation(self._search.draw(size, balanced=True))

    def _move_to_rung(self, state: BayesianState, size: int) -> Steps[BayesianState]:
        return self._move_to_sample(replace(state, scheduled_size=size), self._draw_sample(size))

    def _move_to_sample(self, state: BayesianState, sample: Sample) -> Steps[BayesianState]:
        observations = state.observations
        evaluated = observations.candidates[observations.fractions == sample.fraction]
        return replace(
            state, population=(yield from self._search.score(evaluated, sample, "search"))
        )

    def _run_portfolio(self, state: BayesianState) -> Steps[BayesianState]:
        """Train the next member on the full data. The search stays there: samples add nothing."""
        search, (index, *later_indices) = self._search, state.portfolio_queue
        report_sample(search, search.full.size, None)
        if job := self._portfolio.build_member_job(index, state.observations):
            job = self.add_variants(job, state)
            # Under passes, members do not depend on each other's results, so all may run at once.
            max_open = (
                sys.maxsize
                if later_indices and not search.costs.is_timed
                else self._worker_count - 1
            )
            state = yield from self.evaluate_job(state, job, max_open)
        return replace(state, portfolio_queue=tuple(later_indices))

    def _run_batch(self, state: BayesianState) -> Steps[BayesianState]:
        config, search, schedule = self._config, self._search, self._schedule
        sample, start_share = state.population.sample, schedule.get_spent_share()
        subset = state.observations.select_subset(
            config.max_observations, config.max_smaller_observations
        )
        if (missing_count := self._count_missing_random(subset, sample)) > 0:
            count = self._sizer.count_random(missing_count, sample)
            candidates = search.create_offspring(self._base, state.population[:0], count)
            work_share = (len(state.observations) + 1) / config.growth_count
            limited = search.filter_unknown(limit_work(candidates, work_share, search), sample)
            candidates = limited if len(limited) else candidates
            job, max_open = Job(candidates, sample, "search"), self._worker_count - 1
            report_sample(search, sample.size, None)
        else:
            factory = self._ladder_config.surrogate
            surrogate = factory.fit_observations(subset, search.space, state.hyperparameters)
            agreement = None if sample.is_full else surrogate.estimate_agreement(sample.fraction)
            report_sample(search, sample.size, agreement)
            max_open = self._sizer.count_max_open(state.batch_size, state.population)
            job = self._choose_job(state, surrogate, subset.candidates, 1 - start_share)
            choice_share = schedule.get_spent_share() - start_share
            batch_size = self._sizer.compute_batch_size(state.observations, choice_share)
            state = replace(state, hyperparameters=surrogate.hyperparameters, batch_size=batch_size)
        # The rest of a batch expires once choosing again, with newer results, is relatively cheap.
        overhead = schedule.get_spent_share() - start_share
        expiry_share = schedule.get_spent_share() + overhead / config.overhead_share

        job = self._portfolio.prepend_defaults(job, state.observations, 1 - start_share)
        job = self.add_variants(job, state)
        if not len(job) and not sample.is_full:  # every candidate is known on this sample
            state = self._record_results(state, (yield Wait()))
            return (yield from self._move_to_sample(state, search.full))
        for part in self._split_job(job) or [job]:
            state = yield from self.evaluate_job(state, part, max_open if len(job) else 0)
            if (
                schedule.get_spent_share() > expiry_share
                or schedule.compute_scheduled_size() > state.rung_size
            ):
                break
        kept_count = max(self._population_size, int(state.population.find_nondominated().sum()))
        return replace(
            state, population=search.select_survivors(self._base, state.population, kept_count)
        )

    def _count_missing_random(self, observations: Observations, sample: Sample) -> int:
        """Return how many more random candidates must succeed before the surrogate is fitted."""
        config, required_count = self._config, self._config.random_count
        if self._schedule.get_spent_share() >= config.random_share:
            # Under a time budget, a random candidate on the full data may cost all that is left.
            is_risky = self._search.costs.is_timed and sample.is_full
            required_count = 1 if is_risky else config.min_random_count
        return required_count - int(
            np.isfinite(observations.scores[~observations.is_derived, 0]).sum()
        )

    def _choose_job(
        self,
        state: BayesianState,
        surrogate: Surrogate,
        initial_candidates: Candidates,
        share_left: float,
    ) -> Job:
        search, population = self._search, state.population
        acquisition = Acquisition(
            self._ladder_config.acquisition,
            surrogate,
            population,
            initial_candidates,
            np.nanmin(state.observations.scores[:, : len(search.problem.signs)], axis=0),
            estimate_derived_cost(state.observations, population.sample.fraction),
            estimate_log_work_cost(state.observations, population.sample.fraction, search),
            self._base,
            search,
        )
        count = self._sizer.count_choices(state.batch_size, population)
        return acquisition.choose_job(count, share_left if search.costs.is_limited else np.inf)

    def add_variants(self, job: Job, state: BayesianState) -> Job:
        """Return `job` with other values of the free parameters, if the problem has any."""
        search, derivation = self._search, self._search.problem.derivation
        if not len(job) or not derivation or not derivation.free_parameters:
            return job
        columns = derivation.get_free_columns(search.space)
        sampler = VariantSampler(self._ladder_config.variants, state.population, columns, search)
        cost = estimate_derived_cost(state.observations, job.sample.fraction)
        return sampler.extend_job(job, sampler.count_variants(job, cost))

    def _split_job(self, job: Job) -> list[Job]:
        """A single timed worker takes one group at a time, so that the rest can be dropped."""
        if self._search.costs.is_timed and self._worker_count == 1:
            return job.split_groups()
        return [job] if len(job) else []

    def _record_results(self, state: BayesianState, results: Iterable[JobResult]) -> BayesianState:
        problem = self._search.problem
        observations, population = state.observations, state.population
        for result in results:
            job, values = result.job, result.values
            scores = np.hstack(
                (problem.to_minimized(values), problem.compute_constraint_values(values))
            )
            costs = self._search.costs.compute_shares(result)
            if not self._search.costs.is_limited:
                costs = np.full(len(job), job.sample.fraction / self._config.open_ended_passes)
            is_derived = job.get_derived_mask()
            if not self._search.costs.is_time_limit_binding():
                costs = np.where(is_derived, self._config.nominal_derived_cost * costs, costs)
            fractions = np.full(len(job), job.sample.fraction)
            observations += Observations(job.candidates, fractions, scores, costs, is_derived)
            if job.sample.key == population.sample.key:
                population = population.merge_new(self._search.to_population(result))
        return replace(state, observations=observations, population=population)
