"""minimoo against the short scripts that an expert would write.

    python -m benchmarks.models.recipes DATA_DIRECTORY [portfolio] [thresholds] [fairness]

It takes about 15 minutes on one core.
"""

import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import lightgbm
import moocore
import numpy as np
from sklearn.metrics import precision_recall_curve

from benchmarks.figures import format_range, print_table, time_call
from benchmarks.models import tasks
from minimoo import Int
from minimoo.evaluation.config import ExecutorConfig
from minimoo.files import read_table
from minimoo.ml import ParetoSearchCV
from minimoo.ml.decisions import THRESHOLD
from minimoo.ml.indexing import take_subset
from minimoo.run.budget import Budget
from minimoo.tabular.dataset import prepare_dataset
from minimoo.tabular.models import build_family
from minimoo.tabular.pipeline import create_study, run_study
from minimoo.tabular.thresholds import FAIRNESS_WEIGHT

SEEDS = range(5)
# The leaves, learning rate and rounds of each training
RECIPE = (
    *((2, 1, 8), (4, 1, 12), (8, 1, 20), (16, 0.8, 30)),
    *((32, 0.6, 50), (96, 0.35, 70), (256, 0.15, 140), (24, 0.15, 150)),
)
BUDGET_FACTORS = 0.5, 1.5


def build_lightgbm_task(data_directory, filename, target):
    X, y = tasks.load_table(data_directory, filename, target)
    model = lightgbm.LGBMClassifier(**tasks.LIGHTGBM_OPTIONS)
    return tasks.Task(model, X, y, {"loss": "neg_log_loss"}, tasks.LIGHTGBM_SPACE)


def build_load_task(data_directory):
    task = tasks.build_with_stride(tasks.build_load, 8, data_directory)
    model = lightgbm.LGBMRegressor(**tasks.LIGHTGBM_OPTIONS)
    return replace(task, estimator=model, space=tasks.LIGHTGBM_SPACE)


PORTFOLIO_TASKS = {
    "bank": partial(build_lightgbm_task, filename="bank-full.csv.gz", target="y"),
    "flights": tasks.build_flights,
    "electricity": partial(build_lightgbm_task, filename="electricity.parquet", target="class"),
    "census": tasks.build_census,
    "load (held-out)": build_load_task,
}


def count_leaves(booster):
    """Return the total leaves after each round."""
    lines = booster.model_to_string().splitlines()
    return np.cumsum([int(line[11:]) for line in lines if line.startswith("num_leaves=")])


def score_leaves(model, X, y):
    return -float(count_leaves(model.booster_)[-1])


def run_recipe(task):
    """Return the loss and log leaves after every round of eight trainings on shared bins."""
    train, validation = next(tasks.SPLIT.split(task.X))
    is_regression = isinstance(task.estimator, lightgbm.LGBMRegressor)
    objective, metric = ("l2", "rmse") if is_regression else ("binary", "binary_logloss")
    params = {"objective": objective, "metric": metric, "lambda_l2": 10, **tasks.LIGHTGBM_OPTIONS}
    training_set = lightgbm.Dataset(task.X.iloc[train], task.y[train], params=params)
    validation_set = training_set.create_valid(task.X.iloc[validation], task.y[validation])
    points = []
    for leaf_count, learning_rate, round_count in RECIPE:
        losses = {}
        booster = lightgbm.train(
            params | {"num_leaves": leaf_count, "learning_rate": learning_rate},
            training_set,
            round_count,
            [validation_set],
            callbacks=[lightgbm.record_evaluation(losses)],
        )
        points += zip(losses["valid_0"][metric], np.log(count_leaves(booster)), strict=False)
    return np.array(points)


def run_minimoo(task, seconds, seed):
    """The size is a scorer function of the user's, so each candidate is a real model."""
    scoring = {"loss": task.scoring["loss"], "leaves": score_leaves}
    options = {"scoring": scoring, "cv": tasks.SPLIT, "refit": False, "random_state": seed}
    space = task.space | {"n_estimators": Int(1, 400, log=True)}  # the recipe has one round too
    search = ParetoSearchCV(task.estimator, space, seconds=seconds, **options)
    front = search.fit(task.X, task.y).result_.front
    return np.array([(-item.values["loss"], np.log(-item.values["leaves"])) for item in front])


