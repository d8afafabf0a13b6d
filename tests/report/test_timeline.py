from dataclasses import replace

import pytest

import minimoo as mm
from minimoo.report import timeline
from tests import toys


@pytest.fixture(scope="module")
def result():
    problem = toys.build_problem(toys.evaluate_with_failures, **toys.CONSTRAINED_OPTIONS)
    return mm.optimize(problem, passes=300, seed=0)


def test_progress_rises_to_final_hypervolume(result):
    volumes = [volume for _, volume in timeline.compute_progress(result)]
    assert volumes == sorted(volumes)
    assert volumes[-1] == pytest.approx(mm.compare(result).hypervolumes["run 1"])


def test_effort_counts_every_evaluation(result):
    expected = sum(batch.count for batch in result.history if batch.purpose != "holdout")
    assert sum(row["evaluations"] for row in timeline.summarize_effort(result)) == expected


@pytest.mark.parametrize("compute_curve", [timeline.compute_progress, timeline.collect_agreement])
def test_curves_follow_end_time_not_history_order(result, compute_curve):
    history = [replace(batch, elapsed=index) for index, batch in enumerate(result.history)]
    expected = compute_curve(replace(result, history=history))
    assert len(expected) > 1
    assert compute_curve(replace(result, history=history[::-1])) == expected
