"""Tuning a model's parameters."""

import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar, Self

from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from minimoo.ml.backends.truncation import (
    can_stop_training,
    get_default_params,
    list_truncation_params,
)
from minimoo.ml.decisions import THRESHOLD, ThresholdRule
from minimoo.ml.estimator import ParetoEstimator
from minimoo.ml.families import ModelFamily, ModelSpec
from minimoo.ml.portfolios import DataProfile, load_portfolio
from minimoo.ml.routing import route_score_params
from minimoo.ml.scoring import call_scorer
from minimoo.ml.spaces import is_ordered, parse_space
from minimoo.ml.training_data import TrainingData
from minimoo.run.budget import Budget
from minimoo.space import Float, Parameter, Params


def create_model_factory(estimator: Any) -> Callable[[Params], ModelSpec]:
    """Return a function from a candidate's parameters to a clone of `estimator` with them."""
    # The values are cloned too, since one may be an estimator that nested parameters modify.
    return lambda params: ModelSpec(clone(estimator).set_params(**clone(params, safe=False)))


def _build_family(
    estimator: Any, space: Mapping[str, Parameter], data: TrainingData
) -> ModelFamily:
    create_spec, defaults = create_model_factory(estimator), get_default_params(estimator)
    # The wrapper's own `fit` routes its arguments and rejects other targets, so it must then run.
    is_wrapper = type(estimator) is FixedThresholdClassifier
    if not is_wrapper or data.fit_params or type_of_target(data.y) != "binary":
        truncation_params = list_truncation_params(estimator, data.fit_params)
        can_stop = can_stop_training(estimator)
        return ModelFamily(create_spec, space, defaults, truncation_params, can_stop=can_stop)

    def create_unwrapped_spec(params: Params) -> ModelSpec:
        classifier = create_spec(params).model
        return ModelSpec(classifier.estimator, rule=ThresholdRule(classifier))

    threshold = space.get(THRESHOLD)
    is_derivable = is_ordered(threshold) or (isinstance(threshold, Float) and not threshold.size)
    return ModelFamily(
        create_unwrapped_spec,
        space,
        defaults,
        [f"estimator__{name}" for name in list_truncation_params(estimator.estimator)],
        (THRESHOLD,) if is_derivable else (),
        can_stop=can_stop_training(estimator.estimator),
    )


def _wrap_method(name: str) -> Any:
    def is_available(search: ParetoSearchCV) -> bool:
        if not search._refits:
            raise AttributeError(f"`{name}` needs a fitted model: set refit=True.")
        return hasattr(getattr(search, "best_estimator_", search.estimator), name)

    def call_method(search: ParetoSearchCV, X: Any, **options: Any) -> Any:
        check_is_fitted(search, "best_estimator_")
        return getattr(search.best_estimator_, name)(X, **options)

    call_method.__name__, call_method.__doc__ = name, f"Call `{name}` of `best_estimator_`."
    return available_if(is_available)(call_method)


def _wrap_attribute(name: str) -> property:
    return property(lambda search: getattr(search.best_estimator_, name))


class ParetoSearchCV(ParetoEstimator):
    """Finds the parameters with the best trade-offs between several scores.

    Args:
        space: Maps each name to a minimoo parameter, a list or a SciPy distribution.
        scoring: Maps each name to a scorer, for which greater is better.
        cv: As in scikit-learn. Every reported score is the mean over all of its splits.
        objectives: The names in `scoring` to optimise; by default all.
        constraints: Maps a name in `scoring` to `(low, high)`.
        refit: Which model to train on all rows: True for the knee, an objective's name, a dict of
            options for `Result.pick`, or a function from `cv_results_` to a row; False for none.
        seconds: The time budget of `fit`, including the refit.
        passes: The budget in full cross-validations; 100 if there is no budget.
        n_jobs: The number of splits to train in parallel.
        workers, evaluation_timeout, store, method, start, progress: As for `optimize`.

    Attributes:
        result_, cv_results_, best_estimator_, best_params_, best_score_, best_index_.
    """

    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # it is routed, not consumed

    def __init__(
        self,
        estimator: Any,
        space: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        objectives: Any = None,
        constraints: Any = None,
        refit: Any = True,
        seconds: float | None = None,
        passes: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        workers: Any = None,
        evaluation_timeout: float | None = None,
        store: Any = None,
        method: Any = None,
        start: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.estimator, self.space, self.scoring, self.cv = estimator, space, scoring, cv
        self.objectives, self.constraints, self.refit = objectives, constraints, refit
        self.seconds, self.passes, self.random_state = seconds, passes, random_state
        self.n_jobs, self.method, self.start, self.progress = n_jobs, method, start, progress
        self.workers, self.evaluation_timeout, self.store = workers, evaluation_timeout, store

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Run the search. `groups` and `params` are routed as in `GridSearchCV.fit`."""
        budget, space = Budget(self.seconds, self.passes), parse_space(self.space)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        validator = self._create_validator(X, y, groups, params)
        family = _build_family(self.estimator, space, validator.data)
        data, row_count = validator.data, len(validator.splits[0][0])
        profile = DataProfile.from_data(self.estimator, data.X, data.y, row_count)
        portfolio = load_portfolio(self.estimator, family, profile)
        family = replace(family, portfolio=portfolio)
        options = {"method": self.method, "start": self.start}
        study = self._run_study(validator, family, budget, self.refit, self._refits, **options)
        self.scorer_ = validator.data.scoring.scorers
        if self.result_.front or self._refits:
            trial = self._choose_trial(study, self.refit)
            self.best_params_ = trial.solution.params
            self.best_score_ = trial.solution.values[self._main_score]
        if self._refits:
            start_time = time.perf_counter()
            self.best_estimator_ = study.final_models.get_model(trial)
            self.refit_time_ = time.perf_counter() - start_time
        self.result_ = replace(self.result_, seconds=budget.get_elapsed())
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Return the score of `best_estimator_` that `refit` names, or else the first objective."""
        check_is_fitted(self, "best_estimator_")
        score_params = route_score_params(self, self._main_score, params)
        return call_scorer(self.scorer_[self._main_score], self.best_estimator_, X, y, score_params)

    @property
    def _refits(self) -> bool:
        return self.refit not in (False, None)

    @property
    def _main_score(self) -> str:
        return self.refit if isinstance(self.refit, str) else next(iter(self.result_.objectives))

    predict = _wrap_method("predict")
    predict_proba = _wrap_method("predict_proba")
    predict_log_proba = _wrap_method("predict_log_proba")
    decision_function = _wrap_method("decision_function")
    score_samples = _wrap_method("score_samples")
    transform = _wrap_method("transform")
    inverse_transform = _wrap_method("inverse_transform")
    classes_ = _wrap_attribute("classes_")
    n_features_in_ = _wrap_attribute("n_features_in_")
    feature_names_in_ = _wrap_attribute("feature_names_in_")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "transformer_tags"):
            setattr(tags, name, getattr(inner, name))
        return tags
