"""The paper's Algorithm 2: Bayes' rule shares the population between target and minions."""

import numpy as np

from minimoo.methods.population import ScoredPopulation
from minimoo.space import Space

MAX_MINION_SHARE = 0.9  # footnote 7: the target must not vanish
# This bound is not in the paper. With no minions, Eq. 13 would stay 0 on every later sample.
MIN_MINION_SHARE = 0.05


def estimate_correlation(
    target: ScoredPopulation, target_on_sample: ScoredPopulation, minions: ScoredPopulation
) -> float:
    """Estimate the minions' share of the true front, without scoring them on the full data."""
    joint_front = (target_on_sample + minions).find_nondominated()
    target_front = target.candidates.keys[target.find_nondominated()]
    target_in_joint_front = target_on_sample.candidates.keys[joint_front[: len(target_on_sample)]]
    return compute_equation_13(
        target_front=len(target_front),
        minion_front=int(minions.find_nondominated().sum()),
        joint_front=int(joint_front.sum()),
        agreed=int(np.isin(target_front, target_in_joint_front).sum()),
        minions=len(minions),
        joint=len(target) + len(minions),
    )


def predict_from_neighbours(
    target: ScoredPopulation, minions: ScoredPopulation, neighbours: int, space: Space
) -> ScoredPopulation:
    """Return `target` on the minions' sample, by inverse-distance weighting (footnote 6)."""
    target_features, minion_features = (
        space.compute_features(scored.candidates) for scored in (target, minions)
    )
    distances = np.linalg.norm(target_features[:, None] - minion_features, axis=2)
    nearest = distances.argsort(axis=1, kind="stable")[:, :neighbours]
    weights = 1 / np.maximum(np.take_along_axis(distances, nearest, axis=1), 1e-100)
    weights /= weights.sum(axis=1, keepdims=True)
    scores = np.einsum("tn,tns->ts", weights, minions.columns[nearest])
    objectives, constraint_values = np.hsplit(scores, [minions.objectives.shape[1]])
    return ScoredPopulation(target.candidates, objectives, constraint_values, minions.sample)


def compute_equation_13(
    *, target_front: int, minion_front: int, joint_front: int, agreed: int, minions: int, joint: int
) -> float:
    """Return the estimated correlation, which may exceed 1 (the paper's Remark 2).

    Args:
        target_front: Targets that no other target dominates on the full data.
        minion_front: Minions that no other minion dominates on the sample.
        joint_front: Members of both populations that no other dominates on the sample.
        agreed: Members of the target's front that are in the joint front too.
        minions: The size of the minions' population.
        joint: The size of both populations together.
    """
    if not target_front or not joint_front:
        return 0.0
    from_front = agreed * minion_front / joint_front
    dominated = joint - joint_front  # with none, the second term is 0/0 and counts as 0
    from_rest = (target_front - agreed) * (minions - minion_front) / dominated if dominated else 0
    return (from_front + from_rest) / target_front


def compute_minion_size(population: int, share: float) -> int:
    share = min(max(share, MIN_MINION_SHARE), MAX_MINION_SHARE)
    return min(max(round(population * share), 1), population - 1)
