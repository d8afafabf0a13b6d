"""The interface of whatever runs tasks, and the executor that runs them in this process."""

from dataclasses import dataclass
from typing import Protocol

from minimoo.evaluation.evaluator import Evaluator, Task
from minimoo.records import EvaluationResult


@dataclass(frozen=True)
class TaskUpdate:
    """Progress of a task. A final update may leave candidates unevaluated."""

    task: Task
    result: EvaluationResult | None = None
    is_final: bool = True
    worker_error: Exception | None = None  # why the task's worker ended


class Executor(Protocol):
    round_trip_seconds: float  # the approximate overhead of one task

    @property
    def worker_count(self) -> int:
        """How many tasks can run at once; 0 while a cluster has no workers."""

    @property
    def has_free_slot(self) -> bool:
        """Whether `submit_task` may be called."""

    def submit_task(self, task: Task) -> None: ...

    def collect_updates(self, timeout: float) -> list[TaskUpdate]:
        """Return the updates so far, after waiting up to `timeout` seconds for the first."""

    def close(self) -> None: ...


class SerialExecutor:
    """Evaluates inside `collect_updates`, for about `time_slice` seconds at a time."""

    worker_count, round_trip_seconds = 1, 0.0

    def __init__(self, evaluator: Evaluator, time_slice: float) -> None:
        self._evaluator, self._time_slice = evaluator, time_slice
        self._task: Task | None = None

    @property
    def has_free_slot(self) -> bool:
        return self._task is None

    def submit_task(self, task: Task) -> None:
        self._task = task

    def collect_updates(self, timeout: float) -> list[TaskUpdate]:
        if self._task is None:
            return []
        update = TaskUpdate(self._task, self._evaluator.run_task(self._task, self._time_slice))
        self._task = None
        return [update]

    def get_partial_update(self) -> TaskUpdate | None:
        """Return all that the running task has finished. Any thread may call this."""
        task, buffer = self._task, self._evaluator.buffer
        if task is None or buffer is None or buffer.indices is not task.indices:
            return None
        return TaskUpdate(task, buffer.get_result(), is_final=False)

    def close(self) -> None:
        pass
