"""Mines `minimoo/ml/portfolios.json`: for each ensemble, a few settings that span a front.

    python -m benchmarks.models.mining DATA_DIRECTORY [FAMILY ...]

A grid of settings is trained on four tables, and members are chosen greedily for their mean gain
in hypervolume, relative to their cost. Boosting has cheap members for all tables, and then one
branch for the tables on which the last of those overfits, and one for the others. A family takes
about two minutes on one core.
"""

import itertools
import json
import sys
from pathlib import Path

import moocore
import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import clone
from xgboost import XGBClassifier, XGBRegressor

from benchmarks.models.tasks import (
    LIGHTGBM_OPTIONS,
    SPLIT,
    build_flights,
    load_table,
)
from minimoo.methods.ladder.portfolio import is_overfitted
from minimoo.ml import portfolios
from minimoo.ml.backends.truncation import list_truncation_params
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.families import ModelSpec
from minimoo.ml.fold import Fold
from minimoo.ml.scoring import Scoring

MIN_GAIN = 5e-4  # in hypervolume
FIXED_SIZE_SHARE = 0.9  # of the smallest pickle
COMMON_COUNT, BRANCH_COUNT, FOREST_COUNT = 7, 3, 5
MAX_COMMON_COST = 0.1  # of a member for all tables, above the lowest, as a share of the largest
COST_PENALTY = 0.05  # added to a cost, likewise, before dividing by its root
# The learning rate, the rounds and the share of the features
SCHEDULES = (1, 12, 1), (0.7, 25, 1), (0.45, 60, 1), (0.25, 110, 1), (0.12, 200, 0.7)
STUMP_SCHEDULE = 1, 36, 1  # their rounds cost little, and suit additive data
LEAF_COUNTS = 2, 4, 8, 16, 32, 80, 200
SEEDED = {"random_state": 0}


def list_boosting_settings(names, tree_sizes, **fixed):
    """`names` are those of the tree's size, and of the three values of a schedule."""
    pairs = [(tree_sizes[0], STUMP_SCHEDULE), *itertools.product(tree_sizes[1:], SCHEDULES)]
    return [
        dict(zip(names, (size, float(rate), rounds, float(share)), strict=True)) | fixed
        for size, (rate, rounds, share) in pairs
    ]


# For each family: the classifier, the regressor and the settings
FAMILIES = {
    "lightgbm": (
        LGBMClassifier(**LIGHTGBM_OPTIONS),
        LGBMRegressor(**LIGHTGBM_OPTIONS),
        list_boosting_settings(
            ("num_leaves", "learning_rate", "n_estimators", "colsample_bytree"),
            LEAF_COUNTS,
            reg_lambda=10.0,
        ),
    ),
    "xgboost": (
        XGBClassifier(**SEEDED, n_jobs=1),
        XGBRegressor(**SEEDED, n_jobs=1),
        list_boosting_settings(
            ("max_depth", "learning_rate", "n_estimators", "colsample_bytree"),
            (1, 2, 3, 4, 5, 7, 9),
            reg_lambda=10.0,
            min_child_weight=1.0,
            subsample=1.0,
        ),
    ),
    "histogram": (
        ensemble.HistGradientBoostingClassifier(**SEEDED, early_stopping=False),
        ensemble.HistGradientBoostingRegressor(**SEEDED, early_stopping=False),
        list_boosting_settings(
            ("max_leaf_nodes", "learning_rate", "max_iter", "max_features"),
            LEAF_COUNTS[:-1],
            l2_regularization=10.0,
        ),
    ),
    "forest": (  # smaller trees are derived, and the last leaves cost little
        ensemble.RandomForestClassifier(**SEEDED),
        ensemble.RandomForestRegressor(**SEEDED),
        [
            {"n_estimators": count, "max_leaf_nodes": 8192}
            | {"max_features": share, "min_samples_leaf": size}
            for count, share, size in itertools.product((1, 5, 16), (0.3, 0.8), (1, 10))
        ],
    ),
}


def iter_tables(data_directory):
    """Yield the features, the target and whether it is a regression. The sizes differ widely."""
    yield *load_table(data_directory, "adult.parquet", "income"), False
    X, y = load_table(data_directory, "bank-full.csv.gz", "y")
    yield X[::4], y[::4], False
    X, y = load_table(data_directory, "covertype_subset.parquet", "Cover_Type")
    yield X[::3], (y[::3] == np.bincount(y).argmax()).astype(int), False
    flights = build_flights(data_directory)
    yield flights.X[::5], flights.y[::5], True


