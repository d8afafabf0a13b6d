"""Figures 3 and 4, and the effect of the sample size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import minimoo as mm
from minimoo.arrays import Floats
from minimoo.data import Fingerprint
from minimoo.evolution.hypervolume import compute_hypervolume
from minimoo.methods import Method
from minimoo.paper.experiment import ExperimentRunner, Run, format_table
from minimoo.paper.networks import datasets, network
from minimoo.paper.presets import Training
from minimoo.paper.statistics import compute_band, plot_bands
from minimoo.paper.uncertainty.comparison import BASES
from minimoo.report.chart import Chart, build_axis

PUBLISHED_HYPERVOLUMES = {"scene": 0.642, "yeast": 0.538, "Corel5k": 0.281}
PUBLISHED_HYPERVOLUMES |= {"delicious": 0.277, "tmc2007-500": 0.584, "MultiMNIST": 0.935}
SYNTHETIC_NAME = "made up"  # appears in cache keys and CSV files
BASELINE = mm.FullData(population=20, base=BASES["NSGA-II"])
EMT_RA = mm.Minions(
    population=20,
    base=BASES["NSGA-II"],
    minion_share=0.5,
    transfer_count=2,
    sample_fraction=1 / 5,
    neighbours=3,
)
OTHER_SAMPLE_FRACTIONS = 1 / 20, 1 / 2
GRID_SIZE = 200  # the number of times at which the curves are sampled

_load_dataset = lru_cache(maxsize=1)(datasets.load_dataset)


def tune_network(
    name: str,
    method: Method[Any],
    training: Training,
    seed: int,
    data_directory: Path | None,
    store_directory: Path,
) -> dict[str, Any]:
    """Run one search, and return its counts and its curve of `(seconds, hypervolume)` after each
    full-data training. The reference point is all ones."""
    dataset = _load_dataset(name, data_directory).limit_rows(training.rows)
    problem = network.build_problem(dataset, training.epochs)
    mm.optimize(problem, method=BASELINE, passes=1, seed=0, progress=False)  # warms up PyTorch
    store = store_directory / f"{Fingerprint(name, method, training, seed)}.db"
    options: dict[str, Any] = {"seconds": training.seconds, "seed": seed, "progress": False}
    result = mm.optimize(problem, method=method, store=store, **options)
    if result.ending == "interrupted":
        raise KeyboardInterrupt
    store.unlink()
    records = []
    for batch in result.history:
        if batch.is_full and batch.values:
            for count, errors in enumerate(zip(*batch.values.values(), strict=True), 1):
                records.append((batch.elapsed - batch.seconds * (1 - count / batch.count), errors))
    records.sort()  # by end time, since batches can overlap
    points = np.array([errors for _, errors in records])
    curve = [
        (seconds, compute_hypervolume(points[:count], 1.0))
        for count, (seconds, _) in enumerate(records, 1)
    ]
    return {
        "curve": curve,
        "rows": problem.rows,
        "trainings": sum(batch.count for batch in result.history),
        "transfers": len({batch.step for batch in result.history if batch.purpose == "transfer"}),
    }


def generate_networks(runner: ExperimentRunner) -> Iterator[str]:
    """Yield the Markdown blocks of section V-B, and write its charts and CSV file."""
    settings = runner.preset.training
    if runner.data_directory is None:
        settings = {SYNTHETIC_NAME: settings["scene"]}
    else:
        for name in settings:
            for path in datasets.list_files(name, runner.data_directory):
                if not path.exists():
                    raise ValueError(f"{path} is missing. docs/paper.md lists the data sources.")
    studies = [_DatasetStudy(runner, name, training) for name, training in settings.items()]
    points = [point for study in studies for point in study.iter_band_points()]
    runner.save_csv("networks", points)
    yield "# Tuning neural networks"
    if runner.data_directory is None:
        yield "No `--data` was given, so the data is synthetic and not comparable with the paper's."
    header = ["Data", "Rows", "Epochs", "Seeds", "NSGA-II's trainings", "EMT-RA's transfers"]
    header += ["NSGA-II's hypervolume", "The paper's"]
    yield format_table(header, (study.summarize_setup() for study in studies))
    yield "## Figures 3 and 4"
    yield (
        "Seconds until the mean hypervolume reaches NSGA-II's final value, and the fraction of "
        "time saved. Budget-aware methods show the earliest time over several budgets."
    )
    first = studies[0]
    names = first.main_methods[1:]
    rows = [
        [study.name, study.training.seconds, *(study.format_speedup(name) for name in names)]
        for study in studies
    ]
    yield format_table(["Data", "NSGA-II", *names], rows)
    yield runner.save_figure("figure3", "Time to NSGA-II's hypervolume", _plot_times(studies))
    yield runner.save_figure("networks", "Curves", plot_bands(points, "seconds", "hypervolume", 3))
    yield "## Comparison with EMT-RA"
    yield "The same measure, with EMT-RA's final hypervolume and total time as the baseline."
    rows = [
        [study.name, *(study.format_speedup(name, "EMT-RA") for name in names)] for study in studies
    ]
    yield format_table(["Data", *names], rows)
    yield f"## The sample size, on {first.name}"
    rows = [[name, first.format_speedup(name)] for name in first.sample_size_methods]
    yield format_table(["Method", "Seconds"], rows)


class _DatasetStudy:
    """The results of all methods, budgets and seeds on one data set."""

    def __init__(self, runner: ExperimentRunner, name: str, training: Training) -> None:
        self.name = name
        self.training = training
        emt_ra = replace(EMT_RA, transfer_interval=training.interval)
        variants = {
            f"EMT-RA on {fraction:.0%}": replace(emt_ra, sample_fraction=fraction)
            for fraction in OTHER_SAMPLE_FRACTIONS
            if name in ("scene", SYNTHETIC_NAME)
        }
        budget_aware: dict[str, Method[Any]] = {"Ladder": mm.Ladder(), **runner.user_methods}
        methods = {"NSGA-II": BASELINE, "EMT-RA": emt_ra} | budget_aware | variants
        self.main_methods = ["NSGA-II", "EMT-RA", *budget_aware]
        self.sample_size_methods = ["EMT-RA", *variants]
        self._budget_fractions: dict[str, tuple[float, ...]] = dict.fromkeys(methods, (1,))
        self._budget_fractions |= dict.fromkeys(budget_aware, runner.preset.budget_fractions)
        self._seeds = runner.get_seeds(training.seeds)
        self._times = np.linspace(0, training.seconds, GRID_SIZE + 1)[1:]
        data_directory = runner.data_directory and runner.data_directory.resolve()
        store_directory = (runner.output_directory / "runs").resolve()
        runs = {}
        for seed, method in product(self._seeds, methods):
            for fraction in self._budget_fractions[method]:
                # `tune_network` ignores `seeds` and `interval`, so they must not affect its key.
                config = replace(training, seconds=fraction * training.seconds, seeds=1, interval=0)
                arguments = name, methods[method], config, seed, data_directory, store_directory
                version = runner.get_code_version(method)
                runs[method, fraction, seed] = Run(tune_network, arguments, version)
        self._results = runner.execute_runs(runs)

    def summarize_setup(self) -> list[object]:
        """Return this data set's row of the first table."""

        def format_mean(method: str, key: str) -> str:
            return f"{np.mean([self._results[method, 1, seed][key] for seed in self._seeds]):,.0f}"

        sizes = format_mean("NSGA-II", "rows"), self.training.epochs, self.training.seeds
        counts = format_mean("NSGA-II", "trainings"), format_mean("EMT-RA", "transfers")
        volume = f"{self._compute_best_curve('NSGA-II')[-1]:.3f}"
        return [self.name, *sizes, *counts, volume, PUBLISHED_HYPERVOLUMES.get(self.name, "")]

    def compute_time_to_target(self, method: str, baseline: str = "NSGA-II") -> float:
        """Return the seconds until `method` reaches `baseline`'s final hypervolume, or infinity."""
        reached = self._compute_best_curve(method) >= self._compute_best_curve(baseline)[-1]
        return float(self._times[reached.argmax()]) if reached.any() else np.inf

    def format_speedup(self, method: str, baseline: str = "NSGA-II") -> str:
        """Return the time to target and the fraction of time saved, as a table cell."""
        seconds = self.compute_time_to_target(method, baseline)
        if seconds == np.inf:
            ratio = self._compute_best_curve(method)[-1] / self._compute_best_curve(baseline)[-1]
            return f"never ({ratio:.1%} of it)"
        return f"{seconds:.3g} ({1 - seconds / self.training.seconds:.0%})"

    def iter_band_points(self) -> Iterator[dict[str, Any]]:
        """Yield each main method's band at its largest budget, without the first tenth of the
        time, whose low values would dominate the axis."""
        for method in self.main_methods:
            fraction = self._budget_fractions[method][-1]
            indices = np.flatnonzero(self._times <= fraction * self.training.seconds)
            indices = indices[GRID_SIZE // 10 :: 4]
            volumes = self._sample_curves(method, fraction)[:, indices]
            yield from compute_band(self.name, method, self._times[indices].tolist(), volumes)

    def _compute_best_curve(self, method: str) -> Floats:
        """Return the mean hypervolume over seeds at each time, maximised over budgets."""
        fractions = self._budget_fractions[method]
        means = [self._sample_curves(method, fraction).mean(axis=0) for fraction in fractions]
        return np.asarray(np.max(means, axis=0))

    def _sample_curves(self, method: str, fraction: float) -> Floats:
        """Return hypervolumes of shape (seeds, times). Overruns count at the last time."""
        rows = []
        for seed in self._seeds:
            times, volumes = np.array([(0, 0), *self._results[method, fraction, seed]["curve"]]).T
            times = np.minimum(times, self._times[-1])
            rows.append(volumes[times.searchsorted(self._times, side="right") - 1])
        return np.array(rows)


def _plot_times(studies: Sequence[_DatasetStudy]) -> Chart:
    methods = studies[0].main_methods[1:]
    bars = []
    for study, method in product(studies, methods):
        share = study.compute_time_to_target(method) / study.training.seconds
        if share < np.inf:
            bars.append({"data": study.name, "method": method, "share": share})
    names = [study.name for study in studies]
    method_channel = {"field": "method", "scale": {"domain": methods}}
    encoding = {
        "y": {"field": "data", "title": None, "scale": {"domain": names}},
        "x": build_axis("share", "share of NSGA-II's time, if reached", domain=[0, 1]),
        "yOffset": method_channel,
        "color": method_channel,
    }
    return Chart({"data": {"values": bars}, "mark": "bar", "encoding": encoding, "width": 400})
