"""The state of one submitted job, whose results may arrive in parts and in any order."""

from collections.abc import Mapping

import numpy as np

from minimoo.arrays import Floats, Ints, take_array_rows
from minimoo.methods.jobs import Job, JobResult
from minimoo.records import EvaluationRecord, EvaluationResult

RECHECK = "recheck"  # the purpose of jobs that validate a resumed run: not charged or recorded


class PendingJob:
    """A candidate is *queued*, then *assigned* to a worker or a request, and then finished.

    Attributes:
        number: The job's number in the history; 0 for a recheck.
        reserved_passes: Passes that the budget holds back from this job.
        is_blocking: Whether the method is suspended until the whole job has finished.
        undelivered: For any other job, the indices whose results the method has not received.
        is_truncated: Whether the budget has cancelled any candidate.
    """

    def __init__(
        self,
        job: Job,
        number: int,
        step: int,
        notes: Mapping[str, float],
        reserved_passes: float,
        is_blocking: bool,
        output_count: int,
        undelivered: Ints | None = None,
    ) -> None:
        self.job, self.number, self.step, self.notes = job, number, step, notes
        self.reserved_passes, self.is_blocking = reserved_passes, is_blocking
        self.is_charged = job.purpose != RECHECK and not job.sample.holdout
        count = len(job)
        self.values, self.seconds = np.empty((count, output_count)), np.zeros(count)
        self.is_unfinished = np.ones(count, dtype=bool)
        self.queued: Ints = np.arange(count)
        self.undelivered = self.queued if undelivered is None else undelivered
        self.assigned_count = 0
        self.is_truncated = False
        is_derived = job.is_derived
        self._is_group_end = None if is_derived is None else ~np.append(is_derived[1:], False)

    @property
    def unfinished_count(self) -> int:
        return len(self.queued) + self.assigned_count

    def count_groups(self, indices: Ints) -> int:
        """Return the number of derivation groups whose last candidate is in `indices`."""
        return (
            len(indices) if self._is_group_end is None else int(self._is_group_end[indices].sum())
        )

    def count_charged(self, indices: Ints) -> int:
        """Return how many candidates at `indices` cost passes: those that are not derived."""
        if self.job.is_derived is None:
            return len(indices)
        return int((~self.job.is_derived[indices]).sum())

    def select_groups(self, indices: Ints, count: int) -> Ints:
        """Return the first `count` derivation groups of the ascending `indices`."""
        if self._is_group_end is not None:
            ends = np.flatnonzero(self._is_group_end[indices])
            count = int(ends[count - 1]) + 1 if count <= len(ends) else len(indices)
        return indices[:count]

    def assign_candidates(self, count: int) -> Ints:
        """Return the indices of the next `count` queued candidates and the rest of their group."""
        if self.job.is_derived is not None:
            while count < len(self.queued) and self.job.is_derived[self.queued[count]]:
                count += 1
        indices, self.queued = self.queued[:count], self.queued[count:]
        self.assigned_count += len(indices)
        return indices

    def requeue_candidates(self, indices: Ints) -> None:
        self.assigned_count -= len(indices)
        self.queued = np.sort(np.concatenate((indices, self.queued)))

    def store_result(self, result: EvaluationResult) -> None:
        """Take the result of assigned candidates."""
        self.assigned_count -= len(result)
        if len(result) == len(self.values):
            self.values, self.seconds = result.values, result.seconds
            self.is_unfinished[:] = False
        else:
            self._store_values(result.indices, result.values, result.seconds)

    def store_known_values(self, indices: Ints, values: Floats, seconds: Floats | float) -> None:
        """Take values for queued candidates from the run file or the cache."""
        self._store_values(indices, values, seconds)
        self.queued = self.queued[self.is_unfinished[self.queued]]

    def cancel_queued(self, charged_count: int | None = None) -> Ints:
        """Cancel queued candidates, and return their indices.

        With `charged_count`, that many are kept, and so are the derived candidates among them.
        """
        kept_count = charged_count or 0
        if charged_count is not None and self.job.is_derived is not None:
            cumulative_counts = np.cumsum(~self.job.is_derived[self.queued])
            kept_count = int((cumulative_counts <= charged_count).sum())
        self.queued, cancelled = self.queued[:kept_count], self.queued[kept_count:]
        if len(cancelled):
            self.is_truncated = True
            self._drop_candidates(cancelled)
        return cancelled

    def cancel_assigned(self, indices: Ints) -> Ints:
        self.assigned_count -= len(indices)
        self._drop_candidates(indices)
        return indices

    def find_deliverable(self) -> Ints:
        return self.undelivered[~self.is_unfinished[self.undelivered]]

    def deliver_results(self, indices: Ints) -> JobResult:
        """Return the results of the finished candidates at `indices`, and mark them delivered."""
        count = len(indices)
        if count == len(self.values):
            self.undelivered = indices[:0]
            return JobResult(self.job, self.values, self.seconds)
        is_prefix = indices[-1] == self.undelivered[count - 1]
        self.undelivered = (
            self.undelivered[count:] if is_prefix else np.setdiff1d(self.undelivered, indices)
        )
        return JobResult(self.job[indices], self.values[indices], self.seconds[indices])

    def get_points(self, indices: Ints) -> Floats:
        points = self.job.candidates.points
        return points if len(indices) == len(points) else take_array_rows(points, indices)

    def build_record(self, result: EvaluationResult, elapsed: float) -> EvaluationRecord:
        job, indices = self.job, result.indices
        details = self.number, self.step, job.purpose, job.sample.key, job.sample.size, self.notes
        keys = job.candidates.keys[indices]
        derived = () if job.is_derived is None else indices[job.is_derived[indices]].tolist()
        points = self.get_points(indices)
        return EvaluationRecord(*details, elapsed, keys, points, result, frozenset(derived))

    def matches_record(self, record: EvaluationRecord) -> bool:
        """Return whether a stored record holds candidates of this job at their indices."""
        indices, keys = record.result.indices, self.job.candidates.keys
        if record.sample != self.job.sample.key or indices[-1] >= len(keys):
            return False
        return bool((keys[indices] == record.keys).all())

    def _drop_candidates(self, indices: Ints) -> None:
        self.is_unfinished[indices] = False
        self.undelivered = np.setdiff1d(self.undelivered, indices)

    def _store_values(self, indices: Ints, values: Floats, seconds: Floats | float) -> None:
        self.values[indices], self.seconds[indices] = values, seconds
        self.is_unfinished[indices] = False
