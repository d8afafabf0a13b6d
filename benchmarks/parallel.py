"""How busy many workers are, and how much sooner they reach one worker's hypervolume.

    python -m benchmarks.parallel [speedup] [dask] [--pass-seconds 1] [--seconds 320] [--seeds 3]

Evaluations sleep for a log-normal time in proportion to their rows, so that many workers fit on
two cores. All times include starting the workers. Results are cached in `benchmarks/results`.
"""

import argparse
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
lazy from distributed import Client, LocalCluster

import minimoo as mm
from benchmarks.figures import format_range, print_table
from minimoo.paper.result_cache import ResultCache

SIGMA = 0.8  # of the logarithm of an evaluation's duration
LOCAL_WORKERS, DASK_WORKERS = 16, 32
SPEEDUPS = (4, 6, 8, 10, 12, 14, 16)  # the parallel budgets, as divisors of one worker's
ROW_COUNT = 50_000


def sleep_for_evaluation(values, sample, pass_seconds):
    """The duration has the mean `pass_seconds` on all rows, and is fixed by the candidate."""
    rng = np.random.default_rng([zlib.crc32(np.array(values).tobytes()), sample.seed])
    time.sleep(pass_seconds * sample.fraction * rng.lognormal(-(SIGMA**2) / 2, SIGMA))


def evaluate_portfolio(params, rows, sample, pass_seconds):
    sleep_for_evaluation(params["weights"], sample, pass_seconds)
    gains = rows @ params["weights"].astype(np.float32)
    return {"loss": -gains.mean(), "risk": np.sqrt(np.mean(np.minimum(gains, 0) ** 2))}


def evaluate_model(params, rows, sample, pass_seconds):
    """Like a model: large ones overfit small samples, and the best settings move with the size."""
    sleep_for_evaluation([params["size"], *params["settings"]], sample, pass_seconds)
    log_size = np.log(params["size"])
    best_settings = np.array([0.8, 0.2, 0.6, 0.4, 0.5]) + 0.06 * log_size * np.array(
        [-1, 1, -1, 1, 0]
    )
    mistuning = np.sum((params["settings"] - best_settings) ** 2)
    loss = params["size"] ** -0.5 + params["size"] / len(rows) + 0.5 * mistuning
    return {"loss": loss, "log_size": log_size}


def build_problem(mode, pass_seconds):
    """Return the problem for a mode of the ladder, and the reference point of its hypervolume."""
    rng = np.random.default_rng(0)
    if mode == "evolutionary":
        means, deviations = np.linspace(0.01, 0.1, 30), np.linspace(0.05, 0.4, 30)
        returns = rng.normal(means, deviations, (ROW_COUNT, 30)).astype(np.float32)
        options = {"space": {"weights": mm.Simplex(30)}, "data": returns}
        evaluate, reference = evaluate_portfolio, {"loss": -0.03, "risk": 0.25}
    else:
        space = {"size": mm.Float(1, 1000, log=True), "settings": mm.Float(0, 1, size=5)}
        options = {"space": space, "data": np.zeros(ROW_COUNT), "validation": np.zeros(1)}
        evaluate, reference = evaluate_model, {"loss": 1.1, "log_size": 7.5}
    evaluate = partial(evaluate, pass_seconds=pass_seconds)
    return mm.Problem(evaluate, objectives=dict.fromkeys(reference, "min"), **options), reference


def measure_run(mode, pass_seconds, seconds, seed, workers=None, worker_count=1):
    problem, reference = build_problem(mode, pass_seconds)
    start_time = time.perf_counter()
    result = mm.optimize(problem, seconds=seconds, seed=seed, workers=workers, progress=False)
    elapsed = time.perf_counter() - start_time
    busy_seconds = sum(batch.seconds for batch in result.history)
    return {
        "seconds": elapsed,
        "busy": 100 * busy_seconds / (elapsed * worker_count),
        "hypervolume": result.hypervolume(reference),
    }


def measure_cached(cache, mode, options, seconds, seed, workers=None, worker_count=1):
    key = f"{mode} {options.pass_seconds:g}", f"{worker_count} workers {seconds:g} s", seed
    arguments = mode, options.pass_seconds, seconds, seed, workers, worker_count
    return cache.get_or_compute(key, measure_run, *arguments)


def iter_speedup_rows(cache, options):
    """A budget reaches the target if its median hypervolume is at least one worker's median."""
    seeds, modes = range(options.seeds), ("evolutionary", "Bayesian")
    with ProcessPoolExecutor(len(modes) * len(seeds)) as pool:  # these mostly sleep
        futures = {
            mode: [
                pool.submit(measure_cached, cache, mode, options, options.seconds, seed)
                for seed in seeds
            ]
            for mode in modes
        }
    for mode in modes:
        runs = [future.result() for future in futures[mode]]
        target = np.median([run["hypervolume"] for run in runs])
        yield format_row(mode, 1, runs, target)
        for speedup in options.speedups:
            arguments = cache, mode, options, options.seconds / speedup
            runs = [
                measure_cached(*arguments, seed, LOCAL_WORKERS, LOCAL_WORKERS) for seed in seeds
            ]
            yield format_row(mode, LOCAL_WORKERS, runs, target)


def iter_dask_rows(cache, options):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with (
        LocalCluster(
            n_workers=DASK_WORKERS, threads_per_worker=1, silence_logs=50, **settings
        ) as cluster,
        Client(cluster) as client,
    ):
        # A standing cluster has imported its libraries already.
        for module in ("minimoo.evaluation.dask_executor", "benchmarks.figures"):
            client.run(lambda name=module: import_module(name).__name__)
        for mode in ("evolutionary", "Bayesian"):
            arguments = cache, mode, options, options.seconds / 8
            runs = [
                measure_cached(*arguments, seed, client, DASK_WORKERS)
                for seed in range(options.seeds)
            ]
            yield format_row(mode, f"{DASK_WORKERS} on Dask", runs, None)


def format_row(mode, workers, runs, target):
    cells = [format_range([run[name] for run in runs]) for name in ("seconds", "busy")]
    shares = target and format_range([100 * run["hypervolume"] / target for run in runs], 5)
    return mode, workers, *cells, shares or ""


def main():
    tables = {"speedup": iter_speedup_rows, "dask": iter_dask_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=tables)
    parser.add_argument("--pass-seconds", type=float, default=1)
    parser.add_argument("--seconds", type=float, default=320, help="one worker's budget")
    parser.add_argument("--speedups", type=float, nargs="+", default=SPEEDUPS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--results", default=Path(__file__).parent / "results" / "parallel")
    options = parser.parse_args()
    header = ["Mode", "Workers", "Seconds", "Busy, %", "Hypervolume, % of one worker's"]
    for name in options.tables or tables:
        print_table(header, tables[name](ResultCache(options.results), options))


if __name__ == "__main__":
    main()
