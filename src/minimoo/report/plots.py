"""Fronts as Vega-Lite charts: scatter plots up to three objectives, parallel coordinates beyond."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from minimoo.arrays import Floats
from minimoo.records import Solution
from minimoo.report.chart import COLORS, Chart, build_axis
from minimoo.report.choosing import get_signs, to_minimized
from minimoo.report.intervals import Intervals
from minimoo.report.text import escape_control_characters, format_value, truncate_text

type Spec = dict[str, Any]

MAX_ERROR_BARS = 100  # in a larger front, only the picked solution shows its intervals
GREY = "#c3c8d0"
IS_PICKED, IS_EXCLUDED = "datum.state == 'picked'", "datum.state == 'out'"
SOLUTION_MARK = {"type": "circle", "opacity": 1, "fillOpacity": 0.8, "cursor": "pointer"}
PICKED_MARK = {"type": "point", "size": 220, "strokeWidth": 3, "color": COLORS[1], "opacity": 1}
HOLDOUT_MARK = PICKED_MARK | {"shape": "diamond", "size": 25, "strokeWidth": 1, "color": COLORS[2]}


def build_front_chart(
    fronts: Mapping[str, Sequence[Solution]],
    objectives: Mapping[str, str],
    picked: Solution | None = None,
    intervals: Intervals | None = None,
) -> Chart:
    """Return a chart of the named fronts.

    Its data set "front" has a row per solution: the index `i`, a `state` that page.js updates, and
    for objective k the value `vk`, the holdout value `hk` and the interval `lowk` to `highk`.
    """
    solutions = [solution for front in fronts.values() for solution in front]
    runs = [escape_control_characters(name) for name, front in fronts.items() for _ in front]
    rows = [_build_row(solution, objectives) for solution in solutions]
    for index, (row, solution, run) in enumerate(zip(rows, solutions, runs, strict=True)):
        row |= {"i": index, "run": run, "state": "picked" if solution is picked else "in"}
    for row, bounds in zip(rows, intervals or (), strict=False):
        for k, name in enumerate(objectives):
            row[f"low{k}"], row[f"high{k}"] = bounds[name] or (None, None)
    color: Spec = {"value": COLORS[0], "condition": {"test": IS_EXCLUDED, "value": GREY}}
    if len(fronts) > 1:
        color = {"field": "run", "scale": {"domain": list(map(escape_control_characters, fronts))}}
    is_scatter = len(objectives) <= 3
    titles = [
        f"{truncate_text(escape_control_characters(name), 40 if is_scatter else 16)} ({direction})"
        for name, direction in objectives.items()
    ]
    if is_scatter:
        pairs = list(combinations(range(len(titles)), 2)) or [(0, 0)]
        spec = {"hconcat": [_build_scatter(rows, x, y, titles, color) for x, y in pairs]}
    else:
        losses = to_minimized(solutions, objectives)
        spec = _build_parallel_coordinates(rows, losses, get_signs(objectives), titles, color)
    captions = {
        "Each line is a solution, and higher is better.": not is_scatter,
        "Orange is the pick.": picked,
        "Green diamonds are holdout values.": is_scatter and rows and "h0" in rows[0],
        "Grey bars are intervals.": is_scatter and intervals,
    }
    title = {
        "text": " ".join(filter(captions.get, captions)),
        "orient": "bottom",
        "anchor": "start",
    }
    style = {"fontWeight": "normal", "fontSize": 12, "color": "#4b5563"}
    data = {"data": {"name": "front"}, "datasets": {"front": rows}}
    return Chart({**data, **spec, "title": title | style})


def _build_row(solution: Solution, objectives: Mapping[str, str]) -> dict[str, Any]:
    row = {f"v{k}": solution.values[name] for k, name in enumerate(objectives)}
    if solution.holdout_values:
        row |= {f"h{k}": solution.holdout_values[name] for k, name in enumerate(objectives)}
    tooltip = ", ".join(f"{name} {format_value(solution.values[name])}" for name in objectives)
    return row | {"tip": escape_control_characters(tooltip)}


def _build_scatter(rows: list[Spec], x: int, y: int, titles: list[str], color: Spec) -> Spec:
    """Return a scatter plot of the objectives at indices `x` and `y`, or a strip if they match."""
    channels = {"x": x} if x == y else {"x": x, "y": y}

    def encode_axis(prefix: str, k: int) -> Spec:
        fields = f"v{k}", f"h{k}"
        values = np.array([row[field] for row in rows for field in fields if field in row] or [0])
        use_log = 0 < 50 * values.min() < values.max() and np.median(values) < values.max() / 5
        scale = {"type": "log" if use_log else "linear", "padding": 12, "nice": False}
        precision = "" if np.ptp(values) else ".5"  # Vega cannot infer it from a single tick
        tick_format = precision + ("~g" if values.max() < 1e4 else "~s")
        return build_axis(f"{prefix}{k}", titles[k], **scale) | {"axis": {"format": tick_format}}

    def encode_position(prefix: str) -> Spec:
        return {channel: encode_axis(prefix, k) for channel, k in channels.items()}

    position = encode_position("v")
    layers: list[Spec] = []
    if rows and "low0" in rows[0]:
        rule = {"type": "rule", "color": "#9ca3af"}
        transform = [{"filter": IS_PICKED}] if len(rows) > MAX_ERROR_BARS else []
        for channel, k in channels.items():
            span = {channel: encode_axis("low", k), f"{channel}2": {"field": f"high{k}"}}
            layers.append({"mark": rule, "encoding": position | span, "transform": transform})
    if rows and "h0" in rows[0]:
        holdout = {"mark": HOLDOUT_MARK, "encoding": encode_position("h")}
        layers.append(holdout | {"transform": [{"filter": f"!({IS_EXCLUDED})"}]})
    mark = SOLUTION_MARK | {"size": 60 if len(rows) < 300 else 22}
    encoding = position | {"color": color, "tooltip": {"field": "tip"}}
    layers.append({"name": f"solutions{x}{y}", "mark": mark, "encoding": encoding})
    layers.append({"mark": PICKED_MARK, "encoding": position, "transform": [{"filter": IS_PICKED}]})
    width, height = (620, 360) if len(titles) < 3 else (290, 270)
    return {"width": width, "height": height if x != y else 40, "layer": layers}


def _build_parallel_coordinates(
    rows: list[Spec], losses: Floats, signs: Floats, titles: list[str], color: Spec
) -> Spec:
    """Return axes with their best value at the top, and add the heights `uk` to `rows`."""
    best, worst = (losses.min(axis=0), losses.max(axis=0)) if rows else np.zeros((2, len(titles)))
    heights = 1 - (losses - best) / np.where(worst > best, worst - best, 1)
    keys = [f"u{k}" for k in range(len(titles))]
    for row, row_heights in zip(rows, heights.round(4).tolist(), strict=True):
        row |= zip(keys, row_heights, strict=True)
    axes = [
        {"key": key, "title": title, "best": format_value(top), "worst": format_value(bottom)}
        for key, title, top, bottom in zip(keys, titles, best * signs, worst * signs, strict=True)
    ]
    x = {"field": "key", "type": "nominal", "axis": None, "scale": {"domain": keys, "padding": 0.4}}
    y = build_axis("value", None, domain=[0, 1]) | {"axis": None}
    encoding = {"x": x, "y": y, "detail": {"field": "i"}}
    opacity = max(0.08, min(0.7, 40 / max(1, len(rows))))
    line_mark = {"type": "line", "strokeOpacity": opacity, "strokeWidth": 1.5, "cursor": "pointer"}

    def build_labels(field: str, y_pixels: int, **style: Any) -> Spec:
        channels = {"x": x, "y": {"value": y_pixels}, "text": {"field": field}}
        mark = {"type": "text", "color": "#111827", **style}
        return {"data": {"values": axes}, "mark": mark, "encoding": channels}

    layers = [
        {"data": {"values": axes}, "mark": {"type": "rule", "color": GREY}, "encoding": {"x": x}},
        {
            "name": "solutions",
            "transform": [{"fold": keys}],
            "mark": line_mark,
            "encoding": encoding | {"color": color, "tooltip": {"field": "tip"}},
        },
        {
            "transform": [{"filter": IS_PICKED}, {"fold": keys}],
            "mark": {"type": "line", "strokeWidth": 3.5, "color": COLORS[1]},
            "encoding": encoding,
        },
        build_labels("title", -28, fontWeight="bold"),
        build_labels("best", -10),
        build_labels("worst", 332),
    ]
    return {"width": max(640, 130 * len(keys)), "height": 320, "layer": layers}
