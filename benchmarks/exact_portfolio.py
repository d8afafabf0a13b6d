"""The front of examples/portfolio.py on 20,000 scenarios, against the exact front.

python -m benchmarks.exact_portfolio DATA_DIRECTORY
"""

import sys

import numpy as np
import portfolio
from scipy.optimize import linprog

import minimoo as mm
from benchmarks.figures import format_range, print_table

SEEDS = range(5)


def minimize_cvar(returns, max_weight, min_gain):
    """Return the minimum CVaR at a mean gain of at least `min_gain`, and the weights that give it.

    `returns` has shape (scenarios, assets). This solves the dual of Rockafellar and Uryasev's
    linear programme, which has a row per asset instead of per scenario. Its variables are a
    probability per scenario, and multipliers for the gain, the weights' sum and each `max_weight`.
    """
    scenario_count, asset_count = returns.shape
    gain_and_sum = np.column_stack((returns.mean(axis=0), np.ones(asset_count)))
    max_probability = 1 / round(portfolio.TAIL_FRACTION * scenario_count)
    multiplier_bounds = [(0, None), (None, None)] + [(0, None)] * asset_count
    solution = linprog(
        -np.concatenate((np.zeros(scenario_count), [min_gain, 1], [-max_weight] * asset_count)),
        A_ub=np.hstack((returns.T, gain_and_sum, -np.eye(asset_count))),
        b_ub=np.zeros(asset_count),
        A_eq=[np.concatenate((np.ones(scenario_count), np.zeros(asset_count + 2)))],
        b_eq=[1],
        bounds=[(0, max_probability)] * scenario_count + multiplier_bounds,
        method="highs",
    )
    return -solution.fun, -solution.ineqlin.marginals


def compute_exact_front(problem, point_count=40):
    """Return gains and their minimum CVaRs, from the lowest CVaR to the highest gain."""
    returns, max_weight = problem.data, problem.space["weights"].max_weight
    means = returns.mean(axis=0)
    greedy_weights = np.diff(np.minimum(max_weight * np.arange(len(means) + 1), 1))
    max_gain = np.sort(means)[::-1] @ greedy_weights
    min_gain = means @ minimize_cvar(returns, max_weight, means.min())[1]
    gains = np.linspace(min_gain, max_gain * (1 - 1e-9), point_count)
    return gains, np.array([minimize_cvar(returns, max_weight, gain)[0] for gain in gains])


def compute_cvar_gap(problem, front):
    """Return the median percentage by which up to 8 solutions exceed the minimum CVaR."""
    max_weight = problem.space["weights"].max_weight
    gaps = []
    for solution in front[:: len(front) // 8 + 1]:
        gain = solution.values["gain"] * (1 - 1e-9)
        gaps.append(solution.values["cvar"] / minimize_cvar(problem.data, max_weight, gain)[0] - 1)
    return 100 * np.median(gaps)


def compare_methods(problem, methods, seconds=2):
    gains, cvars = compute_exact_front(problem)
    gain_margin = 0.1 * np.ptp(gains)
    reference = gains[0] - gain_margin, cvars[-1] + 0.1 * np.ptp(cvars)
    heights = reference[1] - cvars
    exact_hypervolume = np.trapezoid(heights, gains) + gain_margin * heights[0]
    for method in methods:
        results = [mm.optimize(problem, method=method, seconds=seconds, seed=s) for s in SEEDS]
        percents = [100 * result.hypervolume(reference) / exact_hypervolume for result in results]
        gaps = [compute_cvar_gap(problem, result.front) for result in results]
        yield type(method).__name__, format_range(percents), format_range(gaps)


if __name__ == "__main__":
    problem = portfolio.build_problem(sys.argv[1], 20_000)
    print_table(
        ["Method", "Hypervolume, % of the exact front's", "CVaR gap, %"],
        compare_methods(problem, [mm.Ladder(), mm.Minions(), mm.FullData()]),
    )
