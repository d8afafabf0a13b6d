"""Local workers, the run file, and data larger than memory. This needs two idle cores.

python -m benchmarks.long_runs [workers] [store] [parquet]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow import parquet

import minimoo as mm
from benchmarks.figures import format_range, print_table, time_call

SEEDS = range(3)
MEANS, STANDARD_DEVIATIONS = np.linspace(0.01, 0.1, 10), np.linspace(0.05, 0.4, 10)  # of returns


def evaluate_portfolio(params, rows):
    gains = rows @ params["weights"]
    return {"gain": gains.mean(), "risk": np.mean(np.minimum(gains, 0) ** 2)}


def evaluate_slowly(params, rows, sample):
    """Use 50 ms of CPU time on any sample."""
    deadline = time.process_time() + 0.05
    while time.process_time() < deadline:
        pass
    return evaluate_portfolio(params, rows)


def evaluate_vectorized(params, rows):
    gains = params["weights"] @ rows.T
    return {"gain": gains.mean(axis=1), "risk": np.mean(np.minimum(gains, 0) ** 2, axis=1)}


def evaluate_table(params, table):
    rows = np.stack([column.to_numpy() for column in table.columns], axis=1)
    return evaluate_vectorized({"weights": params["weights"].astype(np.float32)}, rows)


def build_problem(evaluate=evaluate_portfolio, row_count=20_000, **options):
    defaults = {
        "space": {"weights": mm.Simplex(10)},
        "data": np.random.default_rng(0).normal(MEANS, STANDARD_DEVIATIONS, (row_count, 10)),
        "objectives": {"gain": "max", "risk": "min"},
    }
    return mm.Problem(evaluate, **defaults | options)


def measure_workers():
    cases = {
        "50 ms each, `FullData()`": (build_problem(evaluate_slowly), mm.FullData(), 200),
        "50 ms each, Bayesian mode": (
            build_problem(evaluate_slowly, 2000, validation=[0]),
            None,
            150,
        ),
        "The ladder on a million rows": (build_problem(row_count=10**6), None, 300),
        "30 µs each": (build_problem(row_count=500), mm.FullData(), 100_000),
        "Vectorised, 4 µs each": (
            build_problem(evaluate_vectorized, 500, vectorized=True),
            mm.FullData(),
            200_000,
        ),
    }
    for name, (problem, method, passes) in cases.items():
        time_run = partial(time_call, mm.optimize, problem, method=method, passes=passes)
        serial_times = [time_run(seed=seed)[0] for seed in SEEDS]
        parallel_times = [time_run(seed=seed, workers=2)[0] for seed in SEEDS]
        speedup = np.median(np.divide(serial_times, parallel_times))
        yield name, format_range(serial_times), format_range(parallel_times), f"{speedup:.2f}x"


def measure_store_overhead(directory):
    cases = {
        "A million rows, not vectorised": (build_problem(row_count=10**6), 300),
        "DTLZ2D on 100,000 rows, vectorised": (mm.problems.get("DTLZ2D", rows=10**5), 3000),
    }
    for case_index, (name, (problem, passes)) in enumerate(cases.items()):
        time_run = partial(time_call, mm.optimize, problem, passes=passes, seed=0)
        baseline_times, store_times = [], []
        for repeat in range(7):
            baseline_times.append(time_run()[0])
            store_times.append(time_run(store=directory / f"{case_index}-{repeat}.db")[0])
        overhead = np.median(np.divide(store_times, baseline_times)) - 1
        yield name, format_range(baseline_times), format_range(store_times), f"{overhead:.1%}"


def measure_resume(directory):
    for method, passes in ((mm.FullData(), 10**6), (mm.Minions(), 120_000)):
        name = type(method).__name__
        store = directory / f"{name}.db"
        run = partial(mm.optimize, mm.problems.get("DTLZ2D"), method=method, seed=0, store=store)
        count = sum(batch.count for batch in run(passes=passes).history)
        resume_times = [time_call(run, passes=passes + extra)[0] for extra in (200, 400, 600)]
        load_times = [time_call(mm.load, store)[0] for _ in range(3)]
        megabytes = f"{store.stat().st_size / 1e6:.0f}"
        yield f"`{name}()`", f"{count:,}", megabytes, *map(format_range, (resume_times, load_times))


def write_scenarios(directory, row_count, rows_per_file=10**7):
    for file_index in range(row_count // rows_per_file):
        rng = np.random.default_rng(file_index)
        columns = {}
        for asset, (mean, deviation) in enumerate(zip(MEANS, STANDARD_DEVIATIONS, strict=True)):
            noise = rng.standard_normal(rows_per_file, np.float32)
            columns[f"asset{asset}"] = noise * float(deviation) + float(mean)
        path = f"{directory}/{file_index}.parquet"
        parquet.write_table(pa.table(columns), path, use_dictionary=False)


def optimize_scenarios(directory, memory_limit, seconds=60):
    resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
    options = {"data": directory, "averaged": True, "vectorized": True}
    read_seconds, problem = time_call(build_problem, evaluate_table, 1, **options)
    result = mm.optimize(problem, seconds=seconds, seed=0)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    cells = {
        "Rows": f"{problem.rows:,}",
        "First read, s": f"{read_seconds:.1f}",
        "Search, s": f"{result.seconds:.1f}",
        "Front size": len(result.front),
        "Peak MB": f"{peak_megabytes:.0f}",
    }
    print_table(list(cells), [cells.values()])


def report_workers():
    print_table(["Evaluations", "One process, s", "2 workers, s", "Speed-up"], measure_workers())


def report_store():
    with tempfile.TemporaryDirectory() as directory:
        header = ["Problem", "Without a run file, s", "With a run file, s", "Overhead"]
        print_table(header, measure_store_overhead(Path(directory)))
        header = ["Method", "Evaluations", "MB", "Resuming, s", "`mm.load`, s"]
        print_table(header, measure_resume(Path(directory)))


def report_parquet(row_count=10**8, memory_limit=2 * 10**9):
    """Run each step in a new process, so that the limit and the peak apply to the search alone."""
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as directory:
        for step, argument in ((write_scenarios, row_count), (optimize_scenarios, memory_limit)):
            process = context.Process(target=step, args=(directory, argument))
            process.start()
            process.join()


if __name__ == "__main__":
    reports = {"workers": report_workers, "store": report_store, "parquet": report_parquet}
    for name in sys.argv[1:] or reports:
        reports[name]()
