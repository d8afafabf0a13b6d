"""What a run file holds of each parameter and value type, in the current format and in format 1."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import minimoo as mm
from tests import toys

FORMAT_V1_FILE = Path(__file__).with_name("version-1.db")


def build_mixed_problem():
    """Return the problem of `FORMAT_V1_FILE`, which has every type of parameter and value."""

    def evaluate(params, rows):
        if params["n"] == 4:
            raise ValueError("four")
        a = params["f"](rows[:, 0]) + params["w"][0] + params.get("x", np.zeros(2)).sum()
        b = len(params["s"]) - a + params["n"] * (params["c"] is None)
        return {"a": a, "b": b, "pair": (1, "x"), "array": np.arange(2), "function": np.sum}

    space = {
        "f": mm.Choice([np.mean, lambda column: column[0], lambda column: column[1]]),
        "c": mm.Choice([None, (1, 2), "é", 1.0, 1]),
        "x": mm.Float([0, 1], [1, 2], when={"c": [(1, 2), 1]}),
        "n": mm.Int(1, 9, log=True),
        "s": mm.Subset(["p", "q", 3], min_size=1),
        "w": mm.Simplex(["u", "v"], max_weight=0.9),
    }
    rows = np.arange(4000).reshape(-1, 2) % 7 / 8
    constraints = {"a": (None, 3)}
    return toys.build_problem(
        evaluate, space=space, data=rows, constraints=constraints, holdout=rows[:9]
    )


def read_format_version(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_load_replaces_unserializable_values_with_labels(store):
    problem = build_mixed_problem()
    result = mm.optimize(problem, passes=60, seed=0, store=store)
    loaded = mm.load(store)
    labels = dict(zip(problem.space["f"].values, ["mean", "<lambda>", "<lambda> #2"], strict=True))
    assert len(loaded.front) == len(result.front) > 3
    for solution, loaded_solution in zip(result.front, loaded.front, strict=True):
        assert loaded_solution == mm.Solution(
            solution.params | {"f": labels[solution.params["f"]]},
            solution.values | {"function": "sum"},
            solution.holdout_values | {"function": "sum"},
        )
    reasons = [failure.reason for failure in loaded.failures]
    assert reasons == ["ValueError: four"] * len(result.failures)
    for batch, loaded_batch in zip(result.history, loaded.history, strict=True):
        assert loaded_batch.summary() == batch.summary() | {"seconds": pytest.approx(batch.seconds)}


def test_resume_from_format_v1(store):
    store.write_bytes(FORMAT_V1_FILE.read_bytes())
    loaded = mm.load(store)
    assert (len(loaded.front), len(loaded.failures), loaded.ending) == (6, 17, "budget")
    assert loaded.front[0].values["a"] == 0.10000000000000005
    assert loaded.front[0].holdout_values["pair"] == (1, "x")
    assert mm.optimize(build_mixed_problem(), passes=40, store=store).passes > 39


def test_format_v1_is_upgraded_by_resume_but_not_by_load(store):
    content = FORMAT_V1_FILE.read_bytes()
    store.write_bytes(content)
    mm.load(store)
    assert store.read_bytes() == content
    assert read_format_version(store) == 1

    resumed = mm.optimize(build_mixed_problem(), passes=40, store=store)
    assert read_format_version(store) == 2
    assert mm.load(store).passes == resumed.passes
