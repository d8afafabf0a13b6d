"""The experiment sizes that `--scale` selects."""

from dataclasses import dataclass

from minimoo.problems import NAMES


@dataclass(frozen=True)
class Training:
    """The network tuning settings for one data set. Its `repr` is part of the cache keys."""

    seconds: float  # the budget of each run
    seeds: int
    epochs: int
    rows: int | None  # the maximum number of training rows
    interval: int  # generations between transfers


@dataclass(frozen=True)
class ExperimentPreset:
    run_count: int
    first_checkpoint: int  # in passes; the others are 3 and 5 times that, like 10, 30 and 50 s
    problems: tuple[str, ...]
    supplement_problems: tuple[str, ...]
    training: dict[str, Training]
    budget_fractions: tuple[float, ...]  # of `Training.seconds`, for budget-aware methods


def _assign_training(small: Training, large: Training, mnist: Training) -> dict[str, Training]:
    training = dict.fromkeys(("scene", "yeast", "Corel5k"), small)
    return training | dict.fromkeys(("delicious", "tmc2007-500"), large) | {"MultiMNIST": mnist}


_SUPPLEMENT = "DGT1M2P1", "DGT1M2P3", "DTLZ1D", "DTLZ5D"
_SMOKE = dict.fromkeys(("scene", "MultiMNIST"), Training(1.5, 1, 1, 150, 1))
_QUICK = _assign_training(
    Training(4, 1, 1, 600, 1), Training(4, 1, 1, 600, 1), Training(6, 1, 1, 300, 1)
)
_STANDARD = _assign_training(
    Training(120, 3, 10, None, 1), Training(45, 2, 1, 8000, 1), Training(60, 2, 1, 1500, 1)
)
_PAPER = _assign_training(*(Training(seconds, 5, 10, None, 20) for seconds in (800, 8000, 18_000)))
PRESETS = {
    "smoke": ExperimentPreset(2, 100, ("DGT1M2P1", "DTLZ5D"), ("DTLZ5D",), _SMOKE, (1,)),
    "quick": ExperimentPreset(3, 300, NAMES, _SUPPLEMENT, _QUICK, (1 / 4, 1 / 2)),
    "standard": ExperimentPreset(11, 1000, NAMES, _SUPPLEMENT, _STANDARD, (1 / 4, 1 / 2)),
    "paper": ExperimentPreset(11, 1000, NAMES, _SUPPLEMENT, _PAPER, (1 / 8, 1 / 4, 1 / 2)),
}
