"""The search for feature subsets: its space, variation and method, all guided by rankings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from minimoo.arrays import Floats, Ints, Mask
from minimoo.evolution import Hybrid, Population
from minimoo.methods import Ladder, Method
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Job, Steps
from minimoo.methods.ladder.bayesian import BayesianState
from minimoo.methods.ladder.ladder import LadderState
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.families import ModelFamily, ModelSpec
from minimoo.ml.rankings import rank_features
from minimoo.run.budget import Budget
from minimoo.space import GeneEncoding, Params, Subset
from minimoo.space.choices import select_highest
from minimoo.validation import format_brief, validate_choice, validate_integer

MAX_FEATURES = 20_000
MAX_DOUBLING_SHARE = 0.65  # of the budget
PRIOR_EXPONENT = 2  # of the odds that give a candidate's prior weight
TOP_FEATURE_COUNT = 16  # features whose individual effect the surrogate learns


@dataclass(frozen=True)
class FeatureSpace:
    """The feature subsets on which to train `estimator`. `groups` names each column's feature."""

    estimator: Any
    groups: Sequence[Any]
    costs: Any = None  # of each feature, as a sequence or by name
    min_features: int = 1
    max_features: int | None = None
    add_rule_params: Callable[[ModelFamily], ModelFamily] | None = None  # in front of the subset

    def __post_init__(self) -> None:
        if len(self.groups) > MAX_FEATURES:
            raise ValueError(
                f"There are {len(self.groups):,} features; the limit is {MAX_FEATURES:,}. "
                "Screen them first, for example with SelectKBest."
            )
        validate_integer("min_features", self.min_features, 1, len(self._cost_array))
        if self.max_features is not None:
            validate_integer("max_features", self.max_features, self.min_features)

    @property
    def objective(self) -> str:
        """The name of the objective that measures a subset's size."""
        return "n_features" if self.costs is None else "cost"

    def prepare_search(
        self, validator: CrossValidator, budget: Budget, seed: int | None, method: Any
    ) -> tuple[ModelFamily, Method[Any]]:
        """Rank the features. Return the family of subsets, and `method` with a base for them."""
        seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed % 2**32
        rankings = [  # a feature has the rank of its best column
            np.array(list(dict.fromkeys(self._column_features[columns].tolist())))
            for columns in rank_features(self.estimator, validator, budget, seed)
        ]
        subset = RankedSubset(
            list(self._indices), self.min_features, self.max_features, rankings, self._cost_array
        )
        method = Doubling() if isinstance(method, Ladder | None) else method
        family = ModelFamily(self.create_spec, {"features": subset})
        family = self.add_rule_params(family) if self.add_rule_params else family
        if family.default_params:  # which must be complete, to be a useful candidate
            (genes,) = subset.build_doubling_genes()[:1]
            features = [name for name, gene in zip(subset.items, genes, strict=True) if gene > 0.5]
            family = replace(family, default_params=family.default_params | {"features": features})
        return family, replace(method, base=Stepwise(subset))

    def create_spec(self, params: Params) -> ModelSpec:
        """Return the estimator with the columns, the count and the cost of `params["features"]`."""
        indices = [self._indices[name] for name in params["features"]]
        columns = np.flatnonzero(np.isin(self._column_features, indices))
        cost = float(self._cost_array[indices].sum())
        values = {self.objective: cost, "n_features": len(indices)}
        return ModelSpec(self.estimator, columns, values)

    @cached_property
    def _indices(self) -> dict[Any, int]:
        return {name: index for index, name in enumerate(dict.fromkeys(self.groups))}

    @cached_property
    def _column_features(self) -> Ints:
        return np.array([self._indices[name] for name in self.groups])

    @cached_property
    def _cost_array(self) -> Floats:
        costs, names = self.costs, self._indices.keys()
        if costs is None:
            return np.ones(len(names))
        if hasattr(costs, "keys"):  # a dict or a pandas Series
            for name in costs.keys() - names if isinstance(costs, Mapping) else ():
                validate_choice("feature in `costs`:", name, names)
            if missing := [name for name in names if name not in costs]:
                raise ValueError(f"`costs` has no entry for the features {format_brief(missing)}.")
            costs = [costs[name] for name in names]
        array = np.asarray(costs, dtype=float)
        if array.shape != (len(names),) or not (np.isfinite(array) & (array >= 0)).all():
            raise ValueError(
                f"Expected {len(names)} costs of 0 or more, one for each feature; "
                f"got {format_brief(self.costs)}."
            )
        return array


