"""Which sample size is scheduled, and how the budget is divided. Costs are in passes."""

import math
from dataclasses import dataclass

from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import BudgetView
from minimoo.methods.ladder.config import BayesianConfig, ScheduleConfig


@dataclass(frozen=True)
class EvolutionarySchedule:
    """Sample sizes that grow geometrically as the budget is spent, and the finalists' reserve."""

    config: ScheduleConfig
    costs: BudgetView
    row_count: int
    smallest_size: int
    objective_count: int
    has_constraints: bool
    generation_size: int

    @property
    def is_open_ended(self) -> bool:
        return self.costs.get_total_passes() == math.inf

    @property
    def max_copy_size(self) -> int:
        return max(self.config.max_copy_rows, self.row_count // self.config.max_copy_divisor)

    def is_too_large(self, size: float) -> bool:
        """Return whether a sample of `size` rows saves too little to justify its errors."""
        return size > self.row_count / self.config.max_sample_divisor

    def compute_scheduled_size(self) -> int:
        """Return the sample size, in rows, for the present point of the budget."""
        config, costs = self.config, self.costs
        max_first_size = self.row_count / config.first_sample_divisor
        if self.is_open_ended:
            return int(max(self.smallest_size, min(max_first_size, config.open_ended_rows)))
        search_passes = max(1, costs.get_total_passes() - self._compute_final_passes())
        # The size at which a single generation would use the whole budget for searching.
        unit_size = search_passes * self.row_count / self.generation_size
        first_size = min(max_first_size, config.first_generation_share * unit_size)
        first_size = max(self.smallest_size, first_size)
        growth = max(1, config.last_generation_share * unit_size / first_size)
        progress = 1 - max(0, self._compute_search_passes_left()) / search_passes
        size = first_size * growth**progress
        # The sample grows when per-call overhead dominates the cost of an evaluation.
        while size < self.row_count:
            doubled_cost = costs.estimate_passes(2 * size)
            if doubled_cost >= config.doubling_cost_ratio * costs.estimate_passes(size):
                break
            size *= 2
        return int(size)

    def compute_max_size(self) -> float:
        """Return the largest sample size to which the search may grow ahead of the schedule."""
        generation_passes = self._compute_search_passes_left() / self.config.min_generations
        return generation_passes / self.generation_size * self.row_count

    def estimate_generation_passes(self, size: int) -> float:
        return self.generation_size * self.costs.estimate_passes(size)

    def count_generations(self, size: int) -> float:
        """Return how many more generations are affordable on a sample of `size` rows."""
        return self._compute_search_passes_left() / self.estimate_generation_passes(size)

    def should_promote(self, epoch_gain: float, front_size: int) -> bool:
        """Return whether more finalists would add more hypervolume than further search.

        Args:
            epoch_gain: The relative hypervolume that the last epoch gained on its sample.
            front_size: The number of non-dominated candidates that could become finalists.
        """
        passes_left = self.costs.left()
        if self.objective_count == 1 or passes_left > front_size:
            return False
        # The gaps between n points of a front shrink with this power of n.
        exponent = -1 / (self.objective_count - 1)
        gap_reduction = self._compute_final_passes() ** exponent - passes_left**exponent
        return bool(self.config.retained_gain * epoch_gain < self.config.gap_loss * gap_reduction)

    def count_probes(self) -> int:
        """Return how many initial candidates to score on the full data: enough to rank, or one."""
        affordable = self.costs.get_total_passes() / self.config.passes_per_probe
        count = int(min(self.config.max_checks, affordable))
        return count if count >= self.config.min_checks else 1

    def count_checks(self, reference_count: int) -> int:
        """Return how many members to score on the full data, after `reference_count` others."""
        config = self.config
        if self.is_open_ended:
            return config.open_ended_checks
        share, min_count = config.check_share, config.min_checks
        if self.has_constraints:
            share, min_count = config.constrained_check_share, config.constrained_min_checks
        # Half of the share is available at once, and the rest as the budget is spent.
        available = share * (self.costs.get_total_passes() - self.costs.left() / 2)
        count = available + self.count_probes() - reference_count
        return int(min(config.max_checks, count)) if count >= min_count else 0

    def _compute_final_passes(self) -> float:
        config, total = self.config, self.costs.get_total_passes()
        share = config.constrained_final_share if self.has_constraints else config.final_share
        if self.objective_count == 1:
            share = config.single_final_share
        return max(1, share * min(total, math.sqrt(config.final_share_passes) * math.sqrt(total)))

    def _compute_search_passes_left(self) -> float:
        return math.inf if self.is_open_ended else self.costs.left() - self._compute_final_passes()


@dataclass(frozen=True)
class BayesianSchedule:
    """A few fixed sample sizes, which the surrogate can tell apart, and then the full data."""

    config: BayesianConfig
    search: SearchContext

    def get_spent_share(self) -> float:
        costs = self.search.costs
        if costs.is_limited:
            return costs.get_spent_share()
        return costs.get_spent_passes() / self.config.open_ended_passes

    def compute_scheduled_size(self, exceeding: float = 0) -> int:
        """Return the sample size for the present point of the budget, above `exceeding` rows."""
        config, costs, row_count = self.config, self.search.costs, self.search.full.size
        if costs.left() < 1 + 1 / config.rung_spacing:
            return row_count  # the last pass belongs to the full data
        rung_count = 3 if row_count // config.rung_spacing**2 > config.third_rung_rows else 2
        sizes = [row_count // config.rung_spacing**depth for depth in range(rung_count, 0, -1)]
        min_size = max(config.min_rows, self.search.problem.min_rows)
        sizes = [size for size in sizes if size >= min_size]
        rung_index = int(self.get_spent_share() / config.sample_share * len(sizes))
        size = next((size for size in sizes[rung_index:] if size > exceeding), row_count)
        # The full data is always worth one attempt, even if it may not fit.
        return size if costs.count_affordable(size) >= 1 else row_count
