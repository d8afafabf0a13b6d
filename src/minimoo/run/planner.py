"""Applies the cost model to the budget: what is left, what may start, and in what task sizes."""

import math
from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from minimoo.arrays import Floats
from minimoo.data import Sample
from minimoo.data.partitions import BLOCK_ROWS
from minimoo.evaluation.evaluator import MAX_TASK_SECONDS, get_batch_size
from minimoo.methods.jobs import JobResult
from minimoo.problem import Problem
from minimoo.records import EvaluationRecord
from minimoo.run.budget import Budget
from minimoo.run.cost_model import CostModel

TASK_ROUND_TRIPS = 25  # a task should last this many, so that messages cost little
MIN_COST_SHARE = 1e-12  # since the surrogate takes its logarithm
TASKS_PER_WORKER = 1.5  # that stay open, so that a worker finds its next one queued


class BudgetPlanner:
    """The methods' `BudgetView`, and the job queue's admission control.

    Passes are charged when a candidate is submitted, so they do not depend on timing. Without a
    time budget, the cost model affects only the size of tasks.
    """

    def __init__(self, budget: Budget, problem: Problem, count_front: Callable[[], int]) -> None:
        self.budget, self.cost_model = budget, CostModel(problem)
        self.is_timed, self.is_limited = budget.is_timed, budget.is_limited
        self.evaluation_count = 0  # finished
        self._problem, self._count_front = problem, count_front
        self._charged_rows = 0
        self._open_counts: Counter[int] = Counter()  # by sample size
        self._slot_count, self._round_trip_seconds = 1, 0.0
        self._reserved_seconds = 0.0

    def set_workers(self, count: int, round_trip_seconds: float) -> None:
        self._slot_count, self._round_trip_seconds = max(1, count), round_trip_seconds

    @property
    def is_in_process(self) -> bool:
        """Whether evaluations run without any executor's messages."""
        return not self._round_trip_seconds

    def reserve_seconds(self, seconds: float) -> None:
        """Hold `seconds` back for the caller's work after the search."""
        self._reserved_seconds = seconds

    def charge_candidates(self, row_count: int, count: int, charged_count: int) -> None:
        """Count submitted candidates, of which `charged_count` cost passes.

        Negative counts are for cancelled candidates.
        """
        self._charged_rows += row_count * charged_count
        self._count_open(row_count, count)

    def record_finished(self, record: EvaluationRecord, was_charged: bool) -> None:
        """Count a result. One from the run file has not been charged at its submission."""
        if record.is_holdout:
            return
        count = len(record.result)
        self.evaluation_count += count
        if was_charged:
            self._count_open(record.rows, -count)
        else:
            self._charged_rows += record.charged_rows
        if self.is_timed or self._round_trip_seconds:
            seconds = float(record.result.seconds.sum()) / self._slot_count
            self.cost_model.record_timing(record.rows, count, seconds, record.elapsed)

    # The view for methods. `BudgetView` documents it.

    @property
    def worker_count(self) -> int:
        return self._slot_count if self.is_timed else 1

    def left(self) -> float:
        return min(self._get_passes_left(), self._to_passes(self._get_uncommitted_seconds()))

    def get_total_passes(self) -> float:
        return min(self.budget.search_passes, self._to_passes(self.budget.search_seconds))

    def get_spent_passes(self) -> float:
        return self._charged_rows / self._problem.rows

    def get_spent_share(self) -> float:
        time_share = (
            1 - self.get_seconds_left() / self.budget.search_seconds if self.is_timed else 0
        )
        return min(1, max(time_share, self.get_spent_passes() / self.budget.search_passes))

    def is_time_limit_binding(self) -> bool:
        if not self.is_timed or self.budget.passes == math.inf:
            return self.is_timed
        pass_seconds = self.cost_model.pass_seconds
        return (
            pass_seconds < math.inf
            and self.get_seconds_left() < self._get_passes_left() * pass_seconds
        )

    def estimate_seconds(self, row_count: float) -> float:
        return self.cost_model.estimate_seconds(row_count)

    def estimate_passes(self, row_count: float) -> float:
        fraction = row_count / self._problem.rows
        if self.is_timed and self.cost_model.has_full_measurement and fraction < 1:
            return max(fraction, self._to_passes(self.estimate_seconds(row_count)))
        return fraction

    def count_affordable(self, row_count: int) -> float:
        count = self._get_passes_left() * self._problem.rows / row_count
        if self.is_timed and self.cost_model.has_measurements:
            return min(count, self._get_uncommitted_seconds() / self.estimate_seconds(row_count))
        return count

    def count_concurrent(self, row_count: int, job_size: int) -> int:
        if self.worker_count == 1:
            return 0
        batch_size = self._choose_batch_size(row_count, job_size, self.worker_count)
        task_size = self.choose_task_size(row_count, job_size, batch_size)
        return math.ceil(TASKS_PER_WORKER * self.worker_count * task_size)

    def compute_shares(self, result: JobResult) -> Floats:
        if self.is_time_limit_binding():
            shares: Floats = result.seconds / (self._slot_count * self.budget.search_seconds)
            return shares + MIN_COST_SHARE
        return np.full(len(result.job), result.job.sample.fraction / self.budget.search_passes)

    # Admission and task sizes

    def get_seconds_left(self) -> float:
        """Return the time until the search must end for the work after it to fit the budget."""
        reserved = self._reserved_seconds
        if holdout_seconds := self._estimate_holdout_seconds():
            reserved += self._count_front() * holdout_seconds
        return self.budget.search_seconds - self.budget.get_search_elapsed() - reserved

    def count_within_passes(self, row_count: int, requested: int, reserved_passes: float) -> int:
        """Return how many of `requested` candidates fit, with `reserved_passes` held back."""
        available_rows = (self.budget.search_passes - reserved_passes) * self._problem.rows
        return int(max(0, min((available_rows - self._charged_rows) / row_count, requested)))

    def count_within_seconds(
        self, sample: Sample, reserved_passes: float, assigned_counts: Mapping[int, int]
    ) -> float:
        """Return how many more candidates may start on `sample` under a time budget.

        Args:
            reserved_passes: Passes to hold back.
            assigned_counts: By sample size, the candidates that workers already have.
        """
        model, seconds = self.cost_model, self.get_seconds_left()
        assigned_count = sum(assigned_counts.values())
        # While the cost is unknown, each worker takes one candidate to measure it.
        free_count = self._slot_count - assigned_count if seconds > 0 else 0
        if not model.has_measurements:
            return free_count
        seconds -= reserved_passes * self._estimate_pass_seconds()
        if assigned_count:  # those that are running are half finished on average
            running_share = min(1, self._slot_count / assigned_count)
            seconds -= (1 - running_share / 2) * self._estimate_total_seconds(assigned_counts)
        if not sample.is_full:
            return model.count_sample_evaluations(seconds, sample.size)
        count = model.count_full_evaluations(seconds, self._estimate_holdout_seconds())
        # Free workers try the full data to measure it, unless that could use up the reserve.
        return count if model.has_full_measurement or reserved_passes else max(count, free_count)

    def choose_batch_size(self, sample: Sample, job_size: int) -> int:
        """Return the number of candidates per call of `evaluate` for a job on `sample`."""
        if self._problem.stream and sample.is_full:
            partition_count = len(self._problem.stream.partitions.sizes)
            chunk_count = math.ceil(self.worker_count / partition_count)
            return self._choose_batch_size(BLOCK_ROWS, job_size, chunk_count)
        return self._choose_batch_size(sample.size, job_size, self.worker_count)

    def choose_task_size(
        self, row_count: int, job_size: int, batch_size: int, queued_count: int = 0
    ) -> int:
        """Return the number of candidates to give one worker at a time.

        It is a multiple of `batch_size`, since a vectorised function may round differently in
        another batch. For a job that a method waits for, `queued_count` is what remains of it:
        its tasks start large and shrink, so that all workers finish together.
        """
        if not self.cost_model.has_measurements or not self._round_trip_seconds:
            return batch_size
        duration = self._slot_count * self.cost_model.estimate_evaluation_seconds(row_count)
        candidates_per_round_trip = self._round_trip_seconds / duration
        size = min(TASK_ROUND_TRIPS * candidates_per_round_trip, job_size / self._slot_count)
        size = max(size, candidates_per_round_trip, queued_count / (2 * self._slot_count))
        return batch_size * math.ceil(min(size, MAX_TASK_SECONDS / duration) / batch_size)

    def _count_open(self, row_count: int, change: int) -> None:
        self._open_counts[row_count] += change
        if not self._open_counts[row_count]:
            del self._open_counts[row_count]

    def _choose_batch_size(self, row_count: int, job_size: int, chunk_count: int) -> int:
        if not self._problem.vectorized:
            return 1
        return min(get_batch_size(row_count), math.ceil(job_size / chunk_count))

    def _get_passes_left(self) -> float:
        return self.budget.search_passes - self.get_spent_passes()

    def _get_uncommitted_seconds(self) -> float:
        if not self.is_timed or not self.cost_model.has_measurements:
            return math.inf
        return self.get_seconds_left() - self._estimate_total_seconds(self._open_counts)

    def _estimate_total_seconds(self, counts: Mapping[int, int]) -> float:
        return sum(count * self.estimate_seconds(row_count) for row_count, count in counts.items())

    def _to_passes(self, seconds: float) -> float:
        if self.is_timed and self.cost_model.has_full_measurement:
            return seconds / self._estimate_pass_seconds()
        return math.inf

    def _estimate_pass_seconds(self) -> float:
        """A candidate that joins the front is scored on the full data and then on the holdout."""
        return self.cost_model.pass_seconds + self._estimate_holdout_seconds()

    def _estimate_holdout_seconds(self) -> float:
        holdout = self._problem.holdout_sample
        if holdout and self.is_timed and self.cost_model.has_measurements:
            return self.estimate_seconds(holdout.size)
        return 0
