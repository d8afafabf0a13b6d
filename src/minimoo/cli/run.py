"""`minimoo run FILE.py`."""

import runpy
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from minimoo.cli.options import SearchOptions
from minimoo.cli.output import (
    check_outputs,
    print_json,
    print_status,
    redirect_output_to_stderr,
    write_report,
)
from minimoo.problem import Problem
from minimoo.run import optimize
from minimoo.validation import format_brief


def search_problem(file: Path, options: SearchOptions, with_intervals: bool) -> None:
    """Optimise the problem that `file` defines, and write the requested outputs."""
    check_outputs([file], options.report, options.store)
    if with_intervals and not (options.report or options.json):
        raise ValueError("Intervals are shown in the report and the JSON. Add --report or --json.")
    with redirect_output_to_stderr() if options.json else nullcontext():
        problem = load_problem(file)
        result = optimize(problem, **options.to_optimize_options())
        intervals = None
        if with_intervals and result.front:
            try:
                intervals = result.intervals(problem)
            except ValueError as error:  # the front is still valid without intervals
                print_status(f"No intervals: {error}")
    if options.json:
        print_json(result, **{"intervals": list(intervals)} if intervals else {})
    else:
        print(result)
    write_report(result, options.report, intervals=intervals)


def run_file(file: Path) -> dict[str, Any]:
    """Execute a Python file and return its global variables."""
    if not file.is_file():
        raise ValueError(f"There is no file {str(file)!r}. Give the path of a Python file.")
    # As under `python FILE.py`, the file can import sibling modules and sees no other arguments.
    sys.path.insert(0, str(file.resolve().parent))
    sys.argv = [str(file)]
    return runpy.run_path(str(file))


def load_problem(file: Path) -> Problem:
    """Return the file's `problem`, called if it is a factory, or else its only `Problem`."""
    variables = run_file(file)
    problems = {name: value for name, value in variables.items() if isinstance(value, Problem)}
    default = next(iter(problems.values())) if len(problems) == 1 else None
    problem = variables.get("problem", default)
    if problem is None:
        candidates = f"several: {', '.join(problems)}" if problems else "none"
        raise ValueError(
            f"{file} must set `problem = minimoo.Problem(...)` outside any "
            f"`if __name__ == '__main__':`; found {candidates}."
        )
    problem = problem() if callable(problem) else problem
    if not isinstance(problem, Problem):
        raise TypeError(
            f"`problem` in {file} must be a minimoo.Problem; got {format_brief(problem)}."
        )
    return problem
