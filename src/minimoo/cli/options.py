"""The options of every command that searches."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import minimoo as mm

Flag = Annotated[bool, Parameter(negative="")]
Names = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False, json_list=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    seconds: float | None = None
    """The wall-time budget of the search."""
    passes: float | None = None
    """The work budget. One pass is one candidate on all rows."""
    seed: int | None = None
    """The random seed. With --passes as the only budget, the result is reproducible."""
    method: Literal["ladder", "minions", "full"] = "ladder"
    """The method that divides the budget between samples and the full data."""
    workers: int | None = None
    """The number of worker processes; -1 for one per core."""
    scheduler: str | None = None
    """Evaluate on the Dask cluster whose scheduler has this address."""
    evaluation_timeout: float | None = None
    """The seconds after which an evaluation counts as a failure."""
    store: Path | None = None
    """Store the run in this file. If it exists, the run resumes, and the budget is the total."""
    report: Path | None = None
    """Write a report to this HTML file."""
    json: Flag = False
    """Print one JSON object and nothing else to standard output."""

    @property
    def workers_argument(self) -> int | str | None:
        """The `workers` argument of `optimize`: a process count or a scheduler address."""
        if self.workers is not None and self.scheduler is not None:
            raise ValueError("Pass --workers or --scheduler, not both.")
        return self.scheduler or self.workers

    def create_method(self) -> Any:
        return {"ladder": mm.Ladder, "minions": mm.Minions, "full": mm.FullData}[self.method]()

    def to_optimize_options(self) -> dict[str, Any]:
        """Return the keyword arguments for `optimize`."""
        names = "seconds", "passes", "seed", "evaluation_timeout", "store"
        options = {name: getattr(self, name) for name in names}
        return options | {"workers": self.workers_argument, "method": self.create_method()}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ModelOptions(SearchOptions):
    target: Names = ()
    """The column to predict; repeatable. By default, the labels of a Mulan file."""
    objective: Annotated[Names, Parameter(alias="--objectives")] = ()
    """Repeatable: loss, error, error_cost, size, latency, error:LABEL, gap:COLUMN,
    opportunity:COLUMN, odds:COLUMN, an F-beta such as f2, or a scikit-learn scorer's name."""
    constraint: Names = ()
    """A bound on any such metric, such as 'size<=50k' or 'gap:sex<=0.05'."""
    false_positive_cost: float | None = None
    """The cost of a false positive in error_cost; by default 1."""
    false_negative_cost: float | None = None
    """The cost of a false negative in error_cost; by default 1."""
    threshold_search: bool = True
    """Search the decision threshold, if a metric depends on the predicted labels."""
    fairness_adjustment: bool = True
    """Let tune reduce a gap by shifting the threshold by an estimate of each row's group."""
    model: Literal["lightgbm", "forest", "linear"] = "lightgbm"
    """The model family."""
    task: Literal["classification", "regression"] | None = None
    """By default, classification for text, and for integers with no apparent order in the data."""
    drop: Names = ()
    """A column to exclude from the features; repeatable."""
    group: str | None = None
    """A column of group labels, such as patient IDs. Each group stays in one split."""
    time: str | None = None
    """A column of dates or numbers: train on the earliest rows, and test on the latest."""
    sheet: str | None = None
    """The sheet of a workbook; by default the largest."""
    labels: Path | None = None
    """Mulan's XML file of labels; by default the one next to the ARFF file."""
    best: str | None = None
    """Choose the model that is best at this objective, instead of the knee."""
    save_model: Path | None = None
    """Pickle the chosen model to this file."""
    save_front: Path | None = None
    """Write the front to this CSV file."""
