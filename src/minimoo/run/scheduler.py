"""The one scheduler: it runs the method until that needs results, and holds the open jobs."""

import weakref
from dataclasses import replace
from typing import Any

import numpy as np

from minimoo.data import Sample
from minimoo.evaluation.result_buffer import ResultBuffer
from minimoo.methods import Ladder, Method
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Barrier, BudgetExhaustedError, Job, Wait
from minimoo.problem import Problem
from minimoo.run.budget import Budget
from minimoo.run.history import RunHistory
from minimoo.run.job_queue import JobQueue
from minimoo.run.lifecycle import Callback, Finalizer, RunLifecycle
from minimoo.run.pending_job import PendingJob
from minimoo.run.planner import BudgetPlanner
from minimoo.run.result import Result
from minimoo.run.resume import load
from minimoo.run.warm_start import Start, parse_start
from minimoo.store.metadata import describe_problem
from minimoo.store.names import describe_settings
from minimoo.store.writer import RunFileWriter, StorePath
from minimoo.validation import format_brief, validate_integer


class Scheduler:
    """It evaluates nothing itself. `optimize` and `Optimizer` both drive it in a loop: call
    `advance_method`, take candidates from `queue`, and give their results back to `queue`."""

    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        *,
        method: Method[Any] | None = None,
        seed: int | None = None,
        store: StorePath | None = None,
        start: Start = None,
        callback: Callback | None = None,
        finalizer: Finalizer | None = None,
    ) -> None:
        _validate_arguments(problem, method, callback)
        method = method or Ladder()
        seed = None if seed is None else validate_integer("seed", seed, 0)
        start_params = parse_start(start, method.population)
        self.problem, self.budget, self._finalizer = problem, budget, finalizer
        observer = finalizer.observe_record if finalizer else None
        self.history = RunHistory(problem, method.population, observer)
        self.planner = BudgetPlanner(budget, problem, self.history.archive.count_front)
        self.writer = None if store is None else self._open_writer(store, method, seed)
        self.queue = JobQueue(len(problem.output_names), self.planner, self.history, self.writer)
        try:
            rng = np.random.default_rng(self.writer.seed if self.writer else seed)
            self.search = SearchContext(problem, self.planner, self.queue, rng, start_params)
        except BaseException:
            if self.writer:
                self.writer.close()
            raise
        self._lifecycle = RunLifecycle(
            method,
            self.search,
            self.queue,
            self.planner,
            self.history,
            self.writer,
            callback,
            finalizer,
        )
        self._stages = self._lifecycle.run_stages()
        self._awaited: PendingJob | Wait | Barrier | None = None
        self.is_finished = False
        self.planner.cost_model.exclude_seconds(budget.get_search_elapsed())

    @property
    def is_behind_file(self) -> bool:
        """Whether the run file holds records that the history does not have yet."""
        is_stored = self.writer is not None and self.writer.reference_evaluation is not None
        return is_stored and (not self._lifecycle.is_restored or self.queue.is_replaying)

    def can_advance(self) -> bool:
        """Return whether the method can continue. If not, prepare the queue for evaluation."""
        if self.is_finished or self._is_wait_over():
            return not self.is_finished
        if not self.queue.is_replaying and not self.planner.is_timed:
            return False
        self.queue.end_replay()
        self.queue.cancel_unaffordable()
        if self.search.idle_callback and not self._is_wait_over():
            self.search.idle_callback()
        return self._is_wait_over()

    def advance_method(self) -> None:
        """Run the method until it waits for results that are missing, or the run is finished."""
        while self.can_advance():
            try:
                request = self._resume_stages()
            except BaseException as error:
                self.is_finished = True
                if not isinstance(error, StopIteration):
                    raise
            else:
                self._awaited = self._submit_job(request) if isinstance(request, Job) else request

    def finalize_front(self) -> None:
        """Give the front to the finalizer, and record the holdout values that it returns."""
        if not self._finalizer or self.is_behind_file:
            return
        front = self.history.archive.get_front()
        holdout_values = self._finalizer.finalize_front(front)
        if holdout_values is None:
            return
        values_by_key = dict(zip(front.keys.tolist(), holdout_values, strict=True))
        if len(job := self._lifecycle.build_holdout_job(Sample(0, 1, holdout=True))):
            pending = self._submit_job(job)
            indices = pending.assign_candidates(len(job))
            buffer = ResultBuffer(self.problem.output_names, indices, keep_extras=True)
            buffer.read_all([values_by_key[key] for key in job.candidates.keys.tolist()])
            self.queue.record_result(pending, buffer.get_result())
        self.history.holdout.update(values_by_key)  # they replace those of a resumed run

    def build_result(self) -> Result:
        """Return what is known so far."""
        if self.writer and self.is_behind_file:
            return load(self.writer.path)
        budget = self.budget
        result = self.history.build_result(budget.get_elapsed(), self._lifecycle.ending)
        return replace(
            result,
            passes=result.passes + budget.preparation_passes,
            budget_seconds=budget.seconds if budget.is_timed else None,
        )

    def attach_result(self, error: Exception) -> None:
        """Give an error that ends the run the front so far, as its attribute `result`."""
        if self.history.archive.count_front() and not self.is_behind_file:
            vars(error)["result"] = self.build_result()
            error.add_note("The front so far is in this exception's `result`.")

    def close(self) -> None:
        """End the run, write what remains to the run file, and release it."""
        self._stages.close()
        self.is_finished = True
        if not self.writer:
            return
        if not self.is_behind_file:
            end = {"ending": self._lifecycle.ending, "seconds": self.budget.get_search_elapsed()}
            self.writer.put_fact("end", end)
        try:
            self.writer.close()
        except OSError as error:
            self.attach_result(error)
            raise

    def _is_wait_over(self) -> bool:
        match self._awaited:
            case PendingJob() as pending:
                return not pending.unfinished_count
            case Wait(max_open):
                return self.queue.is_exhausted or self.queue.can_deliver(max_open)
            case Barrier():
                return not self.queue.unfinished
        return True

    def _resume_stages(self) -> Job | Wait | Barrier:
        match self._awaited:
            case PendingJob(is_truncated=False) as pending:
                return self._stages.send(pending.values)
            case Wait(max_open) if not self.queue.is_exhausted:
                return self._stages.send(self.queue.deliver_results(max_open))
            case PendingJob() | Wait():
                self.queue.clear_exhaustion()
                return self._stages.throw(BudgetExhaustedError())
        return self._stages.send(None)

    def _submit_job(self, job: Job) -> PendingJob:
        search = self.search
        return self.queue.submit_blocking_job(job, search.step, search.notes, search.reserve)

    def _open_writer(
        self, store: StorePath, method: Method[Any], seed: int | None
    ) -> RunFileWriter:
        description = describe_problem(self.problem)
        description |= {"method": describe_settings(method), "population": method.population}
        writer = RunFileWriter(store, description | ({} if seed is None else {"seed": seed}))
        weakref.finalize(self, writer.close)
        if self.problem.units:
            writer.put_fact(
                "units", {name: list(unit) for name, unit in self.problem.units.items()}
            )
        return writer


def _validate_arguments(problem: object, method: object, callback: object) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(f"`problem` must be a Problem; got {format_brief(problem)}.")
    if not isinstance(method, Method | None):
        raise TypeError(
            f"`method` must be Ladder(), Minions() or FullData(); got {format_brief(method)}."
        )
    if callback is not None and not callable(callback):
        raise TypeError(
            f"`callback` must be a function of one argument; got {format_brief(callback)}."
        )
