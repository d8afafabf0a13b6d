"""Metadata routing, compared with `GridSearchCV`."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, max_error, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from minimoo.data import Fingerprint
from minimoo.ml import ParetoFeatureSelector, ParetoSearchCV
from minimoo.ml.families import ModelFamily
from minimoo.ml.training import TrainingProblem
from minimoo.space import Int

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = X @ [1, 2, 3] + RNG.normal(size=200)
WEIGHTS, OTHER_WEIGHTS = RNG.random((2, 200)) ** 4
GROUPS = RNG.integers(12, size=200)
GRID = {"alpha": [0.1, 30.0]}
METADATA = {"fit_weight": WEIGHTS, "score_weight": OTHER_WEIGHTS, "groups": GROUPS}


@pytest.fixture
def enable_routing():
    with config_context(enable_metadata_routing=True):
        yield


def create_model():
    model = Ridge().set_fit_request(sample_weight="fit_weight")
    return model.set_score_request(sample_weight="score_weight")


def create_searches(model, grid=GRID, **options):
    options = {"cv": GroupKFold(3)} | options
    search = ParetoSearchCV(model, grid, passes=6, random_state=0, **options)
    return search, GridSearchCV(model, grid, **options)


def compute_group_error(y_true, y_pred, groups):
    return max(abs(y_true - y_pred)[groups == group].mean() for group in set(groups))


def assert_same_results(search, expected):
    order = [search.cv_results_["params"].index(row) for row in expected.cv_results_["params"]]
    for name, values in expected.cv_results_.items():
        if name.startswith("split"):
            np.testing.assert_allclose(search.cv_results_[name][order], values)
    np.testing.assert_allclose(search.predict(X), expected.predict(X))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_each_consumer_gets_its_metadata(enable_routing, n_jobs):
    scoring = {
        "weighted": make_scorer(r2_score).set_score_request(sample_weight="score_weight"),
        "plain": make_scorer(r2_score).set_score_request(sample_weight=False),
        "group": make_scorer(compute_group_error).set_score_request(groups=True),
    }
    searches = create_searches(create_model(), scoring=scoring, refit="weighted", n_jobs=n_jobs)
    search, expected = (search.fit(X, Y, **METADATA) for search in searches)
    assert_same_results(search, expected)
    weighted_score = r2_score(Y, expected.predict(X), sample_weight=WEIGHTS)
    assert search.score(X, Y, score_weight=WEIGHTS) == pytest.approx(weighted_score)


@pytest.mark.parametrize("nesting", ["none", "search in pipeline", "pipeline in search"])
def test_nested_search_matches_grid_search(enable_routing, nesting):
    scaler = StandardScaler().set_fit_request(sample_weight=False)
    searches = create_searches(create_model())
    if nesting == "search in pipeline":
        searches = [make_pipeline(scaler, search) for search in searches]
    elif nesting == "pipeline in search":
        searches = create_searches(make_pipeline(scaler, create_model()), {"ridge__alpha": [1, 30]})
    scores, expected = (
        cross_validate(search, X, Y, cv=GroupKFold(2), params=METADATA, error_score="raise")
        for search in searches
    )
    np.testing.assert_allclose(scores["test_score"], expected["test_score"])


def test_selector_routes_in_a_pipeline(enable_routing):
    selector = ParetoFeatureSelector(create_model(), cv=GroupKFold(3), passes=6, random_state=0)
    make_pipeline(selector, create_model()).fit(X, Y, **METADATA)
    for solution in selector.result_.front:
        selected = X[:, solution.params["features"]]
        expected = cross_validate(create_model(), selected, Y, cv=GroupKFold(3), params=METADATA)
        assert solution.values["score"] == pytest.approx(expected["test_score"].mean())


@pytest.mark.parametrize(
    ("params", "error"),
    [({"sample_weight": WEIGHTS}, UnsetMetadataPassedError), ({"groups": GROUPS}, TypeError)],
)
def test_unrequested_metadata_is_rejected(enable_routing, params, error):
    for search in create_searches(Ridge(), cv=3):
        with config_context(enable_metadata_auto_requests=False), pytest.raises(error):
            search.fit(X, Y, **params)


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "r2",
        make_scorer(max_error),
        lambda model, X, y: model.score(X, y),
        lambda model, X, y, sample_weight=None: model.score(X, y, sample_weight=sample_weight),
    ],
)
def test_weights_without_routing_match_grid_search(scoring):
    searches = create_searches(Ridge(), scoring=scoring)
    params = {"groups": GROUPS, "sample_weight": WEIGHTS}
    assert_same_results(*(search.fit(X, Y, **params) for search in searches))


@pytest.mark.parametrize("is_enabled", [False, True])
def test_fingerprint_covers_data_arguments_and_splits(is_enabled):
    """Run files store this value."""
    with config_context(enable_metadata_routing=is_enabled):
        model = create_model() if is_enabled else Ridge()
        params = {"score_weight" if is_enabled else "sample_weight": WEIGHTS}
        validator = create_searches(model)[0]._create_validator(X, Y, GROUPS, params)
    problem = TrainingProblem(validator, ModelFamily(None, {"x": Int(0, 1)}), {"score": "max"})
    splits = list(GroupKFold(3).split(X, Y, GROUPS))
    assert problem.compute_fingerprint() == str(Fingerprint(X, Y, params, splits))
