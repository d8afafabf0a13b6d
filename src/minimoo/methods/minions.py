"""Algorithm 1 of Chen, Gupta, Zhou and Ong, "Scaling Multiobjective Evolution to Large Data With
Minions" (doi:10.1109/TCYB.2022.3214825). Comments give its line numbers."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from minimoo.data import Sample
from minimoo.methods.allocation import (
    MAX_MINION_SHARE,
    compute_minion_size,
    estimate_correlation,
    predict_from_neighbours,
)
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Steps
from minimoo.methods.method import Method
from minimoo.methods.population import ScoredPopulation
from minimoo.space import Candidates
from minimoo.validation import (
    reject_unknown_options,
    validate_choice,
    validate_integer,
    validate_positive,
)


@dataclass(frozen=True)
class MinionsState:
    generation: int
    target: ScoredPopulation  # on the full data
    minions: ScoredPopulation  # on the present sample
    minion_size: int

    @property
    def populations(self) -> Mapping[str, ScoredPopulation]:
        return {"target": self.target, "minions": self.minions}


@reject_unknown_options
@dataclass(frozen=True, kw_only=True)
class Minions(Method[MinionsState]):
    """A population on a small sample helps one on the full data. The defaults are the paper's.

    Args:
        allocation: "bayes" resizes the two populations at each transfer (the paper's EMT-RA);
            "equal" keeps their initial sizes (its EMT).
        population: The size of both populations together.
        sample_fraction: The share of the rows in a sample.
        transfer_interval: Generations from one transfer to the next.
        transfer_count: Solutions sent in each direction; a tenth of the population by default.
        minion_share: The minions' initial share; by default 0.9 for "bayes" and 0.5 for "equal".
        redraw: Whether the sample is redrawn at each transfer.
        neighbours: Predict the target's scores on the sample from this many nearest minions, as the
            paper does for trained models, in place of evaluating them.
    """

    allocation: Literal["bayes", "equal"] = "bayes"
    sample_fraction: float = 0.01
    transfer_interval: int = 20
    transfer_count: int | None = None
    minion_share: float | None = None
    redraw: bool = True
    neighbours: int | None = None
    min_population = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_choice("allocation", self.allocation, ("bayes", "equal"))
        validate_positive("sample_fraction", self.sample_fraction, 1)
        validate_integer("transfer_interval", self.transfer_interval, 1)
        if self.transfer_count is not None:
            validate_integer("transfer_count", self.transfer_count, 0)
        if self.minion_share is not None:
            validate_positive("minion_share", self.minion_share, MAX_MINION_SHARE)
        if self.neighbours is not None:
            validate_integer("neighbours", self.neighbours, 1)

    def state_classes(self) -> Collection[type]:
        return (*super().state_classes(), MinionsState)

    def start(self, search: SearchContext) -> Steps[MinionsState]:
        share = self.minion_share or (MAX_MINION_SHARE if self.allocation == "bayes" else 0.5)
        size = compute_minion_size(self.population, share)
        search.notes = self._describe_sizes(size)
        # Lines 1 to 3
        target = yield from search.score(
            search.first(self.population - size), search.full, "search"
        )
        minions = yield from search.score(search.first(size), self._draw_sample(search), "search")
        target = search.select_survivors(self.base, target, self.population - size)
        minions = search.select_survivors(self.base, minions, size)
        # The cost of line 21 is reserved, up to half of the budget.
        search.reserve = min(size, search.costs.left() / 2)
        return MinionsState(0, target, minions, size)

    def step(self, state: MinionsState, search: SearchContext) -> Steps[MinionsState]:
        target, minions, size = state.target, state.minions, state.minion_size
        if (state.generation + 1) % self.transfer_interval == 0:
            # Lines 6 to 8: each population scores some solutions of the other
            to_minions = yield from search.score(
                self._choose_migrants(target, search), minions.sample, "transfer"
            )
            to_target = yield from search.score(
                self._choose_migrants(minions, search), search.full, "transfer"
            )
            target = search.select_survivors(
                self.base, target.merge_new(to_target), self.population - size
            )
            minions = search.select_survivors(self.base, minions.merge_new(to_minions), size)
            # Lines 9 and 10: the minions move to a new sample
            sample = self._draw_sample(search) if self.redraw else minions.sample
            minions = yield from search.score(minions.candidates, sample, "resample")
            # This drops no member, and restores the base's order.
            minions = search.select_survivors(self.base, minions, size)
            # Line 11
            if self.allocation == "bayes":
                estimate = yield from self.estimate_correlation(target, minions, search)
                size = compute_minion_size(self.population, estimate)
                search.notes = self._describe_sizes(size) | {"correlation": estimate}
                search.reserve = min(size, max(search.reserve, search.costs.left() / 2))
        # Lines 16 to 18
        target = yield from search.evolve(self.base, target, self.population - size)
        minions = yield from search.evolve(self.base, minions, size)
        return MinionsState(state.generation + 1, target, minions, size)

    def finish(self, state: MinionsState, search: SearchContext) -> Steps[None]:
        # Line 21, with the minions' front first in case the budget ends before the rest
        order = (~state.minions.find_nondominated()).argsort(kind="stable")
        yield from search.score(state.minions.candidates[order], search.full, "final")

    def estimate_correlation(
        self, target: ScoredPopulation, minions: ScoredPopulation, search: SearchContext
    ) -> Steps[float]:
        """Return Eq. 13. The paper omits the cost of the target's scores on the sample."""
        if self.neighbours and len(minions):
            on_sample = predict_from_neighbours(target, minions, self.neighbours, search.space)
        else:
            on_sample = yield from search.score(target.candidates, minions.sample, "allocation")
        return estimate_correlation(target, on_sample, minions)

    def _draw_sample(self, search: SearchContext) -> Sample:
        return search.draw(math.ceil(self.sample_fraction * search.full.size - 1e-9))

    def _choose_migrants(self, members: ScoredPopulation, search: SearchContext) -> Candidates:
        count = self.transfer_count
        count = max(1, round(self.population / 10)) if count is None else count
        return members.candidates[search.rng.permutation(len(members))[:count]]

    def _describe_sizes(self, size: int) -> dict[str, float]:
        return {"target_size": self.population - size, "minion_size": size}
