"""Size a battery and a gas peaking plant for the PJM East grid: cost against gas burnt.

Demand may go unmet on at most one day in ten years, a constraint that depends on a few rare rows.
The loads are real; the prices are illustrative.

    python examples/battery.py DATA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import minimoo as mm

FIRM_GW = 45.0  # the capacity of the other plants
# Million dollars a year per GW or GWh of capacity, and per GWh of gas-fired generation
PEAKER_COST, INVERTER_COST, CELL_COST, FUEL_COST = 90, 35, 22, 0.12


def evaluate(params, days):
    excess_load = np.maximum(days - FIRM_GW, 0)
    # The battery must supply the load beyond the peaker's capacity. Its remaining charge displaces
    # the peaker, which saves gas but degrades the cells.
    beyond_peaker = np.maximum(excess_load - params["peaker_gw"], 0)
    lacks_power = beyond_peaker.max(axis=1) > params["battery_gw"]
    lacks_energy = beyond_peaker.sum(axis=1) > params["battery_gwh"]
    max_discharge = np.minimum(excess_load, params["battery_gw"]).sum(axis=1)
    from_battery = np.minimum(max_discharge, params["battery_gwh"] * params["daily_depth"])
    gas = 365 * (excess_load.sum(axis=1) - from_battery).mean(dtype=float)
    cell_cost = CELL_COST * (1 + 0.5 * params["daily_depth"] ** 4) * params["battery_gwh"]
    capital_cost = (
        PEAKER_COST * params["peaker_gw"] + INVERTER_COST * params["battery_gw"] + cell_cost
    )
    return {
        "cost": capital_cost + FUEL_COST * gas,
        "gas_gwh": gas,
        "short_days_per_decade": 3652.5 * (lacks_power | lacks_energy).mean(),
    }


def build_problem(data_directory, row_count=200_000):
    """Each scenario is the afternoon and evening of a real day, with demand scaled by a few %."""
    load = pl.read_parquet(Path(data_directory) / "scenarios" / "pjm_hourly_load.parquet")
    hours = load.filter(pl.col("zone") == "PJME", pl.col("datetime").dt.hour().is_between(11, 22))
    by_day = hours.group_by(pl.col("datetime").dt.date(), maintain_order=True).agg("load_mw")
    days = np.array([day for day in by_day["load_mw"].to_list() if len(day) == 12]) / 1000
    rng = np.random.default_rng(0)
    day_indices = rng.integers(len(days), size=row_count)
    demand_scale = rng.normal(1, 0.03, (row_count, 1))
    scenarios = days[day_indices] * demand_scale
    return mm.Problem(
        evaluate,
        space={
            "peaker_gw": mm.Float(0, 25),
            "battery_gw": mm.Float(0, 25),
            "battery_gwh": mm.Float(0, 200),
            "daily_depth": mm.Float(0, 1),
        },
        data=np.asfortranarray(scenarios, dtype=np.float32),
        objectives={"cost": "min", "gas_gwh": "min"},
        constraints={"short_days_per_decade": (None, 1)},
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(mm.optimize(build_problem(sys.argv[1]), seconds=10))
