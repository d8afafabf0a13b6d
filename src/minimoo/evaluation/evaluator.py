"""Calling the user's function, in whichever process this runs."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minimoo.arrays import Floats, Ints, Mask
from minimoo.data import Sample
from minimoo.data.containers import ReadOnlyError
from minimoo.evaluation.arguments import SampleCopier, copy_params, find_mutable_parameters
from minimoo.evaluation.result_buffer import ResultBuffer
from minimoo.problem import Problem
from minimoo.records import EvaluationResult
from minimoo.space import Params
from minimoo.space.derivation import TrainingPlan

MAX_INITIAL_FAILURES = 20  # if so many fail before any succeeds, the function is at fault
TIME_SLICE = 0.2  # seconds of evaluation between updates of the budget and the display
MAX_TASK_SECONDS = 0.4  # after which a worker starts no more calls, and returns the rest
# A training stops after this share of the time that is left, since its derived candidates need time
# too. A run's first stops earlier, because their cost and that of the test are unknown.
TRAINING_SHARE, FIRST_TRAINING_SHARE = 0.85, 0.3


def get_batch_size(row_count: int) -> int:
    """Return the number of candidates for one vectorised call on `row_count` rows.

    Such a call usually creates arrays of candidates by rows. On few rows those should fit the CPU
    cache. On many, one read of the data for 24 candidates matters more, up to 128 MB per array.
    """
    return max(1, min(max(24, 2**17 // row_count), 2**24 // row_count))


@dataclass(frozen=True, eq=False)
class Task:
    """Part of a job, for one worker: candidates on a sample, or on one partition of the data."""

    indices: Ints  # within the job
    points: Floats
    batch_size: int  # candidates per call
    sample: Sample | None  # omitted for a worker that should have it already
    sample_id: tuple[str, int]
    partition: int | None = None
    is_derived: Mask | None = None  # as in `Job`
    seconds_left: float = math.inf  # of the time budget, when the task was assigned
    needs_result: bool = False  # whether the run has no result on the full data yet

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: Any) -> Task:
        is_derived = None if self.is_derived is None else self.is_derived[rows]
        return replace(
            self, indices=self.indices[rows], points=self.points[rows], is_derived=is_derived
        )

    def can_split_at(self, row: int) -> bool:
        """Return whether stopping before `row` keeps every derivation group together."""
        return self.is_derived is None or row >= len(self) or not self.is_derived[row]

    def plan_training(self, row: int, candidates: list[Params], elapsed: float) -> TrainingPlan:
        """Return the plan for `candidates[row]`, which starts `elapsed` seconds into the task."""
        end = next(end for end in range(row + 1, len(self) + 1) if self.can_split_at(end))
        is_derived = row > 0 and not self.can_split_at(row)
        share = FIRST_TRAINING_SHARE if self.needs_result else TRAINING_SHARE
        seconds = share * (self.seconds_left - elapsed)
        return TrainingPlan(is_derived, candidates[row + 1 : end], seconds, self.needs_result)


class Evaluator:
    """Runs tasks, and keeps the rows of the full data and of the latest `sample_capacity` samples.

    Attributes:
        buffer: The results of the running task, which another thread may read.
    """

    def __init__(self, problem: Problem, sample_capacity: int = 2) -> None:
        self.problem, self._sample_capacity = problem, sample_capacity
        self.buffer: ResultBuffer | None = None
        self._copiers: dict[tuple[str, int], SampleCopier] = {}  # oldest first
        self._mutable_parameters = find_mutable_parameters(problem.space)

    def run_task(self, task: Task, time_slice: float) -> EvaluationResult | None:
        """Return the results of the candidates that start within `time_slice` seconds.

        At least one is evaluated. The result is `None` if the task omits a sample that is not held.
        """
        if task.partition is not None:
            return self._run_partition(task, task.partition)
        if (copier := self._get_copier(task)) is None:
            return None
        keep_extras = copier.sample.selection is None
        self.buffer = buffer = ResultBuffer(self.problem.output_names, task.indices, keep_extras)
        with copier.rows, copier.validation:
            self._evaluate_candidates(task, copier, buffer, time_slice)
        return buffer.get_result()

    def _get_copier(self, task: Task) -> SampleCopier | None:
        copiers = self._copiers  # replaced and never modified, since Dask's threads share it
        if task.sample_id in copiers or task.sample is None:
            return copiers.get(task.sample_id)
        copiers = copiers | {task.sample_id: SampleCopier(self.problem, task.sample)}
        sample_ids = [key for key, copier in copiers.items() if copier.sample.selection]
        evicted = sample_ids[: -self._sample_capacity]
        self._copiers = {key: copier for key, copier in copiers.items() if key not in evicted}
        return copiers[task.sample_id]

    def _run_partition(self, task: Task, partition: int) -> EvaluationResult:
        """Return this partition's terms of the mean over all rows."""
        assert self.problem.stream
        start_time, terms, self.buffer = time.perf_counter(), [], None
        for sample, rows in self.problem.stream.iter_blocks(partition):
            buffer = ResultBuffer(self.problem.output_names, task.indices, keep_extras=False)
            block_task = replace(task, batch_size=min(task.batch_size, get_batch_size(sample.size)))
            copier = SampleCopier(self.problem, sample, rows)
            with copier.rows:
                self._evaluate_candidates(block_task, copier, buffer, math.inf)
            result = buffer.get_result()
            terms.append(replace(result, values=result.values * sample.fraction))
        seconds = np.full(len(task), (time.perf_counter() - start_time) / len(task))
        return replace(sum_results(terms), seconds=seconds)

    def _evaluate_candidates(
        self, task: Task, copier: SampleCopier, buffer: ResultBuffer, time_slice: float
    ) -> None:
        problem, count, batch_size = self.problem, len(task), task.batch_size
        copy_rows, mutable_parameters = copier.rows.copy_rows, self._mutable_parameters

        def call_evaluate(params: Any, **options: Any) -> Any:
            if mutable_parameters:
                params = copy_params(params, mutable_parameters)
            rows = copy_rows()
            try:
                if problem.takes_sample:
                    return problem.evaluate(params, rows, sample=copier.copy_sample(), **options)
                return problem.evaluate(params, rows)
            except ReadOnlyError:
                raise
            except Exception as error:
                return error

        candidates = [] if problem.vectorized else problem.space.to_params(task.points)
        task_start_time = start_time = time.perf_counter()
        deadline, may_stop = start_time + time_slice, time_slice < math.inf
        for start in range(0, count, batch_size):
            end = min(count, start + batch_size)
            if problem.vectorized:
                for rows in problem.space.group_by_active(task.points[start:end]):
                    self._evaluate_batch(call_evaluate, task.points, rows + start, buffer)
                end_time = time.perf_counter()
                buffer.seconds[start:end] = (end_time - start_time) / (end - start)
            else:
                if problem.takes_plan:
                    plan = task.plan_training(start, candidates, start_time - task_start_time)
                    outputs = call_evaluate(candidates[start], plan=plan)
                else:
                    outputs = call_evaluate(candidates[start])
                buffer.read_candidate(start, outputs)
                end_time = time.perf_counter()
                buffer.seconds[start] = end_time - start_time
            buffer.completed_count, start_time = end, end_time
            all_failed = len(buffer.causes) == end >= MAX_INITIAL_FAILURES
            if ((all_failed and may_stop) or end_time >= deadline) and task.can_split_at(end):
                break

    def _evaluate_batch(
        self, call_evaluate: Callable[[Any], Any], points: Floats, rows: Ints, buffer: ResultBuffer
    ) -> None:
        """A call that raises is bisected, so that only the candidates at fault fail."""
        returned = call_evaluate(self.problem.space.to_batch(points[rows]))
        if not isinstance(returned, Exception):
            buffer.read_batch(rows, returned)
        elif len(rows) == 1:
            buffer.record_failure(int(rows[0]), returned)
        else:
            del returned  # its traceback holds the user's arrays
            for half in np.array_split(rows, 2):
                self._evaluate_batch(call_evaluate, points, half, buffer)


def sum_results(terms: Sequence[EvaluationResult]) -> EvaluationResult:
    """Return the sum of results for the same candidates, added in order so that it repeats."""
    values, seconds = terms[0].values, terms[0].seconds
    for term in terms[1:]:
        values, seconds = values + term.values, seconds + term.seconds
    reasons = {index: reason for term in terms[::-1] for index, reason in term.reasons.items()}
    cause = next((term.cause for term in terms if term.cause is not None), None)
    return EvaluationResult(terms[0].indices, values, seconds, {}, reasons, cause)
