"""The ladder's time as the row count grows, and its front on data too small to sample.

python -m benchmarks.growth DATA_DIRECTORY
"""

import sys
from functools import partial

import battery
import flights
import moocore
import numpy as np
import portfolio

import minimoo as mm
from benchmarks import peer
from benchmarks.figures import format_range, print_table
from minimoo.report.choosing import to_minimized

SEEDS = range(5)


def create_front_scorer(problem, seconds):
    """Return a function that gives a front's hypervolume as a fraction of a run of `seconds`."""
    result = mm.optimize(problem, seconds=seconds, seed=99)
    reference_front = to_minimized(result.front, problem.objectives)
    low, span = reference_front.min(axis=0), np.ptp(reference_front, axis=0)

    def compute_hypervolume(front):
        return moocore.hypervolume((front - low) / span, ref=1.1) if len(front) else 0

    return lambda front: compute_hypervolume(front) / compute_hypervolume(reference_front)


def measure_search_seconds(problem, score_front, seed):
    """Return the seconds of the shortest run that scores 0.98, without its final evaluations."""
    for seconds in 0.04 * 1.25 ** np.arange(25):
        try:
            result = mm.optimize(problem, seconds=seconds, seed=seed)
        except ValueError:  # the budget is too small for one candidate
            continue
        if score_front(to_minimized(result.front, problem.objectives)) >= 0.98:
            final_batches = [batch for batch in result.history if batch.purpose == "final"]
            return result.seconds - sum(batch.seconds for batch in final_batches)
    return np.inf


def measure_growth(builders):
    for name, (build_problem, row_count) in builders.items():
        times = []
        for problem in map(build_problem, (row_count // 10, row_count)):
            score_front = create_front_scorer(problem, seconds=4)
            times.append([measure_search_seconds(problem, score_front, seed) for seed in SEEDS])
        ratio = np.median(times[1]) / np.median(times[0])
        yield name, f"{row_count:,}", *map(format_range, times), f"{ratio:.1f}x"


def measure_small_data(builders):
    for name, (build_problem, _) in builders.items():
        problem = build_problem(200)
        score_front = create_front_scorer(problem, seconds=2)
        batch_size = peer.find_fastest_batch_size(problem, problem.data)
        ladder_scores, pymoo_scores = [], []
        for seed in SEEDS:
            *_, final = peer.iter_generations(problem, problem.data, batch_size, seed)
            front = mm.optimize(problem, seconds=final.seconds, seed=seed).front
            pymoo_scores.append(100 * score_front(final.feasible_objectives))
            ladder_scores.append(100 * score_front(to_minimized(front, problem.objectives)))
        yield name, format_range(ladder_scores, 4), format_range(pymoo_scores, 4)


if __name__ == "__main__":
    builders = {
        "sp500": (partial(portfolio.build_problem, sys.argv[1]), 1_000_000),
        "flights": (partial(flights.build_problem, sys.argv[1]), 3_000_000),
        "battery": (partial(battery.build_problem, sys.argv[1]), 500_000),
    }
    header = ["Problem", "Rows", "10% of the rows, s", "All rows, s", "Ratio"]
    print_table(header, measure_growth(builders))
    header = ["Problem", "Ladder, %", "pymoo, %"]
    print_table(header, measure_small_data(builders))
