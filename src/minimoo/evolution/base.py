"""The interface between a method and its evolutionary algorithm."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.space import GeneEncoding


@dataclass(frozen=True, eq=False)
class Population:
    """Solutions evaluated on the same sample, one per row. Every number is finite."""

    genes: Floats  # (solutions, genes), in the unit cube
    objectives: Floats  # (solutions, objectives); lower is better
    violation: Floats  # (solutions,); 0 where all constraints are met

    def __len__(self) -> int:
        return len(self.violation)


@runtime_checkable
class Base(Protocol):
    """An evolutionary algorithm. It is stateless and does not modify its arguments."""

    def offspring(
        self, parents: Population, count: int, cube: GeneEncoding, rng: np.random.Generator
    ) -> Floats:
        """Return genes of shape (count, len(cube)). `parents` are in the order of `survivors`."""

    def survivors(self, pool: Population, count: int, rng: np.random.Generator) -> Ints:
        """Return the indices of `count` surviving rows, where `1 <= count <= len(pool)`."""
