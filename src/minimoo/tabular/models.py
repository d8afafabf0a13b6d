"""The model families of `--model`, with their search spaces and default parameters."""

from dataclasses import replace
from typing import Any

import numpy as np
from joblib import cpu_count
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from minimoo.ml.families import ModelFamily, ModelSpec
from minimoo.ml.portfolios import DataProfile, load_portfolio
from minimoo.space import Float, Int, Parameter, Params
from minimoo.tabular.dataset import Dataset
from minimoo.tabular.fairness import OffsetClassifier

CELLS_PER_THREAD = 50_000  # with fewer, synchronisation costs more than a thread saves
# A leaf costs time for each bin of each column, so a wide table with few rows gets fewer bins.
WIDE_COLUMN_COUNT, ROWS_PER_BIN = 500, 40


def build_family(name: str, data: Dataset, max_threads: int) -> ModelFamily:
    """Return the family `name`, scaled to `data`. It has one model for each of several targets."""
    row_count = len(data.split.splits[0][0])
    is_classifier = data.target.classes is not None
    useful_threads = row_count * data.X.shape[1] / CELLS_PER_THREAD
    thread_count = int(np.clip(useful_threads, 1, min(max_threads, cpu_count(True))))
    if name == "linear":
        family = _build_linear(is_classifier, data.encoder.as_frame)
    else:
        build_trees = {"lightgbm": _build_lightgbm, "forest": _build_forest}[name]
        family = build_trees(is_classifier, (row_count, data.X.shape[1]), thread_count)
        model = family.create_spec(family.default_params).model
        profile = DataProfile.from_data(model, data.X, data.y, row_count)
        family = replace(family, portfolio=load_portfolio(model, family, profile))
    if data.y.ndim == 1:
        return family
    wrapper = OneVsRestClassifier if is_classifier else MultiOutputRegressor

    def create_spec(params: Params) -> ModelSpec:
        return ModelSpec(wrapper(family.create_spec(params).model))

    return replace(family, create_spec=create_spec, can_stop=False)


def reset_thread_count(model: Any) -> None:
    """Let a fitted model predict with the default threads of the machine that loads it."""
    if isinstance(model, OneVsRestClassifier | MultiOutputRegressor):
        for member in (model.estimator, *model.estimators_):
            reset_thread_count(member)
    elif isinstance(model, FixedThresholdClassifier):
        reset_thread_count(model.estimator_)
    elif isinstance(model, OffsetClassifier):
        reset_thread_count(model.estimator)
        reset_thread_count(model.offset_model)
    elif isinstance(model, LGBMClassifier | LGBMRegressor):
        model.set_params(n_jobs=0)  # OpenMP's default, which follows OMP_NUM_THREADS
    elif isinstance(model, RandomForestClassifier | RandomForestRegressor):
        model.set_params(n_jobs=None)


def build_lightgbm_params(row_count: int, thread_count: int) -> dict[str, Any]:
    """Return the parameters that no search changes."""
    return {
        "verbose": -1,
        "random_state": 0,
        "n_jobs": thread_count,
        "deterministic": True,
        "force_row_wise": True,  # by default, timing selects the layout, which can change results
        "min_data_per_group": int(np.clip(row_count // 20, 2, 100)),
        "feature_pre_filter": False,  # so that one set of bins serves every candidate
    }


def _build_lightgbm(is_classifier: bool, shape: tuple[int, int], thread_count: int) -> ModelFamily:
    row_count, column_count = shape
    fixed = build_lightgbm_params(row_count, thread_count)
    if column_count > WIDE_COLUMN_COUNT:
        fixed["max_bin"] = int(np.clip(row_count // ROWS_PER_BIN, 15, 255))

    def create_spec(params: Params) -> ModelSpec:
        return ModelSpec((LGBMClassifier if is_classifier else LGBMRegressor)(**fixed, **params))

    space: dict[str, Parameter] = {
        "n_estimators": Int(2, 400, log=True),
        "num_leaves": Int(2, int(np.clip(row_count // 10, 4, 256)), log=True),
        "learning_rate": Float(0.02, 1, log=True),
        "min_child_samples": Int(2, int(np.clip(row_count // 20, 4, 500)), log=True),
        "colsample_bytree": Float(0.3, 1),
        "reg_lambda": Float(0.01, 100, log=True),
    }
    defaults = {
        "n_estimators": 40,
        "num_leaves": int(np.clip(row_count // 100, 4, 31)),
        "learning_rate": 0.2,
        "min_child_samples": int(np.clip(row_count // 20, 2, 20)),
        "colsample_bytree": 1.0,
        "reg_lambda": 3.0,
    }
    return ModelFamily(create_spec, space, defaults, ["n_estimators"], can_stop=True)


def _build_forest(is_classifier: bool, shape: tuple[int, int], thread_count: int) -> ModelFamily:
    row_count, _ = shape

    def create_spec(params: Params) -> ModelSpec:
        forest = RandomForestClassifier if is_classifier else RandomForestRegressor
        return ModelSpec(forest(random_state=0, n_jobs=thread_count, **params))

    space: dict[str, Parameter] = {
        "n_estimators": Int(1, 100, log=True),
        "max_leaf_nodes": Int(2, int(np.clip(row_count // 2, 4, 4096)), log=True),
        "max_features": Float(0.05, 1),
        "min_samples_leaf": Int(1, int(np.clip(row_count // 20, 2, 100)), log=True),
    }
    defaults = {
        "n_estimators": 30,
        "max_leaf_nodes": 256,
        "max_features": 0.4,
        "min_samples_leaf": 1,
    }
    return ModelFamily(create_spec, space, defaults, ["n_estimators", "max_leaf_nodes"])


def _build_linear(is_classifier: bool, has_text: bool) -> ModelFamily:
    def create_spec(params: Params) -> ModelSpec:
        penalty, max_categories = params["penalty"], params.get("max_categories", 30)
        preprocessor = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        if has_text:
            one_hot = OneHotEncoder(max_categories=max_categories, handle_unknown="ignore")
            text = make_column_selector(dtype_include="category")
            preprocessor = make_column_transformer((one_hot, text), remainder=preprocessor)
        model = LogisticRegression(alpha=penalty, max_iter=300) if is_classifier else Ridge(penalty)
        return ModelSpec(make_pipeline(preprocessor, model))

    space: dict[str, Parameter] = {"penalty": Float(1e-3, 1e4, log=True)}
    if has_text:
        space["max_categories"] = Int(2, 300, log=True)
    return ModelFamily(create_spec, space, {"penalty": 1.0})
