"""Tuning against Optuna, FLAML and successive halving, all with the same code to train and score.

    python -m benchmarks.models.tuning DATA_DIRECTORY [TASK ...] [--results DIRECTORY]

It takes about 110 minutes on one core. Each result is cached as soon as it is measured.
"""

import moocore
import numpy as np
import optuna
from flaml import CFO, tune
from optuna.samplers import GPSampler, TPESampler

import minimoo as mm
from benchmarks.models.comparison import Solver, Trainer, main, summarize_result
from benchmarks.models.tasks import DEVELOPMENT_TASKS, HELD_OUT_TASKS, SPLIT
from minimoo.ml import ParetoSearchCV
from minimoo.ml.backends.truncation import get_default_params, list_truncation_params
from minimoo.ml.fold import Fold
from minimoo.ml.spaces import clip_to_space
from minimoo.ml.tuning import create_model_factory
from minimoo.space import Space
from minimoo.space.derivation import LEVEL_COUNT

TRIAL_COUNT = 150
SIZE_PARAMS = {"n_estimators", "max_iter", "num_leaves", "max_leaf_nodes", "max_depth", "width"}


def to_objectives(scores):
    """Return values to minimise. Sizes span orders of magnitude, so their logarithm is used."""
    return [np.log10(-value) if name == "size" else -value for name, value in scores.items()]


class TuningTrainer(Trainer):
    def __init__(self, task, seed):
        super().__init__(task)
        self.seed = seed
        self.initial_params = clip_to_space(task.space, get_default_params(task.estimator))
        self.rounds_param = next(iter(list_truncation_params(task.estimator)), None)
        self._folds = {}  # by fraction of the training rows

    def train_model(self, params, fraction=1, round_counts=()):
        """Return the objectives of `params` on a `fraction` of the training rows.

        A model on all rows is appended to the trace, as are its truncations to `round_counts`.
        """
        if fraction not in self._folds:
            split = self.validator.shrink_splits(fraction, self.seed)[0]
            self._folds[fraction] = Fold(self.validator.data, split)
        fold = self._folds[fraction]
        spec, name = create_model_factory(self.task.estimator)(params), self.rounds_param
        round_counts = [count for count in round_counts[::-1] if count < params[name]]
        fitted = fold.fit_model(spec, round_counts)
        results = [fold.score_model(fitted, spec)]
        results += [fold.score_model(fitted, spec, {name: count}) for count in round_counts]
        if fraction == 1:
            for result in results:
                self.trace.append((self.elapsed_seconds, to_objectives(result.scores)))
        return to_objectives(results[0].scores)


def suggest_params(trial, space):
    params = {}
    for name, parameter in space.items():
        suggest = trial.suggest_int if isinstance(parameter, mm.Int) else trial.suggest_float
        params[name] = suggest(name, parameter.low, parameter.high, log=parameter.log)
    return params


def run_study(trainer, fraction, should_continue, round_counts=(), sampler_type=TPESampler):
    """Run Optuna while `should_continue()` is true, and return its study."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    directions = ["minimize"] * len(trainer.task.scoring)
    study = optuna.create_study(directions=directions, sampler=sampler_type(seed=trainer.seed))
    study.enqueue_trial(trainer.initial_params)  # every solver starts from the defaults
    while should_continue():
        trial = study.ask()
        params = suggest_params(trial, trainer.task.space)
        study.tell(trial, trainer.train_model(params, fraction, round_counts))
    return study


def run_optuna(task, seed):
    trainer = TuningTrainer(task, seed)
    run_study(trainer, 1, lambda: len(trainer.trace) < TRIAL_COUNT)
    return trainer.trace


def run_gaussian_process(task, seed, is_finished):
    trainer = TuningTrainer(task, seed)
    run_study(trainer, 1, lambda: not is_finished(trainer.trace), sampler_type=GPSampler)
    return trainer.trace


def run_flaml(task, seed, seconds):
    """FLAML orders the objectives. It starts from the smallest model, and every trial counts."""
    trainer, names, config = TuningTrainer(task, seed), list(task.scoring), {}
    for name, parameter in task.space.items():
        if isinstance(parameter, mm.Int):
            create = tune.lograndint if parameter.log else tune.randint
            config[name] = create(parameter.low, parameter.high + 1)
        else:
            create = tune.loguniform if parameter.log else tune.uniform
            config[name] = create(parameter.low, parameter.high)
    objectives = {"metrics": names, "modes": ["min"] * len(names)}
    objectives |= {"tolerances": dict.fromkeys(names, 0), "targets": dict.fromkeys(names, -np.inf)}
    low_cost_params = {name: task.space[name].low for name in SIZE_PARAMS & set(config)}
    searcher = CFO(
        names[0],
        "min",
        config,
        low_cost_params,
        points_to_evaluate=[{}, trainer.initial_params],
        lexico_objectives=objectives,
        seed=seed,
    )
    tune.run(
        lambda params: dict(zip(names, trainer.train_model(params), strict=True)),
        search_alg=searcher,
        lexico_objectives=objectives,
        num_samples=-1,
        time_budget_s=seconds,
        verbose=0,
    )
    return trainer.trace


def run_optuna_with_truncation(task, seed, seconds):
    """Train on all rows, and score each ensemble's truncations to fewer rounds too."""
    trainer = TuningTrainer(task, seed)
    round_counts = ()
    if rounds := task.space.get(trainer.rounds_param):
        round_counts = np.unique(np.geomspace(rounds.low, rounds.high, LEVEL_COUNT).round())
        round_counts = round_counts.astype(int).tolist()
    run_study(trainer, 1, lambda: trainer.elapsed_seconds < seconds, round_counts)
    return trainer.trace


