"""The mean of a formula over rows of noise, fused into one pass and shared among threads.

Rows are split into *blocks* that depend only on the row count. A *job* sums one candidate
over one block, and blocks are then added in order. The result is therefore bit-identical for any
batch of candidates and any thread count.
"""

import functools
import inspect
import os
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from minimoo.arrays import Floats
from minimoo.evaluation.config import ExecutorConfig
from minimoo.problems import fast_math, formulas
from minimoo.problems.fast_math import JIT_OPTIONS, mark_inline

TILE_ROWS = 256  # rows that stay in the L1 cache while all candidates are evaluated
MAX_BLOCKS = 64  # bounds the memory for partial sums
MIN_THREAD_WORK = 200_000  # candidates x rows x variables; less does not justify a thread


@dataclass(frozen=True, eq=False)
class NoisyMean:
    """The `evaluate` of a problem: the mean over rows of `f(clip(x + scale * row))`.

    `params["x"]` of shape (candidates, n) gives an array per objective; shape (n,) gives floats.
    """

    name: str
    objectives: tuple[str, ...]
    scale: Floats
    lower: Floats
    upper: Floats

    def __call__(self, params: Mapping[str, Any], rows: Any) -> dict[str, Any]:
        x = np.asarray(params["x"], dtype=float)
        noise = np.asarray(rows, dtype=float)
        size = len(self.scale)
        if x.ndim not in (1, 2) or x.shape[-1] != size:
            raise ValueError(
                f"`x` has shape {x.shape}; {self.name} expects ({size},) or (candidates, {size})."
            )
        if noise.ndim != 2 or noise.shape[1] != size or not len(noise):
            raise ValueError(
                f"`rows` has shape {noise.shape}; {self.name} expects (rows, {size}) "
                "with at least one row."
            )
        means = self._compute_means(x.reshape(-1, size), noise)
        values = means if x.ndim == 2 else means[:, 0].tolist()
        return dict(zip(self.objectives, values, strict=True))

    def _compute_means(self, x: Floats, noise: Floats) -> Floats:
        """Return means of shape (objectives, candidates)."""
        block_count = min(MAX_BLOCKS, -(-len(noise) // TILE_ROWS))
        sums = np.zeros((block_count, len(self.objectives), len(x)))
        kernel = _compile_kernel(self.name)
        run_jobs = functools.partial(kernel, x, noise, self.scale, self.lower, self.upper, sums)
        _run_in_threads(run_jobs, job_count=block_count * len(x), work=len(x) * noise.size)
        means: Floats = sums.sum(axis=0) / len(noise)
        return means


def _run_in_threads(run_jobs: Callable[[int, int], None], job_count: int, work: int) -> None:
    """Call `run_jobs(start, stop)` on equal ranges of the jobs, one of them in this thread.

    Numba's `prange` would take longer to compile, and depending on its threading layer aborts the
    process after a fork or when two threads call at once.
    """
    thread_count = min(job_count, work // MIN_THREAD_WORK)
    if thread_count <= 1:
        run_jobs(0, job_count)
        return
    thread_count = min(thread_count, numba.get_num_threads(), _get_thread_limit())
    bounds = [job_count * index // thread_count for index in range(thread_count + 1)]
    futures = [
        _get_thread_pool(os.getpid()).submit(run_jobs, *pair) for pair in pairwise(bounds[1:])
    ]
    run_jobs(0, bounds[1])
    for future in futures:
        future.result()


@functools.cache
def _get_thread_limit() -> int:
    """Numba's default ignores `OMP_NUM_THREADS` and CPU quotas; its own variable overrides both."""
    if "NUMBA_NUM_THREADS" in os.environ:
        return int(numba.config.NUMBA_NUM_THREADS)
    return ExecutorConfig().thread_count


@functools.cache
def _get_thread_pool(process_id: int) -> ThreadPoolExecutor:
    """Return one pool per process, because a fork inherits a pool without its threads."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "minimoo-kernel")


@mark_inline
def _clip_value(t: float, low: float, high: float) -> float:
    t = low if t < low else t  # unlike `max`, this is one instruction and keeps a NaN
    return high if t > high else t


def _sum_row(values: Floats, row: int, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += values[row, index]
    return total


# SIMD summation reorders the additions, but the order is fixed at compile time.
register_jitable(forceinline=True, fastmath={"reassoc"})(_sum_row)


@functools.cache
def _compile_kernel(name: str) -> Any:
    """Return a function that adds jobs `start` to `stop` into `sums`, which has shape (blocks,
    objectives, candidates)."""
    compute_objectives, compute_term, first_index = formulas.FORMULAS[name]

    def add_jobs(
        x: Floats,
        noise: Floats,
        scale: Floats,
        lower: Floats,
        upper: Floats,
        sums: Floats,
        start: int,
        stop: int,
    ) -> None:
        row_count, size = noise.shape
        block_count, objective_count, candidate_count = sums.shape
        tile_count = -(-row_count // TILE_ROWS)
        shifts = np.empty((size, TILE_ROWS))
        g = np.empty(TILE_ROWS)
        values = np.empty((objective_count, TILE_ROWS))
        while start < stop:
            block, begin = divmod(start, candidate_count)
            end = min(candidate_count, begin + stop - start)
            start += end - begin
            first_tile = tile_count * block // block_count
            for tile in range(first_tile, tile_count * (block + 1) // block_count):
                tile_noise = noise[tile * TILE_ROWS : (tile + 1) * TILE_ROWS]
                count = len(tile_noise)
                # The transpose makes the loops over rows contiguous for any input layout.
                for j in range(size):
                    for r in range(count):
                        shifts[j, r] = scale[j] * tile_noise[r, j]
                for c in range(begin, end):
                    for r in range(count):
                        g[r] = 0
                    for j in range(first_index, size):
                        center, low, high = x[c, j], lower[j], upper[j]
                        for r in range(count):
                            g[r] += compute_term(_clip_value(center + shifts[j, r], low, high))
                    for r in range(count):
                        leading = (
                            _clip_value(x[c, 0] + shifts[0, r], lower[0], upper[0]),
                            _clip_value(x[c, 1] + shifts[1, r], lower[1], upper[1]),
                            _clip_value(x[c, 2] + shifts[2, r], lower[2], upper[2]),
                        )
                        for k, value in enumerate(compute_objectives(leading, g[r])):
                            values[k, r] = value
                    for k in range(objective_count):
                        sums[block, k, c] += _sum_row(values, k, count)

    # Numba names cache files after the function, and detects edits only to this file.
    inlined = inspect.getsource(formulas) + inspect.getsource(fast_math)
    add_jobs.__qualname__ = f"{name}_{zlib.crc32(inlined.encode()):08x}"
    # One signature accepts every layout, so no sample triggers a recompilation.
    matrix = numba.types.Array(numba.float64, 2, "A", readonly=True)
    vector = numba.types.Array(numba.float64, 1, "C", readonly=True)
    signature = (matrix, matrix, *[vector] * 3, numba.float64[:, :, ::1], numba.intp, numba.intp)
    # The first calls take milliseconds, which must not count as evaluation time.
    numba.get_num_threads()
    _get_thread_limit()
    jit = functools.partial(numba.njit, signature, nogil=True, **JIT_OPTIONS)
    try:
        return jit(cache=True)(add_jobs)
    except RuntimeError, OSError:  # no cache directory is writable
        return jit(cache=False)(add_jobs)
