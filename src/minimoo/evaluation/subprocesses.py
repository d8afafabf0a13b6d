"""Commands, environments, timers and errors for local workers and the children of Dask workers."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Any

THREADED_LIBRARIES = "OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR", "RAYON"
THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in THREADED_LIBRARIES),
    *("VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT"),
)
# By default, glibc in a new process unmaps each freed array, so the next one causes page faults.
MALLOC_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}


class WorkerLostError(Exception):
    """The process that was evaluating a candidate exited."""


def limit_threads(thread_count: int, variable: str) -> int:
    """Return `thread_count`, or the value of the environment `variable` if that is lower."""
    value = os.environ.get(variable, "").partition(",")[0].strip()  # OpenMP lists nesting levels
    return min(thread_count, int(value)) if value.isdecimal() and int(value) else thread_count


def create_environment(thread_count: int) -> dict[str, str]:
    """Return the environment of a worker whose libraries use at most `thread_count` threads."""
    limits = {name: str(limit_threads(thread_count, name)) for name in THREAD_VARIABLES}
    return MALLOC_SETTINGS | dict(os.environ) | limits


def create_command(module: str, *arguments: int) -> list[str]:
    """Return a command that calls `module.main(*arguments)` with this process's `sys.path`."""
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import main; main(*{arguments})"
    return [sys.executable, "-u", "-c", code, *map(str, sys.path)]


def create_timeout_error(timeout: float) -> TimeoutError:
    return TimeoutError(f"`evaluate` timed out after {timeout:g} s.")


def create_exit_error(exit_status: int, is_ready: bool) -> WorkerLostError:
    """Return the error for a `Popen.returncode`. `is_ready` means that the problem was loaded."""
    activity = "evaluating" if is_ready else "loading the problem"
    if exit_status >= 0:
        return WorkerLostError(f"While {activity}, the worker exited with code {exit_status}.")
    name = {member.value: member.name for member in signal.Signals}.get(-exit_status, -exit_status)
    hint = ", most likely for running out of memory" if name == "SIGKILL" else ""
    cause = f"{name} ({signal.strsignal(-exit_status)}){hint}"
    return WorkerLostError(f"While {activity}, the worker was ended by {cause}.")


def wrap_in_timer(
    evaluate: Callable[..., Any], start_timer: Callable[[], Any], cancel_timer: Callable[[], Any]
) -> Callable[..., Any]:
    def evaluate_with_timer(*args: Any, **kwargs: Any) -> Any:
        start_timer()
        try:
            return evaluate(*args, **kwargs)
        finally:
            cancel_timer()

    return evaluate_with_timer
