"""Thresholds of a `FixedThresholdClassifier` as derived candidates."""

import os
import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, cross_validate
from sklearn.svm import LinearSVC

import minimoo as mm
from minimoo.ml import ModelSize, ParetoSearchCV

pytestmark = pytest.mark.filterwarnings("ignore:Precision is ill-defined")

X, CODES = make_classification(400, 6, weights=[0.7], flip_y=0.1, random_state=0)
PROBABILITY, ROUNDS = mm.Float(0.02, 0.98), {"estimator__n_estimators": mm.Int(1, 12)}
PENALTY = {"estimator__alpha": mm.Float(0.1, 100, log=True)}
CASES = {
    "lightgbm": (LGBMClassifier(verbose=-1, n_jobs=1), ROUNDS | {"threshold": PROBABILITY}, {}),
    "forest": (RandomForestClassifier(random_state=0), ROUNDS | {"threshold": [0.2, 0.4, 0.7]}, {}),
    "margins": (LinearSVC(), {"threshold": mm.Float(-1, 1), "estimator__C": [0.01, 1]}, {}),
    "n_jobs": (LogisticRegression(), PENALTY | {"threshold": PROBABILITY}, {"n_jobs": 2}),
}


def score_with_threshold(classifier, X, y):
    """A user's scorer, which must get a real classifier."""
    return classifier.threshold + classifier.predict(X[:50]).mean()


@pytest.mark.parametrize("case", CASES)
def test_derived_scores_equal_those_of_a_plain_fit(case):
    estimator, space, options = CASES[case]
    classifier = FixedThresholdClassifier(estimator, pos_label=0)
    scoring = {name: name for name in ("precision", "recall", "roc_auc")}
    scoring |= {"own": score_with_threshold, "size": ModelSize()}
    options = options | {"objectives": ["precision", "recall"], "cv": 2, "random_state": 0}
    search = ParetoSearchCV(classifier, space, scoring=scoring, passes=2, **options).fit(X, CODES)
    table = search.cv_results_
    assert len(table["params"]) > 5
    assert search.result_.passes == 2
    for row in np.linspace(0, len(table["params"]) - 1, 7).astype(int):
        model = clone(classifier).set_params(**table["params"][row])
        expected = cross_validate(model, X, CODES, cv=2, scoring=scoring)
        for name in scoring:
            tolerance = 100 if name == "size" else 1e-12
            assert table[f"mean_test_{name}"][row] == pytest.approx(
                expected[f"test_{name}"].mean(), abs=tolerance
            )
    refitted = clone(classifier).set_params(**search.best_params_).fit(X, CODES)
    assert vars(search.best_estimator_).keys() == vars(refitted).keys()
    assert (pickle.loads(pickle.dumps(search)).predict(X) == refitted.predict(X)).all()


def test_each_pass_is_one_training_and_one_prediction_per_split():
    calls = []

    class RecordingClassifier(LogisticRegression):
        def fit(self, X, y):
            calls.append("fit")
            return super().fit(X, y)

        def predict_proba(self, X):
            calls.append("predict")
            return super().predict_proba(X)

    space = PENALTY | {"threshold": PROBABILITY}
    classifier = FixedThresholdClassifier(RecordingClassifier())
    options = {"scoring": ["precision", "recall"], "cv": 2, "refit": False, "random_state": 0}
    search = ParetoSearchCV(classifier, space, passes=3, **options).fit(X, CODES)
    assert len(search.cv_results_["params"]) > 80
    assert calls == ["fit", "predict"] * 6


def test_more_than_two_classes_raise_the_error_of_the_classifier():
    search = ParetoSearchCV(
        FixedThresholdClassifier(LogisticRegression()), {"threshold": PROBABILITY}, passes=3
    )
    with pytest.raises(ValueError, match="Only binary"):
        search.fit(X, np.arange(len(X)) % 3)


def test_unmet_constraint_is_named_with_the_nearest_value():
    classifier, space = FixedThresholdClassifier(LogisticRegression()), {"threshold": PROBABILITY}
    options = {"scoring": ["accuracy"], "constraints": {"accuracy": (0.999, None)}, "cv": 2}
    search = ParetoSearchCV(classifier, space, passes=1, **options)
    with pytest.raises(ValueError, match=r"accuracy >= 0.999 is not met") as raised:
        search.fit(X, CODES)
    sentence = f"the nearest miss has {search.cv_results_['mean_test_accuracy'].max():.6g}."
    assert sentence in str(raised.value)
    assert sentence in str(search.result_)


class FragileClassifier(LogisticRegression):
    """Fails with its default penalty: by raising, or with `tol` above 1, by exiting."""

    def fit(self, X, y):
        if self.alpha == 1:
            if self.tol > 1:
                os._exit(1)
            raise ArithmeticError("diverged")
        return super().fit(X, y)


@pytest.mark.parametrize(("tol", "workers"), [(0.01, None), (2, 1)])
def test_thresholds_of_one_failed_training_do_not_end_the_search(tol, workers):
    classifier = FixedThresholdClassifier(FragileClassifier(tol=tol), threshold=0.5)
    options = {"scoring": ["precision", "recall"], "cv": 2, "random_state": 0, "workers": workers}
    search = ParetoSearchCV(classifier, PENALTY | {"threshold": PROBABILITY}, passes=2, **options)
    result = search.fit(X, CODES).result_
    assert result.front
    assert {failure.params["estimator__alpha"] for failure in result.failures} == {1}
