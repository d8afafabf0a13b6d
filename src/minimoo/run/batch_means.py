"""Intervals by the method of batch means: a front is scored on disjoint sections of the rows."""

import math
from dataclasses import replace

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.data.containers import resolve_column
from minimoo.data.sampling import LabelIndex
from minimoo.evaluation.evaluator import Evaluator, Task, get_batch_size
from minimoo.problem import Problem
from minimoo.records import Solution
from minimoo.report.intervals import Intervals
from minimoo.validation import format_brief, validate_positive

MAX_SECTIONS, MIN_SECTIONS, MIN_SECTION_ROWS = 20, 8, 10


def compute_intervals(
    front: list[Solution], rows: int, problem: Problem, level: float
) -> Intervals:
    """Return intervals at `level` for a `front` that was optimised on `rows` rows of `problem`."""
    validate_positive("level", level, 0.999)
    if not isinstance(problem, Problem):
        raise TypeError(
            f"`intervals` needs the Problem that was optimised; got {format_brief(problem)}."
        )
    if problem.validation is not None:
        raise ValueError(
            "Intervals are for scenario problems. Judge trained models on a `holdout`."
        )
    if rows != problem.rows or not set(problem.output_names) <= set(front[0].values):
        raise ValueError("`intervals` needs the Problem that was optimised; this one differs.")
    space, indices = problem.space, np.arange(len(front))
    evaluator = Evaluator(problem, sample_capacity=1)
    genes = np.zeros((len(front), len(space.encoding)))
    placeholders = space.decode_genes(genes, np.random.default_rng(0))
    params = [solution.params for solution in front]
    points = space.assign_params(placeholders, params, "The front").points
    values: list[Floats] = []
    for seed, section in enumerate(sections := _split_sections(problem), 1):
        selection = section, np.full(len(section), problem.rows / len(section))
        sample = replace(problem.full, size=len(section), seed=seed, selection=selection)
        batch_size = get_batch_size(sample.size) if problem.vectorized else 1
        task = Task(indices, points, batch_size, sample, ("section", seed))
        result = evaluator.run_task(task, math.inf)
        assert result
        values.append(result.values)
    share = float(np.mean(list(map(len, sections)))) / problem.rows
    batch_values = np.stack(values, axis=2)
    return Intervals.from_batch_means(front, problem.output_names, batch_values, share, level)


def _split_sections(problem: Problem) -> list[Ints]:
    """Return the row indices of random sections, which keep groups together and class shares."""
    rng = np.random.default_rng(0)
    rows = problem.stream.cached_rows if problem.stream else np.arange(problem.rows)
    units = np.arange(len(rows))
    if problem.groups is not None:
        groups = resolve_column(problem.data, problem.groups, "groups")
        units = LabelIndex(groups).get_codes().astype(int)
    order = rng.permutation(units.max() + 1)
    if problem.stratify is not None and problem.groups is None:
        classes = LabelIndex(resolve_column(problem.data, problem.stratify, "stratify")).get_codes()
        order = order[classes[order].argsort(kind="stable")]
    min_size = max(MIN_SECTION_ROWS, problem.min_rows)
    count = min(MAX_SECTIONS, len(order), len(rows) // min_size)
    if count < MIN_SECTIONS:
        raise ValueError(
            f"Intervals need {MIN_SECTIONS} separate sections of the data, each of "
            f"{min_size:,} rows or more; it has too few rows or groups."
        )
    unit_sections = np.empty(len(order), np.uint8)
    unit_sections[order] = np.arange(len(order)) % count
    row_sections = unit_sections[units]
    return [rows[row_sections == section] for section in range(count)]
