"""Comparison of several runs on a shared scale."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from minimoo.evolution.dominance import find_nondominated, scale_to_unit
from minimoo.evolution.hypervolume import UNIT_REFERENCE, compute_hypervolume
from minimoo.report.chart import Chart
from minimoo.report.choosing import to_minimized
from minimoo.report.plots import build_front_chart
from minimoo.report.run_summary import RunSummary
from minimoo.report.text import escape_control_characters, format_value
from minimoo.report.units import apply_units
from minimoo.validation import format_brief


@dataclass(frozen=True, repr=False)
class Comparison:
    runs: Mapping[str, RunSummary]
    #: Objectives are scaled to the joint front of all runs, and the reference point is 1.1.
    hypervolumes: dict[str, float]
    #: The number of each run's solutions that are on the joint front.
    unbeaten: dict[str, int]

    def plot(self, path: str | os.PathLike[str] | None = None) -> Chart:
        """Return a chart of all fronts, and save it if `path` (.png or .svg) is given."""
        units = next(iter(self.runs.values())).units  # which an older run file may lack
        runs = {name: apply_units(replace(run, units=units))[0] for name, run in self.runs.items()}
        objectives = next(iter(runs.values())).objectives
        chart = build_front_chart({name: run.front for name, run in runs.items()}, objectives)
        if path is not None:
            chart.save(path)
        return chart

    def __repr__(self) -> str:
        return "\n".join(
            f"{escape_control_characters(name)}: hypervolume {self.hypervolumes[name]:.4f} after "
            f"{format_value(run.seconds, 3)} s; "
            f"{self.unbeaten[name]:,} of {len(run.front):,} unbeaten"
            for name, run in self.runs.items()
        )


def compare(
    *runs: RunSummary | Mapping[str, RunSummary] | Sequence[RunSummary], **named: RunSummary
) -> Comparison:
    """Return a comparison of results with the same objectives, as in `compare(short=a, long=b)`.

    Unnamed results are numbered "run 1", "run 2" and so on.
    """
    results: dict[str, RunSummary] = {}
    for argument in (*runs, named):
        if isinstance(argument, Mapping):
            results |= argument
        else:
            unnamed = argument if isinstance(argument, Sequence) else [argument]
            numbered = enumerate(unnamed, len(results) + 1)
            results |= {f"run {number}": run for number, run in numbered}
    if not results or not all(isinstance(run, RunSummary) for run in results.values()):
        raise TypeError(
            f"`compare` expects results, as in compare(a=x, b=y); got {format_brief(results)}."
        )
    objectives = next(iter(results.values())).objectives
    for name, run in results.items():
        if dict(run.objectives) != dict(objectives):
            raise ValueError(
                f"Only runs with the same objectives can be compared: {name!r} has "
                f"{dict(run.objectives)}, and the first has {dict(objectives)}."
            )
    fronts = [to_minimized(run.front, objectives) for run in results.values()]
    points = np.concatenate(fronts)
    offsets = np.cumsum([len(front) for front in fronts])[:-1]
    is_on_front = find_nondominated(points, np.zeros(len(points)))
    scaled = scale_to_unit(points, points[is_on_front]) if len(points) else points
    volumes = [compute_hypervolume(front, UNIT_REFERENCE) for front in np.split(scaled, offsets)]
    counts = [int(mask.sum()) for mask in np.split(is_on_front, offsets)]
    return Comparison(
        results, dict(zip(results, volumes, strict=True)), dict(zip(results, counts, strict=True))
    )
