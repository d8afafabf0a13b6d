"""Known good settings of common ensembles, from small to accurate, with which a search starts.

`python -m benchmarks.models.mining` writes them to `portfolios.json`.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from minimoo.ml.backends.truncation import get_backend
from minimoo.ml.families import ModelFamily
from minimoo.ml.scoring import Scoring
from minimoo.ml.spaces import clip_to_space, strip_prefix
from minimoo.problem import PortfolioMember
from minimoo.space import Params, Space

REFERENCE_ROW_COUNT = 30_000  # the training rows for which the settings are stored
REFERENCE_COLUMN_COUNT = 50  # beyond it, the features of a forest's split grow with the root
GROWTH_RATE = 0.1  # of a tree's depth, for each factor of e in the rows
DEPTH_FACTOR_RANGE = 0.6, 1.3
ROWS_PER_FULL_STEP = 500  # times the logarithm of the columns, for a learning rate of 1
MIN_RATE_LIMIT = 0.15
PENALTY, PENALTY_PARAMS = 10.0, ("reg_lambda", "l2_regularization")  # of all stored boosting
RULE_MEMBER_COUNT = 4  # accurate members, each of which refines the thresholds of the previous one
# A class weight moves a model along the front of scores of labels. One accurate member is trained
# with these points of the weight's range, coarse to fine.
SWEEP_GENES, MAX_SWEEP_COST = np.array([0, 2, 1, 4, 3]) / 4, 0.35
#: `Problem.work_exponents`, by the usual names of the parameters
WORK_EXPONENTS: dict[str, float] = {"n_estimators": 1, "max_iter": 1, "max_depth": 1}
WORK_EXPONENTS |= {"epochs": 1, "max_epochs": 1, "iterations": 1, "n_components": 1}
WORK_EXPONENTS |= {"num_leaves": 0.5, "max_leaf_nodes": 0.25}


@dataclass(frozen=True)
class DataProfile:
    """What the stored settings are scaled to."""

    row_count: int  # for training
    column_count: int = 1
    class_shares: Sequence[float] = (0.5,)  # the default also stands for a regression

    @staticmethod
    def from_data(model: Any, X: Any, y: Any, row_count: int) -> DataProfile:
        profile = DataProfile(row_count, *getattr(X, "shape", ())[1:2])
        if not is_classifier(model) or np.ndim(y) != 1:
            return profile
        shares = pd.Series(np.asarray(y)).value_counts(normalize=True)
        return replace(profile, class_shares=shares.tolist())

    def scale_params(self, params: Mapping[str, Any], penalty: float) -> Params:
        """Return stored `params` for this data. More rows allow deeper trees, except stumps.

        `penalty` is the L2 penalty of boosting, with which the model will be trained.
        """
        scaled, growth = dict(params), math.log(self.row_count / REFERENCE_ROW_COUNT)
        depth_factor = float(np.clip(1 + GROWTH_RATE * growth, *DEPTH_FACTOR_RANGE))
        for name in scaled.keys() & {"num_leaves", "max_leaf_nodes"}:
            scaled[name] = max(2, round(params[name] ** depth_factor))
        if "max_depth" in params:
            scaled["max_depth"] = max(1, round(params["max_depth"] * depth_factor))
        if "learning_rate" in params:
            # A full Newton step overshoots for a rare class, and fits the noise of a small table.
            row_ratio = self.row_count / (ROWS_PER_FULL_STEP * math.log(self.column_count + 1))
            shares = np.array(self.class_shares)
            inverse_step = (shares + penalty / (self.row_count * shares)).min()  # of a pure leaf
            # The leaves of a stump are seldom pure, so its steps are shorter.
            class_ratio = (10 if has_stumps(scaled) else 4) * inverse_step
            max_rate = math.sqrt(min(1, class_ratio, row_ratio))
            max_rate = max(max_rate, MIN_RATE_LIMIT)
            scaled["learning_rate"] = round(1 / (1 / params["learning_rate"] + 1 / max_rate - 1), 3)
        elif self.column_count > REFERENCE_COLUMN_COUNT:
            scaled["max_features"] *= math.sqrt(REFERENCE_COLUMN_COUNT / self.column_count)
        return scaled


def has_stumps(params: Mapping[str, Any]) -> bool:
    return params.get("max_depth") == 1 or 2 in map(params.get, ("num_leaves", "max_leaf_nodes"))


def load_portfolio(
    estimator: Any, family: ModelFamily, profile: DataProfile
) -> list[PortfolioMember]:
    """Return the settings for `estimator`; none if it is not a common ensemble."""
    path, separator, _ = (family.rounds_param or "").rpartition("__")
    backend = get_backend(estimator.get_params()[path] if path else estimator)
    portfolios = json.loads(files("minimoo.ml").joinpath("portfolios.json").read_text())
    stored_penalties = {path + separator + name: PENALTY for name in PENALTY_PARAMS}
    given = family.default_params | clip_to_space(family.space, stored_penalties)
    penalty = max(given.get(name) or 0 for name in stored_penalties)
    members = []
    for stored in portfolios[backend.name] if backend else ():
        scaled = profile.scale_params(stored["params"], penalty)
        params = {path + separator + name: value for name, value in scaled.items()}
        member = PortfolioMember(params, stored["cost"], stored["branch"])
        members.append(member._replace(span=1) if has_stumps(stored["params"]) else member)
    return members


def adapt_portfolio(family: ModelFamily, scoring: Scoring) -> list[PortfolioMember]:
    """Return the family's members for these scorers, completed and clipped to its space."""
    space, members = family.space, list(family.portfolio)
    if not members:
        return []
    defaults = clip_to_space(space, family.default_params)
    mid_members = [x for x in members if x.cost <= MAX_SWEEP_COST and x.branch is not False]
    sweep = []
    if any(map(scoring.uses_labels, scoring.scorers)) and not family.rule_params:
        for name in (name for name in space if strip_prefix(name) == "scale_pos_weight"):
            weights = Space({name: replace(space[name], when=None)})
            candidates = weights.decode_genes(SWEEP_GENES[:, None], np.random.default_rng(0))
            for weight in weights.to_params(candidates.points):
                params = mid_members[-1].params | weight
                sweep.append(PortfolioMember(params, mid_members[-1].cost, span=1))
    if (sweep or family.rule_params) and not scoring.uses_model:
        # No score rewards a small model, so the first only measures the cost of a training.
        count = 1 if sweep else RULE_MEMBER_COUNT
        members = [member._replace(branch=None) for member in (members[0], *mid_members[-count:])]
    return [
        member._replace(params=defaults | clipped)
        for member in members + sweep
        if (clipped := clip_to_space(space, member.params))
    ]
