"""The searches and models behind the fixtures of each release. Only documented names are used.

Each search takes the path of a run file, a factor on its budget, and a function that is called at
every evaluation. It returns the `Result`. The data comes from integer arithmetic or from
`customers.csv`, so that no library version can change it.
"""

import io
import json
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

import minimoo as mm
from minimoo.cli import app
from minimoo.ml import ParetoFeatureSelector, ParetoSearchCV

TRAINING_FILE = Path(__file__).with_name("customers.csv")
ROWS = (np.arange(40_000).reshape(-1, 5) ** 2 % 1009) / 1009
TARGET = ROWS @ [3, 0, 1, 0, 0] + (np.arange(8000) % 7) / 7


def run_optimize(store, factor, on_evaluation, *, method, passes, **problem_options):
    def evaluate(params, rows, sample):
        on_evaluation()
        if params["kind"] == "broken" and params["x"][0] > 0.8:
            raise ValueError("broken")
        distances = [np.mean((rows[:, :2] + shift - params["x"]) ** 2) for shift in (-0.4, 0.4)]
        return {"a": distances[0], "b": distances[1], "row_count": len(rows)}

    problem = mm.Problem(
        evaluate,
        space={"x": mm.Float(0, 1, size=2), "kind": mm.Choice(["plain", "broken"])},
        data=ROWS,
        objectives={"a": "min", "b": "min"},
        **problem_options,
    )
    return mm.optimize(problem, method=method, passes=factor * passes, seed=0, store=store)


def build_scorer(on_evaluation):
    def score_model(model, X, y):
        on_evaluation()
        return r2_score(y, model.predict(X))

    return score_model


def run_search_cv(store, factor, on_evaluation, **budget):
    search = ParetoSearchCV(
        LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1, random_state=0),
        {
            "n_estimators": mm.Int(1, 20, log=True),
            "num_leaves": [2, 4, 8],
            "reg_lambda": mm.Float(0, 9),
        },
        scoring={"r2": build_scorer(on_evaluation), "size": "neg_model_size"},
        cv=2,
        refit=False,
        random_state=0,
        store=store,
        **{name: factor * limit for name, limit in budget.items()},
    )
    return search.fit(ROWS, TARGET).result_


def run_selector(store, factor, on_evaluation):
    selector = ParetoFeatureSelector(
        Ridge(), scoring=build_scorer(on_evaluation), cv=2, passes=factor * 10, random_state=0
    )
    return selector.set_params(store=store).fit(ROWS, TARGET).result_


def run_command(arguments):
    """Return the JSON output of a command on the training file."""
    command, *options = arguments.split()
    with redirect_stdout(io.StringIO()) as output:
        app(
            [command, str(TRAINING_FILE), *options, "--seed", "0", "--json"],
            result_action="return_value",
        )
    return json.loads(output.getvalue())


def run_stored_command(store, factor, on_evaluation, *, command):
    run_command(f"{command} --target plan --passes {factor * 8} --store {store}")
    return mm.load(store)


CONSTRAINED_OPTIONS = {"constraints": {"a": (None, 0.5)}, "holdout": ROWS[:100]}
SEARCHES = {
    "ladder-evolutionary": partial(
        run_optimize, method=mm.Ladder(), passes=60, **CONSTRAINED_OPTIONS
    ),
    "ladder-bayesian": partial(run_optimize, method=mm.Ladder(), passes=20, validation=ROWS),
    "minions": partial(
        run_optimize, method=mm.Minions(population=12, transfer_interval=3), passes=60
    ),
    "full-data": partial(run_optimize, method=mm.FullData(population=8), passes=60),
    "search-cv": partial(run_search_cv, passes=12),
    "search-cv-seconds": partial(run_search_cv, seconds=1),
    "selector": run_selector,
    "tune": partial(run_stored_command, command="tune"),
    "select": partial(run_stored_command, command="select"),
}
MODELS = {
    "lightgbm": "tune --target plan",
    "forest": "tune --target plan --model forest",
    "linear": "tune --target plan --model linear",
    "multiclass": "tune --target town",
    "regression": "tune --target spend",
    "multilabel": "tune --target member,newsletter",
    "multioutput": "tune --target spend,age --model linear",
    "numeric": "tune --target plan --drop town,code",
    "select": "select --target plan",
}


def summarize_result(result):
    """Return everything that a run file holds about a result, as JSON data."""
    summary = {
        "front": [
            [solution.params, solution.values, solution.holdout_values] for solution in result.front
        ],
        "history": [[batch.summary(), batch.params, batch.values] for batch in result.history],
        "failures": [[failure.params, failure.reason, failure.rows] for failure in result.failures],
        "totals": [result.passes, result.seconds, result.ending],
    }
    text = json.dumps(summary, default=lambda array: array.tolist())
    return json.loads(text, parse_constant=str)


def collect_predictions(model):
    predictions = {"predict": model.predict(TRAINING_FILE).tolist()}
    if hasattr(model, "classes_"):
        predictions["predict_proba"] = model.predict_proba(TRAINING_FILE).tolist()
    return predictions
