import pytest

import minimoo as mm
from tests import toys


def test_markup_and_control_characters_are_escaped():
    objectives = {"[red]x[/red]": "min", "\x1b[2J:smile:": "max"}
    problem = toys.build_problem(
        lambda params, rows: dict.fromkeys(objectives, 1), objectives=objectives
    )
    text = str(mm.optimize(problem, passes=5, seed=0))
    assert "[red]x[/red]" in text
    assert "\\x1b[2J:smile:" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("width", [40, 80, 200])
def test_numbers_are_never_wrapped(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    names = [f"a long objective {n}" for n in range(10)]
    problem = toys.build_problem(
        lambda params, rows: dict.fromkeys(names, -1.993e-06),
        objectives=dict.fromkeys(names, "min"),
    )
    text = str(mm.optimize(problem, passes=20, seed=0))
    assert max(map(len, text.splitlines())) <= width
    assert text.count("-1.993e-06") == text.count("e-06") == min(10, (width - 1) // 13)
    assert ("Omitted columns" in text) == (width < 200)
    assert "1 of " in text
