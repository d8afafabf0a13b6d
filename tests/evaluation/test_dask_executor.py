"""`DaskExecutor` on a real cluster of several processes, on the loopback interface."""

import ctypes
import itertools
import os
import subprocess
import sys
import time
from contextlib import suppress

import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import minimoo as mm
from minimoo.evaluation import dask_executor
from tests import toys
from tests.evaluation.test_process_executor import SMALL_METHOD, summarize_result


def start_client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local_cluster,
        Client(local_cluster) as client,
    ):
        yield client


client = pytest.fixture(start_client, scope="module", name="client")
disposable_client = pytest.fixture(start_client, name="disposable_client")


def get_plugin_sizes(client):
    def measure_plugins(dask_scheduler):
        plugins = dask_scheduler.worker_plugins
        return [len(payload) for name, payload in plugins.items() if "minimoo" in name]

    return client.run_on_scheduler(measure_plugins)


@pytest.mark.parametrize("case", ["ladder", "vectorised", "trained"])
def test_result_matches_serial_run(client, case):
    problem, options = toys.RUNS[case]()
    result = mm.optimize(problem, workers=client, **options)
    assert summarize_result(result) == summarize_result(mm.optimize(problem, **options))
    assert not get_plugin_sizes(client)


def test_large_problem_is_chunked(client, monkeypatch):
    monkeypatch.setattr(dask_executor, "CHUNK_BYTES", 5000)
    sizes = []

    def record_sizes(snapshot):
        sizes[:] = get_plugin_sizes(client)

    options = {"method": SMALL_METHOD, "passes": 20, "seed": 0}
    result = mm.optimize(toys.build_problem(), workers=client, callback=record_sizes, **options)
    assert summarize_result(result) == summarize_result(
        mm.optimize(toys.build_problem(), **options)
    )
    assert max(sizes) < 6000 < toys.ROWS.nbytes < sum(sizes)
    assert not get_plugin_sizes(client)


def test_data_is_loaded_once_per_worker(client, tmp_path):
    def load_rows():
        with (tmp_path / "loads").open("a") as file:
            print(os.getpid(), file=file)
        return toys.ROWS

    class LoggedRows(list):
        def __reduce__(self):
            return load_rows, ()

    problem = toys.build_problem(
        lambda p, rows: toys.evaluate_wells(p, np.array(rows)), data=LoggedRows(toys.ROWS)
    )
    mm.optimize(problem, workers=client.scheduler.address, passes=60, seed=0)
    loads = (tmp_path / "loads").read_text().split()
    assert 1 <= len(loads) == len(set(loads))


def test_worker_crash_and_rescaling(client, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "CHUNK_BYTES", 10_000)

    def evaluate(params, rows):
        if (tmp_path / "crash").exists():
            (tmp_path / "crash").unlink()
            os._exit(1)
        return toys.evaluate_wells(params, rows)

    def disrupt_cluster(snapshot):
        if snapshot.step == 1:
            (tmp_path / "crash").touch()
        if snapshot.step in (3, 5):
            client.cluster.scale(3 if snapshot.step == 3 else 2)
            client.wait_for_workers(3 if snapshot.step == 3 else 2)

    options = {"method": SMALL_METHOD, "passes": 90, "seed": 0}
    result = mm.optimize(
        toys.build_problem(evaluate), workers=client, callback=disrupt_cluster, **options
    )
    assert summarize_result(result) == summarize_result(
        mm.optimize(toys.build_problem(), **options)
    )


@pytest.mark.parametrize(
    ("fault", "timeout", "reason"),
    [
        (lambda: time.sleep(60), 0.3, "timed out"),
        (lambda: ctypes.PyDLL(None).sleep(60), 0.3, "timed out"),
        (lambda: os._exit(3), 30, "exited with code 3"),
        (lambda: os._exit(1), None, "died"),
    ],
    ids=["hang", "hang with the GIL", "child exit", "exit"],
)
def test_fault_fails_one_candidate(client, fault, timeout, reason):
    def evaluate(params, rows):
        return fault() if params["x"] == 0 else {"a": params["x"], "b": -params["x"]}

    options = {
        "method": SMALL_METHOD,
        "passes": 10,
        "start": {"x": 0.0},
        "evaluation_timeout": timeout,
    }
    result = mm.optimize(toys.build_problem(evaluate), workers=client, **options)
    [failure] = result.failures
    assert (failure.params["x"], len(result.front)) == (0, 9)
    assert reason in failure.reason


SPAWN_SCRIPT = """
import pathlib, subprocess, sys, time
grandchild = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
pathlib.Path(sys.argv[1]).write_text(str(grandchild.pid))
time.sleep(float(sys.argv[2]))
"""


@pytest.mark.parametrize("child_seconds", ["60", "0.5"], ids=["attached", "orphaned"])
def test_timeout_kills_descendants(client, child_seconds, tmp_path):
    command = [sys.executable, "-c", SPAWN_SCRIPT, tmp_path / "pid", child_seconds]

    def evaluate(params, rows):
        print("output must not corrupt the reply")
        if params["x"] == 0:
            subprocess.run(command)
            time.sleep(60)
        return toys.evaluate_wells(params, rows)

    options = {"method": SMALL_METHOD, "passes": 3, "start": {"x": 0.0}, "evaluation_timeout": 1.5}
    assert len(mm.optimize(toys.build_problem(evaluate), workers=client, **options).failures) == 1
    pid = int((tmp_path / "pid").read_text())
    with suppress(psutil.NoSuchProcess):  # a killed process may still be exiting, or be a zombie
        assert psutil.Process(pid).status() != psutil.STATUS_SLEEPING


def test_posix_modules_are_not_imported():
    code = "import sys, minimoo.evaluation.dask_executor; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "minimoo.evaluation.timed_process" in modules
    assert not {"minimoo.evaluation.process_executor", "minimoo.evaluation.worker"} & set(modules)


@pytest.mark.parametrize("persisted", [False, True])
def test_dask_array_is_evaluated_by_partition(client, persisted):
    client.wait_for_workers(2)
    data = da.from_array(toys.ROWS, chunks=(700, 1))
    problem = toys.build_problem(data=data.persist() if persisted else data, averaged=True)
    result = mm.optimize(problem, workers=client, method=SMALL_METHOD, passes=12, seed=0)
    assert result.front
    for solution in result.front:
        expected = toys.evaluate_wells(solution.params, toys.ROWS)
        assert solution.values == pytest.approx(expected, rel=1e-12)


def test_result_that_is_lost_with_the_last_worker_does_not_block(disposable_client, monkeypatch):
    client = disposable_client
    gather = client.gather
    call_counts = itertools.count()

    async def gather_after_losing_workers(futures, **options):
        if next(call_counts) == 3:
            for address in list(client.cluster.scheduler.workers):
                await client.cluster.scheduler.remove_worker(address, stimulus_id="test")
        return await gather(futures, **options)

    monkeypatch.setattr(client, "gather", gather_after_losing_workers)
    result = mm.optimize(toys.build_problem(), workers=client, method=SMALL_METHOD, seconds=3)
    assert (result.ending, client.nthreads()) == ("budget", {})


def test_budget_expires_without_workers(client, caplog):
    def remove_workers(snapshot):
        client.cluster.scale(0)

    result = mm.optimize(
        toys.build_problem(),
        workers=client,
        method=SMALL_METHOD,
        seconds=3,
        callback=remove_workers,
    )
    assert result.front
    assert "Waiting for Dask workers" in caplog.text
