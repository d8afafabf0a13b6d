"""Choosing the next evaluations by their expected hypervolume improvement per unit of cost."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from minimoo.arrays import Floats, Ints, Mask
from minimoo.evolution import Base
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import BudgetExhaustedError, Job
from minimoo.methods.ladder.config import AcquisitionConfig
from minimoo.methods.ladder.derived import DerivationGroups, build_group, to_job
from minimoo.methods.ladder.normalization import ObjectiveNormalizer
from minimoo.methods.ladder.surrogate import Posterior, Surrogate
from minimoo.methods.ladder.work import compute_log_work
from minimoo.methods.population import ScoredPopulation, compute_violation
from minimoo.space import Candidates
from minimoo.surrogate import HypervolumeImprovement


@dataclass(frozen=True)
class Acquisition:
    """One choice of a batch. Costs are shares of the budget.

    Attributes:
        population: The best evaluated candidates on the sample to choose for.
        initial_candidates: Evaluated on any sample. The pool of options evolves from them.
        observed_minima: The lowest value of each objective on any sample.
        derived_cost: That of one derived candidate; NaN if unknown.
        log_work_cost: The logarithm of the least that a unit of work costs; -inf if unknown.
    """

    config: AcquisitionConfig
    surrogate: Surrogate
    population: ScoredPopulation
    initial_candidates: Candidates
    observed_minima: Floats
    derived_cost: float
    log_work_cost: float
    base: Base
    search: SearchContext

    def choose_job(self, count: int, budget_left: float) -> Job:
        """Return up to `count` derivation groups that are unknown and cost at most `budget_left`.

        Raises:
            BudgetExhaustedError: No candidate is affordable on the full data.
        """
        config, search, sample = self.config, self.search, self.population.sample
        pool, predicted = self._evolve_pool()
        if not len(pool):
            return Job(pool, sample, "search")
        search.finished = False  # the pool has options, even if the last offspring were all known

        stride = config.derived_strides[sample.is_full]
        groups = DerivationGroups.from_candidates(pool, sample, stride, search)
        posterior = self.surrogate.predict_posterior(groups.candidates, sample.fraction)
        min_log_costs = self.log_work_cost + compute_log_work(groups.candidates, search.problem)
        min_log_costs -= np.log(posterior.cost_scale)
        posterior = replace(
            posterior, log_cost_means=np.maximum(posterior.log_cost_means, min_log_costs)
        )
        optimistic = self.population + self._predict_population(pool, config.optimism)
        normalizer = ObjectiveNormalizer.from_population(optimistic, self.observed_minima, config)
        deviates = self._draw_deviates()
        points, violations = self._draw_points(posterior, deviates, normalizer)

        # A sample only informs the surrogate, so what that already predicts is no gain there.
        baseline = self.population if sample.is_full else predicted
        feasible = baseline.objectives[compute_violation(baseline.constraint_values) == 0]
        improvement = HypervolumeImprovement(normalizer.scale_objectives(feasible), search.rng)

        def compute_feasible_reach(points: Floats, violations: Floats) -> Floats:
            return np.where((violations == 0)[..., None], improvement.compute_reach(points), 0)

        def predict_reach(candidates: Candidates) -> Floats:
            prediction = self.surrogate.predict_posterior(candidates, sample.fraction)
            return compute_feasible_reach(*self._draw_points(prediction, deviates, normalizer))

        # The possible results of open candidates count as part of the front, to choose others.
        if running := self._list_running():
            improvement.add_points(predict_reach(Candidates.concatenate(running)).max(axis=0))
        reach = compute_feasible_reach(points, violations)
        # If nothing promises a gain: the least possible violation, then the best possible score.
        fallback_ranks = np.lexsort(
            (points.sum(axis=2).min(axis=1), violations.min(axis=1))
        ).argsort()

        costs = posterior.compute_costs()
        is_option = self._find_affordable(posterior, budget_left)
        derived_cost = self.derived_cost
        if not derived_cost > 0:
            derived_cost = config.initial_derived_ratio * float(np.median(costs))
        group_costs = costs + derived_cost * groups.derived_counts
        weights = search.space.compute_prior(groups.candidates) / group_costs**config.cost_exponent
        group_reach = groups.accumulate_derived(np.maximum, reach)
        keys, chosen = groups.candidates.keys, list[Candidates]()
        while len(chosen) < count and len(options := np.flatnonzero(is_option)):
            values = improvement.compute_expected_gain(group_reach[options]) * weights[options]
            # A value can only fall as the batch grows, so the lowest need no further update.
            is_option[options[values < np.sort(values)[-config.shortlist_size :][0]]] = False
            best = options[values.argmax() if values.any() else fallback_ranks[options].argmin()]
            (gain,) = improvement.compute_expected_gain(group_reach[[best]])
            improvement.add_points(reach[best])
            max_count = config.derived_option_counts[sample.is_full]
            group = build_group(groups.candidates[best : best + 1], sample, max_count, search)
            for earlier in chosen:
                group = group[~np.isin(group.keys, earlier.keys)]
            if len(group) > 1:
                cost_ratio = derived_cost / costs[best]
                rows = self._choose_derived(predict_reach(group[1:]), gain, cost_ratio, improvement)
                group = group[np.append(0, rows + 1)]
            chosen.append(group)
            budget_left -= costs[best] + derived_cost * (len(group) - 1)
            is_option &= (costs <= budget_left) & ~np.isin(keys, group.keys)
        return to_job(chosen, sample)

    def _list_running(self) -> list[Candidates]:
        jobs, sample_key = self.search.jobs.get_open_jobs(), self.population.sample.key
        return [job.candidates for job in jobs if job.sample.key == sample_key]

    def _evolve_pool(self) -> tuple[Candidates, ScoredPopulation]:
        """Return the unknown options, and the population extended by their predicted scores."""
        config, search, sample = self.config, self.search, self.population.sample
        pool = search.filter_unknown(
            self.initial_candidates + search.draw_candidates(config.random_count), sample
        )
        predicted = self.population + self._predict_population(pool)
        for _ in range(config.generations):
            parents = search.select_survivors(self.base, predicted, config.parent_count)
            offspring = search.create_offspring(self.base, parents, config.offspring_count)
            pool = search.filter_unknown(pool + offspring, sample)
            predicted += self._predict_population(offspring)
        return pool, predicted

    def _predict_population(self, candidates: Candidates, optimism: float = 0) -> ScoredPopulation:
        sample, objective_count = self.population.sample, len(self.observed_minima)
        scores = self.surrogate.predict_posterior(candidates, sample.fraction).compute_scores(
            optimism
        )
        return ScoredPopulation(
            candidates, scores[:, :objective_count], scores[:, objective_count:], sample
        )

    def _draw_deviates(self) -> Floats:
        """Return a Latin hypercube of standard normal deviates, of shape (draws, scores)."""
        count, score_count = self.config.draw_count, self.population.columns.shape[1]
        quantiles = np.array(
            [NormalDist().inv_cdf((index + 0.5) / count) for index in range(count)]
        )
        deviates = np.column_stack(
            [self.search.rng.permutation(quantiles) for _ in range(score_count)]
        )
        return self.config.exploration * deviates if self.population.sample.is_full else deviates

    def _draw_points(
        self, posterior: Posterior, deviates: Floats, normalizer: ObjectiveNormalizer
    ) -> tuple[Floats, Floats]:
        """Return scaled objectives, of shape (candidates, draws, objectives), and violations."""
        draws, objective_count = posterior.draw_scores(deviates), len(self.observed_minima)
        violations = np.maximum(draws[..., objective_count:], 0).sum(axis=2)
        return normalizer.scale_objectives(draws[..., :objective_count]), violations

    def _find_affordable(self, posterior: Posterior, budget_left: float) -> Mask:
        """Return the candidates that one worker can finish in time, and at least the cheapest."""
        view = self.search.costs
        if not view.is_timed:
            return np.ones(len(posterior.means), dtype=bool)
        durations = posterior.compute_costs(self.config.cost_caution) * view.worker_count
        if not self.population.sample.is_full:
            budget_left /= self.config.sample_cost_divisor
        elif len(self.population) and durations.min() > budget_left and view.worker_count == 1:
            # Several workers go on: the run abandons what is still running at the deadline.
            raise BudgetExhaustedError
        return durations <= max(budget_left, durations.min())

    def _choose_derived(
        self,
        reach: Floats,
        group_gain: float,
        cost_ratio: float,
        improvement: HypervolumeImprovement,
    ) -> Ints:
        """Return the ascending rows of `reach` to derive, each for `cost_ratio` of a training."""
        config, derivation = self.config, self.search.problem.derivation
        options = np.arange(len(reach))
        count = int(config.unconditional_derived_cost / cost_ratio * self.population.sample.is_full)
        chosen = options[:count].tolist()
        if self.search.costs.is_timed and derivation and derivation.can_stop:
            # A training that the deadline stops yields only the levels that it has reached.
            chosen += options[:: -config.fallback_stride].tolist()
        improvement.add_points(reach[:count].max(axis=0, initial=0))
        options, min_gain = options[count:], config.min_derived_gain * group_gain * cost_ratio
        while len(options):
            gains = improvement.compute_expected_gain(reach[options])
            if gains.max() > min_gain:
                chosen.append(options[gains.argmax()])
                improvement.add_points(reach[chosen[-1]])
            options = options[gains > min_gain]
        return np.unique(np.array(chosen, dtype=int))
