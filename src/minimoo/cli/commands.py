"""The options and help of each command. Implementations are imported lazily."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from minimoo.cli.options import Flag, ModelOptions, Names, SearchOptions
lazy from minimoo.cli.demo import run_demo
lazy from minimoo.cli.modelling import parse_cost, search_models
lazy from minimoo.cli.output import check_outputs, write_report
lazy from minimoo.cli.paper import run_experiments
lazy from minimoo.cli.run import search_problem
lazy from minimoo.run import load

Experiment = Literal["figure1", "table2", "supplement", "networks"]


def demo(*, options: SearchOptions = SearchOptions()) -> None:
    """Optimise a bakery's plan on a million scenarios, and compare with a full-data search."""
    run_demo(options)


def run(
    file: Path, /, *, intervals: Flag = False, options: SearchOptions = SearchOptions()
) -> None:
    """Optimise the problem that a Python file defines, and print its front.

    Parameters
    ----------
    file
        A Python file that sets `problem` to a `minimoo.Problem`, or to a function that returns one.
    intervals
        Add intervals to the report and the JSON. It costs one pass for each solution.
    """
    search_problem(file, options, intervals)


def tune(file: Path, /, *, options: ModelOptions = ModelOptions()) -> None:
    """Tune a model on a table, by default for loss against size, in at most a minute.

    Parameters
    ----------
    file
        CSV or TSV (also gzipped), Parquet, xlsx or ARFF.
    """
    search_models(file, options, ("loss", "size"), None)


def select(file: Path, /, *, cost: Names = (), options: ModelOptions = ModelOptions()) -> None:
    """Find the columns that predict best for their number or cost, by default in at most a minute.

    Parameters
    ----------
    file
        CSV or TSV (also gzipped), Parquet, xlsx or ARFF.
    cost
        COLUMN=NUMBER; repeatable. Other columns cost 1.
    """
    search_models(file, options, ("loss",), dict(map(parse_cost, cost)))


def report(
    run: Path,
    /,
    *others: Path,
    out: Annotated[Path | None, Parameter(alias=["-o", "--output"])] = None,
) -> None:
    """Write a report of a run file, even while its run is in progress.

    Parameters
    ----------
    run
        A run file written with --store.
    others
        Other run files to compare with it on a shared scale.
    out
        The HTML file; by default, named after the run file.
    """
    out = out or run.with_suffix(".html")
    check_outputs([run, *others], out)
    other_results = {str(path): load(path) for path in others}
    write_report(load(run), out, beside=other_results)


def paper(
    *experiments: Experiment,
    data: Path | None = None,
    out: Path = Path("paper-results"),
    scale: Literal["smoke", "quick", "standard", "paper"] = "standard",
    quick: Flag = False,
    compare: Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    json: Flag = False,
) -> None:
    """Reproduce the paper's experiments. A repeated command resumes from the cached runs.

    Parameters
    ----------
    experiments
        The experiments to run; by default, all.
    data
        The directory with `mulan/` and `mnist/`. Without it, the networks train on synthetic data.
    out
        The output directory for tables, charts and cached runs.
    scale
        The experiment size. On one core, standard takes 100 minutes and paper takes a week.
    quick
        The same as --scale quick, which takes under 5 minutes.
    compare
        A Python file that sets `methods` to a dict of names and methods, to add to the comparisons.
    seed
        The seed of the first run.
    workers
        The number of parallel runs.
    json
        Print the paths of the pages as JSON instead of their content.
    """
    options = {"seed": seed, "workers": workers, "data_directory": data}
    run_experiments(experiments, out, "quick" if quick else scale, compare, json, options)
