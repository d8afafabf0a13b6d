"""The results of a run, as plain data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from minimoo.arrays import Floats, Ints

FULL_KEY, HOLDOUT_KEY = "full", "holdout"  # the keys of the two samples that have no selection


@dataclass(frozen=True, eq=False)
class Solution:
    """`values` are what `evaluate` returned for `params` on the full data.

    A solution with a `caveat`, such as a model that predicts one class, is picked only on request.
    """

    params: dict[str, Any]
    values: dict[str, Any]
    holdout_values: dict[str, Any] | None = None
    caveat: str | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Solution) and _is_equal(vars(self), vars(other))


class Unit(NamedTuple):
    """How tables and charts display a value: multiplied by `sign`, under the name `label`."""

    label: str
    sign: int


@dataclass(frozen=True)
class Failure:
    """A candidate that raised or returned a non-finite value, on a sample of `rows` rows."""

    params: dict[str, Any]
    reason: str
    rows: int


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """The values of the candidates at `indices` of one job."""

    indices: Ints  # ascending
    values: Floats  # shape (candidates, outputs); a row of NaN for a failure
    seconds: Floats
    extras: dict[int, dict[str, Any]] = field(default_factory=dict)  # other values, by index
    reasons: dict[int, str] = field(default_factory=dict)  # of the failures, by index
    cause: BaseException | None = None  # of the first failure
    stopped: Sequence[int] = ()  # the indices for which `evaluate` raised `DeadlineError`

    def __len__(self) -> int:
        return len(self.indices)

    def drop_stopped(self) -> EvaluationResult:
        """Return the result without the candidates that a stopped training did not reach."""
        if not self.stopped:
            return self
        is_kept = ~np.isin(self.indices, self.stopped)
        arrays = self.indices[is_kept], self.values[is_kept], self.seconds[is_kept]
        return EvaluationResult(*arrays, self.extras, self.reasons, self.cause)

    @staticmethod
    def merge_results(parts: Sequence[EvaluationResult]) -> EvaluationResult:
        """Return one result in index order. A repeated index keeps its first values."""
        if len(parts) == 1:
            return parts[0]
        indices, rows = np.unique(
            np.concatenate([part.indices for part in parts]), return_index=True
        )
        return EvaluationResult(
            indices,
            np.concatenate([part.values for part in parts])[rows],
            np.concatenate([part.seconds for part in parts])[rows],
            {index: extras for part in parts for index, extras in part.extras.items()},
            {index: reason for part in parts for index, reason in part.reasons.items()},
            next((part.cause for part in parts if part.cause is not None), None),
            sorted({index for part in parts for index in part.stopped}),
        )


@dataclass(frozen=True, eq=False)
class EvaluationRecord:
    """A result with its job's details. A run's records determine its history and its front."""

    job: int  # counted from 1; a job may have many records
    step: int
    purpose: str
    sample: str  # the sample's key
    rows: int
    notes: Mapping[str, float]
    elapsed: float  # the run's seconds when the result arrived
    keys: Ints
    points: Floats
    result: EvaluationResult
    derived: frozenset[int] = frozenset()  # the indices of derived candidates, which cost no pass

    @property
    def charged_rows(self) -> int:
        """The rows that count towards the passes."""
        return 0 if self.is_holdout else self.rows * (len(self.result) - len(self.derived))

    @property
    def is_full(self) -> bool:
        return self.sample == FULL_KEY

    @property
    def is_holdout(self) -> bool:
        return self.sample == HOLDOUT_KEY

    @staticmethod
    def merge_records(parts: Sequence[EvaluationRecord]) -> EvaluationRecord:
        """Return the records of one job as one."""
        if len(parts) == 1:
            return parts[0]
        indices = np.concatenate([part.result.indices for part in parts])
        rows = np.unique(indices, return_index=True)[1]
        return replace(
            parts[-1],
            keys=np.concatenate([part.keys for part in parts])[rows],
            points=np.concatenate([part.points for part in parts])[rows],
            result=EvaluationResult.merge_results([part.result for part in parts]),
            derived=frozenset().union(*(part.derived for part in parts)),
        )


class BatchDetail(NamedTuple):
    """The candidates of a batch and their values, one row each."""

    points: Floats
    values: Floats
    output_names: list[str]
    to_params: Callable[[Floats], list[dict[str, Any]]]
    indices: Ints  # within the job


@dataclass(slots=True, eq=False)
class Batch:
    """An entry of the history: the `count` candidates of one job, evaluated on `rows` rows.

    `passes` and `seconds` are its cost, and `elapsed` is the run's time when it ended. `notes`
    holds what the method knew when it submitted the job. Batches may overlap in time.
    """

    step: int
    purpose: str
    rows: int
    count: int
    passes: float
    seconds: float
    elapsed: float
    notes: Mapping[str, float]
    detail: BatchDetail | None = field(repr=False)
    is_full: bool = field(default=False, repr=False)  # whether it was on the full data

    @property
    def params(self) -> list[dict[str, Any]] | None:
        """The candidates, or `None` if a very long run has discarded them."""
        return self.detail.to_params(self.detail.points) if self.detail else None

    @property
    def values(self) -> dict[str, Floats] | None:
        """Each objective and constraint on these rows, NaN for failures; `None` as for `params`."""
        if not self.detail:
            return None
        return dict(zip(self.detail.output_names, self.detail.values.T.copy(), strict=True))

    def summary(self) -> dict[str, Any]:
        """Return the scalar fields and the notes, as one row of a table."""
        names = ("step", "purpose", "rows", "count", "passes", "seconds", "elapsed")
        return {name: getattr(self, name) for name in names} | dict(self.notes)


def _is_equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_is_equal(first[k], second[k]) for k in first)
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return first is second or bool(first == second)
