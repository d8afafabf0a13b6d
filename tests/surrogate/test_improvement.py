import moocore
import numpy as np
import pytest

from minimoo.surrogate import HypervolumeImprovement


@pytest.mark.parametrize(
    ("objective_count", "min_correlation"), [(1, 0.9999), (2, 0.999), (3, 0.95)]
)
def test_gain_is_proportional_to_exact_hypervolume(objective_count, min_correlation):
    rng = np.random.default_rng(0)
    front, points = rng.uniform(0.3, 1, (6, objective_count)), rng.random((200, objective_count))
    improvement = HypervolumeImprovement(front, rng)
    estimated = improvement.compute_expected_gain(improvement.compute_reach(points[:, None]))
    volumes = [moocore.hypervolume(np.vstack((front, point)), ref=1.1) for point in points]
    exact = np.array(volumes) - moocore.hypervolume(front, ref=1.1)
    assert np.corrcoef(estimated, exact)[0, 1] > min_correlation
    assert not estimated[exact < 1e-12].any()
