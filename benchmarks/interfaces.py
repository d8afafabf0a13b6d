"""The run time and the overhead of each interface, on small and large inputs.

python -m benchmarks.interfaces [searches] [estimators] [commands]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.tree import DecisionTreeClassifier
lazy import torch

import minimoo as mm
from benchmarks.figures import format_range, print_table, time_call
from minimoo.ml import ParetoFeatureSelector, ParetoSearchCV

SEEDS = range(3)
PASSES = 200
COLUMNS = list("abcd")
# For each container, a function that converts an array and one that returns the first column
CONTAINERS = {
    "NumPy": (np.asarray, lambda rows: rows[:, 0]),
    "pandas": (partial(pd.DataFrame, columns=COLUMNS), lambda rows: rows["a"].to_numpy()),
    "Polars": (partial(pl.DataFrame, schema=COLUMNS), lambda rows: rows["a"].to_numpy()),
    "Arrow": (lambda rows: pa.table(list(rows.T), COLUMNS), lambda rows: rows["a"].to_numpy()),
    "sparse": (sparse.csr_array, lambda rows: rows @ np.eye(4, dtype=np.float32)[0]),
    "torch": (lambda rows: torch.as_tensor(rows), lambda rows: rows[:, 0].numpy()),
    "dict": (lambda rows: dict(zip(COLUMNS, rows.T.copy(), strict=True)), lambda rows: rows["a"]),
    "list": (lambda rows: rows[:, 0].tolist(), np.array),
}
SPACES = {
    "`Float`": lambda n: {"x": mm.Float(0, 1, size=n)},
    "separate `Float`s": lambda n: {f"x{i}": mm.Float(0, 1) for i in range(n)},
    "`Int`": lambda n: {"x": mm.Int(0, 9, size=n)},
    "`Choice`s": lambda n: {f"x{i}": mm.Choice([0.0, 0.3, 1.0]) for i in range(n)},
    "`Subset`": lambda n: {"x": mm.Subset(range(n))},
    "`Simplex`": lambda n: {"x": mm.Simplex(n)},
}
SUMMARY_HEADER = ["Seconds", "Evaluations", "Overhead per evaluation, µs", "Overhead"]


def build_newsvendor(
    row_count=10**6,
    container="NumPy",
    space="`Float`",
    variable_count=5,
    objective_count=2,
    vectorized=False,
):
    """Each objective is the mean distance between demand and a weighted sum of the variables."""
    rng = np.random.default_rng(0)
    convert_rows, get_demand = CONTAINERS[container]
    weights = rng.dirichlet(np.ones(variable_count), objective_count).T
    weights -= np.roll(np.eye(variable_count, objective_count), 1, 1) / 2
    names = [f"f{index}" for index in range(objective_count)]

    def evaluate(params, rows):
        x = params["x"] if "x" in params else np.transpose(list(params.values()))
        x = np.bincount(np.array(x, int), minlength=variable_count) if isinstance(x, list) else x
        errors = get_demand(rows) - (x @ weights).astype(np.float32)[..., None]
        return dict(zip(names, np.abs(errors, out=errors).mean(axis=-1).T, strict=True))

    return mm.Problem(
        evaluate,
        space=SPACES[space](variable_count),
        data=convert_rows(rng.random((row_count, 4), np.float32)),
        objectives=dict.fromkeys(names, "min"),
        vectorized=vectorized,
    )


def run_ask_tell(problem, **options):
    optimizer = mm.Optimizer(problem, **options)
    while (request := optimizer.ask()) is not None:
        outputs = [problem.evaluate(params, request.rows) for params in request.candidates]
        optimizer.tell(request, outputs)
    return optimizer.result()


def summarize_results(results):
    """Return the cells for `SUMMARY_HEADER`. Overhead is the time outside `evaluate`."""
    seconds = np.array([result.seconds for result in results])
    overheads = seconds - [sum(batch.seconds for batch in result.history) for result in results]
    counts = [sum(batch.count for batch in result.history) for result in results]
    return (
        format_range(seconds, 2),
        f"{np.median(counts):,.0f}",
        f"{np.median(1e6 * overheads / counts):,.0f}",
        f"{np.median(overheads / seconds):.0%}",
    )


def measure_searches():
    cases = {
        "1,000 rows": {"row_count": 1000},
        "30 million rows": {"row_count": 30 * 10**6},
        **{name: {"container": name} for name in CONTAINERS if name != "list"},
        "list, 100,000 rows": {"container": "list", "row_count": 10**5},
        "Vectorised": {"vectorized": True},
        **{f"1,000 variables: {name}": {"space": name, "variable_count": 1000} for name in SPACES},
        **{f"{n} objectives": {"objective_count": n, "variable_count": 20} for n in (3, 5, 10)},
    }
    for name, options in cases.items():
        problem = build_newsvendor(**options)
        passes = PASSES // 5 if name == "30 million rows" else PASSES
        results = [mm.optimize(problem, passes=passes, seed=seed) for seed in SEEDS]
        yield name, *summarize_results(results)
    results = [run_ask_tell(build_newsvendor(), passes=PASSES, seed=seed) for seed in SEEDS]
    yield "Ask and tell", *summarize_results(results)


def measure_estimators():
    space = {"max_depth": mm.Int(1, 8), "max_features": mm.Float(0.1, 0.5)}
    scoring = ["accuracy", "neg_model_size"]
    tune = partial(ParetoSearchCV, DecisionTreeClassifier(random_state=0), space, scoring=scoring)
    select = partial(ParetoFeatureSelector, RidgeClassifier())
    cases = [(tune, 1000, 10), (tune, 200_000, 10), (select, 1000, 10), (select, 10_000, 1000)]
    for create_search, row_count, feature_count in cases:
        X, y = make_classification(row_count, feature_count, n_informative=6, random_state=0)
        searches = (create_search(cv=2, passes=20, random_state=seed) for seed in SEEDS)
        results = [search.fit(X, y).result_ for search in searches]
        label = f"`{create_search.func.__name__}`, {row_count:,} by {feature_count:,}"
        yield label, *summarize_results(results)


def write_command_inputs(directory):
    for filename, row_count in (("small.csv", 1000), ("large.csv", 10**6)):
        X, y = make_classification(row_count, 10, random_state=0)
        pl.DataFrame(X).with_columns(y=y).write_csv(directory / filename, float_precision=4)
    source = "from minimoo.problems.bakery import build_bakery_problem as problem"
    (directory / "problem.py").write_text(source)
    mm.optimize(build_newsvendor(1000), passes=50, store=directory / "small.db")
    options = {"method": mm.FullData(), "passes": 10**6, "store": directory / "million.db"}
    mm.optimize(mm.problems.get("DTLZ2D", rows=100), **options)


def measure_commands(directory):
    lines = ["--help", "demo --seconds 1", "run problem.py --seconds 1"]
    for subcommand in ("tune", "select"):
        lines.append(f"{subcommand} small.csv --target y --seconds 3")
        lines.append(f"{subcommand} large.csv --target y --seconds 10")
    lines += ["report small.db", "report million.db"]
    for line in lines:
        command = [sys.executable, "-m", "minimoo", *line.split()]
        run = partial(subprocess.run, command, cwd=directory, check=True, capture_output=True)
        yield f"`minimoo {line}`", format_range([time_call(run)[0] for _ in SEEDS], 2)


def report_searches():
    print_table(["`optimize`", *SUMMARY_HEADER], measure_searches())


def report_estimators():
    print_table(["Estimator, 20 passes", *SUMMARY_HEADER], measure_estimators())


def report_commands():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_command_inputs(directory)
        print_table(["Command", "Seconds"], measure_commands(directory))
        print(f"\nThe last report has {(directory / 'million.html').stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    reports = {
        "searches": report_searches,
        "estimators": report_estimators,
        "commands": report_commands,
    }
    for name in sys.argv[1:] or reports:
        reports[name]()
