"""The view of a run that a callback receives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from minimoo.arrays import Floats, Mask
from minimoo.methods.population import ScoredPopulation
from minimoo.problem import Problem
from minimoo.records import Solution
from minimoo.space import Params


class PopulationView:
    """A population, with its objectives on the `rows` rows that it is being scored on."""

    def __init__(self, problem: Problem, scored: ScoredPopulation) -> None:
        self._problem, self._scored = problem, scored
        self.rows = scored.sample.size

    def __len__(self) -> int:
        return len(self._scored)

    def __repr__(self) -> str:
        return f"PopulationView({len(self)} on {self.rows:,} rows)"

    @property
    def params(self) -> list[Params]:
        return self._problem.space.to_params(self._scored.candidates.points)

    @property
    def values(self) -> dict[str, Floats]:
        signed = self._scored.objectives * self._problem.signs
        return dict(zip(self._problem.objectives, signed.T, strict=True))

    @property
    def feasible(self) -> Mask:
        feasible: Mask = self._scored.population.violation == 0
        return feasible


@dataclass(frozen=True)
class Snapshot:
    """The run after a step. Only `front` is sure to have been measured on the full data."""

    step: int
    passes: float
    seconds: float
    evaluations: int
    populations: Mapping[str, PopulationView]
    notes: Mapping[str, float]
    _front: Callable[[], list[Solution]] = field(repr=False)

    @cached_property
    def front(self) -> list[Solution]:
        return self._front()
