import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minimoo import problems
from minimoo.arrays import as_read_only


def draw_candidates(problem, count):
    lower, upper = problem.evaluate.lower, problem.evaluate.upper
    return as_read_only(np.random.default_rng(1).uniform(lower, upper, (count, len(lower))))


def evaluate_points(problem, x, rows):
    return np.transpose(list(problem.evaluate({"x": x}, rows).values()))


def run_python(code, **environment):
    process = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


@pytest.mark.parametrize("name", problems.NAMES)
@pytest.mark.parametrize("rows", [10, 1000, 40_001])
def test_result_is_independent_of_batch_threads_and_layout(name, rows, monkeypatch):
    problem = problems.get(name, rows)
    x = draw_candidates(problem, 11)
    noise = as_read_only(problem.data)
    monkeypatch.setattr(numba, "get_num_threads", lambda: 1)
    expected = np.array([evaluate_points(problem, point, noise) for point in x])
    strided = noise.repeat(2, axis=0)[::2]
    assert np.array_equal(evaluate_points(problem, x[::-1], strided)[::-1], expected)
    assert np.array_equal(
        evaluate_points(problem, np.asfortranarray(x), np.asfortranarray(noise)), expected
    )

    monkeypatch.setattr("minimoo.problems.kernel.MIN_THREAD_WORK", 1)
    for threads in (1, 2, 3, 7):
        monkeypatch.setattr(numba, "get_num_threads", lambda threads=threads: threads)
        assert np.array_equal(evaluate_points(problem, x, noise), expected)
        assert np.array_equal(evaluate_points(problem, x[:1], noise), expected[:1])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(first=st.integers(1, 20_000), second=st.integers(1, 600))
def test_mean_equals_weighted_partition_means(first, second):
    problem = problems.get("DTLZ1D", first + second)
    x = draw_candidates(problem, 2)
    means = [
        evaluate_points(problem, x, partition) for partition in np.split(problem.data, [first])
    ]
    expected = np.average(means, axis=0, weights=[first, second])
    np.testing.assert_allclose(evaluate_points(problem, x, problem.data), expected, rtol=1e-12)


def test_concurrent_calls(monkeypatch):
    monkeypatch.setattr(numba, "get_num_threads", lambda: 2)
    problem = problems.get("DTLZ2D", 50_000)
    x = draw_candidates(problem, 8)
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda point: evaluate_points(problem, point, problem.data), x))
    assert np.array_equal(actual, evaluate_points(problem, x, problem.data))


def test_scalar_and_batch_return_types():
    problem = problems.get("DGT1M2P1")
    single = problem.evaluate({"x": [1, 0, 0, 0, 0]}, problem.data)
    assert {name: type(value) for name, value in single.items()} == {"f1": float, "f2": float}
    for count in (0, 1, 4):
        batch = problem.evaluate({"x": draw_candidates(problem, count)}, problem.data)
        assert [value.shape for value in batch.values()] == [(count,), (count,)]


@pytest.mark.parametrize("shape", [(), (4,), (3, 6), (5, 1), (2, 3, 5)])
def test_invalid_candidate_shape_raises(shape):
    with pytest.raises(ValueError, match=r"`x` has shape .* \(candidates, 5\)"):
        problems.get("DGT1M2P1").evaluate({"x": np.zeros(shape)}, np.zeros((9, 5)))


@pytest.mark.parametrize("shape", [(), (5,), (0, 5), (9, 4), (9, 5, 1)])
def test_invalid_rows_shape_raises(shape):
    with pytest.raises(ValueError, match=r"`rows` has shape .* \(rows, 5\)"):
        problems.get("DGT1M2P1").evaluate({"x": np.zeros(5)}, np.zeros(shape))


def test_memory_is_independent_of_row_count():
    problem = problems.get("DGT1M2P1", 400_000)
    x = draw_candidates(problem, 50)
    evaluate_points(problem, x, problem.data)  # starts the threads
    peaks = []
    for rows in (40_000, 400_000):
        tracemalloc.start()
        evaluate_points(problem, x, problem.data[:rows])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 3 * peaks[0]


def test_lazy_import_and_compilation_cache(tmp_path):
    code = """
import sys
from minimoo import problems
print("numba" in sys.modules)
problem = problems.get("DGT1M2P1")
from numba.core import event
from minimoo.problems.kernel import _compile_kernel
with event.install_recorder("numba:compile") as compilations:
    problem.evaluate({"x": problem.data[:3]}, problem.data.copy("F"))
print(len(compilations.buffer), _compile_kernel("DGT1M2P1").stats.cache_hits.total())
"""
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == ["False", "0", "0"]
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == ["False", "0", "1"]


def test_kernel_runs_without_a_writable_cache_directory(tmp_path):
    code = """
from minimoo import problems
problem = problems.get("DGT1M2P1")
print(*problem.evaluate({"x": [0.5] * 5}, problem.data).values())
"""
    (tmp_path / "file").touch()
    environment = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert run_python(code, **environment) == run_python(code)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_thread_pool_after_fork():
    code = """
import multiprocessing
from minimoo import problems
problem = problems.get("DGT1M2P1", 200_000)
arguments = {"x": [0.5] * 5}, problem.data
expected = problem.evaluate(*arguments)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(problem.evaluate, arguments).get(60) == expected)
"""
    assert run_python(code, NUMBA_NUM_THREADS="2") == ["True"]
