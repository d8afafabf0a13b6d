"""Candidates together with their scores and the sample that gave them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minimoo.arrays import Floats, Ints, Mask, take_array_rows
from minimoo.data import Sample
from minimoo.evolution import Population, find_nondominated
from minimoo.space import Candidates


@dataclass(frozen=True, eq=False)
class ScoredPopulation:
    candidates: Candidates
    objectives: Floats  # lower is better
    constraint_values: Floats  # a column for each bound; above 0 if it is violated
    sample: Sample
    margin: Floats | float = 0.0  # the estimated amount by which the sample understates them

    def __len__(self) -> int:
        return len(self.objectives)

    def __getitem__(self, rows: Ints | Mask | slice) -> ScoredPopulation:
        objectives = take_array_rows(self.objectives, rows)
        constraint_values = take_array_rows(self.constraint_values, rows)
        return ScoredPopulation(
            self.candidates[rows], objectives, constraint_values, self.sample, self.margin
        )

    def __add__(self, other: ScoredPopulation) -> ScoredPopulation:
        return ScoredPopulation.concatenate((self, other))

    @staticmethod
    def concatenate(parts: Sequence[ScoredPopulation]) -> ScoredPopulation:
        if any(part.sample.key != parts[0].sample.key for part in parts):
            raise ValueError("Scores from different samples cannot be compared.")
        return ScoredPopulation(
            Candidates.concatenate([part.candidates for part in parts]),
            np.concatenate([part.objectives for part in parts]),
            np.concatenate([part.constraint_values for part in parts]),
            parts[0].sample,
            parts[0].margin,
        )

    def merge_new(self, other: ScoredPopulation) -> ScoredPopulation:
        """Return this population followed by the members of `other` that it lacks."""
        return self + other[~other.is_in(self)]

    def is_in(self, other: ScoredPopulation) -> Mask:
        """Return which members `other` has too, whatever its sample."""
        other_keys = set(other.candidates.keys.tolist())
        return np.fromiter(
            map(other_keys.__contains__, self.candidates.keys.tolist()), bool, len(self)
        )

    @property
    def columns(self) -> Floats:
        """The objectives, then the constraint values."""
        return np.hstack((self.objectives, self.constraint_values))

    @cached_property
    def population(self) -> Population:
        violation = compute_violation(self.constraint_values + self.margin)
        return Population(self.candidates.genes, self.objectives, violation)

    def find_nondominated(self) -> Mask:
        return find_nondominated(self.objectives, self.population.violation)


def compute_violation(constraint_values: Floats) -> Floats:
    """Return the sum of each row's positive constraint values; 0 means feasible."""
    if not constraint_values.shape[1]:
        return np.zeros(len(constraint_values))
    violation: Floats = np.maximum(constraint_values, 0).sum(axis=1)
    return violation
