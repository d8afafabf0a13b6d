"""The ladder against pymoo on 14 scenario problems. It takes about two hours on one core.

    python -m benchmarks.scenarios DATA_DIRECTORY [--results DIRECTORY] [--tables NAME ...]

Each result is cached as soon as it is measured. Delete the results directory to measure again.
"""

import argparse
from pathlib import Path

import numpy as np

import minimoo as mm
from benchmarks.figures import format_geometric_mean, format_range, format_ratio, print_table
from benchmarks.scenarios.chart import CHART_PROBLEMS, save_chart
from benchmarks.scenarios.study import SECONDARY_SEEDS, Study
from benchmarks.scenarios.suite import DEVELOPMENT_PROBLEMS, HELD_OUT_PROBLEMS, PROBLEMS
from minimoo.paper.result_cache import ResultCache

MIN_CORRELATION = 0.5  # below this rank correlation, samples are not expected to help
ABLATIONS = {
    "`Minions()`": mm.Minions(),
    "`Ladder(base=NSGA2())`": mm.Ladder(base=mm.NSGA2()),
    "`FullData(base=Hybrid())`": mm.FullData(base=mm.Hybrid()),
}


def compare_speed(studies):
    speedups = {}
    for study in studies:
        speedup = np.median(study.pymoo_seconds) / np.median(study.ladder_seconds)
        if study.rank_correlation >= MIN_CORRELATION:
            speedups[study.name] = speedup
        label = f"{study.name} (held-out)" if study.name in HELD_OUT_PROBLEMS else study.name
        times = map(format_range, (study.pymoo_seconds, study.ladder_seconds))
        yield label, f"{study.rank_correlation:.2f}", *times, format_ratio(speedup)
    groups = {"development": DEVELOPMENT_PROBLEMS, "held-out": HELD_OUT_PROBLEMS, "all": PROBLEMS}
    for label, names in groups.items():
        ratios = [speedup for name, speedup in speedups.items() if name in names]
        yield f"**Geometric mean, {label}**", "", "", "", format_geometric_mean(ratios)


def compare_ablations(studies):
    """A method that misses the target is charged pymoo's total time, which is a lower bound."""
    included_ratios = []
    for study in studies:
        ladder_median = np.median(study.ladder_seconds)
        medians = [
            np.median(study.time_method(label, method, SECONDARY_SEEDS))
            for label, method in ABLATIONS.items()
        ]
        ratios = np.minimum(medians, study.total_seconds) / ladder_median
        if study.rank_correlation >= MIN_CORRELATION:
            included_ratios.append(ratios)
        cells = [
            f"over {format_ratio(ratio)}" if median == np.inf else format_ratio(ratio)
            for median, ratio in zip(medians, ratios, strict=True)
        ]
        yield study.name, *cells
    yield "**Geometric mean**", *map(format_geometric_mean, np.transpose(included_ratios))


def compare_full_data(studies):
    for study in studies:
        ladder_seconds = study.ladder_seconds
        full_data_seconds = study.time_method("full data", mm.FullData())
        ratio = format_ratio(np.median(ladder_seconds) / np.median(full_data_seconds))
        yield study.name, format_range(ladder_seconds), format_range(full_data_seconds), ratio


def compare_fixed_sample(studies):
    for study in studies:
        reference = np.median(study.compute_hypervolumes(study.find_best_fixed_sample()))
        if not reference:
            yield study.name, "the baseline's hypervolume is 0", ""
            continue
        percentages = 100 * study.compute_hypervolumes(study.run_ladder(0.1)) / reference
        speedup = study.measure_fixed_sample_speedup()
        yield study.name, format_range(percentages, 4), format_ratio(speedup)


def compare_equal_time(studies):
    for study in studies:
        hypervolumes = study.compute_hypervolumes(study.run_ladder(1, seeds=[0]))
        yield study.name, format_range(100 * hypervolumes / np.median(study.pymoo_hypervolumes), 4)


# For each table: the function that yields its rows, its problems and its header
TABLES = {
    "speed": (
        compare_speed,
        PROBLEMS,
        ["Problem", "Rank correlation", "pymoo, s", "Ladder, s", "Speed-up"],
    ),
    "misleading": (
        compare_full_data,
        ("drawdown", "reversed"),
        ["Problem", "Ladder, s", "`FullData()`, s", "Ratio"],
    ),
    "fixed-sample": (
        compare_fixed_sample,
        PROBLEMS,
        ["Problem", "Hypervolume, % of the baseline's", "Speed-up"],
    ),
    "ablations": (compare_ablations, PROBLEMS, ["Problem", *ABLATIONS]),
    "equal-time": (compare_equal_time, PROBLEMS, ["Problem", "Hypervolume, % of pymoo's"]),
}


def main():
    choices = [*TABLES, "chart"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", default=Path(__file__).parents[1] / "results")
    parser.add_argument("--tables", nargs="+", choices=choices, default=choices)
    arguments = parser.parse_args()
    # glibc reuses freed memory only after a large block has been freed. Without this allocation,
    # the cost of a function would depend on which problems ran before it.
    np.ones(31 * 2**17)
    cache = ResultCache(arguments.results)

    def iter_studies(names):
        return (Study(name, arguments.data, cache) for name in names)

    for table in arguments.tables:
        if table == "chart":
            save_chart(iter_studies(CHART_PROBLEMS))
        else:
            iter_rows, names, header = TABLES[table]
            print_table(header, iter_rows(iter_studies(names)))


if __name__ == "__main__":
    main()
