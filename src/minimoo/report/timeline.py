"""Statistics of a run's history: progress, cost by sample size, and sample correlations."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from minimoo.arrays import Floats
from minimoo.evolution.dominance import find_nondominated, scale_to_unit
from minimoo.evolution.hypervolume import UNIT_REFERENCE, compute_hypervolume
from minimoo.records import Batch, BatchDetail
from minimoo.report.choosing import get_signs, to_minimized
from minimoo.report.run_summary import RunSummary
from minimoo.validation import parse_bounds

MAX_PROGRESS_STEPS, MAX_CORRELATION_BATCHES, MAX_SIZE_BINS = 60, 200, 10
MAX_POINTS = 3000  # per progress step; larger sets are subsampled with a stride


def compute_progress(run: RunSummary) -> list[tuple[float, float]]:
    """Return `(seconds, hypervolume)` pairs for the full-data evaluations up to each time, with
    objectives scaled to the final front. With one objective, pairs hold the best value instead."""
    batches = [batch for batch in _sort_search_batches(run) if batch.is_full]
    records = [(batch.elapsed, batch.detail) for batch in batches if batch.detail]
    if not run.front or not records:
        return []
    final_front = to_minimized(run.front, run.objectives)
    is_single_objective = len(run.objectives) == 1
    front = final_front[:0]
    curve: list[tuple[float, float]] = []
    for indices in np.array_split(np.arange(len(records)), min(MAX_PROGRESS_STEPS, len(records))):
        points = _extract_feasible_points(run, [records[index][1] for index in indices])
        if not is_single_objective:
            points = points[:: 1 + len(points) // MAX_POINTS]
        front = np.concatenate((front, points))
        if indices[-1] == len(records) - 1:
            front = np.concatenate((front, final_front))
        front = front[find_nondominated(front, np.zeros(len(front)))]
        if not len(front):
            continue
        front = front[:: 1 + len(front) // MAX_POINTS]
        if is_single_objective:
            value = front.min() * get_signs(run.objectives)[0]
        else:
            value = compute_hypervolume(scale_to_unit(front, final_front), UNIT_REFERENCE, False)
            value = max(value, curve[-1][1]) if curve else value  # subsampling can lower it
        curve.append((records[indices[-1]][0], float(value)))
    return curve


def summarize_effort(run: RunSummary) -> list[dict[str, Any]]:
    """Return the evaluation count and seconds for each bin of sample sizes, smallest first."""
    batches = _sort_search_batches(run)
    sample_sizes = sorted({batch.rows for batch in batches} - {run.rows})
    labels = {run.rows: f"all {run.rows:,}"}
    for sizes in filter(len, np.array_split(sample_sizes, MAX_SIZE_BINS)):
        label = " to ".join(f"{size:,}" for size in sorted({sizes[0], sizes[-1]}))
        labels |= dict.fromkeys(sizes.tolist(), label)
    totals: dict[str, Any] = defaultdict(lambda: np.zeros(2))
    for batch in sorted(batches, key=lambda batch: batch.rows):
        totals[labels[batch.rows]] += batch.count, batch.seconds
    return [
        {"rows": label, "evaluations": int(count), "seconds": float(seconds)}
        for label, (count, seconds) in totals.items()
    ]


def collect_agreement(run: RunSummary) -> list[dict[str, Any]]:
    """Return the sample-to-full-data correlations in the batches' `notes`, in time order."""
    batches = [batch for batch in _sort_search_batches(run) if not batch.is_full]
    return [
        {"seconds": batch.elapsed, "name": name.removeprefix("agreement_"), "value": value}
        for batch in batches[:: 1 + len(batches) // MAX_CORRELATION_BATCHES]
        for name, value in batch.notes.items()
        if name.startswith("agreement_") or name == "correlation"
    ]


def _sort_search_batches(run: RunSummary) -> list[Batch]:
    """Return the non-holdout batches by end time. Batches overlap, so `history` may differ."""
    batches = [batch for batch in run.history if batch.purpose != "holdout"]
    return sorted(batches, key=lambda batch: batch.elapsed)


def _extract_feasible_points(run: RunSummary, details: Sequence[BatchDetail]) -> Floats:
    """Return the minimised objectives of the candidates that succeeded and are feasible."""
    values = np.concatenate([detail.values for detail in details])
    is_feasible = ~np.isnan(values[:, 0])
    for name, bounds in run.constraints.items():
        low, high = parse_bounds(name, bounds)
        column = values[:, details[0].output_names.index(name)]
        is_feasible &= (low <= column) & (column <= high)
    return values[is_feasible, : len(run.objectives)] * get_signs(run.objectives)
