"""The open jobs of a run: admission to the budget, assignment, recording and delivery."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from minimoo.arrays import Ints
from minimoo.evaluation.evaluator import MAX_INITIAL_FAILURES
from minimoo.methods.cache import PENDING, EvaluationCache
from minimoo.methods.jobs import Job, JobResult
from minimoo.records import EvaluationRecord, EvaluationResult
from minimoo.run.checkpoint import OpenJob
from minimoo.run.history import RunHistory
from minimoo.run.pending_job import RECHECK, PendingJob
from minimoo.run.planner import BudgetPlanner
from minimoo.store.writer import RunFileWriter


class JobQueue:
    """Implements `JobSink` for methods, and hands candidates to whoever evaluates them.

    A resumed method submits its jobs since the checkpoint again, and their results are *replayed*
    from the run file. If it diverges, as with a new budget, the remaining records still count.

    Attributes:
        unfinished: The jobs with queued or assigned candidates, oldest first.
        undelivered: The non-blocking jobs with results that the method has not received.
        is_exhausted: Whether the budget has truncated a non-blocking job, and the method has not
            received a `BudgetExhaustedError` for it.
    """

    def __init__(
        self,
        output_count: int,
        planner: BudgetPlanner,
        history: RunHistory,
        writer: RunFileWriter | None,
    ) -> None:
        self.cache = EvaluationCache(output_count)
        self.job_count = 0
        self.unfinished: list[PendingJob] = []
        self.undelivered: list[PendingJob] = []
        self.is_exhausted = False
        self._output_count, self._planner = output_count, planner
        self._history, self._writer = history, writer
        self._replay_records: dict[int, EvaluationRecord] = {}  # by job number
        self._ignores_deadline = False
        #: The extra values from the validation of a resumed run, by sample key and candidate key.
        self.recheck_extras: dict[str, dict[int, dict[str, Any]]] = {}

    # Submission

    def submit_job(
        self, job: Job, step: int, notes: Mapping[str, float], reserved_passes: float
    ) -> None:
        cache_indices = self.cache.find_indices(job.sample, job.candidates.keys)
        if PENDING in cache_indices:
            job = job[cache_indices != PENDING]
        if len(job):
            pending = self._create_pending(job, step, notes, reserved_passes, is_blocking=False)
            self._admit_job(pending, may_be_cached=bool(cache_indices.max() >= 0))

    def submit_blocking_job(
        self, job: Job, step: int, notes: Mapping[str, float], reserved_passes: float
    ) -> PendingJob:
        """Queue `job`, whose candidates must be unknown, and return it to wait on."""
        pending = self._create_pending(job, step, notes, reserved_passes, is_blocking=True)
        self._admit_job(pending, may_be_cached=False)
        return pending

    def ignore_deadline(self) -> None:
        self._ignores_deadline = True

    def _create_pending(
        self,
        job: Job,
        step: int,
        notes: Mapping[str, float],
        reserved_passes: float,
        is_blocking: bool,
    ) -> PendingJob:
        number = 0
        if job.purpose != RECHECK:
            number = self.job_count = self.job_count + 1
        pending = PendingJob(
            job, number, step, notes, reserved_passes, is_blocking, self._output_count
        )
        if record := self._replay_records.get(number):
            if pending.matches_record(record):
                result = self._replay_records.pop(number).result
                pending.store_known_values(result.indices, result.values, result.seconds)
                self._add_record(record, was_charged=False)
            else:
                self.end_replay(pending)
        return pending

    def _admit_job(self, pending: PendingJob, may_be_cached: bool) -> None:
        job = pending.job
        if may_be_cached:
            self._fill_from_cache(pending)
        if pending.is_charged:
            pending.cancel_queued(self._count_within_passes(pending))
            self._charge_candidates(pending, pending.queued)
        if not pending.is_blocking:
            self.cache.mark_pending(job.sample, job.candidates.keys[pending.queued])
            self.is_exhausted |= pending.is_truncated
            self.undelivered.append(pending)
        if pending.unfinished_count:
            self.unfinished.append(pending)

    def _count_within_passes(self, pending: PendingJob) -> int:
        requested = pending.count_charged(pending.queued)
        row_count = pending.job.sample.size
        return self._planner.count_within_passes(row_count, requested, pending.reserved_passes)

    def _charge_candidates(self, pending: PendingJob, indices: Ints, sign: int = 1) -> None:
        counts = sign * len(indices), sign * pending.count_charged(indices)
        self._planner.charge_candidates(pending.job.sample.size, *counts)

    def _fill_from_cache(self, pending: PendingJob) -> None:
        sample, keys = pending.job.sample, pending.job.candidates.keys
        known = pending.queued[self.cache.find_indices(sample, keys[pending.queued]) >= 0]
        pending.store_known_values(known, self.cache.get_values(sample, keys[known]), 0)

    # Evaluation

    def assign_candidates(
        self, get_size: Callable[[PendingJob], int]
    ) -> tuple[PendingJob, Ints] | None:
        """Return the oldest job that can proceed, and its next `get_size` candidate indices."""
        for pending in self.unfinished:
            if len(pending.queued) and (count := self._count_startable(pending)):
                return pending, pending.assign_candidates(min(count, get_size(pending)))
        return None

    def record_result(self, pending: PendingJob, result: EvaluationResult) -> None:
        """Take the result of assigned candidates. Those that a stopped training missed are dropped.

        Raises:
            Exception: The first failure's cause, if the run's first candidates have all failed.
        """
        if result.stopped:
            self._release_candidates(pending, pending.cancel_assigned(np.array(result.stopped)))
            result = result.drop_stopped()
        pending.store_result(result)
        if not pending.unfinished_count:
            self.unfinished.remove(pending)
        if not len(result):
            return
        if pending.job.purpose == RECHECK:
            self._keep_recheck_extras(pending.job, result)
            return
        record = pending.build_record(result, self._planner.budget.get_search_elapsed())
        self._add_record(record, was_charged=True)
        if self._writer:
            self._writer.add_record(record, pending.job.sample, self._planner.is_in_process)
        if not self._history.has_success and self._count_initial_failures() >= MAX_INITIAL_FAILURES:
            self._history.require_success()

    def cancel_unaffordable(self) -> None:
        """Cancel the queued candidates if none is running and none can start in time."""
        if not self._planner.is_timed or any(pending.assigned_count for pending in self.unfinished):
            return
        if not any(map(self._count_startable, self.unfinished)):
            self.abandon_jobs()

    def can_abandon(self) -> bool:
        """Return whether every unfinished job is subject to the time budget."""
        return not self._ignores_deadline and all(pending.is_charged for pending in self.unfinished)

    def abandon_jobs(self) -> None:
        """Cancel every unfinished candidate. Results of assigned ones must not be recorded."""
        for pending in list(self.unfinished):
            assigned = np.setdiff1d(np.flatnonzero(pending.is_unfinished), pending.queued)
            pending.requeue_candidates(assigned)
            self._cancel_queued(pending)

    def _cancel_queued(self, pending: PendingJob, charged_count: int | None = None) -> None:
        self._release_candidates(pending, pending.cancel_queued(charged_count))
        self.is_exhausted |= pending.is_truncated and not pending.is_blocking
        if not pending.unfinished_count:
            self.unfinished.remove(pending)

    def _release_candidates(self, pending: PendingJob, cancelled: Ints) -> None:
        self._charge_candidates(pending, cancelled, sign=-1)
        self.cache.discard_pending(pending.job.sample, pending.job.candidates.keys[cancelled])

    def _count_startable(self, pending: PendingJob) -> int:
        if not self._planner.is_timed or not pending.is_charged or self._ignores_deadline:
            return len(pending.queued)
        assigned_counts: Counter[int] = Counter()
        for other in self.unfinished:
            if other.assigned_count:
                assigned_counts[other.job.sample.size] += other.assigned_count
        count = self._planner.count_within_seconds(
            pending.job.sample, pending.reserved_passes, assigned_counts
        )
        return int(max(0, min(count, len(pending.queued))))

    def _add_record(self, record: EvaluationRecord, was_charged: bool) -> None:
        self.cache.add_values(record.sample, record.keys, record.result.values)
        self._planner.record_finished(record, was_charged)
        self._history.add_record(record)

    def _keep_recheck_extras(self, job: Job, result: EvaluationResult) -> None:
        if job.sample.is_full or job.sample.holdout:
            extras = self.recheck_extras.setdefault(job.sample.key, {})
            for index in set(result.indices.tolist()) - result.reasons.keys():
                extras[int(job.candidates.keys[index])] = result.extras.get(index, {})

    def _count_initial_failures(self) -> int:
        """Workers report quick failures first, so only those before all open candidates count."""
        positions = [(job.number, int(job.is_unfinished.argmax())) for job in self.unfinished]
        return self._history.count_failures(before=min(positions, default=(math.inf, 0)))

    # Delivery

    def count_unfinished_groups(self) -> int:
        return sum(job.count_groups(np.flatnonzero(job.is_unfinished)) for job in self.unfinished)

    def get_open_jobs(self) -> list[Job]:
        jobs = (pending.job[pending.undelivered] for pending in self.undelivered)
        return [job for job in jobs if len(job)]  # the budget may have cancelled all of one

    def can_deliver(self, max_open: int) -> bool:
        """Return whether the condition of `Wait(max_open)` holds."""
        if self._planner.is_timed:
            return self.count_unfinished_groups() <= max_open if max_open else not self.unfinished
        selection = self._select_oldest(max_open)
        return not any(pending.is_unfinished[indices].any() for pending, indices in selection)

    def deliver_results(self, max_open: int) -> list[JobResult]:
        """Return the results for `Wait(max_open)`, once `can_deliver` holds."""
        if self._planner.is_timed:
            return self.take_results()
        return self._deliver_selection(self._select_oldest(max_open))

    def take_results(self) -> list[JobResult]:
        return self._deliver_selection((job, job.find_deliverable()) for job in self.undelivered)

    def clear_exhaustion(self) -> None:
        self.is_exhausted = False

    def _select_oldest(self, max_open: int) -> list[tuple[PendingJob, Ints]]:
        """Return the undelivered candidates in submission order, but for the last `max_open`."""
        counts = [pending.count_groups(pending.undelivered) for pending in self.undelivered]
        surplus, selection = sum(counts) - max_open, []
        for pending, count in zip(self.undelivered, counts, strict=True):
            if surplus > 0:
                selection.append((pending, pending.select_groups(pending.undelivered, surplus)))
            surplus -= count
        return selection

    def _deliver_selection(self, selection: Iterable[tuple[PendingJob, Ints]]) -> list[JobResult]:
        results = [
            pending.deliver_results(indices) for pending, indices in selection if len(indices)
        ]
        self.undelivered = [pending for pending in self.undelivered if len(pending.undelivered)]
        return results

    # Resuming

    @property
    def is_replaying(self) -> bool:
        return bool(self._replay_records)

    def begin_replay(self, job_count: int, records: Iterable[EvaluationRecord]) -> None:
        """Continue after job `job_count`, and answer later jobs from `records` where they match."""
        self.job_count, self.recheck_extras = job_count, {}
        self._replay_records = {record.job: record for record in records}

    def restore_record(self, record: EvaluationRecord, is_cached: bool) -> None:
        """Charge a record from before the checkpoint, which the history already has."""
        if is_cached:
            self.cache.add_values(record.sample, record.keys, record.result.values)
        self._planner.record_finished(record, was_charged=False)

    def reopen_job(
        self, stored: OpenJob, reserved_passes: float, record: EvaluationRecord | None
    ) -> None:
        """Restore a job that was open at the checkpoint, with its `record` if it has one."""
        details = stored.job, stored.number, stored.step, stored.notes
        pending = PendingJob(
            *details, reserved_passes, False, self._output_count, stored.undelivered
        )
        if record:
            result = record.result
            pending.store_known_values(result.indices, result.values, result.seconds)
        self._admit_job(pending, may_be_cached=True)

    def end_replay(self, diverged: PendingJob | None = None) -> None:
        """Add the records that the method has not asked for, before anything new is evaluated.

        Args:
            diverged: A job, not admitted yet, that differs from the record of its number.
        """
        if not self._replay_records:
            return
        self.job_count = max(self.job_count, *self._replay_records)
        for record in self._replay_records.values():
            self._add_record(record, was_charged=False)
        self._replay_records = {}
        # The history only grows at its end, and those records have used some of the budget.
        for pending in [*self.unfinished, *filter(None, [diverged])]:
            self.job_count += 1
            pending.number = self.job_count
            if pending is diverged or not pending.is_charged:
                self._fill_from_cache(pending)
            else:
                self._readmit_job(pending)
        self.unfinished = [pending for pending in self.unfinished if pending.unfinished_count]

    def _readmit_job(self, pending: PendingJob) -> None:
        """Apply the present cache and budget to the queued candidates of an admitted job."""
        self._charge_candidates(pending, pending.queued, sign=-1)
        self._fill_from_cache(pending)
        count = self._count_within_passes(pending)
        self._charge_candidates(pending, pending.queued)
        self._cancel_queued(pending, count)
