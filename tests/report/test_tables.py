import pytest

import minimoo as mm
from tests import toys


@pytest.mark.parametrize("method_name", ["to_pandas", "to_polars"])
def test_data_frame_columns(method_name):
    space = {
        "a": mm.Float(0, 1),
        "w": mm.Simplex(["p", "q"]),
        "c": mm.Choice([1, "x", len]),
        "n": mm.Int(0, 5, size=2, when={"c": "x"}),
        "s": mm.Subset(["u", "v"]),
    }
    problem = toys.build_problem(
        lambda params, rows: {"a": params["a"] + 1, "b": -params["a"]}, space=space, holdout=[0]
    )
    result = mm.optimize(problem, method=mm.FullData(), passes=30, seed=0)
    table = getattr(result, method_name)()
    names = "a b holdout_a holdout_b params.a w[p] w[q] c n[0] n[1] s"
    assert list(table.columns) == names.split()
    assert list(table["a"]) == [solution.values["a"] for solution in result.front]
    assert list(table["w[q]"]) == [solution.params["w"][1] for solution in result.front]
    assert list(table["c"]) == [solution.params["c"] for solution in result.front]
