"""The baseline: every candidate on every row."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Steps
from minimoo.methods.method import Method
from minimoo.methods.population import ScoredPopulation
from minimoo.validation import reject_unknown_options


@dataclass(frozen=True)
class FullDataState:
    target: ScoredPopulation

    @property
    def populations(self) -> Mapping[str, ScoredPopulation]:
        return {"target": self.target}


@reject_unknown_options
@dataclass(frozen=True, kw_only=True)
class FullData(Method[FullDataState]):
    """Runs `base` on all of the data, as other libraries do."""

    def state_classes(self) -> Collection[type]:
        return (*super().state_classes(), FullDataState)

    def start(self, search: SearchContext) -> Steps[FullDataState]:
        target = yield from search.score(search.first(self.population), search.full, "search")
        return FullDataState(search.select_survivors(self.base, target, self.population))

    def step(self, state: FullDataState, search: SearchContext) -> Steps[FullDataState]:
        return FullDataState((yield from search.evolve(self.base, state.target, self.population)))
