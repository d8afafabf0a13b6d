"""The hypervolume indicator: the volume that a front dominates."""

import moocore
import numpy as np

from minimoo.arrays import Floats

UNIT_REFERENCE = 1.1  # for objectives scaled to the unit box
MAX_EXACT_POINTS = {5: 1000, 6: 300, 7: 100, 8: 50}  # by the number of objectives


def compute_hypervolume(objectives: Floats, reference: Floats | float, exact: bool = True) -> float:
    """Return the hypervolume: exact if that takes up to a second, else a deterministic estimate.

    With `exact=False`, five or more objectives get a rough estimate in about a millisecond.
    """
    objectives = objectives[(objectives < reference).all(axis=1)]
    count, dimensions = objectives.shape
    reference = np.broadcast_to(reference, dimensions)
    if not count:
        return 0.0
    if dimensions <= 4 or (exact and count <= MAX_EXACT_POINTS.get(dimensions, 20)):
        return float(moocore.hypervolume(objectives, ref=reference))
    # The estimate uses evenly spaced rays, so it needs objectives with similar ranges.
    spans = reference - objectives.min(axis=0)
    scaled = moocore.hv_approx(
        objectives / spans, ref=reference / spans, nsamples=2**18 if exact else 2**9
    )
    return float(scaled * spans.prod())


def compute_relative_gain(before: Floats, after: Floats, min_span: Floats | float = 0) -> float:
    """Return the hypervolume of `after` minus that of `before`, as a fraction of the larger.

    Both are scaled by their joint range, or by `min_span` where that is larger.
    """
    points = np.concatenate((before, after))
    low = points.min(axis=0)
    span = np.maximum(np.ptp(points, axis=0), min_span)
    span[span == 0] = 1
    old_volume = compute_hypervolume((before - low) / span, UNIT_REFERENCE, exact=False)
    new_volume = compute_hypervolume((after - low) / span, UNIT_REFERENCE, exact=False)
    return (new_volume - old_volume) / max(new_volume, old_volume)