def run_optuna_on_sample(task, seed, seconds):
    """Search on 10% of the rows for half of `seconds`, then train the best trials on all rows."""
    trainer = TuningTrainer(task, seed)
    trials = run_study(trainer, 0.1, lambda: trainer.elapsed_seconds < seconds / 2).trials
    for index in order_by_rank([trial.values for trial in trials]):
        if trainer.elapsed_seconds < seconds:
            trainer.train_model(trials[index].params)
    return trainer.trace


def run_successive_halving(task, seed, seconds, eta=3):
    """Asynchronous successive halving on rows, promoting by rank and then diversity (MO-ASHA)."""
    trainer = TuningTrainer(task, seed)
    space = Space(task.space)
    rng = np.random.default_rng(seed)
    rungs = [{"params": [], "values": [], "promoted": set()} for _ in range(4)]

    def propose_trial():
        for level in reversed(range(len(rungs) - 1)):
            rung = rungs[level]
            for index in order_by_rank(rung["values"])[: len(rung["values"]) // eta]:
                if index not in rung["promoted"]:
                    rung["promoted"].add(index)
                    return rung["params"][index], level + 1
        candidates = space.decode_genes(space.draw_genes(1, rng), rng)
        params = space.to_params(candidates.points)[0]
        if not rungs[0]["params"]:
            params |= trainer.initial_params
        return params, 0

    while trainer.elapsed_seconds < seconds:
        params, level = propose_trial()
        fraction = 1 / eta ** (len(rungs) - 1 - level)
        rungs[level]["params"].append(params)
        rungs[level]["values"].append(trainer.train_model(params, fraction))
    return trainer.trace


def order_by_rank(values):
    """Return the indices of `values` by Pareto rank, in farthest-first order within a rank."""
    if not len(values):
        return []
    points = np.array(values) / np.maximum(np.ptp(values, axis=0), 1e-12)
    ranks = moocore.pareto_rank(points).astype(float)
    distances = np.full(len(points), np.inf)
    order = []
    for _ in points:
        index = int(np.lexsort((points[:, 0], -distances, ranks))[0])
        order.append(index)
        distances = np.minimum(distances, np.linalg.norm(points - points[index], axis=1))
        ranks[index] = np.inf
    return order


def run_minimoo(task, seed, seconds):
    options = {"scoring": task.scoring, "cv": SPLIT, "refit": False, "random_state": seed}
    search = ParetoSearchCV(task.estimator, task.space, seconds=seconds, **options)
    return summarize_result(search.fit(task.X, task.y).result_, to_objectives)


if __name__ == "__main__":
    peers = [Solver("TPE", "tpe", run_optuna), Solver("GP", "gp", run_gaussian_process)]
    other_solvers = [
        Solver("FLAML", "flaml", run_flaml),
        Solver("Optuna on 10% of the rows", "optuna_on_a_tenth", run_optuna_on_sample),
        Solver("Successive halving", "halving", run_successive_halving),
        Solver("Optuna with truncation", "optuna_with_cuts", run_optuna_with_truncation),
    ]
    main(DEVELOPMENT_TASKS | HELD_OUT_TASKS, peers, run_minimoo, other_solvers, HELD_OUT_TASKS)
