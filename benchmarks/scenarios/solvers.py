"""The solvers under comparison. A timed front is a pair of seconds and a full-data front."""

import time

import moocore
import numpy as np
from scipy.stats import spearmanr

import minimoo as mm
from benchmarks import peer
from benchmarks.figures import time_call
from minimoo.report.choosing import to_minimized


def extract_front(objectives):
    return moocore.filter_dominated(objectives).tolist() if len(objectives) else []


def evaluate_on_full_data(problem, points, batch_size):
    """Return the timed front of the feasible `points`."""
    start_time = time.perf_counter()
    values = peer.evaluate_points(problem, points, problem.data, batch_size)
    is_feasible = (problem.compute_constraint_values(values) <= 0).all(axis=1)
    front = extract_front(problem.to_minimized(values)[is_feasible])
    return time.perf_counter() - start_time, front


def run_pymoo(problem, seed, batch_size):
    """Return the timed front of each generation of NSGA-II on all rows."""
    return [
        (generation.seconds, extract_front(generation.feasible_objectives))
        for generation in peer.iter_generations(problem, problem.data, batch_size, seed)
    ]


def run_pymoo_on_sample(problem, seed, batch_size, fraction, time_limit):
    """Search on a fixed sample, then evaluate the final population on all rows.

    Return the timed fronts for 100 generations and for as many as fit in `time_limit` seconds.
    """
    start_time = time.perf_counter()
    rows = problem.get_rows(problem.sampler.draw(round(fraction * problem.rows), seed))
    sampling_seconds = time.perf_counter() - start_time
    sample_batch_size = peer.find_fastest_batch_size(problem, rows)
    final_seconds, _ = evaluate_on_full_data(problem, peer.draw_points(problem, 100), batch_size)
    generations = peer.iter_generations(problem, rows, sample_batch_size, seed, 100_000)
    for number, generation in enumerate(generations, 1):
        is_within_limit = sampling_seconds + generation.seconds + final_seconds <= time_limit
        if is_within_limit or number == 1:
            last_within_limit = generation
        if number == 100:
            hundredth = generation
        if number >= 100 and not is_within_limit:
            break
    timed_fronts = []
    for generation in (hundredth, last_within_limit):
        final_seconds, front = evaluate_on_full_data(problem, generation.points, batch_size)
        timed_fronts.append((sampling_seconds + generation.seconds + final_seconds, front))
    return timed_fronts


def run_minimoo(problem, method, budget, seed):
    """Return the timed front of a run with `seconds=budget`."""
    seconds, result = time_call(mm.optimize, problem, method=method, seconds=budget, seed=seed)
    return seconds, to_minimized(result.front, result.objectives).tolist()


def time_by_budgets(problem, method, seed, reaches_target, max_seconds):
    """Return the seconds to the target, or `None`, for a method that schedules its budget.

    Each run has a 25% larger budget than the last. To exclude chance, a run counts only if the
    next one also reaches the target.
    """
    budget = max_seconds / 1.25**28
    target_seconds = None
    while budget < max_seconds:
        try:
            seconds, front = run_minimoo(problem, method, budget, seed)
        except ValueError:  # the budget is too small for one candidate
            seconds, front = budget, []
        is_reached = reaches_target(front)
        if is_reached and target_seconds:
            break
        target_seconds = seconds if is_reached else None
        budget *= 1.25
    return target_seconds


def time_by_snapshots(problem, method, seed, reaches_target, max_seconds, batch_size):
    """Return the seconds to the target, or `None`, for a method that can stop at any time.

    A callback periodically computes the front that the run would return if it stopped.
    """
    callback_seconds = 0.0
    next_check_time = max_seconds / 100
    target_seconds = None

    def check_snapshot(snapshot):
        nonlocal callback_seconds, next_check_time, target_seconds
        start_time = time.perf_counter()
        seconds = snapshot.seconds - callback_seconds
        if seconds >= next_check_time:
            next_check_time = seconds * 1.15
            front = to_minimized(snapshot.front, problem.objectives).tolist()
            if minions := snapshot.populations.get("minions"):
                points = peer.to_points(problem, minions.params)
                final_seconds, minion_front = evaluate_on_full_data(problem, points, batch_size)
                front += minion_front
                seconds += final_seconds
            target_seconds = seconds if reaches_target(front) else None
        callback_seconds += time.perf_counter() - start_time
        if target_seconds or seconds > max_seconds:
            raise KeyboardInterrupt

    mm.optimize(problem, method=method, passes=1e9, seed=seed, callback=check_snapshot)
    return target_seconds


def measure_rank_correlation(problem, batch_size):
    """Return the rank correlation between 10% and all of the rows for random candidates.

    It is the minimum over the objectives, and the median over five samples.
    """
    points = peer.draw_points(problem, 100)
    full_values = peer.evaluate_points(problem, points, problem.data, batch_size)
    columns = range(len(problem.objectives))
    minima = []
    for seed in range(5):
        rows = problem.get_rows(problem.sampler.draw(problem.rows // 10, seed))
        sample_values = peer.evaluate_points(problem, points, rows, batch_size)
        minima.append(min(spearmanr(full_values[:, i], sample_values[:, i])[0] for i in columns))
    return float(np.median(minima))
