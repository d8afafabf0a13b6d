import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import recall_score, zero_one_loss

from minimoo.ml import FairnessGap, LabelError, Latency, ModelSize


class StubModel:
    def __init__(self, predicted):
        self.predicted, self.batches = predicted, []

    def predict(self, X):
        self.batches.append(len(X))
        return self.predicted


@given(st.integers(0, 1000))
def test_fairness_gap_matches_groupby(seed):
    rng = np.random.default_rng(seed)
    y, predicted = rng.choice(["no", "yes"], (2, 60))
    frame = pd.DataFrame({"group": rng.choice(list("abc"), 60), "is_positive": predicted == "yes"})

    def compute_gap(rows):
        return np.ptp(frame[rows].groupby("group")["is_positive"].mean())

    expected = {
        "demographic_parity": compute_gap(y != ""),
        "equal_opportunity": compute_gap(y == "yes"),
        "equalized_odds": max(compute_gap(y == "yes"), compute_gap(y == "no")),
    }
    for kind, value in expected.items():
        for sensitive in ("group", frame["group"]):
            score = FairnessGap(sensitive, kind)(StubModel(predicted), frame, y)
            assert score == pytest.approx(-value)


def test_label_error_matches_sklearn():
    y, predicted = np.random.default_rng(0).integers(2, size=(2, 50, 3))
    expected = pytest.approx(-zero_one_loss(y[:, 1], predicted[:, 1]))
    assert LabelError(1)(StubModel(predicted), y, y) == expected
    assert (
        LabelError("b")(StubModel(predicted), y, pd.DataFrame(y, columns=list("abc"))) == expected
    )
    class_score = LabelError(0)(StubModel(predicted[:, 0]), y, y[:, 0])
    assert class_score == pytest.approx(recall_score(y[:, 0], predicted[:, 0], pos_label=0) - 1)


def test_latency_uses_fixed_batch_size():
    model = StubModel(None)
    assert all(Latency(64)(model, np.zeros((rows, 2))) < 0 for rows in (10, 1000))
    assert set(model.batches) == {64}


def test_model_size_matches_pickle():
    model = StubModel(np.zeros(1000))
    assert ModelSize()(model, None) == pytest.approx(-len(pickle.dumps(model)), rel=0.01)


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        (FairnessGap("sx"), "Did you mean 'sex'"),
        (FairnessGap([0, 1]), "has 2 entries"),
        (FairnessGap([0] * 4), "two or more"),
        (LabelError(7), "Unknown class 7"),
    ],
)
def test_scorer_data_mismatch_error(scorer, message):
    with pytest.raises(ValueError, match=message):
        scorer(StubModel(None), pd.DataFrame({"sex": [0, 1, 0, 1]}), np.array([0, 1, 1, 0]))
