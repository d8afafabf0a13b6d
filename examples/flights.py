"""Minutes to add to each flight's schedule: padding against lateness, on 3 million flights.

python examples/flights.py DATA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import minimoo as mm


def evaluate(params, flights):
    padding = params["minutes"].astype(np.float32) @ flights["features"].T
    np.maximum(padding, 0, out=padding)
    is_late = flights["delay"] > padding
    return {"padding": padding.mean(axis=1), "late": is_late.mean(axis=1)}


def build_problem(data_directory, row_count=3_000_000):
    """The padding is a linear function of features that are known when the schedule is made."""
    flights = pl.read_parquet(Path(data_directory) / "tabular" / "flights_3m.parquet")
    hour, weekday = pl.col("date").dt.hour(), pl.col("date").dt.weekday()
    features = flights.select(
        always=1,
        hour=(hour - 13) / 10,
        night=hour < 5,
        morning=hour.is_between(5, 9),
        evening=hour >= 18,
        distance=pl.col("distance") / 2000,
        busy_day=weekday.is_in([4, 5]),
        saturday=weekday == 6,
        origin=(pl.col("delay").mean().over("origin") - 7) / 10,
        destination=(pl.col("delay").mean().over("destination") - 7) / 10,
    )
    indices = np.linspace(0, len(flights) - 1, row_count).astype(int)
    return mm.Problem(
        evaluate,
        space={"minutes": mm.Float(-30, 30, size=features.width)},
        data={
            "features": features[indices].cast(pl.Float32).to_numpy(),
            "delay": flights["delay"][indices].cast(pl.Float32).to_numpy(),
        },
        objectives={"padding": "min", "late": "min"},
        vectorized=True,
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(mm.optimize(build_problem(sys.argv[1]), seconds=10))
