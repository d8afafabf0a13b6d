"""The paper's significance tests, and curves with confidence bands."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from minimoo.arrays import Floats
from minimoo.report.chart import Chart, build_axis

SIGNIFICANCE_LEVEL = 0.05


def compare_scores(scores: Floats, baseline: Floats) -> str:
    """Return "+" or "-" if Wilcoxon's rank-sum test finds `scores` higher or lower, else "≈"."""
    test = stats.ranksums(scores, baseline)
    if test.pvalue < SIGNIFICANCE_LEVEL:
        return "+" if test.statistic > 0 else "-"
    return "≈"


def compute_mean_ranks(scores: Floats) -> tuple[Floats, float]:
    """Return each column's mean rank over the rows (1 is highest), and Friedman's p-value."""
    ranks = stats.rankdata(-scores, axis=1)
    p_value = float(stats.friedmanchisquare(*scores.T).pvalue) if np.ptp(ranks) else 1.0
    return ranks.mean(axis=0), p_value


def compute_band(panel: str, line: str, xs: Sequence[float], runs: Floats) -> list[dict[str, Any]]:
    """Return a record per x with the mean of `runs`, shape (runs, xs), and its 95% t-interval."""
    means = runs.mean(axis=0)
    margins = 0 * means
    if len(runs) > 1:
        margins = stats.sem(runs) * stats.t.ppf(1 - SIGNIFICANCE_LEVEL / 2, len(runs) - 1)
    return [
        {"panel": panel, "line": line, "x": x, "mean": y, "low": y - margin, "high": y + margin}
        for x, y, margin in zip(xs, means.tolist(), margins.tolist(), strict=True)
    ]


def plot_bands(
    points: Sequence[Mapping[str, Any]], x_title: str, y_title: str, column_count: int = 4
) -> Chart:
    """Return a grid of line charts for the records of `compute_band`."""
    lines = list(dict.fromkeys(point["line"] for point in points))
    panels = list(dict.fromkeys(point["panel"] for point in points))
    color = {"field": "line", "scale": {"domain": lines}, "legend": {"symbolOpacity": 1}}
    encoding = {"x": build_axis("x", x_title, nice=False), "color": color}
    band_encoding = {"y": build_axis("low", y_title), "y2": {"field": "high"}}
    layers = [
        {"mark": {"type": "area", "opacity": 0.18}, "encoding": band_encoding},
        {"mark": "line", "encoding": {"y": build_axis("mean", y_title)}},
    ]
    return Chart(
        {
            "data": {"values": points},
            "facet": {"field": "panel", "sort": panels, "title": None},
            "columns": column_count,
            "spec": {"width": 200, "height": 140, "encoding": encoding, "layer": layers},
            "resolve": {"scale": {"x": "independent", "y": "independent"}},
        }
    )
