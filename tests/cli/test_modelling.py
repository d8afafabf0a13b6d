import csv
import json
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import minimoo as mm
from minimoo.cli import app
from minimoo.files import read_table
from minimoo.ml.backends import verification
from minimoo.ml.final_models import FinalModels
from minimoo.tabular.dataset import prepare_dataset
from minimoo.tabular.metrics import MIN_PROBABILITY


def build_customers(rows=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(18, 80, rows).round(2)),
            "=town": rng.choice(["Leeds", "Łódź", "[red]York"], rows),
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(900, size=rows), "D"),
            "sex": rng.choice(["female", "male"], rows),
            "member": rng.choice(["yes", "no"], rows),
            "noise": rng.normal(size=rows).round(4),
        }
    )
    logit = 3 * (frame["=town"] == "Łódź") + 3 * (frame["joined"].dt.day_of_week > 3) - 2
    return frame.assign(plan=np.where(logit + rng.logistic(size=rows) / 2 > 0, "gold", "basic"))


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_customers().to_csv("a.csv", index=False)

    def run_command(line, as_json=True):
        defaults = ["--seed", "0"] + ["--passes", "6"] * ("--passes" not in line)
        app([*line.split(), *defaults] + ["--json"] * as_json, result_action="return_value")
        printed = capsys.readouterr().out
        return json.loads(printed) if as_json else printed

    return run_command


@pytest.mark.parametrize(
    ("command", "model", "rows"),
    [
        ("tune", "lightgbm", 5500),
        ("tune", "forest", 600),
        ("tune", "linear", 600),
        ("select", "lightgbm", 600),
        ("select", "linear", 5500),
    ],
)
def test_saved_model_matches_reported_test_loss(run, command, model, rows):
    (frame := build_customers(rows)).to_csv("a.csv", index=False)
    output = run(f"{command} a.csv --target plan --model {model} --save-model m.pkl")
    assert output["data"]["numeric"] == ["age", "joined", "noise"]
    assert output["data"]["categorical"] == ["=town", "sex", "member"]
    with open("m.pkl", "rb") as file:
        saved = pickle.load(file)
    test = prepare_dataset(read_table("a.csv"), ["plan"]).split.test
    loss = log_loss(
        frame["plan"][test],
        saved.predict_proba("a.csv")[test].clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY),
    )
    assert output["front"][output["chosen"]]["holdout_values"]["loss"] == pytest.approx(loss, 1e-4)
    for table in (frame, pd.read_csv("a.csv")):
        np.testing.assert_array_equal(saved.predict(table), saved.predict("a.csv"))
    assert set(saved.predict(frame)) == {"basic", "gold"}


def test_front_is_independent_of_test_rows(run):
    frame = build_customers().assign(spend=lambda f: f["noise"] + (f["plan"] == "gold"))
    frame.to_csv("a.csv", index=False)
    frame.loc[prepare_dataset(read_table("a.csv"), ["spend"]).split.test, "spend"] *= -1
    frame.to_csv("b.csv", index=False)
    for command in ("tune", "select"):
        first, second = (run(f"{command} {file}.csv --target spend") for file in "ab")
        tests = [
            [solution.pop("holdout_values") for solution in f["front"]] for f in (first, second)
        ]
        assert (first["front"], first["chosen"]) == (second["front"], second["chosen"])
        assert tests[0] != tests[1]


def test_locale_formatted_csv_gives_same_front(run):
    text = build_customers().to_csv(index=False, sep=";", decimal=",", na_rep="N/A")
    with open("b.csv", "w", encoding="utf-8-sig") as file:
        file.write(f"Customers, March\n\n{text}\n;;;;;;\n")
    assert run("tune a.csv --target plan")["front"] == run("tune b.csv --target PLAN")["front"]


def test_select_finds_informative_columns(run):
    printed = run("select a.csv --target plan --passes 15 --save-front f.csv", as_json=False)
    assert "The chosen model: {'features': ['=town', 'joined']}" in printed
    assert "validation loss" in printed
    assert "test loss" in printed
    with open("f.csv", encoding="utf-8") as file:
        (chosen,) = [row for row in csv.DictReader(file) if row["chosen"] == "True"]
    assert json.loads(chosen["features"]) == ["=town", "joined"]


