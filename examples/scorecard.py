"""A points scorecard for high income on the census: false positives against false negatives.

python examples/scorecard.py DATA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import minimoo as mm


def evaluate(params, people):
    features, high_income = people
    scores = params["points"].astype(np.float32) @ features.T
    is_flagged = scores >= params["threshold"][:, None].astype(np.float32)
    return {
        "false_positives": (is_flagged & ~high_income).sum(axis=1) / (~high_income).sum(),
        "false_negatives": (~is_flagged & high_income).sum(axis=1) / high_income.sum(),
    }


def build_problem(data_directory, row_count=None):
    census = pl.read_parquet(
        Path(data_directory) / "tabular" / "census_income_kdd.parquet", n_rows=row_count
    )
    conditions = [
        *(pl.col("age") >= years for years in (25, 35, 45, 65)),
        *(pl.col("weeks_worked") >= weeks for weeks in (1, 48)),
        *(pl.col("capital_gains") > dollars for dollars in (0, 7000)),
        *(pl.col("dividends") > dollars for dollars in (0, 2000)),
        *map(pl.col("education").str.contains, ("grade", "Bach", "Mast", "Doct|Prof")),
        *map(pl.col("major_occupation").str.contains, ("Exec", "Prof", "Sales", "Other")),
        *map(pl.col("class_of_worker").str.contains, ("-incorporated", "government")),
        pl.col("capital_losses") > 0,
        pl.col("persons_worked_for_employer") >= 6,
        pl.col("household_summary") == "Householder",
        pl.col("tax_filer_status").str.starts_with("Joint"),
    ]
    features = census.select(condition.alias(str(i)) for i, condition in enumerate(conditions))
    high_income = (census["income"] == ">50K").to_numpy()
    return mm.Problem(
        evaluate,
        space={"points": mm.Int(-10, 10, size=features.width), "threshold": mm.Int(-20, 60)},
        data=(features.cast(pl.Float32).to_numpy(), high_income),
        objectives={"false_positives": "min", "false_negatives": "min"},
        stratify=high_income,
        vectorized=True,
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(mm.optimize(build_problem(sys.argv[1]), seconds=10))
