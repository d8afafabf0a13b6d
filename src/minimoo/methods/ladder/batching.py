"""How many candidates the Bayesian mode chooses at once, and how many may be open meanwhile."""

import math
import sys
from dataclasses import dataclass

from minimoo.data import Sample
from minimoo.methods.context import SearchContext
from minimoo.methods.ladder.config import BayesianConfig
from minimoo.methods.ladder.observations import Observations
from minimoo.methods.population import ScoredPopulation


@dataclass(frozen=True)
class BatchSizer:
    """All counts are of derivation groups. `population` holds the best on the present sample."""

    config: BayesianConfig
    search: SearchContext

    def count_random(self, missing_count: int, sample: Sample) -> int:
        """Return how many of the `missing_count` initial random candidates to submit now."""
        costs = self.search.costs
        if costs.is_timed:
            return max(1, costs.worker_count - self.search.jobs.count_unfinished_groups())
        return min(missing_count, self.config.batch_sizes[0], self._count_affordable(sample))

    def count_choices(self, batch_size: int, population: ScoredPopulation) -> int:
        """Return how many candidates the surrogate should choose now."""
        costs = self.search.costs
        if costs.worker_count > 1:
            target_count = self.count_max_open(batch_size, population) + batch_size
            count = max(1, target_count - self.search.jobs.count_unfinished_groups())
        else:  # predictions for a new sample size are uncertain, so its first batches are small
            count = min(batch_size, len(population) + (1 if costs.is_timed else 2))
        return min(count, self._count_affordable(population.sample))

    def count_max_open(self, batch_size: int, population: ScoredPopulation) -> int:
        """Return how many may be open when the next batch is chosen."""
        costs = self.search.costs
        if not costs.is_timed:
            return min(batch_size, len(population) // self.config.members_per_overlap)
        if costs.worker_count == 1:
            return 0
        # The queue holds twice the trainings that finish while a batch is chosen.
        queue_length = int(2 * self.config.parallel_overhead_share * batch_size)
        return costs.worker_count - 1 + queue_length

    def compute_batch_size(self, observations: Observations, choice_share: float) -> int:
        """Return the next batch's size. Choosing this one took `choice_share` of the budget."""
        config, costs = self.config, self.search.costs
        first_size, max_size = config.batch_sizes
        training_costs = observations.costs[~observations.is_derived]
        if not costs.is_timed:  # each choice matters less among many
            growth = 1 + len(training_costs) // config.batch_growth_interval
            return min(first_size * growth, max_size)
        mean_cost = max(training_costs[-config.recent_cost_count :].mean(), 1e-12)
        share = config.parallel_overhead_share if costs.worker_count > 1 else config.overhead_share
        size = math.ceil(choice_share / share / mean_cost)
        return min(max(size, 1), max(max_size, 2 * costs.worker_count))

    def _count_affordable(self, sample: Sample) -> int:
        """Return how many candidates fit on `sample` while a pass remains for the full data."""
        costs = self.search.costs
        if sample.is_full or costs.is_timed or not costs.is_limited:
            return sys.maxsize
        return max(1, int((costs.left() - 1) / sample.fraction))
