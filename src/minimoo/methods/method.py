"""The interface of a search method."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from minimoo.data import Sample
from minimoo.evolution import NSGA2, Base
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Steps
from minimoo.methods.population import ScoredPopulation
from minimoo.space import Candidates
from minimoo.validation import format_brief, validate_integer

MAX_POPULATION = 100_000


class State(Protocol):
    @property
    def populations(self) -> Mapping[str, ScoredPopulation]: ...


@dataclass(frozen=True, kw_only=True)
class Method[AnyState: State](ABC):
    """Frozen settings, and generators that yield jobs and return a new state.

    When the budget runs out within a step, that step is dropped and `finish` gets the state
    before it. Every score on the full data counts towards the front, whichever step asked for it.
    """

    population: int = 100
    base: Base = field(default_factory=NSGA2)
    min_population: ClassVar[int] = 1

    def __post_init__(self) -> None:
        validate_integer("population", self.population, self.min_population, MAX_POPULATION)
        if isinstance(self.base, type) or not isinstance(self.base, Base):
            raise TypeError(
                "`base` must be an object with the methods `offspring` and `survivors`, "
                f"such as NSGA2(); got {format_brief(self.base)}."
            )

    def state_classes(self) -> Collection[type]:
        """Return the data classes of the method's state, which a run file may therefore hold.

        A method whose state holds anything else is resumed by replaying it from its start.
        """
        return ScoredPopulation, Candidates, Sample

    @abstractmethod
    def start(self, search: SearchContext) -> Steps[AnyState]:
        """Return the first state."""

    @abstractmethod
    def step(self, state: AnyState, search: SearchContext) -> Steps[AnyState]:
        """Return the next state. A checkpoint can be taken between any two steps."""

    def finish(self, state: AnyState, search: SearchContext) -> Steps[None]:
        """Score on the full data whatever may still belong to the front."""
        yield from ()
