"""Runs in subprocesses that are killed or run out of disk space."""

import subprocess
import sys
import time

import numpy as np
import pytest

import minimoo as mm
from benchmarks.kills import CASES, kill_at_random
from tests import toys


@pytest.mark.parametrize("case", CASES)
def test_random_kills_do_not_change_front(case, tmp_path):
    rng = np.random.default_rng(0)
    kill_count, unreadable_count, _, differing_count = kill_at_random(case, tmp_path, rng, 2)
    assert kill_count
    assert (unreadable_count, differing_count) == (0, 0)


IMPORTS = """
import sys, time
import minimoo as mm
from tests import toys
"""
HANGING_SCRIPT = """
def evaluate(params, rows):
    if params["x"] == 0.7:
        print(flush=True)
        time.sleep(60)
    return {"a": params["x"], "b": -params["x"]}

start = [{"x": x / 10} for x in range(10)]
workers = int(sys.argv[2]) or None
method = mm.FullData(population=10)
problem = toys.build_problem(evaluate)
mm.optimize(problem, method=method, start=start, store=sys.argv[1], workers=workers)
"""


@pytest.mark.parametrize("workers", ["0", "1"])
def test_completed_results_load_while_evaluate_hangs(workers, store):
    command = [sys.executable, "-c", IMPORTS + HANGING_SCRIPT, store, workers]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            deadline = time.monotonic() + 20
            while len(mm.load(store).front) < 7 and time.monotonic() < deadline:
                time.sleep(0.1)
            with pytest.raises(ValueError, match="Another run is writing"):
                mm.optimize(toys.build_problem(), store=store)
        finally:
            process.kill()
    front = mm.load(store).front
    assert [solution.params["x"] for solution in front] == [x / 10 for x in range(7)]


FULL_DISK_SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

def evaluate(params, rows):
    time.sleep(0.0003)
    return toys.evaluate_wells(params, rows)

try:
    options = {"method": mm.FullData(), "passes": 4000, "seed": 0, "store": sys.argv[1]}
    mm.optimize(toys.build_problem(evaluate), **options)
except OSError as error:
    print(error, len(error.result.front) > 0)
"""


def test_full_disk_raises_and_run_resumes(store):
    command = [sys.executable, "-c", IMPORTS + FULL_DISK_SCRIPT, store]
    output = subprocess.check_output(command, text=True)
    assert "Cannot write the run file" in output
    assert output.endswith("True\n")
    assert 0 < mm.load(store).passes < 4000
    options = {"method": mm.FullData(), "passes": 4000, "seed": 0}
    resumed = mm.optimize(toys.build_problem(), store=store, **options)
    assert resumed.front == mm.optimize(toys.build_problem(), **options).front
