"""The `Study` of a command: creating it from the options, and extracting the model to save."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from minimoo.evaluation.config import ExecutorConfig
from minimoo.files.table import find_name
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.decisions import THRESHOLD
from minimoo.ml.families import ModelFamily
from minimoo.ml.study import Study
from minimoo.ml.subsets import FeatureSpace
from minimoo.records import Solution
from minimoo.run import Result
from minimoo.run.budget import Budget
from minimoo.tabular.dataset import Dataset
from minimoo.tabular.metrics import ErrorCost, build_scoring
from minimoo.tabular.models import reset_thread_count
from minimoo.tabular.saved import SavedModel
from minimoo.tabular.thresholds import add_rule_params
from minimoo.validation import validate_choice


@dataclass(frozen=True)
class PipelineResult:
    result: Result  # its `holdout_values` are the scores on the test rows
    chosen: Solution | None = None  # a member of `result.front`
    model: SavedModel | None = None


def create_study(
    data: Dataset,
    family: ModelFamily,
    objectives: Sequence[str],
    constraints: Mapping[str, Any],
    best: str | None,
    costs: Mapping[str, float] | None,
    error_cost: ErrorCost | None = None,
    rule_params: Collection[str] = (),
) -> Study:
    """Validate the options, and return a study that tunes `family` if `costs` is `None`.

    Otherwise it selects features for the default model, and those not in `costs` cost 1. It
    adds those of `rule_params`, the parameters of the decision rule, that the scores depend on.
    """
    model = family.create_spec(family.default_params).model
    features = None if costs is None else _create_feature_space(model, data, costs)
    size_names = ("n_features", features.objective) if features else ()
    score_names = [name for name in (*objectives, *constraints) if name not in size_names]
    scoring = build_scoring(list(dict.fromkeys(score_names or ["loss"])), data, model, error_cost)
    optimized = [name for name in objectives if name in score_names] or list(scoring.directions)[:1]
    directions = {name: scoring.directions[name] for name in optimized}
    if features:
        directions[features.objective] = "min"
    if best is not None:
        validate_choice("objective for --best:", best, directions)
    validator = CrossValidator(model, data.X, data.y, scoring, data.split.splits)
    pick = {"best": best} if best else {}
    models: ModelFamily | FeatureSpace
    if features:  # a fairness adjustment would need the features that the subset omits
        allowed_params = {THRESHOLD} & set(rule_params)
        add_threshold = partial(
            add_rule_params, data=data, scoring=scoring, allowed_params=allowed_params
        )
        models = replace(features, add_rule_params=add_threshold)
    else:
        models = add_rule_params(family, data, scoring, rule_params)
    return Study(validator, models, directions, constraints, pick, data.split.test)


def run_study(
    study: Study, data: Dataset, budget: Budget, workers: ExecutorConfig, **options: Any
) -> PipelineResult:
    """Search, test the front, and return it with the chosen model. `options` are `Scheduler`'s."""
    # No user code runs here, so neither the models' warnings nor multi-line errors would help.
    with warnings.catch_warnings(action="ignore"):
        try:
            result = study.run_search(budget, workers, None, **options)
        except ValueError as error:
            raise ValueError(" ".join(str(error).split())) from error
    trial = study.choose_trial() if result.front else None
    # Only members of the front are tested and shown, and only --best accepts a constant model.
    if trial not in study.front or (trial.solution.caveat and not study.pick):
        return PipelineResult(result)
    chosen, encoder = result.front[study.front.index(trial)], data.encoder
    if isinstance(study.models, FeatureSpace):
        encoder = encoder.select_features(set(chosen.params["features"]))
    estimator = study.final_models.get_model(trial)
    reset_thread_count(estimator)
    return PipelineResult(result, chosen, SavedModel(encoder, estimator, data.target))


def _create_feature_space(model: Any, data: Dataset, costs: Mapping[str, float]) -> FeatureSpace:
    groups = [feature for _, feature in data.encoder.names]
    costs = {find_name("feature", name, set(groups)): cost for name, cost in costs.items()}
    return FeatureSpace(model, groups, dict.fromkeys(groups, 1.0) | costs if costs else None)
