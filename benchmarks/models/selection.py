"""Feature selection against pymoo, forward selection and recursive elimination.

python -m benchmarks.models.selection DATA_DIRECTORY [--results DIRECTORY]
"""

import numpy as np
from lightgbm import LGBMClassifier
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import ElementwiseProblem
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.optimize import minimize
from sklearn.linear_model import RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.models.comparison import Solver, Trainer, main, summarize_result
from benchmarks.models.tasks import LIGHTGBM_OPTIONS, SPLIT, Task, load_mnist, load_table
from minimoo.data import Sample
from minimoo.ml import ParetoFeatureSelector
from minimoo.ml.families import ModelSpec
from minimoo.ml.rankings import get_importances

POPULATION, GENERATIONS = 20, 15


def build_covertype(data_directory):
    X, y = load_table(data_directory, "covertype_subset.parquet", "Cover_Type")
    tree = DecisionTreeClassifier(max_leaf_nodes=500, random_state=0)
    return Task(tree, X.to_numpy("float32"), y, {"score": "accuracy"})


def build_census(data_directory):
    X, y = load_table(data_directory, "census_income_kdd.parquet", "income", ["instance_weight"])
    model = LGBMClassifier(n_estimators=30, learning_rate=0.15, reg_lambda=10, **LIGHTGBM_OPTIONS)
    return Task(model, X[::5], y[::5], {"score": "neg_log_loss"})


def build_mnist(data_directory):
    X, y = load_mnist(data_directory)
    return Task(RidgeClassifier(10), X[::2].copy(), y[::2], {"score": "accuracy"})


class SubsetTrainer(Trainer):
    def train_model(self, columns):
        """Train on `columns`, append the objectives to the trace, and return the `FoldResult`."""
        (fold,) = self.validator.get_folds(Sample(1, 1))
        result = fold.evaluate_model(ModelSpec(self.task.estimator, np.sort(columns)))
        self.trace.append((self.elapsed_seconds, [-result.scores["score"], len(columns)]))
        return result


def run_pymoo(task, seed):
    """NSGA-II starts from subsets of every size, which works far better than pymoo's default."""
    trainer = SubsetTrainer(task)
    feature_count = task.X.shape[1]
    rng = np.random.default_rng(seed)

    class SubsetProblem(ElementwiseProblem):
        def _evaluate(self, x, out):
            trainer.train_model(np.flatnonzero(x) if x.any() else [0])
            out["F"] = trainer.trace[-1][1]

    sizes = np.geomspace(1, feature_count, POPULATION)
    initial = np.array([rng.permutation(feature_count) < size for size in sizes])
    algorithm = NSGA2(POPULATION, initial, crossover=UniformCrossover(), mutation=BitflipMutation())
    problem = SubsetProblem(n_var=feature_count, n_obj=2, xl=0, xu=1, vtype=bool)
    minimize(problem, algorithm, ("n_gen", GENERATIONS), seed=seed)
    return trainer.trace


def run_forward_selection(task, seed, seconds):
    trainer = SubsetTrainer(task)
    selected, remaining = [], list(range(task.X.shape[1]))
    while remaining:
        scores = []
        for column in remaining:
            if trainer.elapsed_seconds >= seconds:
                return trainer.trace
            scores.append(trainer.train_model([*selected, column]).scores["score"])
        selected.append(remaining.pop(int(np.argmax(scores))))
    return trainer.trace


def run_elimination(task, seed, seconds):
    """Each step scores its model, and drops the fewest features that let the run end in time."""
    trainer = SubsetTrainer(task)
    columns = np.arange(task.X.shape[1])
    is_array = isinstance(task.X, np.ndarray)
    deviations = task.X[:2000].std(axis=0) if is_array else np.ones(len(columns))
    while len(columns) and trainer.elapsed_seconds < seconds:
        result = trainer.train_model(columns)
        step_seconds = 0.5 * (result.fit_time + result.score_time)  # later steps are smaller
        step_count = max((seconds - trainer.elapsed_seconds) / step_seconds, 2)
        keep_count = min(len(columns) - 1, int(len(columns) ** (1 - 1 / step_count)))
        order = np.argsort(-get_importances(result.model, deviations[columns]))
        columns = np.sort(columns[order[:keep_count]])
    return trainer.trace


def run_minimoo(task, seed, seconds):
    options = {"scoring": task.scoring, "cv": SPLIT, "random_state": seed, "seconds": seconds}
    result = ParetoFeatureSelector(task.estimator, **options).fit(task.X, task.y).result_
    return summarize_result(result, lambda values: [-values["score"], values["n_features"]])


if __name__ == "__main__":
    tasks = {"covertype": build_covertype, "census": build_census, "mnist": build_mnist}
    other_solvers = [
        Solver("Forward selection", "forward", run_forward_selection),
        Solver("Recursive elimination", "elimination", run_elimination),
    ]
    main(tasks, [Solver("pymoo", "pymoo", run_pymoo)], run_minimoo, other_solvers)
