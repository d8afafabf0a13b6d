"""The tuning tasks. Each trains on three quarters of its rows and scores on the rest."""

import gzip
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_array
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.metrics import hamming_loss, make_scorer
from sklearn.model_selection import ShuffleSplit
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

from minimoo import Float, Int
from minimoo.files import read_table
from minimoo.ml import FairnessGap

SPLIT = ShuffleSplit(1, test_size=0.25, random_state=0)
LIGHTGBM_OPTIONS = {"verbose": -1, "random_state": 0, "n_jobs": 1}
LIGHTGBM_SPACE = {
    "n_estimators": Int(2, 400, log=True),
    "num_leaves": Int(2, 256, log=True),
    "learning_rate": Float(0.01, 1, log=True),
    "min_child_samples": Int(5, 500, log=True),
    "colsample_bytree": Float(0.2, 1),
    "reg_lambda": Float(1e-3, 100, log=True),
}


@dataclass(frozen=True)
class Task:
    estimator: Any
    X: Any
    y: Any
    scoring: dict
    space: dict | None = None


def load_table(data_directory, filename, target, drop=()):
    """Return the features as a pandas frame with categorical text columns, and the class codes."""
    frame = read_table(data_directory / "tabular" / filename).frame.drop(drop)
    y = frame[target].rank("dense").to_numpy() - 1
    X = frame.drop(target).to_pandas()
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category")), y


def build_census(data_directory):
    X, y = load_table(data_directory, "census_income_kdd.parquet", "income", ["instance_weight"])
    scoring = {"loss": "neg_log_loss", "size": "neg_model_size"}
    return Task(LGBMClassifier(**LIGHTGBM_OPTIONS), X, y, scoring, LIGHTGBM_SPACE)


def build_adult(data_directory):
    X, y = load_table(data_directory, "adult.parquet", "income")
    scoring = {"accuracy": "accuracy", "gap": FairnessGap(X.pop("sex").to_numpy())}
    space = LIGHTGBM_SPACE | {"scale_pos_weight": Float(0.05, 4, log=True)}
    return Task(LGBMClassifier(**LIGHTGBM_OPTIONS), X, y, scoring, space)


def build_covertype(data_directory):
    X, y = load_table(data_directory, "covertype_subset.parquet", "Cover_Type")
    space = {
        "n_estimators": Int(1, 32, log=True),
        "max_leaf_nodes": Int(4, 8192, log=True),
        "max_features": Float(0.05, 0.8),
        "min_samples_leaf": Int(1, 50, log=True),
        "max_samples": Float(0.1, 1),
    }
    scoring = {"accuracy": "accuracy", "size": "neg_model_size"}
    return Task(RandomForestClassifier(random_state=0), X.to_numpy("float32"), y, scoring, space)


def build_flights(data_directory):
    """Use every sixth flight."""
    frame = pl.read_parquet(data_directory / "tabular" / "flights_3m.parquet").gather_every(6)
    date = pl.col("date").dt
    X = frame.select(
        "distance",
        pl.col("origin", "destination").cast(pl.Categorical),
        day=date.ordinal_day(),
        weekday=date.weekday(),
        hour=date.hour() + date.minute() / 60,
    ).to_pandas()
    scoring = {"loss": "neg_root_mean_squared_error", "size": "neg_model_size"}
    return Task(
        LGBMRegressor(**LIGHTGBM_OPTIONS), X, frame["delay"].to_numpy(), scoring, LIGHTGBM_SPACE
    )


def build_electricity(data_directory):
    X, y = load_table(data_directory, "electricity.parquet", "class")
    space = {
        "n_estimators": Int(2, 500, log=True),
        "max_depth": Int(1, 12),
        "learning_rate": Float(0.01, 1, log=True),
        "min_child_weight": Float(0.1, 100, log=True),
        "subsample": Float(0.3, 1),
        "reg_lambda": Float(1e-3, 100, log=True),
    }
    scoring = {"auc": "roc_auc", "size": "neg_model_size"}
    return Task(XGBClassifier(random_state=0, n_jobs=1), X, y, scoring, space)


class SingleLayerMLP(MLPClassifier):
    """A perceptron with one hidden layer, whose size is the integer parameter `width`."""

    def set_params(self, width=None, **params):
        return super().set_params(**params, **({"hidden_layer_sizes": (width,)} if width else {}))


