"""Distributing the keyword arguments of `fit` and `score` as `GridSearchCV` does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from minimoo.arrays import Ints
from minimoo.ml.indexing import get_length, take_subset
from minimoo.ml.scoring import ScoreParams, Scoring
from minimoo.ml.spaces import strip_prefix

# These are not aligned with the rows of `X`, even if their length equals the row count.
UNALIGNED_PARAMS = {"X_val", "y_val", "sample_weight_val", "feature_name", "categorical_feature"}


@dataclass(frozen=True)
class Metadata:
    """The keyword arguments for the estimator's `fit`, for each scorer and for `cv.split`.

    `fingerprinted` holds the arguments that identify a run file, under the caller's names.
    """

    fit: Mapping[str, Any] = field(default_factory=dict)
    score: ScoreParams = field(default_factory=dict)
    split: Mapping[str, Any] = field(default_factory=lambda: {"groups": None})
    fingerprinted: Mapping[str, Any] = field(default_factory=dict)


def create_router(search: Any) -> Any:
    """Return the `MetadataRouter` of an object with `estimator`, `scoring` and `cv`."""
    router = MetadataRouter(owner=search)
    router.add(estimator=search.estimator, method_mapping=_map_methods(fit="fit"))
    router.add(splitter=search.cv, method_mapping=_map_methods(fit="split"))
    scorers = Scoring(search.estimator, search.scoring).scorers
    routes = {_get_route_name(name): scorer for name, scorer in scorers.items()}
    return router.add(**routes, method_mapping=_map_methods(fit="score", score="score"))


def route_fit_params(
    search: Any, scoring: Scoring, groups: Any, params: Mapping[str, Any]
) -> Metadata:
    """Return the arguments of `search.fit`, grouped by their consumer."""
    if not get_config()["enable_metadata_routing"]:
        weights = params.get("sample_weight")
        names = () if weights is None else filter(scoring.accepts_sample_weight, scoring.scorers)
        score = {name: {"sample_weight": weights} for name in names}
        return Metadata(params, score, {"groups": groups}, params)
    all_params = params if groups is None else {**params, "groups": groups}
    routed = process_routing(search, "fit", **all_params)
    fit = dict(routed["estimator"]["fit"])
    score = {name: dict(routed[_get_route_name(name)]["score"]) for name in scoring.scorers}
    # The splits are fingerprinted too, and cover `groups` unless it has another consumer.
    consumed = (value for kwargs in (fit, *score.values()) for value in kwargs.values())
    fingerprinted = all_params if any(value is groups for value in consumed) else params
    return Metadata(fit, score, dict(routed["splitter"]["split"]), fingerprinted)


def route_score_params(search: Any, name: str, params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the arguments of `search.score` for the scorer `name`."""
    if not get_config()["enable_metadata_routing"]:
        return params
    return dict(process_routing(search, "score", **params)[_get_route_name(name)]["score"])


def select_rows(params: Mapping[str, Any], rows: Ints, row_count: int) -> dict[str, Any]:
    """Return `params` with each value that has `row_count` entries indexed by `rows`."""
    return {
        name: take_subset(value, rows)
        if get_length(value) == row_count and strip_prefix(name) not in UNALIGNED_PARAMS
        else value
        for name, value in params.items()
    }


def _map_methods(**callees: str) -> Any:
    mapping = MethodMapping()
    for caller, callee in callees.items():
        mapping.add(caller=caller, callee=callee)
    return mapping


def _get_route_name(scorer_name: str) -> str:
    return f"scorer_{scorer_name}"
