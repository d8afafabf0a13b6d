"""The estimators with workers and with a run file."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

import minimoo as mm
from minimoo.ml import ParetoFeatureSelector, ParetoSearchCV
from minimoo.ml.fold import FoldResult

X, y = make_classification(600, 8, n_informative=4, random_state=0)
SPACE = {"max_depth": mm.Int(1, 12), "min_samples_leaf": mm.Int(1, 30)}
SCORING = {"accuracy": "accuracy", "size": "neg_model_size"}


def create_search(estimator=None, **options):
    estimator = DecisionTreeClassifier(random_state=0) if estimator is None else estimator
    options = {"scoring": SCORING, "cv": 2, "passes": 24, "random_state": 0} | options
    return ParetoSearchCV(estimator, SPACE, **options)


def summarize_search(fitted):
    columns = {key: list(cells) for key, cells in fitted.cv_results_.items() if "time" not in key}
    return fitted.result_.front, fitted.best_index_, columns


def test_resume_with_workers_matches_uninterrupted_search(tmp_path):
    def score_or_interrupt(model, X, y):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return model.score(X, y)

    calls, store = iter(range(29)), tmp_path / "run.db"
    first = create_search(scoring=SCORING | {"accuracy": score_or_interrupt}, store=store).fit(X, y)
    assert first.result_.ending == "interrupted"
    resumed = create_search(store=store, workers=2).fit(X, y)
    assert summarize_search(resumed) == summarize_search(create_search().fit(X, y))
    assert mm.load(store).front == resumed.result_.front
    with pytest.raises(ValueError, match="other data"):
        create_search(store=store).fit(X, 1 - y)
    with pytest.raises(ValueError, match="has changed"):
        create_search(DecisionTreeClassifier(max_leaf_nodes=2), store=store).fit(X, y)


def test_size_of_unimportable_class_is_equal_in_worker(monkeypatch):
    tree = type("Tree", (DecisionTreeClassifier,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Tree", tree, raising=False)
    serial, parallel = (
        create_search(tree(random_state=0), passes=5, workers=n).fit(X, y) for n in (None, 1)
    )
    assert summarize_search(serial) == summarize_search(parallel)


def test_extend_selection_with_workers(tmp_path):
    options = {"cv": KFold(2, shuffle=True), "random_state": 0, "store": tmp_path / "run.db"}
    model = DecisionTreeClassifier(random_state=0)
    first = ParetoFeatureSelector(model, passes=10, **options).fit(X, y)
    extended = ParetoFeatureSelector(model, passes=20, workers=2, **options).fit(X, y)
    first_scores = first.cv_results_["mean_test_score"]
    assert np.array_equal(
        extended.cv_results_["mean_test_score"][: len(first_scores)], first_scores
    )
    assert len(extended.cv_results_["params"]) > len(first_scores) + 5


def test_forest_size_is_equal_in_worker():
    forest = RandomForestClassifier(3, random_state=0)
    serial, parallel = (create_search(forest, passes=3, workers=n).fit(X, y) for n in (None, 1))
    assert summarize_search(serial) == summarize_search(parallel)


def test_fold_result_stored_names():
    stored = {"scores": {"a": 1}, "fit_time": 2, "score_time": 3, "constant": True, "model": None}
    assert FoldResult({"a": 1}, 2, 3, True, DecisionTreeClassifier()).to_stored() == stored
    assert FoldResult.from_stored(stored) == FoldResult({"a": 1}, 2, 3, True, None)


def test_default_pick_of_constant_front_is_feasible_and_not_constant():
    labels = np.random.default_rng(0).random(600) < 0.1
    search = create_search(constraints={"size": (-5000, None)})
    search.set_params(space={"min_samples_leaf": [1, 600], "max_depth": [4, 12]}).fit(X, labels)
    assert all(solution.caveat for solution in search.result_.front)
    assert search.best_params_ == {"min_samples_leaf": 1, "max_depth": 4}


def test_only_constant_models_cause_a_warning():
    with pytest.warns(UserWarning, match="predicts the same for every row"):
        create_search().set_params(space={"min_samples_leaf": [600]}).fit(X, y)