def build_tmc2007(data_directory):
    table = read_table(data_directory / "mulan" / "tmc2007-500-recreated.arff.gz")
    X = csr_array(table.frame.drop(table.labels).to_numpy().astype(np.float32))
    y = table.frame.select(table.labels).to_numpy().astype(int)
    space = {
        "width": Int(2, 128, log=True),
        "max_iter": Int(1, 20, log=True),
        "learning_rate_init": Float(1e-4, 0.1, log=True),
        "alpha": Float(1e-6, 1, log=True),
        "batch_size": Int(64, 1024, log=True),
    }
    scoring = {"loss": make_scorer(hamming_loss, greater_is_better=False), "size": "neg_model_size"}
    return Task(SingleLayerMLP(random_state=0), X, y, scoring, space)


def build_load(data_directory):
    frame = pl.read_parquet(data_directory / "scenarios" / "pjm_hourly_load.parquet")
    date = pl.col("datetime").dt
    X = frame.select(
        pl.col("zone").cast(pl.String).cast(pl.Categorical),
        year=date.year(),
        day=date.ordinal_day(),
        weekday=date.weekday(),
        hour=date.hour(),
    ).to_pandas()
    y = frame.select(pl.col("load_mw") / pl.col("load_mw").mean().over("zone")).to_series()
    space = {
        "max_iter": Int(2, 400, log=True),
        "max_leaf_nodes": Int(2, 128, log=True),
        "learning_rate": Float(0.01, 1, log=True),
        "min_samples_leaf": Int(5, 500, log=True),
        "l2_regularization": Float(1e-3, 100, log=True),
    }
    model = HistGradientBoostingRegressor(early_stopping=False, random_state=0)
    scoring = {"loss": "neg_root_mean_squared_error", "size": "neg_model_size"}
    return Task(model, X, y.to_numpy(), scoring, space)


def load_mnist(data_directory):
    def read_idx(name, header_bytes):
        compressed = (data_directory / "mnist" / f"train-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(compressed), np.uint8, offset=header_bytes)

    X = read_idx("images-idx3", 16).reshape(-1, 784) / np.float32(255)
    return X, read_idx("labels-idx1", 8)


def build_mnist(data_directory):
    space = {
        "n_estimators": Int(1, 50, log=True),
        "max_leaf_nodes": Int(4, 2048, log=True),
        "max_features": Float(0.01, 0.2, log=True),
        "min_samples_leaf": Int(1, 20, log=True),
    }
    scoring = {"accuracy": "accuracy", "size": "neg_model_size"}
    return Task(ExtraTreesClassifier(random_state=0), *load_mnist(data_directory), scoring, space)


def build_kddcup(data_directory):
    """Use the distinct rows of the five most frequent classes."""
    frame = pl.read_parquet(data_directory / "tabular" / "kddcup99_10pct.parquet")
    frame = frame.unique(maintain_order=True)
    frame = frame.filter(pl.len().over("target").rank("dense", descending=True) <= 5)
    y = frame["target"].rank("dense").to_numpy() - 1
    scoring = {"loss": "neg_log_loss", "size": "neg_model_size"}
    model = LGBMClassifier(**LIGHTGBM_OPTIONS)
    return Task(model, frame.drop("target").to_numpy(), y, scoring, LIGHTGBM_SPACE)


def build_wine(data_directory):
    frame = read_table(data_directory / "awkward" / "winequality-white.csv").frame
    X, y = frame.drop("quality").to_numpy(), frame["quality"].to_numpy()
    scoring = {"loss": "neg_mean_absolute_error", "size": "neg_model_size"}
    return Task(LGBMRegressor(**LIGHTGBM_OPTIONS), X, y, scoring, LIGHTGBM_SPACE)


def build_with_stride(build_task, stride, data_directory):
    task = build_task(data_directory)
    return replace(task, X=task.X[::stride].copy(), y=task.y[::stride].copy())


# The strides keep 150 trials at about two minutes.
DEVELOPMENT_TASKS = {
    "tmc2007": partial(build_with_stride, build_tmc2007, 2),
    "covertype": partial(build_with_stride, build_covertype, 2),
    "electricity": build_electricity,
    "adult": build_adult,
    "census": partial(build_with_stride, build_census, 3),
    "flights": partial(build_with_stride, build_flights, 2),
    "kddcup": partial(build_with_stride, build_kddcup, 6),
}
# These were used neither to mine the portfolios nor to develop the search.
HELD_OUT_TASKS = {
    "load": partial(build_with_stride, build_load, 23),
    "mnist": partial(build_with_stride, build_mnist, 8),
    "wine": build_wine,
}
