"""The operations that all methods are made of: draw a sample, create offspring, score, select."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from minimoo.arrays import Floats
from minimoo.data import MomentMatcher, Sample
from minimoo.evolution import Base, mutate
from minimoo.methods.cache import PENDING, UNKNOWN
from minimoo.methods.jobs import (
    Barrier,
    BudgetExhaustedError,
    BudgetView,
    Job,
    JobResult,
    JobSink,
    Steps,
)
from minimoo.methods.population import ScoredPopulation
from minimoo.problem import Problem
from minimoo.space import Candidates, Params
from minimoo.validation import format_brief

# Where offspring repeat known candidates, they are mutated again with a wide distribution, and
# then replaced by ever more random candidates, before the space counts as exhausted.
MUTATION_RETRIES, RETRY_MUTATION_INDEX = 4, 5
RANDOM_RETRY_SIZES = (100, 1000, 10_000)


class SearchContext:
    """What the steps of one run share. It is the argument `search` of a method's generators.

    Attributes:
        full: The sample of all rows.
        start_candidates: The user's `start`.
        default_candidates: The problem's `default_params`, as one candidate or none.
        portfolio: The candidates of the problem's `portfolio`.
        reserve: Passes that the run holds back for the method's `finish`.
        notes: Figures for the history and the display. Methods replace it and never edit it.
        finished: Set by a method when more search cannot improve the front.
        idle_callback: See `use_idle_workers`.
    """

    def __init__(
        self,
        problem: Problem,
        costs: BudgetView,
        jobs: JobSink,
        rng: np.random.Generator,
        start: Sequence[Params],
    ) -> None:
        self.problem, self.space, self.full = problem, problem.space, problem.full
        self.costs, self.jobs, self.cache, self.rng = costs, jobs, jobs.cache, rng
        self._matcher = MomentMatcher(problem.stream.cache if problem.stream else problem.data)
        random_genes = self.space.draw_genes(len(start), rng)
        self.start_candidates = self._complete_params(start, random_genes, "`start`")
        defaults = [problem.default_params] if problem.default_params else []
        central_genes = np.full((len(defaults), len(self.space.encoding)), 0.5)
        self.default_candidates = self._complete_params(defaults, central_genes, "the defaults")
        members = [member.params for member in problem.portfolio]
        central_genes = np.full((len(members), len(self.space.encoding)), 0.5)
        self.portfolio = self._complete_params(members, central_genes, "the portfolio")
        self.step = 0
        self.reserve = 0.0
        self.notes: Mapping[str, float] = {}
        self.finished = False
        self.idle_callback: Callable[[], None] | None = None

    def draw(self, rows: int, balanced: bool = False) -> Sample:
        """Return a new sample of about `rows` rows. A `balanced` one has the data's means."""
        matcher = self._matcher if balanced else None
        return self.problem.sampler.draw(rows, int(self.rng.integers(2**31)), matcher)

    def first(self, count: int) -> Candidates:
        """Return all of the user's `start`, followed by random candidates up to `count`."""
        random_count = max(0, count - len(self.start_candidates))
        return (self.start_candidates + self.draw_candidates(random_count)).drop_duplicates()

    def draw_candidates(self, count: int) -> Candidates:
        """Return `count` random candidates, which may repeat."""
        return self._decode_genes(self.space.draw_genes(count, self.rng))

    def filter_unknown(self, candidates: Candidates, sample: Sample) -> Candidates:
        """Return the distinct candidates that are neither evaluated nor pending on `sample`."""
        return candidates[self.cache.find_unknown(sample, candidates.keys)]

    def create_offspring(self, base: Base, parents: ScoredPopulation, count: int) -> Candidates:
        """Return up to `count` offspring that are unknown on their parents' sample."""
        sample, encoding = parents.sample, self.space.encoding
        if len(parents):
            shape = count + count // 8 + 1, len(encoding)  # some will be copies of a parent
            genes = base.offspring(parents.population, shape[0], encoding, self.rng)
            genes = np.asarray(genes, float)
            if genes.shape != shape or not np.isfinite(genes).all():
                raise ValueError(
                    f"{type(base).__name__}.offspring must return finite genes of shape {shape}; "
                    f"got shape {genes.shape}: {format_brief(genes)}."
                )
        else:
            genes = self.space.draw_genes(count, self.rng)

        def keep_unknown(candidates: Candidates) -> Candidates:
            return candidates[self.cache.find_unknown(sample, candidates.keys)[:count]]

        offspring = keep_unknown(self._decode_genes(genes))
        for _ in range(MUTATION_RETRIES):
            if len(offspring) == count:
                return offspring
            genes = mutate(genes, encoding, self.rng, index=RETRY_MUTATION_INDEX)
            offspring = keep_unknown(offspring + self._decode_genes(genes))
        for size in RANDOM_RETRY_SIZES:
            if len(offspring) >= count / 2:
                break
            offspring = keep_unknown(offspring + self.draw_candidates(size))
        self.finished |= sample.is_full and not len(offspring)
        return offspring

    def score(
        self, candidates: Candidates, sample: Sample, purpose: str
    ) -> Steps[ScoredPopulation]:
        """Return the scores on `sample`, without failures. Only unknown ones are evaluated."""
        if len(unknown := self.filter_unknown(candidates, sample)):
            yield Job(unknown, sample, purpose)
        if PENDING in self.cache.find_indices(sample, candidates.keys):
            yield Barrier()
            if UNKNOWN in self.cache.find_indices(sample, candidates.keys):  # it was cancelled
                raise BudgetExhaustedError
        return self._to_scored(candidates, self.cache.get_values(sample, candidates.keys), sample)

    def select_survivors(self, base: Base, pool: ScoredPopulation, count: int) -> ScoredPopulation:
        """Return the best `count` members of `pool`, or all if it has fewer, best first."""
        count = min(count, len(pool))
        if not count:
            return pool[:0]
        rows = np.asarray(base.survivors(pool.population, count, self.rng))
        if rows.shape != (count,) or rows.dtype.kind not in "iu":
            raise ValueError(
                f"{type(base).__name__}.survivors must return {count} row indices; "
                f"got {format_brief(rows)} of shape {rows.shape}."
            )
        return pool[rows]

    def evolve(self, base: Base, parents: ScoredPopulation, size: int) -> Steps[ScoredPopulation]:
        """Return the next generation on the parents' sample: `size` survivors of `size` offspring
        and their parents."""
        pool = parents
        if len(offspring := self.create_offspring(base, parents, size)):
            values = yield Job(offspring, parents.sample, "search")
            pool += self._to_scored(offspring, values, parents.sample)
        return self.select_survivors(base, pool, size)

    def submit_job(self, job: Job) -> None:
        """Queue `job` and continue. Its results come from a later `Wait`."""
        if len(job):
            self.jobs.submit_job(job, self.step, self.notes, self.reserve)

    def to_population(self, result: JobResult) -> ScoredPopulation:
        """Return the candidates of `result` that did not fail, with their scores."""
        return self._to_scored(result.job.candidates, result.values, result.job.sample)

    @contextmanager
    def use_idle_workers(self, callback: Callable[[], None]) -> Iterator[None]:
        """Have `callback` called as results arrive while the method waits for a yielded job.

        It may submit jobs and take their results. When it runs depends on timing, so it is only for
        runs with several workers and a time budget.
        """
        self.idle_callback = callback
        try:
            yield
        finally:
            self.idle_callback = None

    def get_state(self) -> dict[str, Any]:
        """Return what a checkpoint must hold of this object."""
        return {
            "step": self.step,
            "generator": self.rng.bit_generator.state,
            "search": [self.reserve, self.notes, self.finished],
        }

    def restore_state(self, state: Mapping[str, Any]) -> None:
        self.step, self.rng.bit_generator.state = state["step"], state["generator"]
        self.reserve, self.notes, self.finished = state["search"]

    def _to_scored(
        self, candidates: Candidates, values: Floats, sample: Sample
    ) -> ScoredPopulation:
        if (failed := np.isnan(values[:, 0])).any():
            candidates, values = candidates[~failed], values[~failed]
        objectives = self.problem.to_minimized(values)
        constraint_values = self.problem.compute_constraint_values(values)
        return ScoredPopulation(candidates, objectives, constraint_values, sample)

    def _complete_params(self, params: Sequence[Params], genes: Floats, source: str) -> Candidates:
        """Parameters that a dict of `params` leaves out take their values from `genes`."""
        candidates = self.space.decode_genes(genes, self.rng)
        return self._repair_candidates(self.space.assign_params(candidates, params, source))

    def _decode_genes(self, genes: Floats) -> Candidates:
        return self._repair_candidates(self.space.decode_genes(genes, self.rng))

    def _repair_candidates(self, candidates: Candidates) -> Candidates:
        if self.problem.repair is None:
            return candidates
        repaired = list(map(self.problem.repair, self.space.to_params(candidates.points)))
        return self.space.assign_params(candidates, repaired, "`repair`")
