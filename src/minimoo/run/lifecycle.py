"""The stages of a run, as one generator: resume or start, steps, finish, and the holdout."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from minimoo.data import Sample
from minimoo.methods import Method, State
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Barrier, BudgetExhaustedError, Job, Steps
from minimoo.methods.population import compute_violation
from minimoo.records import EvaluationRecord
from minimoo.run.archive import EvaluatedCandidates
from minimoo.run.averaging import check_averaged
from minimoo.run.checkpoint import OpenJob, decode_checkpoint, encode_checkpoint, read_checkpoint
from minimoo.run.convergence import ConvergenceDetector
from minimoo.run.history import RunHistory
from minimoo.run.job_queue import JobQueue
from minimoo.run.planner import BudgetPlanner
from minimoo.run.resume import read_history, restore_history
from minimoo.run.resume_validation import ResumeValidator
from minimoo.run.snapshot import PopulationView, Snapshot
from minimoo.space import Candidates
from minimoo.store.writer import RunFileWriter

THINNING_INTERVAL = 4  # full-data evaluations between thinnings, in sizes of the largest front

type Callback = Callable[[Snapshot], bool | None]


class Finalizer(Protocol):
    """Work on the final front in the caller's process, such as testing or refitting models."""

    def observe_record(self, record: EvaluationRecord) -> None:
        """Take note of results on the full data, including those of a resumed run."""

    def estimate_seconds(self, front: EvaluatedCandidates) -> float:
        """Return the time to hold back for the work after the search, if `front` is final."""

    def finalize_front(self, front: EvaluatedCandidates) -> list[dict[str, float]] | None:
        """Return each candidate's holdout values, or `None` if there is no holdout."""


