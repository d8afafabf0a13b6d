"""`ProcessExecutor` with real worker processes."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import minimoo as mm
from minimoo.evaluation.config import ExecutorConfig
from tests import toys

SMALL_METHOD = mm.FullData(population=10)


def summarize_result(result):
    """Return the fields of `result` that do not depend on timing."""
    history = [(batch.step, batch.purpose, batch.rows, batch.params) for batch in result.history]
    return result.front, result.failures, result.passes, history


@pytest.mark.parametrize("case", toys.RUNS)
def test_result_matches_serial_run(case):
    problem, options = toys.RUNS[case]()
    expected = mm.optimize(problem, **options)
    assert summarize_result(mm.optimize(problem, workers=3, **options)) == summarize_result(
        expected
    )
    assert not any("minimoo" in str(child.cmdline()) for child in psutil.Process().children())


def test_closure_runs_in_workers_with_thread_limit():
    shift = np.arange(3)

    def evaluate(params, rows):
        from threadpoolctl import threadpool_info

        time.sleep(0.01)
        threads = max(pool["num_threads"] for pool in threadpool_info())
        return {"a": params["x"] + shift[2], "b": -params["x"], "pid": os.getpid(), "n": threads}

    front = mm.optimize(
        toys.build_problem(evaluate), method=SMALL_METHOD, passes=20, workers=2
    ).front
    assert all(solution.values["a"] == solution.params["x"] + 2 for solution in front)
    assert len({solution.values["pid"] for solution in front} - {os.getpid()}) == 2
    assert {solution.values["n"] for solution in front} == {ExecutorConfig(2).thread_count}


def raise_memory_error():
    raise MemoryError("allocation failed")


FAULTS = {
    "timed out after 0.3 s": lambda: ctypes.PyDLL(None).sleep(60),  # holds the GIL
    "timed out after": lambda: (os.fork(), time.sleep(60)),  # a child holds the connection
    "exited with code 3": lambda: os._exit(3),
    "exited with code 4": lambda: sys.exit(4),
    "SIGSEGV": lambda: os.kill(os.getpid(), signal.SIGSEGV),
    "running out of memory": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "MemoryError: allocation failed": raise_memory_error,
}


@pytest.mark.parametrize(
    ("reason", "vectorized"), [*((reason, False) for reason in FAULTS), ("SIGSEGV", True)]
)
def test_fault_fails_one_candidate(reason, vectorized):
    def evaluate(params, rows):
        if np.any(params["x"] == 0.5):
            FAULTS[reason]()
        return {"a": params["x"], "b": -params["x"]}

    start = [{"x": x / 10} for x in range(10)]
    options = {"method": SMALL_METHOD, "passes": 10, "start": start, "evaluation_timeout": 0.3}
    result = mm.optimize(toys.build_problem(evaluate, vectorized=vectorized), **options)
    [failure] = result.failures
    assert failure.params["x"] == 0.5
    assert reason in failure.reason
    assert [solution.params["x"] for solution in result.front] == [
        x / 10 for x in range(10) if x != 5
    ]


def test_fast_failures_before_slow_success():
    def evaluate(params, rows):
        time.sleep(0.6 * (params["x"] == 0))
        return {"a": 1 / (params["x"] == 0), "b": 0}

    options = {"method": mm.FullData(population=40), "passes": 40, "start": {"x": 0.0}}
    assert len(mm.optimize(toys.build_problem(evaluate), workers=2, **options).front) == 1


def test_errors_include_worker_traceback():
    def raise_key_error(params, rows):
        raise KeyError("colour")

    with pytest.raises(KeyError, match="colour") as caught:
        mm.optimize(toys.build_problem(raise_key_error), workers=1)
    assert "in raise_key_error" in "".join(caught.value.__notes__)
    with pytest.raises(ValueError, match="returned no 'b'"):
        mm.optimize(toys.build_problem(lambda params, rows: {"a": 1}), workers=1)


def test_unpicklable_problem_and_extras():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to workers"):
        mm.optimize(toys.build_problem(lambda params, rows: lock), workers=1)
    problem = toys.build_problem(lambda params, rows: {"a": 0, "b": 0, "lock": threading.Lock()})
    assert "lock" in mm.optimize(problem, passes=1, workers=1).front[0].values["lock"]


SCRIPT = """
import ctypes, os, subprocess, sys
import minimoo as mm

print("top")  # without a `__main__` guard: workers must not run the script again

def evaluate(params, rows):
    print(os.getpid(), subprocess.Popen(["sleep", "60"]).pid)
    ctypes.PyDLL(None).sleep(60)

problem = mm.Problem(evaluate, space={"x": mm.Float(0, 1)}, data=[1], objectives={"a": "min"})
mm.optimize(problem, method=mm.FullData(), workers=1)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, C code can delay a worker's exit")
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_descendants_exit_with_run(signal_number, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    with subprocess.Popen([sys.executable, "-u", script], stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "top\n"
        descendants = [psutil.Process(int(pid)) for pid in run.stdout.readline().split()]
        run.send_signal(signal_number)
        assert not run.communicate(timeout=20)[0]  # every process with the pipe has exited
    assert len(descendants) == 2
