"""The best candidates that have been evaluated on the full data."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from minimoo.arrays import Floats, Ints, Mask, to_object_array
from minimoo.evolution import find_nondominated
from minimoo.evolution.subset_selection import select_subset
from minimoo.methods.population import compute_violation
from minimoo.problem import Problem
from minimoo.records import EvaluationRecord, Solution

MAX_FRONT_SIZE = 1000
NEAREST_COUNT = 10
# Filtering many candidates at once is far cheaper, but extra values may be large.
MAX_UNFILTERED, MAX_UNFILTERED_WITH_EXTRAS = 20_000, 100
PRIVATE = "minimoo."  # the prefix of extra values that the library passes to itself
CAVEAT = PRIVATE + "caveat"


@dataclass(frozen=True, eq=False)
class EvaluatedCandidates:
    """Candidates with all that `evaluate` returned for them, one per row."""

    keys: Ints
    points: Floats
    values: Floats  # shape (candidates, outputs)
    extras: NDArray[np.object_]  # a dict of other values, or None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Mask | slice) -> EvaluatedCandidates:
        return EvaluatedCandidates(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def from_record(record: EvaluationRecord) -> EvaluatedCandidates:
        """Return the candidates of `record` that did not fail."""
        result = record.result
        extras = np.empty(len(result), dtype=object)
        if result.extras:
            extras = to_object_array(list(map(result.extras.get, result.indices.tolist())))
        candidates = EvaluatedCandidates(record.keys, record.points, result.values, extras)
        return candidates[~np.isnan(result.values[:, 0])] if result.reasons else candidates

    @staticmethod
    def concatenate(parts: Sequence[EvaluatedCandidates]) -> EvaluatedCandidates:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return EvaluatedCandidates(*map(np.concatenate, columns))

    def to_value_dicts(self, problem: Problem) -> list[dict[str, Any]]:
        """Return each candidate's values by name, without the library's private ones."""
        dicts = [dict(zip(problem.output_names, row, strict=True)) for row in self.values.tolist()]
        for values, extras in zip(dicts, self.extras, strict=True):
            values |= {k: v for k, v in (extras or {}).items() if not str(k).startswith(PRIVATE)}
        return dicts

    def to_solutions(self, problem: Problem) -> list[Solution]:
        params, values = problem.space.to_params(self.points), self.to_value_dicts(problem)
        caveats = [(extras or {}).get(CAVEAT) for extras in self.extras]
        return list(map(Solution, params, values, [None] * len(self), caveats, strict=True))


class Archive:
    """Holds the front or, while nothing is feasible, the candidates with the least violation.

    Its content depends neither on the order in which results arrive nor on when it is read:
    only `thin_front` drops a candidate that is not dominated.
    """

    def __init__(self, problem: Problem, population_size: int) -> None:
        self._problem = problem
        self.max_size = max(MAX_FRONT_SIZE, population_size)
        points = np.empty((0, len(problem.space.encoding)))
        values = np.empty((0, len(problem.output_names)))
        empty = EvaluatedCandidates(np.empty(0, np.int64), points, values, np.empty(0, object))
        self._parts = [empty]
        self._unfiltered_count = 0

    def add_candidates(self, candidates: EvaluatedCandidates) -> None:
        self._parts.append(candidates)
        self._unfiltered_count += len(candidates)
        has_extras = len(candidates) and candidates.extras[0] is not None
        if self._unfiltered_count > (MAX_UNFILTERED_WITH_EXTRAS if has_extras else MAX_UNFILTERED):
            self.get_nondominated()

    def thin_front(self) -> None:
        """Keep only the best-spread `max_size` candidates."""
        self._parts = [self.get_best()[0]]

    def copy_state(self) -> Self:
        """Return a copy that later results do not change. It costs little until it is read."""
        frozen = copy.copy(self)
        frozen._parts = list(self._parts)
        return frozen

    def get_keys(self) -> Ints:
        """Return the keys of all candidates held, of which some may be dominated."""
        return np.concatenate([part.keys for part in self._parts])

    def get_nondominated(self) -> EvaluatedCandidates:
        """Return every candidate that `get_best` can still return, sorted, before any thinning."""
        if len(self._parts) > 1:
            pool = EvaluatedCandidates.concatenate(self._parts)
            objectives = self._problem.to_minimized(pool.values)
            violation = self._compute_violation(pool)
            kept = np.flatnonzero(find_nondominated(objectives, violation) | violation.all())
            kept = kept[np.unique(pool.keys[kept], return_index=True)[1]]
            if self._problem.derivation and self._problem.derivation.free_parameters:
                # Whole ranges of a threshold give equal values, and one of each is enough.
                kept = kept[np.sort(np.unique(pool.values[kept], axis=0, return_index=True)[1])]
            if violation.all():
                kept = kept[violation[kept].argsort(kind="stable")[:NEAREST_COUNT]]
            else:
                kept = kept[np.lexsort(objectives[kept].T[::-1])]
            self._parts, self._unfiltered_count = [pool[kept]], 0
        return self._parts[0]

    def get_best(self) -> tuple[EvaluatedCandidates, bool]:
        """Return at most `max_size` candidates, best first, and whether they are feasible."""
        best = self.get_nondominated()
        if len(best) > self.max_size:
            objectives = self._problem.to_minimized(best.values)
            best = best[np.sort(select_subset(objectives, self.max_size))]
        return best, not self._compute_violation(best[:1]).any()

    def get_front(self) -> EvaluatedCandidates:
        """Return the best candidates if they are feasible, and otherwise none."""
        best, is_feasible = self.get_best()
        return best if is_feasible else best[:0]

    def count_front(self) -> int:
        best = self.get_nondominated()
        return 0 if self._compute_violation(best[:1]).any() else min(self.max_size, len(best))

    def _compute_violation(self, candidates: EvaluatedCandidates) -> Floats:
        return compute_violation(self._problem.compute_constraint_values(candidates.values))
