import numpy as np
import pytest

import minimoo as mm
from minimoo.report.importance import estimate_importance
from tests import toys


@pytest.mark.parametrize("method", [mm.Ladder(), mm.FullData()])
def test_relevant_parameters_rank_first(method):
    def evaluate(params, rows):
        x = params["x"]
        return {"a": 3 * x[0] + (params["c"] == "q"), "b": -x[0] + 4 * ("v" in params["s"])}

    space = {"x": mm.Float(0, 1, size=4), "c": mm.Choice(list("pqr")), "s": mm.Subset(list("uvw"))}
    problem = toys.build_problem(evaluate, space=space)
    a, b = estimate_importance(mm.optimize(problem, method=method, passes=300, seed=0)).values()
    assert set(list(a.shares)[:2]) == {"x[0]", "c"}
    assert set(list(b.shares)[:2]) == {"x[0]", "s[v]"}
    assert (a.signs["x[0]"], b.signs["x[0]"], b.signs["s[v]"]) == (1, -1, 1)
    assert a.explained > 0.7


def test_noise_is_not_explained():
    rng = np.random.default_rng(0)
    problem = toys.build_problem(lambda params, rows: {"a": rng.random(), "b": 0})
    result = mm.optimize(problem, method=mm.FullData(), passes=100, seed=0)
    importances = estimate_importance(result)
    assert importances["a"].explained < 0.1
    assert not importances["b"].shares
