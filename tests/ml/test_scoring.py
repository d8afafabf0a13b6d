"""Scorers that share predictions, and classes that are too rare for a scorer."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss, make_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from minimoo.cli import main
from minimoo.ml import LabelError, ParetoFeatureSelector, ParetoSearchCV
from minimoo.ml.families import ModelSpec
from minimoo.ml.fold import Fold
from minimoo.ml.scoring import Scoring
from minimoo.ml.training_data import TrainingData

X = np.random.default_rng(0).normal(size=(300, 3))
Y = 1 + (X[:, 0] + np.random.default_rng(1).normal(size=300) > 0)
Y_RARE = np.where(np.arange(300) < 2, "emu", np.where(Y == 1, "cat", "dog"))
SPLIT = np.arange(200), np.arange(200, 300)
TREE = DecisionTreeClassifier(random_state=0)


def mutate_arguments(y_true, y_pred):
    y_true[:], y_pred[:] = 1, 1
    return 0.0


SCORERS = {
    "overwrite": make_scorer(mutate_arguments, response_method="predict_proba"),
    "auc": "roc_auc",
    "precision": "average_precision",
    "margin": make_scorer(
        average_precision_score, response_method=("decision_function", "predict_proba"), pos_label=2
    ),
    "brier": make_scorer(brier_score_loss, response_method="predict_proba", pos_label=1),
    "loss": "neg_log_loss",
    "f1": "f1",
    "missed": LabelError(2),
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "model",
    [GaussianNB(), LogisticRegression(), LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)],
)
def test_each_score_equals_that_of_the_scorer_alone(model, step):
    scoring = Scoring(model, dict(list(SCORERS.items())[::step]))
    scores = Fold(TrainingData(X, Y, {}, scoring), SPLIT).evaluate_model(ModelSpec(model)).scores
    for name, scorer in SCORERS.items():
        expected = cross_val_score(model, X, Y, cv=[SPLIT], scoring=scorer)[0]
        assert scores[name] == pytest.approx(expected)


def test_each_prediction_method_is_called_once():
    calls = []

    class CountingClassifier(GaussianNB):
        def predict(self, X):
            calls.append("predict")
            return super().predict(X)

        def predict_proba(self, X):
            calls.append("predict_proba")
            return super().predict_proba(X)

    model = CountingClassifier()
    fold = Fold(TrainingData(X, Y, {}, Scoring(model, SCORERS)), SPLIT)
    fold.evaluate_model(ModelSpec(model))
    assert sorted(calls) == ["predict", "predict_proba"]


@pytest.mark.parametrize(
    "scorer", [None, lambda model, X: model.score(X), lambda model, X, y: model.score(X)]
)
def test_unsupervised_scorer_may_omit_y(scorer):
    model = KMeans(3, random_state=0)
    search = ParetoSearchCV(model, {"n_clusters": [3]}, scoring=scorer, cv=2, passes=2).fit(X)
    assert search.best_score_ == pytest.approx(cross_val_score(model, X, cv=2).mean())
    assert search.score(X) == pytest.approx(search.best_estimator_.score(X))


def compute_log_likelihood(model, X, y):
    return -log_loss(y, model.predict_proba(X))


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("cv", [3, KFold(3)])
@pytest.mark.parametrize(
    "scorer",
    ["roc_auc_ovr", "roc_auc_ovo", "neg_log_loss", "top_k_accuracy", compute_log_likelihood],
)
def test_rare_class_is_named(scorer, cv):
    for search in (
        ParetoSearchCV(TREE, {"max_depth": [2]}, scoring=scorer, cv=cv),
        ParetoFeatureSelector(TREE, scoring=scorer, cv=cv),
    ):
        with pytest.raises(ValueError, match=r"class 'emu' \(2 of 300 rows\)"):
            search.fit(X, Y_RARE)


def test_rare_label_is_named():
    labels = pd.DataFrame({"cat": Y_RARE == "cat", "emu": Y_RARE == "emu"}).astype(int)
    with pytest.raises(ValueError, match="class 1 of label 'emu'"):
        ParetoSearchCV(TREE, {"max_depth": [2]}, scoring="roc_auc", cv=3).fit(X, labels)


def test_rare_class_is_scored_where_the_score_is_defined():
    options = {"scoring": "f1_macro", "cv": KFold(3)}
    search = ParetoSearchCV(TREE, {"max_depth": [None]}, passes=2, **options).fit(X, Y_RARE)
    assert search.best_score_ == pytest.approx(cross_val_score(TREE, X, Y_RARE, **options).mean())


@pytest.mark.parametrize(
    ("command", "objective", "rare_count"),
    [("tune", "roc_auc_ovr", 1), ("tune", "neg_log_loss", 4), ("select", "roc_auc_ovr", 3)],
)
def test_commands_name_the_original_label(tmp_path, command, objective, rare_count):
    labels = np.where(np.arange(300) < rare_count, "emu", np.where(Y == 1, "cat", "dog"))
    pd.DataFrame(X).add_prefix("x").assign(y=labels).to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(SystemExit, match="class 'emu'"):
        main([command, str(tmp_path / "rows.csv"), "--target", "y", "--objective", objective])
