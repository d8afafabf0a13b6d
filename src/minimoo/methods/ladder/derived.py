"""Derivation groups: a candidate, followed by those whose values come from its training."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.data import Sample
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Job
from minimoo.methods.ladder.observations import Observations
from minimoo.space import Candidates

RECENT_COUNT = 50  # derived candidates whose costs predict that of the next


@dataclass(frozen=True, eq=False)
class DerivationGroups:
    """Concatenated groups. Any candidate can be trained; the rest of its group is then derived."""

    candidates: Candidates
    derived_counts: Ints  # how many candidates follow each one in its group

    @classmethod
    def from_candidates(
        cls, candidates: Candidates, sample: Sample, stride: int, search: SearchContext
    ) -> Self:
        """Return a group for each of `candidates`, which must be unknown on `sample`.

        A group has every `stride`th level of the derivation's first parameter that is unknown too.
        """
        derivation = search.problem.derivation
        if derivation is None or not derivation.parameters:
            return cls(candidates, np.zeros(len(candidates), dtype=int))
        levels = derivation.get_levels()[::stride]
        group, level = np.divmod(np.arange(len(candidates) * len(levels)), len(levels))
        members = search.space.reduce_parameter(
            candidates[group], derivation.parameters[0], levels[level]
        )
        is_kept = np.isin(members.keys, search.filter_unknown(members, sample).keys)
        is_kept &= (level == 0) | (members.keys != np.roll(members.keys, 1))
        group_ends = np.searchsorted(group[is_kept], group[is_kept], "right")
        return cls(members[is_kept], group_ends - np.arange(len(group_ends)) - 1)

    def accumulate_derived(self, combine: np.ufunc, values: Floats) -> Floats:
        """Return each candidate's `values` combined with those of all that derive from it."""
        values = values.copy()
        for count in range(1, self.derived_counts.max() + 1):
            rows = np.flatnonzero(self.derived_counts == count)
            values[rows] = combine(values[rows], values[rows + 1])
        return values


def build_group(
    trained: Candidates, sample: Sample, max_count: float, search: SearchContext, span: float = 1
) -> Candidates:
    """Return the one candidate `trained`, and the finest grid of `max_count` that derive from it.

    The first parameter goes down by at most `span`, in genes. Known candidates are left out.
    """
    derivation, space = search.problem.derivation, search.space
    if derivation is None or not derivation.can_reduce(space.to_params(trained.points)[0]):
        return trained
    names, resolution = derivation.parameters, derivation.resolution
    levels = derivation.get_levels(resolution)
    genes = [trained.genes[0, space.get_columns(name).start] for name in names]
    for stride in sorted({1, *range(resolution, len(levels) + resolution, resolution)}):
        axes = [[gene, *levels[::stride][levels[::stride] < gene]] for gene in genes]
        axes[:1] = [[level for level in axis if level >= axis[0] - span] for axis in axes[:1]]
        if len(axes) > 1 and stride < resolution:
            continue
        # The round count varies fastest, since its levels share one pass over the trees.
        grid = np.array(list(itertools.product(*axes[::-1]))).reshape(-1, len(axes) or 1)
        group = trained[np.zeros(max(1, len(grid)), int)]
        for name, column in zip(names[::-1], grid.T, strict=False):
            group = space.reduce_parameter(group, name, column)
        derived = search.filter_unknown(group[group.keys != trained.keys[0]], sample)
        if len(derived) <= max_count:
            return trained + derived
    return trained


def to_job(groups: list[Candidates], sample: Sample) -> Job:
    is_derived = np.concatenate([np.arange(len(group)) > 0 for group in groups])
    return Job(Candidates.concatenate(groups), sample, "search", is_derived)


def estimate_derived_cost(observations: Observations, fraction: float) -> float:
    """Return a derived candidate's cost on `fraction` of the rows; NaN before the first."""
    derived = observations[observations.is_derived & np.isfinite(observations.costs)]
    if (derived.fractions == fraction).any():
        derived = derived[derived.fractions == fraction]
    derived = derived[-RECENT_COUNT:]
    return (
        float(np.mean(derived.costs / derived.fractions) * fraction) if len(derived) else math.nan
    )
