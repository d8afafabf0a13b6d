"""The result of a run."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
lazy from rich.text import Text

from minimoo.evolution.hypervolume import compute_hypervolume
from minimoo.problem import Problem
from minimoo.records import Solution
from minimoo.report import choosing, tables
from minimoo.report.chart import Chart
from minimoo.report.comparison import compare
from minimoo.report.front_table import FrontTable, render_text
from minimoo.report.intervals import Intervals
from minimoo.report.page import build_content, check_report_path, write_report
from minimoo.report.plots import build_front_chart
from minimoo.report.run_summary import RunSummary
from minimoo.report.units import apply_units
from minimoo.run import batch_means
from minimoo.validation import format_brief, reject_unknown_options


@dataclass(frozen=True, eq=False, repr=False)
class Result(RunSummary):
    """A front in which every value was measured on the full data and meets the constraints.

    `front` is sorted by the first objective, best first. When nothing was feasible it is empty,
    and `nearest` holds the least infeasible solutions. `ending` says why the run ended:
    "budget", "converged", "callback" or "interrupted".
    """

    @reject_unknown_options
    def pick(
        self,
        *,
        where: choosing.Limits | None = None,
        best: str | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Solution:
        """Return one solution: by default the knee, which is closest to the ideal point.

        Args:
            where: Maps a value's name to `(low, high)`. Solutions outside are excluded.
            best: The name of an objective. The solution with its best value is returned.
            weights: The weight of each objective, after scaling it to the front's range.
        """
        return choosing.pick_solution(self._require_front(), self.objectives, where, best, weights)

    @reject_unknown_options
    def intervals(self, problem: Problem, *, level: float = 0.95) -> Intervals:
        """Return each solution's confidence intervals for the error due to the finite data.

        It costs one pass per solution, and assumes that the rows, or the groups, are independent.
        """
        return batch_means.compute_intervals(self._require_front(), self.rows, problem, level)

    @reject_unknown_options
    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        pick: Solution | None = None,
        intervals: Intervals | None = None,
    ) -> Chart:
        """Return a chart of the front. `path` ends in .png or .svg; see `report` for the rest."""
        run, pick = apply_units(self, self._resolve_pick(pick))
        intervals = self._validate_intervals(intervals)
        chart = build_front_chart({"": run.front or run.nearest}, run.objectives, pick, intervals)
        if path is not None:
            chart.save(path)
        return chart

    @reject_unknown_options
    def report(
        self,
        path: str | os.PathLike[str],
        *,
        pick: Solution | None = None,
        intervals: Intervals | None = None,
        beside: Mapping[str, Result] | None = None,
    ) -> Path:
        """Write a self-contained HTML file for choosing a solution, and return its path.

        Args:
            pick: The solution to suggest; by default the knee.
            intervals: From `intervals`, to show which differences are only noise.
            beside: Other results by name, to show on a shared scale.
        """
        file = check_report_path(path)
        others = compare({"this run": self}, beside) if beside else None
        pick, intervals = self._resolve_pick(pick), self._validate_intervals(intervals)
        write_report(build_content(self, pick, intervals, others), file)
        return file

    def hypervolume(self, reference: Mapping[str, float] | Sequence[float]) -> float:
        """Return the volume between the front and `reference`, a worst value for each objective.

        It is exact for up to four objectives or a small front, and otherwise estimated.
        """
        given: Any = reference
        if isinstance(reference, Mapping) and set(reference) == set(self.objectives):
            given = [reference[name] for name in self.objectives]
        worst = np.asarray([] if isinstance(given, Mapping) else given, dtype=float)
        if worst.shape != (len(self.objectives),) or not np.isfinite(worst).all():
            raise ValueError(
                f"`reference` must have a finite number for each of {list(self.objectives)}; "
                f"got {format_brief(reference)}."
            )
        front = choosing.to_minimized(self.front, self.objectives)
        return compute_hypervolume(front, worst * choosing.get_signs(self.objectives))

    def to_pandas(self) -> Any:
        """Return the front as a data frame: values, holdout values and parameters."""
        return tables.import_optional("pandas").DataFrame(self._build_columns())

    def to_polars(self) -> Any:
        """Return the columns of `to_pandas`. A column that mixes types holds Python objects."""
        polars = tables.import_optional("polars")
        series = []
        for name, cells in self._build_columns().items():
            is_mixed = len({type(cell) for cell in cells if cell is not None}) > 1
            dtype = polars.Object if is_mixed else None
            series.append(polars.Series(name, cells, dtype, strict=False))
        return polars.DataFrame(series)

    def __repr__(self) -> str:
        return f"<Result: {self.format_headline()}>"

    def __str__(self) -> str:
        return render_text(self)

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        yield Text(self._format_caption())
        if self.front or self.nearest:
            yield FrontTable.from_run(self, self._resolve_pick())

    def _repr_html_(self) -> str:
        table = ""
        if self.front or self.nearest:
            table = FrontTable.from_run(self, self._resolve_pick()).to_html()
        css_classes = "tex2jax_ignore mathjax_ignore"  # or dollar signs would start mathematics
        return f'<div class="{css_classes}"><p>{escape(self._format_caption())}</p>{table}</div>'

    def _format_caption(self) -> str:
        has_knee = self.front and len(self.objectives) > 1
        return self.format_headline() + ("; * marks the knee." if has_knee else ".")

    def _build_columns(self) -> dict[str, list[Any]]:
        return tables.build_columns(self.front, list(self.objectives), self.space)

    def _resolve_pick(self, given: Solution | None = None) -> Solution | None:
        if given is None:
            return self.pick() if self.front else None
        if given not in self.front:
            raise ValueError(f"`pick` must be a solution of this front; got {format_brief(given)}.")
        return self.front[self.front.index(given)]

    def _require_front(self) -> list[Solution]:
        if not self.front:
            reason = (
                "met the constraints; see `nearest`" if self.nearest else "was scored on all rows"
            )
            details = " ".join(self.describe_violations())
            raise ValueError(f"The front is empty: no candidate {reason}. {details}".strip())
        return self.front

    def _validate_intervals(self, intervals: Any) -> Intervals | None:
        if intervals is None:
            return None
        if isinstance(intervals, Intervals) and intervals.front == self.front:
            return intervals
        raise ValueError("`intervals` must be what this result's `intervals(problem)` returned.")