@dataclass
class RunLifecycle:
    """Wraps a method's generators in what every run needs around and between them."""

    method: Method[Any]
    search: SearchContext
    queue: JobQueue
    planner: BudgetPlanner
    history: RunHistory
    writer: RunFileWriter | None
    callback: Callback | None
    finalizer: Finalizer | None
    ending: str = "interrupted"
    is_restored: bool = False  # whether a stored run has been validated and read
    _convergence: ConvergenceDetector = field(default_factory=ConvergenceDetector)
    _thinned_at: int = 0  # the number of full-data evaluations at the last thinning
    _cached_after: int = 0  # the last job whose values the cache has forgotten

    def run_stages(self) -> Steps[None]:
        search, method, ending = self.search, self.method, None
        state = yield from self._resume_run()
        with suppress(BudgetExhaustedError):
            if state is None:
                if search.problem.averaged:
                    yield from check_averaged(search)
                state = yield from method.start(search)
            while not (ending := (yield from self._find_ending(state))):
                search.step += 1
                state = yield from method.step(state, search)
        search.reserve = 0
        if state is not None:
            with suppress(BudgetExhaustedError):
                yield from method.finish(state, search)
        self.queue.end_replay()
        yield Barrier()
        self.history.require_success()
        yield from self._ensure_full_evaluation()
        holdout = search.problem.holdout_sample
        if holdout and len(job := self.build_holdout_job(holdout)):
            yield job
        self.ending = ending or "budget"

    def build_holdout_job(self, sample: Sample) -> Job:
        """Return the members of the front that have no holdout values yet."""
        front = self.history.archive.get_front()
        front = front[~np.isin(front.keys, list(self.history.holdout))]
        return Job(Candidates.from_points(front.points, front.keys), sample, "holdout")

    def _find_ending(self, state: State) -> Steps[str | None]:
        """Save a checkpoint, and return why the search ends here, if it does."""
        budget, archive = self.planner.budget, self.history.archive
        yield from self._limit_memory()
        if self.writer:
            self.writer.set_checkpoint(self._capture_checkpoint(state))
        if self.finalizer and budget.is_timed and len(front := archive.get_front()):
            self.planner.reserve_seconds(self.finalizer.estimate_seconds(front))
        if self.callback and self.callback(self._build_snapshot(state)):
            return "callback"
        if self.search.finished:
            return "converged"
        is_watched = not budget.is_limited and any(
            population.sample.is_full for population in state.populations.values()
        )
        if is_watched and self._convergence.count_step():
            yield Barrier()  # so that the front does not depend on which results have arrived
            if self._convergence.check_convergence(self.search.problem, archive):
                return "converged"
        return "budget" if budget.get_search_elapsed() > budget.search_seconds else None

    def _limit_memory(self) -> Steps[None]:
        """Thin the front and clear the cache when due, at points that depend on no timing."""
        queue, history = self.queue, self.history
        pending_count = pending_full_count = 0
        for pending in queue.unfinished:
            pending_count += pending.unfinished_count
            pending_full_count += pending.unfinished_count * pending.job.sample.is_full
        if queue.cache.is_full(pending_count):
            yield Barrier()
            queue.cache.clear_values()
            self._cached_after = queue.job_count
            pending_full_count = 0
        full_count = history.full_count + pending_full_count
        if full_count - self._thinned_at > THINNING_INTERVAL * history.archive.max_size:
            yield Barrier()
            history.archive.thin_front()
            self._thinned_at = full_count

    def _build_snapshot(self, state: State) -> Snapshot:
        problem, planner = self.search.problem, self.planner
        archive = self.history.archive.copy_state()
        return Snapshot(
            self.search.step,
            planner.get_spent_passes(),
            planner.budget.get_search_elapsed(),
            planner.evaluation_count,
            {name: PopulationView(problem, members) for name, members in state.populations.items()},
            self.search.notes,
            lambda: archive.get_front().to_solutions(problem),
        )

    def _capture_checkpoint(self, state: State) -> Callable[[], bytes | None]:
        """Return a function that encodes the present state. Most are replaced before that."""
        budget, archive = self.planner.budget, self.history.archive.copy_state()
        open_jobs = [
            OpenJob(pending.job, pending.number, pending.step, pending.notes, pending.undelivered)
            for pending in self.queue.undelivered
        ]
        fields = self.search.get_state() | {
            "job": self.queue.job_count,
            "unfinished": [pending.number for pending in self.queue.unfinished],
            "thinned_at": self._thinned_at,
            "cached_after": self._cached_after,
            "budget": [budget.search_seconds, budget.search_passes],
            "convergence": list(vars(self._convergence).values()),
        }
        return lambda: encode_checkpoint(
            fields | {"archived": archive.get_keys()}, state, self.method.state_classes(), open_jobs
        )

    def _resume_run(self) -> Steps[Any]:
        """Return the method's stored state, or `None` if it is to start."""
        writer, planner, problem = self.writer, self.planner, self.search.problem
        if not writer or not writer.reference_evaluation:
            self.is_restored = True
            return None
        start_time = planner.budget.get_search_elapsed()
        stored = read_history(writer.file, problem, self.method.population)
        planner.budget.add_elapsed(stored_seconds := stored.elapsed)
        validator = ResumeValidator(problem, writer.path)
        yield from validator.validate_run(writer.reference_evaluation, stored)
        del stored
        state = self._restore_checkpoint(writer)
        resume_seconds = planner.budget.get_search_elapsed() - stored_seconds - start_time
        planner.cost_model.exclude_seconds(resume_seconds)
        self.is_restored = True
        return state

    def _restore_checkpoint(self, writer: RunFileWriter) -> Any:
        file, queue, search, budget = writer.file, self.queue, self.search, self.planner.budget
        state, open_jobs = None, list[OpenJob]()
        if checkpoint := read_checkpoint(file):
            with file.translate_errors():
                state, open_jobs = decode_checkpoint(checkpoint, self.method.state_classes())
            search.restore_state(checkpoint)
            search.finished &= checkpoint["budget"] == [budget.search_seconds, budget.search_passes]
            self._convergence = ConvergenceDetector(*checkpoint["convergence"])
            self._thinned_at = checkpoint["thinned_at"]
            self._cached_after = checkpoint["cached_after"]
        # Values beside the objectives and constraints may have changed, and are replaced.
        extras = queue.recheck_extras or file.read_fact("extras")
        open_records = dict.fromkeys(job.number for job in open_jobs)
        later_records = []
        for record, is_restored in restore_history(file, checkpoint, self.history, extras):
            if not is_restored:
                later_records.append(record)
                continue
            queue.restore_record(record, is_cached=record.job > self._cached_after)
            if record.job in open_records:
                open_records[record.job] = record
        writer.put_fact("extras", extras)
        queue.begin_replay(checkpoint["job"] if checkpoint else 0, later_records)
        for job in open_jobs:
            queue.reopen_job(job, search.reserve, open_records[job.number])
        return state

    def _ensure_full_evaluation(self) -> Steps[None]:
        """If `seconds` ended before any full-data result, overrun it to score one candidate."""
        problem, budget = self.search.problem, self.planner.budget
        if not budget.is_timed or self.history.full_count:
            return
        details = [batch.detail for batch in self.history.list_batches() if batch.detail]
        if not details:
            raise ValueError(
                f"`seconds` left {budget.search_seconds:.3g} s to search, too little to score one "
                f"candidate: starting took {budget.get_search_elapsed():.2g} s. Increase it."
            )
        points = np.concatenate([detail.points for detail in details])
        values = np.concatenate([detail.values for detail in details])
        # The least constraint violation, then the best first objective. Failures are NaN: last.
        violation = compute_violation(problem.compute_constraint_values(values))
        best = points[np.lexsort((problem.to_minimized(values)[:, 0], violation))[:1]]
        self.queue.ignore_deadline()
        candidates = Candidates.from_points(best, problem.space.hash_points(best))
        with suppress(BudgetExhaustedError):
            yield Job(candidates, problem.full, "final")
