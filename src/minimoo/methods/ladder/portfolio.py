"""Training the problem's portfolio on the full data, before any search, and its defaults."""

import math
from dataclasses import dataclass

import numpy as np

from minimoo.arrays import Floats, Mask
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Job
from minimoo.methods.ladder.config import PortfolioConfig
from minimoo.methods.ladder.derived import build_group, estimate_derived_cost, to_job
from minimoo.methods.ladder.observations import Observations
from minimoo.methods.ladder.work import compute_log_work, estimate_log_work_cost
from minimoo.space import Candidates


@dataclass(frozen=True)
class PortfolioPlanner:
    """Decides which known settings to train. Costs are shares of the budget."""

    config: PortfolioConfig
    search: SearchContext

    def order_members(self) -> tuple[int, ...]:
        """Return the indices of the members to train, cheapest first.

        If the passes do not cover all, the members are evenly spaced and include the last. The
        user's `start` replaces the portfolio.
        """
        search = self.search
        genes = search.portfolio.genes[: 0 if len(search.start_candidates) else None]
        is_close = (abs(genes[:, None] - genes) < self.config.min_distance).all(axis=2)
        indices = np.flatnonzero(~np.tril(is_close, -1).any(axis=1))  # as after clipping
        count = int(min(len(indices), self.config.max_pass_share * search.costs.left()))
        positions = np.linspace(len(indices) - 1, 0, count).round().astype(int)
        return tuple(indices[positions[::-1]].tolist())

    def build_member_job(self, index: int, observations: Observations) -> Job | None:
        """Return a member with its derived candidates, unless it is known or not worth its time."""
        search = self.search
        member = search.filter_unknown(search.portfolio[index : index + 1], search.full)
        costs = self._estimate_member_costs(observations)
        if not len(member) or not self._is_affordable(index, costs, observations):
            return None
        return to_job([self._build_group(index, costs[index], observations)], search.full)

    def prepend_defaults(self, job: Job, observations: Observations, share_left: float) -> Job:
        """Put the default parameters first, once on each rung while they are affordable.

        Samples favour small models, so the accurate end of the front could otherwise go unseen.
        """
        search, sample = self.search, job.sample
        defaults = search.filter_unknown(search.default_candidates, sample)
        if not len(defaults):
            return job
        earlier = observations[np.isin(observations.candidates.keys, defaults.keys)]
        if len(earlier):
            cost = earlier.costs[-1] * sample.fraction / earlier.fractions[-1]
        elif search.costs.is_timed and search.problem.work_exponents and len(observations) < 2:
            return job  # cheap candidates must first show what the defaults would cost
        else:
            log_cost = estimate_log_work_cost(observations, sample.fraction, search, min_count=2)
            cost = math.exp(log_cost + compute_log_work(defaults, search.problem)[0])
        if cost * search.costs.worker_count > self.config.default_share * share_left:
            return job
        group = build_group(defaults, sample, self.config.min_derived_count, search)
        # The defaults replace the last choice, and any choice that repeats one of their group.
        choices = [choice.candidates for choice in job.split_groups()]
        others = [choice for choice in choices if not np.isin(choice.keys, group.keys).any()]
        return to_job([group, *others[: max(0, len(choices) - 1)]], sample)

    def _build_group(self, index: int, cost: float, observations: Observations) -> Candidates:
        config, search, costs = self.config, self.search, self.search.costs
        derived_cost = estimate_derived_cost(observations, 1)
        count: float = config.min_derived_count if costs.is_timed else config.untimed_derived_count
        if costs.is_time_limit_binding() and derived_cost > 0:
            allowance = max(config.derived_ratio * cost, config.derived_share / costs.worker_count)
            count = max(count, allowance / derived_cost)
        elif not math.isnan(derived_cost):
            count = config.untimed_derived_count
        member, span = search.portfolio[index : index + 1], search.problem.portfolio[index].span
        return build_group(member, search.full, count, search, span)

    def _is_affordable(self, index: int, costs: Floats, observations: Observations) -> bool:
        """Return whether the member fits, and leaves time for the largest later one that does."""
        config, view, derivation = self.config, self.search.costs, self.search.problem.derivation
        share_left, is_off_branch = 1 - view.get_spent_share(), self._find_off_branch(observations)
        if is_off_branch[index]:
            return bool(
                costs[index] * view.worker_count <= min(share_left, config.off_branch_share)
            )
        later = costs[index + 1 :][~is_off_branch[index + 1 :]]
        reserved = later[later <= config.reserved_share * share_left].max(initial=0)
        if view.worker_count == 1 and reserved > costs[index]:
            return bool(costs[index] + reserved <= share_left)
        trained_share = config.min_trained_share if derivation and derivation.can_stop else 1
        return bool(trained_share * costs[index] * view.worker_count <= share_left)

    def _find_off_branch(self, observations: Observations) -> Mask:
        """Return the members that are for another kind of data, by the results so far."""
        branches = [member.branch for member in self.search.problem.portfolio]
        has_branch = np.array([branch is not None for branch in branches])
        probe_key = self.search.portfolio.keys[has_branch.argmax() - 1]
        for row in np.flatnonzero(observations.candidates.keys == probe_key):
            if count := np.append(observations.is_derived[row + 1 :], False).argmin():
                overfits = is_overfitted(observations.scores[row : row + 1 + count])
                return np.array([branch == (not overfits) for branch in branches])
        return np.zeros(len(branches), dtype=bool)

    def _estimate_member_costs(self, observations: Observations) -> Floats:
        """Return the costs by those of the latest members; 0 if there is none or time is ample."""
        search = self.search
        trained = observations[~observations.is_derived]
        rows, members = np.nonzero(trained.candidates.keys[:, None] == search.portfolio.keys)
        if not search.costs.is_time_limit_binding() or not len(rows):
            return np.zeros(len(search.portfolio))
        if len(rows) == 1:  # it has paid for preparing the data, and the next is small too
            return np.full(len(search.portfolio), trained.costs[rows[0]])
        # Stored costs include a training's fixed cost and work does not; the truth is between.
        log_costs = np.log([member.cost for member in search.problem.portfolio])
        if search.problem.work_exponents:
            log_costs = (log_costs + compute_log_work(search.portfolio, search.problem)) / 2
        log_scales = np.log(trained.costs[rows]) - log_costs[members]
        costs: Floats = np.exp(log_costs + log_scales[1:][-2:].min())
        return costs


def is_overfitted(scores: Floats) -> bool:
    """Return whether a much lower level dominates the first of a group's minimised `scores`."""
    lower = scores[max(1, len(scores) // 5) :]
    return bool((lower <= scores[0]).all(axis=1).any())
