"""Browser tests of the HTML report."""

import ast

import numpy as np
import pytest

import minimoo as mm
from tests import toys

MARKS = "#front-chart g[class*=solutions] > path"
ROWS = "#solutions tbody tr:visible"


def build_sphere_result(objective_count, solution_count):
    """Return a result in which every candidate is on the front."""

    def evaluate(params, rows):
        return {f"f{n}": x for n, x in enumerate(params["x"] / np.linalg.norm(params["x"]))}

    problem = mm.Problem(
        evaluate,
        space={"x": mm.Float(0.01, 1, size=max(2, objective_count))},
        data=[0],
        objectives={f"f{n}": "min" for n in range(objective_count)},
    )
    method = mm.FullData(population=solution_count)
    return mm.optimize(problem, method=method, passes=solution_count, seed=0)


@pytest.fixture(scope="module")
def result():
    problem = toys.build_problem(toys.evaluate_with_failures, holdout=toys.ROWS[:500])
    return mm.optimize(problem, passes=400, seed=0)


def read_params(page):
    return ast.literal_eval(page.inner_text("#params"))


def test_select_filter_sort_and_copy(open_report, result):
    page = open_report(result)
    front = result.front
    assert read_params(page) == result.pick().params
    for section in ("importance", "progress", "effort", "agreement", "failures"):
        assert page.is_visible(f"#{section}")
    assert "too high" in page.inner_text("#failures")
    assert f"{result.pick().holdout_values['a']:.5g}" in page.inner_text("#pick-values")

    page.locator(MARKS).last.click(force=True)
    assert read_params(page) == front[-1].params
    assert f"{front[-1].values['a']:.5g}" in page.inner_text("tr[aria-selected=true]")

    page.get_by_label("a at most").fill("3")
    within = [solution for solution in front if solution.values["a"] <= 3]
    assert 0 < page.locator(ROWS).count() == len(within) < len(front)
    assert page.locator("#front-chart path[fill='#c3c8d0']").count() == len(front) - len(within) - 1
    assert "outside your limits" in page.inner_text("#pick")

    page.locator("#solutions th", has_text="b (min)").click()
    page.locator(ROWS).first.click()
    page.click("#copy")
    copied = ast.literal_eval(page.evaluate("navigator.clipboard.readText()"))
    assert copied == result.pick(where={"a": (None, 3)}, best="b").params


@pytest.mark.parametrize(
    ("objective_count", "solution_count", "mark_count"),
    [(1, 1, 1), (2, 1, 1), (3, 40, 120), (6, 40, 40), (6, 1, 1), (2, 2000, 2000)],
)
def test_row_and_mark_counts(open_report, objective_count, solution_count, mark_count):
    page = open_report(build_sphere_result(objective_count, solution_count))
    assert page.locator("#solutions tbody tr").count() == solution_count
    assert page.locator(MARKS).count() == mark_count


def test_select_in_parallel_coordinates(open_report):
    result = build_sphere_result(6, 9)
    page = open_report(result)
    page.locator(MARKS).nth(7).dispatch_event("click")
    assert read_params(page)["x"] == result.front[7].params["x"].tolist()


def test_infeasible_and_empty_results(open_report):
    infeasible = mm.optimize(toys.build_problem(constraints={"a": (None, 0)}), passes=30, seed=0)
    page = open_report(infeasible)
    assert "none meets the constraints" in page.inner_text("#front-title")
    assert page.locator(ROWS).count() == len(infeasible.nearest)
    assert "suggested" not in page.inner_text("#pick")
    page = open_report(mm.Optimizer(toys.build_problem()).result())
    assert "No candidate has been scored" in page.inner_text("body")


def test_intervals_and_comparison(open_report, result):
    intervals = result.intervals(toys.build_problem())
    short = mm.optimize(toys.build_problem(), passes=9, seed=0)
    page = open_report(result, intervals=intervals, beside={"short": short})
    pick = result.pick()
    differences = [intervals.difference(other, pick) for other in result.front if other is not pick]
    expected = sum(low <= 0 <= high for bounds in differences for low, high in bounds.values())
    assert page.locator("td.noise").count() == expected
    assert "±" in page.inner_text("#pick-values")
    assert "short: hypervolume" in page.inner_text("#comparison")


@pytest.mark.parametrize("count", [2, 4])
def test_markup_is_escaped(open_report, count):
    names = ["</script><b id=x>bold", 'a.b[0]\\"+ $data', "=1+1", "{{x}}&amp;"][:count]

    def evaluate(params, rows):
        if params["<i>"] > 0.9:
            raise ValueError("<b id=x>why</b>")
        return {name: (params["<i>"] - n / 4) ** 2 for n, name in enumerate(names)}

    space = {"<i>": mm.Float(0, 1), "c": mm.Choice(["<b id=x>choice</b>"])}
    problem = toys.build_problem(evaluate, space=space, objectives=dict.fromkeys(names, "min"))
    result = mm.optimize(problem, passes=40, seed=0)
    page = open_report(result, beside={names[0]: result})
    assert page.locator("#x").count() == 0
    for text in (*names, "<b id=x>why</b>", "<b id=x>choice</b>"):
        assert text in page.inner_text("body")
    assert all(name[:13] in page.text_content("#front-chart") for name in names)
    assert "<b" not in result._repr_html_().replace("<body", "")
