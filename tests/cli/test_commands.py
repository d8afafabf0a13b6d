import json
import subprocess
import sys

import pytest

from minimoo.problems.bakery import build_bakery_problem

PROBLEM = """
import os
import numpy as np
import minimoo as mm
from sibling import TARGET

print("loading")

def evaluate(params, rows):
    os.write(1, b"from C\\n")
    return {"a": params["x"].sum(), "b": (params["x"][0] - TARGET) ** 2, "note": float("nan")}

problem = mm.Problem(evaluate, space={"x": mm.Float(0, 1, size=2), "f": mm.Choice([len])},
                     data=np.zeros(500), objectives={"a": "min", "b": "min"})
"""


def run_cli(*arguments):
    command = [sys.executable, "-m", "minimoo", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def problem_file(tmp_path):
    (tmp_path / "sibling.py").write_text("TARGET = 0.5")
    (tmp_path / "problem.py").write_text(PROBLEM)
    return tmp_path / "problem.py"


def test_json_is_the_only_stdout(problem_file):
    first, second = (
        run_cli("run", problem_file, "--passes", 40, "--seed", 1, "--json") for _ in range(2)
    )
    front = json.loads(first.stdout)["front"]
    assert front == json.loads(second.stdout)["front"] != []
    for solution in front:
        assert solution["values"]["a"] == sum(solution["params"]["x"])
        assert (solution["params"]["f"], solution["values"]["note"]) == ("len", None)
    assert "loading" in first.stderr


def test_run_prints_table(problem_file):
    assert "a (min)" in run_cli("run", problem_file, "--passes", 20).stdout


@pytest.mark.parametrize(
    ("source", "options", "message", "has_traceback"),
    [
        (None, [], "There is no file", False),
        ("x = 1", [], "must set `problem", False),
        (PROBLEM.replace('"a": "min"', '"c": "min"'), [], "returned no 'c'", False),
        (PROBLEM, ["--passes", "0.1"], "too few", False),
        (PROBLEM, ["--second", "1"], "--second", False),
        (PROBLEM.replace(".sum()", ".sum() + int('x')"), [], "in evaluate", True),
    ],
)
def test_error_messages(problem_file, source, options, message, has_traceback):
    if source:
        problem_file.write_text(source)
    else:
        problem_file.unlink()
    process = run_cli("run", problem_file, *options)
    assert process.returncode != 0
    assert message in process.stderr
    assert ("Traceback" in process.stderr) == has_traceback


def test_demo_values_and_comparison():
    process = run_cli("demo", "--passes", 20, "--seed", 0, "--json")
    report = json.loads(process.stdout)
    problem = build_bakery_problem()
    best = report["front"][0]
    assert best["values"] == problem.evaluate(best["params"], problem.data)
    assert report["comparison"]["minimoo"]["highest profit"] == best["values"]["profit"]
    assert "full data" in process.stderr


def test_run_with_workers_and_store(problem_file):
    store = problem_file.with_name("run.db")
    arguments = "run", problem_file, "--seed", 1, "--json", "--store", store, "--passes"
    first = run_cli(*arguments, 20, "--workers", 2)
    resumed = run_cli(*arguments, 40)
    assert json.loads(first.stdout)["passes"] <= 20 < json.loads(resumed.stdout)["passes"] <= 40
    assert "not both" in run_cli(*arguments, 40, "--workers", 2, "--scheduler", "x").stderr


def test_report_from_search_and_run_file(problem_file):
    store = problem_file.with_name("run.db")
    page = problem_file.with_name("page.html")
    options = "--passes", 20, "--store", store, "--report", page, "--intervals", "--json"
    output = json.loads(run_cli("run", problem_file, *options).stdout)
    assert len(output["intervals"]) == len(output["front"])
    assert run_cli("report", store).returncode == 0
    assert all("solutions after" in path.read_text() for path in (page, store.with_suffix(".html")))
    assert "not a minimoo run file" in run_cli("report", problem_file).stderr
    assert "Name an .html file" in run_cli("report", store, "--out", store).stderr


def test_cli_import_does_not_load_numpy():
    code = "import sys, minimoo.cli; print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
