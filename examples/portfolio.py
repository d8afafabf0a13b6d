"""Expected return against CVaR for 20 S&P 500 shares, over a million simulated weeks.

python examples/portfolio.py DATA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import minimoo as mm

TAIL_FRACTION = 0.05  # CVaR is the mean loss over this fraction of the worst weeks


def load_daily_returns(data_directory, filename):
    """Return the asset names, and their returns as an array of shape (days, assets)."""
    prices = pl.read_parquet(Path(data_directory) / "scenarios" / filename).drop("Date")
    prices = prices.fill_null(strategy="forward").drop_nulls()
    return prices.columns, (prices[1:] / prices[:-1]).to_numpy() - 1


def evaluate(params, weeks):
    gains = params["weights"] @ weeks.T
    gain = gains.mean(axis=1)
    tail_count = max(1, round(TAIL_FRACTION * len(weeks)))
    gains.partition(tail_count - 1, axis=1)
    return {"gain": gain, "cvar": -gains[:, :tail_count].mean(axis=1)}


def build_problem(
    data_directory, row_count=1_000_000, filename="sp500_20_prices.parquet", max_weight=0.15
):
    """Each scenario is a week of five trading days, drawn at random from the real history."""
    names, days = load_daily_returns(data_directory, filename)
    rng = np.random.default_rng(0)
    growth = np.ones((row_count, len(names)))
    for _ in range(5):
        growth *= (1 + days)[rng.integers(len(days), size=row_count)]
    return mm.Problem(
        evaluate,
        space={"weights": mm.Simplex(names, max_weight=max_weight)},
        data=growth - 1,
        objectives={"gain": "max", "cvar": "min"},
        vectorized=True,
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    problem = build_problem(sys.argv[1])
    result = mm.optimize(problem, seconds=10, seed=0)
    print(result)
    knee = result.pick()
    print("At the knee: gain {gain:.3%} a week, CVaR {cvar:.2%}".format(**knee.values))
    for name, weight in zip(problem.space["weights"].names, knee.params["weights"], strict=True):
        if weight >= 0.005:
            print(f"  {name:5} {weight:.1%}")
