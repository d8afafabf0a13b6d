"""Parsing `scoring`, and applying its scorers with one call of each prediction method."""

from collections.abc import Callable, Collection, Mapping
from copy import copy, deepcopy
from typing import Any

from sklearn.metrics import check_scoring, get_scorer_names, make_scorer

from minimoo.arrays import Ints
from minimoo.ml.backends.scikit_learn import get_response_methods, is_negated, replace_metric
from minimoo.ml.fast_metrics import accelerate_metric
from minimoo.ml.indexing import copy_table, to_dense
from minimoo.ml.scorers import Latency, ModelSize, PredictionScorer, ProbabilityScorer
from minimoo.records import Unit
from minimoo.validation import format_brief, get_signature, validate_choice

type Scorer = Callable[..., Any]
type ScoreParams = Mapping[str, Mapping[str, Any]]  # keyword arguments by scorer name

BUILTIN_SCORERS: dict[str, Scorer] = {"neg_model_size": ModelSize(), "neg_latency": Latency()}
UNIT_SUFFIXES: dict[type, str] = {ModelSize: "in bytes", Latency: "in seconds"}
PREDICTION_METHODS = {"predict", "predict_proba", "predict_log_proba", "decision_function"}
_METRIC_SCORER = type(make_scorer(max))


class Scoring:
    """Named scorers. The scores of those in `losses` are negated, so that lower is better."""

    def __init__(self, estimator: Any, scoring: Any, losses: Collection[str] = ()) -> None:
        if isinstance(scoring, list | tuple) and all(isinstance(name, str) for name in scoring):
            scoring = dict(zip(scoring, scoring, strict=True))
        elif isinstance(scoring, str | None) or callable(scoring):
            scoring = {"score": scoring}
        if not isinstance(scoring, Mapping) or not scoring:
            raise ValueError(
                "`scoring` must map names to scorers, such as {'accuracy': 'accuracy', "
                f"'size': 'neg_model_size'}}; got {format_brief(scoring)}."
            )
        self.scorers = {name: _resolve_scorer(estimator, spec) for name, spec in scoring.items()}
        self.directions = {name: "min" if name in losses else "max" for name in scoring}
        self._estimator = estimator
        self._fast_scorers = {
            name: replace_metric(scorer, accelerate_metric)
            for name, scorer in self.scorers.items()
            if type(scorer) is _METRIC_SCORER
        }
        self._default_names = {name for name, spec in scoring.items() if spec is None}

    def validate_data(self, X: Any, y: Any) -> None:
        for scorer in self.scorers.values():
            if isinstance(scorer, PredictionScorer):
                scorer.validate_data(X, y)

    @property
    def uses_predictions(self) -> bool:
        """Whether any scorer depends only on the model's predictions."""
        return any(map(_is_prediction_only, self.scorers.values()))

    @property
    def uses_model(self) -> bool:
        """Whether any scorer may inspect the model, as one of its size does."""
        return not all(map(_is_prediction_only, self.scorers.values()))

    @property
    def uses_raw_scores(self) -> bool:
        """Whether any of scikit-learn's scorers prefers `decision_function`."""
        methods = map(get_response_methods, self._fast_scorers.values())
        return any(names[0] == "decision_function" for names in methods)

    def uses_labels(self, name: str) -> bool:
        """Return whether the score `name` may depend on the predicted labels."""
        scorer = self.scorers[name]
        if type(scorer) is _METRIC_SCORER:
            return "predict" in get_response_methods(scorer)
        return not isinstance(scorer, ModelSize | Latency | ProbabilityScorer)

    def list_units(self) -> dict[str, Unit]:
        """Return how to display the sizes, durations and negated losses among the scores."""
        units = {}
        for name, scorer in self.scorers.items():
            is_loss = isinstance(scorer, ModelSize | Latency | PredictionScorer | ProbabilityScorer)
            is_loss = is_loss or (name in self._fast_scorers and is_negated(scorer))
            sign = -1 if is_loss and self.directions[name] == "max" else 1
            label = name.removeprefix("neg_") if sign < 0 and isinstance(name, str) else name
            label = name if label in self.scorers else label
            if suffix := UNIT_SUFFIXES.get(type(scorer)):
                label = f"{label} {suffix}"
            if label != name or sign < 0:
                units[name] = Unit(label, sign)
        return units

    def accepts_sample_weight(self, name: str) -> bool:
        scorer: Any = self.scorers[name]
        if isinstance(scorer, _METRIC_SCORER):
            return "sample_weight" in scorer.get_metadata_routing().score.requests
        function = self._estimator.score if name in self._default_names else scorer
        return "sample_weight" in get_signature(function).parameters

    def compute_scores(
        self,
        model: Any,
        predictor: Any,
        X: Any,
        y: Any,
        rows: Ints,
        params: ScoreParams,
        known_scores: Mapping[str, float],
    ) -> dict[str, float]:
        """Return the scores by name.

        Args:
            predictor: `model`, or a substitute that returns its predictions for `X`.
            X, y: The validation data. Only `predictor` can modify `X`.
            rows: The indices of the validation data in the full data.
            known_scores: Those that need no computing.
        """
        cached_predictor, scores = CachedPredictor(predictor), {}
        for name, scorer in self.scorers.items():
            if name in known_scores:
                scores[name] = known_scores[name]
                continue
            estimator, table = cached_predictor, X
            if not _is_prediction_only(scorer):
                estimator, table = model, X if isinstance(scorer, ModelSize) else copy_table(X)
            score = self.compute_score(name, estimator, table, y, rows, params.get(name, {}))
            scores[name] = (score if self.directions[name] == "max" else -score) + 0.0  # no -0.0
        return scores

    def compute_score(
        self, name: str, estimator: Any, X: Any, y: Any, rows: Ints, params: Mapping[str, Any]
    ) -> float:
        """Return one score, where greater is better. The scorer may modify its copy of `y`."""
        scorer = self._fast_scorers.get(name, self.scorers[name])
        if isinstance(scorer, PredictionScorer):
            return -scorer.compute_loss(X, y, to_dense(estimator.predict(X)), rows)
        return call_scorer(scorer, estimator, X, copy(y), params)


