"""`optimize`, and its loop that connects the scheduler to an executor."""

import logging
import math
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from minimoo.arrays import Ints
from minimoo.data import Sample
from minimoo.evaluation.config import ExecutorConfig
from minimoo.evaluation.dispatch import Dispatcher, Progress
from minimoo.evaluation.evaluator import TIME_SLICE, Evaluator, Task
from minimoo.evaluation.executor import Executor, SerialExecutor
from minimoo.methods import Method
from minimoo.problem import Problem
from minimoo.records import EvaluationRecord
from minimoo.report.front_table import summarize_failures
from minimoo.report.run_summary import OVERRUN_TOLERANCE
from minimoo.run.budget import Budget
from minimoo.run.lifecycle import Callback
from minimoo.run.pending_job import PendingJob
from minimoo.run.planner import TASKS_PER_WORKER
from minimoo.run.progress import open_progress_display
from minimoo.run.result import Result
from minimoo.run.scheduler import Scheduler
from minimoo.run.warm_start import Start
from minimoo.store.writer import StorePath
from minimoo.validation import reject_unknown_options

MIN_TIME_SLICES = 25  # per time budget, so that a serial run checks its deadline often enough


@reject_unknown_options
def optimize(
    problem: Problem,
    *,
    method: Method[Any] | None = None,
    seconds: float | None = None,
    passes: float | None = None,
    seed: int | None = None,
    workers: Any = None,
    evaluation_timeout: float | None = None,
    store: StorePath | None = None,
    start: Start = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Result:
    """Return the best trade-offs of `problem`. Ctrl-C returns what is known so far.

    Args:
        method: `Ladder()`, the default, `Minions()` or `FullData()`.
        seconds: A budget of wall time, final scoring included.
        passes: A budget of work: one pass is one candidate on all rows. The first budget to be
            spent ends the run; with neither, it ends when the front stops improving.
        seed: With `passes` alone, one seed gives one result, whatever the workers.
        workers: A number of local processes, a Dask client, or a Dask scheduler's address.
        evaluation_timeout: Seconds for one call of `evaluate`, after which its candidate fails.
        store: The path of a run file. If it exists the run resumes, and the budget is the total.
        start: Complete or partial parameter dicts, or an earlier `Result`, to start from.
        callback: Called with a `Snapshot` after each step. Returning True ends the search.
        progress: Whether to show progress; by default, on a terminal and in a notebook.
    """
    config, budget = ExecutorConfig(workers, evaluation_timeout), Budget(seconds, passes)
    scheduler = Scheduler(
        problem, budget, method=method, seed=seed, store=store, start=start, callback=callback
    )
    return run_search(scheduler, config, progress)


def run_search(scheduler: Scheduler, config: ExecutorConfig, progress: bool | None) -> Result:
    """Evaluate all that `scheduler` asks for, close it, and return the result.

    Ctrl-C ends the search and returns what is known so far.
    """
    with closing(scheduler):
        try:
            with open_progress_display(scheduler, progress) as refresh_display:
                _start_executor_and_run(scheduler, config, refresh_display)
        except KeyboardInterrupt:
            pass
        except Exception as error:
            scheduler.attach_result(error)
            raise
        scheduler.finalize_front()
        result = scheduler.build_result()
    logger = logging.getLogger("minimoo")
    if result.failures:
        logger.warning("%s", summarize_failures(result.failures))
    if overrun := result.describe_overrun():
        logger.warning("The search ended %s.", overrun)
    return result


def _start_executor_and_run(
    scheduler: Scheduler, config: ExecutorConfig, refresh_display: Callable[[], None]
) -> None:
    budget, start_time = scheduler.budget, scheduler.budget.get_elapsed()
    executor: Executor
    if config:
        executor = config.create_executor(scheduler.problem)
    else:  # jobs on two samples never alternate here, so one sample's rows are enough
        time_slice = min(TIME_SLICE, budget.search_seconds / MIN_TIME_SLICES)
        executor = SerialExecutor(Evaluator(scheduler.problem, sample_capacity=1), time_slice)
    with closing(executor):
        scheduler.planner.cost_model.exclude_seconds(budget.get_elapsed() - start_time)
        _Driver(scheduler, executor).run_loop(refresh_display)


class _Driver:
    def __init__(self, scheduler: Scheduler, executor: Executor) -> None:
        self._scheduler, self._queue, self._planner = scheduler, scheduler.queue, scheduler.planner
        self._executor = executor
        self._dispatcher = Dispatcher[PendingJob](executor, scheduler.problem.output_names)
        self._last_partial: tuple[Task | None, int] = None, 0  # and how many it has written
        if scheduler.writer and isinstance(executor, SerialExecutor):
            scheduler.writer.set_partial_source(self._take_partial_record)

    def run_loop(self, refresh_display: Callable[[], None]) -> None:
        scheduler, dispatcher, executor = self._scheduler, self._dispatcher, self._executor
        try:
            while True:
                self._planner.set_workers(executor.worker_count, executor.round_trip_seconds)
                if scheduler.can_advance():
                    if executor.worker_count > 1 and not self._queue.is_replaying:
                        self._assign_tasks()  # for the workers to run while the method computes
                    with dispatcher.dispatch_in_background():
                        scheduler.advance_method()
                if scheduler.is_finished:
                    return
                self._assign_tasks()
                self._record_progress(dispatcher.collect_progress())
                if self._planner.is_timed and self._should_abandon():
                    dispatcher.abandon_tasks()
                    self._queue.abandon_jobs()
                refresh_display()
        except BaseException:
            self._record_progress(dispatcher.take_progress())
            if partial := self._get_partial_progress():
                self._record_progress([partial[1]])
            raise

    def _assign_tasks(self) -> None:
        while self._dispatcher.has_capacity():
            if not (assignment := self._queue.assign_candidates(self._choose_task_size)):
                return
            pending, indices = assignment
            task, stream = self._build_task(pending, indices), self._scheduler.problem.stream
            if stream and pending.job.sample.is_full:
                self._dispatcher.add_partitioned_task(task, pending, len(stream.partitions.sizes))
            else:
                self._dispatcher.add_task(task, pending)

    def _choose_task_size(self, pending: PendingJob) -> int:
        job, queued_count = pending.job, len(pending.queued)
        is_partitioned = self._scheduler.problem.stream and job.sample.is_full
        if is_partitioned or not self._executor.round_trip_seconds:
            return queued_count
        batch_size = self._planner.choose_batch_size(job.sample, len(job))
        if pending.is_blocking:
            return self._planner.choose_task_size(
                job.sample.size, len(job), batch_size, queued_count
            )
        # A small job among several open ones need not be spread over all workers.
        shared_count = max(len(job), int(self._queue.count_unfinished_groups() / TASKS_PER_WORKER))
        return self._planner.choose_task_size(job.sample.size, shared_count, batch_size)

    def _build_task(self, pending: PendingJob, indices: Ints) -> Task:
        job, sample, seconds_left, needs_result = pending.job, pending.job.sample, math.inf, False
        if self._scheduler.problem.takes_plan and self._queue.can_abandon():
            seconds_left = self._planner.get_seconds_left()
            needs_result = not len(self._scheduler.history.archive.get_nondominated())
        return Task(
            indices,
            pending.get_points(indices),
            self._planner.choose_batch_size(sample, len(job)),
            sample,
            (sample.key, sample.seed),
            is_derived=None if job.is_derived is None else job.is_derived[indices],
            seconds_left=seconds_left,
            needs_result=needs_result,
        )

    def _record_progress(self, updates: Iterable[Progress[PendingJob]]) -> None:
        for pending, result, unevaluated_indices in updates:
            if result:
                self._queue.record_result(pending, result)
            if unevaluated_indices is not None:
                pending.requeue_candidates(unevaluated_indices)

    def _should_abandon(self) -> bool:
        """Return whether to give up the running evaluations, since the time budget has ended.

        They may finish within the tolerance on `seconds`, while they occupy half of the workers.
        """
        seconds_left, worker_count = self._planner.get_seconds_left(), self._executor.worker_count
        if seconds_left > 0 or not self._queue.unfinished or not self._queue.can_abandon():
            return False
        if not worker_count:
            return True
        is_serial = not self._executor.round_trip_seconds
        if is_serial or not self._scheduler.history.archive.count_front():
            return False
        is_overdue = -seconds_left > OVERRUN_TOLERANCE / 2 * self._scheduler.budget.search_seconds
        return is_overdue or 2 * self._dispatcher.running_count < worker_count

    def _get_partial_progress(self) -> tuple[Task, Progress[PendingJob]] | None:
        """Return what a serial task has finished while one of its calls is still running."""
        if isinstance(self._executor, SerialExecutor):
            update = self._executor.get_partial_update()
            if update and update.result and (pending := self._dispatcher.get_owner(update.task)):
                return update.task, Progress(pending, update.result)
        return None

    def _take_partial_record(self) -> tuple[EvaluationRecord, Sample] | None:
        """Return results that a slow call is holding up. The run file's thread calls this."""
        if not (partial := self._get_partial_progress()):
            return None
        task, (pending, result, _) = partial
        assert result
        result = result.drop_stopped()
        last_task, written_count = self._last_partial
        if task is not last_task:  # it may still finish within its time slice
            self._last_partial = task, 0
            return None
        if len(result) == written_count or not pending.number:
            return None
        self._last_partial = task, len(result)
        elapsed = self._scheduler.budget.get_search_elapsed()
        return pending.build_record(result, elapsed), pending.job.sample
