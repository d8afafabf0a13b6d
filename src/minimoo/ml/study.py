"""The model search of the estimators and the commands: prepare, search, choose, refit or test."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from minimoo.arrays import Ints
from minimoo.evaluation.config import ExecutorConfig
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.families import ModelFamily
from minimoo.ml.final_models import FinalModels, Trial
from minimoo.ml.fold import FoldResult
from minimoo.ml.subsets import FeatureSpace
from minimoo.ml.training import FOLD_RESULTS_KEY, MODEL_KEY, TrainingProblem
from minimoo.records import EvaluationRecord
from minimoo.report.choosing import pick_solution
from minimoo.run import Result
from minimoo.run.archive import EvaluatedCandidates
from minimoo.run.budget import Budget
from minimoo.run.driver import run_search
from minimoo.run.scheduler import Scheduler

# Of the `Derivation`. It is lower for a tested front, each of whose members takes time to test.
RESOLUTION, TESTED_RESOLUTION = 3, 1


class Study:
    """One search over `models`. It is also the scheduler's `Finalizer`.

    Args:
        pick: The options of `Result.pick` for `choose_trial`; `None` if the caller will choose.
        test_rows: Rows outside the splits. The front's scores on them are its `holdout_values`.
        refit: Whether to reserve time for one call of `final_models.get_model`.
    """

    def __init__(
        self,
        validator: CrossValidator,
        models: ModelFamily | FeatureSpace,
        objectives: Mapping[str, str],
        constraints: Any,
        pick: Mapping[str, Any] | None,
        test_rows: Ints | None = None,
        refit: bool = False,
    ) -> None:
        self.validator, self.models, self.pick = validator, models, pick
        self._objectives, self._constraints = objectives, constraints
        self._refit, self._test_rows = refit, test_rows
        self.front: list[Trial] = []  # in the order of `result.front`
        self._trials: dict[int, Trial] = {}  # by candidate key

    @property
    def trials(self) -> list[Trial]:
        """All trials, in the order in which they were proposed."""
        return sorted(self._trials.values(), key=lambda trial: trial.position)

    def run_search(
        self, budget: Budget, workers: ExecutorConfig, progress: bool | None, **options: Any
    ) -> Result:
        """Return the result of the search. `options` are those of `Scheduler`, with `seed`."""
        family, method = self.models, options.pop("method", None)
        if isinstance(family, FeatureSpace):
            family, method = family.prepare_search(self.validator, budget, options["seed"], method)
        self._rule_params = family.rule_params
        self.final_models = FinalModels(self.validator, family, self._test_rows)
        self.problem = TrainingProblem(
            self.validator,
            family,
            self._objectives,
            self._constraints,
            self.final_models.keeps_models,
            RESOLUTION if self._test_rows is None else TESTED_RESOLUTION,
            self.final_models.cost_ratio if self._refit or self._test_rows is not None else 0,
        )
        budget.end_preparation()
        scheduler = Scheduler(self.problem, budget, method=method, finalizer=self, **options)
        result = run_search(scheduler, workers, progress)
        # After Ctrl-C during the validation of a run file, the stored front has no trials.
        self.result = result if self.front else replace(result, front=[])
        return self.result

    def choose_trial(self) -> Trial:
        """Return the trial that `pick` selects. Raises `ValueError` if the front is empty.

        Constant models can dominate all others, as with accuracy on a rare class. The default
        pick is then the knee of the feasible trials that are not constant, if there are any.
        """
        chosen = self.front[self.result.front.index(self.result.pick(**self.pick or {}))]
        if self.pick or not chosen.solution.caveat:
            return self._prefer_default_rule(chosen)
        others = [trial for trial in self.trials if trial.is_feasible and not trial.solution.caveat]
        return self._find_knee(others) if others else chosen

    def observe_record(self, record: EvaluationRecord) -> None:
        candidates = EvaluatedCandidates.from_record(record)
        indices = [i for i in record.result.indices.tolist() if i not in record.result.reasons]
        is_feasible = (self.problem.compute_constraint_values(candidates.values) <= 0).all(axis=1)
        for row, solution in enumerate(candidates.to_solutions(self.problem)):
            results = list(map(FoldResult.from_stored, candidates.extras[row][FOLD_RESULTS_KEY]))
            position, keys = (
                (record.job, indices[row]),
                self.problem.identify_model(solution.params),
            )
            trial = Trial(solution, results, is_feasible[row], position, *keys)
            self._trials[int(candidates.keys[row])] = trial

    def estimate_seconds(self, front: EvaluatedCandidates) -> float:
        models = self._get_kept_models(front)
        if self._test_rows is not None:
            return self.final_models.estimate_test_seconds(models)
        if not self._refit:
            return 0
        trials = [self._find_knee(list(models))] if self.pick == {} else models
        return max(map(self.final_models.estimate_fit_seconds, trials))

    def finalize_front(self, front: EvaluatedCandidates) -> list[dict[str, float]] | None:
        models = self._get_kept_models(front)
        self.front = list(models)
        self.final_models.set_models(models)
        return self.final_models.test_trials(self.front)

    def _prefer_default_rule(self, chosen: Trial) -> Trial:
        """Return the trial that is nearest to the default rule, of those that tie with `chosen`.

        A rule that only a constraint depends on leaves the objectives equal.
        """
        defaults, where = self.problem.default_params or {}, (self.pick or {}).get("where", ())

        def get_values(trial: Trial) -> list[Any]:
            return [trial.solution.values[name] for name in (*self._objectives, *where)]

        def measure_distance(trial: Trial) -> float:
            params = trial.solution.params
            names = [name for name in self._rule_params if name in params and name in defaults]
            return sum(abs(params[name] - defaults[name]) for name in names)

        ties = [trial for trial in self.front if get_values(trial) == get_values(chosen)]
        return min(
            [chosen, *ties],
            key=lambda trial: (bool(trial.solution.caveat), measure_distance(trial)),
        )

    def _get_kept_models(self, front: EvaluatedCandidates) -> dict[Trial, Any]:
        """Return each trial's fitted model, or `None`. A run file holds only a model's label."""
        models = [extras.get(MODEL_KEY) for extras in front.extras]
        pairs = zip(front.keys.tolist(), models, strict=True)
        return {self._trials[key]: None if isinstance(m, str) else m for key, m in pairs}

    def _find_knee(self, trials: Sequence[Trial]) -> Trial:
        knee = pick_solution([trial.solution for trial in trials], self._objectives)
        return next(trial for trial in trials if trial.solution is knee)
