"""The problems of the scenario benchmark, each built by a function of the data directory."""

import battery
import drawdown
import flights
import portfolio
import scorecard

import minimoo as mm
from benchmarks.scenarios import synthetic

DEVELOPMENT_PROBLEMS = {
    "ftse": lambda data_directory: portfolio.build_problem(
        data_directory, 500_000, "ftse100_64_prices.parquet", max_weight=None
    ),
    "battery": battery.build_problem,
    "scorecard": scorecard.build_problem,
    "drawdown": drawdown.build_problem,
    "catastrophes": lambda _: synthetic.build_catastrophes(),
    "reversed": lambda _: synthetic.build_reversed_ranking(),
    "DTLZ2D": lambda _: mm.problems.get("DTLZ2D", rows=500_000),
    "DTLZ1D": lambda _: mm.problems.get("DTLZ1D", rows=500_000),
    "DGT1M2P1": lambda _: mm.problems.get("DGT1M2P1", rows=1_000_000),
}

# These were not used to develop the ladder, except that flights and sp500 informed its schedule.
HELD_OUT_PROBLEMS = {
    "sp500": portfolio.build_problem,
    "flights": flights.build_problem,
    "sorted": lambda _: synthetic.build_sorted_rows(),
    "five objectives": lambda _: synthetic.build_five_objectives(),
    "DGT1M2P3": lambda _: mm.problems.get("DGT1M2P3", rows=1_000_000),
}

PROBLEMS = DEVELOPMENT_PROBLEMS | HELD_OUT_PROBLEMS
