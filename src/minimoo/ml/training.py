"""Cross-validation as a `Problem`. Workers receive all of it, and return serialisable values."""

import threading
import warnings
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from minimoo.data import Fingerprint, Sample
from minimoo.ml.backends.base import TruncationError
from minimoo.ml.backends.truncation import Limits, list_truncation_params
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.families import ModelFamily, ModelSpec
from minimoo.ml.fold import FittedModel, FoldResult
from minimoo.ml.portfolios import WORK_EXPONENTS, adapt_portfolio
from minimoo.ml.scorers import Latency, ModelSize
from minimoo.ml.spaces import clip_to_space, is_ordered, strip_prefix
from minimoo.problem import Problem
from minimoo.run.archive import CAVEAT, PRIVATE
from minimoo.space import Derivation, Params
from minimoo.space.derivation import DeadlineError, TrainingPlan

CONSTANT_CAVEAT = "predicts the same for every row"
NO_PLAN = TrainingPlan()
FOLD_RESULTS_KEY, MODEL_KEY = PRIVATE + "fits", PRIVATE + "model"  # stored in run files


@dataclass
class _Training:
    """One thread's latest training, and the latest models that were derived from it."""

    key: object  # the sample, and all parameters that need a new training
    spec: ModelSpec
    limits: Limits  # the values of the parameters that can be truncated
    fitted: Sequence[FittedModel]  # for each fold
    latest: tuple[Limits, list[FoldResult]] | None