@dataclass(frozen=True, eq=False)
class RankedSubset(Subset):
    """A subset whose random values are prefixes of `rankings`, with a log-uniform length."""

    rankings: Sequence[Ints] = field(default=(), repr=False)
    costs: Floats = field(default_factory=lambda: np.ones(1), repr=False)

    @cached_property
    def _relative_costs(self) -> Floats:
        """The costs divided by their mean, with an offset that makes them positive."""
        return np.asarray(self.costs / (self.costs.mean() or 1) + 0.01)

    @cached_property
    def _log_ranks(self) -> Floats:
        """The shape is (rankings + 1, items). The last row combines all rankings."""
        ranks = np.log1p(np.argsort(self.rankings, axis=1))
        combined = ranks.min(axis=0) + ranks.mean(axis=0)
        return np.vstack((ranks, np.log1p(combined.argsort().argsort())))

    @cached_property
    def log_odds(self) -> Floats:
        """Each item's log odds of inclusion, in a row for each ranking and weight of the costs."""
        cost_weights = (0, 0.4, 0.8) if np.ptp(self._relative_costs) else (0,)
        log_costs = np.log(self._relative_costs)
        return np.vstack([-self._log_ranks - weight * log_costs for weight in cost_weights])

    def shape_random_genes(self, genes: Floats, rng: np.random.Generator) -> None:
        low, high = np.log([max(1, self.min_size), self._max_count + 1])
        sizes = np.exp(rng.uniform(low, high, len(genes))).astype(int)
        genes[:] = select_highest(rng.choice(self.log_odds, len(genes)), sizes)

    def build_doubling_genes(self) -> Floats:
        """Return the genes of prefixes of the last ranking, with lengths that roughly double."""
        min_size = max(1, self.min_size)
        count = round(np.log2(self._max_count / min_size)) + 1
        sizes = np.unique(np.geomspace(min_size, self._max_count, count).round())
        return select_highest(np.tile(-self._log_ranks[-2], (len(sizes), 1)), sizes)

    def compute_prior(self, genes: Floats) -> Floats:
        """Return 1 for a prefix of a ranking, and less where lower ranks replace higher ones."""
        is_selected = genes > 0.5
        prefix_sums = np.cumsum(-np.sort(-self.log_odds), axis=1)[:, is_selected.sum(axis=1) - 1]
        log_ratios = self.log_odds @ is_selected.T - prefix_sums
        return np.asarray(np.exp(PRIOR_EXPONENT * log_ratios.max(axis=0)))

    def compute_features(self, genes: Floats) -> Floats:
        """Return indicators of the top items, and log omitted importance, log size and log cost."""
        is_selected = genes > 0.5
        importances = np.exp(-1.5 * self._log_ranks)
        omitted = ~is_selected @ importances.T + len(self.items) ** -0.5
        totals = omitted, is_selected.sum(axis=1), is_selected @ self._relative_costs
        top_items = is_selected[:, self._log_ranks[-1].argsort()[:TOP_FEATURE_COUNT]]
        return np.column_stack((0.2 * top_items, 0.4 * np.log(np.column_stack(totals))))


@dataclass(frozen=True)
class Stepwise:
    """A base whose offspring add, drop or swap a few features, guided by the rankings."""

    subset: RankedSubset

    def offspring(
        self, parents: Population, count: int, encoding: GeneEncoding, rng: np.random.Generator
    ) -> Floats:
        """Return mutations of a first parent that favour the features of a second parent."""
        genes = parents.genes[rng.integers(len(parents), size=(2, count))]
        rule_genes, subset_genes = np.split(
            genes, [genes.shape[2] - len(self.subset.items)], axis=2
        )
        first, second = subset_genes > 0.5
        log_odds = 3 * rng.choice(self.subset.log_odds, count) + 2 * second
        step_sizes = 1 + first.sum(axis=1) * rng.uniform(0, 0.6, count) ** 2
        operator_draw = rng.integers(3, size=count)  # 0 drops, 1 adds and 2 swaps
        added = _draw_items(log_odds, ~first, step_sizes * (operator_draw != 0), rng)
        dropped = _draw_items(-log_odds, first, step_sizes * (operator_draw != 1), rng)
        return np.hstack((rule_genes[0], np.where((first | added) & ~dropped, 0.75, 0.25)))

    def survivors(self, pool: Population, count: int, rng: np.random.Generator) -> Ints:
        return Hybrid().survivors(pool, count, rng)


class Doubling(Ladder):
    """A ladder that starts by evaluating the best 1, 2, 4, ... features on the full data.

    Samples hide the gain from many features. It stops when doubling no longer reduces the loss.
    """

    def start(self, search: SearchContext) -> Steps[LadderState]:
        state = yield from super().start(search)
        subset, budget = search.space["features"], search.costs
        assert isinstance(state, BayesianState)
        assert isinstance(subset, RankedSubset)
        strategy, losses = self.create_bayesian_strategy(search), []
        rule_genes = search.default_candidates.genes[:, : -len(subset.items)].ravel()
        for genes in subset.build_doubling_genes() if budget.get_total_passes() >= 6 else ():
            candidate = search.space.decode_genes(np.append(rule_genes, genes)[None], search.rng)
            job = strategy.add_variants(Job(candidate, search.full, "search"), state)
            state = yield from strategy.evaluate_job(state, job)
            losses.append(np.fmin.reduce(state.observations.scores[:, 0], initial=np.nan))
            if len(losses) > 3 and losses[-3] - losses[-1] < 0.02 * (losses[0] - losses[-1]):
                break
            next_cost = state.observations.costs[-len(job) :].sum() * (2 if budget.is_timed else 1)
            if budget.is_limited and budget.get_spent_share() + next_cost > MAX_DOUBLING_SHARE:
                break
        return state


def _draw_items(log_odds: Floats, eligible: Mask, counts: Floats, rng: np.random.Generator) -> Mask:
    """Return `counts` eligible items in each row, drawn without replacement by Gumbel top-k."""
    priority = np.where(eligible, log_odds + rng.gumbel(size=eligible.shape), -np.inf)
    return eligible & (select_highest(priority, counts.astype(int)) > 0.5)
