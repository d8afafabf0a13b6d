"""The data that page.js renders."""

import numbers
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from minimoo.records import Failure, Solution
from minimoo.report import timeline
from minimoo.report.chart import Chart, build_axis
from minimoo.report.comparison import Comparison
from minimoo.report.front_table import find_holdout_differences
from minimoo.report.importance import ParameterImportance, estimate_importance
from minimoo.report.intervals import Intervals
from minimoo.report.plots import build_front_chart
from minimoo.report.run_summary import RunSummary
from minimoo.report.tables import build_parameter_columns
from minimoo.report.text import escape_control_characters, format_count, format_value, truncate_text
from minimoo.report.units import apply_units
from minimoo.space import Parameter, Simplex, Space
from minimoo.validation import get_label

MAX_VALUES, MAX_PARAMETERS, MAX_IMPORTANCES, MAX_REASONS = 40, 40, 8, 20


def build_content(
    run: RunSummary,
    pick: Solution | None,
    intervals: Intervals | None,
    comparison: Comparison | None,
) -> dict[str, Any]:
    """Return the report's tables, chart specifications and text, for `write_report`."""
    run, pick = apply_units(run, pick)
    solutions = run.front or run.nearest
    parameters = build_parameter_columns(solutions, run.space)
    names = list(parameters)
    if len(names) > MAX_PARAMETERS:  # for example, the weights of a portfolio
        names = [name for name in names if _is_varying(parameters[name])][:MAX_PARAMETERS]
    columns = _build_value_columns(run, solutions, intervals)
    columns += [_build_column(name, "parameter", parameters[name]) for name in names]
    charts = {
        "progress": _plot_progress(run),
        "effort": _plot_effort(run),
        "agreement": _plot_agreement(run),
        "comparison": comparison and comparison.plot(),
    }
    if solutions:
        charts["front"] = build_front_chart({"": solutions}, run.objectives, pick, intervals)
    return {
        "headline": run.format_headline(),
        "feasible": bool(run.front),
        "pick": next((row for row, solution in enumerate(solutions) if solution is pick), None),
        "columns": columns,
        "hidden": len(parameters) - len(names),
        "level": intervals.level if intervals else None,
        "solutions": [
            {"params": _format_params(solution.params, run.space), "caveat": solution.caveat}
            for solution in solutions
        ],
        "importances": [_summarize_importance(*item) for item in estimate_importance(run).items()],
        "charts": {name: chart.get_styled_spec() for name, chart in charts.items() if chart},
        "comparison": comparison and str(comparison),
        "failures": _build_failure_rows(run.failures),
    }


def _is_varying(cells: Sequence[Any]) -> bool:
    first = format_value(cells[0])
    return any(cell is not cells[0] and format_value(cell) != first for cell in cells)


def _build_value_columns(
    run: RunSummary, solutions: Sequence[Solution], intervals: Intervals | None
) -> list[dict[str, Any]]:
    """Return a column for each value, followed by its holdout column if that differs."""
    returned_names = (name for solution in solutions for name in solution.values)
    names = list(dict.fromkeys([*run.objectives, *returned_names]))[:MAX_VALUES]
    holdout_names = find_holdout_differences(solutions, names)
    columns = []
    for name in names:
        column = _build_column(name, "value", [solution.values.get(name) for solution in solutions])
        column["direction"] = run.objectives.get(name)
        if intervals and name in intervals.names:
            errors = intervals.errors[:, intervals.names.index(name)].tolist()
            column["errors"] = [[float(f"{error:.4g}") for error in row] for row in errors]
        columns.append(column)
        if name in holdout_names:
            cells = [(solution.holdout_values or {}).get(name) for solution in solutions]
            columns.append(_build_column(name, "holdout", cells))
    return columns


def _build_column(name: object, kind: str, cells: Sequence[Any]) -> dict[str, Any]:
    present = [cell for cell in cells if not _is_missing(cell)]
    is_numeric = present and all(
        isinstance(cell, numbers.Real) and not isinstance(cell, bool) for cell in present
    )
    texts = [_format_cell(cell) for cell in cells]
    values = cells if is_numeric else None
    return {"name": str(name), "kind": kind, "texts": texts, "numbers": values}


