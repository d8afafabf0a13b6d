"""The base class that presents a `Study` as a scikit-learn estimator."""

import warnings
from collections.abc import Collection, Mapping
from copy import copy, deepcopy
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import check_random_state, get_tags

from minimoo.evaluation.config import ExecutorConfig
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.families import ModelFamily
from minimoo.ml.final_models import Trial
from minimoo.ml.routing import create_router, route_fit_params
from minimoo.ml.scoring import Scoring
from minimoo.ml.study import Study
from minimoo.ml.subsets import FeatureSpace
from minimoo.ml.training import CONSTANT_CAVEAT
from minimoo.run import Result
from minimoo.run.budget import Budget
from minimoo.validation import format_brief, validate_choice


class ParetoEstimator(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.target_tags = deepcopy((inner.input_tags, inner.target_tags))
        return tags

    def get_metadata_routing(self) -> Any:
        """Return the router to the estimator's `fit`, the scorers and the splitter."""
        return create_router(self)

    def _create_validator(
        self, X: Any, y: Any, groups: Any, fit_params: Mapping[str, Any]
    ) -> CrossValidator:
        scoring = Scoring(self.estimator, self.scoring)
        cv = self.cv
        if self.store is not None and getattr(cv, "random_state", 0) is None:
            cv = copy(cv)
            cv.random_state = 0  # a resumed run needs the same splits
        metadata = route_fit_params(self, scoring, groups, fit_params)
        return CrossValidator(self.estimator, X, y, scoring, cv, metadata, self.n_jobs)

    def _run_study(
        self,
        validator: CrossValidator,
        models: ModelFamily | FeatureSpace,
        budget: Budget,
        rule: Any,
        refit: bool = False,
        **options: Any,
    ) -> Study:
        """Validate the options, search, and set the attributes that both estimators have.

        `rule` is the estimator's `refit` or `pick` argument.
        """
        directions = dict(validator.data.scoring.directions)
        if isinstance(models, FeatureSpace):
            directions[models.objective] = "min"
        names = [self.objectives] if isinstance(self.objectives, str) else self.objectives
        constrained = self.constraints if isinstance(self.constraints, Mapping) else ()
        for name in (*(names or ()), *constrained):
            validate_choice("score", name, directions)
        objectives = {name: directions[name] for name in names or directions}
        pick = _parse_pick(rule, objectives, directions)
        study = Study(validator, models, objectives, self.constraints, pick, refit=refit)
        workers = ExecutorConfig(self.workers, self.evaluation_timeout)
        options |= {"seed": _draw_seed(self.random_state), "store": self.store}
        self.result_: Result = study.run_search(budget, workers, self.progress, **options)
        self.cv_results_ = _build_cv_results(study)
        self.n_splits_ = len(validator.splits)
        return study

    def _choose_trial(self, study: Study, rule: Any) -> Trial:
        if callable(rule):
            self.best_index_ = int(rule(self.cv_results_))
            return study.trials[self.best_index_]
        trial = study.choose_trial()
        if trial.solution.caveat and not study.pick:
            warnings.warn(f"Each model that was tried {CONSTANT_CAVEAT}.", stacklevel=3)
        self.best_index_ = study.trials.index(trial)
        return trial


def _parse_pick(
    rule: Any, objectives: Collection[str], score_names: Collection[str]
) -> Mapping[str, Any] | None:
    """Return `rule` as options of `Result.pick`, or `None` if it is a function."""
    if isinstance(rule, str):
        validate_choice("objective to be best at:", rule, objectives)
        return {"best": rule}
    if isinstance(rule, Mapping):
        for option in rule:
            validate_choice("option of `pick`:", option, ("where", "best", "weights"))
        for name in rule.get("where", ()):
            validate_choice("score", name, score_names)
        return rule
    if not (isinstance(rule, bool | np.bool_ | None) or callable(rule)):
        raise TypeError(
            "`refit` or `pick` must be an objective's name, a dict of options for `Result.pick` "
            f"or a function of `cv_results_`; got {format_brief(rule)}."
        )
    return None if callable(rule) else {}


def _draw_seed(random_state: Any) -> int | None:
    if isinstance(random_state, int | np.integer | None):
        return None if random_state is None else int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _build_cv_results(study: Study) -> dict[str, Any]:
    """Return the `cv_results_` of scikit-learn's searches, with a row for each trial."""
    trials = study.trials
    table: dict[str, Any] = {"params": [trial.solution.params for trial in trials]}
    if not trials:
        return table
    for name in study.problem.space:
        table[f"param_{name}"] = column = np.ma.array(np.empty(len(trials), object), mask=True)
        for row, params in enumerate(table["params"]):
            if name in params:
                column[row] = params[name]

    def add_statistics(name: str, values: Any) -> None:
        table[f"mean_{name}"], table[f"std_{name}"] = np.mean(values, 1), np.std(values, 1)

    results = [trial.fold_results for trial in trials]
    for name in ("fit_time", "score_time"):
        add_statistics(name, [[getattr(result, name) for result in row] for row in results])
    for name in trials[0].solution.values:
        if name not in results[0][0].scores:
            table[name] = np.array([trial.solution.values[name] for trial in trials])
            continue
        scores = np.array([[result.scores[name] for result in row] for row in results])
        table |= {f"split{fold}_test_{name}": column for fold, column in enumerate(scores.T)}
        add_statistics(f"test_{name}", scores)
        means = np.nan_to_num(scores.mean(axis=1), nan=-np.inf)
        table[f"rank_test_{name}"] = rankdata(-means, "min").astype(np.int32)
    table["on_front"] = np.array([trial in study.front for trial in trials])
    return table
