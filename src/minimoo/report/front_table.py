"""A short table of a front, for a terminal or a notebook."""

import io
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from minimoo.records import Failure, Solution
from minimoo.report.run_summary import RunSummary
from minimoo.report.text import escape_control_characters, format_value, truncate_text
from minimoo.report.units import apply_units
from minimoo.space import Parameter, Simplex

MAX_ROWS, MAX_EXTRA_VALUES = 12, 3
MIN_HEADER_WIDTH, MIN_PARAMS_WIDTH, COLUMN_GAP = 8, 20, 3  # in characters


@dataclass(frozen=True)
class FrontTable:
    """Text cells. Each row holds a marker, the values and the parameters of one solution."""

    header: list[str]
    rows: list[list[str]]
    captions: list[str]

    @staticmethod
    def from_run(
        run: RunSummary, picked: Solution | None, split_names: tuple[str, str] = ("", "holdout")
    ) -> FrontTable:
        """Return a table of evenly spaced solutions, with `picked` marked by "*".

        `split_names` are the header prefixes of the values and of the holdout values.
        """
        run, picked = apply_units(run, picked)
        solutions = run.front or run.nearest
        shown = _select_rows(solutions, list(run.objectives), picked)
        extras = [name for name in shown[0].values if name not in run.objectives][:MAX_EXTRA_VALUES]
        names = [*run.objectives, *extras]
        holdout_names = find_holdout_differences(shown, names)
        search_split, holdout_split = split_names
        header = [f"{name} ({direction})" for name, direction in run.objectives.items()] + extras
        if search_split:
            header = [f"{search_split} {name}" if name in holdout_names else name for name in names]
        header = ["", *header, *(f"{holdout_split} {name}" for name in holdout_names), "parameters"]
        captions = [f"! {caveat}" for caveat in {solution.caveat for solution in shown} if caveat]
        captions += run.describe_violations()
        if len(shown) < len(solutions):
            captions.append(f"{len(shown)} of {len(solutions):,} are shown.")
        if omit_names := _should_omit_param_names(shown):
            captions.append(f"parameters: {', '.join(shown[0].params)}")
        rows = []
        for solution in shown:
            values = [solution.values.get(name) for name in names]
            values += [(solution.holdout_values or {}).get(name) for name in holdout_names]
            if omit_names:
                params = ", ".join(map(format_value, solution.params.values()))
            else:
                items = solution.params.items()
                params = " ".join(_format_param(name, run.space[name], x) for name, x in items)
            marker = "*" * (solution is picked) + "!" * bool(solution.caveat)
            cells = marker, *map(format_value, values), params
            rows.append([escape_control_characters(truncate_text(cell, 160)) for cell in cells])
        header = [escape_control_characters(name) for name in header]
        return FrontTable(header, rows, [escape_control_characters(text) for text in captions])

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        """Omit the columns that do not fit, so that no number is wrapped or truncated."""
        widths = [
            max(min(len(name), MIN_HEADER_WIDTH), *map(len, cells))
            for name, *cells in zip(self.header, *self.rows, strict=True)
        ]
        widths[-1] = MIN_PARAMS_WIDTH
        right_edges = np.cumsum(np.add(widths, COLUMN_GAP)) - COLUMN_GAP
        column_count = max(2, int((right_edges <= options.max_width).sum()))
        free_width = options.max_width - int(right_edges[column_count - 1])
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name, width in zip(self.header[:-1], widths[:column_count], strict=False):
            padding = max(0, min(len(name) - width, free_width))
            table.add_column(Text(name), justify="right", overflow="fold", width=width + padding)
            free_width -= padding
        omitted = self.header[column_count:]
        if not omitted:
            table.add_column(self.header[-1], overflow="fold", max_width=widths[-1] + free_width)
        for row in self.rows:
            table.add_row(*map(Text, row[:column_count]), style="bold" if "*" in row[0] else None)
        yield table
        yield from map(Text, self.captions)
        if omitted:
            yield Text(f"Omitted columns: {', '.join(omitted)}. The report shows them.")

    def to_html(self) -> str:
        def format_row(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        head = format_row(self.header, "th")
        body = "".join(format_row(row, "th" if "*" in row[0] else "td") for row in self.rows)
        captions = "".join(f"<p>{escape(caption)}</p>" for caption in self.captions)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{captions}"


def render_text(renderable: Any) -> str:
    """Return a Rich renderable as unstyled text at the terminal's width."""
    buffer = io.StringIO()
    width = shutil.get_terminal_size((100, 24)).columns
    Console(file=buffer, width=width, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def find_holdout_differences(solutions: Sequence[Solution], names: Sequence[str]) -> list[str]:
    """Return the `names` whose formatted holdout value differs for some solution.

    Values that do not depend on the rows, such as a model's size, need no holdout column.
    """
    pairs = [(item.values, item.holdout_values) for item in solutions if item.holdout_values]
    return [
        name
        for name in names
        if any(format_value(a.get(name)) != format_value(b.get(name)) for a, b in pairs)
    ]


def summarize_failures(failures: Sequence[Failure]) -> str:
    """Return a message with the failure count and the three most frequent reasons."""
    reasons = Counter(failure.reason for failure in failures)
    lines = [f"{len(failures):,} evaluations failed; `result.failures` lists them."]
    for reason, count in reasons.most_common(3):
        lines.append(f"  {count:,} x {truncate_text(escape_control_characters(reason), 200)}")
    if len(reasons) > 3:
        lines.append(f"  and {len(reasons) - 3:,} other reasons")
    return "\n".join(lines)


def _select_rows(
    solutions: list[Solution], objectives: list[str], picked: Solution | None
) -> list[Solution]:
    """Return `picked` and up to `MAX_ROWS` evenly spaced solutions with distinct objectives."""
    distinct: dict[tuple[float, ...], Solution] = {}
    for solution in solutions:
        values = tuple(solution.values[name] for name in objectives)
        if values not in distinct or solution is picked:
            distinct[values] = solution
    rows = set(np.linspace(0, len(distinct) - 1, MAX_ROWS).round().astype(int).tolist())
    return [item for row, item in enumerate(distinct.values()) if row in rows or item is picked]


def _should_omit_param_names(solutions: Sequence[Solution]) -> bool:
    """Long names of scalar parameters would fill the table, so a caption lists them once."""
    names = list(solutions[0].params)
    return len("".join(names)) > 30 and all(
        list(solution.params) == names and all(map(np.isscalar, solution.params.values()))
        for solution in solutions
    )


def _format_param(name: str, parameter: Parameter, value: Any) -> str:
    if not isinstance(parameter, Simplex):
        return f"{name}={'None' if value is None else format_value(value)}"
    weights = sorted(parameter.to_cells("", value).items(), key=lambda cell: -cell[1])
    largest = [f"{label} {weight:.0%}" for label, weight in weights[:4] if weight >= 0.005]
    suffix = ", ..." if np.count_nonzero(value) > len(largest) else ""
    return f"{name}: {', '.join(largest)}{suffix}"
