"""The evaluations that the surrogate learns from, on samples of any size."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from minimoo.arrays import Floats, Ints, Mask
from minimoo.evolution.directions import select_farthest_first
from minimoo.space import Candidates

ZERO_FIDELITY_DIVISOR = 64


@dataclass(frozen=True, eq=False)
class Observations:
    """Evaluations, oldest first, one per row."""

    candidates: Candidates
    fractions: Floats  # of the data's rows
    scores: Floats  # the minimised objectives, then the constraint values; NaN for a failure
    costs: Floats  # as shares of the budget
    is_derived: Mask  # the cost of such a candidate says nothing about training it

    @classmethod
    def create_empty(cls, candidates: Candidates, score_count: int) -> Self:
        """`candidates` only gives the shape of a candidate."""
        empty = np.empty(0)
        return cls(candidates[:0], empty, np.empty((0, score_count)), empty, empty.astype(bool))

    def __len__(self) -> int:
        return len(self.costs)

    def __getitem__(self, rows: Ints | Mask | slice) -> Observations:
        return Observations(*(column[rows] for column in vars(self).values()))

    def __add__(self, other: Observations) -> Observations:
        return Observations(
            self.candidates + other.candidates,
            np.concatenate((self.fractions, other.fractions)),
            np.concatenate((self.scores, other.scores)),
            np.concatenate((self.costs, other.costs)),
            np.concatenate((self.is_derived, other.is_derived)),
        )

    def select_subset(self, max_count: int, max_smaller_count: int) -> Observations:
        """Return at most `max_count` observations in their order, including the latest.

        Those on smaller samples than the latest are thinned first, to `max_smaller_count`, since
        they would outweigh the present sample. Derived candidates follow, and then the older rest.
        """
        subset = self
        smaller = np.flatnonzero(self.fractions < self.fractions[-1:].max(initial=0))
        if len(smaller) > max_smaller_count:
            inputs = np.column_stack((self.candidates.genes, compute_fidelity(self.fractions) / 2))
            kept = select_farthest_first(inputs[smaller], max_smaller_count)
            subset = self._drop_rows(np.delete(smaller, kept))
        while True:
            # Every second one of a run of derived candidates goes, so that its range remains.
            in_run = np.flatnonzero(subset.is_derived[:-1] & subset.is_derived[1:])
            dropped = in_run[::2][: max(0, len(subset) - max_count)]
            if not len(dropped):
                break
            subset = subset._drop_rows(dropped)
        older_count = max(0, len(subset) - max_count // 2)
        older = np.linspace(0, older_count, min(older_count, max_count // 2), endpoint=False)
        return subset[np.concatenate((older.astype(int), np.arange(older_count, len(subset))))]

    def _drop_rows(self, rows: Ints) -> Observations:
        return self[np.delete(np.arange(len(self)), rows)]


def compute_fidelity(fractions: Floats | float) -> Floats:
    """Return the sample size on a log scale: 1 for the full data, and 0 for a 64th of it."""
    fidelities: Floats = 1 + np.log(fractions) / math.log(ZERO_FIDELITY_DIVISOR)
    return fidelities