class MiningTable:
    def __init__(self, family, X, y, is_regression):
        self.model = FAMILIES[family][is_regression]
        if family != "lightgbm":
            columns = [X[name].cat.codes if X[name].dtype == "category" else X[name] for name in X]
            X = np.column_stack(columns).astype(np.float32)
        loss = "roc_auc" if family == "forest" else "neg_log_loss"  # which suits few trees badly
        loss = "neg_root_mean_squared_error" if is_regression else loss
        scoring = Scoring(self.model, {"loss": loss, "size": "neg_model_size"})
        self.validator = CrossValidator(self.model, X, y, scoring, SPLIT)
        self.fold = Fold(self.validator.data, self.validator.splits[0])
        self.truncation_params = list_truncation_params(self.model)
        self.profile = portfolios.DataProfile.from_data(self.model, X, y, self.validator.row_count)

    def train_settings(self, params):
        """Return the training's seconds, and the points that the ladder would derive from it."""
        params = self.profile.scale_params(params, portfolios.PENALTY)
        spec, names = ModelSpec(clone(self.model).set_params(**params)), self.truncation_params
        rounds, *others = (params[name] for name in names)
        lowest = 1 if portfolios.has_stumps(params) else rounds / 6
        axes = [list_levels(lowest, rounds, 8 if others else 16)]
        axes += [list_levels(2, leaves, 16) for leaves in others]
        fitted = self.fold.fit_model(spec, axes[0])
        grid = (dict(zip(names[::-1], x, strict=True)) for x in itertools.product(*axes[::-1]))
        results = [self.fold.score_model(fitted, spec, limits) for limits in grid]
        return fitted.fit_time, np.array([to_point(result.scores) for result in results])


def list_levels(low, high, count):
    return sorted({max(1, round(level)) for level in np.geomspace(low, high, count)}, reverse=True)


def to_point(scores):
    return -scores["loss"], np.log(-scores["size"])


def scale_points(point_sets):
    """Return `point_sets` scaled to the bounding box of their pooled front.

    Sizes lose most of a pickle's fixed part, which hides the differences between small models.
    """
    fixed_size = FIXED_SIZE_SHARE * np.exp(np.vstack(point_sets)[:, 1].min())
    point_sets = [
        np.column_stack((x[:, 0], np.log(np.exp(x[:, 1]) - fixed_size))) for x in point_sets
    ]
    front = moocore.filter_dominated(np.vstack(point_sets))
    return [(points - front.min(axis=0)) / np.ptp(front, axis=0) for points in point_sets]


def mine_portfolio(family, data_directory):
    tables = [MiningTable(family, *table) for table in iter_tables(data_directory)]
    settings = FAMILIES[family][2]
    seconds, points = [], []
    for table in tables:
        table.train_settings(settings[0])  # so that no timing includes the binning
        table_seconds, table_points = zip(*map(table.train_settings, settings), strict=True)
        seconds.append(np.divide(table_seconds, max(table_seconds)))
        points.append(scale_points(table_points))
    costs = np.exp(np.log(seconds).mean(axis=0))

    def compute_hypervolume(indices, tables=points):
        fronts = [np.vstack([table[index] for index in indices]) for table in tables]
        return np.mean([moocore.hypervolume(front, ref=1.1) for front in fronts])

    def choose_members(chosen, count, tables, is_option):
        options, start = np.flatnonzero(is_option).tolist(), len(chosen)
        for _ in range(count):
            totals = np.array([compute_hypervolume([*chosen, index], tables) for index in options])
            gains = totals - (compute_hypervolume(chosen, tables) if chosen else 0)
            best = np.argmax(gains / np.sqrt(costs[options] + COST_PENALTY))
            chosen = [*chosen, options[best]] if gains[best] > MIN_GAIN else chosen
        return set(chosen[start:]) - set(chosen[:start])

    sizes = np.mean([[group[0, 1] for group in table] for table in points], axis=0)
    is_boosting = family != "forest"
    is_cheap = (costs - costs.min() <= MAX_COMMON_COST) | (not is_boosting)
    common = sorted(
        choose_members([], COMMON_COUNT if is_boosting else FOREST_COUNT, points, is_cheap)
    )
    branches = dict.fromkeys(common)
    last = max(common, key=sizes.__getitem__)  # the most likely to overfit
    for overfits in (False, True) if is_boosting else ():
        subset = [table for table in points if is_overfitted(table[last]) == overfits]
        for index in choose_members(common, BRANCH_COUNT, subset, ~is_cheap) if subset else ():
            branches[index] = None if index in branches else overfits
    share = compute_hypervolume(list(branches)) / compute_hypervolume(range(len(settings)))
    print(f"{family}: {share:.1%} of the hypervolume of all {len(settings)} settings")
    return [
        {"params": settings[i], "cost": float(f"{costs[i]:.2g}"), "branch": branches[i]}
        for i in sorted(
            branches, key=lambda i: (not is_cheap[i], i == last and is_boosting, costs[i])
        )
    ]


if __name__ == "__main__":
    path = Path(portfolios.__file__).with_suffix(".json")
    for name in sys.argv[2:] or FAMILIES:
        portfolio = mine_portfolio(name, Path(sys.argv[1]))
        stored = json.loads(path.read_text()) | {name: portfolio}
        path.write_text(json.dumps(stored, indent=1) + "\n")
