"""Feeding tasks to an executor, and recovering from workers that die."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple
lazy from concurrent.futures import ThreadPoolExecutor

from minimoo.arrays import Ints
from minimoo.evaluation.evaluator import TIME_SLICE, Task, sum_results
from minimoo.evaluation.executor import Executor, TaskUpdate
from minimoo.evaluation.result_buffer import ResultBuffer
from minimoo.records import EvaluationResult

SMALL_SAMPLE_ROWS = 1000  # a smaller sample costs less to send than to ask for
SAMPLE_SENDS_PER_WORKER = 3  # tasks that carry a larger sample
BACKGROUND_POLL_SECONDS = 0.002


class Progress[Owner](NamedTuple):
    """Results of a task, or the indices of candidates that it left unevaluated."""

    owner: Owner
    result: EvaluationResult | None
    unevaluated_indices: Ints | None = None


@dataclass(eq=False)
class _PartitionSum:
    """The terms so far of candidates that are evaluated on every partition of the data."""

    terms: list[list[EvaluationResult]]  # by partition
    remaining_count: int  # candidates times partitions
    failures: list[EvaluationResult] = field(default_factory=list)  # that killed a worker


@dataclass(eq=False)
class _Entry[Owner]:
    task: Task  # with its sample, even if that is not sent
    owner: Owner
    partition_sum: _PartitionSum | None = None
    start_time: float = 0
    finished_count: int = 0

    def copy_with(self, task: Task) -> _Entry[Owner]:
        return _Entry(task, self.owner, self.partition_sum)


class Dispatcher[Owner]:
    """Runs the tasks of several jobs at once. Each task's progress is reported with its owner."""

    def __init__(self, executor: Executor, output_names: list[str]) -> None:
        self._executor, self._output_names = executor, output_names
        self._queue: deque[_Entry[Owner]] = deque()
        self._running: dict[Task, _Entry[Owner]] = {}  # by the task as it was sent
        self._progress: list[Progress[Owner]] = []
        self._send_counts: Counter[tuple[str, int]] = Counter()  # by sample
        self._thread_pool: ThreadPoolExecutor | None = None

    @property
    def running_count(self) -> int:
        return len(self._running)

    def has_capacity(self) -> bool:
        """Return whether to add a task. A queue supplies workers while the method computes."""
        if (worker_count := self._executor.worker_count) > 1:
            return len(self._queue) < worker_count
        return not self._queue and not self._running

    def add_task(self, task: Task, owner: Owner) -> None:
        self._queue.append(_Entry(task, owner))
        self._submit_queued()

    def add_partitioned_task(self, task: Task, owner: Owner, partition_count: int) -> None:
        """Read each partition once for all candidates, which therefore finish together.

        With more workers than partitions, the candidates are divided too.
        """
        chunk_count = math.ceil(max(1, self._executor.worker_count) / partition_count)
        size = task.batch_size * math.ceil(math.ceil(len(task) / task.batch_size) / chunk_count)
        terms: list[list[EvaluationResult]] = [[] for _ in range(partition_count)]
        partition_sum = _PartitionSum(terms, len(task) * partition_count)
        for partition in range(partition_count):
            for start in range(0, len(task), size):
                chunk = replace(task[start : start + size], partition=partition)
                self._queue.append(_Entry(chunk, owner, partition_sum))

    def collect_progress(self) -> list[Progress[Owner]]:
        """Return the progress since the last call, after a short wait if there is none."""
        if not self._progress:
            self._poll_executor(TIME_SLICE / 4)
        return self.take_progress()

    def take_progress(self) -> list[Progress[Owner]]:
        """Return the progress that has already arrived."""
        progress, self._progress = self._progress, []
        return progress

    def get_owner(self, task: Task) -> Owner | None:
        """Return the owner of a running task. Any thread may call this."""
        entry = self._running.get(task)
        return None if entry is None else entry.owner

    def abandon_tasks(self) -> None:
        """Drop the queued tasks, and ignore whatever the running ones report."""
        self._queue.clear()
        self._running.clear()

    @contextmanager
    def dispatch_in_background(self) -> Iterator[None]:
        """Keep submitting queued tasks from a thread. The block must not use this object."""
        if not self._queue:
            yield
            return
        stop = threading.Event()

        def poll_until_stopped() -> None:
            stop.wait(BACKGROUND_POLL_SECONDS)  # most blocks end sooner, and then need not wait
            while self._queue and not stop.is_set():
                self._poll_executor(BACKGROUND_POLL_SECONDS)

        self._thread_pool = self._thread_pool or ThreadPoolExecutor(1, "minimoo-dispatch")
        polling = self._thread_pool.submit(poll_until_stopped)
        try:
            yield
        finally:
            stop.set()
            polling.result()

    def _poll_executor(self, timeout: float) -> None:
        self._submit_queued()
        for update in self._executor.collect_updates(timeout):
            if update.task in self._running:
                self._handle_update(update)
        self._submit_queued()

    def _submit_queued(self) -> None:
        while self._queue and self._executor.has_free_slot:
            entry = self._queue.popleft()
            entry.start_time, task = time.perf_counter(), self._prepare_message(entry.task)
            self._running[task] = entry
            self._executor.submit_task(task)

    def _prepare_message(self, task: Task) -> Task:
        """Only a sample's first tasks carry it, which nearly always reaches every worker."""
        sample = task.sample
        assert sample
        if not self._executor.round_trip_seconds:  # nothing is sent
            return task
        if sample.selection and sample.size > SMALL_SAMPLE_ROWS:
            self._send_counts[task.sample_id] += 1
            max_sends = SAMPLE_SENDS_PER_WORKER * self._executor.worker_count
            if self._send_counts[task.sample_id] > max_sends:
                return replace(task, sample=None)
        return replace(task, sample=replace(sample, validation=None))  # workers have those rows

    def _handle_update(self, update: TaskUpdate) -> None:
        entry = self._running[update.task]
        if update.result:
            entry.finished_count += len(update.result)
            self._report_result(entry, update.result)
        if not update.is_final:
            return
        del self._running[update.task]
        if entry.finished_count == len(entry.task):
            return
        rest = entry.task[entry.finished_count :]
        if update.worker_error:  # isolate the call at fault, and then the derivation group
            size = rest.batch_size if len(rest) > rest.batch_size else 1
            bounds = [0, *filter(rest.can_split_at, range(size, len(rest), size)), len(rest)]
            parts = [entry.copy_with(rest[start:end]) for start, end in pairwise(bounds)]
            if len(parts) > 1:
                self._queue.extendleft(reversed(parts))
            else:
                self._report_worker_error(entry, rest, update.worker_error)
        elif entry.finished_count:  # its time slice ended, and the budget decides on the rest
            self._progress.append(Progress(entry.owner, None, rest.indices))
        else:  # the worker lacked the sample, or left the cluster
            self._send_counts.pop(rest.sample_id, None)
            self._queue.appendleft(entry.copy_with(rest))

    def _report_worker_error(self, entry: _Entry[Owner], task: Task, error: Exception) -> None:
        """Record the failure of `task`, which has one candidate and any that derive from it."""
        buffer = ResultBuffer(self._output_names, task.indices, keep_extras=False)
        buffer.read_all([error] * len(task))
        buffer.seconds[0] = time.perf_counter() - entry.start_time
        failure = buffer.get_result()
        if partition_sum := entry.partition_sum:  # it must not kill a worker for every partition
            partition_sum.failures.append(failure)
            for queued in self._queue:
                if queued.partition_sum is partition_sum:
                    is_other = queued.task.indices != task.indices[0]
                    partition_sum.remaining_count -= int((~is_other).sum())
                    queued.task = queued.task[is_other]
            self._queue = deque(queued for queued in self._queue if len(queued.task))
        self._report_result(entry, failure)

    def _report_result(self, entry: _Entry[Owner], result: EvaluationResult) -> None:
        if partition_sum := entry.partition_sum:
            assert entry.task.partition is not None
            partition_sum.terms[entry.task.partition].append(result)
            partition_sum.remaining_count -= len(result)
            if partition_sum.remaining_count:
                return
            terms = [partition_sum.failures + term for term in partition_sum.terms]
            result = sum_results(list(map(EvaluationResult.merge_results, terms)))
        self._progress.append(Progress(entry.owner, result))
