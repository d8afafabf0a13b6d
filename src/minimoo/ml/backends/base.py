"""The interface that each library's module implements."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from minimoo.ml.spaces import strip_prefix

# Other arguments of `fit`, such as callbacks, can make a round depend on the total round count.
ALLOWED_FIT_PARAMS = {"sample_weight", "categorical_feature", "feature_name"}
MAX_RECORDED_VALUES = 2**26  # of the running predictions of one model, over all checkpoints


class TruncationError(Exception):
    """The truncated ensemble could differ from a trained one, so the model must be trained."""


@dataclass
class RoundMonitor:
    """Counts the rounds of one training, which should stop at `deadline`.

    A stopped model is incomplete, but truncating it to at most `round_count` rounds is exact.
    """

    deadline: float  # on the clock of `time.perf_counter`
    min_round_count: int = 0  # to train whatever the time
    round_count: int = 0

    def record_round(self, round_count: int) -> bool:
        """Return whether to stop."""
        self.round_count = round_count
        return round_count >= self.min_round_count and time.perf_counter() >= self.deadline


@dataclass(frozen=True, eq=False)
class Backend:
    """Describes one family of ensembles.

    Attributes:
        name: That of its portfolio.
        truncations: By parameter, a function that reduces a shallow copy of a fitted model to a
            lower value, by rebinding its attributes. The first parameter is the round count.
        allowed_params: Parameters for which truncation is exact with any value but a callable.
        allowed_values: Parameters for which it is exact only with the listed values.
        probe_params: Numeric parameters that verification copies from the model. It resets the
            others to their defaults, since they can prevent every split on a small input.
        implicit_params: The defaults that `get_params` omits, or returns as `None`.
        resolve_alias: Maps a parameter's name to the name that the three collections use.
        iter_stages: Given a fitted model, rows and ascending round counts, yields for each count
            the attributes with which a copy of the model replays its predictions for those rows.
        can_truncate: Whether an allowed model can be truncated in one of the `truncations`.
        fit_monitored: Given a model, a function that returns a fitted clone of its argument, and a
            monitor, returns the model that was trained until the monitor stopped it.
    """

    name: str
    truncations: Mapping[str, Callable[[Any, int], None]]
    allowed_params: Collection[str]
    allowed_values: Mapping[str, Collection[object]] = field(default_factory=dict)
    probe_params: Collection[str] = ()
    implicit_params: Mapping[str, float] = field(default_factory=dict)
    resolve_alias: Callable[[str], str] = str
    iter_stages: Callable[[Any, Any, Sequence[int]], Iterator[dict[str, Any]]] | None = None
    can_truncate: Callable[[Any, str], bool] = lambda model, name: True
    fit_monitored: Callable[[Any, Callable[..., Any], RoundMonitor], Any] | None = None

    @property
    def rounds_param(self) -> str:
        return next(iter(self.truncations))

    def get_params(self, model: Any) -> dict[str, Any]:
        """Return the parameters of `model` that are not `None`, without the round count."""
        params = model.get_params(deep=False) | {self.rounds_param: None}
        return {name: value for name, value in params.items() if value is not None}

    def has_allowed_params(self, model: Any) -> bool:
        """Return whether every parameter of `model` is on the allow-list."""
        return all(
            self._is_allowed_value(self.resolve_alias(name), value)
            for name, value in self.get_params(model).items()
        )

    def _is_allowed_value(self, name: str, value: Any) -> bool:
        if name in self.allowed_params:
            return not callable(value)
        return isinstance(value, str | int) and value in self.allowed_values.get(name, ())


def has_allowed_fit_params(names: Collection[str]) -> bool:
    """Return whether these arguments of `fit`, with or without a step's prefix, are all allowed."""
    return all(strip_prefix(name) in ALLOWED_FIT_PARAMS for name in names)


def get_family(model: Any) -> tuple[str, str]:
    """Return the library and class name without importing it. Subclasses do not match."""
    family = type(model).__name__.removesuffix("Classifier").removesuffix("Regressor")
    return type(model).__module__.partition(".")[0], family
