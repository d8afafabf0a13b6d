"""Validation of `workers` and `evaluation_timeout`, and the choice of an executor."""

import os
from dataclasses import dataclass
from typing import Any

lazy import joblib

from minimoo.data.containers import is_instance
from minimoo.evaluation.executor import Executor
from minimoo.evaluation.subprocesses import limit_threads
from minimoo.problem import Problem
from minimoo.validation import format_brief, require_extra, validate_integer, validate_positive

MAX_WORKERS = 512


@dataclass(frozen=True)
class ExecutorConfig:
    """The options `workers` and `evaluation_timeout`. It is falsy if this process evaluates."""

    workers: Any = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None:
            validate_positive("evaluation_timeout", self.timeout, 1e8)
        if self.workers is None or self._uses_dask or self.workers == -1:
            return
        if not hasattr(self.workers, "__index__"):
            raise TypeError(
                "`workers` must be a number of processes, -1 for one on each core, a Dask client "
                f"or the address of a Dask scheduler; got {format_brief(self.workers)}."
            )
        validate_integer("workers", self.workers, 1, MAX_WORKERS)

    def __bool__(self) -> bool:
        return self.workers is not None or self.timeout is not None

    @property
    def thread_count(self) -> int:
        """The threads per evaluation: the cores per worker, and at most `OMP_NUM_THREADS`."""
        if self._uses_dask:
            return 1
        return limit_threads(max(1, count_cores() // self._process_count), "OMP_NUM_THREADS")

    def create_executor(self, problem: Problem) -> Executor:
        """Return a started executor for `problem`, which the caller must close."""
        if self._uses_dask:
            with require_extra("dask"):
                from minimoo.evaluation.dask_executor import DaskExecutor
            return DaskExecutor(problem, self.workers, self.timeout)
        if os.name != "posix":
            raise ValueError("Local workers need Linux or macOS. Pass a Dask client as `workers`.")

        from minimoo.evaluation.process_executor import ProcessExecutor
        from minimoo.evaluation.serialization import serialize_problem

        serialized = serialize_problem(problem, use_descriptors=True)
        return ProcessExecutor(serialized, self._process_count, self.thread_count, self.timeout)

    @property
    def _uses_dask(self) -> bool:
        is_address = isinstance(self.workers, str) and not self.workers.isdigit()
        return is_address or is_instance(self.workers, "distributed", "Client")

    @property
    def _process_count(self) -> int:
        return count_cores() if self.workers == -1 else int(self.workers or 1)


def count_cores() -> int:
    """Return the number of usable cores, within the CPU affinity and the container's quota."""
    return int(joblib.cpu_count())
