"""The fraction of each quarter of a long run that is spent outside training and scoring.

python -m benchmarks.models.overhead DATA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.figures import print_table
from benchmarks.models import selection, tasks
from minimoo.ml import ParetoFeatureSelector, ParetoSearchCV

SECONDS = 60
TASKS = {
    "Tuning on adult": tasks.build_adult,
    "Tuning on electricity": tasks.build_electricity,
    "Selection on census": selection.build_census,
    "Selection on mnist": selection.build_mnist,
}


def measure_overhead(task):
    """Return the evaluation count, and the overhead in each quarter as a percentage."""
    options = {"scoring": task.scoring, "cv": tasks.SPLIT, "seconds": SECONDS, "random_state": 0}
    if task.space:
        search = ParetoSearchCV(task.estimator, task.space, refit=False, **options)
    else:
        search = ParetoFeatureSelector(task.estimator, **options)
    history = search.fit(task.X, task.y).result_.history
    elapsed = [0, *(batch.elapsed for batch in history)]
    evaluation_seconds = np.cumsum([0, *(batch.seconds for batch in history)])
    boundaries = np.linspace(0, elapsed[-1], 5)
    utilization = np.diff(np.interp(boundaries, elapsed, evaluation_seconds)) / np.diff(boundaries)
    return sum(batch.count for batch in history), *(f"{value:.0%}" for value in 1 - utilization)


if __name__ == "__main__":
    header = ["Task", "Evaluations", "Quarter 1", "Quarter 2", "Quarter 3", "Quarter 4"]
    rows = ((name, *measure_overhead(build(Path(sys.argv[1])))) for name, build in TASKS.items())
    print_table(header, rows)
