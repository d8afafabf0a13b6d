"""Synthetic problems: one with five objectives, and three on which samples are misleading."""

import numpy as np

import minimoo as mm


def build_five_objectives(row_count=200_000):
    """DTLZ2 with five objectives and noise on its six distance variables."""

    def evaluate(params, noise):
        angles = params["x"][:4] * np.pi / 2
        distances = params["x"][4:].astype(np.float32)
        radius = 1 + ((np.clip(distances + noise, 0, 1) - 0.5) ** 2).sum(axis=1).mean(dtype=float)
        sphere = np.cumprod([1, *np.cos(angles)]) * [*np.sin(angles), 1]
        return {f"f{i + 1}": radius * value for i, value in enumerate(sphere)}

    noise = np.random.default_rng(0).normal(0, 0.1, (row_count, 6))
    return mm.Problem(
        evaluate,
        space={"x": mm.Float(0, 1, size=10)},
        data=np.asfortranarray(noise, dtype=np.float32),
        objectives={f"f{i + 1}": "min" for i in range(5)},
    )


def build_catastrophes(row_count=1_000_000):
    """Twelve insurance lines. The best four on a sample have a huge loss once in 10,000 years."""
    rng = np.random.default_rng(0)
    margins = np.linspace(0.02, 0.12, 12)
    deviations = np.linspace(0.05, 0.3, 12)
    deviations[-4:] = 0.08
    common_noise = rng.normal(size=(row_count, 1))
    line_noise = rng.normal(size=(row_count, 12))
    profits = margins + deviations * (0.4 * common_noise + line_noise)
    is_catastrophe = rng.random(row_count) < 1e-4
    profits[is_catastrophe, -4:] -= (20, 40, 60, 80)

    def evaluate(params, years):
        profit = params["shares"] @ years.T
        mean = profit.mean(axis=1)
        losses = np.minimum(profit, 0, out=profit)
        return {"profit": mean, "downside": np.sqrt(np.vecdot(losses, losses) / len(years))}

    return mm.Problem(
        evaluate,
        space={"shares": mm.Simplex(12)},
        data=profits,
        objectives={"profit": "max", "downside": "min"},
        vectorized=True,
    )


def build_sorted_rows(row_count=500_000):
    """Stock levels of eight products, with days sorted by demand, so that every slice is biased."""
    rng = np.random.default_rng(0)
    common_noise = rng.normal(size=(row_count, 1))
    product_noise = rng.normal(size=(row_count, 8))
    demand = np.exp(0.4 * common_noise + 0.3 * product_noise)
    demand = (demand * np.arange(1, 9))[demand.sum(axis=1).argsort()]
    costs = rng.uniform(1, 4, 8)
    prices = rng.uniform(4, 9, 8).astype(np.float32)

    def evaluate(params, days):
        lost_sales = np.maximum(days - params["stock"].astype(np.float32), 0) @ prices
        return {"cost": costs @ params["stock"], "lost_sales": lost_sales.mean(dtype=float)}

    return mm.Problem(
        evaluate,
        space={"stock": mm.Float(0, 25, size=8)},
        data=np.asfortranarray(demand, dtype=np.float32),
        objectives={"cost": "min", "lost_sales": "min"},
    )


def build_reversed_ranking(row_count=200_000):
    """A total bill minus a fixed rebate. On a sample, the rebate reverses the ranking."""
    usage = np.random.default_rng(0).exponential(1, (row_count, 10))

    def evaluate(params, customers):
        waste = (params["x"][:, 1:] - 0.3) ** 2
        bill = (waste @ customers.T).sum(axis=1) / row_count - 0.5 * waste.sum(axis=1)
        return {"f1": params["x"][:, 0], "f2": 1 - np.sqrt(params["x"][:, 0]) + 4 * bill}

    return mm.Problem(
        evaluate,
        space={"x": mm.Float(0, 1, size=11)},
        data=usage,
        objectives={"f1": "min", "f2": "min"},
        vectorized=True,
    )
