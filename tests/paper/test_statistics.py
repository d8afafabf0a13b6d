import numpy as np
import pytest
from scipy import stats

from minimoo.paper import statistics

SCORES = np.arange(11.0)


@pytest.mark.parametrize(("shift", "expected"), [(7, "+"), (-7, "-"), (0, "≈")])
def test_compare_scores(shift, expected):
    assert statistics.compare_scores(SCORES + shift, SCORES) == expected


def test_mean_ranks_with_ties():
    ranks, _ = statistics.compute_mean_ranks(np.array([[1, 2, 3], [5, 5, 9]]))
    assert ranks.tolist() == [2.75, 2.25, 1]


def test_band_matches_scipy():
    [point] = statistics.compute_band("", "", [0], SCORES[:, None])
    expected = stats.ttest_1samp(SCORES, 0).confidence_interval()
    assert (point["low"], point["high"]) == pytest.approx(expected)
