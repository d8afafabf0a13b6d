"""What a method exchanges with the scheduler: jobs, waits, results and a view of the budget."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from minimoo.arrays import Floats, Ints, Mask
from minimoo.data import Sample
from minimoo.methods.cache import EvaluationCache
from minimoo.space import Candidates


@dataclass(frozen=True, eq=False)
class Job:
    """Candidates to evaluate on one sample.

    A method that yields a job is suspended until all values are known, and is sent them as an
    array of shape (candidates, outputs). A method that submits a job continues at once.

    Attributes:
        purpose: A label for the history, such as "search", "check" or "final".
        is_derived: Marks the candidates whose values come cheaply from the training of the nearest
            unmarked one before them. Such a *derivation group* is evaluated by one worker.
    """

    candidates: Candidates
    sample: Sample
    purpose: str
    is_derived: Mask | None = None

    def __len__(self) -> int:
        return len(self.candidates)

    def __getitem__(self, rows: Ints | Mask | slice) -> Job:
        is_derived = None if self.is_derived is None else self.is_derived[rows]
        return Job(self.candidates[rows], self.sample, self.purpose, is_derived)

    def get_derived_mask(self) -> Mask:
        """Return `is_derived`, or all false if the job has no derivation groups."""
        return np.zeros(len(self), bool) if self.is_derived is None else self.is_derived

    def split_groups(self) -> list[Job]:
        """Return one job for each derivation group."""
        starts = np.flatnonzero(~self.get_derived_mask())
        ends = [*starts[1:], len(self)]
        return [self[start:end] for start, end in zip(starts, ends, strict=False)]


@dataclass(frozen=True, eq=False)
class JobResult:
    """The values for all or part of a submitted job."""

    job: Job  # only the candidates that these values belong to
    values: Floats  # shape (candidates, outputs); NaN for a failure
    seconds: Floats  # the duration of each evaluation


@dataclass(frozen=True)
class Wait:
    """Suspends a method until at most `max_open` submitted derivation groups are undelivered.

    The method is sent a list of `JobResult`. With a time budget it holds whatever has finished.
    Otherwise it holds exactly the earliest submissions, so that it depends on no timing.
    """

    max_open: int = 0


class Barrier:
    """Suspends a method until every submitted candidate has finished. It delivers nothing."""


type Steps[Returned] = Generator[Job | Wait | Barrier, Any, Returned]


class BudgetExhaustedError(Exception):
    """Raised in a method that waits for a candidate which the budget does not cover."""


class JobSink(Protocol):
    """The scheduler's job queue, as a method uses it."""

    cache: EvaluationCache

    def submit_job(
        self, job: Job, step: int, notes: Mapping[str, float], reserved_passes: float
    ) -> None:
        """Queue `job`, within a budget from which `reserved_passes` are held back."""

    def take_results(self) -> list[JobResult]:
        """Return the finished results that no `Wait` has delivered yet."""

    def get_open_jobs(self) -> list[Job]:
        """Return the submitted candidates that have not been delivered."""

    def count_unfinished_groups(self) -> int:
        """Return the number of derivation groups that are queued or running."""


class BudgetView(Protocol):
    """The budget as methods see it. Seconds are converted to passes at the measured cost.

    Without a time budget, no answer depends on the clock or on the workers.
    """

    is_timed: bool
    is_limited: bool

    @property
    def worker_count(self) -> int:
        """The number of concurrent evaluations to plan for; always 1 without a time budget."""

    def left(self) -> float:
        """Return the passes that remain after all submitted work."""

    def get_total_passes(self) -> float:
        """Return the whole budget; infinite if there is none, or no pass has been timed yet."""

    def get_spent_passes(self) -> float:
        """Return the passes of all finished and submitted work."""

    def get_spent_share(self) -> float:
        """Return the share, from 0 to 1, that is spent of the budget that is further along."""

    def is_time_limit_binding(self) -> bool:
        """Return whether the seconds will end before the passes."""

    def estimate_seconds(self, row_count: float) -> float:
        """Return the wall time that one candidate on `row_count` rows adds to a timed run."""

    def estimate_passes(self, row_count: float) -> float:
        """Return the cost of one candidate on `row_count` rows, fixed costs included."""

    def count_affordable(self, row_count: int) -> float:
        """Return how many candidates on `row_count` rows the remaining budget covers."""

    def count_concurrent(self, row_count: int, job_size: int) -> int:
        """Return how many candidates must stay open for no worker to wait; 0 for one worker."""

    def compute_shares(self, result: JobResult) -> Floats:
        """Return the share of the whole budget that each candidate of `result` used."""
