"""Adding the decision threshold, and the fairness weight, to the search space of a command."""

from collections.abc import Collection
from dataclasses import replace

from sklearn.model_selection import FixedThresholdClassifier

from minimoo.ml.decisions import THRESHOLD, DecisionRule, ThresholdRule
from minimoo.ml.families import ModelFamily, ModelSpec
from minimoo.ml.final_models import get_final_rows
from minimoo.ml.scorers import FairnessGap
from minimoo.ml.scoring import Scoring
from minimoo.space import Float, Params
from minimoo.tabular.dataset import Dataset
from minimoo.tabular.fairness import OffsetRule, OffsetTrainer
from minimoo.tabular.models import build_lightgbm_params

FAIRNESS_WEIGHT = "fairness_weight"
MAX_FAIRNESS_WEIGHT = 0.5
RARE_CLASS_SHARE = 0.05  # for a rarer positive class, thresholds have a log scale


def add_rule_params(
    family: ModelFamily, data: Dataset, scoring: Scoring, allowed_params: Collection[str]
) -> ModelFamily:
    """Return `family` with those of `allowed_params` that affect a score of a binary target."""
    uses_labels = any(map(scoring.uses_labels, scoring.scorers))
    if not data.target.is_binary or not uses_labels or THRESHOLD not in allowed_params:
        return family
    positive_share = float(data.y.mean())
    low, high = min(0.01, positive_share / 10), max(0.99, 1 - (1 - positive_share) / 10)
    space = {THRESHOLD: Float(low, high, log=positive_share < RARE_CLASS_SHARE)}
    defaults = {THRESHOLD: 0.5}
    gaps = [scorer for scorer in scoring.scorers.values() if isinstance(scorer, FairnessGap)]
    trainer = OffsetTrainer(data.X, data.y, gaps, build_lightgbm_params(len(data.y), 1))
    if gaps and FAIRNESS_WEIGHT in allowed_params:
        space[FAIRNESS_WEIGHT], defaults[FAIRNESS_WEIGHT] = Float(0, MAX_FAIRNESS_WEIGHT), 0.0
        # Now, so that workers receive it and the test does not train it after the deadline.
        trainer.get_offset_model(get_final_rows(data.split.splits))

    def create_spec(params: Params) -> ModelSpec:
        spec = family.create_spec({name: params[name] for name in params if name not in space})
        rule: DecisionRule
        if weight := params.get(FAIRNESS_WEIGHT):
            rule = OffsetRule(trainer, params[THRESHOLD], weight)
        else:
            rule = ThresholdRule(FixedThresholdClassifier(spec.model, threshold=params[THRESHOLD]))
        return replace(spec, rule=rule)

    return replace(
        family,
        create_spec=create_spec,
        space={**space, **family.space},  # first, so that a narrow table shows them
        default_params=family.default_params | defaults,
        rule_params=tuple(space),
    )


def describe_rule(params: Params, data: Dataset) -> list[str]:
    """Return the sentences that explain the decision rule of the model with `params`."""
    if THRESHOLD not in params or not data.target.classes:
        return []
    label = data.target.classes[0][1]
    sentences = [f"It predicts {label!r} at a probability of {params[THRESHOLD]:.3g} or more."]
    if params.get(FAIRNESS_WEIGHT):
        sentences.append(
            "It shifts that threshold for each row by an estimate of the row's group, which it "
            "makes from the features. If that is not permitted, use --no-fairness-adjustment."
        )
    return sentences