class TrainingProblem(Problem):
    """Its values are the mean scores over the folds.

    `keep_model` adds the first fold's model to them. `resolution` is that of the `Derivation`.
    `final_cost_ratio` is the time for a model's refit or test over that for its training.
    """

    def __init__(
        self,
        validator: CrossValidator,
        family: ModelFamily,
        objectives: Mapping[str, str],
        constraints: Any = None,
        keep_model: bool = False,
        resolution: int = 1,
        final_cost_ratio: float = 0,
    ) -> None:
        rows = np.empty((validator.row_count, 0))  # a sample gives only the number of rows
        super().__init__(
            self._evaluate_candidate,
            space=family.space,
            data=rows,
            validation=rows,
            objectives=objectives,
            constraints=constraints,
        )
        self._validator, self._create_spec = validator, family.create_spec
        self._rule_params = family.rule_params
        self._keep_model, self._final_cost_ratio = keep_model, final_cost_ratio
        self._config, self.takes_plan = get_config(), True
        self._trainings: dict[int, _Training] = {}  # by thread, since Dask's threads share it
        # If the caller ignores all warnings, the workers do too.
        self._is_quiet = any(rule[:3] == ("ignore", None, Warning) for rule in warnings.filters[:1])
        scorers = validator.data.scoring.scorers
        # The pickles of equal models can differ by a few bytes.
        self.noisy = [name for name in scorers if isinstance(scorers[name], Latency | ModelSize)]
        self.units = validator.data.scoring.list_units()
        self.default_params = clip_to_space(family.space, family.default_params)
        self.portfolio = adapt_portfolio(family, validator.data.scoring)
        self.work_exponents = {
            name: WORK_EXPONENTS[suffix]
            for name, parameter in family.space.items()
            if is_ordered(parameter) and not parameter.when
            if min(getattr(parameter, "values", [1])) > 0  # a depth of -1 is unlimited
            if (suffix := strip_prefix(name)) in WORK_EXPONENTS
        }
        self._truncation_params = [
            name for name in family.truncation_params if is_ordered(family.space.get(name))
        ]
        self._rounds_param = family.rounds_param
        if self._truncation_params or family.rule_params:
            can_stop = family.can_stop and self._rounds_param in self._truncation_params
            self.derivation = Derivation(
                tuple(self._truncation_params),
                family.rule_params,
                resolution,
                self._can_truncate,
                can_stop,
            )

    def identify_model(self, params: Params) -> tuple[Hashable, Hashable, Limits]:
        """Return the `model_key`, `training_key` and `round_limit` of a `Trial`."""
        model_key, name = self._build_key(params, self._rule_params), self._rounds_param
        if name not in self._truncation_params or name not in params:
            return model_key, model_key, {}
        training_key = self._build_key(params, (*self._rule_params, name))
        return model_key, training_key, self._get_limits({name: params[name]})

    def _build_key(self, params: Params, excluded: Collection[str]) -> Hashable:
        """Return a value that is equal for candidates that differ only in `excluded`."""
        names = [name for name in params if name not in excluded]
        return tuple((name, self.space[name].to_point(params[name]).tobytes()) for name in names)

    def compute_fingerprint(self) -> str:
        data, params = self._validator.data, self._validator.metadata.fingerprinted
        return str(Fingerprint(data.X, data.y, params, self._validator.splits))

    def _can_truncate(self, params: Params) -> bool:
        """Another parameter in the space, such as `boosting_type`, can rule truncation out."""
        try:
            model, fit_params = self._create_spec(params).model, self._validator.data.fit_params
        except Exception:  # the candidate fails when it is evaluated
            return False
        names = {strip_prefix(name) for name in list_truncation_params(model, fit_params)}
        return names >= self._get_limits(params).keys()

    def _get_limits(self, params: Params) -> Limits:
        names = [name for name in self._truncation_params if name in params]
        return {strip_prefix(name): params[name] for name in names}

    def _evaluate_candidate(
        self, params: Params, rows: Any, sample: Sample, plan: TrainingPlan = NO_PLAN
    ) -> dict[str, Any]:
        filters = warnings.catch_warnings(action="ignore") if self._is_quiet else nullcontext()
        with config_context(**self._config), filters:
            spec, results = self._evaluate_folds(params, sample, plan)
        values: dict[str, Any] = {
            name: float(np.mean([result.scores[name] for result in results]))
            for name in results[0].scores
        }
        values |= spec.values
        values[FOLD_RESULTS_KEY] = [result.to_stored() for result in results]
        if all(result.is_constant for result in results):
            values[CAVEAT] = CONSTANT_CAVEAT
        return values | ({MODEL_KEY: results[0].model} if self._keep_model else {})

    def _evaluate_folds(
        self, params: Params, sample: Sample, plan: TrainingPlan
    ) -> tuple[ModelSpec, list[FoldResult]]:
        """Derive the results from this thread's latest training if that is exact, or else train.

        Raises:
            DeadlineError: Boosting was stopped before this candidate's round count.
        """
        thread, limits = threading.get_ident(), self._get_limits(params)
        derivable = *self._truncation_params, *self._rule_params
        key = sample.key, self._build_key(params, derivable) if self.derivation else None
        training = self._trainings.get(thread)
        if plan.is_derived and training and training.key == key:
            spec = self._create_spec(params) if self._rule_params else training.spec
            try:
                return spec, self._derive_results(training, spec, sample, limits)
            except DeadlineError:
                raise
            except Exception:  # training raises again if the model is at fault
                pass
        del training  # so that two large models are never in memory at once
        self._trainings.pop(thread, None)

        spec, name = self._create_spec(params), self._rounds_param or ""
        can_truncate = bool(plan.derived and limits) and self._can_truncate(params)
        checkpoints = {other[name] for other in plan.derived if can_truncate and name in other}
        plan = replace(plan, seconds=plan.seconds / (1 + self._final_cost_ratio))
        outcomes = self._validator.fit_models(spec, sample, checkpoints, plan)
        results = [result for _, result in outcomes if result]
        is_complete = len(results) == len(outcomes)
        if plan.derived and (can_truncate or self._rule_params):
            fitted, latest = [model for model, _ in outcomes], (limits, results)
            max_limits = limits if can_truncate else {}
            self._trainings[thread] = _Training(
                key, spec, max_limits, fitted, latest if is_complete else None
            )
        if not is_complete:
            raise DeadlineError
        return spec, results

    def _derive_results(
        self, training: _Training, spec: ModelSpec, sample: Sample, limits: Limits
    ) -> list[FoldResult]:
        models: list[Any] = [None] * len(training.fitted)
        if training.latest and training.latest[0] == limits:
            models = [result.model for result in training.latest[1]]
        elif limits.keys() != training.limits.keys() or any(
            value > training.limits[name] for name, value in limits.items()
        ):
            raise TruncationError(f"{limits} is not within the trained {training.limits}.")
        name = strip_prefix(self._rounds_param or "")
        if any(limits.get(name, 0) > fitted.stopped_round for fitted in training.fitted):
            raise DeadlineError
        results, folds = [], self._validator.get_folds(sample)
        for fold, fitted, model in zip(folds, training.fitted, models, strict=True):
            result = fold.score_model(fitted, spec, limits, sample.is_full, model)
            if name in training.limits:
                share = limits[name] / min(training.limits[name], fitted.stopped_round)
                result = replace(result, fit_time=share * result.fit_time)
            results.append(result)
        training.latest = limits, results
        return results
