"""The accelerated metrics return or raise what scikit-learn's do."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from minimoo.ml.fast_metrics import FAST_METRICS, accelerate_metric

LABEL_SETS = [0, 1], [-1, 1], [2, 5], [False, True], ["no", "yes"], [0, 1, 2], [0.5, 1.5], [1]
OPTIONS = {}, {"pos_label": "no"}, {"average": "macro"}, {"sample_weight": np.arange(1, 13)}


def assert_same_outcome(metric, y, predicted, options):
    outcomes = []
    for function in (metric, accelerate_metric(metric)):
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.append(pytest.approx(function(y, predicted, **options), nan_ok=True))
        except (TypeError, ValueError) as error:
            outcomes.append(type(error))
    expected, actual = outcomes
    assert getattr(actual, "expected", actual) == expected


@pytest.mark.parametrize("metric", [metric for metric, _ in FAST_METRICS])
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(LABEL_SETS), st.sampled_from(OPTIONS), st.integers(0, 999), st.booleans())
def test_metric_matches_scikit_learn(metric, labels, options, seed, is_series):
    rng = np.random.default_rng(seed)
    y = pd.Series(rng.choice(labels, 12)) if is_series else rng.choice(labels, 12)
    options = options | ({"beta": 2} if metric is metrics.fbeta_score else {})
    tied_scores = rng.integers(5, size=12) / 4
    for predicted in (rng.choice(labels, 12), tied_scores, rng.dirichlet([1, 1, 1], 12)):
        assert_same_outcome(metric, y, predicted, options)


def test_common_case_skips_validation(monkeypatch):
    monkeypatch.setattr("sklearn.metrics._classification.check_array", None)
    loss = accelerate_metric(metrics.log_loss)(np.array([0, 1]), np.array([0.5, 0.5]))
    assert loss == pytest.approx(np.log(2))


def test_half_precision_target_does_not_overflow():
    y = (500 + np.arange(600) % 40).astype(np.float16)
    assert_same_outcome(metrics.r2_score, y, y + np.ones(600), {})
