"""Formatting of measurements as Markdown tables, and a timer."""

import time

import numpy as np


def time_call(function, /, *args, **kwargs):
    """Return the wall-clock seconds of `function(*args, **kwargs)`, and its result."""
    start_time = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start_time, result


def format_range(values, digits=3):
    """Return "median (min to max)" with `digits` significant digits."""
    statistics = min(values), np.median(values), max(values)
    low, median, high = (float(f"{value:.{digits}g}") for value in statistics)
    cell = f"{median:g}" if len(values) == 1 else f"{median:g} ({low:g} to {high:g})"
    return cell.replace("inf", "never")


def format_ratio(ratio):
    """Return a speed-up as text. It is 0 or infinite if one side never reached the target."""
    if 0 < ratio < np.inf:
        return f"{ratio:.3g}x"
    return "missed" if ratio == 0 else "more"


def format_geometric_mean(ratios):
    return format_ratio(np.prod(ratios) ** (1 / len(ratios)))


def print_table(header, rows):
    """Print a Markdown table, flushing each row as soon as `rows` yields it."""
    print()
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
