"""`minimoo tune` with no options on a long table, a wide table and one with many classes.

    python -m benchmarks.models.large_inputs [long] [wide] [classes]

The tables are synthetic, and each takes about 70 seconds.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.figures import print_table


def build_binary_table(row_count, column_count, rng):
    X = rng.standard_normal((column_count, row_count), np.float32)
    signal = 2 * X[0] * X[1] + 2 * np.sin(2 * X[2]) + X[3] + X[4] ** 2 - 1
    y = signal + rng.logistic(size=row_count) > 0
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(X)} | {"y": y})


def build_long(rng):
    table = build_binary_table(10_000_000, 10, rng)
    codes = pl.Series(rng.integers(200, size=table.height))
    return table.with_columns(region="r" + codes.cast(pl.String))


def build_classes(rng):
    y = rng.integers(1000, size=50_000)
    X = (rng.standard_normal((1000, 20))[y] + 0.5 * rng.standard_normal((len(y), 20))).T
    columns = {f"x{index}": column for index, column in enumerate(X)}
    return pl.DataFrame(columns | {"y": [f"c{code}" for code in y]})


TABLES = {
    "long": build_long,
    "wide": lambda rng: build_binary_table(1000, 5000, rng),
    "classes": build_classes,
}


def measure_command(name, directory):
    path = Path(directory) / f"{name}.parquet"
    table = TABLES[name](np.random.default_rng(0))
    table.write_parquet(path)
    shares = table["y"].value_counts(normalize=True)["proportion"].to_numpy()
    shape = f"{table.height:,} x {table.width - 1:,}"
    del table
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "minimoo", "tune", path, "--target", "y", "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    front = json.load(process.stdout)["front"]
    peak_gigabytes = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9
    seconds = time.perf_counter() - start_time
    losses = min(item["holdout_values"]["loss"] for item in front), -shares @ np.log(shares)
    cells = f"{seconds:.0f}", f"{peak_gigabytes:.2f}", len(front), *(f"{x:.3f}" for x in losses)
    return name, shape, *cells


if __name__ == "__main__":
    header = "Table", "Shape", "Wall time, s", "Peak memory, GB", "Models", "Best test loss"
    with tempfile.TemporaryDirectory() as directory:
        rows = (measure_command(name, directory) for name in sys.argv[1:] or TABLES)
        print_table([*header, "Loss of a constant"], rows)
