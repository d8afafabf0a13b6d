"""Decision thresholds and fairness adjustments in `minimoo tune`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, fbeta_score, precision_score, recall_score

import minimoo as mm
from minimoo.cli import app
from minimoo.files import read_table
from minimoo.tabular.dataset import prepare_dataset


def build_applicants(row_count):
    """A quarter are approved, mostly of group "a", which `zone` reveals in part."""
    rng = np.random.default_rng(0)
    is_favoured = rng.random(row_count) < 0.6
    skill, zone = rng.normal(size=(2, row_count)) + np.outer([0, 3], is_favoured)
    logit = 2 * skill + 2.5 * is_favoured - 3.5 + rng.logistic(size=row_count)
    columns = {"skill": skill, "zone": zone, "group": np.where(is_favoured, "a", "b")}
    return pd.DataFrame(columns | {"outcome": np.where(logit > 0, "granted", "denied")})


@pytest.fixture
def tune(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(options, row_count=6000, as_json=True, command="tune"):
        build_applicants(row_count).to_csv("a.csv", index=False)
        line = (
            f"{command} a.csv --target outcome --drop group --seed 0 --save-model m.pkl {options}"
        )
        line += " --passes 3" * ("--passes" not in line) + " --json" * as_json
        app(line.split(), result_action="return_value")
        printed = capsys.readouterr().out
        return json.loads(printed) if as_json else printed

    return run_command


def predict_test_rows():
    """Return the test rows, whether each is granted, and whether the saved model says so."""
    rows = prepare_dataset(read_table("a.csv"), ["outcome"], drop=["group"]).split.test
    frame, model = pd.read_csv("a.csv").iloc[rows], pickle.loads(Path("m.pkl").read_bytes())
    predicted = model.predict(frame[["skill", "zone"]])
    return frame, (frame["outcome"] == "granted").to_numpy(), predicted == "granted"


def get_chosen(output):
    return output["front"][output["chosen"]]


@pytest.mark.parametrize(
    ("options", "row_count"), [("", 6000), ("--model linear", 900), ("--model forest", 6000)]
)
def test_front_spans_the_recalls_and_the_saved_model_applies_its_threshold(
    tune, options, row_count
):
    output = tune(f"--objective precision,recall {options}", row_count)
    recalls = sorted(solution["values"]["recall"] for solution in output["front"])
    assert recalls[0] < 0.5
    assert recalls[-1] > 0.98
    _, actual, predicted = predict_test_rows()
    expected = {
        "precision": precision_score(actual, predicted),
        "recall": recall_score(actual, predicted),
    }
    assert get_chosen(output)["holdout_values"] == pytest.approx(expected)
    assert output["passes"] <= 3


def test_select_searches_the_threshold_and_the_saved_model_applies_it(tune):
    chosen = get_chosen(tune("--objective f2 --passes 8", command="select"))
    assert chosen["params"]["threshold"] < 0.4
    _, actual, predicted = predict_test_rows()
    assert chosen["holdout_values"]["f2"] == pytest.approx(fbeta_score(actual, predicted, beta=2))


@pytest.mark.parametrize("row_count", [900, 6000])
def test_truncated_models_are_tested_and_saved_as_they_are(tune, row_count):
    output = tune("--objective error,size --passes 8", row_count)
    _, actual, predicted = predict_test_rows()
    chosen, model = get_chosen(output), pickle.loads(Path("m.pkl").read_bytes()).estimator
    assert chosen["holdout_values"]["error"] == pytest.approx((actual != predicted).mean())
    assert model.estimator_.booster_.num_trees() == chosen["params"]["n_estimators"]


def test_constraint_alone_moves_the_threshold_as_little_as_it_must(tune):
    output = tune("--objective loss --constraint recall>=0.9")
    chosen = get_chosen(output)
    assert chosen["params"]["threshold"] == max(x["params"]["threshold"] for x in output["front"])
    assert 0.9 <= chosen["values"]["recall"] < 0.95


def test_error_cost_finds_the_threshold_that_the_costs_imply(tune):
    output = tune("--objective error_cost --false-negative-cost 9 --false-positive-cost 1.5")
    _, actual, predicted = predict_test_rows()
    _, false_positives, false_negatives, _ = confusion_matrix(actual, predicted).ravel()
    expected = (1.5 * false_positives + 9 * false_negatives) / len(actual)
    assert get_chosen(output)["holdout_values"]["error_cost"] == pytest.approx(expected)
    assert get_chosen(output)["params"]["threshold"] == pytest.approx(1.5 / 10.5, abs=0.1)


def test_f_beta_is_maximised(tune):
    chosen = get_chosen(tune("--objective f0.5"))
    _, actual, predicted = predict_test_rows()
    assert chosen["holdout_values"]["f0.5"] == pytest.approx(
        fbeta_score(actual, predicted, beta=0.5)
    )
    assert chosen["values"]["f0.5"] > 0.7


@pytest.mark.parametrize("kind", ["gap", "opportunity", "odds"])
def test_fairness_adjustment_lowers_the_error_without_the_group(tune, kind):
    name = f"{kind}:group"
    options = f"--objective error --constraint {name}<=0.04 --best error"
    plain = get_chosen(tune(f"{options} --no-fairness-adjustment"))
    output = tune(options)
    adjusted = get_chosen(output)
    assert "fairness_weight" not in plain["params"]
    assert adjusted["values"]["error"] < plain["values"]["error"] - 0.02
    assert "--no-fairness-adjustment" in output["decision_rule"][1]
    frame, actual, predicted = predict_test_rows()
    masks = {"gap": [actual | True], "opportunity": [actual], "odds": [actual, ~actual]}[kind]
    groups = frame["group"].to_numpy()
    gap = max(np.ptp(pd.Series(predicted[m]).groupby(groups[m]).mean()) for m in masks)
    expected = {"error": (predicted != actual).mean(), name: gap}
    assert adjusted["holdout_values"] == pytest.approx(expected)


def test_workers_and_resuming_give_the_same_front(tune):
    options = "--objective error,gap:group,size --passes 4"
    expected = tune(options)["front"]
    assert tune(f"{options} --workers 2 --store run.db")["front"] == expected
    resumed = tune(f"{options} --store run.db")
    assert (resumed["front"], resumed["passes"]) == (expected, mm.load("run.db").passes)


def test_stored_run_without_thresholds_resumes_without_them(tune):
    tune("--objective precision,recall --no-threshold-search --store run.db")
    output = tune("--objective precision,recall --store run.db --passes 5")
    assert output["passes"] > 4
    assert "threshold" not in get_chosen(output)["params"]


def test_metrics_of_probabilities_add_no_threshold(tune):
    output = tune("--objective roc_auc,loss,size")
    assert "threshold" not in get_chosen(output)["params"]
    assert output["decision_rule"] == []


def test_output_states_the_threshold_and_its_class(tune):
    assert "It predicts 'granted' at a probability of 0." in tune("--objective f1", as_json=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--false-negative-cost 3", "Add --objective error_cost"),
        ("--objective error_cost --false-negative-cost=-3", "at least 0"),
        ("--objective error_cost --task regression --target skill", "needs numbers"),
    ],
)
def test_invalid_costs_are_rejected(tune, options, message):
    with pytest.raises(ValueError, match=message):
        tune(options, 200)