def _is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and np.isnan(cell))


def _format_cell(cell: Any) -> str:
    if isinstance(cell, list):
        return truncate_text(", ".join(map(format_value, cell)), 200)
    return format_value(cell, 5)


def _format_params(params: dict[str, Any], space: Space) -> str:
    """Return `params` as Python source, at full precision."""
    lines = [f"    {name!r}: {_format_literal(space[name], x)}," for name, x in params.items()]
    return "\n".join(["{", *lines, "}"])


def _format_literal(parameter: Parameter, value: Any) -> str:
    if isinstance(parameter, Simplex):
        lines = [
            f"        {weight},  # {escape_control_characters(label[1:-1])}"
            for label, weight in parameter.to_cells("", value).items()
        ]
        return "\n".join(["[", *lines, "    ]"])
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return repr(value) if isinstance(value, str | list | tuple) else get_label(value)


def _summarize_importance(objective: str, importance: ParameterImportance) -> dict[str, Any]:
    shares = list(importance.shares.items())[:MAX_IMPORTANCES]
    rows = [(name, share, importance.signs[name]) for name, share in shares if share >= 0.005]
    return {"objective": objective, "explained": importance.explained, "rows": rows}


def _plot_progress(run: RunSummary) -> Chart | None:
    points = [{"x": x, "y": y} for x, y in timeline.compute_progress(run)]
    title = "hypervolume"
    if len(run.objectives) == 1:
        title = f"best {escape_control_characters(next(iter(run.objectives)))}"
    encoding = {"x": build_axis("x", "seconds", zero=True), "y": build_axis("y", title)}
    return _plot_steps(points, encoding, point=True)


def _plot_effort(run: RunSummary) -> Chart | None:
    rows = timeline.summarize_effort(run)
    bars = [row | {"count": format_count(row["evaluations"], "evaluation")} for row in rows]
    encoding = {
        "y": {"field": "rows", "sort": None, "title": "rows"},
        "x": build_axis("seconds", "seconds of evaluation", zero=True),
    }
    label_mark = {"type": "text", "align": "left", "dx": 4, "color": "#374151"}
    layers = [{"mark": "bar"}, {"mark": label_mark, "encoding": {"text": {"field": "count"}}}]
    spec = {"data": {"values": bars}, "encoding": encoding, "layer": layers}
    return Chart({**spec, "width": 230, "height": {"step": 20}}) if bars else None


def _plot_agreement(run: RunSummary) -> Chart | None:
    rows = timeline.collect_agreement(run)
    points = [row | {"name": escape_control_characters(row["name"])} for row in rows]
    encoding = {
        "x": build_axis("seconds", "seconds", zero=True),
        "y": build_axis("value", "correlation with the full data", zero=True),
        "color": {"field": "name", "legend": {"columns": 4}},
    }
    return _plot_steps(points, encoding)


def _plot_steps(points: list[dict[str, Any]], encoding: Any, **style: Any) -> Chart | None:
    mark = {"type": "line", "interpolate": "step-after", **style}
    spec = {"data": {"values": points}, "mark": mark, "encoding": encoding}
    return Chart({**spec, "width": 340, "height": 200}) if points else None


def _build_failure_rows(failures: Sequence[Failure]) -> list[tuple[str, str, str]]:
    """Return the count, the text and the first occurrence of each frequent failure reason."""
    counts = Counter(failure.reason for failure in failures).most_common()
    first_failures = {failure.reason: failure for failure in reversed(failures)}
    rows = []
    for reason, count in counts[:MAX_REASONS]:
        first = first_failures[reason]
        params = ", ".join(f"{name}={format_value(value)}" for name, value in first.params.items())
        example = f"{truncate_text(params, 300)} on {first.rows:,} rows"
        rows.append((f"{count:,}", truncate_text(reason, 500), example))
    if others := [count for _, count in counts[MAX_REASONS:]]:
        rows.append((f"{sum(others):,}", f"{len(others):,} other reasons", ""))
    return rows