def compare_portfolio(data_directory):
    for name, build_task in PORTFOLIO_TASKS.items():
        task = build_task(data_directory)
        seconds, recipe_points = time_call(run_recipe, task)
        fronts = [[run_minimoo(task, x * seconds, seed) for seed in SEEDS] for x in BUDGET_FACTORS]
        pooled = moocore.filter_dominated(np.vstack([recipe_points, *map(np.vstack, fronts)]))
        reference = pooled.min(axis=0) + 1.1 * np.ptp(pooled, axis=0)
        measure = partial(moocore.hypervolume, ref=reference)
        percentages = [[100 * measure(x) / measure(recipe_points) for x in row] for row in fronts]
        yield name, f"{seconds:.1f}", *(format_range(row, 4) for row in percentages)


def run_tune(data, objectives, seconds, seed):
    """Return the front of `minimoo tune`, with a budget that begins after the file is read."""
    budget, family = Budget(seconds, None), build_family("lightgbm", data, 1)
    study = create_study(
        data, family, objectives, {}, None, None, None, [THRESHOLD, FAIRNESS_WEIGHT]
    )
    return run_study(study, data, budget, ExecutorConfig(None, None), seed=seed).result.front


def compare_thresholds(data_directory, seconds=10):
    """The area is the hypervolume of precision and recall on the test rows."""
    files = {"bank-full.csv.gz": "y", "adult.parquet": "income", "electricity.parquet": "class"}
    for filename, target in files.items():
        data = prepare_dataset(read_table(data_directory / "tabular" / filename), [target])
        train, test = data.split.splits[0][0], data.split.test
        model = lightgbm.LGBMClassifier(**tasks.LIGHTGBM_OPTIONS)
        model.fit(take_subset(data.X, train), data.y[train])
        probabilities = model.predict_proba(take_subset(data.X, test))[:, 1]
        curve = precision_recall_curve(data.y[test], probabilities)
        measure = partial(moocore.hypervolume, ref=0, maximise=True)
        percentages = []
        for seed in SEEDS:
            front = run_tune(data, ["precision", "recall"], seconds, seed)
            area = measure([list(solution.holdout_values.values()) for solution in front])
            percentages.append(100 * area / measure(np.column_stack(curve[:2])))
        yield filename.partition(".")[0], format_range(percentages, 4)


def measure_fairness(data_directory, seconds=5, max_gap=0.02):
    """Yield the values of the most accurate model whose validation gap is at most `max_gap`."""
    table = read_table(data_directory / "tabular" / "adult.parquet")
    data = prepare_dataset(table, ["income"], drop=["sex"])
    for name in ("gap:sex", "opportunity:sex", "odds:sex"):
        rows = []
        for seed in SEEDS:
            start_time = time.perf_counter()
            front = run_tune(data, ["error", name], seconds, seed)
            best = next(solution for solution in front if solution.values[name] <= max_gap)
            elapsed = time.perf_counter() - start_time
            rows.append((elapsed, best.values["error"], *best.holdout_values.values()))
        yield f"`{name}`", *map(format_range, np.transpose(rows))


TABLES = {
    "portfolio": (
        compare_portfolio,
        ["Task", "Recipe, s", *(f"In {factor}x its time, %" for factor in BUDGET_FACTORS)],
    ),
    "thresholds": (compare_thresholds, ["Table", "Area, % of the sweep's"]),
    "fairness": (
        measure_fairness,
        ["Gap", "Seconds", "Validation error", "Test error", "Test gap"],
    ),
}

if __name__ == "__main__":
    for table_name in sys.argv[2:] or TABLES:
        iter_rows, header = TABLES[table_name]
        print_table(header, iter_rows(Path(sys.argv[1])))
