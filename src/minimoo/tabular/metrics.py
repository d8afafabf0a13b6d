"""The objectives and constraints that can be named on the command line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import fbeta_score, get_scorer_names, make_scorer

from minimoo.arrays import Ints
from minimoo.files.table import find_name
from minimoo.ml.final_models import get_final_rows
from minimoo.ml.rare_classes import check_rare_classes
from minimoo.ml.scorers import (
    GAPS,
    FairnessGap,
    LabelError,
    Latency,
    ModelSize,
    PredictionScorer,
    ProbabilityScorer,
)
from minimoo.ml.scoring import Scoring
from minimoo.ml.training_data import TrainingData
from minimoo.tabular.dataset import Dataset
from minimoo.tabular.saved import predict_probabilities
from minimoo.validation import format_suggestions

GAP_KINDS = dict(zip(("gap", "opportunity", "odds"), GAPS, strict=True))
LOSSES = ("loss", "error", "size", "latency", "error:LABEL", *(f"{k}:COLUMN" for k in GAP_KINDS))
ERROR_COST = "error_cost"
F_BETA = re.compile(r"f\d+(\.\d+)?")
MIN_PROBABILITY = 1e-7  # so that one row cannot make the log loss infinite
CONSTRAINT_PATTERN = re.compile(
    r"(.+?)\s*([<>])=?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([km]?)b?", re.I
)


def build_scoring(
    names: Sequence[str], data: Dataset, estimator: Any, error_cost: ErrorCost | None
) -> Scoring:
    """Return the scorers `names`. F-beta and those of scikit-learn are maximised.

    `error_cost` holds the costs that the user gave, if any.
    """
    if error_cost and ERROR_COST not in names:
        raise ValueError(
            "--false-positive-cost and --false-negative-cost apply only to `error_cost`. "
            "Add --objective error_cost."
        )
    sklearn_names = set(get_scorer_names())
    scorers = {n: n if n in sklearn_names else _create_scorer(n, data, error_cost) for n in names}
    losses = [name for name in names if name not in sklearn_names and not F_BETA.fullmatch(name)]
    scoring = Scoring(estimator, scorers, losses)
    _check_classes(scoring, data)
    return scoring


def requires_classes(name: str) -> bool:
    """Return whether the objective `name` is defined only for classification."""
    is_regression_scorer = re.search(r"^r2$|variance|error|deviance", name)
    if ":" in name or name == ERROR_COST or F_BETA.fullmatch(name):
        return True
    return name in get_scorer_names() and not is_regression_scorer


def parse_constraints(arguments: Sequence[str]) -> dict[str, tuple[float | None, float | None]]:
    """Return `(low, high)` by name, for arguments such as "size<=50k"."""
    constraints: dict[str, tuple[float | None, float | None]] = {}
    for text in arguments:
        if not (match := CONSTRAINT_PATTERN.fullmatch(text.strip())):
            raise ValueError(f"Write --constraint as 'size<=50k' or 'roc_auc>=0.9'; got {text!r}.")
        name, operator, number, unit = match.groups()
        bound = float(number) * {"": 1, "k": 1e3, "m": 1e6}[unit.lower()]
        low, high = constraints.get(name, (None, None))
        constraints[name] = (low, bound) if operator == "<" else (bound, high)
    return constraints


def _check_classes(scoring: Scoring, data: Dataset) -> None:
    """Check the test rows as well as the splits, and report the labels in place of their codes."""
    target_names, classes, splits = data.target.names, data.target.classes, data.split.splits
    if classes is None:
        return

    def format_class(column: int, code: int) -> str:
        label = repr(classes[column][code])
        return label if len(classes) == 1 else f"{label} of {target_names[column]!r}"

    all_splits = [*splits, (get_final_rows(splits), data.split.test)]
    check_rare_classes(TrainingData(data.X, data.y, {}, scoring), all_splits, format_class)


def _create_scorer(name: str, data: Dataset, error_cost: ErrorCost | None) -> Any:
    classes = data.target.classes
    if name == ERROR_COST or F_BETA.fullmatch(name):
        if not data.target.is_binary:
            raise ValueError(
                f"{name!r} needs one target with two classes, but the task is "
                f"{data.target.description}."
            )
        if name == ERROR_COST:
            return error_cost or ErrorCost()
        return make_scorer(fbeta_score, beta=float(name[1:]))
    scorers = {
        "loss": LogLoss(len(classes[0])) if classes else "neg_root_mean_squared_error",
        "error": ErrorCost() if classes else "neg_mean_absolute_error",
        "size": ModelSize(),
        "latency": Latency(),
    }
    if name in scorers:
        return scorers[name]
    kind, _, argument = name.partition(":")
    if not argument or kind not in ("error", *GAP_KINDS):
        suggestions = format_suggestions(name, [*LOSSES, ERROR_COST, *get_scorer_names()])
        raise ValueError(f"Unknown objective {name!r}. {suggestions}")
    if not classes:
        raise ValueError(f"{name!r} needs classes, but the task is {data.target.description}.")
    if kind == "error":
        labels = list(data.target.names if len(classes) > 1 else map(str, classes[0]))
        if labels == ["False", "True"]:
            argument = {"no": "False", "yes": "True"}.get(argument.lower(), argument)
        return LabelError(labels.index(find_name("label", argument, labels)))
    column = data.table.frame[data.table.column(argument)]
    groups = column.cast(pl.String).rank("dense").fill_null(0)
    return FairnessGap(groups.to_numpy(), GAP_KINDS[kind])


@dataclass(frozen=True)
class ErrorCost(PredictionScorer):
    """The negated mean cost of the wrong labels. With the defaults, it is the error rate.

    Classes are coded in ascending order, so of two classes, the second is positive.
    """

    false_positive: float = 1
    false_negative: float = 1

    def validate_data(self, X: Any, y: Any) -> None:
        costs = self.false_positive, self.false_negative
        if not (np.isfinite(costs).all() and min(costs) >= 0 and max(costs) > 0):
            raise ValueError(
                "--false-positive-cost and --false-negative-cost must be finite, at least 0 and "
                f"not both 0; got {costs[0]:g} and {costs[1]:g}."
            )

    def compute_loss(self, X: Any, y: Any, predicted: NDArray[Any], rows: Ints | None) -> float:
        costs = self.false_positive * (predicted > y) + self.false_negative * (predicted < y)
        return float(costs.mean())


class LogLoss(ProbabilityScorer):
    """The negated log loss. Unlike scikit-learn's, it accepts splits that lack some classes."""

    def __init__(self, class_count: int) -> None:
        self._class_count = class_count

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        if y.ndim == 1:
            probabilities = predict_probabilities(estimator, X, self._class_count)
            likelihoods = probabilities[np.arange(len(y)), y]
        else:
            probabilities = estimator.predict_proba(X)
            likelihoods = np.where(y, probabilities, 1 - probabilities)
        return float(np.log(np.maximum(likelihoods, MIN_PROBABILITY)).mean())
