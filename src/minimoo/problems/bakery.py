"""The demo's problem. It uses plain NumPy, so that the first run needs no compilation."""

from typing import Any

import numpy as np

from minimoo.problem import Problem
from minimoo.space import Int, Params

# Unit price, unit cost and median daily demand
PRODUCTS = {
    "loaves": (4.5, 1.2, 220),
    "rolls": (0.9, 0.2, 600),
    "buns": (2.4, 0.7, 300),
    "tarts": (2.8, 0.8, 120),
    "pies": (6.0, 2.6, 80),
    "cakes": (18.0, 7.0, 20),
}
PRICES, COSTS, MEDIAN_DEMANDS = np.array(list(PRODUCTS.values())).T


def build_bakery_problem(days: int = 1_000_000) -> Problem:
    """Return the problem of choosing daily quantities to maximise profit and minimise waste."""
    rng = np.random.default_rng(0)
    daily_factor = rng.normal(0, 0.25, days)  # a daily log-demand factor that all products share
    demand = np.empty((days, len(PRODUCTS)), dtype=np.float32, order="F")
    for column, median in enumerate(MEDIAN_DEMANDS):
        demand[:, column] = np.rint(median * np.exp(daily_factor + rng.normal(0, 0.2, days)))
    return Problem(
        _evaluate_plan,
        space={name: Int(0, 2 * median) for name, (_, _, median) in PRODUCTS.items()},
        data=demand,
        objectives={"profit": "max", "waste": "min"},
    )


def _evaluate_plan(params: Params, demand: Any) -> dict[str, float]:
    baked = np.array([params[name] for name in PRODUCTS])
    sold = np.minimum(demand, baked.astype(np.float32)).mean(axis=0, dtype=float)
    return {"profit": sold @ PRICES - baked @ COSTS, "waste": (baked - sold).sum()}
