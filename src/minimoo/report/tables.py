"""Solutions as columns for data frames and CSV."""

import csv
import importlib
import io
import json
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from minimoo.atomic import write_atomically
from minimoo.records import Solution
from minimoo.report.text import to_serializable
from minimoo.space import Parameter
from minimoo.validation import get_label


def build_columns(
    solutions: Sequence[Solution],
    objectives: Sequence[str],
    space: Mapping[str, Parameter],
    holdout_prefix: str = "holdout",
) -> dict[str, list[Any]]:
    """Return columns for the values, the holdout values, the parameters and any caveats."""
    rows = [dict(solution.values) for solution in solutions]
    for row, solution in zip(rows, solutions, strict=True):
        for name, value in (solution.holdout_values or {}).items():
            row[f"{holdout_prefix}_{name}"] = value
    names = dict.fromkeys([*objectives, *(name for row in rows for name in row)])
    table = {name: [row.get(name) for row in rows] for name in names}
    for name, cells in build_parameter_columns(solutions, space).items():
        table[f"params.{name}" if name in table else name] = cells  # a value may have that name
    if any(solution.caveat for solution in solutions):
        table["caveat"] = [solution.caveat for solution in solutions]
    return table


def build_parameter_columns(
    solutions: Sequence[Solution], space: Mapping[str, Parameter]
) -> dict[str, list[Any]]:
    """Return a column per parameter, or per element of an array. Inactive parameters are None."""
    table = {}
    for name, parameter in space.items():
        rows = [
            parameter.to_cells(name, solution.params[name]) if name in solution.params else {}
            for solution in solutions
        ]
        for column in next(filter(None, rows), [name]):
            table[column] = [row.get(column) for row in rows]
    return table


def write_csv(table: Mapping[str, Sequence[Any]], path: Path) -> None:
    buffer = io.StringIO(newline="")
    rows = [table, *zip(*table.values(), strict=True)]
    csv.writer(buffer).writerows(map(_format_csv_cell, row) for row in rows)
    write_atomically(path, buffer.getvalue())


def _format_csv_cell(value: Any) -> Any:
    if isinstance(value, numbers.Number | None):
        return value
    if isinstance(value, list):
        return json.dumps(to_serializable(value), ensure_ascii=False)
    text = get_label(value)
    # A spreadsheet would execute text that starts like a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def import_optional(package: str) -> ModuleType:
    """Return the module, or raise an error that states how to install it."""
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{package} is required: pip install {package}") from error
