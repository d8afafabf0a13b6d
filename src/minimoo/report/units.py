"""Displaying values with their natural sign and unit, such as a scorer's negated size in bytes."""

from dataclasses import replace
from typing import Any

from minimoo.records import Batch, Solution
from minimoo.report.run_summary import RunSummary
from minimoo.validation import parse_bounds

OPPOSITE_DIRECTIONS = {"min": "max", "max": "min"}


def apply_units(
    run: RunSummary, picked: Solution | None = None
) -> tuple[RunSummary, Solution | None]:
    """Return copies of `run` and of its member `picked` with the names and signs of `run.units`."""
    if not run.units:
        return run, picked

    def get_label(name: str) -> str:
        return run.units[name].label if name in run.units else name

    def get_sign(name: str) -> int:
        return run.units[name].sign if name in run.units else 1

    def convert_values(values: dict[str, Any]) -> dict[str, Any]:
        return {get_label(name): x if get_sign(name) > 0 else 0 - x for name, x in values.items()}

    def convert_solution(solution: Solution) -> Solution:
        holdout_values = solution.holdout_values and convert_values(solution.holdout_values)
        return replace(
            solution, values=convert_values(solution.values), holdout_values=holdout_values
        )

    def convert_batch(batch: Batch) -> Batch:
        if not (detail := batch.detail):
            return batch
        values = detail.values * list(map(get_sign, detail.output_names))
        names = list(map(get_label, detail.output_names))
        return replace(batch, detail=detail._replace(values=values, output_names=names))

    objectives, constraints = {}, {}
    for name, direction in run.objectives.items():
        is_negated = get_sign(name) < 0
        objectives[get_label(name)] = OPPOSITE_DIRECTIONS[direction] if is_negated else direction
    for name, bounds in run.constraints.items():
        low, high = sorted(get_sign(name) * bound + 0.0 for bound in parse_bounds(name, bounds))
        constraints[get_label(name)] = low, high
    converted = replace(
        run,
        front=list(map(convert_solution, run.front)),
        nearest=list(map(convert_solution, run.nearest)),
        history=list(map(convert_batch, run.history)),
        objectives=objectives,
        constraints=constraints,
        units={},
    )
    pairs = zip(run.front, converted.front, strict=True)
    return converted, next((new for old, new in pairs if old is picked), None)
