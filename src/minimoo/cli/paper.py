"""`minimoo paper`."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from minimoo.atomic import write_atomically
from minimoo.cli.run import run_file
from minimoo.methods import Method
from minimoo.validation import format_brief, require_extra, validate_integer

PAGE_GENERATORS = {
    "figure1": "minimoo.paper.uncertainty.comparison:generate_figure_1",
    "table2": "minimoo.paper.uncertainty.comparison:generate_table_2",
    "supplement": "minimoo.paper.uncertainty.supplement:generate_supplement",
    "networks": "minimoo.paper.networks.tuning:generate_networks",
}


def run_experiments(
    names: Sequence[str],
    output_directory: Path,
    preset: str,
    methods_file: Path | None,
    as_json: bool,
    options: dict[str, Any],
) -> None:
    """Write a Markdown page for each named experiment, or for all if `names` is empty.

    `options` are keyword arguments of `ExperimentRunner`.
    """
    with require_extra("paper"):
        from minimoo.paper.experiment import ExperimentRunner
        from minimoo.paper.presets import PRESETS
    with require_extra("paper,torch"):
        generators = {
            name: resolve_name(PAGE_GENERATORS[name]) for name in names or PAGE_GENERATORS
        }
    validate_integer("seed", options["seed"], 0)
    if options["workers"] not in (None, -1):
        validate_integer("workers", options["workers"], 1)
    if methods_file:
        options["user_methods"] = _load_user_methods(methods_file)
        options["user_code_version"] = methods_file.read_bytes().hex()
    runner = ExperimentRunner(output_directory, PRESETS[preset], on_progress=_show_count, **options)
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, generate_page in generators.items():
        print(f"{name}...", file=sys.stderr)
        page = "\n\n".join(generate_page(runner)) + "\n"
        write_atomically(output_directory / f"{name}.md", page)
        if not as_json:
            print(page)
    if as_json:
        print(json.dumps({"pages": [str(output_directory / f"{name}.md") for name in generators]}))
    print(f"The tables, charts and CSV files are in {output_directory}.", file=sys.stderr)


def _load_user_methods(path: Path) -> dict[str, Any]:
    methods = run_file(path).get("methods")
    if not isinstance(methods, Mapping) or not all(isinstance(m, Method) for m in methods.values()):
        raise TypeError(
            f"{path} must set `methods` to a dict such as {{'mine': mm.Ladder(base=Mine())}}; "
            f"got {format_brief(methods)}."
        )
    return {f"{name} (yours)": method for name, method in methods.items()}


def _show_count(completed_count: int, total_count: int) -> None:
    if sys.stderr.isatty():
        end = "\n" if completed_count == total_count else ""
        print(f"\r  {completed_count} of {total_count} runs", end=end, file=sys.stderr, flush=True)
