"""All that follows from a run's records: its batches, failures, front and holdout values."""

from collections import Counter, deque
from collections.abc import Callable, Set
from dataclasses import replace
from typing import Any

import numpy as np

from minimoo.problem import Problem
from minimoo.records import Batch, BatchDetail, EvaluationRecord, Failure
from minimoo.run.archive import Archive, EvaluatedCandidates
from minimoo.run.result import Result

MAX_DETAIL_BYTES = 200 * 2**20  # of candidates and values; older batches keep only their summary


class RunHistory:
    """Takes records in any order. Batches and failures are listed in submission order.

    Attributes:
        holdout: The values on the holdout, by candidate key.
        full_count: The number of evaluations on the full data, failures included.
        elapsed: The run's time at the latest record.
    """

    def __init__(
        self,
        problem: Problem,
        population_size: int,
        observer: Callable[[EvaluationRecord], None] | None = None,
    ) -> None:
        """`observer` is called with each record on the full data."""
        self._problem, self._observer = problem, observer
        self.archive = Archive(problem, population_size)
        self.holdout: dict[int, dict[str, Any]] = {}
        self.has_success = False
        self.full_count, self.elapsed = 0, 0.0
        self._batches: dict[int, Batch] = {}  # by job number
        self._failures: dict[tuple[int, int], Failure] = {}  # by job number and index
        self._derived_failures: set[tuple[int, int]] = set()
        self._first_failure: tuple[Failure, BaseException] | None = None
        self._detailed_batches: deque[tuple[Batch, int]] = deque()  # with their bytes
        self._detail_bytes = 0
        self._charged_rows: Counter[int] = Counter()  # by job number

    def list_batches(self) -> list[Batch]:
        return [self._batches[number] for number in sorted(self._batches)]

    def count_failures(self, before: tuple[float, int] | None = None) -> int:
        """Return the number of failures, or of those `before` a job number and index.

        The latter excludes derived candidates, which fail together with their source.
        """
        if before is None:
            return len(self._failures)
        return sum(position < before for position in self._failures.keys() - self._derived_failures)

    def add_record(self, record: EvaluationRecord, archived_keys: Set[int] | None = None) -> None:
        """`archived_keys` limits the front to the candidates that a stored run had kept."""
        self.elapsed = max(self.elapsed, record.elapsed)
        if record.is_holdout:
            candidates = EvaluatedCandidates.from_record(record)
            values = candidates.to_value_dicts(self._problem)
            self.holdout.update(zip(candidates.keys.tolist(), values, strict=True))
        self._charged_rows[record.job] += record.charged_rows
        if record.is_full:
            self._add_to_archive(record, archived_keys)
        self._add_to_batch(record)
        self._add_failures(record)

    def require_success(self) -> None:
        """Raise the cause of the first failure, if every evaluation so far has failed."""
        if self._first_failure and not self.has_success:
            failure, cause = self._first_failure
            cause.add_note(
                f"All of the first {len(self._failures)} candidates failed. The first cause is "
                f"above, on {failure.rows:,} rows with {failure.params}."
            )
            raise cause

    def build_result(self, seconds: float, ending: str) -> Result:
        best, is_feasible = self.archive.get_best()
        solutions = best.to_solutions(self._problem)
        if self.holdout:
            pairs = zip(solutions, best.keys.tolist(), strict=True)
            solutions = [replace(item, holdout_values=self.holdout.get(key)) for item, key in pairs]
        return Result(
            front=solutions if is_feasible else [],
            nearest=[] if is_feasible else solutions,
            objectives=dict(self._problem.objectives),
            space=self._problem.space,
            passes=self._charged_rows.total() / self._problem.rows,
            seconds=seconds,
            failures=[self._failures[position] for position in sorted(self._failures)],
            history=self.list_batches(),
            ending=ending,
            rows=self._problem.rows,
            constraints=dict(self._problem.constraints),
            units=self._problem.units,
        )

    def _add_to_archive(self, record: EvaluationRecord, archived_keys: Set[int] | None) -> None:
        self.full_count += len(record.result)
        if self._observer:
            self._observer(record)
        if archived_keys is None:
            self.archive.add_candidates(EvaluatedCandidates.from_record(record))
        elif kept_keys := archived_keys & set(record.keys.tolist()):
            candidates = EvaluatedCandidates.from_record(record)
            self.archive.add_candidates(candidates[np.isin(candidates.keys, list(kept_keys))])

    def _add_to_batch(self, record: EvaluationRecord) -> None:
        """A job has one batch, however many records it has."""
        problem, result = self._problem, record.result
        indices, points, values = result.indices, record.points, result.values
        size = points.nbytes + values.nbytes
        if (batch := self._batches.get(record.job)) is None:
            batch = self._batches[record.job] = Batch(
                record.step,
                record.purpose,
                record.rows,
                0,
                0,
                0,
                0,
                record.notes,
                None,
                record.is_full,
            )
        elif earlier := batch.detail:
            indices = np.concatenate((earlier.indices, indices))
            order = indices.argsort()
            indices = indices[order]
            points = np.concatenate((earlier.points, points))[order]
            values = np.concatenate((earlier.values, values))[order]
        batch.count, batch.elapsed = batch.count + len(result), record.elapsed
        batch.seconds += float(result.seconds.sum())
        batch.passes = self._charged_rows[record.job] / problem.rows
        if len(indices) == batch.count:  # else its earlier detail has been discarded
            batch.detail = BatchDetail(
                points, values, problem.output_names, problem.space.to_params, indices
            )
        self._detailed_batches.append((batch, size))
        self._detail_bytes += size
        while self._detail_bytes > MAX_DETAIL_BYTES:
            oldest, size = self._detailed_batches.popleft()
            oldest.detail = None
            self._detail_bytes -= size

    def _add_failures(self, record: EvaluationRecord) -> None:
        result = record.result
        self.has_success |= len(result.reasons) < len(result)
        if not result.reasons:
            return
        indices = sorted(result.reasons)
        self._derived_failures |= {(record.job, i) for i in record.derived & result.reasons.keys()}
        params = self._problem.space.to_params(record.points[result.indices.searchsorted(indices)])
        for index, failed_params in zip(indices, params, strict=True):
            failure = Failure(failed_params, result.reasons[index], record.rows)
            self._failures[record.job, index] = failure
        if not self._first_failure and result.cause is not None:
            self._first_failure = self._failures[record.job, indices[0]], result.cause
