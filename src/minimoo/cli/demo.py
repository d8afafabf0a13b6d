"""`minimoo demo`."""

from dataclasses import replace

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Column, Table

from minimoo.cli.options import SearchOptions
from minimoo.cli.output import check_outputs, print_json, write_report
from minimoo.problems.bakery import build_bakery_problem
from minimoo.report.comparison import compare
from minimoo.run import Result, optimize

DEFAULT_SECONDS = 5
INTRODUCTION = (
    "A bakery decides how many of six goods to bake each morning. Baking more sells more on busy "
    "days, and fills the bin on quiet ones. Each plan is judged on 1,000,000 simulated days. "
    "Which plans give the most profit for the least waste?\n"
)


def run_demo(options: SearchOptions) -> None:
    """Solve the bakery problem, then compare with a full-data search of the same duration."""
    check_outputs([], options.report, options.store)
    if options.seconds is None and options.passes is None:
        options = replace(options, seconds=DEFAULT_SECONDS)
    console = Console(stderr=options.json, highlight=False, markup=False)
    console.print(INTRODUCTION)
    problem = build_bakery_problem()
    console.print("minimoo searches mostly on samples of the days:", style="bold")
    result = optimize(problem, **options.to_optimize_options())
    console.print("", result, "Every value above was measured on all of the days.\n", sep="\n")
    comparison = {}
    if result.ending != "interrupted":
        console.print(
            "For comparison, NSGA-II on all of the days, for the same time:", style="bold"
        )
        config = replace(options, method="full", seconds=result.seconds, passes=None, store=None)
        baseline = optimize(problem, **config.to_optimize_options())
        if baseline.ending != "interrupted":
            comparison = _compare_results({"minimoo": result, "full data": baseline})
            console.print("", _build_table(comparison))
    if options.json:
        print_json(result, comparison=comparison)
    write_report(result, options.report)


def _compare_results(results: dict[str, Result]) -> dict[str, dict[str, float]]:
    volumes = compare(results).hypervolumes
    return {
        name: {
            "evaluations": sum(batch.count for batch in result.history),
            "highest profit": result.pick(best="profit").values["profit"],
            "hypervolume": volumes[name],
        }
        for name, result in results.items()
    }


def _build_table(comparison: dict[str, dict[str, float]]) -> Table:
    table = Table("", *(Column(name, justify="right") for name in comparison), box=box.SIMPLE_HEAD)
    for key, label, format_spec in (
        ("evaluations", "Plans evaluated", ",.0f"),
        ("highest profit", "Highest daily profit", ",.2f"),
        ("hypervolume", "Quality of the front (hypervolume; higher is better)", ".3f"),
    ):
        table.add_row(label, *(format(column[key], format_spec) for column in comparison.values()))
    return table
