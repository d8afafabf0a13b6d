"""The search as `ask` and `tell`."""

import time
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Self

from minimoo.arrays import Floats, Ints
from minimoo.data import Sample
from minimoo.evaluation.arguments import SampleCopier, copy_params, find_mutable_parameters
from minimoo.evaluation.result_buffer import ResultBuffer
from minimoo.methods import Method
from minimoo.problem import Problem
from minimoo.run.budget import Budget
from minimoo.run.lifecycle import Callback
from minimoo.run.pending_job import PendingJob
from minimoo.run.result import Result
from minimoo.run.scheduler import Scheduler
from minimoo.run.warm_start import Start
from minimoo.space import Params, Space
from minimoo.store.writer import StorePath
from minimoo.validation import format_brief, reject_unknown_options, validate_integer


@dataclass(frozen=True, eq=False)
class Request:
    """A batch of `candidates` to evaluate on `rows`, which are those of `sample`.

    Each access of `rows` or `sample` gives unmodified rows, as each call of `evaluate` gets.
    """

    id: int
    indices: Ints = field(repr=False)  # within its job
    points: Floats = field(repr=False)
    _space: Space = field(repr=False)
    copier: SampleCopier = field(repr=False)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def candidates(self) -> list[Params]:
        names = find_mutable_parameters(self._space)
        return [copy_params(params, names) for params in self._space.to_params(self.points)]

    @property
    def stacked(self) -> Params:
        """The candidates as one dict of arrays, as a vectorised function takes them."""
        if len(self._space.group_by_active(self.points)) > 1:
            raise ValueError("These candidates have different parameters; use `candidates`.")
        return copy_params(self._space.to_batch(self.points), find_mutable_parameters(self._space))

    @property
    def sample(self) -> Sample:
        return self.copier.copy_sample()

    @property
    def rows(self) -> Any:
        return self.copier.rows.copy_rows()


class _OpenRequest(NamedTuple):
    request: Request
    pending: PendingJob
    start_time: float


@reject_unknown_options
class Optimizer:
    """The search of `optimize`, for users who run the evaluations themselves.

        while (request := optimizer.ask()) is not None:
            values = [evaluate(params, request.rows) for params in request.candidates]
            optimizer.tell(request, values)
        result = optimizer.result()

    The options are those of `optimize`, and the clock for `seconds` starts here. To leave a run
    with a `store` before its end, call `close`, or use the optimizer in a `with` statement.

    Args:
        max_open_requests: How many requests the caller evaluates at once. Above 1, each request
            is one call of `evaluate`, and `ask_available` hands out several.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        method: Method[Any] | None = None,
        seconds: float | None = None,
        passes: float | None = None,
        seed: int | None = None,
        store: StorePath | None = None,
        start: Start = None,
        callback: Callback | None = None,
        max_open_requests: int = 1,
    ) -> None:
        self._max_open = validate_integer("max_open_requests", max_open_requests, 1)
        self.problem, budget = problem, Budget(seconds, passes)
        self._scheduler = Scheduler(
            problem, budget, method=method, seed=seed, store=store, start=start, callback=callback
        )
        self._scheduler.planner.set_workers(self._max_open, 0)
        self._get_copier = lru_cache(maxsize=3)(partial(SampleCopier, problem))
        self._open_requests: dict[int, _OpenRequest] = {}  # by id, oldest first
        self._request_count = 0
        self._is_context_managed = False

    def __enter__(self) -> Self:
        self._is_context_managed = True
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def done(self) -> bool:
        """Whether the run is over, so that there will be no further request."""
        if self._max_open == 1:
            return self.ask() is None
        self._advance_scheduler()
        return self._scheduler.is_finished

    def ask(self) -> Request | None:
        """Return the oldest request that has not been told, or `None` when the run is over."""
        while not self._open_requests and not self._scheduler.is_finished:
            self._create_request()
        return next((entry.request for entry in self._open_requests.values()), None)

    def ask_available(self) -> list[Request]:
        """Return new requests, until `max_open_requests` are open.

        The list is empty if the search needs the values of open requests first, or if it is `done`.
        """
        requests = []
        while len(self._open_requests) < self._max_open and not self._scheduler.is_finished:
            if request := self._create_request():
                requests.append(request)
            elif self._open_requests:
                break
        return requests

    def tell(self, request: Request | int, values: Any) -> None:
        """Give the values for an open request or its id. If they are refused, nothing has changed.

        `values` has a dict for each candidate, or an exception for one that failed. It can also be
        one dict of arrays.
        """
        request_id = request.id if isinstance(request, Request) else request
        entry = self._open_requests.get(request_id) if isinstance(request_id, int) else None
        if entry is None or (isinstance(request, Request) and request is not entry.request):
            remedy = "call `ask` first"
            if self._open_requests:
                remedy = f"this run's open requests are {format_brief(list(self._open_requests))}"
            raise ValueError(
                f"Request {format_brief(request_id)} is not waiting for values; {remedy}."
            )
        request, pending, start_time = entry
        request.copier.restore_containers()
        keep_extras = pending.job.sample.selection is None
        buffer = ResultBuffer(self.problem.output_names, request.indices, keep_extras)
        buffer.read_all(values)
        buffer.seconds[:] = (time.perf_counter() - start_time) / len(request)
        del self._open_requests[request_id]
        self._scheduler.queue.record_result(pending, buffer.get_result())

    def result(self) -> Result:
        """Return what is known so far."""
        return self._scheduler.build_result()

    def close(self) -> None:
        """End the run here, write what remains to the run file, and release it."""
        self._open_requests.clear()
        self._scheduler.close()

    def _advance_scheduler(self) -> None:
        try:
            self._scheduler.advance_method()
        finally:
            if self._scheduler.is_finished and not self._is_context_managed:
                self.close()

    def _create_request(self) -> Request | None:
        self._advance_scheduler()
        if self._scheduler.is_finished:
            return None
        if not (assignment := self._scheduler.queue.assign_candidates(self._choose_request_size)):
            return None
        pending, indices = assignment
        self._request_count += 1
        copier, points = self._get_copier(pending.job.sample), pending.get_points(indices)
        request = Request(self._request_count, indices, points, self.problem.space, copier)
        self._open_requests[request.id] = _OpenRequest(request, pending, time.perf_counter())
        return request

    def _choose_request_size(self, pending: PendingJob) -> int:
        if self._max_open == 1:
            return len(pending.queued)
        return self._scheduler.planner.choose_batch_size(pending.job.sample, len(pending.job))
