"""The growth of time and memory with the length of a run and with the row count.

python -m benchmarks.scale
"""

import timeit
import tracemalloc
from functools import partial

import numpy as np

import minimoo as mm
from benchmarks.engine import BenchmarkFunction, evaluate_zdt1
from benchmarks.figures import print_table

METHODS = {"FullData": mm.FullData(), "Minions": mm.Minions(), "Ladder": mm.Ladder()}


def measure_overhead(passes=10**6):
    """Yield the microseconds per evaluation in each fifth of the first `passes` evaluations."""
    problem = BenchmarkFunction(evaluate_zdt1, 30, 2).build_problem(row_count=100)
    boundaries = np.linspace(0, passes, 6)
    for name, method in METHODS.items():
        history = mm.optimize(problem, method=method, passes=passes, seed=0).history
        counts = np.cumsum([batch.count for batch in history])
        times = np.interp(boundaries, counts, [batch.elapsed for batch in history])
        yield name, *(f"{1e6 * seconds:.1f}" for seconds in np.diff(times) / np.diff(boundaries))


def evaluate_portfolios(params, rows):
    gains = params["weights"] @ rows.T
    return {"gain": gains.mean(axis=1), "loss": np.minimum(gains, 0, out=gains).mean(axis=1)}


def build_problem(data, **options):
    return mm.Problem(
        evaluate_portfolios,
        space={"weights": mm.Simplex(data.shape[1])},
        data=data,
        objectives={"gain": "max", "loss": "max"},
        vectorized=True,
        **options,
    )


def measure_memory(data):
    """Yield the peak megabytes that each method allocates, including the arrays of `evaluate`."""
    indices = np.arange(len(data))
    cases = {
        "default": {},
        "stratify": {"stratify": indices % 7},
        "groups": {"groups": indices // 10},
    }
    for name, options in cases.items():
        peaks = []
        for method in METHODS.values():
            tracemalloc.start()
            mm.optimize(build_problem(data, **options), method=method, passes=120, seed=0)
            peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
            tracemalloc.stop()
        yield name, *peaks


def measure_sampling(data):
    """Yield the median milliseconds to draw a sample and copy its rows, by sample size."""

    def draw_rows(problem, size):
        problem.get_rows(problem.sampler.draw(size, 0))

    problems = [build_problem(data[:row_count]) for row_count in (10**5, 10**6, 10**7)]
    for size in (100, 1000, 10_000):
        calls = (partial(draw_rows, problem, size) for problem in problems)
        medians = (np.median(timeit.repeat(call, number=1, repeat=21)) for call in calls)
        yield f"{size:,}", *(f"{1000 * seconds:.2f}" for seconds in medians)


if __name__ == "__main__":
    header = ["Method", "1st 200,000, µs", "2nd", "3rd", "4th", "5th"]
    print_table(header, measure_overhead())
    data = np.random.default_rng(0).normal(np.linspace(0, 0.2, 10), 1, (10**7, 10))
    print_table(["Sampling", *METHODS], measure_memory(data))
    header = ["Sample size", "100,000 rows, ms", "1 million rows, ms", "10 million rows, ms"]
    print_table(header, measure_sampling(data))
