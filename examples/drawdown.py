"""Return, volatility and maximum drawdown of a portfolio along one long simulated history.

Drawdown depends on the order of all days, so samples estimate it poorly.

    python examples/drawdown.py DATA_DIRECTORY
"""

import sys

import numpy as np
from portfolio import load_daily_returns

import minimoo as mm

BLOCK_DAYS = 21  # a block bootstrap by month preserves the clustering of losses


def evaluate(params, days):
    gains = params["weights"] @ days.T
    cumulative_gains = gains.cumsum(axis=1)
    drawdowns = np.maximum.accumulate(cumulative_gains, axis=1) - cumulative_gains
    return {
        "gain": gains.mean(axis=1),
        "volatility": gains.std(axis=1),
        "drawdown": drawdowns.max(axis=1),
    }


def build_problem(data_directory, row_count=200_000):
    names, days = load_daily_returns(data_directory, "sp500_20_prices.parquet")
    rng = np.random.default_rng(0)
    block_starts = rng.integers(len(days) - BLOCK_DAYS, size=row_count // BLOCK_DAYS + 1)
    day_indices = (block_starts[:, None] + np.arange(BLOCK_DAYS)).ravel()
    return mm.Problem(
        evaluate,
        space={"weights": mm.Simplex(names)},
        data=days[day_indices[:row_count]],
        objectives={"gain": "max", "volatility": "min", "drawdown": "min"},
        vectorized=True,
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(mm.optimize(build_problem(sys.argv[1]), seconds=10))
