"""LightGBM on cached bins, compared with its own `fit` and `predict`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from lightgbm import Booster, LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.metrics import get_scorer

from minimoo.ml import ModelSize
from minimoo.ml.backends import lightgbm_bins as backend
from minimoo.ml.families import ModelSpec
from minimoo.ml.fold import Fold
from minimoo.ml.indexing import take_subset
from minimoo.ml.scoring import Scoring
from minimoo.ml.training_data import TrainingData

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 6))
X[:, 4], X[:, 5] = X[:, 4] > 1.5, X[:, 5] > 2.2  # too rare to split, for larger leaves
Y = X @ [1, 1, 0.5, 0, 2, 3] + RNG.normal(size=900)
X_WITH_NAN = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
X_WITH_NAN[Y > 2, 1] = np.nan
X_WITH_NAN[600::9, :2], X_WITH_NAN[601::9, :2], X_WITH_NAN[::50, 2] = np.inf, -np.inf, np.inf
CATEGORIES = np.where(np.arange(900) < 850, (Y + X[:, 3]).round().astype(int).astype(str), "unseen")
FRAME = pd.DataFrame(X_WITH_NAN).add_prefix("x").assign(kind=pd.Categorical(CATEGORIES))
Y_BINARY, Y_MULTICLASS = np.where(Y > 0, "yes", "no"), np.digitize(Y, [-1, 1])
SPLIT = np.arange(600), np.arange(600, 900)
BASE_PARAMS = {"random_state": 0, "n_jobs": 1, "verbose": -1}
LOSS, ERROR = ["neg_log_loss", "accuracy"], ["neg_mean_absolute_error"]
WEIGHTED = {"sample_weight": RNG.random(900), "categorical_feature": [4]}
NAMED_FEATURES = {"feature_name": list("abcdef"), "categorical_feature": ["e"]}

TREE_PARAMS = st.fixed_dictionaries(
    {
        "n_estimators": st.integers(1, 8),
        "num_leaves": st.integers(2, 20),
        "min_child_samples": st.sampled_from([None, 1, 3, 5, 12, 20, 30, 60, 100, 400]),
        "colsample_bytree": st.sampled_from([0.4, 1.0]),
        "learning_rate": st.sampled_from([0.1, 0.9]),
    },
    optional={
        "subsample": st.just(0.5),
        "max_bin": st.just(7),
        "min_data_per_group": st.just(3),
        "min_split_gain": st.just(20.0),
    },
)


def create_fold(model, rows, target, names, fit_params=None):
    scoring = Scoring(model, [*names, "neg_model_size"])
    fit_params = fit_params or {}
    weights = {name: value for name, value in fit_params.items() if name == "sample_weight"}
    assert backend.supports_cached_bins(model, fit_params)  # verifies before calls are counted
    return Fold(
        TrainingData(rows, target, fit_params, scoring, dict.fromkeys(names, weights)), SPLIT
    )


def assert_matches_plain_fit(fit, requested, fold):
    examples, (train, test) = fold.data, SPLIT
    extra_params = {
        n: v[train] if n == "sample_weight" else v for n, v in examples.fit_params.items()
    }
    expected = clone(requested).fit(
        take_subset(examples.X, train), examples.y[train], **extra_params
    )
    rows, weights = take_subset(examples.X, test), examples.fit_params.get("sample_weight")
    weighted = {} if weights is None else {"sample_weight": weights[test]}
    assert fit.model.booster_.model_to_string() == expected.booster_.model_to_string()
    assert fold.trainer.is_enabled
    assert fit.model.get_params() == expected.get_params()
    assert (fit.model.predict(rows) == expected.predict(rows)).all()
    assert fit.is_constant == (len(set(expected.predict(rows))) == 1)
    assert fit.scores["neg_model_size"] == pytest.approx(ModelSize()(expected, rows), abs=30)
    for name in fit.scores.keys() - {"neg_model_size"}:
        score = get_scorer(name)(expected, rows, examples.y[test], **weighted)
        assert fit.scores[name] == pytest.approx(score, rel=1e-9)


@pytest.mark.parametrize(
    ("model", "rows", "target", "names", "fit_params"),
    [
        (LGBMClassifier(subsample_freq=1, **BASE_PARAMS), FRAME, Y_BINARY, LOSS, {}),
        (
            LGBMClassifier(class_weight={"no": 3, "yes": 1}, **BASE_PARAMS),
            X_WITH_NAN,
            Y_BINARY,
            LOSS,
            {},
        ),
        (LGBMClassifier(**BASE_PARAMS), csr_matrix(X), Y_MULTICLASS, LOSS, {}),
        (
            LGBMClassifier(metric=["auc"], **BASE_PARAMS),
            X.tolist(),
            Y_BINARY,
            ["roc_auc", *LOSS],
            {},
        ),
        (LGBMRegressor(**BASE_PARAMS), X.astype("f4"), Y, ERROR, WEIGHTED),
        (LGBMRegressor(**BASE_PARAMS), X, Y, ERROR, NAMED_FEATURES),
        (LGBMRegressor(**BASE_PARAMS), FRAME, Y, ERROR, {"categorical_feature": ["x4", "kind"]}),
        (LGBMRegressor(eta=0.3, min_data=7, max_bins=9, loss="l1", **BASE_PARAMS), X, Y, ERROR, {}),
        (
            LGBMRegressor(objective="l1", feature_pre_filter=False, **BASE_PARAMS),
            X_WITH_NAN,
            Y,
            ERROR,
            {},
        ),
        (LGBMRegressor(objective="gamma", **BASE_PARAMS), pl.DataFrame(X), np.exp(Y), ERROR, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names", "ignore:Found 'loss'")
@settings(max_examples=6, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.lists(TREE_PARAMS, min_size=5, max_size=5))
def test_models_and_truncations_match_plain_fit(model, rows, target, names, fit_params, candidates):
    fold = create_fold(model, rows, target, names, fit_params)
    for params in candidates:
        requested = clone(model).set_params(**params)
        assert backend.supports_cached_bins(requested, fit_params)
        spec = ModelSpec(requested)
        fitted = fold.fit_model(spec, checkpoints={1, 2})
        for rounds in (requested.n_estimators, *range(min(3, requested.n_estimators), 0, -1)):
            result = fold.score_model(fitted, spec, {"n_estimators": rounds}, check_constant=True)
            assert_matches_plain_fit(result, clone(requested).set_params(n_estimators=rounds), fold)


def record_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(1) or original(*a, **k))
    return calls


def test_rebinning_only_if_dropped_features_can_change(monkeypatch):
    model = LGBMRegressor(n_estimators=3, **BASE_PARAMS)
    fold, counts = create_fold(model, X, Y, ERROR), []
    fits = record_calls(monkeypatch, LGBMRegressor, "fit")
    for leaf_size in (100, 200, 150, 100, 2, 2):
        requested = clone(model).set_params(min_child_samples=leaf_size, num_leaves=2 + len(counts))
        fold.evaluate_model(ModelSpec(requested), check_constant=True)
        counts.append(len(fits))
    assert counts == [1, 2, 2, 2, 3, 3]


def test_checkpoints_skip_prediction_within_the_memory_limit(monkeypatch):
    model = LGBMClassifier(**BASE_PARAMS)
    fold = create_fold(model, X, Y_BINARY, LOSS)
    monkeypatch.setattr(backend, "MAX_RECORDED_VALUES", 300)
    predictions = record_calls(monkeypatch, Booster, "predict")
    spec = ModelSpec(clone(model).set_params(n_estimators=9))
    fitted = fold.fit_model(spec, checkpoints={2, 5})
    fold.score_model(fitted, spec, {"n_estimators": 5})
    assert not predictions
    fold.score_model(fitted, spec, {"n_estimators": 2})
    assert predictions


def test_no_recording_without_scorers_of_probabilities_or_labels(monkeypatch):
    model = LGBMClassifier(**BASE_PARAMS)
    fold = create_fold(model, X, Y_BINARY, [])
    recordings = record_calls(monkeypatch, Booster, "add_valid")
    fold.evaluate_model(ModelSpec(model), check_constant=True)
    assert not recordings
    fold = create_fold(model, X, Y_BINARY, ["roc_auc"])
    for _ in range(3):
        assert_matches_plain_fit(
            fold.evaluate_model(ModelSpec(model), check_constant=True), model, fold
        )
    assert not recordings


def test_fold_with_bins_is_picklable():
    model = LGBMRegressor(n_estimators=3, **BASE_PARAMS)
    fold = create_fold(model, X, Y, ERROR)
    first = fold.evaluate_model(ModelSpec(model), check_constant=True)
    assert (
        pickle.loads(pickle.dumps(fold))
        .evaluate_model(ModelSpec(model), check_constant=True)
        .scores
        == first.scores
    )


@pytest.mark.parametrize(
    "extra_params",
    [
        {"linear_tree": True},
        {"pred_early_stop": True},
        {"boosting_type": "dart"},
        {"objective": lambda y, raw: (raw - y, np.ones_like(y))},
    ],
)
def test_unlisted_params_disable_cached_bins(extra_params):
    model = LGBMRegressor(n_estimators=3, **BASE_PARAMS, **extra_params)
    assert not backend.supports_cached_bins(model, {})