def call_scorer(scorer: Scorer, estimator: Any, X: Any, y: Any, params: Mapping[str, Any]) -> float:
    """Return the score. As in scikit-learn, `y=None` is omitted, unless `scorer` requires it."""
    if y is None:
        try:
            get_signature(scorer).bind(estimator, X, **params)
        except TypeError:
            pass
        else:
            return float(scorer(estimator, X, **params))
    return float(scorer(estimator, X, y, **params))


class CachedPredictor:
    """A proxy for a model whose prediction methods are all called with the same `X`.

    It caches the raw outputs. scikit-learn's own cache holds them after the column of `pos_label`
    is selected, which is wrong for a scorer with another `pos_label`.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._outputs: dict[str, Any] = {}

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # scikit-learn's error messages name the model's class
        return type(self._model)

    def __sklearn_is_fitted__(self) -> bool:  # or scikit-learn would inspect the proxy's `vars`
        return True

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        if name not in PREDICTION_METHODS:
            return attribute

        def get_output(X: Any) -> Any:
            if name not in self._outputs:
                self._outputs[name] = attribute(X)
            return deepcopy(self._outputs[name])  # a metric may modify its argument

        get_output.__name__ = name  # by which scikit-learn's scorers tell the methods apart
        return get_output


def _is_prediction_only(scorer: Scorer) -> bool:
    return type(scorer) is _METRIC_SCORER or isinstance(
        scorer, PredictionScorer | ProbabilityScorer
    )


def _resolve_scorer(estimator: Any, spec: Any) -> Scorer:
    if isinstance(spec, str):
        validate_choice("scorer", spec, [*BUILTIN_SCORERS, *get_scorer_names()])
        spec = BUILTIN_SCORERS.get(spec, spec)
    if isinstance(spec, type):
        raise TypeError(f"A scorer must be an object, as in {spec.__name__}(); got the class.")
    scorer: Scorer = check_scoring(estimator, spec)  # which also rejects a bare metric
    return scorer
