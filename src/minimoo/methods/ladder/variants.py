"""A *variant* of a candidate differs from it only in free parameters, such as a threshold.

Scoring a variant costs less than choosing it with the surrogate would. Most variants perturb or
interpolate the values of members of the front, and the rest cover the whole range.
"""

from dataclasses import dataclass

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.evolution.subset_selection import select_subset
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Job
from minimoo.methods.ladder.config import VariantConfig
from minimoo.methods.population import ScoredPopulation
from minimoo.space import Candidates

GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class VariantSampler:
    """`population` holds the best candidates on the sample that the variants are for."""

    config: VariantConfig
    population: ScoredPopulation
    columns: list[int]  # of the free parameters
    search: SearchContext

    def count_variants(self, job: Job, derived_cost: float) -> Ints:
        """Return how many variants each candidate gets. `derived_cost` is NaN if it is unknown."""
        config, costs, is_derived = self.config, self.search.costs, job.get_derived_mask()
        if not job.sample.is_full:
            return np.where(is_derived, 0, config.sample_count)
        if costs.is_time_limit_binding() or (costs.is_timed and np.isnan(derived_cost)):
            is_member = job.candidates.keys[0] in self.search.portfolio.keys
            share = config.portfolio_share if is_member else config.share
            count = np.nan_to_num(share / costs.worker_count / derived_cost)
            count = int(np.clip(count, config.min_count, config.max_count))
        else:
            open_count = sum(map(len, self.search.jobs.get_open_jobs()))
            is_early = open_count + len(self.population) < 2 * config.early_count
            count = config.early_count if is_early else config.untimed_count
        return np.where(is_derived, count // config.derived_divisors[costs.is_timed], count)

    def extend_job(self, job: Job, counts: Ints) -> Job:
        """Return `job` with `counts` variants directly after its candidates."""
        space, is_derived = self.search.space, job.get_derived_mask()
        sources = np.repeat(np.arange(len(job)), counts)
        genes = job.candidates.genes[sources]
        genes[:, self.columns] = np.concatenate([self._draw_genes(count) for count in counts])
        variants = space.replace_genes(job.candidates[sources], genes)
        is_new = ~np.isin(variants.keys, job.candidates.keys)
        sources, variants = sources[is_new], variants[is_new]
        unknown = self.search.cache.find_unknown(job.sample, variants.keys)

        order = np.append(np.arange(len(job)), sources[unknown]).argsort(kind="stable")
        candidates = Candidates.concatenate([job.candidates, variants[unknown]])
        is_derived = np.append(is_derived, np.ones(len(unknown), bool))
        return Job(candidates[order], job.sample, job.purpose, is_derived[order])

    def _draw_genes(self, count: int) -> Floats:
        """Return genes of shape (count, free parameters)."""
        config, rng = self.config, self.search.rng
        front = self.population[self.population.find_nondominated()]
        # Of members with equal objectives, the one nearest to a constraint's bound matters most.
        front = front[
            (-front.constraint_values.max(axis=1, initial=-np.inf)).argsort(kind="stable")
        ]
        front = front[np.unique(front.objectives, axis=0, return_index=True)[1]]
        local_count = round(config.local_share * count) if len(front) else 0
        genes = self._draw_lattice(count - local_count)
        if not local_count:
            return genes
        donors = np.resize(select_subset(front.objectives, local_count), local_count)
        values = front.candidates.genes[:, self.columns]
        local_genes = values[donors]
        low, high = np.log(config.noise_range)
        scales = np.exp(rng.uniform(low, high, (local_count, 1)))
        # `front` is sorted, so the product of two neighbours' differences is the gap between them.
        gaps = abs(np.diff(front.objectives, axis=0)).prod(axis=1) ** 0.5
        if gaps.any():
            count = int(config.interpolated_share * local_count)
            left = rng.choice(len(gaps), count, p=gaps / gaps.sum())
            weights = rng.random((count, 1))
            local_genes[:count] = weights * values[left] + (1 - weights) * values[left + 1]
            scales[:count] = config.noise_range[0]
        local_genes += scales * rng.standard_normal(local_genes.shape)
        return np.concatenate((genes, local_genes.clip(0, 1)))

    def _draw_lattice(self, count: int) -> Floats:
        """Return a randomly shifted lattice, which is evenly spaced in its first column."""
        steps = GOLDEN_RATIO ** (1 / np.arange(1, len(self.columns)))
        points = np.outer(np.arange(count), [1 / max(count, 1), *steps])
        shifted: Floats = (points + self.search.rng.random(len(self.columns))) % 1
        return shifted