def test_objectives_constraints_and_costs(run):
    line = "tune a.csv --target plan --drop sex --objective error,gap:sex --objective roc_auc"
    output = run(f"{line} --constraint size<=40k --best roc_auc --passes 12")
    assert output["objectives"] == {"error": "min", "gap:sex": "min", "roc_auc": "max"}
    assert all(0 < solution["values"]["size"] <= 40_000 for solution in output["front"])
    best = max(solution["values"]["roc_auc"] for solution in output["front"])
    assert output["front"][output["chosen"]]["values"]["roc_auc"] == best
    output = run("select a.csv --target plan --cost joined=50 --constraint n_features<=2")
    for solution in output["front"]:
        features = solution["params"]["features"]
        assert solution["values"]["cost"] == len(features) + 49 * ("joined" in features)
        assert len(features) <= 2


@pytest.mark.parametrize("targets", ["member,sex", "age,noise"])
def test_several_targets(run, targets):
    for command in ("tune", "select"):
        output = run(f"{command} a.csv --target {targets} --passes 3")
        assert output["front"]
        assert not output["failures"]


def test_constant_models_are_not_chosen(run):
    build_customers().assign(plan=["basic"] * 598 + ["gold"] * 2)[["member", "plan"]].to_csv(
        "a.csv"
    )
    assert run("tune a.csv --target plan")["chosen"] is None


def test_dominated_model_is_not_chosen_in_place_of_a_constant_one(run):
    draws = np.random.default_rng(1).random((2, 600))
    pd.DataFrame({"x": draws[0].round(1), "plan": draws[1] < 0.1}).to_csv("a.csv", index=False)
    line = "tune a.csv --target plan --objective error,size --passes 12 --no-threshold-search"
    assert "--best error picks one anyway" in run(line, as_json=False)
    assert run(f"{line} --best error")["chosen"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target plam", "Did you mean 'plan'"),
        ("--target plan --objective latncy", "Did you mean 'latency'"),
        ("--target plan --objective gap:sx", "Did you mean 'sex'"),
        ("--target age --objective gap:sex", "needs classes"),
        ("--target plan --constraint size=3", "Write --constraint as"),
        ("--target plan --best los", "Did you mean 'loss'"),
        ("--target plan --save-front a.csv", "would be overwritten"),
        ("--target plan --save-model nowhere/m.pkl", "Cannot write"),
    ],
)
def test_invalid_options(run, options, message):
    with pytest.raises(ValueError, match=message):
        run(f"tune a.csv {options}")


@pytest.mark.parametrize(("command", "rows"), [("tune", 5500), ("select", 600)])
def test_front_is_independent_of_workers_and_store(run, command, rows):
    build_customers(rows).to_csv("a.csv", index=False)
    line = f"{command} a.csv --target plan"
    serial, stored = run(line), run(f"{line} --workers 2 --store run.db")
    resumed = run(f"{line} --store run.db --save-model m.pkl")
    assert serial["front"] == stored["front"] == resumed["front"]
    test_values = [solution.holdout_values for solution in mm.load("run.db").front]
    assert test_values == [solution["holdout_values"] for solution in serial["front"]]


def test_time_budget_includes_test_predictions(run, clock, monkeypatch):
    def add_delay(name, seconds):
        def call_with_delay(*arguments, **options):
            clock[0] += seconds(*arguments)
            return original(*arguments, **options)

        original = getattr(lightgbm.Booster, name)
        monkeypatch.setattr(lightgbm.Booster, name, call_with_delay)

    add_delay("update", lambda booster: 0.12)
    add_delay("predict", lambda booster, X: 1e-3 * len(X))
    build_customers(6000).to_csv("a.csv", index=False)
    run("tune a.csv --target plan --seconds 60 --passes 10000")
    assert 50 <= clock[0] <= 66


@pytest.mark.parametrize("classes", [2, 3])
def test_validation_predictions_are_recorded_during_training(run, classes, monkeypatch):
    frame, original, calls = build_customers(6000), lightgbm.Booster.predict, []
    frame.loc[frame["noise"] > 1 + 9 * (classes == 2), "plan"] = "silver"
    frame.to_csv("a.csv", index=False)
    with monkeypatch.context() as patch:
        patch.setattr(
            lightgbm.Booster,
            "predict",
            lambda *a, **k: calls.append(len(a[1])) or original(*a, **k),
        )
        patch.setattr(FinalModels, "test_trials", lambda *_: None)
        output = run("tune a.csv --target plan --save-model m.pkl")
    assert max(calls, default=0) <= verification.VALIDATION_ROW_COUNT
    with open("m.pkl", "rb") as file:
        probabilities = pickle.load(file).predict_proba("a.csv")
    rows = prepare_dataset(read_table("a.csv"), ["plan"]).split.splits[0][1]
    loss = -np.log(
        probabilities[rows, pd.Categorical(frame["plan"]).codes[rows]].clip(MIN_PROBABILITY)
    ).mean()
    assert output["front"][output["chosen"]]["values"]["loss"] == pytest.approx(loss, 1e-4)
