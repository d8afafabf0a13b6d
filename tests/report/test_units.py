"""Sizes and losses are displayed with their natural sign, while the values keep the scorer's."""

import json

import pytest
from sklearn.datasets import make_regression
from sklearn.tree import DecisionTreeRegressor

import minimoo as mm
from minimoo.ml import ParetoSearchCV
from minimoo.report.page import build_content


def run_search(**options):
    scoring = ["neg_mean_absolute_error", "neg_model_size", "r2"]
    options |= {"scoring": scoring, "objectives": scoring[:2], "cv": 2, "passes": 6}
    search = ParetoSearchCV(DecisionTreeRegressor(), {"max_depth": mm.Int(1, 6)}, **options)
    return search.set_params(refit=False).fit(*make_regression(200, 2, random_state=0)).result_


@pytest.mark.parametrize("is_loaded", [False, True])
def test_table_chart_and_report_have_natural_signs(is_loaded, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "150")
    result = run_search(store=tmp_path / "run.db")
    result = mm.load(tmp_path / "run.db") if is_loaded else result
    sizes = [-solution.values["neg_model_size"] for solution in result.front]
    assert min(sizes) > 0
    assert "mean_absolute_error (min)   model_size in bytes (min)" in str(result)
    assert "neg_" not in str(result)
    assert [row["v1"] for row in result.plot().spec["datasets"]["front"]] == sizes
    content = build_content(result, result.front[1], None, mm.compare(result, result))
    assert content["pick"] == 1
    assert content["columns"][1]["numbers"] == sizes
    assert content["columns"][2]["numbers"] == [item.values["r2"] for item in result.front]
    assert "neg_model_size (max)" not in json.dumps(content)


def test_unmet_constraint_has_its_natural_bound():
    result = run_search(constraints={"neg_model_size": (-10, None)})
    assert "model_size in bytes <= 10 is not met" in str(result)
    assert result.constraints == {"neg_model_size": (-10, None)}
