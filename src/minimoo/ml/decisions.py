"""Decision rules: how a fitted classifier's scores become labels, without training it again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from minimoo.arrays import Ints
from minimoo.ml.backends.scikit_learn import assemble_threshold_classifier
from minimoo.ml.scoring import CachedPredictor

THRESHOLD = "threshold"  # the parameter's name, as in `FixedThresholdClassifier`


class DecisionRule(Protocol):
    def wrap_model(
        self, model: Any, rows: Ints | None, substitute: Callable[[Any], Any] = ...
    ) -> Any:
        """Return a fitted classifier that applies the rule to the fitted `model`.

        Args:
            rows: The training rows of `model`; `None` means all.
            substitute: Maps each fitted model that the classifier calls to its replacement.
        """


@dataclass(frozen=True)
class ThresholdRule:
    classifier: Any  # an unfitted `FixedThresholdClassifier`

    def wrap_model(
        self, model: Any, rows: Ints | None, substitute: Callable[[Any], Any] = lambda model: model
    ) -> Any:
        return assemble_threshold_classifier(self.classifier, substitute(model))


class DecisionCache:
    """What all rules on one fitted model share, for one split. A copy by `pickle` is empty.

    Entries are keyed by a model's `id`, and reference the model so that its `id` is not reused.
    """

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Any, CachedPredictor, dict[type, dict[str, float]]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return DecisionCache, ()

    def get_predictor(self, model: Any, predictor: Any = None) -> CachedPredictor:
        """Return a proxy that predicts the validation rows once, by `predictor` if it is given."""
        return self._get_entry(model, predictor)[1]

    def get_scores(self, model: Any, wrapper_type: type) -> dict[str, float]:
        """Return the mutable dict of the scores that no rule of `wrapper_type` changes."""
        return self._get_entry(model)[2].setdefault(wrapper_type, {})

    def clear_entries(self) -> None:
        self._entries = {}

    def _get_entry(
        self, model: Any, predictor: Any = None
    ) -> tuple[Any, CachedPredictor, dict[type, dict[str, float]]]:
        proxy = CachedPredictor(model if predictor is None else predictor)
        return self._entries.setdefault(id(model), (model, proxy, {}))
