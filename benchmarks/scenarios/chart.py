"""A chart of hypervolume against time, for docs/benchmarks-scenarios.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.scenarios.study import SECONDARY_SEEDS

CHART_PROBLEMS = ("sp500", "flights", "battery", "DTLZ2D")
CHART_PATH = Path(__file__).parents[2] / "docs" / "ladder.png"


def save_chart(studies):
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    panels = figure.subplots(1, len(CHART_PROBLEMS), sharey=True)
    for panel, study in zip(panels, studies, strict=True):
        curves = {  # each point of a curve has one timed front per seed
            "minimoo": [study.run_ladder(0.1 / 2**power, SECONDARY_SEEDS) for power in range(6)],
            "pymoo NSGA-II": list(zip(*study.pymoo_runs, strict=True)),
        }
        for label, points in curves.items():
            times = [np.median([seconds for seconds, _ in point]) for point in points]
            hypervolumes = np.median(list(map(study.compute_hypervolumes, points)), axis=1)
            panel.plot(times, 100 * hypervolumes / np.median(study.pymoo_hypervolumes), label=label)
        panel.axhline(99, color="grey", linestyle=":", label="target")
        panel.set(title=study.name, xscale="log", xlabel="Seconds", ylim=(85, 110))
    panels[0].set_ylabel("Hypervolume, % of pymoo's last")
    panels[0].legend(loc="upper left", frameon=False)
    figure.savefig(CHART_PATH, dpi=90)
